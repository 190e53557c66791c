"""What holds for every table. The examples are drawn from a fixed seed."""

import csv
import datetime
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from known_effects import build_study, features

from ite.core import codec
from ite.core.errors import IteError
from ite.core.tables import ReadOptions, Schema, extend_table, read_table

pytestmark = pytest.mark.filterwarnings("ignore::ite.core.errors.IteWarning")
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=50)
ROWS = 40
CELLS = [
    st.floats(-1e6, 1e6).map(lambda value: round(value, 3)),
    st.integers(-(10**12), 10**12),
    st.booleans(),
    st.dates(datetime.date(1900, 1, 1), datetime.date(2100, 1, 1)).map(pd.Timestamp),
    st.text('abÄé ,"\n', min_size=1, max_size=4).map(lambda text: f"w{text}"),
]
AWKWARD = st.text('0123456789.,-+eE/: $%()naif"\n\t=é', max_size=10)


@st.composite
def tables(draw, kinds=CELLS):
    random = np.random.default_rng(draw(st.integers(0, 100)))
    table = pd.DataFrame({"base": random.normal(size=ROWS).round(3)})
    for place, kind in enumerate(draw(st.lists(st.sampled_from(kinds), min_size=1, max_size=3))):
        pool = draw(st.lists(kind | st.none(), min_size=1, max_size=6))
        table[f"c{place}"] = [pool[i] for i in random.integers(len(pool), size=ROWS)]
    return table


def build(table):
    return build_study(table, np.sin(np.arange(ROWS)), treatment=np.arange(ROWS) % 2)[:2]


@seeded
@given(tables(), st.permutations(range(ROWS)))
def test_a_row_is_encoded_alike_alone_in_any_order_and_after_saving(table, order):
    study, schema = build(table)
    restored = codec.decode(
        json.loads(json.dumps(codec.encode(schema), allow_nan=False)), Schema, "schema"
    )

    assert restored == schema
    assert study.x.shape == (ROWS, len(schema.features))
    assert np.isfinite(study.x).all()
    np.testing.assert_array_equal(features(restored, table.iloc[order, ::-1]), study.x[order])
    np.testing.assert_array_equal(features(restored, table.iloc[order[:1]]), study.x[order[:1]])


@seeded
@given(tables())
def test_a_table_is_encoded_alike_from_memory_and_from_a_file(tmp_path_factory, table):
    study, schema = build(table)
    folder = tmp_path_factory.mktemp("tables")
    table.to_csv(folder / "t.csv", index=False)
    table.to_parquet(folder / "t.parquet")
    table.to_excel(folder / "t.xlsx", index=False)
    for path in folder.iterdir():
        np.testing.assert_array_equal(
            features(schema, read_table(path)), study.x, err_msg=path.name
        )


@settings(seeded, max_examples=150)
@given(tables([AWKWARD, st.floats(), st.one_of(*CELLS, AWKWARD)]))
def test_any_cells_give_finite_numbers_or_an_error_that_names_the_column(table):
    try:
        assert np.isfinite(build(table)[0].x).all()
    except IteError as error:
        assert "Column 'c" in str(error)


@seeded
@given(st.lists(AWKWARD, min_size=1, max_size=8))
def test_output_keeps_every_cell_but_for_an_apostrophe(tmp_path_factory, cells):
    folder = tmp_path_factory.mktemp("cells")
    with (folder / "in.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("cell", "n"), *((cell, 1) for cell in cells)])

    extend_table(folder / "in.csv", folder / "out.csv", ReadOptions(), lambda f: {"m": f["n"]})

    with (folder / "out.csv").open(newline="", encoding="utf-8") as file:
        written = [row[0] for row in csv.reader(file)][1:]
    assert [cell.removeprefix("'") for cell in written] == cells
    assert not any(cell.lstrip().startswith("=") for cell in written)
