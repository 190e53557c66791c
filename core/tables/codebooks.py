"""Reading a codebook: a table with a row for each column, a TOML or JSON file, or a mapping."""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from ite.core.errors import IteError, unknown
from ite.core.question.codebook import Codebook, Described
from ite.core.tables.cells import fold
from ite.core.tables.files.read import read_table

_HEADERS = {
    "column": ("column", "variable", "variable name", "field", "name"),
    "label": ("label", "variable label", "description", "title", "name"),
    "unit": ("unit", "units"),
    "values": ("values", "value labels", "levels", "codes"),
}
_PARSERS: dict[str, Any] = {".toml": tomllib.loads, ".json": json.loads}
# Only these are taken from the end of a label, where brackets may as well hold a year or a code.
_UNIT_IN_LABEL = re.compile(
    r"(.+?)\s*[(\[](?:in )?(k?g|mg|lbs?|[ckm]?m|ml|mmHg|mg/d[lL]|mmol/[lL]|USD|EUR|GBP|[$€£%]"
    r"|years|months|weeks|days|hours|minutes|points)[)\]]"
)


def read_codebook(source: Any) -> Codebook:
    if isinstance(source, str | os.PathLike):
        source = _open(Path(source))
    if isinstance(source, pd.DataFrame):
        source = _rows(source)
    if not isinstance(source, Mapping):
        raise IteError(
            "Labels must be a codebook: a file, a DataFrame, or a mapping such as "
            f"{{'wt': {{'label': 'weight', 'unit': 'kg'}}}}; but got {source!r:.80}."
        )
    return {str(column): _entry(str(column), given) for column, given in source.items()}


def _open(path: Path) -> Any:
    if (parse := _PARSERS.get(path.suffix.lower())) is None:
        return read_table(path)
    try:
        return parse(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise IteError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (ValueError, RecursionError) as error:
        raise IteError(f"The codebook {path} is malformed: {error}. Correct it.") from error


def _rows(table: pd.DataFrame) -> dict[str, dict[str, str]]:
    spare, chosen = {fold(str(name).replace("_", " ")): name for name in table.columns}, {}
    for key, spellings in _HEADERS.items():
        if found := next((name for name in spellings if name in spare), None):
            chosen[key] = table[spare.pop(found)].map(_text)
    if "column" not in chosen or len(chosen) < 2:
        raise IteError(
            "A codebook needs the header 'column', and any of 'label', 'unit' and 'values', but "
            f"this one has {', '.join(map(str, table.columns[:8]))}. Rename its headers."
        )
    rows = pd.DataFrame(chosen).query("column != ''").drop_duplicates().set_index("column")
    if len(twice := rows.index[rows.index.duplicated()]):
        raise IteError(
            f"The codebook describes {twice[0]!r} twice. Give it one row, with all its values in "
            "one cell, as 0=no; 1=yes."
        )
    return dict(rows.to_dict("index"))


def _entry(column: str, given: Any) -> Described:
    if isinstance(given, Described):
        return given
    if not isinstance(given, str | Mapping):
        raise IteError(
            f"In the codebook, {column!r} needs a label, or a mapping with label, unit and values; "
            f"but has {given!r:.80}."
        )
    fields = {"label": given} if isinstance(given, str) else given
    for key in fields:
        if key not in (known := ("label", "unit", "values")):
            raise unknown(f"key for {column!r} in the codebook,", key, known)
    label, unit = _text(fields.get("label")), _text(fields.get("unit"))
    if (inside := _UNIT_IN_LABEL.fullmatch(label)) and unit in ("", inside[2]):
        label, unit = inside.groups()
    return Described(label=label, unit=unit, values=_values(column, fields.get("values") or {}))


def _values(column: str, given: Any) -> dict[str, str]:
    if isinstance(given, Mapping):
        pairs = [list(pair) for pair in given.items()]
    else:
        pairs = [piece.split("=", 1) for piece in re.split(r"[;|\n]", str(given)) if piece.strip()]
    if any(len(pair) != 2 for pair in pairs):
        raise IteError(
            f"In the codebook, write the values of {column!r} as 0=no; 1=yes, not {given!r:.80}."
        )
    return {_text(code): _text(label) for code, label in pairs if _text(label)}


def _text(cell: Any) -> str:
    return "" if pd.isna(cell) is True else " ".join(str(cell).split())
