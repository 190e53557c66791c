"""Whether an outcome is on a ratio scale, so that a percentage of its mean has a meaning."""

import re

import numpy as np

from ite.core.study import Floats

# Revenue with a few refunds is still an amount. A change in weight is not.
_LOSSES = 0.05
_LOG = re.compile(r"(log|ln)(1p|2|10|it|s|ged|arithm)?|ln[a-z]{3,}|log(?!in|o|g|ic|ist)[a-z]{3,}")
_TRIED, _NEARLY_WHOLE, _LARGEST_LOG = 12, 0.02, 12


def has_ratio_scale(y: Floats, name: str) -> bool:
    """Not if much of it lies below zero, or it is in logs, whose zero depends on the unit."""
    if -y[y < 0].sum() > _LOSSES * y[y > 0].sum():
        return False
    if (y == y.round()).all():
        return True
    words = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return not (any(map(_LOG.fullmatch, words)) or _logs_of_counts(y))


def _logs_of_counts(y: Floats) -> bool:
    """The smallest values tell, since rounding hides it in large ones."""
    smallest = np.unique(y[(y > 0.5) & (y < _LARGEST_LOG)])[:_TRIED]
    undone = np.exp(smallest)
    distinct = len(np.unique(undone.round())) == _TRIED
    return distinct and bool(np.abs(undone - undone.round()).max() < _NEARLY_WHOLE)
