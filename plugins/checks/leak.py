"""Covariates that give away the outcome, as later measurements do."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

import attrs
import numpy as np
import pandas as pd

from ite.core.checks.case import Case
from ite.core.checks.check import Check, Stop
from ite.core.inference.columns import encoded_columns
from ite.core.nuisance.screening import as_columns
from ite.core.question.scores import Scores
from ite.core.report.phrases import listing
from ite.core.sampling import MIN_CELL, TINY
from ite.core.study import Feature, Floats
from ite.core.tables.identifiers import snake_case

_SAMPLED, _TERMS, _FEWEST = 4_000, 3, 60
# Shares of the outcome's variance that are left. A measurement from before treatment can leave as
# little as the last, but then the treatment's effect is in what it leaves.
_EXACT, _NEARLY, _LITTLE = 1e-4, 0.01, 0.05
_FOR_A_TIME = _FOR_A_CHANGE = 0.15
_CLEAR, _RARE = 4.0, 0.6
_LATER = re.compile(
    r"^(?!.*(code|tax|prior|prev|last|past))(.*_)?(after|post|final|follow_?up)(_|$)"
)
_MANY_EXCEPTIONS, _TRIED_WITHOUT_GAPS = 50, 3


@attrs.frozen(kw_only=True)
class Leak(Check):
    """Stops: covariates all but give away the outcome, its event or its time."""

    def before(self, case: Case) -> Iterator[Stop]:
        study, rows = case.study, np.flatnonzero(case.seen)
        if "outcomes" in study.extra:  # A panel compares changes, which its first row cannot know.
            return
        rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), _SAMPLED)).astype(np.intp)]
        x, y, t = (
            study.x[rows, : len(study.features)].astype(np.float64),
            study.y[rows],
            case.assigned[rows],
        )
        t, event = as_columns(t), study.extra.get("event")
        for own in encoded_columns(study.features).values():
            # The column's own forecast takes the place of its first feature.
            x[:, own[0]] = _forecast(x[:, own], y if event is None else (event[rows] > 0) * 1.0)
        if event is not None:
            # A censored time may well follow the date of enrolment. An event's time does not.
            found, had = _separating(x, (event[rows] > 0) * 1.0), event[rows] > 0
            found = found or _despite_gaps(x[had], y[had], t[had], _FOR_A_TIME, study.features)
        elif study.binary:
            found = _separating(x, y) or _exact_group(case)
        else:
            found = _despite_gaps(x, y, t, _NEARLY, study.features)
            found = found or _echo(x, y, t, study.features) or _cut_from(x, y)
        if found:
            yield _stop([study.features[index].column for index in found], case)

    def after(self, case: Case, scores: Scores) -> Iterator[Stop]:
        """No noise is left, and nothing for the treatment to explain."""
        y = case.study.y[case.seen]
        if scores.thin is None or scores.folds is None or "event" in case.study.extra:
            return
        if len(y) < 2 * _FEWEST:
            return
        left = np.sum(scores.thin.residual**2) / len(y)
        effects = [np.sqrt(np.mean(scores.effects(arm) ** 2)) for arm in range(1, scores.arms)]
        clear = any(scores.average(arm).estimate.excludes_zero for arm in range(1, scores.arms))
        if left < _NEARLY / 2 * y.var() and max(effects) < y.std() / 20 and not clear:
            yield _stop([], case)


def _stop(columns: list[str], case: Case) -> Stop:
    names = list(dict.fromkeys(columns))
    who = (
        f"Column{'s' * (len(names) > 1)} {listing([*map(repr, names)])}"
        if names
        else "The covariates"
    )
    return Stop(
        f"{who} all but give{'s' * (len(names) == 1)} away the outcome, {case.labels.outcome!r}. A "
        "column that was measured after treatment began hides the effect.",
        "Take any such column out of -x, or name it in --drop.",
    )


def _forecast(x: Floats, y: Floats) -> Floats:
    """(m,) each row's y by a ridge regression on the (m, k) x of the other rows."""
    x, y = x - x.mean(axis=0), y - y.mean()
    solved = np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T).T
    leverage = np.einsum("ij,ij->i", x, solved)
    return np.asarray((solved @ (y @ x) - leverage * y) / (1 - leverage))


def _despite_gaps(
    x: Floats, y: Floats, t: Floats, alone: float, features: Sequence[Feature]
) -> list[int]:
    """A `_formula` in all rows, or in those where the most telling columns have no gap."""
    gaps = {each.column: index for index, each in enumerate(features) if each.kind == "missing"}
    found, whole = _formula(x, y, t, alone), np.ones(len(y), dtype=bool)
    for best, _ in islice(_greedy(x, y), _TRIED_WITHOUT_GAPS) if gaps and len(y) else ():
        if not found and gaps.get(features[best].column, best) != best:
            whole &= x[:, gaps[features[best].column]] == 0
            found = _formula(x[whole], y[whole], t[whole], alone)
    return found


def _formula(x: Floats, y: Floats, t: Floats, alone: float) -> list[int]:
    """The few features, if any, of which y is a sum or a product. One must leave under `alone`."""
    if len(y) < _FEWEST:
        return []
    logs = np.log(np.where((x > 0).all(axis=0), x, 1.0))
    # A change may be written as a ratio, a share or a percentage.
    scales = [(x, y), (np.hstack([x, logs]), y)]
    scales += [(logs, np.log(y + shift)) for shift in (0, 1, 100) if y.min() > -shift]
    ranks = _ranks(x), _ranks(y)
    for features, target in (*scales, ranks):
        chosen = []
        for best, left in islice(_greedy(features, target), 1 if target is ranks[1] else _TERMS):
            chosen.append(best)
            share = left.var() / max(target.var(), TINY)
            given = features[:, chosen]
            # A change is the gap between two columns, of which neither says much alone.
            change = 1 - share > 3 * _explained(given, target).sum()
            absorbed = (
                share < (_FOR_A_CHANGE if change else _NEARLY) and _z(left, t, given) < _CLEAR
            )
            if share < _EXACT or absorbed or (len(chosen) == 1 and _NEARLY < share < alone):
                return [index % x.shape[1] for index in chosen]
    return []


def _ranks(values: Floats) -> Floats:
    """Of each column. `scipy.stats` would double the time of a fit with no covariates."""
    return np.asarray(pd.DataFrame(values).rank().to_numpy()).reshape(values.shape)


def _explained(x: Floats, y: Floats) -> Floats:
    """(d,) the share of y's variance that a line in each of the (m, d) columns explains."""
    x, y = x - x.mean(axis=0), y - y.mean()
    return np.asarray((y @ x) ** 2 / (np.einsum("ij,ij->j", x, x) * (y @ y) + TINY))


def _greedy(x: Floats, y: Floats) -> Iterator[tuple[int, Floats]]:
    """Each next best of the (m, d) columns, with what the line in those so far leaves of y."""
    x, left = x - x.mean(axis=0), y - y.mean()
    floor = 1e-9 * np.einsum("ij,ij->j", x, x) + TINY
    for _ in range(x.shape[1] if left.any() else 0):
        sizes = np.einsum("ij,ij->j", x, x) + floor
        best = int(np.argmax((left @ x) ** 2 / sizes))
        direction = x[:, best] / np.sqrt(sizes[best])
        left = left - direction * (direction @ left)
        yield best, left
        x = x - np.outer(direction, direction @ x)


def _z(y: Floats, t: Floats, given: Floats) -> float:
    """The largest score for a link of y with any of the (m, k) treatments, beside (m, j) others."""
    others, both = np.column_stack([np.ones(len(y)), given]), np.column_stack([y, t])
    left = both - others @ np.linalg.lstsq(others, both)[0]
    products = left[:, :1] * left[:, 1:]
    return float(np.max(np.abs(products.sum(axis=0)) / (np.linalg.norm(products, axis=0) + TINY)))


def _echo(x: Floats, y: Floats, t: Floats, features: Sequence[Feature]) -> list[int]:
    """A feature that follows the outcome, and differs by arm only as far as the outcome does."""
    left = 1 - _explained(x, y)
    for index in np.flatnonzero(left < 0.5).tolist():
        own, named = x[:, index], _LATER.search(snake_case(features[index].column))
        unequal = (left[index] < _LITTLE or named) and _z(own, t, x[:, :0]) > _CLEAR
        if unequal and (named or _z(own, t, y) < min(_CLEAR / 2, _z(y, t, own))):
            return [index]
    return []


def _cut_from(x: Floats, y: Floats) -> list[int]:
    """A feature whose lowest value marks just the outcomes on one side of a threshold.

    An earlier cause could part the outcomes only by leaving a gap between them.
    """
    order, last = np.argsort(y), len(y) - 1
    y, lowest = y[order], (x == x.min(axis=0))[order]
    changes, steps = lowest[1:] != lowest[:-1], np.diff(y)
    if np.count_nonzero(steps) < 3:  # Two or three values are kinds, which a trait may well part.
        return []
    for index in np.flatnonzero(changes.sum(axis=0) == 1).tolist():
        cut = int(changes[:, index].argmax())
        near = max(y.std() / 10, np.median(steps[steps > 0]))
        heap = y[0] == y[cut] == 0  # As in nothing spent, beside whether anything was bought.
        if MIN_CELL <= cut < last - MIN_CELL and steps[cut] and (steps[cut] <= near or heap):
            return [index]
    return []


def _separating(x: Floats, yes: Floats) -> list[int]:
    """A feature whose ranks part the yeses from the noes, with next to no exception."""
    count = int(yes.sum())
    if min(count, len(yes) - count) < MIN_CELL or len(yes) < _FEWEST:
        return []
    area = (yes @ _ranks(x) - count * (count + 1) / 2) / count / (len(yes) - count)
    # Pairs in the wrong order, for each pair of the rarer value.
    wrong = (0.5 - np.abs(area - 0.5)) * max(len(yes) / count - 1, count / (len(yes) - count))
    return [int(wrong.argmin())] if (wrong < _NEARLY * 2).any() else []


def _exact_group(case: Case) -> list[int]:
    """A feature whose being zero or not settles a yes/no outcome.

    Some people cannot have a rare outcome, but none are sure of it. So one that settles it as the
    usual value must also be unequal between arms.
    """
    study, seen = case.study, case.seen
    y, t = study.y[seen], (case.assigned[seen, None] > np.min(case.assigned)) * 1.0
    for index in range(len(study.features)):
        zero = study.x[seen, index] == 0
        for group in (zero, ~zero) if zero.any() else ():
            rate = y[group].mean() if group.any() else 0.5
            exact = rate in (0, 1) and group.sum() * abs(rate - y.mean()) > _MANY_EXCEPTIONS
            if exact and (abs(rate - y.mean()) > _RARE or _z(group * 1.0, t, t[:, :0]) > _CLEAR):
                return [index]
    return []
