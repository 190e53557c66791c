"""When two labels are the same."""

import re
import unicodedata
from typing import Any

import numpy as np

from ite.core.study import Label
from ite.core.tables.cells.numerals import NUMBER

TRUTH = {"false": "0", "true": "1"}
_TYPED = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")  # Undoes autocorrect.


def fold(text: str) -> str:
    """`text` without the differences that nobody means: case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def label_key(label: object) -> str:
    """Equal for the same label in any file format: 1, 1.0, "1" and True; "Drug" and " drug"."""
    text = fold(str(label)).translate(_TYPED)
    text = TRUTH.get(text, text)
    if re.fullmatch(r"[+-]?[0-9]{1,100}", text):
        return str(int(text))
    if re.fullmatch(NUMBER, text):
        number = float(text)
        if number.is_integer() and abs(number) < 2**53:
            return str(int(number))
        # Seven digits are what a float32 and its decimal spelling share.
        return f"{number:.7g}" if abs(number) < 2**53 else text
    return "".join(text.split())


def as_label(value: Any) -> Label:
    """`value` as JSON can hold it."""
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, int | np.integer):
        return int(value)
    if isinstance(value, float | np.floating) and np.isfinite(value):
        return int(value) if float(value).is_integer() else float(str(value))
    return str(value).strip()
