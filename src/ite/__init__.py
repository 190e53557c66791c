"""Individual treatment effects: who benefits, by how much, and how sure we are.

Names are imported on first use, so that the command line starts without torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ite.cli.report import write_report
    from ite.core.bench.dataset import Dataset, Realisation, Split
    from ite.core.errors import IteError, IteWarning
    from ite.core.estimator import Estimator
    from ite.core.learner import Fitted, Learner
    from ite.core.network.batch import Batch, Latent, Pass, Sample
    from ite.core.network.layers import Builder
    from ite.core.network.parts import (
        Balancer,
        Distance,
        Head,
        Regularizer,
        Representation,
        TreatmentHead,
    )
    from ite.core.network.spec import Spec
    from ite.core.network.training import Training
    from ite.core.options import option
    from ite.core.registry import Registry, hookimpl, lookup, register
    from ite.core.run import Run
    from ite.core.spec.preset import Preset
    from ite.core.stats.api import Summary
    from ite.core.study import Study
    from ite.plugins.compose import compose

__all__ = [
    "Balancer",
    "Batch",
    "Builder",
    "Dataset",
    "Distance",
    "Estimator",
    "Fitted",
    "Head",
    "IteError",
    "IteWarning",
    "Latent",
    "Learner",
    "Pass",
    "Preset",
    "Realisation",
    "Registry",
    "Regularizer",
    "Representation",
    "Run",
    "Sample",
    "Spec",
    "Split",
    "Study",
    "Summary",
    "Training",
    "TreatmentHead",
    "compose",
    "hookimpl",
    "lookup",
    "option",
    "register",
    "write_report",
]

# Searched in order, the lightest first.
_HOMES = (
    "core.errors",
    "core.options",
    "core.run",
    "core.study",
    "core.learner",
    "core.bench.dataset",
    "core.network.batch",
    "core.network.parts",
    "core.network.spec",
    "core.registry",
    "plugins.compose",
    "core.stats.api",
    "core.estimator",
    "cli.report",
)
_SUBMODULES = ("metrics", "parts", "plots", "testing")


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"ite.{name}")
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("itekit")
    if name in __all__:
        for home in _HOMES:
            if hasattr(module := importlib.import_module(f"ite.{home}"), name):
                return getattr(module, name)
    raise AttributeError(f"module 'ite' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES]
