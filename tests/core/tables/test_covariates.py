"""How each kind of column becomes numbers, against values worked out by hand."""

import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from known_effects import build_study, features

from ite.core import codec, limits
from ite.core.errors import IteError, IteWarning
from ite.core.tables import ReadOptions, read_table
from ite.core.tables.cells import column
from ite.core.tables.cells import values as parsed
from ite.core.tables.cells.column import Quantities

pytestmark = pytest.mark.filterwarnings("error::ite.core.errors.IteWarning")
ROWS = 60


def build(values, name="c", **options):
    """The study of one column, repeated to `ROWS` rows, beside one that is always usable."""
    column = pd.Series(values)
    rows = max(ROWS, len(column))
    column = column.iloc[np.arange(rows) % len(column)].reset_index(drop=True)
    table = pd.DataFrame({name: column, "z": np.arange(rows) % 7})
    return build_study(table, np.sin(np.arange(rows)), treatment=np.arange(rows) % 2, **options)


def encode(schema, values):
    return features(schema, pd.DataFrame({"c": values, "z": 0}))[:, :-1].tolist()


@pytest.mark.parametrize("dtype", ["float64", "Int64", "Float32", "int64[pyarrow]", object, "str"])
def test_a_gap_takes_the_median_and_an_indicator(dtype):
    study, schema, _ = build(pd.Series([1, None, 2, 90], dtype=dtype))
    assert [feature.name for feature in schema.features] == ["c", "c is missing", "z"]
    assert study.x[:4, :2].tolist() == [[1, 0], [2, 1], [2, 0], [90, 0]]


@pytest.mark.parametrize(
    "values", [[True, False], ["TRUE", "false"], pd.array([True, False], dtype="boolean")]
)
def test_booleans_are_one_and_zero(values):
    assert build(values)[0].x[:2, 0].tolist() == [1, 0]


@pytest.mark.parametrize(
    "values",
    [
        pd.to_datetime(["1970-01-31", "1971-01-01"]),
        pd.to_datetime(["1970-01-31 02:00+02:00", "1971-01-01 02:00+02:00"]),
        ["1970-01-31", "1971-01-01T00:00:00"],
        ["31/01/1970", "01/01/1971"],
        ["1/31/1970", "1/1/1971"],
        ["31.01.1970", "1.1.1971"],
        ["31 Jan 1970", "January 1, 1971"],
    ],
)
def test_dates_in_any_spelling_are_days_since_1970(values):
    assert build(values)[0].x[:2, 0].tolist() == [30, 365]


@pytest.mark.parametrize(("order", "day"), [("dmy", 31), ("mdy", 1)])
def test_ambiguous_dates_need_their_order(tmp_path, order, day):
    path = tmp_path / "dates.csv"
    path.write_text("c,z\n" + "01/02/1970,0\n03/03/1970,2\n" * 30)
    roles = {"y": np.arange(ROWS), "treatment": np.arange(ROWS) % 2}
    with pytest.raises(IteError, match="--date-order"):
        build_study(read_table(path), **roles)
    study, schema, _ = build_study(read_table(path, ReadOptions(date_order=order)), **roles)
    assert study.x[0, 0] == encode(schema, ["01/02/1970"])[0][0] == day


def test_the_order_of_dates_is_kept_for_prediction():
    assert encode(build(["31/01/1970", "01/01/1971"])[1], ["01/02/1970"]) == [[31]]


@pytest.mark.parametrize(
    "values",
    [
        ["1970-02", "1971-01"],
        ["02/1970", "1/1971"],
        ["Feb 1970", "January 1971"],
        ["1970m2", "1971M01"],
    ],
)
def test_a_month_is_its_first_day(values):
    assert build(values)[0].x[:2, 0].tolist() == [31, 365]


@pytest.mark.parametrize("serial", [[45017, 45018], ["2023-04-01", "45018.5"]])
def test_a_serial_number_after_a_fit_on_dates_is_explained(serial):
    with pytest.raises(IteError, match="saved as a serial number"):
        encode(build(["2023-04-01", "2023-05-01"])[1], serial)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1 year", "45 Years", "0"], [1, 45, 0]),
        (["120 mmHg", "95mm Hg", "\u221280.5 mmHg"], [120, 95, -80.5]),
        (["129 mg/dL", "1e2 mg/dl", "7 mg/dL"], [129, 100, 7]),
        (["21.5 kg/m2", "30 kg/m2", "19 kg/m2"], [21.5, 30, 19]),
        (["USD 12.50", "3 USD", "USD -1"], [12.5, 3, -1]),
        (["₹12", "₹1,23,456", "₹1,000"], [12, 123456, 1000]),
        (["$3,168.75", "-$5", "$.5"], [3168.75, -5, 0.5]),
        (["$3,168", "$977", "$1"], [3168, 977, 1]),
        (["47%", "3.5 %", "100%"], [47, 3.5, 100]),
        (["3 days", "1 days 12:00:00", "2"], [3, 1.5, 2]),
    ],
)
def test_one_unit_throughout_is_a_number(values, expected):
    assert build(values)[0].x[:3, 0].tolist() == expected


@pytest.mark.parametrize(("usual", "odd"), [("{} kg", "154 lb"), ("${}", "€5"), ("{}%", "0.5")])
def test_mixed_units_are_an_error_that_quotes_two_cells(usual, odd):
    quoted = f"mixes units: it has {usual.format(1)!r} in row 0 and {odd!r} in row 20"
    with pytest.raises(IteError, match=re.escape(quoted)):
        build([*map(usual.format, range(1, 21)), odd])


def test_another_unit_at_prediction_is_refused():
    schema = build(["70 kg", "80 kg"])[1]
    assert encode(schema, ["75 KG"]) == encode(schema, [75]) == [[75]]
    with pytest.raises(IteError, match="unit 'lb', but the model was fitted on 'kg'"):
        encode(schema, ["75 lbs"])


@pytest.mark.parametrize(
    "values",
    [
        ["ward 1", "ward 2", "ward 3"],
        ["1 Poor", "2 Fair", "3 Good"],
        ["18-24 years", "25-34 years", "65+ years"],
        ["120/80", "130/80", "140/80"],
        ["2010-11", "2011-12", "2012-13"],
        pd.Categorical(["10 mg", "20 mg", "40 mg"]),
    ],
)
def test_labels_with_digits_stay_labels(values):
    assert build(values)[1].covariates[0].levels == tuple(values)


def test_na_among_abbreviations_is_a_level():
    schema = build(["EU", "NA", "APAC", None])[1]
    assert schema.covariates[0].levels == ("APAC", "EU", "NA")
    assert encode(schema, ["NA", ""]) == [[0, 0, 1, 0], [0, 0, 0, 1]]
    assert encode(build(["EU", "NA", "APAC"])[1], [None]) == [[0, 0, 1]]
    assert encode(build(["Lyon", "NA", "Oslo"])[1], ["NA", None]) == [[0, 0, 1]] * 2
    assert encode(build(["EU", None, "APAC"])[1], ["NA", "EU"]) == [[0, 0, 1], [0, 1, 0]]


def test_each_column_is_parsed_once(monkeypatch):
    counts = Counter()

    def counted(work, name):
        return lambda first, *rest, **more: (
            counts.update([name(first)]) or work(first, *rest, **more)
        )

    monkeypatch.setattr(column, "_distinct", counted(column._distinct, lambda c: c.name))
    monkeypatch.setattr(Quantities, "of", counted(Quantities.of, lambda c: f"{c.column.name} #"))
    monkeypatch.setattr(
        parsed, "_text_days", counted(parsed._text_days, lambda c: f"{c.column.name} date")
    )
    rows = np.arange(ROWS)
    table = pd.DataFrame(
        {"w": [f"{i % 7} kg" for i in rows], "city": ["Lyon", "Oslo", "Riga"] * 20}
    )
    table["seen"] = ["2024-01-01", "2024-02-01"] * 30
    build_study(table, [f"${i}" for i in rows], treatment=["drug", "placebo"] * 30)

    assert {"w", "w #", "city", "seen date", "outcome #", "treatment"} <= counts.keys()
    assert set(counts.values()) == {1}


def test_levels_match_by_value_whatever_their_codes():
    _, schema, _ = build(pd.Categorical(["b", "a", "c"], categories=["c", "b", "a"]))
    later = pd.Categorical(["C ", "a"], categories=["a", "C "])
    assert encode(schema, later) == [[0, 0, 1], [1, 0, 0]]


def test_a_new_level_is_rare_or_else_missing_or_else_the_commonest():
    with_rare = build(["a", "b"] * 29 + ["y", "z"])[1]
    assert encode(with_rare, ["new"]) == encode(with_rare, ["y"]) == [[0, 0, 1]]
    assert encode(build(["a", "b", None])[1], ["new"]) == [[0, 0, 1]]
    assert encode(build(["a", "b", "b", "c"])[1], ["new"]) == [[0, 1, 0]]


def test_a_rare_level_is_not_saved():
    assert "Smith" not in str(codec.encode(build(["a", "b"] * 29 + ["Smith"] * 2)[1]))


def test_only_the_commonest_levels_get_a_column():
    study, _, reading = build([f"town {i % 150}" for i in range(3000)])
    assert study.x.shape[1] == limits.MAX_KEPT_LEVELS + 2
    assert "50 rare screened as groups" in reading.columns[2].note


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        ("unknown", "'unknown' in row 20"),
        ("12 kg", "'12 kg' in row 20"),
        ("1,5", "--decimal ','"),
        ("inf", "infinite value in row 20"),
        ("1e40", "code for a missing value"),
    ],
)
def test_a_stray_cell_never_turns_numbers_into_a_category(cell, cause):
    with pytest.raises(IteError, match=cause):
        build([*(f"{i}.5" for i in range(20)), cell])


def test_a_short_scale_with_a_word_is_a_category_with_a_warning():
    with pytest.warns(IteWarning, match="as categories.* has 'refused'"):
        assert len(build(["1", "2", "3", "refused"])[1].features) == 5
    assert len(build(["1", "2", "3", "refused"], categorical=["c"])[1].features) == 5


def test_a_word_in_most_rows_does_not_hide_the_numbers():
    with pytest.warns(IteWarning, match="as categories.* has 'none'"):
        build(["none"] * 9 + ["1.5", "2.5", "4"])


def test_a_word_among_numbers_at_prediction_is_refused():
    with pytest.raises(IteError, match="'high' in row 1"):
        encode(build([1.5, 2.5])[1], ["2", "high"])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("c", range(100, 160)),
        ("patientId", [i * i for i in range(ROWS)]),
        ("c", [f"P-{i}" for i in range(ROWS)]),
    ],
)
def test_identifiers_are_left_out_with_a_warning(name, values):
    with pytest.warns(IteWarning, match="identifier"):
        assert [feature.name for feature in build(values, name)[1].features] == ["z"]


def test_distinct_measurements_are_not_identifiers():
    assert build([i * i for i in range(ROWS)], "amount_paid")[0].x.shape[1] == 2
    assert build(range(ROWS), keep=["c"])[0].x.shape[1] == 2


def test_a_constant_is_left_out_and_not_needed_later():
    _, schema, reading = build([3])
    assert (reading.columns[2].role, reading.columns[2].kind) == ("left out", "constant")
    assert features(schema, pd.DataFrame({"z": [4]})).tolist() == [[4]]


@pytest.mark.parametrize("values", [1.7e12 + np.arange(3), 1e-60 * np.arange(3), [0, 1e60, 2e60]])
def test_variation_survives_single_precision(values):
    x = build(values)[0].x[:3, 0]
    assert x[2] - x[1] == pytest.approx(x[1] - x[0])
    assert 0.1 < x[1] - x[0] < 10


def test_limits_on_levels_and_features(monkeypatch):
    with pytest.raises(IteError, match="limit is 100,000"):
        build([f"l{i}" for i in range(limits.MAX_LEVELS + 1)], categorical=["c"])
    monkeypatch.setattr(limits, "MAX_FEATURES", 3)
    with pytest.raises(IteError, match="make 4 features"):
        build(["a", "b", "c"])


def test_nested_cells_are_refused():
    with pytest.raises(IteError, match="lists"):
        build([[1], [2, 3]])
