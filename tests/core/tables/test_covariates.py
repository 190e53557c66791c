"""How each kind of column becomes numbers, against values worked out by hand."""

import numpy as np
import pandas as pd
import pytest

from ite.core import limits
from ite.core.errors import IteError, IteWarning
from ite.core.tables import ReadOptions, build_study, read_table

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
    return schema.encode(pd.DataFrame({"c": values, "z": 0}))[:, :-1].tolist()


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
    path.write_text("c,z\n01/02/1970,1\n03/03/1970,2\n")
    with pytest.raises(IteError, match="--date-order"):
        build(read_table(path)["c"])
    assert build(read_table(path, ReadOptions(date_order=order))["c"])[0].x[0, 0] == day


def test_the_order_of_dates_is_kept_for_prediction():
    assert encode(build(["31/01/1970", "01/01/1971"])[1], ["01/02/1970"]) == [[31]]


def test_levels_match_by_value_whatever_their_codes():
    _, schema, _ = build(pd.Categorical(["b", "a", "c"], categories=["c", "b", "a"]))
    later = pd.Categorical(["C ", "a"], categories=["a", "C "])
    assert encode(schema, later) == [[0, 0, 1], [1, 0, 0]]


def test_a_new_level_is_rare_or_else_missing_or_else_the_commonest():
    with_rare = build(["a", "b"] * 29 + ["y", "z"])[1]
    assert encode(with_rare, ["new"]) == encode(with_rare, ["y"]) == [[0, 0, 1]]
    with pytest.warns(IteWarning, match="read as missing"):
        assert encode(build(["a", "b", None])[1], ["new"]) == [[0, 0, 1]]
    with pytest.warns(IteWarning, match="read as 'b'"):
        assert encode(build(["a", "b", "b", "c"])[1], ["new"]) == [[0, 1, 0]]


def test_a_rare_level_is_not_saved():
    assert "Smith" not in str(build(["a", "b"] * 29 + ["Smith"] * 2)[1].to_dict())


def test_only_the_commonest_levels_get_a_column():
    study, _, reading = build([f"town {i % 150}" for i in range(900)])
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
    with pytest.warns(IteWarning, match="looks like numbers, but has 'refused'"):
        assert len(build(["1", "2", "3", "refused"])[1].features) == 5
    assert len(build(["1", "2", "3", "refused"], categorical=["c"])[1].features) == 5


def test_a_word_in_most_rows_does_not_hide_the_numbers():
    with pytest.warns(IteWarning, match="looks like numbers, but has 'none'"):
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
    assert schema.encode(pd.DataFrame({"z": [4]})).tolist() == [[4]]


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
