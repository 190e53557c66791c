"""From `Scores` to the `Findings`."""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from ite.core.inference.acting.along import effects_along
from ite.core.inference.acting.budgets import budget_curve
from ite.core.inference.acting.guarding import Guard, Pricing, charged, harms_of
from ite.core.inference.columns import encoded_columns
from ite.core.inference.findings.actions import Budgets
from ite.core.inference.findings.findings import Advice, Basis, Facts, Findings
from ite.core.inference.findings.goal import Goal
from ite.core.inference.findings.results import Arm, Cutoff, Driver, Policy
from ite.core.inference.intervals import row_error
from ite.core.inference.methods import policy, variation
from ite.core.inference.methods.drivers import detectable_variation, find_drivers
from ite.core.inference.methods.missed import missed_variation
from ite.core.inference.methods.tree import apply_tree, grow_tree, mark_missing
from ite.core.inference.paper import contrasts
from ite.core.inference.paper.flow import flow
from ite.core.inference.paper.splits import Breakdown
from ite.core.inference.paper.subgroups import by_subgroup
from ite.core.learner import Candidate, Fit, predict
from ite.core.question.diagnostics import ArmDiagnostics, histogram
from ite.core.question.scores import Scores, Terms
from ite.core.question.words import Labels
from ite.core.sampling import ALPHA

_DEFAULT_SUBGROUPS = 3
_DRIVERS_FOLLOWED = 4


def analyse(
    scores: Scores,
    fit: Fit,
    facts: Facts,
    *,
    subgroups: Sequence[str] = (),
    seed: int = 0,
    unseen: float = 1.0,
    guards: Sequence[Guard] = (),
) -> Findings:
    """What the scores of the training rows say, with the policies that they suggest.

    `unseen` multiplies the allowance for missed variation in each row's interval.
    """
    rows, goal = _Rows.of(scores, seed, guards, unseen), facts.goal
    chosen, rows = _policy(rows, fit, facts.labels, goal) if goal.way else (None, rows)
    basis: Basis = "in_sample" if scores.folds is None else "out_of_fold"
    candidates = tuple(map(_finite, fit.candidates))
    splits = _splits(facts.labels, subgroups)
    return _findings(rows, facts, basis, chosen, candidates, splits, [s.column for s in splits])


def advise(
    scores: Scores, fit: Fit, labels: Labels, goal: Goal, seed: int, guards: Sequence[Guard] = ()
) -> Advice:
    """What `analyse` would advise for this goal."""
    chosen, rows = _policy(_Rows.of(scores, seed, guards), fit, labels, goal)
    judged, arms = rows.judged, range(1, scores.arms)
    if judged.folds is None:
        return Advice(policy=chosen, budgets=None, rankings=(None,) * len(arms))
    slopes = ((arm, variation.blp_test(judged, arm)) for arm in arms)
    rankings = [
        variation.judge_ranking(judged, a, s, sign=goal.sign) if s else None for a, s in slopes
    ]
    return Advice(policy=chosen, budgets=_budgets(rows, labels, goal), rankings=tuple(rankings))


def evaluate(
    scores: Scores,
    trained: Findings,
    facts: Facts,
    *,
    subgroups: Sequence[str] = (),
    seed: int = 0,
    unseen: float = 1.0,
    guards: Sequence[Guard] = (),
) -> Findings:
    """What the scores of new rows say of a model, and of its saved policies.

    For another goal than the `trained` one, any budget is a cap on these rows.
    """
    rows, goal, saved = _Rows.of(scores, seed, guards, unseen), facts.goal, trained.policy
    if goal.way:
        toll = saved.toll if saved and goal.guardrails == trained.goal.guardrails else None
        if toll is not None:
            rows = attrs.evolve(rows, judged=charged(rows.judged, goal, guards, toll))
        judged = rows.judged
        if saved is None or goal != trained.goal:
            weight = judged.sampling.weight
            cutoff = policy.find_cutoff(judged.predicted, weight, goal, judged.terms)
            saved = Policy(cutoff=cutoff, toll=toll)
        by_model = policy.choose(judged.predicted, goal, saved.cutoff, judged.terms)
        values = policy.value_policies(
            judged,
            goal,
            model=by_model if _tells_apart(facts.labels, goal) else None,
            tree=apply_tree(saved.tree, judged.x) if saved.tree else None,
            harms=harms_of(guards, judged),
        )
        saved = attrs.evolve(saved, values=values)
    # The columns chosen in training are, for these rows, chosen in advance.
    arms, asked = trained.arms.values(), _splits(facts.labels, subgroups)
    planned = dict.fromkeys(Breakdown(s.column, s.cuts) for arm in arms for s in arm.subgroups)
    followed = [*(s.column for s in asked), *(a.column for arm in arms for a in arm.along)]
    chosen, splits = saved if goal.way else None, asked or [*planned]
    return _findings(rows, facts, "new_rows", chosen, trained.candidates, splits, followed)


def check_request(labels: Labels, goal: Goal, subgroups: Sequence[str]) -> None:
    """Raise if an analysis could not use these options. Callers do so before training."""
    goal.check(labels.arms)
    _splits(labels, subgroups)


def _splits(labels: Labels, subgroups: Sequence[str]) -> list[Breakdown]:
    return list(dict.fromkeys(Breakdown.read(text, labels.features) for text in subgroups))


@attrs.frozen(eq=False)
class _Rows:
    """The scores at three sizes, which differ only for a very large table.

    Averages use every row, rankings and policies are `judged`, and covariates are `searched`.
    """

    scores: Scores
    judged: Scores
    searched: Scores
    unseen: float
    guards: Sequence[Guard]

    @classmethod
    def of(cls, scores: Scores, seed: int, guards: Sequence[Guard], unseen: float = 1.0) -> "_Rows":
        return cls(scores, scores.for_judging(seed), scores.for_searching(seed), unseen, guards)

    @property
    def averaged(self) -> Scores:
        """The scores of the population that averages are for."""
        return self.scores.averaged or self.scores


def _policy(rows: _Rows, fit: Fit, labels: Labels, goal: Goal) -> tuple[Policy, _Rows]:
    """And the rows, with any toll that each was judged under."""
    chosen, searched, guards = Policy(cutoff=Cutoff()), rows.searched, rows.guards
    if goal.budget is not None or guards:
        final = predict(fit.model, searched.x)
        terms = Terms(fit.model.take_up(searched.x), searched.cost)
        if guards:
            pricing = Pricing.of(searched, goal, guards)
            toll, terms = pricing.final(searched, final, terms)
            chosen, judged = attrs.evolve(chosen, toll=toll), pricing.held_out(rows.judged)
            rows = attrs.evolve(rows, judged=judged, searched=pricing.held_out(searched))
        cutoff = policy.find_cutoff(final, searched.sampling.weight, goal, terms)
        if cutoff.chance:
            drawn = searched.x[policy.choose(final, goal, cutoff, terms)[1] == cutoff.chance]
            cutoff = attrs.evolve(cutoff, alike=len(np.unique(drawn, axis=0)) < len(drawn) / 2)
        chosen = attrs.evolve(chosen, cutoff=cutoff)
    if (judged := rows.judged).folds is None:
        return chosen, rows
    by_tree = None
    if labels.features:
        tree, by_tree = grow_tree(rows.searched, goal, judged, labels.features)
        chosen = attrs.evolve(chosen, tree=mark_missing(tree, searched.x, labels.features))
    by_model = policy.choose_out_of_fold(judged, goal) if _tells_apart(labels, goal) else None
    harms = harms_of(guards, judged)
    values = policy.value_policies(judged, goal, model=by_model, tree=by_tree, harms=harms)
    if guards:
        values = tuple(
            pricing.for_final(v, rows.searched, final, cutoff, terms) if v.kind == "model" else v
            for v in values
        )
    return attrs.evolve(chosen, values=values), rows


def _tells_apart(labels: Labels, goal: Goal) -> bool:
    """Whether anything is known of a row that could make its choice differ from another's."""
    return bool(labels.features or goal.cost_column)


def _budgets(rows: _Rows, labels: Labels, goal: Goal) -> Budgets | None:
    doses = any(curve.doses for curve in rows.scores.diagnostics.curves)
    ranked = goal.way and _tells_apart(labels, goal) and not doses
    harms = harms_of(rows.guards, rows.judged)
    return budget_curve(rows.judged, goal, harms) if ranked else None


def _findings(
    rows: _Rows,
    facts: Facts,
    basis: Basis,
    chosen: Policy | None,
    candidates: tuple[Candidate, ...],
    splits: Sequence[Breakdown],
    followed: Sequence[str],
) -> Findings:
    """`splits` were chosen in advance. Effects are also traced along the `followed` columns."""
    scores, cluster, labels = rows.scores, rows.scores.sampling.cluster, facts.labels
    described = [_describe(rows, arm) for arm in range(1, scores.arms)]
    arms = dict(zip(labels.arms[1:], described, strict=True))
    left_out: list[str] = []
    pairs, budgets = [], None
    if basis == "in_sample":
        unfounded: dict[str, Any] = {"att": None, "sensitivity": None, "confounders": ()}
        arms = {label: attrs.evolve(arm, **unfounded) for label, arm in arms.items()}
    else:
        drivers = find_drivers(rows.searched, labels.features)
        inferred = _add_inference(described, rows, facts, drivers, followed)
        shown = splits or [*map(Breakdown, _telling_columns(drivers, scores.predictive, labels))]
        groups, left_out = by_subgroup(rows.averaged, facts, shown, planned=bool(splits))
        for index, label in enumerate(arms):
            arm = attrs.evolve(inferred[index], subgroups=groups[index])
            arms[label] = contrasts.restated(arm, rows.averaged, index + 1, facts)
        pairs = [*contrasts.pairs(rows.averaged, arms, facts)]
        left_out += contrasts.omissions(arms, paired=bool(pairs))
        budgets = _budgets(rows, labels, facts.goal)
    given = {
        Breakdown(found.column, found.cuts) for arm in arms.values() for found in arm.subgroups
    }
    missing = [
        f"No effects by {split.column!r} are shown: they need out-of-fold predictions and groups "
        "with several rows, and clusters, of each arm."
        for split in splits
        if split not in given
    ]
    told, mean = scores.diagnostics, scores.diagnostics.control_mean
    mean = scores.sampling.average(scores.baseline) if mean is None else mean
    told = attrs.evolve(told, notes=(*told.notes, *left_out), control_mean=mean)
    facts = attrs.evolve(facts, warnings=(*facts.warnings, *missing))
    return Findings(
        **attrs.asdict(facts, recurse=False),
        **attrs.asdict(told, recurse=False),
        arms=arms,
        basis=basis,
        folds=len(np.unique(scores.folds))
        if basis == "out_of_fold" and scores.folds is not None
        else None,
        clusters=None if cluster is None else int(np.count_nonzero(np.bincount(cluster))),
        policy=chosen,
        candidates=candidates,
        pairs=tuple(pairs),
        flow=flow(facts, described, told.losses),
        budgets=budgets,
    )


def _describe(rows: _Rows, arm: int) -> Arm:
    """What can be said of an arm without out-of-fold predictions."""
    scores, judged, size = rows.scores, rows.judged, rows.averaged.size(arm)
    told = scores.by_contrast[arm - 1] if scores.by_contrast else ArmDiagnostics()
    lost = scores.diagnostics.losses[arm].lost if scores.diagnostics.losses else 0
    told = attrs.evolve(told, rows=told.rows or int(np.count_nonzero(scores.arm == arm)) - lost)
    return Arm(
        **attrs.asdict(told, recurse=False),
        ate=scores.sampling.ratio(size * scores.effects(arm), size).value,
        effects=histogram(judged.effects(arm), judged.sampling.weight),
        mean_effect=float(scores.effects(arm).mean()),
    )


def _add_inference(
    arms: list[Arm],
    rows: _Rows,
    facts: Facts,
    drivers: list[tuple[Driver, ...]],
    followed: Sequence[str],
) -> list[Arm]:
    scores, judged, sign = rows.scores, rows.judged, facts.goal.sign
    slopes = [variation.blp_test(judged, arm) for arm in range(1, scores.arms)]
    tests = variation.p_values(slopes, variation.outcome_trends(judged), drivers)
    features = facts.labels.features
    missed = missed_variation(rows.searched, features)
    found = []
    for arm, (described, slope) in enumerate(zip(arms, slopes, strict=True), start=1):
        average = scores.average(arm)
        asked = scores.averaged.average(arm) if scores.averaged else average
        estimate, ranking = asked.estimate, None
        heterogeneity_p, outcome_trend = tests[arm - 1] if features else (None, None)
        proven = [d.column for d in drivers[arm - 1] if d.p < ALPHA][:_DRIVERS_FOLLOWED]
        if slope is not None:
            ranking = variation.judge_ranking(judged, arm, slope, sign=sign)
        found.append(
            attrs.evolve(
                described,
                ate=estimate.value,
                ate_low=estimate.low,
                ate_high=estimate.high,
                ate_se=estimate.se,
                heterogeneity_p=heterogeneity_p,
                outcome_trend=outcome_trend,
                ranking=ranking,
                drivers=drivers[arm - 1],
                detectable=asked.detectable,
                detectable_variation=detectable_variation(drivers[arm - 1]),
                along=effects_along(rows.searched, arm, features, [*proven, *followed]),
                row_error=row_error(scores, arm, average, rows.unseen * missed[arm - 1]),
            )
        )
    return found


def _telling_columns(
    drivers: list[tuple[Driver, ...]], predictive: Sequence[str], labels: Labels
) -> tuple[str, ...]:
    """The proven drivers, then the best predictors of the outcome.

    The runners-up among the drivers would show differences that were selected for being lucky.
    """
    proven = sorted((d for arm in drivers for d in arm if d.p < ALPHA), key=lambda d: d.p)
    columns = [*(driver.column for driver in proven), *predictive]
    encoded = encoded_columns(labels.features)
    return tuple(name for name in dict.fromkeys(columns) if name not in encoded)[
        :_DEFAULT_SUBGROUPS
    ]


def _finite(candidate: Candidate) -> Candidate:
    failed = candidate.error is None or not math.isfinite(candidate.error)
    return attrs.evolve(candidate, error=None) if failed else candidate
