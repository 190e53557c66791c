"""Telling free text from labels and from identifiers."""

import math
import re
import shlex
from collections.abc import Sequence

import numpy as np

from ite.core.tables.cells import Cells
from ite.core.tables.identifiers import names_units

FREE_TEXT = "free text"
SUGGESTED_MODEL = "sentence-transformers/all-MiniLM-L6-v2"

# Thai, Japanese and Chinese have no spaces, so two of their characters count as a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]{{2}}|(?<!\S)[(\"']?[^\W\d_{_UNSPACED}]")
# A person's name has up to three words. A column that the user asked for needs less evidence.
_WORDS, _WORDS_IF_NAMED = 3.5, 1.5
_FEWEST_ROWS, _LEAST_SHARE, _SAMPLED = 20, 0.1, 1_000


def is_prose(cells: Cells, *, named: bool) -> bool:
    """Whether many rows have several words that hardly any other row has."""
    own = np.flatnonzero(cells.counts <= 2)
    rows = cells.counts[own].sum()
    if rows < max(_FEWEST_ROWS, _LEAST_SHARE * cells.counts.sum()):
        return False
    sample = cells.text.iloc[own[:: len(own) // _SAMPLED + 1]]
    words = np.mean([len(_WORD.findall(text[:200])) for text in sample])
    enough = words >= (_WORDS_IF_NAMED if named else _WORDS)
    return bool(enough) and not names_units(cells.column.name, math.inf)


def needs_an_encoder(columns: Sequence[str]) -> tuple[str, str]:
    """What is wrong, and each way forward."""
    flag, several = shlex.quote(",".join(columns)), len(columns) > 1
    return (
        f"Column{'s' * several} {', '.join(map(repr, columns))} hold{'s' * (not several)} free "
        "text, which cannot be adjusted for without an encoder.",
        f"If it was written before treatment, add --text {flag} --text-model {SUGGESTED_MODEL} (in "
        "Python, text= and text_model=). If not, or if it only says who a row is, leave it out "
        "with --drop.",
    )
