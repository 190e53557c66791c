"""Choosing a blend from its candidates' out-of-fold predictions."""

import math
from collections.abc import Callable
from typing import Any, Self

import attrs
import numpy as np
from numpy.typing import NDArray

from ite.core.blending.arms import arm_shares, effects_of
from ite.core.blending.blend import UNBOUNDED, Blend, reined
from ite.core.nuisance.propensity import Propensity
from ite.core.study import Floats, Ints, Study

CLIP = 0.02

_NEGLIGIBLE = 0.005

# The prior on effect weights, held as draws: how tightly it gathers round its centre, how much it
# leaves to a candidate with no outcome weight, and every how many draws one lies anywhere.
_DRAWS = 4_000
_CONCENTRATION = 20.0
_FLOOR = 0.02
_ANYWHERE = 10
# Prior chances that the effect is constant, that it varies less than the candidates say, and that
# a constant effect is zero.
_PRIOR_CONSTANT = 0.2
_PRIOR_PARTIAL = 0.2
_PRIOR_ZERO = 0.3
# The prior variance of an effect that is not zero, in squared standard errors.
_EFFECT_VARIANCE = 25.0
# The candidates' average and its correction come from the same rows, and so err together. On
# simulations and real shapes alike, their gap has about this share of the average's variance.
_OWN_NOISE = 0.06
# The beta distribution of the direct candidates' share, if no formula describes the outcome.
_DIRECT_SHARE = (4.5, 3.0)
# The z score by which the blend beats the best formula at even odds; the log odds for each more.
_EVEN_DOUBT = 1.3
_DOUBT_RATE = 2.5
_MOST_DOUBT = 3.5
# In mean absolute errors of rows like it: 2.5 standard deviations, were the noise normal.
_WILD = 3.1
_QUIETEST = 0.2


@attrs.frozen(kw_only=True, eq=False)
class Errors:
    """(n,) held-out errors with the wild ones cut back, and (n,) weights that favour quiet rows."""

    left: Floats
    trust: Floats

    @classmethod
    def tamed(cls, study: Study, outcomes: Floats, smooth: Callable[[Floats], Floats]) -> Self:
        """Those of the held-out `outcomes`, (n, arms). `smooth` predicts their (n,) sizes.

        A few wild rows, or a noisy corner of the table, would otherwise set the effect's shape.
        """
        left = study.y - outcomes[np.arange(len(study)), study.t]
        sizes = np.minimum(np.abs(left), np.quantile(np.abs(left), 0.99))
        if not sizes.any():
            return cls(left=left, trust=np.ones(len(study)))
        noise = np.maximum(smooth(sizes), _QUIETEST * sizes.mean())
        # One over the variance would be best if it were known, but would trust quiet rows too far.
        return cls(left=left.clip(-_WILD * noise, _WILD * noise), trust=sizes.mean() / noise)


@attrs.frozen(kw_only=True, eq=False)
class Entrants:
    """What c candidates say of n rows that they never saw: `held_out`, (c, n, arms).

    The last `direct` of them model the effect alone, and were given the `tamed` errors.
    `formulas` has the places of those that are a short formula.
    """

    held_out: Floats
    formulas: Ints = attrs.Factory(lambda: np.arange(0))
    direct: int = 0
    tamed: Errors | None = None

    def errors(self, study: Study) -> Floats:
        """(c - direct, n), in each row's own arm."""
        models = self.held_out[: len(self.held_out) - self.direct]
        return np.asarray(study.y - models[:, np.arange(len(study)), study.t])

    def take(self, rows: NDArray[Any]) -> Self:
        tamed = self.tamed and Errors(left=self.tamed.left[rows], trust=self.tamed.trust[rows])
        return attrs.evolve(self, held_out=self.held_out[:, rows], tamed=tamed)


def choose_blend(study: Study, entrants: Entrants, folds: Ints) -> Blend:
    """`folds` is (n,). `study` has its propensity; x is not read."""
    errors, tamed = entrants.errors(study), entrants.tamed
    weights = outcome_weights(errors, study.row_weights)
    effects, residual = effects_of(entrants.held_out), weights @ errors
    doubt = _doubt(errors[entrants.formulas], residual, study)
    prior = _Prior.round(weights, entrants.direct, doubt)
    weights = np.append(weights, np.zeros(entrants.direct))
    effect_weights = np.zeros((len(weights), study.arms - 1))
    constants, centres, reins = np.zeros((3, study.arms - 1))
    for arm in range(1, study.arms):
        rows = (study.t == 0) | (study.t == arm)
        pair, chance = study.take(rows), Propensity.of(study).against_control(arm, CLIP)[rows]
        own = effects[:, rows, arm - 1]
        # Taming would bias the average, so it serves the shape of the effect alone.
        level = shape = _Likelihood.gather(pair, own, residual[rows], chance, folds[rows])
        if tamed is not None:
            trusted = attrs.evolve(pair, weight=pair.row_weights * tamed.trust[rows])
            shape = _Likelihood.gather(trusted, own, tamed.left[rows], chance, folds[rows])
        means = effects[..., arm - 1] @ study.row_weights / len(study)
        chosen, constant = prior.updated(shape, weights)
        varying = chosen @ effects[..., arm - 1]
        centre, rein = _rein(varying, shape.z_score(chosen, weights))
        average = _average_effect(level, float(weights @ means), constant)
        constants[arm - 1] = average - np.mean(reined(varying, centre, rein) * study.row_weights)
        effect_weights[:, arm - 1], centres[arm - 1], reins[arm - 1] = chosen, centre, rein
    return Blend(
        weights=weights,
        effect_weights=effect_weights,
        constants=constants,
        centres=centres,
        reins=reins,
        shares=arm_shares(study),
        bounds=_bounds(study.y),
        binary=study.binary,
    )


def _bounds(y: Floats) -> Floats:
    """As far again beyond the outcomes as they range, and rounded so as to be no row's value.

    A curve fitted to few rows can run wild on a new one, though its held-out errors were small.
    """
    if not (width := float(np.ptp(y))):
        return UNBOUNDED
    step = 10.0 ** math.floor(math.log10(width))
    low, high = math.floor((y.min() - width) / step), math.ceil((y.max() + width) / step)
    return np.array([low * step, high * step])


def outcome_weights(errors: Floats, row_weights: Floats) -> Floats:
    """(c,) weights, not negative and summing to 1, that make the (c, n) `errors` cancel best."""
    from scipy.optimize import nnls

    gram = (errors * row_weights) @ errors.T
    # Each in units of its own error, so that a wild candidate cannot blur the others.
    sizes = np.sqrt(gram.diagonal()) + 1e-150
    root = np.linalg.cholesky(gram / np.outer(sizes, sizes) + 1e-9 * np.eye(len(gram))).T
    gains = sizes.min() / sizes
    # Adding (sum - 1)^2 to a quadratic form changes the length of its minimum, not the direction.
    scaled = nnls(np.vstack([root, gains]), np.append(np.zeros(len(gram)), 1))[0]
    return _without_crumbs(scaled * gains / (scaled @ gains))


def _without_crumbs(weights: Floats) -> Floats:
    """Hand negligible weights to the others: such a candidate need not be saved or run."""
    kept = np.where(weights < _NEGLIGIBLE, 0, weights)
    return np.asarray(kept * weights.sum() / (kept.sum() or 1))


@attrs.frozen(kw_only=True, eq=False)
class _Likelihood:
    """What the R-loss says of one arm's effect: the residual regressed on (t - g) * a change.

    A move d, (c,), of the effect weights has log likelihood `score @ d - d @ curvature @ d / 2`.
    The average effect is estimated to be too low by `bias`, with that `variance`.
    """

    score: Floats
    curvature: Floats
    bias: float
    variance: float

    @classmethod
    def gather(
        cls, pair: Study, effects: Floats, residual: Floats, chance: Floats, folds: Ints
    ) -> "_Likelihood":
        """For the m rows of one arm and the control: effects (c, m); the arm's chance (m,)."""
        weight = pair.row_weights
        surprise = (pair.t > 0) - chance
        mass = weight * surprise**2
        # A fold's average effect errs against that fold's own rows, which would look like evidence.
        centred = np.array(effects)
        for fold in np.unique(folds[weight > 0]):
            own = folds == fold
            centred[:, own] -= np.average(effects[:, own], axis=1, weights=mass[own])[:, None]
        pulls = weight * surprise * residual
        totals = _by_cluster(pulls[None], pair)[0]
        scatter = max(pulls @ pulls, totals @ totals)
        noise = max(scatter / mass.sum(), 1e-18 * np.mean(effects**2), 1e-300)
        gram = (centred * mass) @ centred.T / noise
        scores = _by_cluster(centred * pulls, pair) / noise
        # Half the scores' variance is taken from their own scatter (a sandwich). Otherwise one row
        # with a wild outcome and a wild effect would pass for overwhelming evidence.
        gain = gram @ np.linalg.pinv((gram + scores @ scores.T) / 2, 1e-12, hermitian=True)
        return cls(
            score=gain @ scores.sum(axis=1),
            curvature=gain @ gram,
            bias=float(pulls.sum() / mass.sum()),
            variance=float(noise / mass.sum()),
        )

    def z_score(self, weights: Floats, start: Floats) -> float:
        """The evidence for effects like those of `weights`, (c,), against a constant."""
        score = weights @ (self.score + self.curvature @ start)
        return float(score / np.sqrt(max(float(weights @ self.curvature @ weights), 1e-300)))


def _rein(effects: Floats, z: float) -> tuple[float, float]:
    """The `Blend`'s centre and rein for (n,) effects whose variation has the z score `z`.

    Where variation is in doubt, a far-out effect is one odd row's doing, and moves with the seed.
    With no sign of it, effects stay within one interquartile range of their median.
    """
    low, middle, high = np.quantile(effects, [0.25, 0.5, 0.75])
    # The deviation serves where over half the rows are tied.
    spread = max(high - low, 0.25 * effects.std())
    doubt = math.exp(-(max(z, 0.0) ** 2) / 8)
    return float(middle), float(doubt / spread) if spread else 0.0


def _by_cluster(values: Floats, study: Study) -> Floats:
    """(c, n) to (c, clusters) sums. Without clusters, each row is its own."""
    if study.cluster is None:
        return values
    codes = np.unique(study.cluster, return_inverse=True)[1]
    return np.array([np.bincount(codes, row) for row in values])


def _doubt(formulas: Floats, blend: Floats, study: Study) -> float:
    """The log odds that no short formula describes the outcome, from (f, n) and (n,) errors.

    One that does is hardly beaten by the blend. The outcome tells this far better than the effect.
    """
    if not len(formulas):
        return _MOST_DOUBT
    excess = (formulas**2 - blend**2) * study.row_weights
    centred = _by_cluster(excess - excess.mean(axis=1, keepdims=True) * study.row_weights, study)
    z = excess.sum(axis=1) / np.maximum(np.linalg.norm(centred, axis=1), 1e-300)
    return float(np.clip(_DOUBT_RATE * (z.min() - _EVEN_DOUBT), -_MOST_DOUBT, _MOST_DOUBT))


@attrs.frozen(kw_only=True, eq=False)
class _Prior:
    """Effect weights as `draws`, (d, c), with their (d,) log weights."""

    draws: Floats
    heights: Floats

    @classmethod
    def round(cls, weights: Floats, direct: int, doubt: float) -> Self:
        """It gathers round the outcome `weights`, times a factor that is 0, 1 or in between.

        With log odds `doubt`, the `direct` candidates take over half of that.
        """
        rng = np.random.default_rng(0)
        # A little of a poor candidate can help outcomes, but its effects are mostly noise.
        centre = weights**2 / (weights @ weights)
        factor = np.clip((np.linspace(0, 1, _DRAWS) - _PRIOR_CONSTANT) / _PRIOR_PARTIAL, 0, 1)
        draws = rng.dirichlet(_CONCENTRATION * centre + _FLOOR, _DRAWS)
        # A share lies anywhere, so that strong evidence can overrule the outcome weights.
        draws[::_ANYWHERE] = rng.dirichlet(np.full(len(weights), 0.5), len(draws[::_ANYWHERE]))
        if not direct:
            return cls(draws=draws * factor[:, None], heights=np.zeros(_DRAWS))
        rng = np.random.default_rng(1)
        share = rng.beta(*_DIRECT_SHARE, (_DRAWS, 1))
        mixed = np.hstack([(1 - share) * draws, share * rng.dirichlet(np.full(direct, 2), _DRAWS)])
        both = np.stack([np.pad(draws, [(0, 0), (0, direct)]), mixed]) * factor[:, None]
        return cls(draws=both.reshape(2 * _DRAWS, -1), heights=np.repeat([0, doubt], _DRAWS))

    def updated(self, evidence: _Likelihood, start: Floats) -> tuple[Floats, float]:
        """The (c,) posterior mean, and the chance that the effect is constant.

        `evidence` speaks of moves from the weights `start`.
        """
        moves = self.draws - start
        heights = moves @ evidence.score - (moves @ evidence.curvature * moves).sum(axis=1) / 2
        heights += self.heights
        posterior = np.exp(heights - heights.max())
        posterior /= posterior.sum()
        constant = posterior[~self.draws.any(axis=1)].sum()
        return _without_crumbs(posterior @ self.draws), float(constant)


def _average_effect(evidence: _Likelihood, modelled: float, constant: float) -> float:
    """The candidates' average effect, less any clear bias, times the chance that it is not zero."""
    square = evidence.bias**2
    clear = max(square - _OWN_NOISE * evidence.variance, 0) / (square or 1)
    average = modelled + clear * evidence.bias
    spread = 1 + _EFFECT_VARIANCE
    z_squared = min(average**2, 1e3 * evidence.variance) / evidence.variance
    for_zero = np.sqrt(spread) * np.exp(-z_squared / 2 * _EFFECT_VARIANCE / spread)
    odds = _PRIOR_ZERO / (1 - _PRIOR_ZERO) * for_zero * constant / _PRIOR_CONSTANT
    return float(average / (1 + odds))
