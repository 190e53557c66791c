"""`ite export`: from a model and a table like those that it will score, to a file."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ite.core.errors import IteError
from ite.core.export.distilling import Agreement, distilled
from ite.core.export.inputs import exportable, inputs_of
from ite.core.export.rule import exact_rule
from ite.core.files import PathLike, replacing
from ite.core.model.model import Model

_LIBRARIES = {".sql": "sqlglot", ".onnx": "onnx"}


def check_request(path: PathLike, dialect: str | None, table: str | None) -> str:
    """Raise, before any work, if the file could not be made. Gives the dialect; "" for a graph."""
    if (suffix := Path(path).suffix.lower()) not in _LIBRARIES:
        raise IteError(f"The name {path} has no format to write. End it in .sql or .onnx.")
    if find_spec(_LIBRARIES[suffix]) is None:
        raise IteError(f"This needs {_LIBRARIES[suffix]}. Run: pip install 'itekit[export]'")
    if suffix == ".onnx":
        if dialect is not None or table is not None:
            raise IteError("A dialect and a table's name are for SQL. Leave them out.")
        return ""
    from ite.core.export.sql import dialect_named

    if table is not None and not all(table.split(".", 2)):
        raise IteError(f"A table is named like customers or shop.customers, and not {table!r}.")
    return dialect_named(dialect or "duckdb")


def export(
    model: Model, X: Any, path: PathLike, *, dialect: str, table: str, rule: bool
) -> Agreement | None:
    """`dialect` is from `check_request`. The rule is exact, and so has no agreement to give."""
    if not exportable(model.schema):
        raise IteError("This model has no covariates, so every row's effect is the average.")
    if model.goal.way and model.needs_a_cap:
        raise IteError("An export needs the cost and the budget of the fit. Fit it with these.")
    rows = model.checked(X)
    inputs, names = inputs_of(model.schema, rows.frame, rows.named), [*rows.frame.columns]
    scorer, found = (
        (exact_rule(model, rows, inputs), None) if rule else distilled(model, rows, inputs)
    )
    own = names if dialect else [each.column for each in scorer.inputs]
    if clash := [name for name in own if name.casefold() in map(str.casefold, scorer.outputs)]:
        raise IteError(f"The table has a column {clash[0]!r}, as the export will. Rename it.")
    if dialect:
        from ite.core.export.sql import as_sql

        content = as_sql(scorer, table, dialect, names).encode()
    else:
        from ite.core.export.graph import as_onnx

        content = as_onnx(scorer)
    with replacing(path) as draft:
        draft.write_bytes(content)
    return found
