"""A learner that writes the outcome as a short sum of simple terms."""

from collections.abc import Sequence

import attrs
import numpy as np

from ite.core.learner import Fitted, Learner, State
from ite.core.options import option
from ite.core.run import Run, one_blas_thread
from ite.core.study import Floats, Ints, Study
from ite.plugins.learners.terms.basis import EVERY_ARM, Term
from ite.plugins.learners.terms.chain import Posterior, average_subsets
from ite.plugins.learners.terms.model import FittedTerms, Inputs
from ite.plugins.learners.terms.search import Search, in_own_arm
from ite.plugins.learners.terms.working import Working, working_problem

# The prior precision of a standardised term's slope: over the noise, and on the log-odds.
_RIDGE = 2.0
_RIDGE_BINARY = 8.0
# An arm's constant is likelier in than out: leaving it out would bias the average effect.
_ARM_COST = -2.0
_FLIPS = 150
_SCREENED = 40
_NEIGHBOURS = 120
_MAX_TERMS = 200
_MAX_FEATURES = 256
_MAX_SEARCH_CELLS = 1_500_000
_CHUNK = 20_000
# The most of a term's sum of squares that one row may hold.
_LEVER = 0.3
_LEVEL = Term(EVERY_ARM, ())


@attrs.frozen(kw_only=True)
class Terms(Learner):
    """Bayesian averaging over short sums of lines, curves, steps and their products.

        outcome(x, arm) = sum over terms of slope * shape_1(x_i) * ... * shape_k(x_j)

    A term holds up to `degree` shapes and acts in one arm or in all, so an effect varies only
    where the data pay for a term of one arm. Each of the `rounds` proposes new terms and samples
    subsets of them; the model is the mean of the later half. Left unset, there are 14 to 24, as
    more rows pay for more terms. A yes/no outcome is fitted on the log-odds. A large table is
    searched on a sample, and its last round uses every row.
    """

    rounds: int | None = option(None, low=1, high=1000)
    degree: int = option(3, low=1, high=4)

    def fit(self, study: Study, run: Run) -> Fitted:
        if study.weight is not None and not study.weight.all():
            study = study.take(study.weight > 0)
        centre, scale = (0.0, 1.0) if study.binary else (study.y.mean(), study.y.std() or 1.0)
        scaled = attrs.evolve(study, y=(study.y - centre) / scale)
        # The matrices are small: a second thread costs more than it gives.
        with one_blas_thread():
            model = self._fit(scaled, np.random.default_rng(run.seed))
        is_level = np.array([term == _LEVEL for term in model.terms])
        return attrs.evolve(model, slopes=scale * model.slopes + centre * is_level)

    def restore(self, state: State) -> Fitted:
        return FittedTerms.from_state(state)

    def _fit(self, study: Study, rng: np.random.Generator) -> FittedTerms:
        rounds = self.rounds or min(max(len(study) // 125, 14), 24)
        size = _MAX_SEARCH_CELLS // min(max(study.x.shape[1], 30), _MAX_FEATURES)
        sample = study.take(_sample_rows(study, size, rng)) if len(study) > size else study
        scaling = Inputs.of(sample.x, _promising_columns(sample))
        search = Search(scaling(sample.x), sample.t, study.arms, self.degree, rng)
        mean = np.average(sample.y, weights=sample.weight)
        start = np.log((mean + 1e-6) / (1 - mean + 1e-6)) if study.binary else mean
        scores = np.full(len(sample), start)
        model: list[Term] = []
        likely: list[Term] = []
        slopes: Floats = np.zeros(0)
        averaged: list[dict[Term, float]] = []
        for index in range(rounds):
            working = working_problem(sample, scores, settled=index >= 3)
            pool = [*(Term(arm, ()) for arm in range(1, study.arms)), *model, *likely]
            if len(model) < _MAX_TERMS:
                pool += search.screen(model, working.weight * working.residual, _SCREENED)
            pool += search.best_cuts(model, slopes, working.residual)
            pool = list(dict.fromkeys(pool + search.neighbours(model, _NEIGHBOURS)))
            if not pool:
                break
            columns = search.columns(pool)
            costs = _costs(search, pool, model, columns)
            moments = _moments(columns, scores, working)
            posterior, level = _average(moments, pool, model, costs, sample, rng)
            scores = level + posterior.slopes @ columns
            model = [term for term, chosen in zip(pool, posterior.best, strict=True) if chosen]
            slopes = posterior.best_slopes[posterior.best]
            order = np.argsort(-posterior.inclusion)[: len(model) + 30]
            likely = [pool[i] for i in order if posterior.inclusion[i] > 0.02]
            if index >= rounds // 2:
                averaged.append(_by_term(pool, posterior, level))
        fitted = _assemble(averaged or [{_LEVEL: float(start)}], search, scaling, study)
        if sample is study or not averaged:
            return fitted
        # Terms too weak to show in the sample may be plain in the whole table.
        lines = [
            Term(arm, (search.atoms[i],)) for arm in search.arms[:3] for i in search.lines[:64]
        ]
        pool = list(dict.fromkeys([*pool, *lines]))
        costs = _costs(search, pool, model, search.columns(pool))
        moments = _all_moments(study, fitted, pool)
        posterior, level = _average(moments, pool, model, costs, study, rng)
        return _assemble([_by_term(pool, posterior, level)], search, scaling, study)


def _sample_rows(study: Study, size: int, rng: np.random.Generator) -> Ints:
    """Up to `size` rows, shared equally between the arms."""
    arms = [np.flatnonzero(study.t == arm) for arm in range(study.arms)]
    return np.concatenate([rng.permutation(rows)[: size // study.arms] for rows in arms])


def _promising_columns(study: Study) -> Ints:
    """Every column or, of very many, those whose value or square best follows an arm's outcome."""
    if study.x.shape[1] <= _MAX_FEATURES:
        return np.arange(study.x.shape[1])
    evidence = np.zeros(study.x.shape[1])
    for arm in np.unique(study.t):
        x, y = study.x[study.t == arm], study.y[study.t == arm]
        z = (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-12)
        for values in (z, z**2):
            evidence += ((y - y.mean()) @ values / (values.std(axis=0) + 1e-3)) ** 2 / len(y)
    return np.sort(np.argsort(-evidence)[:_MAX_FEATURES])


def _costs(search: Search, pool: Sequence[Term], model: Sequence[Term], columns: Floats) -> Floats:
    """(terms,) minus the log prior odds. A term that a few rows would decide is ruled out."""
    squares = columns**2
    thin = squares.max(axis=1) >= _LEVER * squares.sum(axis=1)
    is_constant = [not term.factors for term in pool]
    return np.where(is_constant, _ARM_COST, search.costs(pool, model) + 1e3 * thin)


def _moments(columns: Floats, scores: Floats, working: Working) -> Floats:
    """(p + 2, p + 2) weighted products of a constant, the p columns and the working outcome."""
    rooted = np.vstack([np.ones(len(scores)), columns, scores + working.residual])
    rooted *= np.sqrt(working.weight)
    return rooted @ rooted.T


def _all_moments(study: Study, fitted: FittedTerms, pool: Sequence[Term]) -> Floats:
    """`_moments` about the predictions of `fitted`, for a table too long to expand at once."""
    scores = fitted.scores(study.x)[np.arange(len(study)), study.t]
    working = working_problem(study, scores, settled=True)
    moments = np.zeros((len(pool) + 2, len(pool) + 2))
    for start in range(0, len(study), _CHUNK):
        rows = slice(start, start + _CHUNK)
        columns = in_own_arm(fitted.scaling(study.x[rows]), study.t[rows], pool, {})
        moments += _moments(
            columns, scores[rows], Working(working.residual[rows], working.weight[rows])
        )
    return moments


def _average(
    moments: Floats,
    pool: Sequence[Term],
    model: Sequence[Term],
    costs: Floats,
    study: Study,
    rng: np.random.Generator,
) -> tuple[Posterior, float]:
    """The posterior over `pool`, sampled from `model` onwards, and its intercept."""
    means = moments[0, 1:] / moments[0, 0]
    gram = moments[1:, 1:] - moments[0, 0] * np.outer(means, means)
    sizes = np.sqrt(np.maximum(gram.diagonal() / moments[0, 0], 1e-10))
    # Unequal weights carry the evidence of fewer rows (Kish's effective sample size).
    rows = len(study) / np.mean(study.row_weights**2)
    gram *= rows / len(study)
    if study.binary:
        sizes[-1] = 1
    chosen = set(model)
    posterior = average_subsets(
        gram / np.outer(sizes, sizes),
        costs,
        np.flatnonzero([term in chosen for term in pool]),
        ridge=_RIDGE_BINARY if study.binary else _RIDGE,
        rows=None if study.binary else max(rows - 1, 1),
        flips=_FLIPS,
        rng=rng,
    )
    units = sizes[-1] / sizes[:-1]
    posterior = attrs.evolve(
        posterior, slopes=posterior.slopes * units, best_slopes=posterior.best_slopes * units
    )
    return posterior, float(means[-1] - posterior.slopes @ means[:-1])


def _by_term(pool: Sequence[Term], posterior: Posterior, level: float) -> dict[Term, float]:
    slopes = {term: slope for term, slope in zip(pool, posterior.slopes, strict=True) if slope}
    return slopes | {_LEVEL: level + slopes.get(_LEVEL, 0.0)}


def _assemble(
    rounds: Sequence[dict[Term, float]], search: Search, scaling: Inputs, study: Study
) -> FittedTerms:
    terms = tuple(dict.fromkeys(term for slopes in rounds for term in slopes))
    return FittedTerms(
        scaling=scaling,
        terms=terms,
        slopes=np.mean([[slopes.get(term, 0.0) for term in terms] for slopes in rounds], axis=0),
        ranges=search.ranges(terms),
        arms=study.arms,
        binary=study.binary,
    )
