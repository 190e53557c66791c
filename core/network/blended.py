"""A network as its outcome's stages and its effect stage left it, and the blend of the two."""

import attrs
import numpy as np

from ite.core.blending.blend import Blend
from ite.core.blending.effects import effects_of, with_effects
from ite.core.learner import Rivals, State
from ite.core.network.fitted import FittedNetwork
from ite.core.study import Floats


@attrs.frozen(kw_only=True, eq=False)
class BlendedNetwork(FittedNetwork):
    second: FittedNetwork
    start: Floats
    blend: Blend

    def outcomes(self, x):
        return self.members(x).mean(axis=0)

    def members(self, x):
        return self.blend(self.candidates(x))

    def candidates(self, x):
        first = FittedNetwork.members(self, x)
        effects = self.start + effects_of(self.second.members(x))
        return np.stack([first, with_effects(first, effects, self.blend.shares, binary=self.blend.binary)])
