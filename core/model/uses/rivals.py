"""Other ways of ordering rows, to judge beside a model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ite.core.checks.case import Case
from ite.core.errors import IteError, warn
from ite.core.inference.acting.rivals import judge_rivals
from ite.core.inference.findings.actions import Rival
from ite.core.inference.findings.goal import Goal
from ite.core.question.scores import Scores
from ite.core.study import Floats, Study
from ite.core.tables import find_columns
from ite.core.tables.cells import days, has_date_type, numbers
from ite.core.tables.frames import as_column, match_column


def judged(
    scores: Scores, goal: Goal, orders: Mapping[str, Floats], study: Study
) -> dict[str, Rival]:
    if not orders:
        return {}
    goal.require_direction()
    found = judge_rivals(scores, goal, {name: each[study.rows] for name, each in orders.items()})
    _warn_of_backward_orders(found)
    return found


def orders_of(case: Case, rivals: Any) -> dict[str, Floats]:
    """Each rival's value in every row of the table, the highest to be treated first.

    None may be the outcome, the treatment or another of the question's roles.
    """
    given = case.table
    found, after = {}, {"outcome": given.outcome, "treatment": given.treatment}
    after |= given.of_roles(case.question.owners)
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
