"""Small trees that stand in for any model, fitted to its own predictions."""

from collections.abc import Mapping
from typing import Any, Self

import attrs
import numpy as np
import pandas as pd

from ite.core.errors import IteError, gathering_warnings
from ite.core.export.inputs import Category, Input, Term, blocks_of, cost_input, terms_of
from ite.core.export.scorer import Decision, Forest, InNumPy, Scorer, Split, Tree, total
from ite.core.inference.findings.results import Cutoff
from ite.core.inference.methods import policy
from ite.core.learner import predict
from ite.core.model.background import blocks
from ite.core.model.model import Model, finite
from ite.core.question.scores import Terms, rounding
from ite.core.rows import per_row, take_rows
from ite.core.study import Floats, Ints
from ite.core.tables import find_columns
from ite.core.tables.covariates import Levels
from ite.core.tables.encoded import Encoded

KEPT = 0.98
"""The least share of the model's gain that an export may keep."""

# Trees, and leaves in each. The first size that keeps _AMPLE of the gain is taken; if it has fewer
# than _USUAL trees, it must also explain as much of the variation. `benchmarks/export.py` measures
# what these keep, with this share of cells borrowed by a resampled row.
_SIZES = ((25, 16), (50, 16), (100, 16), (200, 24), (400, 32))
_AMPLE, _USUAL, _BORROWED, _SWEEPS = 0.99, 100, 0.3, 8
_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 40, 80_000, 20_000_000
# An export that leaves more of the model's budget unspent, and by two standard errors, is charged
# for all that it forgoes.
_CHANCE_SHORTFALL = 0.1
_COPIES, _UNSEEN, _ODD, _BINS, _TOP = 30, 0.25, 0.01, 128, 0.2


@attrs.frozen(kw_only=True)
class Agreement:
    """How an export matches its model, on `rows` that its `trees` were not fitted to.

    top_gain: the share that it keeps of the gain from treating the best fifth; the worst arm's.
    policy_gain, same_choice: that of the gain from `recommended`, and the share of rows that get
    the same.   explained: the share of the variation in effects; again the worst arm's.
    """

    rows: int
    trees: int
    explained: float
    top_gain: float
    policy_gain: float | None = None
    same_choice: float | None = None

    @property
    def kept(self) -> float:
        return min(self.top_gain, 1.0 if self.policy_gain is None else self.policy_gain)

    def __str__(self) -> str:
        text = (
            f"On {self.rows:,} rows that they were not fitted to, {self.trees:,} trees explain "
            f"{self.explained:.1%} of the variation in the model's effects, and keep "
            f"{self.top_gain:.1%} of the gain from treating its best fifth."
        )
        if self.policy_gain is not None:
            text += f" Their recommendations keep {self.policy_gain:.1%} of its gain"
            text += (
                "."
                if self.same_choice is None
                else f", and are the same in {self.same_choice:.1%} of rows."
            )
        return text


@attrs.frozen(eq=False)
class _Rows:
    """x (n, inputs) for the model; `harm_x` likewise for each guardrail; and any (n,) costs."""

    x: Floats = per_row()
    harm_x: dict[str, Floats] = per_row()
    cost: Floats | None = per_row()


@attrs.frozen(eq=False)
class _Answers:
    """What the model says of some rows. `targets` has what each forest should give."""

    rows: _Rows
    outcomes: Floats
    terms: Terms
    targets: dict[str, Floats]

    @classmethod
    def of(cls, model: Model, rows: _Rows) -> Self:
        goal, outcomes = model.goal, finite(predict(model.fitted, rows.x)).astype(np.float64)
        targets: dict[str, Floats] = {
            f"effect{end}": outcomes[:, a] - outcomes[:, 0]
            for a, end in enumerate(model.suffixes, 1)
        }
        toll = model.tolls(goal, rows.harm_x) if goal.way else None
        terms = Terms(model.fitted.take_up(rows.x), rows.cost, toll)
        if toll is not None and toll.any():
            targets |= {f"toll{end}": toll[:, place] for place, end in enumerate(model.suffixes)}
        if goal.way and model.question.has_curve:
            targets["recommended"] = model.best_doses(rows.x)
        elif model.policy and model.policy.cutoff.benefit:
            best = policy.net_benefits(outcomes, goal, terms).max(axis=1)
            if np.ptp(best) <= model.policy.cutoff.tolerance:
                # Where all gain alike, a budget goes by need.
                targets["scale"] = pd.Series(-goal.sign * outcomes[:, 0]).rank(pct=True).to_numpy()
            elif terms.take_up is not None:
                targets["scale"] = terms.take_up
        return cls(rows, outcomes, terms, targets)

    def choice(self, model: Model) -> tuple[Ints, Floats]:
        cutoff = model.policy.cutoff if model.policy else Cutoff()
        return policy.choose(self.outcomes, model.goal, cutoff, self.terms)


def distilled(model: Model, given: Encoded, inputs: list[Input]) -> tuple[Scorer, Agreement]:
    """Raises unless it keeps enough of the gain."""
    rng, goal = np.random.default_rng(0), model.goal
    order = rng.permutation(np.flatnonzero(~given.wild))[:_MOST_ROWS]
    if len(order) < _FEWEST_ROWS:
        raise IteError(
            f"An export is fitted to rows like those that it will score, and needs {_FEWEST_ROWS} "
            f"or more; there are {len(order)}. The training table will do."
        )
    cost, inputs = None, list(inputs)
    if goal.way and goal.cost_column is not None:
        cost = model.terms(given, goal).cost
        (name,) = find_columns(given.frame, [goal.cost_column])
        inputs.append(cost_input(name, model.schema.question.missing))
    harm_x = {rail.outcome: model.x_for(rail.outcome, given) for rail in goal.guardrails}
    every, cut = _Rows(given.x, harm_x, cost), int(len(order) * _UNSEEN)
    unseen = _Answers.of(model, take_rows(every, order[:cut]))
    seen = _Answers.of(model, take_rows(every, order[cut:]))
    taught = _Answers.of(model, _with_resampled(model, seen.rows, rng))
    ranks = _ranks(model, taught)
    inputs = [_recoded(each, ranks[i]) if i in ranks else each for i, each in enumerate(inputs)]
    values = [_values(model, each.rows.x, ranks) for each in (taught, seen, unseen)]
    cuts = {term: _cuts(column) for term, column in values[0].items()}
    for size in _SIZES:
        forests = {k: _forest(values[0], cuts, y, *size) for k, y in taught.targets.items()}
        scorer = Scorer(
            inputs=tuple(inputs),
            forests=forests,
            effects=tuple(f"effect{suffix}" for suffix in model.suffixes),
        )
        if goal.way and not model.question.has_curve:
            decision = _decision(model, scorer, seen, values[1])
            scorer = attrs.evolve(scorer, decision=decision, choices=tuple(model.choices.tolist()))
        elif goal.way:
            best = taught.targets["recommended"]
            scorer = attrs.evolve(scorer, doses=(float(best.min()), float(best.max())))
        found = _agreement(model, scorer, unseen, values[2])
        if found.kept >= _AMPLE and (size[0] >= _USUAL or found.explained >= _AMPLE):
            break
    if found.kept < KEPT:
        by_lot = model.policy and model.policy.cutoff.chance
        raise IteError(
            f"{found} An export must keep {KEPT:.0%}. "
            + "The model fills its budget partly by lot, which an export cannot: fit it with no "
            "budget, and rank by `effect`. "
            * bool(by_lot)
            + "Give more rows, export the simple rule with --rule, or use ite predict."
        )
    return scorer, found


def _with_resampled(model: Model, rows: _Rows, rng: np.random.Generator) -> _Rows:
    """The rows, and copies that borrow some cells from others. A few get any level, or a gap."""
    count = len(rows.x)
    extra = max(
        min(_COPIES * count, _MOST_ROWS, _MOST_CELLS // max(model.inputs, 1)) - count, count // 4
    )
    made = take_rows(rows, np.r_[np.arange(count), rng.integers(count, size=extra)])
    tables = [(model, rows.x, made.x)]
    tables += [(model.by_outcome[name], rows.harm_x[name], x) for name, x in made.harm_x.items()]
    places = [blocks(each.schema, each.profiles) for each, _, _ in tables]
    for covariate, own in blocks_of(model.schema):
        borrowing, odd = (count + np.flatnonzero(rng.random(extra) < p) for p in (_BORROWED, _ODD))
        lenders, width = rng.integers(count, size=len(borrowing)), own.stop - own.start
        if isinstance(covariate, Levels):
            cells = np.eye(max(width, 2))[rng.integers(max(width, 2), size=len(odd)), -width:]
        else:
            cells = np.array([(covariate.fill - covariate.offset) / covariate.unit, 1.0])[:width]
        for (_, source, x), columns in zip(tables, places, strict=True):
            inputs = np.array(columns[covariate.name])
            x[np.ix_(borrowing, inputs)], x[odd, own] = source[np.ix_(lenders, inputs)], cells
    return made


def _ranks(model: Model, taught: _Answers) -> dict[int, Ints]:
    """For each category, by its place, its levels' order by their effects: trees cut that once."""
    target, found = sum(y / (y.std() or 1) for y in taught.targets.values()), dict[int, Ints]()
    for term, values in terms_of(model.schema, taught.rows.x):
        if isinstance(covariate := model.schema.covariates[term.input], Levels):
            slots, size = values.astype(np.intp), max(len(covariate.features), 2)
            sums, counts = (np.bincount(slots, each, size) for each in (target, None))
            found[term.input] = np.argsort(np.argsort(sums / np.maximum(counts, 1)))
    return found


def _recoded(category: Input, ranks: Ints) -> Category:
    assert isinstance(category, Category)
    spellings = {text: int(ranks[slot]) for text, slot in category.spellings.items()}
    gap, unseen = ranks[[category.gap, category.unseen]].tolist()
    return attrs.evolve(category, spellings=spellings, gap=gap, unseen=unseen)


def _values(model: Model, x: Floats, ranks: Mapping[int, Ints]) -> dict[Term, Floats]:
    return {
        term: ranks[term.input][values.astype(np.intp)] * 1.0 if term.input in ranks else values
        for term, values in terms_of(model.schema, x)
    }


def _cuts(values: Floats) -> Floats:
    """Round numbers that are no row's own, and that lie clear of the values on either side."""
    distinct = np.unique(values)
    if len(distinct) <= _BINS:
        below = np.arange(len(distinct) - 1)
    else:
        marks = np.quantile(values, np.arange(1, _BINS) / _BINS, method="lower")
        below = np.unique(np.searchsorted(distinct, marks).clip(max=len(distinct) - 2))
    low, high = distinct[below], distinct[below + 1]
    digits = np.ceil(-np.log10((high - low) / 2)).astype(int).tolist()
    return np.array([*map(round, ((low + high) / 2).tolist(), digits)])


def _forest(
    values: Mapping[Term, Floats], cuts: Mapping[Term, Floats], y: Floats, trees: int, leaves: int
) -> Forest:
    import lightgbm

    terms, centre, spread = [t for t in values if len(cuts[t])], float(y.mean()), float(y.std())
    if not terms or np.ptp(y) <= 1e-5 * abs(centre):
        return (_rounded(centre),)
    codes = np.column_stack([np.searchsorted(cuts[t], values[t]) for t in terms]).astype(np.float32)
    rate = min(25 / trees, 2 / trees**0.5)
    settings = {"num_leaves": leaves, "max_depth": 8, "learning_rate": rate}
    settings |= {"min_data_in_leaf": 10, "min_data_in_bin": 1, "verbose": -1}
    # A split that explains a millionth of the variance is not worth its place in a query.
    settings |= {"min_gain_to_split": 1e-6 * len(y), "deterministic": True, "force_row_wise": True}
    booster = lightgbm.train(settings, lightgbm.Dataset(codes, (y - centre) / spread), trees)

    found = np.asarray(booster.predict(codes, pred_leaf=True)).reshape(len(codes), -1)
    places = found.T.astype(np.uint8, order="C")
    fitted = np.zeros((len(places), leaves))
    for tree, last in enumerate(places.max(axis=1).tolist()):
        for place in range(last + 1):
            fitted[tree, place] = booster.get_leaf_output(tree, place) * spread
    _backfit(fitted, places, y - centre)

    def grown(node: dict[str, Any], own: Floats) -> Tree:
        if "leaf_value" in node:
            return _rounded(own[node.get("leaf_index", 0)])
        term, sides = terms[node["split_feature"]], (node["left_child"], node["right_child"])
        threshold = float(cuts[term][int(node["threshold"])])
        return Split(term, threshold, *(grown(side, own) for side in sides))

    shapes = (tree["tree_structure"] for tree in booster.dump_model()["tree_info"])
    return (_rounded(centre), *map(grown, shapes, fitted))


def _backfit(fitted: Floats, places: Any, y: Floats) -> None:
    """Move the (trees, leaves) values towards least squares. places (trees, n): rows' leaves.

    Boosting never mends an earlier tree, and so needs about three times as many to come as close.
    """
    left = y - sum(own[at] for own, at in zip(fitted, places, strict=True))
    sizes = [np.bincount(at, minlength=fitted.shape[1]) + 1 for at in places]
    for _ in range(_SWEEPS):
        for own, at, size in zip(fitted, places, sizes, strict=True):
            step = np.bincount(at, left, len(own)) / size
            own += step
            left -= step[at]


def _rounded(value: float) -> float:
    return float(f"{value:.6g}")


def _sums(scorer: Scorer, values: Mapping[Term, Floats], rows: int) -> dict[str, Floats]:
    return {name: total(forest, values, rows) for name, forest in scorer.forests.items()}


def _decision(
    model: Model, scorer: Scorer, seen: _Answers, values: Mapping[Term, Floats]
) -> Decision:
    """Under a budget, its threshold spends as much on these rows as the model's does."""
    goal, cost = model.goal, seen.rows.cost
    costs = goal.costs or (0.0,) * len(model.schema.arms)
    found = Decision(
        suffixes=tuple(model.suffixes),
        sign=goal.sign,
        costs=tuple(each - costs[0] for each in costs[1:]),
        cost=None if cost is None else len(scorer.inputs) - 1,
    )
    if not (model.policy and model.policy.cutoff.benefit):
        return found
    sums = _sums(scorer, values, len(seen.outcomes))
    worth = np.max(found.nets(InNumPy(), sums, cost), axis=0) * sums.get("scale", 1.0)
    priority, spend = (
        policy.for_each_unit(worth, seen.terms),
        np.broadcast_to(seen.terms.spend, len(worth)),
    )
    order = np.argsort(-priority)
    fitting = np.searchsorted(
        np.cumsum(spend[order]), seen.choice(model)[1] @ spend * (1 + 1e-9), "right"
    )
    # Clear of any heap at the edge, which single precision could otherwise let in.
    level = float(priority[order[min(int(fitting), len(order) - 1)]])
    return attrs.evolve(found, threshold=max(level * (1 + 1e-4), 0.0))


def _agreement(
    model: Model, scorer: Scorer, unseen: _Answers, values: Mapping[Term, Floats]
) -> Agreement:
    """Gains are by the model's own effects."""
    goal, count = model.goal, len(unseen.outcomes)
    sums, top, explained = _sums(scorer, values, count), [], []
    for name in scorer.effects:
        own, best = goal.sign * unseen.targets[name], max(round(count * _TOP), 1)
        ideal, picked = (own[np.argsort(-each)[:best]] for each in (own, goal.sign * sums[name]))
        # Where the best rows gain next to nothing, a loss is set against the effects' usual size.
        top.append(_kept(ideal.mean() - picked.mean(), max(abs(ideal.mean()), np.abs(own).mean())))
        varies = np.ptp(own) > max(rounding(unseen.outcomes), 1e-5 * abs(own.mean()))
        explained.append(_kept(np.mean((goal.sign * sums[name] - own) ** 2) * varies, own.var()))
    trees = sum(isinstance(tree, Split) for forest in scorer.forests.values() for tree in forest)
    found = Agreement(rows=count, trees=trees, explained=min(explained), top_gain=min(top))
    if "recommended" in sums:
        return attrs.evolve(found, policy_gain=_dose_gain(model, unseen, scorer, sums))
    if scorer.decision is None:
        return found
    arms = scorer.decision.arm(InNumPy(), sums, unseen.rows.cost).astype(np.intp)
    (theirs, chance), net = (
        unseen.choice(model),
        policy.net_benefits(unseen.outcomes, goal, unseen.terms),
    )
    ideal, picked = net[np.arange(count), theirs] @ chance, net[np.arange(count), arms].sum()
    spend = np.broadcast_to(unseen.terms.spend, count)
    extra = spend * ((arms > 0) - chance)
    by_chance = max(_CHANCE_SHORTFALL * (spend @ chance), 2 * np.linalg.norm(extra))
    if model.policy and (more := extra.sum()) > -by_chance:
        # A threshold spends a little more or less on any sample, and the rows at it are worth it.
        picked -= model.policy.cutoff.benefit * more
    same = np.where(arms == 0, 1 - chance, chance * (arms == theirs))
    return attrs.evolve(
        found, policy_gain=_kept(ideal - picked, ideal), same_choice=float(same.mean())
    )


def _dose_gain(model: Model, unseen: _Answers, scorer: Scorer, sums: Mapping[str, Floats]) -> float:
    """The gain is over a dose at random from the range of those that the rows might have had."""
    x, goal, treatment = unseen.rows.x, model.goal, model.question.treatment
    best, (low, high) = unseen.targets["recommended"], treatment.columns(model.fitted, x).values()
    doses = np.array([best, sums["recommended"].clip(*scorer.doses), *np.linspace(low, high, 5)])
    with gathering_warnings(quiet=True):
        fitted, inputs = model.at(x, [*doses])
    worth = (goal.sign * fitted.outcomes(inputs) - goal.unit_cost * doses.T).mean(axis=0)
    return _kept(worth[0] - worth[1], worth[0] - worth[2:].mean())


def _kept(lost: Any, whole: Any) -> float:
    return 1.0 if lost <= 0 else float(max(1 - lost / whole, 0.0)) if whole > 0 else 0.0
