"""How large a study must be, and what one of a given size can find."""

import math
from collections.abc import Callable
from itertools import pairwise
from numbers import Real
from typing import Any, Self

import attrs
from scipy import optimize

from ite.core.errors import IteError, warn
from ite.core.inference.findings.findings import Findings
from ite.core.inference.power import binomial_power, student_power
from ite.core.limits import MAX_ARMS, MIN_ROWS_PER_ARM
from ite.core.question.thin_data import FEW_UNITS
from ite.core.sampling import ALPHA, POWER, TINY

_MOST_ROWS = 1e15
_FEW_ROWS, _FEW_CLUSTERS = 50, 30


@attrs.frozen(kw_only=True)
class StudySize:
    """`rows`, in all arms together, give this `power` to find this `effect`, two-sided at `alpha`.

    `per_arm` divides them, the control first; with an amount it is empty.
    """

    rows: int
    per_arm: tuple[int, ...]
    clusters: int | None
    effect: float
    power: float
    alpha: float


def plan(
    pilot: Any = None,
    *,
    effect: float | None = None,
    baseline: float | None = None,
    sd: float | None = None,
    rows: int | None = None,
    power: float | None = None,
    alpha: float = ALPHA,
    arms: int | None = None,
    share: float | None = None,
    cluster_size: float | None = None,
    icc: float | None = None,
) -> StudySize:
    """The rows that an `effect` needs, the effect that `rows` can find, or the power of both.

    The outcome's noise comes from one of: the `baseline` rate of a yes/no outcome; the `sd` of a
    number; or a `pilot`, which is a fitted `Estimator` or its summary. A study like the pilot gains
    as much from its covariates, and loses as much to its clusters, weights and missing outcomes.

    effect: in the outcome's units; for a chance, 0.01 is one percentage point.
    power: 0.8 unless given.
    arms, share: how many, the control included; and the share of rows in all the treatments.
    cluster_size, icc: where whole clusters are assigned, their rows and their correlation.
    """
    layout = {"arms": arms, "share": share, "cluster_size": cluster_size, "icc": icc}
    if sum(each is not None for each in (pilot, baseline, sd)) != 1:
        raise IteError(
            "A plan needs the outcome's noise from one source: --baseline for a yes/no outcome, "
            "--sd for a number, or a pilot's model (in Python, baseline=, sd= or the Estimator)."
        )
    if None not in (effect, rows, power):
        raise IteError("An effect and a number of rows decide the power. Leave one of them out.")
    alpha = _number("alpha", alpha, 1e-12, 0.5, "0.05")
    power = _number("power", POWER if power is None else power, alpha, 0.9999, "0.8")
    if pilot is None:
        study = _Outline.imagined(baseline, sd, **layout)
    elif given := [name for name, value in layout.items() if value is not None]:
        raise IteError(f"A pilot has its own arms and clusters. Leave out {_flag(given[0])}.")
    else:
        study = _Outline.like(_summary_of(pilot))
        rows = study.rows if effect is None and rows is None else rows
    if rows is not None:
        rows = _whole("rows", rows, study.fewest, _MOST_ROWS, f"{10 * study.fewest:.0f}")
        if effect is None:
            return study.sized(rows, study.detectable(rows, power, alpha), power, alpha)
        effect = study.possible(effect)
        return study.sized(rows, effect, study.power(rows, effect, alpha), alpha)
    if effect is None:
        raise IteError(
            "Give the smallest effect that would matter with --effect, or the study's size with "
            "--rows (in Python, effect= or rows=)."
        )
    effect = study.possible(effect)
    return study.sized(study.needed(effect, power, alpha), effect, power, alpha)


@attrs.frozen(kw_only=True)
class _Outline:
    """A study of any size. Over its rows, `variance(effect)` is that of the estimate.

    `shares` are the arms'. A unit of assignment has `cluster_size` rows. Effects lie within
    `reach`, and `scale` is a large one. `rate` is the control's, where rows are plain yeses and
    noes.
    """

    variance: Callable[[float], float]
    shares: tuple[float, ...]
    reach: tuple[float, float]
    scale: float
    cluster_size: float | None
    rate: float | None = None
    rows: int | None = None

    @classmethod
    def imagined(
        cls, baseline: Any, sd: Any, arms: Any, share: Any, cluster_size: Any, icc: Any
    ) -> Self:
        count = _whole("arms", 2 if arms is None else arms, 2, MAX_ARMS, "3")
        share = _number("share", 1 - 1 / count if share is None else share, 1e-4, 1 - 1e-4, "0.5")
        control, treated, inflation = 1 - share, share / (count - 1), 1.0
        if (cluster_size is None) != (icc is None):
            raise IteError("Clusters need both --cluster-size and --icc, their correlation.")
        if cluster_size is not None:
            cluster_size = _number("cluster_size", cluster_size, 1, 1e9, "25")
            inflation += (cluster_size - 1) * _number("icc", icc, 0, 1, "0.05")
        shares = (control, *[treated] * (count - 1))
        spread = inflation * (1 / control + 1 / treated)
        if sd is not None:
            sd = _number("sd", sd, 1e-100, 1e100, "15")
            return cls(
                variance=lambda _: sd**2 * spread,
                shares=shares,
                reach=(-math.inf, math.inf),
                scale=sd,
                cluster_size=cluster_size,
            )
        rate = _number("baseline", baseline, 1e-9, 1 - 1e-9, "0.1, for 10%")

        return cls(
            variance=lambda effect: inflation * _binomial(rate, effect, *shares[:2]),
            shares=shares,
            reach=(-rate, 1 - rate),
            scale=1.0,
            cluster_size=cluster_size,
            rate=rate if cluster_size is None else None,
        )

    @classmethod
    def like(cls, pilot: Findings) -> Self:
        """The least precise of its treatments decides."""
        arms, complete = list(pilot.arms.values()), pilot.rows - pilot.copies
        if not all(arm.ate_se for arm in arms):
            raise IteError(
                "This pilot's average has no standard error to plan from. If it was trained on "
                "one split, fit it again with --set folds=5."
            )
        counts = [complete - sum(arm.rows for arm in arms), *(arm.rows for arm in arms)]
        counts = [each.enrolled for each in pilot.losses] or counts
        # With an offer or an amount, nobody decides how many rows have each arm.
        assigned = pilot.compares_groups and not pilot.premises.choices
        rows = pilot.flow.enrolled if pilot.flow else sum(counts)
        shares = tuple(count / rows for count in counts) if assigned else ()
        _warn_if_small(min(counts) if assigned else rows // 2, pilot.clusters)
        chance, span = assigned and (pilot.binary or pilot.measure.chance_of), pilot.measure.span
        rate = min(max(pilot.control_mean, 0.5 / rows), 1 - 0.5 / rows)

        def variance(effect: float) -> float:
            found = [rows * (arm.ate_se or 0) ** 2 for arm in arms]
            for index, arm in enumerate(arms if chance else ()):
                # A chance's noise depends on its size, which the effect sought changes.
                sides = shares[0], shares[index + 1]
                found[index] *= _binomial(rate, effect, *sides) / _binomial(rate, arm.ate, *sides)
            return max(found)

        span = span if pilot.compares_groups else math.inf
        return cls(
            variance=variance,
            shares=shares,
            reach=(-rate, 1 - rate) if chance else (-span, span),
            scale=variance(0.0) ** 0.5,
            cluster_size=rows / pilot.clusters if pilot.clusters else None,
            rows=rows,
        )

    @property
    def fewest(self) -> float:
        """Each arm needs two clusters, and enough rows to be fitted."""
        least = max(MIN_ROWS_PER_ARM, 2 * (self.cluster_size or 0)) / min(self.shares or [0.5])
        return min(math.ceil(least - 1e-6), self.rows or math.inf)

    def possible(self, effect: Any) -> float:
        low, high = self.reach
        effect = _number("effect", effect, -1e100, 1e100, "0.02")
        if not effect:
            raise IteError("No study can find an effect of 0. Give the smallest that would matter.")
        if not low - 1e-12 <= effect <= high + 1e-12:
            raise IteError(
                f"An effect of {effect:g} is impossible here: it must lie between {low:.4g} and "
                f"{high:.4g}. It is in the outcome's units; for a chance, 0.01 is one point."
            )
        return float(effect)

    def power(self, rows: float, effect: float, alpha: float) -> float:
        if self.rate is not None:
            rates = self.rate, min(max(self.rate + effect, 0), 1)
            exact = binomial_power(rates, [rows * share for share in self.shares[:2]], alpha)
            if exact is not None:
                return exact
        units = rows / (self.cluster_size or 1)
        fewest, freedom = units * min(self.shares or [0.5]), units - max(len(self.shares), 2)
        # `fit` judges an arm of few units by their own scatter.
        freedom = fewest - 1 if fewest < FEW_UNITS else freedom
        shift = abs(effect) * (rows / max(self.variance(effect), TINY)) ** 0.5
        return student_power(shift, max(freedom, 1), alpha)

    def needed(self, effect: float, power: float, alpha: float) -> int:
        """Rounded up to whole rows, or whole clusters, in each arm."""

        def short(log_rows: float) -> float:
            return power - self.power(math.exp(log_rows), effect, alpha)

        ends = math.log(self.fewest), math.log(_MOST_ROWS)
        if short(ends[1]) > 0:
            raise IteError(
                f"No study could find an effect as small as {effect:g}. Check its units."
            )
        rows = math.exp(optimize.brentq(short, *ends)) if short(ends[0]) > 0 else self.fewest
        unit = self.cluster_size or 1
        units = sum(math.ceil(rows * share / unit - 1e-6) for share in self.shares or [1])
        return math.ceil(units * unit - 1e-6)

    def detectable(self, rows: int, power: float, alpha: float) -> float:
        """A rise; or a fall, where a chance has too little room to rise."""
        for end in self.reach[::-1]:
            end = math.copysign(min(abs(end), 1e15 * self.scale), end)
            if self.power(rows, end, alpha) >= power:
                return float(
                    optimize.brentq(
                        lambda effect: self.power(rows, effect, alpha) - power,
                        0,
                        end,
                        xtol=1e-15 * self.scale,
                    )
                )
        raise IteError(f"{rows:,} rows are too few to find any effect with that power. Try more.")

    def sized(self, rows: int, effect: float, power: float, alpha: float) -> StudySize:
        unit = self.cluster_size or 1
        whole = unit if abs(rows / unit - round(rows / unit)) < 1 / unit else 1
        ends = [round(rows * sum(self.shares[:arm]) / whole) for arm in range(len(self.shares))]
        starts = [*(round(end * whole) for end in ends), rows]
        return StudySize(
            rows=rows,
            per_arm=tuple(after - before for before, after in pairwise(starts)),
            clusters=round(rows / unit) if self.cluster_size else None,
            effect=effect,
            power=power,
            alpha=alpha,
        )


def _binomial(rate: float, effect: float, control: float, treated: float) -> float:
    """The variance of a difference in rates, times the rows, where the arms have these shares."""
    moved = min(max(rate + effect, 0), 1)
    return rate * (1 - rate) / control + moved * (1 - moved) / treated


def _summary_of(pilot: Any) -> Findings:
    found = pilot.summary() if callable(getattr(pilot, "summary", None)) else pilot
    if not isinstance(found, Findings):
        raise IteError(
            f"A pilot is a fitted Estimator or its summary, but got {pilot!r:.60}. Open a model "
            "file with ite.Estimator.load, and give numbers by name, as in effect=0.02."
        )
    return found


def _warn_if_small(rows: int, clusters: int | None) -> None:
    few = clusters is not None and clusters < _FEW_CLUSTERS
    if few or rows < _FEW_ROWS:
        warn(
            f"The pilot has only {f'{clusters} clusters' if few else f'{rows} rows on one side'}, "
            "so its noise is known roughly, and the study could need half as many rows again."
        )


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')} (in Python, {name}=)"


def _number(name: str, value: Any, low: float, high: float, example: str) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        raise IteError(
            f"{_flag(name)} takes a number from {low:.6g} to {high:.6g}, such as {example}, but "
            f"got {value!r:.60}."
        )
    return float(value)


def _whole(name: str, value: Any, low: float, high: float, example: str) -> int:
    if not (found := _number(name, value, low, high, example)).is_integer():
        raise IteError(f"{_flag(name)} takes a whole number, but got {found:g}.")
    return int(found)
