"""Scores for the effect on compliers: the offer's effect on the outcome, over that on uptake."""

from collections.abc import Iterator
from typing import Self

import attrs
import numpy as np

from ite.core.errors import IteError, Notice
from ite.core.nuisance.groups import group_part
from ite.core.question.exhibits import Trait
from ite.core.question.sampling import MIN_CELL, Inference, critical_value
from ite.core.question.scores import Scores
from ite.core.question.words import Labels
from ite.core.report.phrases import share_text
from ite.core.study import Floats
from ite.plugins.designs.cohort import Cohort

SELDOM = 0.25
"""A row complies seldom if its chance is under this share of the average one."""

_WEAK = 10
_TRAITS = 12


@attrs.frozen(kw_only=True, eq=False)
class Compliers:
    """The offer's scores, for n rows.

    sign: 1 if the instrument's second value is the offer, and -1 if its first is.
    chances (n, 2): of the treatment, by the instrument's value.   surprise (n,): uptake less that.
    untaken (n, 2), untaken_surprise (n,): the same of the outcome, counted as 0 in the treated.
    """

    offer: Scores
    sign: int
    chances: Floats
    surprise: Floats
    untaken: Floats
    untaken_surprise: Floats

    @classmethod
    def of(cls, offer: Scores, cohort: Cohort, taken: Floats, chances: Floats) -> Self:
        groupings = cohort.within.groups(offer.sampling.weight * cohort.seen)

        def surprise(values: Floats, expected: Floats) -> Floats:
            left = (values - expected[np.arange(len(values)), offer.arm]) * cohort.seen
            return np.asarray((left - group_part(left, groupings)) * cohort.seen)

        untaken = offer.predicted * (1 - chances)
        found = cls(
            offer=offer,
            sign=1,
            chances=chances,
            surprise=surprise(taken, chances),
            untaken=untaken,
            untaken_surprise=surprise(cohort.study.y * (1 - taken), untaken),
        )
        return found if found.share(offer).value >= 0 else attrs.evolve(found, sign=-1)

    def uptake(self, offer: Scores) -> Floats:
        """(n,) scores for the offer's effect on uptake, in the population of `offer`."""
        return self._moved(offer, self.chances, self.surprise)

    def _moved(self, offer: Scores, expected: Floats, surprise: Floats) -> Floats:
        assert offer.support is not None
        modelled = offer.denominator[:, 0] * np.diff(expected)[:, 0]
        return self.sign * (modelled + offer.support.pull[:, 0] * surprise)

    def share(self, offer: Scores) -> Inference:
        return offer.sampling.ratio(self.uptake(offer), offer.denominator[:, 0])

    @property
    def compliance(self) -> Floats:
        """(n,) each row's chance of complying, true to the average and safe to divide by."""
        own, share = self.sign * np.diff(self.chances)[:, 0], self.share(self.offer).value
        return np.maximum(own + share - self.offer.sampling.average(own), SELDOM * share)

    @property
    def effect(self) -> float:
        return self.sign * self.offer.average(1).value / self.share(self.offer).value

    def scores(self, offer: Scores, predicted: Floats, ranking: Floats | None) -> Scores:
        """`offer` is `self.offer`, or the same for another population."""
        assert offer.support is not None
        sign, moved = self.sign, offer.exposure[:, 0]
        exposure = sign * self.compliance * moved
        # What uptake did of itself is taken out at the average effect, so that errors in the
        # chance of complying cannot look like variation.
        uptake = self.surprise + moved * np.diff(self.chances)[:, 0]
        residual = offer.residual[:, 0] - self.effect * (uptake - exposure)
        return attrs.evolve(
            offer,
            numerator=sign * offer.numerator,
            denominator=self.uptake(offer)[:, None],
            expected=offer.denominator * self.compliance[:, None],
            take_up=self.compliance,
            baseline=offer.baseline + (sign < 0) * self.offer.numerator[:, 0],
            # What the offer takes from the untreated is what compliers would have had there.
            untreated=-self._moved(offer, self.untaken, self.untaken_surprise)[:, None],
            predicted=predicted,
            ranking=ranking,
            residual=residual[:, None],
            exposure=exposure[:, None],
            arm=offer.arm if sign > 0 else 1 - offer.arm,
            support=attrs.evolve(offer.support, pull=sign * offer.support.pull),
        )

    def require_some(self, offer: Scores, labels: Labels, name: str) -> None:
        """Raise where the robust interval has no end: there is then no number to give."""
        top, bottom = self.sign * offer.numerator[:, 0], self.uptake(offer)
        if np.isfinite(offer.sampling.robust_ratio(top, bottom).se):
            return
        share, effect = self.share(offer).estimate, offer.average(1).estimate
        low, high = sorted((self.sign * effect.low, self.sign * effect.high))
        raise IteError(
            f"The instrument {name!r} is not shown to move {labels.treatment!r}: it changes the "
            f"share treated by {100 * share.value:.1f} points (95% interval {100 * share.low:.1f} "
            f"to {100 * share.high:.1f}). The effect on compliers cannot be known: the data allow "
            f"{_unbounded(offer, top, bottom)}. The offer's own effect, from {low:.3g} to "
            f"{high:.3g}, can be studied with -t {name} and no --instrument."
        )


def _unbounded(offer: Scores, top: Floats, bottom: Floats) -> str:
    """The robust set in words, where it is everything or all but a gap."""
    found = [offer.sampling.mean(top - value * bottom) for value in (-1, 0, 1)]
    square = critical_value(found[1].freedom) ** 2
    quadratic = np.polyfit((-1, 0, 1), [f.value**2 - square * f.se**2 for f in found], 2)
    roots = np.roots(quadratic)
    if len(roots) < 2 or np.iscomplexobj(roots) or roots[0] == roots[1]:
        return "any value"
    return f"any value below {roots.min():.3g} or above {roots.max():.3g}"


def doubts(found: Compliers) -> Iterator[str]:
    share = found.share(found.offer)
    if share.value**2 < _WEAK * share.se**2:
        strength = (share.value / share.se) ** 2
        yield (
            f"The instrument is weak: its squared t-statistic is {strength:.1f}, "
            f"and under {_WEAK} the estimate leans towards the confounded one. Quote the interval, "
            "which allows for that."
        )
    own = found.sign * np.diff(found.chances)[:, 0]
    if (seldom := float(np.mean(own < SELDOM * share.value))) > 0.1 and share.value > 6 * share.se:
        yield Notice(
            f"The offer hardly moves {share_text(seldom)} of rows, so they count for little, and "
            "their own effects are borrowed from other rows.",
            "The column `compliance` of `ite predict` shows which.",
        )


def traits(scores: Scores, labels: Labels) -> tuple[Trait, ...]:
    """The features in which compliers differ most from all rows."""
    found, sampling, size = [], scores.sampling, scores.denominator[:, 0]
    for index, feature in enumerate(labels.features):
        values = scores.x[:, index].astype(np.float64)
        if (
            feature.kind == "date"
            or min((values > values.min()).sum(), (values < values.max()).sum()) < MIN_CELL
        ):
            continue
        among, overall = sampling.robust_ratio(values * size, size), sampling.average(values)
        if np.isfinite(among.se):
            share = bool(np.isin(values, (0, 1)).all())
            trait = Trait(feature=feature.name, overall=overall, among=among.estimate, share=share)
            found.append((-abs(among.value - overall) / values.std(), index, trait))
    return tuple(trait for _, _, trait in sorted(found)[:_TRAITS])
