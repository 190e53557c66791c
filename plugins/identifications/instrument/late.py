"""Scores for the LATE: the offer's effect on the outcome, over that on uptake."""

from typing import Self

import attrs
import numpy as np

from ite.core.errors import IteError
from ite.core.nuisance.groups import group_part
from ite.core.question.scores import Scores
from ite.core.question.words import Labels
from ite.core.sampling import Inference, critical_value
from ite.core.study import Floats, Study
from ite.plugins.treatments.arms.nuisances import Nuisances

SELDOM = 0.25
"""A row complies seldom if its chance is under this share of the average one."""


@attrs.frozen(kw_only=True, eq=False)
class LATE:
    """The reduced form's scores, `offer`, beside the first stage, for the n rows of `study`.

    sign: 1 if the instrument's second value is the offer, and -1 if its first is.
    chances (n, 2): of the treatment, by the instrument's value.   surprise (n,): uptake less that.
    untaken (n, 2), untaken_surprise (n,): the same of the outcome, counted as 0 in the treated.
    """

    offer: Scores
    study: Study
    taken: Floats
    continuous: bool
    sign: int
    chances: Floats
    surprise: Floats
    untaken: Floats
    untaken_surprise: Floats

    @classmethod
    def of(
        cls, offer: Scores, nuisances: Nuisances, taken: Floats, chances: Floats, continuous: bool
    ) -> Self:
        study, seen = nuisances.study, nuisances.study.observed
        groupings = nuisances.within.groups(offer.sampling.weight * seen)

        def surprise(values: Floats, expected: Floats) -> Floats:
            left = (values - expected[np.arange(len(values)), offer.arm]) * seen
            return np.asarray((left - group_part(left, groupings)) * seen)

        untaken = offer.predicted * (1 - chances)
        found = cls(
            offer=offer,
            study=study,
            taken=taken,
            continuous=continuous,
            sign=1,
            chances=chances,
            surprise=surprise(taken, chances),
            untaken=untaken,
            untaken_surprise=surprise(study.y * (1 - taken), untaken),
        )
        return found if found.share(offer).value >= 0 else attrs.evolve(found, sign=-1)

    def uptake(self, offer: Scores) -> Floats:
        """(n,) scores for the offer's effect on uptake, in the population of `offer`."""
        return self._moved(offer, self.chances, self.surprise)

    def _moved(self, offer: Scores, expected: Floats, surprise: Floats) -> Floats:
        assert offer.thin is not None
        modelled = offer.denominator[:, 0] * np.diff(expected)[:, 0]
        return self.sign * (modelled + offer.thin.riesz[:, 0] * surprise)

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
        assert offer.thin is not None
        sign, moved = self.sign, offer.treatment_residual[:, 0]
        treatment_residual = sign * self.compliance * moved
        # What uptake did of itself is taken out at the average effect, so that errors in the
        # chance of complying cannot look like variation.
        uptake = self.surprise + moved * np.diff(self.chances)[:, 0]
        residual = offer.residual[:, 0] - self.effect * (uptake - treatment_residual)
        return attrs.evolve(
            offer,
            numerator=sign * offer.numerator,
            denominator=self.uptake(offer)[:, None],
            expected=offer.denominator * self.compliance[:, None],
            take_up=self.compliance,
            baseline=offer.baseline + (sign < 0) * self.offer.numerator[:, 0],
            # What the offer takes from the untreated is what compliers would have had there.
            untreated=None
            if self.continuous
            else -self._moved(offer, self.untaken, self.untaken_surprise)[:, None],
            predicted=predicted,
            ranking=ranking,
            residual=residual[:, None],
            treatment_residual=treatment_residual[:, None],
            arm=offer.arm if sign > 0 else 1 - offer.arm,
            thin=attrs.evolve(offer.thin, riesz=sign * offer.thin.riesz),
        )

    def relabelled(self, taught: Study) -> Study:
        """Two arms whose effects are those on compliers, for any learner.

            y = average * offer + (y - average * taken - its mean with no offer) / compliance

        Rows weigh as much as their compliance squared. A wrong compliance distorts only how far a
        row's effect lies from the average.
        """
        effect, without, compliance = self.effect, int(self.sign < 0), self.compliance
        mean = self.offer.predicted[:, without] - effect * self.chances[:, without]
        offer, left = taught.t ^ without, taught.y - effect * self.taken - mean
        assert taught.propensity is not None
        return attrs.evolve(
            taught,
            t=offer,
            y=effect * offer + left / compliance,
            binary=False,
            weight=taught.row_weights * compliance**2,
            propensity=taught.propensity[:, :: self.sign],
        )

    def require_some(self, offer: Scores, labels: Labels, name: str) -> None:
        """Raise where the robust interval has no end: there is then no number to give."""
        top, bottom = self.sign * offer.numerator[:, 0], self.uptake(offer)
        if np.isfinite(offer.sampling.anderson_rubin(top, bottom).se):
            return
        share, effect = self.share(offer).estimate, offer.average(1).estimate
        low, high = sorted((self.sign * effect.low, self.sign * effect.high))
        what, scale = (
            ("its mean by {:.3g}", 1)
            if self.continuous
            else ("the share treated by {:.1f} points", 100)
        )
        raise IteError(
            f"The instrument {name!r} is not shown to move {labels.treatment!r}: it changes "
            f"{what.format(scale * share.value)} (95% interval {scale * share.low:.3g} "
            f"to {scale * share.high:.3g}). The effect on compliers cannot be known: the data "
            f"allow {_unbounded(offer, top, bottom)}. The offer's own effect, from {low:.3g} to "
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
