"""Registers everything built in, through the hook that other packages use."""

from ite.core.question.question import STAGES
from ite.core.registry import KINDS, Registry, hookimpl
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
from ite.plugins.encoders.plain import AsLevels, AsNumbers
from ite.plugins.encoders.text import Text
from ite.plugins.identifications.instrument.identification import Instrument
from ite.plugins.identifications.parallel_trends.identification import ParallelTrends
from ite.plugins.identifications.unconfounded import Unconfounded
from ite.plugins.learners.stack.learner import Stack
from ite.plugins.learners.surface.learner import Surface
from ite.plugins.learners.terms.learner import Terms
from ite.plugins.learners.trees import Trees
from ite.plugins.learners.two_step import Method, TwoStep
from ite.plugins.outcomes.amount import Amount
from ite.plugins.outcomes.number import Number
from ite.plugins.outcomes.time_to_event.outcome import TimeToEvent
from ite.plugins.outcomes.yes_no import YesNo
from ite.plugins.treatments.arms.treatment import Arms
from ite.plugins.treatments.dose.treatment import Dose

_CLASSES: dict[str, type] = {
    "trees": Trees,
    "terms": Terms,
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
    registry.add("trees", Trees())
    registry.add("terms", Terms())
    for method, summary in _TWO_STEP.items():
        registry.add(f"{method}-learner", TwoStep(method=method), summary)
    registry.defer(set(KINDS) - {*STAGES, "encoder", "check"}, _register_networks)


def _register_networks(registry: Registry) -> None:
    from ite.plugins import networks

    networks.register(registry)
