"""Covariates that a random split could not have left so unequal."""

from collections.abc import Iterator

import attrs
import numpy as np
from scipy import special

from ite.core.checks.case import Case
from ite.core.checks.check import Check, Stop
from ite.core.nuisance.groups import Groups
from ite.core.nuisance.screening import Spread
from ite.core.report.phrases import listing
from ite.core.sampling import TINY, Sampling
from ite.core.study import Floats

# For all of a trial's covariates together.
_CHANCE = 2e-4
_NAMED, _RANKS = 5, 17
# In standard errors of a statistic whose own tail is long.
_CLEAR = 7.0


@attrs.frozen(kw_only=True)
class Randomisation(Check):
    """Stops: in a trial, the arms differ in a covariate by more than any random split would."""

    def before(self, case: Case) -> Iterator[Stop]:
        study = case.study
        if study.propensity is None or case.assigned.dtype.kind == "f":
            return
        sampling, tests = Sampling.of(study), []
        surprises = [(case.assigned == a) - study.propensity[:, a] for a in range(1, study.arms)]
        # Unequal sizes are another check's business.
        surprises = [each - sampling.average(each) for each in surprises]
        for index, feature in enumerate(study.features):
            values = study.x[:, index].astype(np.float64)
            sample = values[:: len(values) // 100_000 + 1]
            if not (flag := bool(np.isin(sample, (0, 1)).all())):
                # As ranks, since a long tail would drown a shift.
                edges = np.quantile(sample, np.linspace(0, 1, _RANKS)[1:-1])
                values = edges.searchsorted(values) / _RANKS
            values -= sampling.average(values)
            for shape in (values, values**2 - sampling.average(values**2))[: 2 - flag]:
                tests += [(_p(shape, each, sampling), feature.column) for each in surprises]
        unequal = [*dict.fromkeys(name for p, name in sorted(tests) if p * len(tests) < _CHANCE)]
        for name, codes in study.levels.items() if study.cluster is None else ():
            groups = Groups(codes, sampling.weight)
            if name not in unequal and any(Spread.of(s, groups).z > _CLEAR for s in surprises):
                unequal.append(name)
        if unequal:
            yield Stop(
                f"The arms differ in {listing([*map(repr, unequal[:_NAMED])])} by more than a "
                "random split could leave. Either it was measured after treatment began, which "
                "hides the effect, or the chances were not those given.",
                "Take a later column out of -x. If the chances differed by site or period, give "
                "them as a column, or name the blocks with --strata in place of --propensity.",
            )


def _p(shape: Floats, surprise: Floats, sampling: Sampling) -> float:
    """Two-sided. The error is the larger of the rows' own and that of a split by lot."""
    products = shape * surprise
    total, errors = float(sampling.weight @ products), sampling.errors(products)
    by_lot = (sampling.weight * shape) @ (sampling.weight * shape) * np.mean(surprise**2)
    return float(
        2 * special.ndtr(-abs(total) / max(float(errors @ errors), float(by_lot), TINY) ** 0.5)
    )
