"""Individual treatment effects: who benefits, by how much, and how sure we are.

Names are imported on first use, so that the command line starts without torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ite.core.bench.dataset import Dataset, Realisation, Split
    from ite.core.bench.predictions import Predictions
    from ite.core.bench.scoring import Metric
    from ite.core.checks.case import Case
    from ite.core.checks.check import Check, Mend, Note, Stop
    from ite.core.encoder import Encoder
    from ite.core.errors import IteError, IteWarning
    from ite.core.estimator import Estimator
    from ite.core.inference.planning import plan
    from ite.core.learner import Fit, Fitted, Learner, train
    from ite.core.network.batch import Batch, Latent, Pass, Sample
    from ite.core.network.history import Epoch
    from ite.core.network.inputs import InputStage
    from ite.core.network.layers import Builder, Column
    from ite.core.network.parts import (
        Balancer,
        Distance,
        Head,
        Regularizer,
        Representation,
        TreatmentHead,
        Weighting,
    )
    from ite.core.network.phases import Phase
    from ite.core.network.sampler import Sampler, TrainingRows
    from ite.core.network.trainer.spec import Spec
    from ite.core.network.training import Optimiser, Schedule, Training
    from ite.core.network.wiring import Wiring
    from ite.core.options import option
    from ite.core.question.diagnostics import ArmDiagnostics, Curve, Diagnostics, Related, Trace
    from ite.core.question.identification import Identification
    from ite.core.question.outcome import Outcome
    from ite.core.question.scores import Scores
    from ite.core.question.task import Task
    from ite.core.question.treatment import Treatment
    from ite.core.question.words import Assumption, Labels, Measure, Premises
    from ite.core.registry import Registry, hookimpl, lookup, register
    from ite.core.report.page import write_report
    from ite.core.report.summary import Summary
    from ite.core.run import Run
    from ite.core.sampling import Estimate, Sampling
    from ite.core.spec.preset import Preset
    from ite.core.study import Study
    from ite.core.tables.reshape import Reshape
    from ite.core.tables.table import Table
    from ite.plugins.compose import compose

__all__ = [
    "ArmDiagnostics",
    "Assumption",
    "Balancer",
    "Batch",
    "Builder",
    "Case",
    "Check",
    "Column",
    "Curve",
    "Dataset",
    "Diagnostics",
    "Distance",
    "Encoder",
    "Epoch",
    "Estimate",
    "Estimator",
    "Fit",
    "Fitted",
    "Head",
    "Identification",
    "InputStage",
    "IteError",
    "IteWarning",
    "Labels",
    "Latent",
    "Learner",
    "Measure",
    "Mend",
    "Metric",
    "Note",
    "Optimiser",
    "Outcome",
    "Pass",
    "Phase",
    "Predictions",
    "Premises",
    "Preset",
    "Realisation",
    "Registry",
    "Regularizer",
    "Related",
    "Representation",
    "Reshape",
    "Run",
    "Sample",
    "Sampler",
    "Sampling",
    "Schedule",
    "Scores",
    "Spec",
    "Split",
    "Stop",
    "Study",
    "Summary",
    "Table",
    "Task",
    "Trace",
    "Training",
    "TrainingRows",
    "Treatment",
    "TreatmentHead",
    "Weighting",
    "Wiring",
    "compose",
    "hookimpl",
    "lookup",
    "option",
    "plan",
    "register",
    "train",
    "write_report",
]

# Searched in order, the lightest first.
_HOMES = (
    "core.errors",
    "core.options",
    "core.encoder",
    "core.run",
    "core.study",
    "core.spec.preset",
    "core.learner",
    "core.bench.dataset",
    "core.network.history",
    "core.network.training",
    "core.network.sampler",
    "core.network.inputs",
    "core.network.batch",
    "core.network.layers",
    "core.network.parts",
    "core.network.trainer.spec",
    "core.registry",
    "core.bench.scoring",
    "core.question.words",
    "core.sampling",
    "core.question.scores",
    "core.question.diagnostics",
    "core.question.identification",
    "core.tables.reshape",
    "core.checks.check",
    "core.inference.planning",
    "plugins.compose",
    "core.report.summary",
    "core.estimator",
    "core.report.page",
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
