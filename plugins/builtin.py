"""Registers everything built in, through the hook that other packages use."""

from ite.core.network.inputs import Plain
from ite.core.network.sampler import Shuffled
from ite.core.network.trainer.spec import Spec
from ite.core.registry import Registry, hookimpl
from ite.plugins.checks.clusters import Clusters
from ite.plugins.checks.codes import Codes
from ite.plugins.checks.control import Control
from ite.plugins.checks.copies import Copies
from ite.plugins.checks.defiers import Defiers
from ite.plugins.checks.empty_cells import EmptyCells
from ite.plugins.checks.event_coding import EventCoding
from ite.plugins.checks.filler_time import FillerTime
from ite.plugins.checks.free_text import FreeText
from ite.plugins.checks.immortal_time import ImmortalTime
from ite.plugins.checks.late_entry import LateEntry
from ite.plugins.checks.leak import Leak
from ite.plugins.checks.levels import ConfoundingLevels
from ite.plugins.checks.new_rows import DesignColumns, TrainingRows
from ite.plugins.checks.outcome_kind import OutcomeKind
from ite.plugins.checks.overlap import NoOverlap
from ite.plugins.checks.panel import Panel
from ite.plugins.checks.precision import Precision, ThinArms
from ite.plugins.checks.pretrends import Pretrends
from ite.plugins.checks.randomisation import Randomisation
from ite.plugins.checks.sample_ratio import SampleRatio
from ite.plugins.checks.spells import Spells
from ite.plugins.checks.units import OtherUnits
from ite.plugins.datasets import archives, questions, simulated
from ite.plugins.encoders.plain import AsLevels, AsNumbers
from ite.plugins.encoders.text import Text
from ite.plugins.identifications.instrument.identification import Instrument
from ite.plugins.identifications.parallel_trends.identification import ParallelTrends
from ite.plugins.identifications.unconfounded import Unconfounded
from ite.plugins.learners import auto
from ite.plugins.learners.smooth import Smooth
from ite.plugins.learners.stack.learner import Stack
from ite.plugins.learners.surface.learner import Surface
from ite.plugins.learners.terms.learner import Terms
from ite.plugins.learners.trees import Trees
from ite.plugins.learners.two_step import Method, TwoStep
from ite.plugins.metrics import METRICS
from ite.plugins.models import MODELS
from ite.plugins.outcomes.amount import Amount
from ite.plugins.outcomes.number import Number
from ite.plugins.outcomes.time_to_event.head import Hazard
from ite.plugins.outcomes.time_to_event.outcome import TimeToEvent
from ite.plugins.outcomes.yes_no import YesNo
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
from ite.plugins.presets import PRESETS
from ite.plugins.treatments.arms.treatment import Arms
from ite.plugins.treatments.dose.heads import DOSE_MODELS, DoseIntervals, VaryingCoefficients
from ite.plugins.treatments.dose.treatment import Dose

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
    "trees": Trees,
    "terms": Terms,
    "smooth": Smooth,
    "surface": Surface,
    "two-step": TwoStep,
    "stack": Stack,
    # A later outcome is asked first whether it recognises a column.
    "yes-no": YesNo,
    "number": Number,
    "amount": Amount,
    "time-to-event": TimeToEvent,
    # The first of each of these two kinds is the default.
    "arms": Arms,
    "dose": Dose,
    "unconfounded": Unconfounded,
    "instrument": Instrument,
    "parallel-trends": ParallelTrends,
}

_ENCODERS: dict[str, type] = {"numbers": AsNumbers, "levels": AsLevels, "text": Text}

# They run in this order. The first reads the table afresh, which would undo other mends.
_CHECKS: dict[str, type] = {
    "clusters": Clusters,
    "training-rows": TrainingRows,
    "outcome-kind": OutcomeKind,
    "copies": Copies,
    "levels": ConfoundingLevels,
    "control": Control,
    "codes": Codes,
    "free-text": FreeText,
    "empty-cells": EmptyCells,
    "event-coding": EventCoding,
    "filler-time": FillerTime,
    "spells": Spells,
    "late-entry": LateEntry,
    "immortal-time": ImmortalTime,
    "leak": Leak,
    "randomisation": Randomisation,
    "sample-ratio": SampleRatio,
    "panel": Panel,
    "parallel-trends": Pretrends,
    "overlap": NoOverlap,
    "defiers": Defiers,
    "units": OtherUnits,
    "design-columns": DesignColumns,
    "precision": Precision,
    "thin-arms": ThinArms,
}

_TWO_STEP: dict[Method, str] = {
    "dr": "Regresses the doubly robust score on the covariates.",
    "r": "Regresses the outcome's residual on the treatment's.",
    "x": "Imputes each row's effect, fits each arm apart, and blends them by propensity.",
    "ra": "Regresses each row's imputed effect on the covariates.",
    "pw": "Regresses the inverse-propensity-weighted outcome on the covariates.",
}


@hookimpl
def ite_register(registry: Registry) -> None:
    for name, cls in (*_CLASSES.items(), *_ENCODERS.items(), *_CHECKS.items()):
        registry.add(name, cls)
    registry.add("auto", auto.AUTO, "The default: unlike learners, weighted by held-out error.")
    registry.add("auto-quick", auto.QUICK, "auto with its fastest candidates only.")
    registry.add("auto-thorough", auto.THOROUGH, "auto with longer training, SNet+ and RCN.")
    registry.add("trees", Trees())
    registry.add("terms", Terms())
    for method, summary in _TWO_STEP.items():
        registry.add(f"{method}-learner", TwoStep(method=method), summary)
    for name, (spec, summary) in (MODELS | DOSE_MODELS).items():
        registry.add(name, spec, summary)
    for paper in (rcfr, der_cfr, abcei, transtee):
        paper.ite_register(registry)
    for name, (preset, summary) in PRESETS.items():
        registry.add(name, preset, summary)
