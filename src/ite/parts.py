"""Every registered part and learner by its class name, as in `ite.parts.MLP(widths=[64, 64])`.

The built-in parts are imported by name, so that type checkers know them and so that using one loads
no plugin. Any other name is looked up in the registry.
"""

from typing import TYPE_CHECKING, Any

from ite.core.errors import unknown
from ite.core.registry import registry
from ite.plugins.parts.balancers import (
    Discrepancy,
    GradientReversal,
    KernelMMD,
    LinearMMD,
    Wasserstein,
)
from ite.plugins.parts.curves import GatedCurves
from ite.plugins.parts.embedding import Embedding
from ite.plugins.parts.group_lasso import GroupLasso
from ite.plugins.parts.hazard import Hazard
from ite.plugins.parts.heads import Joint, PerArm, Propensity, Residual
from ite.plugins.parts.index import Link, Projection
from ite.plugins.parts.offset import Offset
from ite.plugins.parts.optimisers import SGD, Adam, AdamW, Constant, Geometric, OneCycle, RMSprop
from ite.plugins.parts.regularizers import L2, Orthogonality, Targeted
from ite.plugins.parts.representations import MLP, Identity
from ite.plugins.parts.streams import SharedPrivate, StreamOrthogonality
from ite.plugins.parts.variational import ELBO, Gaussian, Variational
from ite.plugins.treatments.dose.heads import DoseIntervals, VaryingCoefficients

if TYPE_CHECKING:
    from ite.plugins.learners.stack.learner import Stack
    from ite.plugins.learners.terms.learner import Terms
    from ite.plugins.learners.trees import Trees
    from ite.plugins.learners.two_step import TwoStep
    from ite.plugins.papers.abcei import Critic, MutualInformation
    from ite.plugins.papers.der_cfr import FreeWeights, OutcomeIndependence
    from ite.plugins.papers.rcfr import LearntWeights
    from ite.plugins.papers.transtee import CrossAttention, Tokens

__all__ = [
    "ELBO",
    "L2",
    "MLP",
    "SGD",
    "Adam",
    "AdamW",
    "Constant",
    "Critic",
    "CrossAttention",
    "Discrepancy",
    "DoseIntervals",
    "Embedding",
    "FreeWeights",
    "GatedCurves",
    "Gaussian",
    "Geometric",
    "GradientReversal",
    "GroupLasso",
    "Hazard",
    "Identity",
    "Joint",
    "KernelMMD",
    "LearntWeights",
    "LinearMMD",
    "Link",
    "MutualInformation",
    "Offset",
    "OneCycle",
    "Orthogonality",
    "OutcomeIndependence",
    "PerArm",
    "Projection",
    "Propensity",
    "RMSprop",
    "Residual",
    "SharedPrivate",
    "Stack",
    "StreamOrthogonality",
    "Targeted",
    "Terms",
    "Tokens",
    "Trees",
    "TwoStep",
    "Variational",
    "VaryingCoefficients",
    "Wasserstein",
]


def _classes() -> dict[str, type]:
    entries = reversed(registry().entries())
    return {e.value.__name__: e.value for e in entries if isinstance(e.value, type)}


def __getattr__(name: str) -> Any:
    if name.startswith("_") or name not in _classes():
        raise AttributeError(
            name if name.startswith("_") else str(unknown("part", name, __dir__()))
        )
    return _classes()[name]


def __dir__() -> list[str]:
    return sorted(_classes())
