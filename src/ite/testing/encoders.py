"""What an encoder must do."""

import json
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from ite.core.encoder import Encoder
from ite.core.errors import gathering_warnings
from ite.core.estimator import Estimator
from ite.core.registry import registry
from ite.core.tables.vectors import saved_form
from ite.testing.promises import promise, require, same

_ROWS = 120
_TELLING = 12  # A shorter cell may turn up among the digits of a number.


def check_encoder(encoder: Encoder, cells: Sequence[object]) -> None:
    """Check a registered encoder on `cells`, which are some dozens of typical ones."""
    texts = [str(cell).strip() for cell in cells]
    distinct = list(dict.fromkeys(texts))
    with promise("it learns JSON values and arrays, and the same ones every time"):
        learnt = saved_form(encoder.learn(texts))
        require(learnt == saved_form(encoder.learn(texts)))
    with promise("it keeps no cell that only one row has"):
        kept = json.dumps(learnt)
        own = (text for text, count in Counter(texts).items() if count == 1)
        require(not any(len(text) >= _TELLING and json.dumps(text)[1:-1] in kept for text in own))

    def encode(some: list[str]) -> np.ndarray:
        return np.asarray(encoder.encode(some, learnt), dtype=np.float64)

    with promise("it gives a row of finite numbers for each cell"):
        values = encode(distinct)
        require(values.ndim == 2 and len(values) == len(distinct) and np.isfinite(values).all())
    with promise("a cell's numbers do not depend on the cells beside it"):
        tolerance = 1e-4 * float(np.abs(values).max())
        same(encode(distinct[::-1])[::-1], values, tolerance)
        same(encode(distinct[-1:]), values[-1:], tolerance)
    with promise("it leaves what it learnt as it was"):
        require(json.dumps(learnt) == kept)
    with promise("it encodes cells that it never saw"):
        learnt = saved_form(encoder.learn(texts[: len(texts) * 3 // 4]))
        require(np.isfinite(encode(distinct)).all())
    with promise("a model that uses it reads a table alike after saving and loading"):
        _round_trip(encoder, texts)


def _round_trip(encoder: Encoder, texts: list[str]) -> None:
    rng, rows = np.random.default_rng(0), max(len(texts), _ROWS)
    table = pd.DataFrame({"cells": np.resize(np.array(texts, dtype=object), rows)})
    table.loc[::10, "cells"] = None
    every_check = [entry.name for entry in registry().entries("check")]
    model = Estimator(
        "terms", options={"rounds": 1}, encoders={"cells": encoder}, accept=every_check
    )
    with gathering_warnings(quiet=True), tempfile.TemporaryDirectory() as folder:
        model.fit(table, rng.normal(size=rows), treatment=rng.permutation(rows) % 2)
        model.save(path := Path(folder) / "model.ite")
        before, after = (each._model().encode(table).x for each in (model, Estimator.load(path)))
        same(before, after, 1e-3)
