"""Runs every export in the current folder on its rows.parquet, as production would: with no ite."""

import sqlite3
import sys
from pathlib import Path

import duckdb
import numpy as np
import onnxruntime
import pandas as pd

rows, lite = pd.read_parquet("rows.parquet"), sqlite3.connect(":memory:")
duck = duckdb.connect(config={"threads": 1})
duck.execute('CREATE TABLE "the ""rows""" AS FROM \'rows.parquet\'')
# As SQLite's own import of a CSV file leaves them: all text, with empty strings for gaps.
rows.astype(str).where(rows.notna(), "").to_sql('the "rows"', lite, index=False)
for path in Path().glob("*.sql"):
    text = path.read_text(encoding="utf-8")
    found = duck.sql(text).df() if "duckdb" in path.name else pd.read_sql(text, lite)
    found.to_pickle(f"{path}.out")
for path in Path().glob("*.onnx"):
    session = onnxruntime.InferenceSession(path)
    feed = {
        each.name: rows[[each.name]].fillna("").to_numpy(object)
        if each.type == "tensor(string)"
        else rows[[each.name]].to_numpy(float)
        for each in session.get_inputs()
    }
    names = [each.name for each in session.get_outputs()]
    found = pd.DataFrame(dict(zip(names, map(np.ravel, session.run(None, feed)), strict=True)))
    rows.join(found.replace("", None)).to_pickle(f"{path}.out")
assert not {"torch", "ite"} & sys.modules.keys()
