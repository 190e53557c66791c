"""A network's training options, and the schedule that follows from them for a table's size."""

import math
from typing import Literal

import attrs

from ite.core import limits
from ite.core.options import option

# Past this, an epoch is a fresh random sample of the rows, so its cost stops growing with them.
_MOST_BATCHES = 200
# Distances between arms are quadratic in a batch's rows.
_VALIDATION_BATCH = 700
_MOST_VALIDATION_BATCHES = 30


@attrs.frozen(kw_only=True)
class Training:
    """How a network is trained. The defaults suit a user's table; `docs/composing.md` has each."""

    folds: int = option(5, low=1, high=limits.MAX_FOLDS)
    learning_rate: float = option(1e-3, low=1e-12, high=1e12, search=(1e-4, 1e-2))
    schedule: Literal["constant", "one-cycle", "geometric"] = "constant"
    epochs: int = option(300, low=1, high=1e6)
    steps: int | None = option(None, low=1, high=1e8)
    batch_size: int | None = option(None, low=1, high=1e6)
    full_batch_below: int = option(0, high=1e6)
    validation: float = option(0.2, high=0.9)
    patience: int = option(20, low=1)
    monitor: Literal["outcome", "objective", "each-arm"] = "outcome"
    weight_decay: float = option(0.0)
    clip: float | None = option(None, low=1e-12)
    init: Literal["uniform", "normal"] = "uniform"
    scale_covariates: bool = True
    scale_outcome: bool = True
    noise_scaled: bool = False
    penalty_rows: int | None = option(None, low=1)
    cuda_graph: bool = False


@attrs.frozen(kw_only=True)
class Plan:
    """The size of the work. It depends on the table alone, never on which members train together.

    `share` and `validation_share` are the fractions of a member's rows that one epoch looks at.
    """

    batches: int
    share: float
    validation_batches: int
    validation_share: float
    steps: int
    penalty_scale: float

    @property
    def epochs(self) -> int:
        return math.ceil(self.steps / self.batches)


def make_plan(training: Training, rows: int, folds: int) -> Plan:
    seen = rows * (1 - 1 / folds) if folds > 1 else rows
    train_rows, valid_rows = seen * (1 - training.validation), seen * training.validation
    size = training.batch_size or min(max(rows // 50, 128), 1024)
    needed = 1 if rows < training.full_batch_below else max(math.ceil(train_rows / size), 1)
    batches = min(needed, _MOST_BATCHES)
    valid_needed = max(math.ceil(valid_rows / _VALIDATION_BATCH), 1)
    valid_batches = min(valid_needed, _MOST_VALIDATION_BATCHES)
    return Plan(
        batches=batches,
        share=batches / needed,
        validation_batches=valid_batches,
        validation_share=valid_batches / valid_needed,
        steps=training.steps or training.epochs * batches,
        penalty_scale=math.sqrt(training.penalty_rows / rows) if training.penalty_rows else 1.0,
    )


def learning_rate(training: Training, progress: float) -> float:
    """The rate when a share `progress` of the steps is done."""
    peak = training.learning_rate
    if training.schedule == "geometric":
        return float(peak * 0.01**progress)
    if training.schedule == "one-cycle":
        # Half a cosine up over the first 30% of the steps, and half a cosine down to nothing.
        rising = progress < 0.3
        floor, phase = (peak / 25, progress / 0.3) if rising else (0.0, (1 - progress) / 0.7)
        return floor + (peak - floor) * (1 - math.cos(math.pi * phase)) / 2
    return peak
