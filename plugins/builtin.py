"""Registers everything built in, through the hook that other packages use."""

from ite.core.network.spec import Spec
from ite.core.registry import Registry, hookimpl
from ite.plugins import learners
from ite.plugins.datasets import archives, simulated
from ite.plugins.models import MODELS
from ite.plugins.parts import balancers, heads, regularizers, representations, streams, variational
from ite.plugins.presets import PRESETS

_CLASSES: dict[str, type] = {
    "network": Spec,
    "identity": representations.Identity,
    "mlp": representations.MLP,
    "variational": variational.Variational,
    "per-arm": heads.PerArm,
    "joint": heads.Joint,
    "residual": heads.Residual,
    "propensity": heads.Propensity,
    "shared-private": streams.SharedPrivate,
    "gaussian": variational.Gaussian,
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
    "ihdp": archives.IHDP,
    "jobs": archives.Jobs,
    "acic": archives.ACIC,
}


@hookimpl
def ite_register(registry: Registry) -> None:
    for name, cls in _CLASSES.items():
        registry.add(name, cls)
    learners.register(registry)
    for name, (spec, summary) in MODELS.items():
        registry.add(name, spec, summary)
    for name, (preset, summary) in PRESETS.items():
        registry.add(name, preset, summary)
