"""Files on which a library's default differs from what the file means."""

import datetime
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pyarrow.parquet
import pyreadstat
import pytest
from known_effects import build_study, features
from saved_tables import write_workbook

from ite.core.errors import IteError, IteWarning
from ite.core.tables import ReadOptions, extend_table, read_table
from ite.core.tables.cells import days, numbers
from ite.core.tables.files import columnar

TABLE = pd.DataFrame({"a": np.arange(400.0), "b": 1.5, "c": "abc"})


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch, in_process):
    monkeypatch.chdir(tmp_path)


def copied(source, target="out.csv"):
    extend_table(source, target, ReadOptions(), lambda frame: {"effect": np.ones(len(frame))})
    return Path(target)


def lines(source):
    return copied(source).read_text().splitlines()


@pytest.mark.parametrize(
    ("kind", "name", "shown"),
    [("sav", "a.sav", "TIME8"), ("sav", "a.sav", "DTIME11"), ("xport", "a.xpt", "TIME8.")],
)
def test_a_duration_keeps_its_days(kind, name, shown):
    day = datetime.date(2020, 1, 2)
    table = pd.DataFrame({"stay": np.array([6, 30, 54, np.nan, -3]) * 3600, "day": day})
    getattr(pyreadstat, f"write_{kind}")(table, name, variable_format={"stay": shown})

    for path in (name, copied(name), copied(name, "out.parquet")):
        np.testing.assert_allclose(numbers(read_table(path)["stay"]) * 24, [6, 30, 54, np.nan, -3])
    assert read_table(name)["day"][1] == day


def test_an_opendocument_duration_keeps_its_days():
    write_workbook(
        Path("a.ods"), [["stay"], *([datetime.timedelta(hours=h)] for h in (6, 30, 540))]
    )
    assert (numbers(read_table("a.ods")["stay"]) * 24).tolist() == [6, 30, 540]


@pytest.mark.parametrize("recorded", [b"A1", b"A1:XFD1048576"])
def test_the_size_that_a_workbook_records_is_not_trusted(recorded):
    write_workbook(Path("a.xlsx"), [[], [None, "a", "b"], [None, 1], [], [None, 2, "#DIV/0!"]])
    with zipfile.ZipFile("a.xlsx") as old, zipfile.ZipFile("b.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb'(?<=dimension ref=")[^"]*', recorded, old.read(name)))
    assert read_table("b.xlsx").fillna("").to_dict("list") == {"a": [1, 2], "b": ["", "#DIV/0!"]}


def test_a_folder_from_polars_is_read_beside_its_description():
    table = {"site": ["a b/c", "z", None], "wave": [1, 2, 3], "x": [0.5, 1.5, 2.5]}
    polars.DataFrame(table).write_parquet("data", partition_by=["wave", "site"])
    Path("data/README.md").write_text("About")
    frame = read_table("data")
    assert frame.astype(object).where(frame.notna(), None).to_dict("list") == table


def test_no_part_of_a_folder_is_skipped():
    Path("data/site=a%20b").mkdir(parents=True)
    Path("data/site=__HIVE_DEFAULT_PARTITION__").mkdir()
    TABLE[:1].to_parquet("data/site=a%20b/000000_0")
    TABLE[1:2].to_parquet(last := Path("data/site=__HIVE_DEFAULT_PARTITION__/0.parquet"))
    assert lines("data") == ["a,b,c,site,effect", "1,1.5,abc,,1", "0,1.5,abc,a b,1"]

    last.write_text("cut short")
    with pytest.raises(IteError, match="damaged"):
        read_table("data")


def test_partitions_01_and_1_stay_apart():
    for site in ("01", "1"):
        Path(f"data/site={site}").mkdir(parents=True)
        pd.DataFrame({"t": [0, 1] * 10, "y": range(20)}).to_parquet(f"data/site={site}/0.parquet")
    frame = read_table("data")
    study, schema, _ = build_study(frame[["site"]], frame["y"], treatment=frame["t"])

    assert schema.covariates[0].levels == ("01", "1")
    assert study.x[0] != study.x[-1]
    np.testing.assert_array_equal(
        features(schema, pd.DataFrame({"site": ["01", 1]})), study.x[[0, -1]]
    )
    assert [line.split(",")[2] for line in lines("data")[1::20]] == ["01", "1"]


@pytest.mark.parametrize("name", ["a.parquet", "a.feather"])
def test_an_index_that_is_a_named_range_is_a_column(name, monkeypatch):
    monkeypatch.setattr(columnar, "_CHUNK_CELLS", 2)
    frame = pd.DataFrame({"x": [7, 8, 9]}, index=pd.RangeIndex(101, 107, 2, name="patient"))
    getattr(frame, f"to_{name[2:]}")(name)

    assert lines(name) == ["x,patient,effect", "7,101,1", "8,103,1", "9,105,1"]
    written = pd.read_parquet(copied(name, "out.parquet"))
    pd.testing.assert_frame_equal(written, frame.assign(effect=1.0), check_index_type="equiv")


def test_a_range_that_no_longer_fits_the_rows_is_left_out():
    table = pa.Table.from_pandas(TABLE.rename_axis("patient"))
    pyarrow.parquet.write_table(table.slice(5), "a.parquet")
    assert list(read_table("a.parquet")) == ["a", "b", "c"]


def test_sparks_timestamps_reach_the_year_9999():
    table = pa.table({"until": [datetime.datetime(9999, 12, 31), datetime.datetime(2020, 1, 2, 3)]})
    pyarrow.parquet.write_table(
        table, "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False
    )
    assert lines("a.parquet")[1:] == ["9999-12-31 00:00:00,1", "2020-01-02 03:00:00,1"]
    assert pyarrow.parquet.read_table(copied("a.parquet", "out.parquet"))["until"] == table["until"]


@pytest.mark.parametrize("name", ["a.parquet", "a.feather"])
def test_periods_and_intervals_keep_their_meaning(name):
    month = pd.PeriodIndex(["2000-01", None], freq="M")
    frame = pd.DataFrame({"month": month, "band": pd.interval_range(0, 2)})
    getattr(frame, f"to_{name[2:]}")(name)

    assert lines(name)[1:] == ['2000-01,"(0, 1]",1', ',"(1, 2]",1']
    assert read_table(copied(name, "out.xlsx"))["month"][1] == "2000-01"
    pd.testing.assert_frame_equal(pd.read_parquet(copied(name, "out.parquet"))[[*frame]], frame)
    assert days(read_table(name)["month"])[0][0] == 30 * 365 + 7


def transport(table, name, version):
    pyreadstat.write_xport(table, "a.xpt", table_name=name, file_format_version=version)
    return Path("a.xpt").read_bytes()


# Rows are 19 bytes, and lines 80. Only version 8 shows a cut at the end of both.
@pytest.mark.parametrize(
    ("version", "lost"), [(5, 4003), (5, 4000), (5, 19 * 200), (8, 4003), (8, 19 * 80)]
)
def test_a_transport_file_that_is_cut_short_is_refused(version, lost):
    Path("a.xpt").write_bytes(transport(TABLE, "ADSL", version)[:-lost])
    with pytest.raises(IteError, match=r"damaged.*cut short"):
        read_table("a.xpt")


@pytest.mark.parametrize("version", [5, 8])
def test_a_transport_file_of_two_data_sets_asks_which(version):
    sets = {"ADSL": TABLE[:7], "ADTTE_01": TABLE[7:10][["c", "a"]]}
    first, second = (transport(table, name, version) for name, table in sets.items())
    Path("a.xpt").write_bytes(first + second[240:])

    with pytest.raises(
        IteError, match=r"several data sets: ADSL, ADTTE_01. Choose one with --sheet"
    ):
        read_table("a.xpt")
    for name, table in sets.items():
        assert read_table("a.xpt", ReadOptions(sheet=name)).to_dict("list") == table.to_dict("list")

    Path("a.xpt").write_bytes(first + first)
    assert len(read_table("a.xpt", ReadOptions(sheet="ADSL"))) == 7
    with pytest.raises(IteError, match=r"ADSL, ADSL\.2"):
        read_table("a.xpt")


def test_a_catalogue_that_cannot_be_read_is_named():
    transport(TABLE, "ADSL", 5)
    Path("formats.sas7bcat").write_text("damaged")
    with pytest.raises(IteError, match=r"^formats.sas7bcat, the catalogue .* beside a.xpt"):
        read_table("a.xpt")


@pytest.mark.parametrize(("version", "encoding"), [(114, "cp1251"), (117, "utf-8")])
def test_the_flag_decodes_the_text_of_stata_13_and_earlier(version, encoding):
    def stored(text):
        return text.encode(encoding).decode("latin-1")

    day = pd.Timestamp("2020-03-01")
    table = pd.DataFrame({"city": [stored("Омск"), ""], "t": [0, 1], "month": day})
    table.to_stata(
        "a.dta",
        version=version,
        write_index=False,
        convert_dates={"month": "tm"},
        variable_labels={"city": stored("Город")},
    )
    frame = read_table("a.dta", ReadOptions(encoding=encoding))

    assert frame.to_numpy().tolist() == [["Омск", 0, day], ["", 1, day]]
    assert [notes.variable_labels for notes in frame.attrs.values()] == [{"city": "Город"}]


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252", "iso8859_15", "mac_roman", "utf_8"])
def test_the_flag_decodes_a_sav_by_any_of_pythons_names(encoding):
    pyreadstat.write_sav(pd.DataFrame({"city": ["Z-rich!"]}), path := Path("a.sav"))
    path.write_bytes(path.read_bytes().replace(b"Z-rich!", "Zürich".encode(encoding).ljust(7)))
    assert read_table(path, ReadOptions(encoding=encoding))["city"].tolist() == ["Zürich"]


def test_autocorrected_quotes_and_dashes_make_no_new_level():
    cells = ["St John's", "St John\u2019s", "18-24", "18\u201324"]
    frame = pd.DataFrame({"x": cells * 10, "t": [0] * 20 + [1] * 20, "y": range(40)})
    with pytest.warns(IteWarning, match="read as one"):
        study, schema, _ = build_study(frame[["x"]], frame["y"], treatment=frame["t"])
    assert schema.covariates[0].levels == ("18-24", "St John's")
    assert study.x[:4, 0].tolist() == [1, 1, 0, 0]


@pytest.mark.parametrize("indent", [None, 2])
def test_an_array_of_records_is_a_table(indent):
    records = [{"x": 1.5, "city": "a\u2028b"}, {"x": "NA", "city": "Lyon"}]
    Path("a.json").write_text(json.dumps(records, indent=indent, ensure_ascii=False), "utf-8-sig")
    expected = pd.DataFrame(records).assign(x=[1.5, np.nan]).set_axis([1, 2])
    pd.testing.assert_frame_equal(read_table("a.json"), expected)

    Path("a.json").write_text("[{}, [1, 2]]")
    with pytest.raises(IteError, match=r"Item 2 of a.json is not a JSON object"):
        read_table("a.json")


@pytest.mark.parametrize("orient", ["columns", "split", "table"])
def test_json_that_is_not_rows_is_told_how_to_become_so(tmp_path, orient):
    pd.DataFrame({"t": [0, 1], "y": [2, 3]}).to_json(tmp_path / "a.json", orient=orient)
    with pytest.raises(IteError, match="orient='records'"):
        read_table(tmp_path / "a.json")
