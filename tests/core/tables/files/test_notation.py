"""A number's size and a code's spelling are read right, or the doubt is named."""

from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from known_effects import build_study

from ite.core.errors import IteError
from ite.core.tables import ReadOptions, read_table
from ite.core.tables.cells import numbers

FIT = "-t t -y y --drop y --model trees --set rounds=2 -o m.ite"
SWAP = {ord(","): ".", ord("."): ","}


def read(folder, sep, cells, other, like=None, **options):
    pd.DataFrame({"a": cells, "b": other}).to_csv(folder / "t.csv", sep=sep, index=False)
    return numbers(read_table(folder / "t.csv", ReadOptions(**options), like=like)["a"]).tolist()


@pytest.mark.parametrize(
    ("sep", "cells", "other", "options", "expected"),
    [
        (";", ["1.234", "977"], "1", {}, "'1.234' in row 1, which is ambiguous"),
        (";", ["1.234", "977"], "2,5", {}, "ambiguous"),
        (";", ["1.234", "977"], "2.5", {}, "ambiguous"),
        (";", ["1.234 €", "977 €"], "1", {}, "ambiguous"),
        (";", ["1.234", "3.168"], "1", {}, "ambiguous"),
        (";", ["1,234", "977"], "1", {}, "ambiguous"),
        (",", ["1,234", "977"], "1", {}, "ambiguous"),
        (",", ["1,5", "2"], "1", {}, "--decimal ','"),
        (";", ["1,5", "2.5"], "1", {"decimal": ","}, "'2.5' in row 2, with a decimal point"),
        (";", ["1.234", "977"], "1", {"decimal": ","}, [1234, 977]),
        (";", ["1.234", "977"], "1", {"decimal": "."}, [1.234, 977]),
        (";", ["1.234", "977,5"], "1", {}, [1234, 977.5]),
        (";", ["1.234", "0.977"], "1", {}, [1.234, 0.977]),
        (";", ["1.234", "3.168"], "2.5", {}, [1.234, 3.168]),
        (";", ["1,234", "977"], "2,5", {}, [1.234, 977]),
        (",", ["1,234", "977"], "2.5", {}, [1234, 977]),
        (",", ["1.234", "977"], "1", {}, [1.234, 977]),
    ],
)
def test_a_mark_is_read_only_where_it_is_sure(tmp_path, sep, cells, other, options, expected):
    if isinstance(expected, str):
        with pytest.raises(IteError, match=expected):
            read(tmp_path, sep, cells, other, **options)
    else:
        assert read(tmp_path, sep, cells, other, **options) == expected


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(
    st.lists(st.integers(-(10**8), 10**8) | st.integers(0, 5000), min_size=1, max_size=4),
    st.integers(0, 3),
    st.sampled_from(["{}", "{} kg", "{} €"]),
    st.sampled_from(["", ","]),
    st.sampled_from([(",", "."), (";", ","), (";", ".")]),
)
def test_a_number_is_never_read_at_another_size(
    tmp_path_factory, whole, places, unit, group, style
):
    folder, (sep, decimal) = tmp_path_factory.mktemp("sizes"), style
    values = [number / 10**places for number in whole]
    cells = [f"{value:{group}.{places}f}" for value in values]
    cells = [unit.format(cell.translate(SWAP) if decimal == "," else cell) for cell in cells]

    assert read(folder, sep, cells, "x", decimal=decimal) == values
    try:
        assert read(folder, sep, cells, "x") == values
    except IteError as error:
        assert "--decimal" in str(error)


def test_a_models_decimal_mark_decides_only_for_a_like_file(tmp_path):
    rows = np.arange(40)
    schema = build_study(pd.DataFrame({"a": rows % 7}), np.sin(rows), treatment=rows % 2)[1]
    like = attrs.evolve(schema, read_options=ReadOptions(sep=";", decimal=","))

    assert read(tmp_path, ";", ["3.168"], "1", like) == [3168]
    assert read(tmp_path, ";", ["3.168"], "1", like, decimal=".") == [3.168]
    assert read(tmp_path, ",", ["3.168"], "2.5", like) == [3.168]
    with pytest.raises(IteError, match="ambiguous"):
        read(tmp_path, ",", ["3.168"], "1", like)
    colons = attrs.evolve(schema, read_options=ReadOptions(sep=":", decimal=","))
    assert read(tmp_path, ":", ["3.168"], "2,5", colons) == [3168]


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    income, t = rng.integers(500, 5000, 120), np.arange(120) % 2
    y = np.round(t * income / 10 + rng.normal(size=120)).astype(int)
    return pd.DataFrame({"income": income, "t": t, "y": y})


def test_a_model_remembers_how_its_file_was_read(command, table):
    table.to_csv("plain.csv", index=False)
    table["income"] = [f"{income:,}".translate(SWAP) for income in table["income"]]
    Path("de.csv").write_text("Studie\n" + table.to_csv(sep=";", index=False))
    command(f"fit de.csv --skip-rows 1 --decimal , {FIT}")

    for name in ("de", "plain"):
        command(f"predict m.ite {name}.csv -o {name}.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("de.parquet"), pd.read_parquet("plain.parquet"))
    assert "These are the training rows" in command("evaluate m.ite de.csv").err


def test_a_models_encoding_is_named_when_a_file_needs_one(command, table):
    table.assign(city="Zürich").to_csv("old.csv", index=False, encoding="cp1252")
    command(f"fit old.csv --encoding cp1252 {FIT}")
    assert "own file had --encoding cp1252" in command("predict m.ite old.csv -o o.csv", 2).err


def test_codes_that_differ_by_a_zero_stay_apart(command, table):
    table["code"] = ["1.1", "1.1", "1.10", "1.10", "2.5", "2.5"] * 20
    table["y"] = table["t"] * (table["code"] == "1.10") * 100 + table["income"] % 5
    table.to_csv("all.csv", index=False)
    table[table["code"] == "1.10"].to_csv("some.csv", index=False)

    assert "1.1, 1.10, 2.5" in command(f"fit all.csv -x code --categorical code {FIT}").err
    assert "3 clusters" in command(f"fit all.csv --cluster code --dry-run {FIT}").out
    for name in ("all", "some"):
        command(f"predict m.ite {name}.csv -o {name}.parquet")
    effects = pd.read_parquet("all.parquet").groupby("code")["effect"].mean()
    assert effects["1.10"] > effects["1.1"]
    assert pd.read_parquet("some.parquet")["effect"].mean() == pytest.approx(effects["1.10"])


@pytest.mark.parametrize("flags", ["", "-x income,n", "--weight n --drop income"])
def test_a_repeated_name_is_an_error_only_where_it_is_used(command, table, flags):
    table.assign(n=1, age=table["y"] % 7)[["n", *table, "age", "n"]].to_csv("t.csv", index=False)
    assert "2 columns of the table are named 'n'" in command(f"fit t.csv {flags} {FIT}", 2).err
    assert "120 rows used" in command(f"fit t.csv -x income --dry-run {FIT}").out
