"""A column that an `Encoder` turns into several features, which mean something only together."""

import json
from typing import Literal, Self

import attrs
import numpy as np
import pandas as pd

from ite.core import limits
from ite.core.encoder import Encoder, Learnt
from ite.core.errors import IteError
from ite.core.registry import registry
from ite.core.study import Feature, Floats
from ite.core.tables.cells import Cells
from ite.core.tables.cells.column import once
from ite.core.tables.rows.support import Oddity


@attrs.frozen(kw_only=True)
class Vectors:
    """The encoder's numbers, less their `centre` and over their `scale`. A gap is at the centre.

    The encoder itself is the question's. `source` is what reports call it.
    """

    name: str
    kind: Literal["encoded"] = "encoded"
    source: str
    learnt: Learnt = attrs.field(hash=False, repr=False)
    centre: tuple[float, ...]
    scale: tuple[float, ...]
    gaps: bool

    def __attrs_post_init__(self) -> None:
        if len(self.centre) != len(self.scale) or not min(self.scale, default=0) > 0:
            raise IteError(f"The scale of column {self.name!r} is out of range.")

    @classmethod
    def of(cls, column: pd.Series, encoder: Encoder) -> Self:
        """From a training column that has some value."""
        cells, name = Cells.of(column), str(column.name)
        texts = np.array(cells.written(), dtype=object)
        try:
            learnt = saved_form(encoder.learn(texts[cells.codes[cells.codes >= 0]].tolist()))
        except IteError as error:
            raise IteError(f"Cannot encode column {name!r}. {error}") from error
        values, share = _distinct_rows(column, encoder, learnt), cells.counts / cells.counts.sum()
        centre = share @ values
        spread = np.sqrt(share @ (values - centre) ** 2)
        entry = registry().find(type(encoder))
        return cls(
            name=name,
            source=encoder.describe(learnt) or (entry.name if entry else type(encoder).__name__),
            learnt=learnt,
            centre=tuple(centre.tolist()),
            scale=tuple(np.where(np.ptp(values, axis=0) > 0, spread, 1.0).tolist()),
            gaps=bool((cells.codes < 0).any()),
        )

    @property
    def features(self) -> tuple[Feature, ...]:
        own = (Feature(column=self.name, kind="encoded", encoder=self.source),) * len(self.centre)
        return (*own, Feature(column=self.name, kind="missing")) if self.gaps else own

    def encode(self, column: pd.Series, out: Floats, encoder: Encoder) -> list[Oddity]:
        """Fill `out`, (n, features), which is all zeros, and say which rows have a new gap."""
        codes, width = Cells.of(column).codes, len(self.centre)
        if not (empty := codes < 0).all():
            values = _distinct_rows(column, encoder, self.learnt)
            if values.shape[1] != width:
                raise IteError(
                    f"The encoder of column {self.name!r} gave {values.shape[1]} features, but "
                    f"{width} in training. Use the version of it that the model was fitted with."
                )
            scaled = ((values - self.centre) / self.scale).astype(np.float32)
            out[~empty, :width] = scaled[codes[~empty]]
        if self.gaps:
            out[:, width] = empty
        return [Oddity(self.name, 0.0, "empty", empty, "")] if empty.any() > self.gaps else []


def saved_form(learnt: Learnt) -> Learnt:
    """As a model file gives it back, so that an encoder meets only one form."""
    try:
        return dict(json.loads(json.dumps(learnt, allow_nan=False, default=lambda v: v.tolist())))
    except (AttributeError, TypeError, ValueError) as error:
        raise IteError(
            f"An encoder's `learn` must give a dict of JSON values and finite arrays ({error})."
        ) from error


def _distinct_rows(column: pd.Series, encoder: Encoder, learnt: Learnt) -> Floats:
    """(distinct, width). Training asks twice, for the scale and for the rows."""

    def work() -> tuple[Learnt, Floats]:
        texts = Cells.of(column).written()
        try:
            values = np.asarray(encoder.encode(texts, learnt), dtype=np.float64)
        except IteError as error:
            raise IteError(f"Cannot encode column {column.name!r}. {error}") from error
        shaped = values.ndim == 2 and len(values) == len(texts)
        if not (
            shaped and 0 < values.shape[1] <= limits.MAX_FEATURES and np.isfinite(values).all()
        ):
            raise IteError(
                f"{type(encoder).__name__} did not give a row of 1 to {limits.MAX_FEATURES:,} "
                f"finite numbers for each of the {len(texts):,} values of column {column.name!r}."
            )
        return learnt, values  # Holding `learnt` keeps its id from going to another.

    return once(column, ("vectors", id(learnt)), work)[1]
