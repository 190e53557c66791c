"""Numbers and dates whose levels confound, as the codes of sites do."""

from collections.abc import Iterator

import attrs
import numpy as np
import pandas as pd

from ite.core.checks.case import Case
from ite.core.checks.check import Check, Mend
from ite.core.nuisance.groups import Groups
from ite.core.nuisance.screening import Residuals
from ite.core.sampling import TINY
from ite.core.study import Floats
from ite.core.tables.identifiers import constant_within
from ite.plugins.checks.groups import evenly_filled

_FEWEST_LEVELS, _ROWS_TO_A_LEVEL, _MOST_KNOTS = 4, 1.5, 8
# In standard errors. A measurement needs more evidence than a date or evenly filled integers do.
_CLEAR, _LIKELY = 3.3, 2.3
_NOTABLE_BIAS = 0.3


@attrs.frozen(kw_only=True)
class ConfoundingLevels(Check):
    """Mends: compares within the values of a number or date that confound beyond a smooth trend."""

    def before(self, case: Case) -> Iterator[Mend]:
        study, seen, left = case.study, case.seen, None
        if study.propensity is not None or not case.adjusts:
            return
        for index, feature in enumerate(study.features):
            if feature.kind not in ("number", "date") or feature.column in study.levels:
                continue
            dated, most = feature.kind == "date", len(study) / _ROWS_TO_A_LEVEL
            codes, values = pd.factorize(study.x[:, index])
            if by_day := dated and len(values) > most / _ROWS_TO_A_LEVEL and (values % 1).any():
                codes, values = pd.factorize(np.floor(study.x[:, index]))
            if not _FEWEST_LEVELS <= len(values) <= most:
                continue
            if study.cluster is not None and constant_within(study.cluster, codes):
                continue
            if left is None:
                rows = study.complete
                left = Residuals.of(rows, [*range(len(study.features))], case.assigned[seen])
            groups = Groups(np.argsort(np.argsort(values))[codes[seen]], np.ones(len(left.outcome)))
            codelike = dated or (evenly_filled(groups.sums()) and not (values % 1).any())
            if _confounds(left, groups, _LIKELY if codelike else _CLEAR):
                levels = {**case.study.levels, feature.column: codes + 1}
                case = case.with_study(attrs.evolve(case.study, levels=levels))
                yield Mend(
                    f"The {len(values):,} {'days' if by_day else 'values'} of {feature.column!r} "
                    "differ in both treatment and outcome, beyond any smooth trend, so each is "
                    "adjusted for by itself.",
                    case,
                )


def _confounds(left: Residuals, groups: Groups, errors: float) -> bool:
    """A test of whether one row's treatment goes with the outcomes of the others at its level."""
    sizes = np.maximum(groups.sums(), 1)
    place = (sizes.cumsum() - sizes / 2) / sizes.sum()
    knots = np.linspace(0, 1, min(2 + len(sizes) // 8, _MOST_KNOTS))
    basis = np.maximum(1 - np.abs(place[:, None] - knots) / knots[1], 0)
    fitted = basis @ np.linalg.pinv((basis.T * sizes) @ basis)

    def rough(values: Floats) -> Floats:
        return np.asarray(values - (fitted @ (groups.sums(values) @ basis))[groups.codes])

    y = rough(left.outcome)
    for t in map(rough, left.treatment.T):
        bias = (groups.sums(t) * groups.sums(y) - groups.sums(t * y)) @ (1 / sizes)
        variance = (groups.sums(t**2) * groups.sums(y**2) - groups.sums((t * y) ** 2)) @ sizes**-2
        clear = abs(bias) > errors * max(variance, TINY) ** 0.5
        if clear and abs(bias) > _NOTABLE_BIAS * np.linalg.norm(t * y):
            return True
    return False
