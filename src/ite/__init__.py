"""Individual treatment effects: who benefits, by how much, and how sure we are.

The public names are listed once, as the imports that type checkers see. Each is really imported
on first use, so that the command line starts without torch.
"""

import ast
import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ite.core.bench.dataset import Dataset as Dataset
    from ite.core.bench.dataset import Realisation as Realisation
    from ite.core.bench.dataset import Split as Split
    from ite.core.bench.predictions import Predictions as Predictions
    from ite.core.bench.scoring import Metric as Metric
    from ite.core.checks.case import Case as Case
    from ite.core.checks.check import Check as Check
    from ite.core.checks.check import Mend as Mend
    from ite.core.checks.check import Note as Note
    from ite.core.checks.check import Stop as Stop
    from ite.core.encoder import Encoder as Encoder
    from ite.core.errors import IteError as IteError
    from ite.core.errors import IteWarning as IteWarning
    from ite.core.estimator import Estimator as Estimator
    from ite.core.inference.planning import plan as plan
    from ite.core.learner import Fit as Fit
    from ite.core.learner import Fitted as Fitted
    from ite.core.learner import Learner as Learner
    from ite.core.learner import train as train
    from ite.core.network.batch import Batch as Batch
    from ite.core.network.batch import Latent as Latent
    from ite.core.network.batch import Pass as Pass
    from ite.core.network.batch import Sample as Sample
    from ite.core.network.history import Epoch as Epoch
    from ite.core.network.inputs import InputStage as InputStage
    from ite.core.network.layers import Builder as Builder
    from ite.core.network.layers import Column as Column
    from ite.core.network.parts import Balancer as Balancer
    from ite.core.network.parts import Distance as Distance
    from ite.core.network.parts import Head as Head
    from ite.core.network.parts import Regularizer as Regularizer
    from ite.core.network.parts import Representation as Representation
    from ite.core.network.parts import TreatmentHead as TreatmentHead
    from ite.core.network.parts import Weighting as Weighting
    from ite.core.network.phases import Phase as Phase
    from ite.core.network.sampler import Sampler as Sampler
    from ite.core.network.sampler import TrainingRows as TrainingRows
    from ite.core.network.trainer.spec import Spec as Spec
    from ite.core.network.training import Optimiser as Optimiser
    from ite.core.network.training import Schedule as Schedule
    from ite.core.network.training import Training as Training
    from ite.core.network.wiring import Wiring as Wiring
    from ite.core.options import option as option
    from ite.core.question.counsel import Counsel as Counsel
    from ite.core.question.diagnostics import ArmDiagnostics as ArmDiagnostics
    from ite.core.question.diagnostics import Curve as Curve
    from ite.core.question.diagnostics import Diagnostics as Diagnostics
    from ite.core.question.diagnostics import Related as Related
    from ite.core.question.diagnostics import Trace as Trace
    from ite.core.question.identification import Identification as Identification
    from ite.core.question.outcome import Outcome as Outcome
    from ite.core.question.scores import Scores as Scores
    from ite.core.question.task import Task as Task
    from ite.core.question.treatment import Treatment as Treatment
    from ite.core.question.words import Assumption as Assumption
    from ite.core.question.words import Labels as Labels
    from ite.core.question.words import Measure as Measure
    from ite.core.question.words import Premises as Premises
    from ite.core.registry import Registry as Registry
    from ite.core.registry import hookimpl as hookimpl
    from ite.core.registry import lookup as lookup
    from ite.core.registry import register as register
    from ite.core.report.page import write_report as write_report
    from ite.core.report.summary import Summary as Summary
    from ite.core.run import Run as Run
    from ite.core.sampling import Estimate as Estimate
    from ite.core.sampling import Sampling as Sampling
    from ite.core.spec.preset import Preset as Preset
    from ite.core.study import Study as Study
    from ite.core.tables.reshape import Reshape as Reshape
    from ite.core.tables.table import Table as Table
    from ite.plugins.compose import compose as compose

_HOMES = {
    alias.asname: str(node.module)
    for node in ast.walk(ast.parse(Path(__file__).read_bytes()))
    if isinstance(node, ast.ImportFrom)
    for alias in node.names
    if alias.asname
}
_SUBMODULES = ("metrics", "parts", "plots", "testing")

if not TYPE_CHECKING:  # They would take a list that they cannot work out for an empty one.
    __all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"ite.{name}")
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("itekit")
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'ite' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_HOMES, *_SUBMODULES]
