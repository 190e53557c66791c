"""A fitted stack."""

import attrs
import numpy as np

from ite.core.learner import Fitted, State
from ite.core.study import Floats
from ite.plugins.learners.stack.blend import Blend

_CHUNK = 32_768


@attrs.frozen(kw_only=True, eq=False)
class FittedStack(Fitted):
    """The candidates that earned a weight, in the order of `blend`.

    `averages`, (arms - 1,), are the stack's average effects on its training rows.
    """

    models: dict[str, Fitted]
    blend: Blend
    averages: Floats

    def outcomes(self, x: Floats) -> Floats:
        starts = range(0, max(len(x), 1), _CHUNK)
        return np.concatenate([self.members(x[i : i + _CHUNK]).mean(axis=0) for i in starts])

    def members(self, x: Floats) -> Floats:
        members = [model.members(x) for model in self.models.values()]
        count = max(map(len, members))
        # A plugin's own `cross_fit` need not make one member for each fold.
        alike = [each if len(each) == count else each.mean(axis=0)[None] for each in members]
        return self.blend(np.stack(np.broadcast_arrays(*alike)))

    def rivals(self, x: Floats) -> tuple[Floats, Floats] | None:
        """Each candidate by its share in the effects, and a constant effect by what is left."""
        if not self.averages.size:
            return None
        outcomes = np.stack([model.outcomes(x) for model in self.models.values()])
        constant = np.broadcast_to(self.averages, (len(x), len(self.averages)))
        answers = np.concatenate([outcomes, self.blend.with_effects(outcomes, constant)[None]])
        shares = self.blend.effect_weights.mean(axis=1)
        return np.append(shares, max(1 - shares.sum(), 0)), answers

    def state(self) -> State:
        return {
            "names": list(self.models),
            "models": [model.state() for model in self.models.values()],
            "blend": attrs.asdict(self.blend),
            "averages": self.averages,
        }
