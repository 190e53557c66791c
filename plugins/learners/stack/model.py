"""A fitted stack."""

import attrs
import numpy as np

from ite.core.learner import Fitted, Rivals, State
from ite.core.study import Floats
from ite.core.blending.effects import with_effects
from ite.core.blending.blend import Blend
from ite.plugins.learners.stack.direct import Direct, in_step

_CHUNK = 32_768


@attrs.frozen(kw_only=True, eq=False)
class FittedStack(Fitted):
    """The candidates that earned a weight: in the order of `blend`, `models` and then `direct`.

    `averages`, (arms - 1,), are the stack's average effects on its training rows.
    """

    models: dict[str, Fitted]
    direct: dict[str, Direct]
    blend: Blend
    averages: Floats

    def outcomes(self, x: Floats) -> Floats:
        starts = range(0, max(len(x), 1), _CHUNK)
        return np.concatenate([self.members(x[i : i + _CHUNK]).mean(axis=0) for i in starts])

    def members(self, x: Floats) -> Floats:
        return self.blend(self.candidates(x))

    def rivals(self, x: Floats) -> Rivals | None:
        return self.members_and_rivals(x)[1]

    def members_and_rivals(self, x: Floats) -> tuple[Floats, Rivals | None]:
        """Rivals: each candidate by its share in the effects, and a constant by what is left."""
        candidates = self.candidates(x)
        if not self.averages.size:
            return self.blend(candidates), None
        outcomes = candidates.mean(axis=1)
        constant = np.broadcast_to(self.averages, (len(x), len(self.averages)))
        answers = np.concatenate([outcomes, self.blend.with_effects(outcomes, constant)[None]])
        shares = self.blend.effect_weights.mean(axis=1)
        return self.blend(candidates), (np.append(shares, max(1 - shares.sum(), 0)), answers)

    def candidates(self, x: Floats, fold: int | None = None) -> Floats:
        """(c, members, n, arms) outcomes. With `fold`, no other fold's model has a say in its own.

        Those of a direct candidate are the others' blend, moved apart to have its effects.
        """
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
            "blend": attrs.asdict(self.blend),
            "averages": self.averages,
        }
