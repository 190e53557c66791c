"""A file as people save it gives the clean file's table, or a message with the cause."""

import gzip
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from ite.core import limits
from ite.core.errors import IteError
from ite.core.tables import ReadOptions, find_columns, read_table, sources

CLEAN = "id,city,dose\n007,Zürich,1.5\n008,Lyon,-2\n009,Lyon,1200.25\n"
ROWS = [["007", "Zürich", 1.5], ["008", "Lyon", -2], ["009", "Lyon", 1200.25]]
HEADER = ["id", "city", "dose"]
SEMICOLONS = CLEAN.replace(",", ";")
COMMAS = SEMICOLONS.replace(".", ",")


def saved(folder: Path, content: str | bytes, name: str = "data.csv") -> Path:
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def workbook(folder: Path, **sheets: list) -> Path:
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(folder / "data.xlsx")
    return folder / "data.xlsx"


def assert_clean(frame: pd.DataFrame) -> None:
    assert list(frame.columns) == HEADER
    assert frame.to_numpy().tolist() == ROWS


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        "\n\n" + CLEAN + "\n,,\n,,\n",
        CLEAN.replace("\n008", "\n  \n,,\n008"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("id,city,dose", '"id ", city,"dose"'),
        CLEAN.replace("1.5", " 15e-1"),
        CLEAN.replace("1200.25", '"1,200.25"'),
    ],
)
def test_ordinary_variants_give_the_clean_table(tmp_path, text):
    assert_clean(read_table(saved(tmp_path, text)))


@pytest.mark.parametrize(
    ("content", "flag", "options"),
    [
        (SEMICOLONS, "--sep ';'", {"sep": ";"}),
        (CLEAN.replace(",", "\t"), "--sep tab", {"sep": "tab"}),
        (COMMAS, "--decimal ','", {"sep": ";", "decimal": ","}),
        (COMMAS.replace("1200", "1.200"), "--decimal ','", {"sep": ";", "decimal": ","}),
        ("Trial export\n\n" + CLEAN, "--skip-rows 2", {"skip_rows": 2}),
        ("Trial export,,\n" + CLEAN, "--skip-rows 1", {"skip_rows": 1}),
        (CLEAN.encode("cp1252"), "--encoding cp1252", {"encoding": "cp1252"}),
        (CLEAN.encode("utf-16"), "--encoding utf-16", {"encoding": "utf-16"}),
    ],
)
def test_the_flag_that_an_error_names_gives_the_clean_table(tmp_path, content, flag, options):
    path = saved(tmp_path, content)
    with pytest.raises(IteError, match=flag):
        read_table(path)
    assert_clean(read_table(path, ReadOptions(**options)))


def test_every_format_gives_the_same_table(tmp_path):
    frame = pd.DataFrame(ROWS, columns=HEADER)
    frame.to_parquet(tmp_path / "data.parquet")
    frame.to_stata(tmp_path / "data.dta", write_index=False, version=118)
    workbook(tmp_path, data=[HEADER, *ROWS])
    saved(tmp_path, CLEAN.replace(",", "\t"), "DATA.TSV")
    saved(tmp_path, gzip.compress(CLEAN.encode()), "data.csv.gz")

    paths = list(tmp_path.iterdir())
    assert len(paths) == 5
    for path in paths:
        assert_clean(read_table(path))


def test_a_workbook_asks_for_its_sheet_and_its_header(tmp_path):
    path = workbook(tmp_path, notes=[["Read me"]], data=[["Trial"], [], HEADER, *ROWS])
    with pytest.raises(IteError, match=r"notes, data.*--sheet"):
        read_table(path)
    with pytest.raises(IteError, match="Did you mean 'data'"):
        read_table(path, ReadOptions(sheet="Data"))
    with pytest.raises(IteError, match="--skip-rows 2"):
        read_table(path, ReadOptions(sheet="data"))
    assert_clean(read_table(path, ReadOptions(sheet="data", skip_rows=2)))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "no rows"),
        ("a.csv", "a,b\n", "no rows"),
        ("a.csv", "a,b\n1,2\n3,4\n5,6,7\n", "Row 4 .* has 3 cells"),
        ("a.csv", "a,b\n1,2\n3,4\n5\n", "Row 4 .* has 1 cells"),
        ("a.csv", 'a,b\n1,2\n3,"x\n5,6\n7,8\n', "never closed"),
        ("a.csv", "a,b,a \n1,2,3\n", "2 columns .* are named 'a'"),
        ("a.parquet", CLEAN, "damaged, or of another kind"),
        ("a.xlsx", CLEAN, "damaged, or of another kind"),
        ("a.dta", CLEAN, "damaged, or of another kind"),
        ("a.sav", CLEAN, "Save it as .csv"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, name, content, cause):
    with pytest.raises(IteError, match=cause):
        read_table(saved(tmp_path, content, name))


def test_stata_labels_are_categories_unless_they_repeat(tmp_path):
    def read(labels):
        frame = pd.DataFrame({"arm": [0, 1]})
        frame.to_stata(tmp_path / "a.dta", write_index=False, value_labels={"arm": labels})
        return read_table(tmp_path / "a.dta")["arm"].tolist()

    assert read({0: "placebo", 1: "drug"}) == ["placebo", "drug"]
    with pytest.raises(IteError, match="'arm' gives one label to several values"):
        read({0: "drug", 1: "drug"})


def test_a_path_that_is_no_file_is_named(tmp_path):
    with pytest.raises(IteError, match="does not exist"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(IteError, match="not an ordinary file"):
        read_table(tmp_path)


@pytest.mark.parametrize(
    "options",
    [{"sep": ";;"}, {"decimal": "'"}, {"encoding": "x"}, {"skip_rows": -1}, {"date_order": "ymd"}],
)
def test_impossible_options_are_refused(options):
    with pytest.raises(IteError, match=next(iter(options)).replace("_", "-")):
        ReadOptions(**options)


def test_too_many_columns_are_refused(tmp_path):
    line = ",".join(f"c{i}" for i in range(limits.MAX_COLUMNS + 1)) + "\n"
    with pytest.raises(IteError, match="the limit is 5,000"):
        read_table(saved(tmp_path, line * 2))


def test_a_workbook_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 1000)
    with pytest.raises(IteError, match="too large"):
        read_table(workbook(tmp_path, data=[HEADER, *ROWS]))


def test_gaps_are_missing_but_none_is_a_label(tmp_path):
    frame = read_table(saved(tmp_path, "x,arm\n1.5,None\nNA,drug\n,None\n.,drug\n"))
    np.testing.assert_array_equal(frame["x"], [1.5, np.nan, np.nan, np.nan])
    assert frame["arm"].tolist() == ["None", "drug", "None", "drug"]


def test_long_integers_with_gaps_stay_apart(tmp_path):
    frame = read_table(saved(tmp_path, "k,x\n9007199254740993,1\n,2\n9007199254740992,3\n"))
    assert frame["k"].dropna().tolist() == [9007199254740993, 9007199254740992]


def test_a_type_that_changes_late_in_the_file_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_CHUNK_BYTES", 1)
    frame = read_table(saved(tmp_path, "code,x\n" + "1.50,1\n" * 200_000 + "A7,2.5\n"))
    assert frame["code"].iloc[[0, -1]].tolist() == ["1.50", "A7"]
    assert frame["x"].sum() == 200_002.5


def test_a_decimal_point_among_decimal_commas_is_refused(tmp_path):
    path = saved(tmp_path, "a;b\n1,5;x\n2.5;y\n")
    with pytest.raises(IteError, match=r"'2\.5', with a decimal point"):
        read_table(path, ReadOptions(sep=";", decimal=","))


def test_columns_are_found_in_any_case_unless_that_is_ambiguous():
    frame = pd.DataFrame(columns=["Age", "dose", "Dose"])
    assert find_columns(frame, [" AGE", "Dose"]) == ["Age", "Dose"]
    with pytest.raises(IteError, match="Unknown column 'DOSE'"):
        find_columns(frame, ["DOSE"])
