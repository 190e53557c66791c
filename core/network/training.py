"""A network's training options, and the schedule that follows from them for a table's size."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import attrs
from torch import Tensor

from ite.core import limits
from ite.core.errors import IteError
from ite.core.network.inputs import InputStage
from ite.core.network.layers import Init
from ite.core.network.sampler import Sampler
from ite.core.options import named, option, secondary
from ite.core.registry import INTERFACES, interface, registry

# Past this, an epoch is a fresh random sample of the rows, so its cost stops growing with them.
_MOST_BATCHES = 200
# Distances between arms are quadratic in a batch's rows.
_VALIDATION_BATCH = 700
_MOST_VALIDATION_BATCHES = 30
# Unless `patience` is given, a stage ends once so many steps have lowered its loss by less than a
# share GAIN / sqrt(rows), the order of its standard error. Effects move the loss far less than
# outcomes do. These, and the defaults of `Training`, were chosen on real shapes.
_PATIENT_STEPS = 60
_GAIN, _EFFECT_GAIN = 0.7, 0.03


@interface("optimiser")
@attrs.frozen(kw_only=True)
class Optimiser(ABC):
    """A rule that moves weights, given their gradients. The trainer holds its state.

    `slots` is how many tensors of state it needs for each tensor of weights. They start at zero.
    """

    slots: ClassVar[int] = 0

    def for_epochs_of(self, steps: int) -> Self:
        """This optimiser, for a table whose epoch takes so many steps."""
        return self

    @abstractmethod
    def update(
        self,
        weights: list[Tensor],
        gradients: list[Tensor],
        state: list[list[Tensor]],
        *,
        step: Tensor,
        rate: float | Tensor,
        decay: float,
    ) -> None:
        """Change `weights[i]` and `state[slot][i]` in place, never mixing members.

        `step` is a scalar that counts from 1. `decay` is the L2 weight, not yet in the gradients.
        """


@interface("schedule")
@attrs.frozen(kw_only=True)
class Schedule(ABC):
    """How the learning rate changes as training goes on."""

    @abstractmethod
    def rate(self, peak: float, progress: float) -> float:
        """The rate when a share `progress` of the steps is done. `peak` is `learning_rate`."""


@attrs.frozen(kw_only=True)
class Training:
    """How a network is trained. The defaults suit a user's table; `docs/composing.md` has each."""

    folds: int = option(5, low=1, high=limits.MAX_FOLDS)
    input_stage: str | InputStage = named("input-stage", "curves")  # noqa: RUF009
    constant_start: bool = True
    effect_stage: bool = True
    undersmooth: bool = True
    learning_rate: float = option(5e-3, low=1e-12, high=1e12, search=(1e-3, 3e-2))
    optimiser: str | Optimiser = named("optimiser", "adamw")  # noqa: RUF009
    schedule: str | Schedule = named("schedule", "constant")  # noqa: RUF009
    epochs: int = option(300, low=1, high=1e6)
    steps: int | None = option(None, low=1, high=1e8)
    batch_size: int | None = option(None, low=1, high=1e6)
    sampler: str | Sampler = named("sampler", "shuffled")  # noqa: RUF009
    smallest_batch: int = option(256, low=1, high=1e6)
    full_batch_below: int = option(0, high=1e6)
    averaging: float = option(0.15, high=1)
    validation: float = option(0.2, high=0.9)
    validate_on_folds: bool = True
    patience: int | None = option(None, low=1)
    monitor: str = "outcome"
    weight_decay: float = option(0.0)
    clip: float | None = option(None, low=1e-12)
    init: Init = "uniform"
    scale_covariates: bool = True
    scale_outcome: bool = True
    noise_scaled: bool = False
    penalty_rows: int | None = option(None, low=1)
    replay: bool = secondary(True)
    cuda_graph: bool = False

    @property
    def chosen_input_stage(self) -> InputStage:
        stage: InputStage = _chosen("input-stage", self.input_stage)
        return stage

    @property
    def chosen_sampler(self) -> Sampler:
        sampler: Sampler = _chosen("sampler", self.sampler)
        return sampler

    def validates_on(self, folds: int) -> bool:
        """Whether members are watched on the folds that they leave out, and keep no rows back."""
        return self.validate_on_folds and self.validation > 0 and folds > 1

    @property
    def chosen_optimiser(self) -> Optimiser:
        optimiser: Optimiser = _chosen("optimiser", self.optimiser)
        return optimiser

    @property
    def chosen_schedule(self) -> Schedule:
        schedule: Schedule = _chosen("schedule", self.schedule)
        return schedule


def _chosen(kind: str, choice: Any) -> Any:
    if isinstance(choice, str):
        return registry().get(kind, choice)()
    if not isinstance(choice, INTERFACES[kind]):
        raise IteError(f"The {kind} must be a name from `ite list {kind}`, but is {choice!r:.80}.")
    return choice


@attrs.frozen(kw_only=True)
class Plan:
    """The size of the work. It depends on the table alone, never on which members train together.

    `share` and `validation_share` are the fractions of a member's rows that one epoch looks at.
    """

    rows: int
    batches: int
    share: float
    validation_batches: int
    validation_share: float
    steps: int
    penalty_scale: float

    @property
    def epochs(self) -> int:
        return math.ceil(self.steps / self.batches)

    def patience(self, training: Training, *, effect: bool) -> tuple[int, float]:
        """How many epochs to wait for a gain, and the share of the loss that counts as one."""
        if training.patience:
            return training.patience, 0.0
        gain = (_EFFECT_GAIN if effect else _GAIN) / math.sqrt(self.rows)
        return max(math.ceil(_PATIENT_STEPS / self.batches), 2), gain

    def lasting(self, training: Training) -> Self:
        """This plan, for as long as `training` says."""
        return attrs.evolve(self, steps=training.steps or training.epochs * self.batches)


def make_plan(training: Training, rows: int, folds: int) -> Plan:
    seen = rows * (1 - 1 / folds) if folds > 1 else rows
    train_rows, valid_rows = seen * (1 - training.validation), seen * training.validation
    if training.validates_on(folds):
        train_rows, valid_rows = seen, rows - seen
    size = training.batch_size or max(min(rows // 50, 1024), training.smallest_batch)
    needed = 1 if rows < training.full_batch_below else max(math.ceil(train_rows / size), 1)
    batches = min(needed, _MOST_BATCHES)
    valid_needed = max(math.ceil(valid_rows / _VALIDATION_BATCH), 1)
    valid_batches = min(valid_needed, _MOST_VALIDATION_BATCHES)
    return Plan(
        rows=rows,
        batches=batches,
        share=batches / needed,
        validation_batches=valid_batches,
        validation_share=valid_batches / valid_needed,
        steps=training.steps or training.epochs * batches,
        penalty_scale=math.sqrt(training.penalty_rows / rows) if training.penalty_rows else 1.0,
    )
