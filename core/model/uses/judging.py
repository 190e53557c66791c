"""A model beside rows that it never saw, and beside other ways of ordering them."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

from ite.core.checks.case import Case
from ite.core.checks.running import after_training, before_training, on_new_rows
from ite.core.errors import IteError, Notice, gathering_warnings, warn
from ite.core.learner import Fit
from ite.core.model.audit import Audit
from ite.core.model.goals import Budget, is_dose
from ite.core.model.trained import Trained, context_of
from ite.core.nuisance.loss import effect_loss
from ite.core.report.summary import Summary
from ite.core.run import Run
from ite.core.stats import analysis
from ite.core.stats.acting.rivals import judge_rivals
from ite.core.stats.findings.actions import Rival
from ite.core.stats.findings.goal import Goal
from ite.core.stats.findings.results import Policy
from ite.core.stats.methods.policy import find_cutoff
from ite.core.study import Floats
from ite.core.tables import Schema, find_columns
from ite.core.tables.cells import days, has_date_type, numbers
from ite.core.tables.enrolled import Enrolled, study_of, with_saved_roles
from ite.core.tables.frames import as_column, as_frame, match_column
from ite.core.tables.given import Given
from ite.core.tables.rows.familiar import Tally


def evaluate(
    trained: Trained,
    X: Any,
    y: Any,
    roles: Mapping[str, Any],
    seed: int,
    *,
    goal: Goal,
    budget: Any = None,
    rivals: Any = None,
    subgroups: Sequence[str] = (),
    warnings: Sequence[Notice] = (),
    command: str = "",
) -> tuple[Summary, Audit]:
    """Judge the model on rows that it never saw. `warnings` are those raised so far.

    `roles` has the treatment. Any other that it lacks is looked for where training found it.
    A `budget`, or that of a `goal` other than the fit's, is a cap on these rows.
    """
    schema, question, frame = trained.schema, trained.schema.question, as_frame(X)[0]
    if budget is not None:
        goal = attrs.evolve(goal, budget=Budget.of(schema, budget).share(max(len(frame), 1)))
    analysis.check_request(schema.labels, goal, subgroups)
    if budget is not None or (rivals is not None and len(rivals)):
        goal.require_direction()

    def read(table: Given) -> Case:
        encoded = schema.encode_rows(table.frame, table.named, table.kept)
        tally.add(len(encoded.x), encoded.oddities * (not tally.rows))
        study = study_of(schema, table, encoded.x)
        return Case(table=table, schema=schema, study=study, training=False, read=read)

    with gathering_warnings() as heard:
        tally, given = Tally(), _given(schema, X, y, with_saved_roles(schema, frame, roles))
        orders, case = _orders(given, rivals, question.roles), read(given)
        on_new_rows(tally, schema.accepted)
        case = before_training(case, schema.accepted)
        enrolled = Enrolled.of(schema, case.table, case.study)
        orders = {k: v[enrolled.places] for k, v in orders.items()}
        study, labels = enrolled.study, schema.labels
        if case.refit:
            x = study.x[:, : len(schema.features)]
            lost = study.lost and attrs.evolve(study.lost, x=study.lost.x[:, : x.shape[1]])
            study, run = attrs.evolve(study, x=x, lost=lost), Run(seed=seed)
            fit, evidence = question.design.fit(
                study, trained.model.learner, question.outcome, labels, run
            )
        else:
            fit = Fit(model=trained.fitted)
            evidence = question.design.judge(study, fit, question.outcome, labels, seed)
        after_training(attrs.evolve(case, evidence=evidence), schema.accepted)
        scores, before = evidence.scores.for_judging(seed), trained.summary
        judged = judge_rivals(scores, goal, orders) if orders else {}
        _warn_of_backward_orders(judged)
    if goal.higher_is_better is None:
        before = attrs.evolve(before, goal=goal, policy=None)
    elif budget is not None or goal != before.goal:
        # The saved threshold and tree were for another goal.
        cutoff = find_cutoff(scores.predicted, scores.sampling.weight, goal, scores.take_up)
        before = attrs.evolve(before, goal=goal, policy=Policy(cutoff=cutoff))
    context = context_of(
        enrolled,
        schema,
        model=before.model,
        rows_dropped=given.dropped,
        goal=goal,
        warnings=(*warnings, *heard),
        command=command,
    )
    if case.refit:
        found = analysis.analyse(evidence, fit, context, subgroups=subgroups, seed=seed)
    else:
        found = analysis.evaluate(evidence, before, context, subgroups=subgroups, seed=seed)
    audit = Audit(evidence=evidence, schema=schema, places=enrolled.places, index=frame.index)
    return trained.summary_of(attrs.evolve(found, scores=judged)), audit


def loss(trained: Trained, X: Any, y: Any, roles: Mapping[str, Any]) -> float:
    """The R-loss of the effects on unseen rows, with nuisances that no model has a part in."""
    schema, question = trained.schema, trained.schema.question
    with gathering_warnings(quiet=True):
        saved = with_saved_roles(schema, as_frame(X)[0], roles)
    needed = {role: saved[role] for role in (*question.roles, *question.spellings) if role in saved}
    given = _given(schema, X, y, {**roles, **needed})
    x = schema.encode_rows(given.frame, given.named, given.kept).x
    study = Enrolled.of(schema, given, study_of(schema, given, x)).study
    study = question.outcome.target(study, 0)
    outcomes = trained.fitted.outcomes(study.x)
    if (parts := question.design.effect_parts(study, schema.labels, 0)) is None:
        return effect_loss(study, outcomes)
    left = parts[0] - parts[1] * (outcomes[:, 1] - outcomes[:, 0])
    return float(np.average(left**2, weights=study.row_weights))


def _given(schema: Schema, X: Any, y: Any, roles: Mapping[str, Any]) -> Given:
    others = {role: values for role, values in roles.items() if role != "treatment"}
    return Given.of(
        X, y, roles.get("treatment"), others, amounts=is_dose(schema), missing=schema.missing
    )


def _orders(given: Given, rivals: Any, roles: Sequence[str]) -> dict[str, Floats]:
    """Each rival's value in every row of the table, the highest to be treated first.

    None may be the outcome, the treatment or another of the question's `roles`.
    """
    found, after = {}, {"outcome": given.outcome, "treatment": given.treatment}
    after |= {role: given.columns[role] for role in roles if role in given.columns}
    for name, (column, sign) in _rivals(given.frame, rivals).items():
        dated = has_date_type(column)
        values = days(column)[0] if dated else numbers(column, "; a score must be a number")
        if len(np.unique(own := values[given.kept])) < 2:
            raise IteError(f"The score {name!r} is the same in every row, so it orders nothing.")
        for role, other in after.items():
            if _same_groups(own, other):
                raise IteError(
                    f"The score {name!r} is the {role}. Give one that was known before treatment."
                )
        if gaps := np.count_nonzero(np.isnan(own)):
            warn(f"The score {name!r} is empty in {gaps:,} rows, which it puts last.")
        found[name] = np.where(np.isnan(values), -np.inf, sign * values)
    return found


def _rivals(frame: pd.DataFrame, rivals: Any) -> dict[str, tuple[pd.Series, int]]:
    """From values by name, or from names of columns, where a leading minus reverses the order."""
    if rivals is None:
        return {}
    listed = isinstance(rivals, pd.Series | np.ndarray | list | tuple) and len(rivals)
    if listed and np.asarray(rivals).dtype.kind not in "OU":
        rivals = {getattr(rivals, "name", None) or "score": rivals}
    if isinstance(rivals, Mapping | pd.DataFrame):
        return {str(k): (as_column(values, "score", frame), 1) for k, values in rivals.items()}
    found = {}
    for name in map(str, rivals if np.ndim(rivals) else [rivals]):
        minus = name.startswith("-") and match_column(name, list(frame.columns)) is None
        (column,) = find_columns(frame, [name[minus:]])
        found["-" * minus + column] = frame[column], -1 if minus else 1
    return found


def _same_groups(values: Floats, column: pd.Series) -> bool:
    """Whether each determines the other, in a column whose values repeat or else are equal."""
    codes, distinct = pd.factorize(values)
    if 2 * len(distinct) > len(values):
        return bool(np.array_equal(values, pd.to_numeric(column, errors="coerce").astype(float)))
    return np.array_equal(codes, pd.factorize(column)[0])


def _warn_of_backward_orders(judged: Mapping[str, Rival]) -> None:
    for name, rival in judged.items():
        if rival.qini.high < 0:
            turned = name[1:] if name.startswith("-") else f"-{name}"
            warn(
                f"The score {name!r} puts first the rows that gain least.",
                f"If it is meant the other way round, give --score={turned} (in Python, its "
                "negative).",
            )
