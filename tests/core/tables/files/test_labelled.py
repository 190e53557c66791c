"""Value labels and variable labels of Stata, SPSS and SAS files."""

import os
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from known_effects import build_study, features

from ite.core import codec
from ite.core.errors import IteError
from ite.core.tables import Schema, read_table
from ite.core.tables.cells.notes import Notes

pytestmark = pytest.mark.filterwarnings("error::ite.core.errors.IteWarning")
ROWS = np.arange(66)
TABLE = pd.DataFrame({"t": ROWS % 2, "y": ROWS % 11, "x": ROWS % 3 + 1, "z": ROWS % 5})
THIRDS = {1: "low", 2: "mid", 3: "high"}


@pytest.fixture(params=["dta", "sav"])
def saved(request, tmp_path, in_process):
    def save(table=TABLE, titles=None, **labels):
        path = tmp_path / f"data.{request.param}"
        write = getattr(pyreadstat, f"write_{request.param}")
        write(table, path, variable_value_labels=labels, column_labels=titles)
        return read_table(path)

    return save


def build(frame, **options):
    return build_study(frame[["x"]], frame["y"], treatment=frame["t"], **options)[:2]


def test_a_label_that_no_row_has_changes_nothing(saved):
    assert build(saved(x={-9: "Refused"}))[0].x[:3].tolist() == [[1], [2], [3]]


def test_labels_on_some_values_leave_numbers(saved):
    study, _ = build(saved(y={0: "None", 5: "5", 10: "Worst"}, z={0: "a", 1: "a"}))
    assert study.y.tolist() == TABLE["y"].tolist()


def test_the_frame_and_its_columns_carry_the_labels_of_codes(saved):
    table = TABLE.assign(y=TABLE["y"].replace({3: 999, 4: -9}))
    frame = saved(table, y={999: "Verweigert", -9: "不知道", -8: "Unused"})

    assert frame["y"].tolist() == table["y"].tolist()
    for part in (frame, frame[["y"]], frame["y"][:5]):
        assert Notes.of(part).value_labels == {"y": {-9: "不知道", 999: "Verweigert"}}


def test_labels_on_all_values_make_a_category_whose_codes_stay_apart(saved):
    schema = build(saved(x={1: "Other", 2: "other", 3: "City"}))[1]
    assert schema.covariates[0].levels == ("City", "Other (1)", "other (2)")


def test_the_code_zero_is_the_control_and_the_code_one_is_yes(saved):
    labels = {"t": {0: "standard", 1: "No salt diet"}, "y": {0: "well", 1: "ill"}}
    frame = saved(TABLE.assign(y=TABLE["y"] % 2), **labels)
    assert (build(frame)[1].arms[0], build(frame)[1].positive) == ("standard", "ill")
    schema = build(frame, control="1", positive="0")[1]
    assert (schema.arms[0], schema.positive) == ("No salt diet", "well")
    assert build(saved(t={0: "drug", 1: "placebo"}))[1].arms[0] == "placebo"


def test_a_labelled_scale_can_be_read_as_its_codes(saved):
    frame = saved(TABLE.assign(y=TABLE["x"]), y=THIRDS)
    with pytest.raises(IteError, match="--outcome-type number"):
        build(frame)
    assert build(frame, outcome_type="number")[0].y[:3].tolist() == [1, 2, 3]


def test_new_rows_are_read_as_the_model_read_its_own(saved):
    labelled = saved(x=THIRDS)
    for schema in (build(TABLE)[1], build(TABLE, categorical=["x"])[1]):
        np.testing.assert_array_equal(features(schema, labelled), features(schema, TABLE))

    study, schema = build(labelled)
    rows = features(schema, saved(pd.DataFrame({"x": [1, 2, 3, 4]}), x=THIRDS))
    np.testing.assert_array_equal(rows[:3], study.x[:3])


def test_variable_labels_are_kept_with_the_model(saved):
    schema = build(saved(titles={"x": "Tier", "y": "Pain, 0 to 10", "z": "Unused"}))[1]
    kept = codec.decode(codec.encode(schema), Schema, "schema").variable_labels
    assert kept == {"x": "Tier", "y": "Pain, 0 to 10"}


def test_sas_takes_its_labels_from_the_catalogue_beside_it(tmp_path, in_process, monkeypatch):
    # pyreadstat writes neither of SAS's own formats, so its transport file stands in.
    pyreadstat.write_xport(TABLE, tmp_path / "data.sas7bdat", variable_format={"x": "TIER8."})
    (tmp_path / "FORMATS.sas7bcat").touch()
    catalogue = SimpleNamespace(value_labels={"TIER": THIRDS})
    monkeypatch.setattr(pyreadstat, "read_sas7bdat", pyreadstat.read_xport)
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda *_, **__: (None, catalogue))

    assert read_table(tmp_path / "data.sas7bdat")["x"][:3].tolist() == ["low", "mid", "high"]


def test_a_reader_that_crashes_is_an_error(tmp_path, monkeypatch):
    (tmp_path / "data.sav").write_text("damaged")
    monkeypatch.setattr(pyreadstat, "read_sav", lambda *_, **__: os._exit(1))
    with pytest.raises(IteError, match=r"data.sav cannot be read: it is damaged.*crashed"):
        read_table(tmp_path / "data.sav")
