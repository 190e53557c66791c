"""Each loss term, for each member and epoch."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import attrs
import numpy as np

from ite.core.study import Floats, Ints

if TYPE_CHECKING:
    import pandas as pd


@attrs.frozen(kw_only=True)
class Epoch:
    """One member's loss terms by name, as a callback gets them.

    `training` has their means over the epoch's steps, and `validation` their values after it. That
    is empty without validation rows. `member` counts from 0, and `stage` and `number` from 1.
    """

    member: int
    stage: int
    number: int
    training: Mapping[str, float]
    validation: Mapping[str, float]


@attrs.frozen(kw_only=True, eq=False)
class LossCurves:
    """One member's stage. `training` and `validation` are (epochs, terms), NaN where unmeasured.

    `kept` is the epoch whose weights the stage ended with.
    """

    stage: int
    terms: tuple[str, ...]
    training: Floats
    validation: Floats
    kept: int


def as_frame(members: Sequence[Sequence[LossCurves]]) -> "pd.DataFrame":
    """A row for each member, stage, epoch and term."""
    import pandas as pd

    frames = []
    for member, stages in enumerate(members):
        for curves in stages:
            epochs: Ints = np.arange(1, len(curves.training) + 1).repeat(len(curves.terms))
            columns = {
                "member": member,
                "stage": curves.stage,
                "epoch": epochs,
                "term": list(curves.terms) * len(curves.training),
                "training": curves.training.ravel(),
                "validation": curves.validation.ravel(),
                "kept": epochs == curves.kept,
            }
            frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)
