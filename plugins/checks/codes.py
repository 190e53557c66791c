"""Codes for "unknown" among numbers."""

import math
import re
import shlex
from collections.abc import Container, Iterator

import attrs
import numpy as np

from ite.core.checks.case import Case, TableColumn
from ite.core.checks.check import Check, Stop
from ite.core.report.phrases import listing
from ite.core.study import Feature, Floats, Ints
from ite.core.tables.cells.column import rows_of
from ite.core.tables.cells.labels import fold, label_key
from ite.core.tables.cells.notes import codes_of
from ite.core.tables.covariates import Numbers
from ite.core.tables.identifiers import snake_case
from ite.core.tables.missing import emptied

_CODE = re.compile(r"9+[5-8]?(\.9+)?|9{2,}[0-4]|8{2,}|7{2,}|6{3,}")
_UNKNOWN = re.compile(
    r"refus|declin|don.?t know|do not know|unknown|not (appl|asked|answer|stated|ascert|record)"
    r"|no (answer|response)|missing|prefer not|rather not|not (known|reported)|inapplicable"
    r"|^(na|n/a|iap|ns/nc|nsp)$|^dk\b|verweig|wei(ß|ss) nicht|keine angabe|unbekannt|ne sait pas"
    r"|no (sabe|contesta|responde)|n[aã]o (sabe|respond)|non (sa$|risponde)|onbekend|weet niet"
)
# Hours, prices and doses are often 0 or else far from it. Only a name tells that 0 cannot be.
_NEVER_ZERO = re.compile(
    r"(^|_)([sd]?bp|systolic|diastolic|blood_?pressure|(body|birth)?_?weight|b?wt|height|bmi|pulse"
    r"|heart_?rate|glucose|(total_)?chol(esterol)?|[lh]dl|hba1c|ha?emoglobin|temperature|gewicht"
    r"|blutdruck|poids|peso)(_|\d|$)"
)
_CHANGE = re.compile(r"change|diff|delta|loss|lost|gain|drop|reduc|harvest|catch|sold")
_PRICE = re.compile(r"9$|9\.")
_MOST_CODES, _NEAR, _HEAP = 4, 6, 10
_CHANCE = 1e-4


@attrs.frozen(kw_only=True)
class Codes(Check):
    """Stops: an outcome, dose, time or covariate holds what looks like a code for unknown."""

    def before(self, case: Case) -> Iterator[Stop]:
        table, found = case.table.source or case.table, {}
        numbers = {c.name: c.kind for c in case.schema.covariates if isinstance(c, Numbers)}
        roles = (table.treatment, rows_of(table.outcome, table.seen))
        columns = [TableColumn(name=str(each.name), cells=each, covariate=False) for each in roles]
        for column in (*columns, *(c for c in case.columns() if c.name in numbers)):
            if codes := _codes(column, case, dated=numbers.get(column.name) == "date"):
                found[column.name] = codes
        for column in columns:
            if zeros := _impossible_zeros(column):
                found.setdefault(column.name, {})["0"] = f"0 in {zeros:,} rows"
        if not found:
            return
        told = [f"{name!r} has {listing([*codes.values()])}" for name, codes in found.items()]
        flag = ",".join(f"{name}={code}" for name, codes in found.items() for code in codes)
        yield Stop(
            'These look like codes for "unknown", and would be read as they stand: '
            f"{'; '.join(told)}.",
            f"Empty those cells with --missing {shlex.quote(flag)} (in Python, missing=).",
        )


def _codes(column: TableColumn, case: Case, *, dated: bool) -> dict[str, str]:
    """Each code as it is typed, with the evidence."""
    labels = {label_key(k): text for k, text in case.value_labels(column.name).items()}
    values = column.days if dated else column.numbers
    if values is None or codes_of(column.cells):
        labels |= {label_key(label): str(label) for label in column.cells.dropna().unique()[:1000]}
    found: dict[str, str] = {}
    for key, text in labels.items():
        if _UNKNOWN.search(fold(text)) and not (column.covariate and values is None):
            rows = emptied(column.cells, [key]).isna().sum() - column.cells.isna().sum()
            typed = text if key == label_key(text) else key
            found |= {typed: f"{text!r} in {rows:,} rows"} if rows else {}
    if values is not None and not codes_of(column.cells):
        distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
        for place in suspects(distinct, counts, labelled=labels):
            text = Feature(column="", kind="date" if dated else "number").text(distinct[place])
            found.setdefault(text, f"{text} in {counts[place]:,} rows")
    return found


def _impossible_zeros(column: TableColumn) -> int:
    """How many rows have 0 for a measure of the body whose other values are all far above it."""
    words = snake_case(column.name)
    if not _NEVER_ZERO.search(words) or _CHANGE.search(words) or (values := column.numbers) is None:
        return 0
    rest = values[abs(values) > 0]
    far = len(np.unique(rest)) >= _HEAP and rest.min() > np.median(rest) / 5
    return int(np.count_nonzero(values == 0)) * bool(far)


def suspects(values: Floats, counts: Ints, labelled: Container[str] = ()) -> list[int]:
    """The places of likely codes among rising distinct `values`."""
    places = np.arange(len(values))
    above = _past_the_end(values, counts, labelled)
    values, counts = values[: len(values) - above], counts[: len(values) - above]
    below = _past_the_end(-values[::-1], counts[::-1], labelled) or _negative(values, counts)
    return sorted({*places[:below], *places[len(values) :], *_heaped(values, counts)})


def _is_code(value: float) -> bool:
    return bool(_CODE.fullmatch(f"{abs(value):.7g}"))


def _past_the_end(values: Floats, counts: Ints, labelled: Container[str]) -> int:
    """How many of the highest values lie past a gap that a thinning tail would not leave."""
    for count in range(min(_MOST_CODES, len(values) - 2), 0, -1):
        codes, rest, rows = values[-count:], values[:-count], int(counts[-count:].sum())
        gap, step = codes[0] - rest[-1], np.diff(rest[-_NEAR:]).max()
        # Some are codes only beside a 9, or well clear of a scale such as 1 to 5.
        scale = abs(rest).min() <= 1 and (np.diff(rest) == 1).all()
        usual = all(
            _is_code(code)
            or label_key(code) in labelled
            or (abs(code) in (7, 8) and (9 in abs(codes) or (scale and gap > 2)))
            or (scale and rest[-1] == -1 and code in (1, 2))
            for code in codes
        )
        # Prices often end in 9, and so tell nothing by it.
        nines = [bool(_PRICE.search(f"{value:.7g}")) for value in rest[-50:] if value]
        usual &= len(nines) < 2 or sum(nines) < max(len(nines) / 2, 2)
        spread = rest[-1] - rest[0]
        if usual and gap > 1.5 * step:
            # Were they real, the rows past the last of the rest would have thinned out over the
            # gap.
            chance = rows * math.log(step / gap) - math.log(counts[-count - 1]) * (rows >= 5)
            if chance < math.log(_CHANCE) or (gap > spread and abs(codes[-1]) > 90):
                return count
        heap = counts[-count:].min() >= 3 and len(rest) >= _HEAP and 0 not in codes
        if heap and gap > 5 * spread:
            return count
    return 0


def _negative(values: Floats, counts: Ints) -> int:
    """How many of the lowest values are negative codes, below a long scale from 0."""
    count = int(np.count_nonzero(values < 0))
    if not 0 < count <= _MOST_CODES or len(values) < count + _HEAP or values[-1] < _HEAP / 2:
        return 0
    # A real tail would go on, about as it has been going.
    next_one = counts[0] * min(counts[0] / counts[1], 1)
    return count * bool(not (values[:count] % 1).any() and next_one >= _HEAP / 2)


def _heaped(values: Floats, counts: Ints) -> Iterator[int]:
    """A code within the range, which far more rows have than have any other value but 0."""
    others = np.where(values == 0, 0, counts)
    top = np.argsort(-others)[: (_MOST_CODES + 1) * (len(values) > 5 * _HEAP)]
    coded = [place for place in top if _is_code(values[place]) and abs(values[place]) > 90]
    rival = max((others[place] for place in top if place not in coded), default=0)
    yield from (int(place) for place in coded if others[place] >= max(_HEAP, 5 * rival))
