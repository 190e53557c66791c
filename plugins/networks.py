"""Registers the built-in things that need torch: networks, and what holds or scores them."""

from ite.core.network.inputs import Plain
from ite.core.network.sampler import Shuffled
from ite.core.network.trainer.spec import Spec
from ite.core.registry import Registry
from ite.plugins.datasets import archives, questions, simulated
from ite.plugins.learners import auto
from ite.plugins.learners.smooth import Smooth
from ite.plugins.metrics import METRICS
from ite.plugins.models import MODELS
from ite.plugins.papers import abcei, der_cfr, rcfr, transtee
from ite.plugins.parts import (
    balancers,
    curves,
    embedding,
    group_lasso,
    heads,
    index,
    offset,
    optimisers,
    regularizers,
    representations,
    streams,
    variational,
)
from ite.plugins.parts.hazard import Hazard
from ite.plugins.presets import PRESETS
from ite.plugins.treatments.dose.heads import DOSE_MODELS, DoseIntervals, VaryingCoefficients

_CLASSES: dict[str, type] = {
    "network": Spec,
    "shuffled": Shuffled,
    "plain": Plain,
    "curves": curves.GatedCurves,
    "identity": representations.Identity,
    "mlp": representations.MLP,
    "variational": variational.Variational,
    "per-arm": heads.PerArm,
    "joint": heads.Joint,
    "residual": heads.Residual,
    "propensity": heads.Propensity,
    "shared-private": streams.SharedPrivate,
    "gaussian": variational.Gaussian,
    "hazard": Hazard,
    "vcnet": VaryingCoefficients,
    "dose-drnet": DoseIntervals,
    "grl": balancers.GradientReversal,
    "mmd": balancers.LinearMMD,
    "mmd-rbf": balancers.KernelMMD,
    "wasserstein": balancers.Wasserstein,
    "discrepancy": balancers.Discrepancy,
    "orthogonality": regularizers.Orthogonality,
    "l2": regularizers.L2,
    "targeted": regularizers.Targeted,
    "stream-orthogonality": streams.StreamOrthogonality,
    "elbo": variational.ELBO,
    "synthetic": simulated.Synthetic,
    "synthetic-null": simulated.SyntheticNull,
    "classroom": simulated.Classroom,
    "survival-sim": questions.Survival,
    "instrument-sim": questions.Encouragement,
    "dose-sim": questions.DoseResponse,
    "ihdp": archives.IHDP,
    "jobs": archives.Jobs,
    "acic": archives.ACIC,
    "embedding": embedding.Embedding,
    "projection": index.Projection,
    "offset": offset.Offset,
    "link": index.Link,
    "group-lasso": group_lasso.GroupLasso,
    "adam": optimisers.Adam,
    "adamw": optimisers.AdamW,
    "sgd": optimisers.SGD,
    "rmsprop": optimisers.RMSprop,
    "constant": optimisers.Constant,
    "geometric": optimisers.Geometric,
    "one-cycle": optimisers.OneCycle,
    **METRICS,
    "smooth": Smooth,
}


def register(registry: Registry) -> None:
    for name, cls in _CLASSES.items():
        registry.add(name, cls)
    registry.add("auto", auto.AUTO, "The default: unlike learners, weighted by held-out error.")
    registry.add("auto-quick", auto.QUICK, "auto with its fastest candidates only.")
    registry.add("auto-thorough", auto.THOROUGH, "auto with longer training, SNet+ and RCN.")
    for name, (spec, summary) in (MODELS | DOSE_MODELS).items():
        registry.add(name, spec, summary)
    for paper in (rcfr, der_cfr, abcei, transtee):
        paper.ite_register(registry)
    for name, (preset, summary) in PRESETS.items():
        registry.add(name, preset, summary)
