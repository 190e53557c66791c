"""`ite predict`: a copy of a file with a model's answers beside each row."""

from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa

from ite.core.checks.running import on_new_rows
from ite.core.errors import gathering_warnings, warn
from ite.core.files import PathLike
from ite.core.model.goals import Budget, is_dose, with_cost
from ite.core.model.trained import Trained
from ite.core.model.uses.explaining import explain
from ite.core.model.uses.targeting import Targets
from ite.core.report.means import mean_notes
from ite.core.report.phrases import listing, number_text
from ite.core.run import Progress
from ite.core.stats.findings.goal import HOW_TO_DIRECT
from ite.core.stats.methods.policy import net_benefits
from ite.core.study import Floats, Mask
from ite.core.tables import ReadOptions, Schema, extend_table
from ite.core.tables.encoded import Encoded
from ite.core.tables.files.opening import opened
from ite.core.tables.files.read import chunk_frame, filled_rows, row_numbers
from ite.core.tables.rows.familiar import Tally


@attrs.frozen(kw_only=True)
class Asked:
    """The flags of `ite predict`, by the same names. Explaining reports its `progress`."""

    alpha: float = 0.05
    prefix: str = ""
    doses: Sequence[str] = ()
    cost: Any = None
    budget: Any = None
    explain: bool = False
    progress: Progress | None = None


def extend(
    trained: Trained, source: PathLike, target: PathLike, options: ReadOptions, asked: Asked
) -> tuple[int, list[str]]:
    """Write the copy, and give its number of rows and any remarks on it.

    The file is read once for the checks, and once more for a budget.
    """
    schema, saved, targets = trained.schema, trained.summary.goal, None
    goal, budget = with_cost(saved, schema, asked.cost), asked.budget
    if budget is None and goal != saved and (budget := saved.budget) is not None:
        warn(
            f"The model's budget of {budget:g} was saved as a threshold for its old cost. With "
            "the new cost it is a cap on this table, as --budget is."
        )
    tally = Tally()
    for rows in _encoded_chunks(source, options, schema):
        tally.add(len(rows.x), rows.oddities)
    withhold = on_new_rows(tally, schema.accepted)
    if budget is not None:
        chunks = (rows.withholding(withhold) for rows in _encoded_chunks(source, options, schema))
        targets = Targets.of(trained, chunks, goal, Budget.of(schema, budget))
    elif goal != saved:
        goal.require_direction()
        trained = trained.unjudged(goal)
    count, effects = _write(trained, source, target, options, asked, targets, tally, withhold)
    remarks, summary = [str(targets)] if targets else [], trained.summary
    if trained.shows_no_variation:
        averages = listing([number_text(arm.ate) for arm in summary.arms.values()])
        remarks.append(
            "The study showed no evidence that the effect varies between rows: use the average, "
            f"{averages}, rather than each row's estimate."
        )
    if goal.higher_is_better is None:
        remarks.append(f"No arm is recommended until you say which way is better. {HOW_TO_DIRECT}")
    # The reported average does not speak for a table of other rows, which its size may show.
    if count == (summary.intake.read if summary.intake else summary.rows + summary.rows_dropped):
        remarks += mean_notes(summary, effects.tolist())
    return count, remarks


def _write(
    trained: Trained,
    source: PathLike,
    target: PathLike,
    options: ReadOptions,
    asked: Asked,
    targets: Targets | None,
    tally: Tally,
    withhold: bool,
) -> tuple[int, Floats]:
    """The number of rows written, and each treatment's mean effect on them."""
    schema, done = trained.schema, 0
    totals = np.zeros(len(schema.arms) - 1)

    def compute(frame: pd.DataFrame) -> dict[str, Any]:
        nonlocal done, totals
        rows = schema.encoded(frame).withholding(withhold)
        columns = trained.columns(rows, alpha=asked.alpha, doses=asked.doses)
        effects = np.column_stack([columns[f"effect{suffix}"] for suffix in trained.suffixes])
        own, totals = slice(done, done := done + len(frame)), totals + effects.sum(axis=0)
        if targets is not None:
            columns |= {name: values[own] for name, values in targets.columns.items()}
        elif asked.cost is not None and not is_dose(schema):
            outcomes, take_up = np.pad(effects, ((0, 0), (1, 0))), trained.fitted.take_up(rows.x)
            net = net_benefits(outcomes, trained.summary.goal, take_up)
            columns["net_benefit"] = net[:, 1:].max(axis=1)
        if asked.explain:
            parts = explain(trained, rows.x, range(1, len(schema.arms)), progress=asked.progress)
            for other, suffix in enumerate(trained.suffixes):
                columns |= {f"why_{name}{suffix}": part[:, other] for name, part in parts.items()}
        columns = {name: _typed(values, rows.wild) for name, values in columns.items()}
        if any(tally.notable()):
            columns["unfamiliar"] = tally.flags(len(frame), rows.oddities)
        return {asked.prefix + name: values for name, values in columns.items()}

    count = extend_table(source, target, options, compute, schema)
    return count, totals / done


def _typed(values: Any, wild: Mask) -> Any:
    """A chunk whose every row is empty must still have its column's type."""
    return pa.array(values, mask=wild) if wild.any() and values.dtype != object else values


def _encoded_chunks(source: PathLike, options: ReadOptions, schema: Schema) -> Iterator[Encoded]:
    """The rows that `extend_table` will compute, in silence, since that gives their warnings."""
    with gathering_warnings(quiet=True), opened(source, options, schema) as table:
        before = 0
        for chunk in table.chunks():
            if (filled := filled_rows(chunk, table)).any():
                numbers, kept = row_numbers(filled, before), chunk.filter(filled)
                yield schema.encoded(chunk_frame(kept, table, numbers, schema.spelled_columns))
            before += len(chunk)
