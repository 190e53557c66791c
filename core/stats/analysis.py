"""From a study and a model's predictions to a `Summary`."""

import math
from collections.abc import Sequence
from typing import Literal, Self

import attrs
import numpy as np

from ite.core.errors import IteError, unknown
from ite.core.learner import Candidate, Fit, Fitted
from ite.core.limits import MIN_ROWS_PER_ARM
from ite.core.stats.columns import by_column, group
from ite.core.stats.evidence import Evidence, gather
from ite.core.stats.intervals import CHUNK_ROWS, row_error
from ite.core.stats.methods import averages, checks, leaks, policy, variation
from ite.core.stats.methods.cautions import cautions
from ite.core.stats.methods.drivers import find_drivers
from ite.core.stats.methods.missed import missed_variation
from ite.core.stats.methods.tree import apply_tree, grow_tree, mark_missing
from ite.core.stats.summary.question import Goal, Labels
from ite.core.stats.summary.results import ALPHA, Arm, Cutoff, Driver, Policy, Subgroups
from ite.core.stats.summary.summary import Summary
from ite.core.study import Floats, Ints, Study

_DEFAULT_SUBGROUPS = 3
_ROWS_PER_SUBGROUP = 100
_JUDGED_ROWS, _JUDGED_CELLS = 1_500_000, 75_000_000
_SEARCHED_ROWS, _SEARCHED_CELLS = 200_000, 20_000_000


@attrs.frozen(eq=False)
class _Rows:
    """The evidence at three sizes, which differ only for a very large table.

    Averages use `every` row, rankings and policies are `judged`, and covariates are `searched`.
    """

    every: Evidence
    judged: Evidence
    searched: Evidence

    @classmethod
    def of(cls, evidence: Evidence, labels: Labels, seed: int) -> Self:
        _require_every_arm(evidence, labels)
        return cls(
            evidence,
            evidence.sample(seed, rows=_JUDGED_ROWS, cells=_JUDGED_CELLS),
            evidence.sample(seed, rows=_SEARCHED_ROWS, cells=_SEARCHED_CELLS),
        )


def analyse(
    study: Study,
    fit: Fit,
    labels: Labels,
    goal: Goal,
    *,
    model: str,
    known_propensity: bool,
    subgroups: tuple[str, ...] = (),
    rows_dropped: int = 0,
    warnings: tuple[str, ...] = (),
    command: str = "",
    seed: int = 0,
) -> Summary:
    """Summarise a fit by its out-of-fold predictions. `study.propensity` must be set."""
    check_request(labels, goal, subgroups)
    if (fit.held_out is None) != (fit.folds is None):
        raise IteError(
            f"Model {model!r} returned held-out predictions without their folds, or the reverse. "
            "Its `cross_fit` must set both `held_out` and `folds`."
        )
    evidence, clipped = gather(
        study,
        _outcomes(fit.model, study.x) if fit.held_out is None else fit.held_out,
        known_propensity=known_propensity,
        ranking=fit.ranking,
        folds=fit.folds,
    )
    rows = _Rows.of(evidence, labels, seed)
    cutoff = Cutoff()
    if goal.budget is not None:
        final = _outcomes(fit.model, rows.searched.study.x)
        cutoff = policy.find_cutoff(final, rows.searched.sampling.weight, goal)
    chosen = Policy(cutoff=cutoff)
    if fit.held_out is not None:
        tree, by_tree = grow_tree(rows.searched, goal, rows.judged)
        tree = mark_missing(tree, rows.searched.study.x, labels.features)
        by_model = policy.choose_out_of_fold(rows.judged, goal)
        values = policy.value_policies(rows.judged, goal, model=by_model, tree=by_tree)
        chosen = Policy(cutoff=cutoff, tree=tree, values=values)
    return _summarise(
        rows,
        labels,
        goal,
        basis="in_sample" if fit.held_out is None else "out_of_fold",
        chosen=chosen,
        candidates=tuple(map(_finite, fit.candidates)),
        clipped=clipped,
        model=model,
        known_propensity=known_propensity,
        subgroups=subgroups,
        rows_dropped=rows_dropped,
        warnings=warnings,
        command=command,
        seed=seed,
    )


def evaluate(
    study: Study,
    outcomes: Floats,
    trained: Summary,
    *,
    known_propensity: bool = False,
    subgroups: tuple[str, ...] = (),
    rows_dropped: int = 0,
    warnings: tuple[str, ...] = (),
    command: str = "",
    seed: int = 0,
) -> Summary:
    """Judge a model's (n, arms) outcomes, and its saved policies, on rows that it never saw."""
    labels, goal, saved = trained.labels, trained.goal, trained.policy
    check_request(labels, goal, subgroups)
    evidence, clipped = gather(study, outcomes, known_propensity=known_propensity)
    rows = _Rows.of(evidence, labels, seed)
    values = policy.value_policies(
        rows.judged,
        goal,
        model=recommend(trained, rows.judged.outcomes),
        tree=apply_tree(saved.tree, rows.judged.study.x) if saved.tree else None,
    )
    # The columns chosen in training are, for these rows, chosen in advance.
    planned = dict.fromkeys(s.column for arm in trained.arms.values() for s in arm.subgroups)
    return _summarise(
        rows,
        labels,
        goal,
        basis="new_rows",
        chosen=attrs.evolve(saved, values=values),
        candidates=trained.candidates,
        clipped=clipped,
        model=trained.model,
        known_propensity=known_propensity,
        subgroups=subgroups or tuple(planned),
        rows_dropped=rows_dropped,
        warnings=warnings,
        command=command,
        seed=seed,
    )


def recommend(summary: Summary, outcomes: Floats) -> Ints:
    """(n, arms) predicted outcomes to (n,) arms. No row's arm depends on the other rows."""
    return policy.choose(outcomes, summary.goal, summary.policy.cutoff)


def check_request(labels: Labels, goal: Goal, subgroups: Sequence[str]) -> None:
    """Raise what `analyse` would about its options, so that callers can do so before training."""
    goal.check(labels.arms)
    columns = by_column(labels.features)
    for column in subgroups:
        if column not in columns:
            raise unknown("covariate to group by", column, columns)


def _summarise(
    rows: _Rows,
    labels: Labels,
    goal: Goal,
    *,
    basis: Literal["out_of_fold", "new_rows", "in_sample"],
    chosen: Policy,
    candidates: tuple[Candidate, ...],
    clipped: float,
    model: str,
    known_propensity: bool,
    subgroups: tuple[str, ...],
    rows_dropped: int,
    warnings: tuple[str, ...],
    command: str,
    seed: int,
) -> Summary:
    evidence = rows.every
    study, cluster = evidence.study, evidence.sampling.cluster
    links = leaks.associations(rows.searched, labels.features)
    arms = [_describe(rows, arm, labels) for arm in range(1, study.arms)]
    if basis != "in_sample":
        drivers = find_drivers(rows.searched, labels.features)
        arms = _add_inference(arms, rows, labels, drivers, sign=goal.sign, seed=seed)
        columns = tuple(dict.fromkeys(subgroups)) or _telling_columns(drivers, links)
        arms = _add_subgroups(arms, evidence, labels, columns)
    shown = {found.column for arm in arms for found in arm.subgroups}
    missing = [
        f"No effects by {column!r} are shown: they need out-of-fold predictions and groups with "
        "several rows, and clusters, of each arm."
        for column in subgroups
        if column not in shown
    ]
    summary = Summary(
        model=model,
        rows=len(study),
        rows_dropped=rows_dropped,
        warnings=(),
        arms=dict(zip(labels.arms[1:], arms, strict=True)),
        basis=basis,
        binary=bool(study.binary),
        weighted=study.weight is not None,
        clusters=None if cluster is None else int(np.count_nonzero(np.bincount(cluster))),
        known_propensity=known_propensity,
        share_clipped=clipped,
        control_mean=averages.observed_mean(evidence, 0),
        goal=goal,
        policy=chosen,
        candidates=candidates,
        command=command,
        labels=labels,
    )
    return attrs.evolve(
        summary, warnings=(*warnings, *cautions(summary, evidence, links), *missing)
    )


def _describe(rows: _Rows, arm: int, labels: Labels) -> Arm:
    """What can be said of an arm without out-of-fold predictions."""
    evidence, judged = rows.every, rows.judged
    return Arm(
        rows=int(np.count_nonzero(evidence.study.t == arm)),
        ate=evidence.sampling.average(evidence.effects(arm)),
        unadjusted=averages.observed_mean(evidence, arm) - averages.observed_mean(evidence, 0),
        effects=checks.histogram(judged.effects(arm), judged.sampling.weight),
        overlap=checks.overlap(evidence, arm),
        balance=checks.balance(rows.searched, arm, labels.features),
    )


def _add_inference(
    arms: list[Arm],
    rows: _Rows,
    labels: Labels,
    drivers: list[tuple[Driver, ...]],
    *,
    sign: int,
    seed: int,
) -> list[Arm]:
    evidence, judged = rows.every, rows.judged
    slopes = [variation.calibration(judged, arm) for arm in range(1, len(labels.arms))]
    p_values = variation.p_values(slopes, drivers)
    missed = missed_variation(rows.searched, labels.features)
    found = []
    for arm, (described, slope) in enumerate(zip(arms, slopes, strict=True), start=1):
        average = averages.average_effect(evidence, arm)
        estimate, ranking = average.estimate, None
        if slope is not None:
            ranking = variation.judge_ranking(judged, arm, slope, sign=sign, seed=seed)
        found.append(
            attrs.evolve(
                described,
                ate=estimate.value,
                ate_low=estimate.low,
                ate_high=estimate.high,
                ate_se=estimate.se,
                att=averages.effect_on_treated(evidence, arm).estimate,
                heterogeneity_p=p_values[arm - 1],
                ranking=ranking,
                drivers=drivers[arm - 1],
                sensitivity=checks.sensitivity(evidence, arm, estimate),
                row_error=row_error(evidence, arm, average, missed[arm - 1]),
            )
        )
    return found


def _add_subgroups(
    arms: list[Arm], evidence: Evidence, labels: Labels, columns: Sequence[str]
) -> list[Arm]:
    indices = by_column(labels.features)
    bins = int(np.clip(len(evidence) // _ROWS_PER_SUBGROUP, 2, 4))
    found: list[list[Subgroups]] = [[] for _ in arms]
    for column in columns:
        grouping = group(evidence.study.x, labels.features, indices[column], bins)
        for arm, kept in enumerate(found, start=1):
            if groups := averages.group_effects(evidence, arm, grouping):
                kept.append(Subgroups(column, groups))
    return [attrs.evolve(a, subgroups=tuple(s)) for a, s in zip(arms, found, strict=True)]


def _telling_columns(
    drivers: list[tuple[Driver, ...]], links: Sequence[leaks.Association]
) -> tuple[str, ...]:
    """The proven drivers, then the best predictors of the outcome.

    The runners-up among the drivers would show differences that were selected for being lucky.
    """
    proven = sorted((d for arm in drivers for d in arm if d.p < ALPHA), key=lambda d: d.p)
    predictive = sorted(links, key=lambda link: -link.outcome)
    columns = [driver.column for driver in proven] + [link.column for link in predictive]
    return tuple(dict.fromkeys(columns))[:_DEFAULT_SUBGROUPS]


def _require_every_arm(evidence: Evidence, labels: Labels) -> None:
    counts = np.bincount(evidence.study.t, minlength=len(labels.arms))
    if counts.min() < MIN_ROWS_PER_ARM:
        sizes = ", ".join(f"{a}: {n}" for a, n in zip(labels.arms, counts, strict=True))
        raise IteError(
            f"Comparing arms needs at least {MIN_ROWS_PER_ARM} rows of positive weight in each, "
            f"but {labels.treatment!r} has {sizes}. Use more rows."
        )
    if np.count_nonzero(evidence.sampling.totals(evidence.sampling.weight)) < 2:
        raise IteError("All rows are in one cluster, so no error can be told. Use finer clusters.")


def _outcomes(model: Fitted, x: Floats) -> Floats:
    starts = range(0, len(x), CHUNK_ROWS)
    return np.concatenate([model.outcomes(x[start : start + CHUNK_ROWS]) for start in starts])


def _finite(candidate: Candidate) -> Candidate:
    failed = candidate.error is None or not math.isfinite(candidate.error)
    return attrs.evolve(candidate, error=None) if failed else candidate
