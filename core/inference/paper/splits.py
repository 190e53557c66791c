"""How the user asks for subgroups: a column, and perhaps its cut points, as in `age:50:65`."""

import math
from collections.abc import Sequence
from datetime import date
from typing import Self

import attrs
import numpy as np

from ite.core.errors import IteError, unknown
from ite.core.inference.columns import MAX_GROUPS, by_column, encoded_columns
from ite.core.study import Feature

_EPOCH = date(1970, 1, 1)


@attrs.frozen
class Breakdown:
    """With no `cuts`, a number is cut into ranges of about equal size."""

    column: str
    cuts: tuple[float, ...] = ()

    @classmethod
    def read(cls, text: str, features: Sequence[Feature]) -> Self:
        """A column's name may hold colons too, so the longest that fits is taken."""
        columns = by_column(features)
        if text in encoded_columns(features):
            raise IteError(
                f"Column {text!r} is read by an encoder, so it has no levels or ranges to group "
                "by. Add a column that sorts it into a few kinds, and name that."
            )
        if text in columns:
            return cls(text)
        words = str(text).split(":")
        for count in range(len(words) - 1, 0, -1):
            if (column := ":".join(words[:count]).strip()) in columns:
                return cls(column, _cuts(words[count:], features[columns[column][0]], text))
        error = unknown("covariate to group by", words[0], columns)
        if words[0].replace(".", "").lstrip("-").isdigit():
            raise IteError(f"{error} Put colons between cut points, as in age:50:65.")
        raise error


def _cuts(words: Sequence[str], feature: Feature, text: str) -> tuple[float, ...]:
    name, dated = feature.column, feature.kind == "date"
    if feature.kind != "number" and not dated:
        raise IteError(
            f"Column {name!r} is not read as plain numbers or dates, so it cannot be cut as in "
            f"{text!r:.80}. Name it alone, for a group at each of its levels."
        )
    try:
        cuts = {
            float((date.fromisoformat(word.strip()) - _EPOCH).days if dated else word)
            for word in words
        }
    except ValueError:
        cuts = {math.nan}
    if not all(abs(cut) < float(np.finfo(np.float32).max) for cut in cuts):
        kind, example = ("dates", "2020-06-30") if dated else ("numbers", "50:65")
        raise IteError(f"The cut points in {text!r:.80} must be {kind}, as in {name}:{example}.")
    if len(cuts) >= MAX_GROUPS:
        raise IteError(f"Got {len(cuts)} cut points for {name!r}. Give at most {MAX_GROUPS - 1}.")
    return tuple(sorted(cuts))
