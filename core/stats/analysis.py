"""From a design's evidence to the `Findings`."""

import math
from collections.abc import Sequence

import attrs
import numpy as np

from ite.core.learner import Candidate, Fit, predict
from ite.core.question.evidence import Checks, Evidence, histogram
from ite.core.question.sampling import ALPHA
from ite.core.question.scores import Scores
from ite.core.question.words import Labels
from ite.core.stats.acting.along import effects_along
from ite.core.stats.acting.budgets import budget_curve
from ite.core.stats.findings.actions import Budgets
from ite.core.stats.findings.findings import Advice, Basis, Context, Findings
from ite.core.stats.findings.goal import Goal
from ite.core.stats.findings.results import Arm, Cutoff, Driver, Policy
from ite.core.stats.intervals import row_error
from ite.core.stats.methods import policy, variation
from ite.core.stats.methods.drivers import detectable_variation, find_drivers
from ite.core.stats.methods.missed import missed_variation
from ite.core.stats.methods.tree import apply_tree, grow_tree, mark_missing
from ite.core.stats.paper import contrasts
from ite.core.stats.paper.flow import flow
from ite.core.stats.paper.splits import Split
from ite.core.stats.paper.subgroups import by_subgroup
from ite.core.study import Floats, Ints

_DEFAULT_SUBGROUPS = 3
_DRIVERS_FOLLOWED = 4


def analyse(
    evidence: Evidence, fit: Fit, context: Context, *, subgroups: Sequence[str] = (), seed: int = 0
) -> Findings:
    """What the scores of the training rows say, with the policies that they suggest."""
    rows, goal = _Rows.of(evidence, seed), context.goal
    chosen = None if goal.higher_is_better is None else _policy(rows, fit, context.labels, goal)
    basis: Basis = "in_sample" if evidence.scores.folds is None else "out_of_fold"
    candidates = tuple(map(_finite, fit.candidates))
    splits = _splits(context.labels, subgroups)
    return _findings(rows, context, basis, chosen, candidates, splits, [s.column for s in splits])


def advise(evidence: Evidence, fit: Fit, labels: Labels, goal: Goal, seed: int) -> Advice:
    """What `analyse` would advise for this goal."""
    rows = _Rows.of(evidence, seed)
    judged, chosen = rows.judged, _policy(rows, fit, labels, goal)
    arms = range(1, judged.arms)
    if judged.folds is None:
        return Advice(policy=chosen, budgets=None, rankings=(None,) * len(arms))
    slopes = ((arm, variation.calibration(judged, arm)) for arm in arms)
    rankings = [
        variation.judge_ranking(judged, arm, s, sign=goal.sign) if s else None for arm, s in slopes
    ]
    return Advice(policy=chosen, budgets=_budgets(rows, goal), rankings=tuple(rankings))


def evaluate(
    evidence: Evidence,
    trained: Findings,
    context: Context,
    *,
    subgroups: Sequence[str] = (),
    seed: int = 0,
) -> Findings:
    """What the scores of new rows say of a model, and of its saved policies."""
    rows, saved = _Rows.of(evidence, seed), trained.policy
    if saved is not None:
        values = policy.value_policies(
            rows.judged,
            trained.goal,
            model=recommend(trained, rows.judged.predicted, rows.judged.take_up),
            tree=apply_tree(saved.tree, rows.judged.x) if saved.tree else None,
        )
        saved = attrs.evolve(saved, values=values)
    # The columns chosen in training are, for these rows, chosen in advance.
    arms, asked = trained.arms.values(), _splits(context.labels, subgroups)
    planned = dict.fromkeys(Split(s.column, s.cuts) for arm in arms for s in arm.subgroups)
    followed = [*(s.column for s in asked), *(a.column for arm in arms for a in arm.along)]
    splits = asked or [*planned]
    return _findings(rows, context, "new_rows", saved, trained.candidates, splits, followed)


def recommend(
    findings: Findings, outcomes: Floats, take_up: Floats | None = None
) -> tuple[Ints, Floats]:
    """(n,) best arms, and each row's chance of its own, which is 0 or 1 unless it is in a tie."""
    assert findings.policy is not None, "there is no direction"
    return policy.choose(outcomes, findings.goal, findings.policy.cutoff, take_up)


def check_request(labels: Labels, goal: Goal, subgroups: Sequence[str]) -> None:
    """Raise if an analysis could not use these options. Callers do so before training."""
    goal.check(labels.arms)
    _splits(labels, subgroups)


def _splits(labels: Labels, subgroups: Sequence[str]) -> list[Split]:
    return list(dict.fromkeys(Split.read(text, labels.features) for text in subgroups))


@attrs.frozen(eq=False)
class _Rows:
    """The scores at three sizes, which differ only for a very large table.

    Averages use every row, rankings and policies are `judged`, and covariates are `searched`.
    """

    evidence: Evidence
    judged: Scores
    searched: Scores

    @classmethod
    def of(cls, evidence: Evidence, seed: int) -> "_Rows":
        scores = evidence.scores
        return cls(evidence, scores.for_judging(seed), scores.for_searching(seed))

    @property
    def averaged(self) -> Scores:
        """The scores of the population that averages are for."""
        return self.evidence.averaged or self.evidence.scores

    def checks(self, arm: int) -> Checks:
        return self.evidence.checks[arm - 1] if self.evidence.checks else Checks()


def _policy(rows: _Rows, fit: Fit, labels: Labels, goal: Goal) -> Policy:
    chosen = Policy(cutoff=Cutoff())
    if goal.budget is not None:
        final, take_up = predict(fit.model, rows.searched.x), fit.model.take_up(rows.searched.x)
        cutoff = policy.find_cutoff(final, rows.searched.sampling.weight, goal, take_up)
        if cutoff.chance:
            drawn = rows.searched.x[policy.choose(final, goal, cutoff, take_up)[1] == cutoff.chance]
            cutoff = attrs.evolve(cutoff, alike=len(np.unique(drawn, axis=0)) < len(drawn) / 2)
        chosen = Policy(cutoff=cutoff)
    if rows.judged.folds is None:
        return chosen
    tree, by_tree = grow_tree(rows.searched, goal, rows.judged, len(labels.features))
    tree = mark_missing(tree, rows.searched.x, labels.features)
    by_model = policy.choose_out_of_fold(rows.judged, goal)
    values = policy.value_policies(rows.judged, goal, model=by_model, tree=by_tree)
    return attrs.evolve(chosen, tree=tree, values=values)


def _budgets(rows: _Rows, goal: Goal) -> Budgets | None:
    doses = any(curve.doses for curve in rows.evidence.curves)
    return None if doses or goal.higher_is_better is None else budget_curve(rows.judged, goal)


def _findings(
    rows: _Rows,
    context: Context,
    basis: Basis,
    chosen: Policy | None,
    candidates: tuple[Candidate, ...],
    splits: Sequence[Split],
    followed: Sequence[str],
) -> Findings:
    """`splits` were chosen in advance. Effects are also traced along the `followed` columns."""
    evidence, labels = rows.evidence, context.labels
    scores, cluster = evidence.scores, evidence.scores.sampling.cluster
    described = [_describe(rows, arm) for arm in range(1, scores.arms)]
    arms = dict(zip(labels.arms[1:], described, strict=True))
    left_out: list[str] = []
    pairs, budgets = [], None
    if basis != "in_sample":
        drivers = find_drivers(rows.searched, labels.features)
        inferred = _add_inference(described, rows, context, drivers, followed)
        shown = splits or [*map(Split, _telling_columns(drivers, evidence.predictive))]
        groups, left_out = by_subgroup(rows.averaged, context, shown, planned=bool(splits))
        for index, label in enumerate(arms):
            arm = attrs.evolve(inferred[index], subgroups=groups[index])
            arms[label] = contrasts.restated(arm, rows.averaged, index + 1, context)
        pairs = [*contrasts.pairs(rows.averaged, arms, context)]
        left_out += contrasts.omissions(arms, paired=bool(pairs))
        budgets = _budgets(rows, context.goal)
    given = {Split(found.column, found.cuts) for arm in arms.values() for found in arm.subgroups}
    missing = [
        f"No effects by {split.column!r} are shown: they need out-of-fold predictions and groups "
        "with several rows, and clusters, of each arm."
        for split in splits
        if split not in given
    ]
    control_mean = evidence.control_mean
    context = attrs.evolve(context, warnings=(*context.warnings, *missing))
    return Findings(
        **attrs.asdict(context, recurse=False),
        arms=arms,
        basis=basis,
        folds=len(np.unique(scores.folds))
        if basis == "out_of_fold" and scores.folds is not None
        else None,
        clusters=None if cluster is None else int(np.count_nonzero(np.bincount(cluster))),
        share_clipped=evidence.share_clipped,
        share_slim=evidence.share_slim,
        losses=evidence.losses,
        curves=evidence.curves,
        traits=evidence.traits,
        notes=(*evidence.notes, *left_out),
        control_mean=(
            scores.sampling.average(scores.baseline) if control_mean is None else control_mean
        ),
        policy=chosen,
        candidates=candidates,
        pairs=tuple(pairs),
        flow=flow(context, described, evidence.losses),
        budgets=budgets,
    )


def _describe(rows: _Rows, arm: int) -> Arm:
    """What can be said of an arm without out-of-fold predictions."""
    scores, judged, checks = rows.evidence.scores, rows.judged, rows.checks(arm)
    size = rows.averaged.size(arm)
    lost = rows.evidence.losses[arm].lost if rows.evidence.losses else 0
    return Arm(
        rows=checks.rows or int(np.count_nonzero(scores.arm == arm)) - lost,
        ate=scores.sampling.ratio(size * scores.effects(arm), size).value,
        unadjusted=checks.unadjusted,
        effects=histogram(judged.effects(arm), judged.sampling.weight),
        overlap=checks.overlap,
        balance=checks.balance,
        attrition=checks.attrition,
        related=checks.related,
        baseline=checks.baseline,
        mean_effect=float(scores.effects(arm).mean()),
    )


def _add_inference(
    arms: list[Arm],
    rows: _Rows,
    context: Context,
    drivers: list[tuple[Driver, ...]],
    followed: Sequence[str],
) -> list[Arm]:
    scores, judged, sign = rows.evidence.scores, rows.judged, context.goal.sign
    slopes = [variation.calibration(judged, arm) for arm in range(1, scores.arms)]
    tests = variation.p_values(slopes, variation.outcome_trends(judged), drivers)
    features = context.labels.features
    missed = missed_variation(rows.searched, features)
    found = []
    for arm, (described, slope) in enumerate(zip(arms, slopes, strict=True), start=1):
        average = scores.average(arm)
        averaged = rows.evidence.averaged
        asked = averaged.average(arm) if averaged else average
        estimate, ranking = asked.estimate, None
        heterogeneity_p, outcome_trend = tests[arm - 1]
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
                att=rows.checks(arm).on_treated,
                heterogeneity_p=heterogeneity_p,
                outcome_trend=outcome_trend,
                ranking=ranking,
                drivers=drivers[arm - 1],
                sensitivity=rows.checks(arm).sensitivity,
                confounders=rows.checks(arm).confounders,
                detectable=asked.detectable,
                detectable_variation=detectable_variation(drivers[arm - 1]),
                along=effects_along(rows.searched, arm, features, [*proven, *followed]),
                row_error=row_error(scores, arm, average, rows.evidence.unseen * missed[arm - 1]),
            )
        )
    return found


def _telling_columns(
    drivers: list[tuple[Driver, ...]], predictive: Sequence[str]
) -> tuple[str, ...]:
    """The proven drivers, then the best predictors of the outcome.

    The runners-up among the drivers would show differences that were selected for being lucky.
    """
    proven = sorted((d for arm in drivers for d in arm if d.p < ALPHA), key=lambda d: d.p)
    columns = [*(driver.column for driver in proven), *predictive]
    return tuple(dict.fromkeys(columns))[:_DEFAULT_SUBGROUPS]


def _finite(candidate: Candidate) -> Candidate:
    failed = candidate.error is None or not math.isfinite(candidate.error)
    return attrs.evolve(candidate, error=None) if failed else candidate
