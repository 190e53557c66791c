"""Arms whose sizes contradict their known chances."""

from collections.abc import Iterator
from fractions import Fraction

import attrs
import numpy as np

from ite.core.checks.case import Case
from ite.core.checks.check import Check, Stop
from ite.core.sampling import Sampling

# One sound experiment in 2,000 is stopped.
_CHANCE = 5e-4
_ROUNDING, _SIMPLE = 0.005, 12


@attrs.frozen(kw_only=True)
class SampleRatio(Check):
    """Stops: the arms' sizes contradict the known propensity, so the experiment may be broken."""

    def before(self, case: Case) -> Iterator[Stop]:
        study = case.study
        if study.propensity is None or case.assigned.dtype.kind == "f":
            return
        # Rows were assigned as they stand, unless their weights undo a sampling by arm.
        samplings = Sampling.of(study), Sampling.of(attrs.evolve(study, weight=None))
        for arm in range(1, study.arms):
            had, given = case.assigned == arm, study.propensity[:, arm]
            # 0.33 is how people type a third.
            meant = float(Fraction(float(given[0])).limit_denominator(_SIMPLE))
            readings = [given, *[meant] * bool(np.all(np.abs(given - meant) < _ROUNDING))]
            gaps = [each.mean(had - chance) for each in samplings for chance in readings]
            if all(
                min(g.p_positive, 1 - g.p_positive) < _CHANCE / 2 / (study.arms - 1) for g in gaps
            ):
                which = "the offer" if "instrument" in study.extra else repr(case.labels.arms[arm])
                yield Stop(
                    f"The propensity gives {which} to {given.mean():.1%} of rows, but "
                    f"{had.mean():.1%} had it. Such a mismatch means that rows were lost from an "
                    "arm, or that the chance is misstated. If rows were lost, no analysis of the "
                    "rest can be trusted.",
                    "Look for a filter, a join or a fault in logging that treats the arms "
                    "differently. Or correct --propensity, which is the treatment's chance.",
                )
                return
