"""A fitted stack."""

import attrs
import numpy as np

from ite.core.blending.arms import with_effects
from ite.core.blending.blended import Blended
from ite.core.learner import Fitted, State
from ite.core.study import Floats
from ite.plugins.learners.stack.direct import Direct, in_step


@attrs.frozen(kw_only=True, eq=False)
class FittedStack(Blended):
    """The candidates that earned a weight: in the order of `blend`, `models` and then `direct`."""

    models: dict[str, Fitted]
    direct: dict[str, Direct]

    def candidates(self, x: Floats, fold: int | None = None) -> Floats:
        """A direct candidate's outcomes are the others' blend, moved apart to have its effects."""
        by_column = np.asfortranarray(x)  # As most candidates read it.
        members = in_step([model.members(by_column) for model in self.models.values()])
        if not self.direct:
            return np.stack(members)
        shares, binary = self.blend.shares, self.blend.binary
        blended = np.tensordot(self.blend.weights[: len(members)], members, axes=1)
        level = (blended.mean(axis=0) if fold is None else blended[fold % len(blended)]) @ shares
        for model in self.direct.values():
            outcomes, effects = in_step([blended, model.members(x, level)])
            members.append(with_effects(outcomes, effects, shares, binary=binary))
        return np.stack(in_step(members))

    def only_used(self) -> "FittedStack":
        used = dict(zip([*self.models, *self.direct], self.blend.used, strict=True))
        return attrs.evolve(
            self,
            models={name: model for name, model in self.models.items() if used[name]},
            direct={name: model for name, model in self.direct.items() if used[name]},
            blend=self.blend.take(self.blend.used),
        )

    def state(self) -> State:
        return {
            "names": list(self.models),
            "models": [model.state() for model in self.models.values()],
            "direct": [[name, model.state()] for name, model in self.direct.items()],
            **super().state(),
        }
