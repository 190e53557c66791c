"""A sharp regression discontinuity, as an identification with a check of its own.

ite fit pupils.csv -t grant -y grade -x age --role running=score --set cutoff=60
"""

import attrs
import numpy as np
from scipy import stats

import ite


@attrs.frozen(kw_only=True)
class Discontinuity(ite.Identification):
    """Rows are treated from a `cutoff` of the running variable on, and compared just around it.

    Each side has a local quadratic with a triangular kernel, whose interval allows for the bias of
    a local line (Calonico, Cattaneo and Titiunik 2014). The default `bandwidth` is the pilot of
    Imbens and Kalyanaraman (2012).
    """

    roles = ("running",)

    cutoff: float = 0.0
    bandwidth: float | None = ite.option(None, low=0)

    def distance(self, study):
        """(n,) from the cutoff, in bandwidths."""
        running = study.extra["running"]
        return (running - self.cutoff) / (
            self.bandwidth or 1.84 * running.std() / len(study) ** 0.2
        )

    def check_rows(self, study, labels):
        distance = self.distance(study)
        if (study.t != (distance >= 0)).any():
            raise ite.IteError(
                f"{labels.treatment!r} does not begin at {self.cutoff:g}. Use --set cutoff=N."
            )
        if min(len(set(distance[(abs(distance) < 1) & (study.t == t)])) for t in (0, 1)) < 10:
            raise ite.IteError("Too few values lie near the cutoff. Use --set bandwidth=N.")

    def scores(self, study, treatment, task):
        distance = self.distance(study)
        source = np.flatnonzero(abs(distance) < 1)
        near, u = task.target(study).take(source), distance[source]
        if not near.observed.all():
            raise ite.IteError("Rows near the cutoff lack an outcome, and could hide a jump.")
        weight, powers = near.row_weights * (1 - abs(u)), np.vander(u, 3, increasing=True)
        riesz, trend = np.zeros((2, len(near)))
        for side, sign in ((near.t == 0, -1), (near.t == 1, 1)):
            # What each row's outcome adds to the curve's coefficients, for each unit of weight.
            pull = powers[side] @ np.linalg.inv(powers[side].T * weight[side] @ powers[side])
            riesz[side] = sign * pull[:, 0] * weight.sum()
            trend[side] = powers[side, 1:] @ ((weight * near.y)[side] @ pull[:, 1:])
        share = np.average(near.t, weights=weight)
        chances = np.tile([1 - share, share], (len(near), 1))
        near = attrs.evolve(near, y=near.y - trend, binary=False, weight=weight, propensity=chances)
        fit = task.train(near)
        without, treated = fit.held_out.T
        left = near.y - np.where(near.t, treated, without)
        return fit, ite.Scores(
            numerator=(treated - without + riesz * left)[:, None],
            denominator=np.ones((len(near), 1)),
            baseline=without - riesz * left * (near.t == 0),
            predicted=fit.held_out,
            residual=(near.y - fit.held_out @ chances[0])[:, None],
            treatment_residual=(near.t - share)[:, None],
            arm=near.t,
            x=near.x,
            source=source,
            sampling=ite.Sampling.of(near),
            folds=fit.folds,
            diagnostics=ite.Diagnostics(notes=(f"{len(near):,} rows lie near the cutoff.",)),
        )

    def premises(self, treatment, labels, *, known_propensity):
        claim = f"Nothing but {labels.treatment} changes at {self.cutoff:g}."
        return ite.Premises(
            sentence="These effects are for rows at the cutoff.",
            assumptions=(ite.Assumption(claim),),
            population="at the cutoff",
            condition="nothing else changes at the cutoff",
            checked="crowding at the cutoff",
            method="Each side of the cutoff was fitted by a local quadratic.",
        )


@attrs.frozen(kw_only=True)
class Crowding(ite.Check):
    """Stops if rows crowd on one side of a cutoff, as they do when people can choose their side."""

    def before(self, case):
        if isinstance(design := case.question.identification, Discontinuity):
            distance = design.distance(case.study)
            above = distance[abs(distance) < 0.2] >= 0
            if len(above) and stats.binomtest(above.sum(), len(above)).pvalue < 1e-3:
                yield ite.Stop(
                    f"Of {len(above)} rows right at the cutoff, {above.sum()} are above it.",
                    "Check whether people could choose their side.",
                )


@ite.hookimpl
def ite_register(registry: ite.Registry) -> None:
    registry.add("discontinuity", Discontinuity)
    registry.add("crowding", Crowding)
