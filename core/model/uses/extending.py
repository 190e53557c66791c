"""`ite predict`: a copy of a file with a model's answers beside each row."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ite.core.checks.running import on_new_rows
from ite.core.errors import IteError, gathering_warnings, warn
from ite.core.files import PathLike
from ite.core.inference.methods.policy import net_benefits
from ite.core.model.goals import Budget, with_cost
from ite.core.model.model import Model
from ite.core.model.uses.explaining import explain
from ite.core.model.uses.launch import Holdout
from ite.core.model.uses.targeting import Targets
from ite.core.run import Progress
from ite.core.study import Floats, Mask
from ite.core.tables import ReadOptions, extend_table
from ite.core.tables.encoded import Encoded
from ite.core.tables.files.opening import opened
from ite.core.tables.files.read import chunk_frame, filled_rows, row_numbers
from ite.core.tables.rows.support import Tally


def extend(
    model: Model,
    source: PathLike,
    target: PathLike,
    options: ReadOptions,
    *,
    alpha: float = 0.05,
    prefix: str = "",
    amounts: Sequence[str] = (),
    channels: bool = False,
    cost: Any = None,
    budget: Any = None,
    explaining: Progress | None = None,
    rule: bool = False,
    holdout: float | None = None,
    seed: int = 0,
) -> tuple[int, Floats, Targets | None]:
    """Write the copy. Gives its number of rows, each treatment's mean effect, and any list.

    The file is read once for the checks, and once more for a budget. With `explaining`, which is
    told of the progress, each covariate's share is added. With `rule`, the simple rule recommends.
    """
    schema, targets, tally, done = model.schema, None, Tally(), 0
    model, totals = (
        model.aimed_at(with_cost(model.goal, schema, cost)),
        np.zeros(len(schema.arms) - 1),
    )
    if cost is not None:
        model.goal.require_direction()
    if rule and budget is not None:
        raise IteError("The simple rule keeps to the budget of the fit, and takes no other.")
    lots = None if holdout is None else Holdout.of(model, holdout, seed)
    if budget is None and not rule and model.needs_a_cap and model.goal.way:
        budget = model.goal.budget
        warn(
            f"The model's budget of {budget:g} was saved as a threshold for its old goal. With the "
            "new one it is a cap on this table, as --budget is."
        )
    for rows in _encoded_chunks(source, options, model):
        tally.add(len(rows.x), rows.oddities)
    withhold = on_new_rows(tally, model.question.accepted)
    if budget is not None:
        pieces = (rows.withholding(withhold) for rows in _encoded_chunks(source, options, model))
        targets = Targets.of(model, pieces, model.goal, Budget.of(schema, budget, model.goal))

    def compute(frame: pd.DataFrame) -> dict[str, Any]:
        nonlocal done, totals
        rows = model.encode(frame).withholding(withhold)
        columns = model.columns(rows, alpha, amounts, recommending=not (rule or targets))
        effects = np.column_stack([columns[f"effect{suffix}"] for suffix in model.suffixes])
        own, totals = slice(done, done := done + len(frame)), totals + effects.sum(axis=0)
        if targets is not None:
            listed = {name: values[own] for name, values in targets.columns.items()}
            columns |= {"recommended": None} | listed
        elif rule:
            columns["recommended"] = model.by_rule(rows)
        elif cost is not None and not model.question.has_curve:
            outcomes, terms = np.pad(effects, ((0, 0), (1, 0))), model.terms(rows, model.goal)
            columns["net_benefit"] = net_benefits(outcomes, model.goal, terms)[:, 1:].max(axis=1)
        drawn = lots.columns(columns["recommended"], rows.wild) if lots else {}
        columns |= {name: values for name, values in drawn.items() if name in columns}
        if explaining is not None:
            parts = explain(model, rows.x, range(1, len(schema.arms)), progress=explaining)
            for other, suffix in enumerate(model.suffixes):
                columns |= {f"why_{name}{suffix}": part[:, other] for name, part in parts.items()}
        if channels:
            from ite.core.model.inside import channel_columns

            columns |= channel_columns(model.fitted, rows.x, schema.arm_names)
        columns = {name: _typed(values, rows.wild) for name, values in columns.items()}
        columns = columns | {name: values for name, values in drawn.items() if name not in columns}
        if any(tally.notable()):
            columns["unfamiliar"] = tally.flags(len(frame), rows.oddities)
        return {prefix + name: values for name, values in columns.items()}

    return extend_table(source, target, options, compute, schema), totals / done, targets


def _typed(values: Any, wild: Mask) -> Any:
    """A chunk whose every row is empty must still have its column's type."""
    return pa.array(values, mask=wild) if wild.any() and values.dtype != object else values


def _encoded_chunks(source: PathLike, options: ReadOptions, model: Model) -> Iterator[Encoded]:
    """The rows that `extend_table` will compute, in silence, since that gives their warnings."""
    schema = model.schema
    with gathering_warnings(quiet=True), opened(source, options, schema) as table:
        before = 0
        for chunk in table.chunks():
            if (filled := filled_rows(chunk, table)).any():
                numbers, kept = row_numbers(filled, before), chunk.filter(filled)
                yield model.encode(chunk_frame(kept, table, numbers, schema.spelled_columns))
            before += len(chunk)
