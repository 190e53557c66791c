"""Reading the columns that are not covariates: treatment, weight, cluster, propensity."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ite.core import limits
from ite.core.errors import IteError, unknown, warn
from ite.core.study import Floats, Ints, Label
from ite.core.tables import cells as read
from ite.core.tables.cells import Cells, fold, label_key
from ite.core.tables.cells.notes import Notes, codes_of, label_of
from ite.core.tables.frames import as_column
from ite.core.tables.gaps import require_present

_CONTROL = re.compile(
    r"no|none|(control|ctrl|placebo)( group| arm)?|untreated|unexposed|holdout"
    r"|not?[ _](treated|treatment|exposed|exposure|intervention)|not?[ _](?P<denied>.+)"
)
# Less sure signs, which only cast doubt on the code 0.
_LIKE_A_CONTROL = re.compile(
    r"placebo|[ck]ontr[oô]l|t[eé]moin|sham|vehicle|usual|standard|conventional|wait.?list"
    r"|compar(ison|ator)|\b(pbo|soc|tau)\b"
)


def position(label: object, labels: tuple[Label, ...], what: str) -> int:
    keys = [label_key(known) for known in labels]
    if label_key(label) not in keys:
        raise unknown(what, label, labels)
    return keys.index(label_key(label))


def positions(column: pd.Series, labels: tuple[Label, ...], what: str) -> Ints:
    """(n,) where each cell is among `labels`."""
    cells = Cells.of(column)
    found = cells.among(labels)
    if (found < 0).any():
        raise unknown(f"{what} in column {column.name!r}:", cells.values[found.argmin()], labels)
    return cells.spread(found, -1)


def choose_arms(column: pd.Series, control: object) -> tuple[Label, ...]:
    """The labels of a treatment, with the control first and the rest sorted."""
    name = column.name
    if read.has_number_type(column):
        read.numbers(column)
        if (distinct := column.nunique()) > limits.MAX_ARMS:
            raise _continuous(name, distinct)
    cells = Cells.of(column)
    few = len(cells.values) <= limits.MAX_LEVELS
    labels, codes = cells.merged(as_codes=False) if few else ([], cells.codes)
    if not 0 < len(labels) <= limits.MAX_ARMS:
        if cells.like_numbers.mean() > 0.5:
            raise _continuous(name, len(cells.values))
        raise IteError(
            f"Column {name!r} has {len(labels) or len(cells.values):,} different labels, and the "
            f"limit is {limits.MAX_ARMS} arms. Check that it is the treatment, or group its labels."
        )
    counts = np.bincount(codes)
    tally = ", ".join(f"{label!r}: {count:,}" for label, count in zip(labels, counts, strict=True))
    if len(labels) == 1:
        raise IteError(
            f"Column {name!r} has only one arm (rows in {tally}), so there is nothing to compare "
            "it with. Check that it is the treatment and that no filter removed an arm."
        )
    if counts.min() < limits.MIN_ROWS_PER_ARM:
        raise IteError(
            f"Column {name!r} has too few rows in an arm (rows in {tally}). Each arm needs at "
            f"least {limits.MIN_ROWS_PER_ARM}. Mend misspelt labels, or merge or remove small arms."
        )
    if control is not None:
        first = position(label_of(column, control), tuple(labels), "arm")
    elif found := named_control(labels, column):
        first = found[0]
    else:
        raise IteError(
            f"Which arm of column {name!r} is the control: {', '.join(map(repr, labels))}? Every "
            "effect is measured against it. Name it with --control (in Python, control=)."
        )
    return (labels[first], *labels[:first], *labels[first + 1 :])


def _continuous(name: object, distinct: int) -> IteError:
    return IteError(
        f"Column {name!r} has {distinct:,} different numbers, so it is a continuous treatment, "
        f"and at most {limits.MAX_ARMS} separate arms can be compared. If it is an amount, such as "
        "a dose or a price, add --dose (in Python, dose=True)."
    )


def named_control(labels: Sequence[Label], column: pd.Series) -> tuple[int, bool] | None:
    """The place of the label that is named like a control, and whether that is beyond doubt."""
    keys, codes = [label_key(label) for label in labels], codes_of(column)
    notes = Notes.of(column).value_labels.get(str(column.name), {})
    told = {label_key(code): name for code, name in notes.items()}
    names = [fold(told.get(key, str(label))) for key, label in zip(keys, labels, strict=True)]
    found = {
        place: _CONTROL.fullmatch(fold(str(label))) or _CONTROL.fullmatch(name)
        for place, (label, name) in enumerate(zip(labels, names, strict=True))
    }
    denied = {place: match["denied"] for place, match in found.items() if match}
    # "No RHC" is the control of "RHC", but "No salt diet" may well be the treatment.
    sure = [
        place
        for place, rest in denied.items()
        if not rest
        or rest in names
        or label_key(rest) in keys
        or all(rest in name for name in names)
    ]
    zero = [i for i, label in enumerate(labels) if label_key(codes.get(str(label), label)) == "0"]
    if len(sure) == 1 or (zero and zero[0] in sure):
        return (sure if len(sure) == 1 else zero)[0], True
    if zero:
        likely = {*denied, *(i for i, name in enumerate(names) if _LIKE_A_CONTROL.search(name))}
        return zero[0], not denied.keys() - zero and (zero[0] in likely or not likely)
    if keys == ["n", "y"]:
        return 0, True
    return (next(iter(denied)), False) if len(denied) == 1 else None


def weights(column: pd.Series, role: str = "weight") -> Floats:
    values = read.numbers(column)
    if (wrong := ~(values >= 0)).any():
        raise IteError(
            f"The {role} {column.name!r} is missing or negative in {read.place(column, wrong)}. "
            f"Give every row a {role} of 0 or more."
        )
    return values


def frequencies(column: pd.Series) -> Ints:
    """How many people each row of a table of counts stands for."""
    values = weights(column, "frequency")
    if (broken := values != np.floor(values)).any():
        raise IteError(
            f"The frequency {column.name!r} is not a whole number in {read.place(column, broken)}. "
            "It counts people; for sampling weights, use --weight."
        )
    if values.sum() > limits.MAX_COUNTED_ROWS:
        raise IteError(
            f"The frequency {column.name!r} adds up to {values.sum():,.0f} people, and the limit "
            f"is {limits.MAX_COUNTED_ROWS:,}. Use a random share of them."
        )
    return values.astype(np.int64)


def complete_numbers(column: pd.Series, role: str) -> Floats:
    require_present(column, role)
    return np.array(read.numbers(column))


def clusters(column: pd.Series, role: str = "cluster") -> Ints:
    if read.has_number_type(column):
        codes = pd.factorize(column)[0]
    else:
        cells = Cells.of_levels(column)
        if (cells.text == "na").any():
            warn(
                f"In the {role} {column.name!r}, 'NA' is read as a group, and not as a gap.",
                mended="reading",
            )
        whole = cells.text.str.replace(r"^([0-9]+)\.0*$", r"\1", regex=True)
        codes = cells.spread(pd.factorize(whole)[0], -1)
    if (codes < 0).any():
        raise IteError(
            f"The {role} {column.name!r} is missing in {read.place(column, codes < 0)}. Give "
            "every row a group, one of its own if it belongs to none."
        )
    if not codes.any():
        raise IteError(
            f"The {role} {column.name!r} is the same in every row. Name a column that tells "
            f"groups apart, such as a school, or leave --{role} out."
        )
    return np.asarray(codes)


def propensities(given: Any, arms: tuple[Label, ...], frame: pd.DataFrame, rows: Any) -> Floats:
    """(kept rows, arms) known probabilities of each arm. `rows` picks the kept rows of `frame`."""
    count = len(frame.index[rows])

    def one(values: Any) -> Floats:
        if np.ndim(values) == 0:
            return np.full(count, read.numbers(pd.Series([values], name="propensity"))[0])
        return read.numbers(as_column(values, "propensity", frame).iloc[rows])

    given = given.to_pandas() if hasattr(given, "to_pandas") else given
    if isinstance(given, pd.DataFrame) and given.shape[1] > 1:
        by_label = set(map(label_key, given.columns)) == set(map(label_key, arms))
        given = dict(given.items()) if by_label else given.to_numpy()
    if isinstance(given, Mapping):
        by_arm = {position(label, arms, "arm"): one(values) for label, values in given.items()}
    elif np.ndim(given) == 2 and np.shape(given)[1] > 1:
        by_arm = {arm: one(values) for arm, values in enumerate(np.asarray(given).T)}
        if len(arms) == len(by_arm) and list(arms) != Cells.of(pd.Series(arms)).merged()[0]:
            raise IteError(
                f"The propensity's columns could be for {list(arms)}, or for those in sorted "
                "order. Give a mapping from each arm to its column."
            )
    elif np.ndim(given) == 0 or len(arms) == 2:
        by_arm = dict.fromkeys(range(1, len(arms)), one(given))
    else:
        raise IteError(
            f"One column cannot give the propensities of {len(arms)} arms. Give one number, the "
            "probability of each arm but the control; or, in Python, a mapping from arm to column."
        )
    if set(by_arm) == set(range(1, len(arms))):
        by_arm[0] = 1 - np.sum(list(by_arm.values()), axis=0)
    if set(by_arm) != set(range(len(arms))):
        raise IteError(f"Give one propensity for each arm: {', '.join(map(repr, arms))}.")
    matrix = np.column_stack([by_arm[arm] for arm in range(len(arms))])
    totals = matrix.sum(axis=1, keepdims=True)
    wrong = ~((matrix > 0) & (matrix < 1) & (abs(totals - 1) <= 0.02)).all(axis=1)
    if wrong.any():
        row = int(wrong.argmax())
        shown = ", ".join(f"{arm!r}: {p:.4g}" for arm, p in zip(arms, matrix[row], strict=True))
        raise IteError(
            f"The propensities of row {frame.index[rows][row]} are {shown}. Each must lie "
            "strictly between 0 and 1, and together they must make 1. Remove rows that had no "
            "chance of some arm."
        )
    return np.asarray(matrix / totals)
