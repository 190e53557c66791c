"""Between each arm's outcome and its effect against the control."""

import numpy as np

from ite.core.study import Floats, Study


def effects_of(outcomes: Floats) -> Floats:
    """(..., arms) to (..., arms - 1)."""
    return outcomes[..., 1:] - outcomes[..., :1]


def arm_shares(study: Study) -> Floats:
    """(arms,) weighted shares of the rows."""
    return np.bincount(study.t, study.row_weights, study.arms) / len(study)


def with_effects(outcomes: Floats, effects: Floats, shares: Floats, *, binary: bool) -> Floats:
    """Move (..., arms) `outcomes` apart until they have the (..., arms - 1) `effects`.

    Their mean under the (arms,) `shares` stays, so a small arm moves most. Probabilities are then
    shifted together into 0 to 1, and cut only where the effects span more than that.
    """
    gaps = np.concatenate([np.zeros_like(outcomes[..., :1]), effects], axis=-1)
    level = (outcomes - gaps) @ shares
    if not binary:
        return np.asarray(level[..., None] + gaps)
    level = np.clip(level, -gaps.min(axis=-1), 1 - gaps.max(axis=-1))
    return np.asarray(np.clip(level[..., None] + gaps, 0, 1))
