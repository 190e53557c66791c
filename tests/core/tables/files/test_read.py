"""A file as people save it gives the clean file's table, or a message with the cause."""

import csv
import gzip
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from saved_tables import write_packed, write_workbook

from ite.core import limits
from ite.core.errors import IteError
from ite.core.tables import ReadOptions, find_columns, read_table
from ite.core.tables.files import text as text_files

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
        CLEAN.replace("\n0", ",\n0").replace("dose,", "dose").rstrip() + ",\n",
        *(CLEAN.replace(",", mark) for mark in ";\t| "),
        COMMAS,
        COMMAS.replace(";", "\t"),
        COMMAS.replace("1200", "1.200"),
        COMMAS.replace("1200", "1\u00a0200"),
        "id,city,dose\n1,007,Zürich,1.5\n2,008,Lyon,-2\n5,009,Lyon,1200.25\n",
        '"id" "city" "dose"\n"a" "007" "Zürich" 1.5\n"b" "008" "Lyon" -2\n"c" "009" "Lyon" 1200.25',
    ],
)
def test_ordinary_variants_give_the_clean_table(tmp_path, text):
    assert_clean(read_table(saved(tmp_path, text)))


@pytest.mark.parametrize(
    ("content", "flag", "options"),
    [
        ("Trial export\n\n" + COMMAS, "--skip-rows 2", {"skip_rows": 2}),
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


@settings(derandomize=True, database=None, deadline=None, max_examples=40)
@given(
    st.sampled_from(",;\t|"),
    st.lists(st.lists(st.text("ab ,;|\t'\"\n", max_size=5), min_size=3, max_size=3), min_size=1),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_the_separator_is_found_whatever_the_cells_hold(tmp_path_factory, sep, rows, quoting):
    path, rows = tmp_path_factory.mktemp("text") / "t.csv", [[f"w{c}w" for c in r] for r in rows]
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=sep, quoting=quoting).writerows([HEADER, *rows])
    assert read_table(path).to_numpy().tolist() == rows


def test_the_flag_overrules_the_guess_of_a_separator(tmp_path):
    path = saved(tmp_path, "a;b;c,d\n1;2;3,4\n")
    assert list(read_table(path, ReadOptions(sep=","))) == ["a;b;c", "d"]


@pytest.mark.parametrize("name", ["data.xlsx", "data.xls", "data.ods"])
def test_merged_cells_hold_their_value(tmp_path, name):
    rows = [["Trial"], ["arm", "x", "z"], ["drug", 1, 5], [None, 2], [], ["none", 0], ["Notes"]]
    merges = [(0, 0, 0, 2), (2, 4, 0, 0), (2, 3, 2, 2), (5, 5, 1, 2), (6, 6, 0, 2)]
    write_workbook(tmp_path / name, rows, merges)

    with pytest.raises(IteError, match="--skip-rows 1"):
        read_table(tmp_path / name)
    frame = read_table(tmp_path / name, ReadOptions(skip_rows=1))
    assert frame[:3].to_numpy().tolist() == [["drug", 1, 5], ["drug", 2, 5], ["none", 0, 0]]
    assert frame.iloc[3].isna().tolist() == [False, True, True]


def test_a_spreadsheet_error_is_not_taken_for_a_gap(tmp_path):
    frame = read_table(workbook(tmp_path, data=[["a", "b"], [1.5, 1], ["#DIV/0!", 2]]))
    assert frame["a"].tolist() == ["1.5", "#DIV/0!"]


def test_a_folder_is_read_in_order_with_its_partitions(tmp_path):
    for number, dose in ((10, [0.5]), (2, [1])):
        (folder := tmp_path / f"site={number}").mkdir()
        pd.DataFrame({"dose": dose}).to_parquet(folder / "part.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert read_table(tmp_path).to_dict("list") == {"dose": [1, 0.5], "site": [2, 10]}

    pd.DataFrame({"dose": [1], "age": [2]}).to_parquet(folder / "other.parquet")
    with pytest.raises(IteError, match="only one has the column 'age'"):
        read_table(tmp_path)


def test_an_archive_must_hold_one_table(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "data.zip", "w") as archive:
        for name in ("in/a.csv", "README.txt", "__MACOSX/in/._a.csv"):
            archive.writestr(name, CLEAN if name == "in/a.csv" else "about")
    assert_clean(read_table(path))

    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("b.csv", CLEAN)
    with pytest.raises(IteError, match=r"one table, but has in/a.csv, README.txt, b.csv"):
        read_table(path)


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz", ".zip"])
def test_compressed_input_is_refused_before_a_row_is_parsed(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(limits, "MAX_UNCHECKED_SIZE", 1_000_000)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    path = tmp_path / f"a.csv{suffix}"
    write_packed(path, b"not,a,table\n" + b"0\n" * 1_100_000)

    with pytest.raises(IteError, match="too large: it unpacks to 1,048,576 bytes or more"):
        read_table(path)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["a.parquet", "a.feather"])
def test_a_small_file_of_very_many_rows_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "MAX_UNCHECKED_SIZE", 1000)
    table = pa.table({"a": np.zeros(4_000_000, dtype=bool)})
    write = pyarrow.parquet.write_table if name == "a.parquet" else pyarrow.feather.write_feather
    write(table, tmp_path / name, compression="zstd")
    with pytest.raises(IteError, match="4,000,000 rows"):
        read_table(tmp_path / name)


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
        ("a.csv", "id,b\n1,2.5,3\n2,2.5,4\n", "Row 2 .* has 3 cells"),
        ("a.csv", "dose\n1,5\n2,5\n", "begins with 'dose'"),
        pytest.param("a.csv", "a,b\n1," + "x" * 3_000_000, "over a megabyte", id="long row"),
        ("a.jsonl", '{"a": 1}\n[2]\n', "Line 2 .* not a JSON object"),
        ("a.csv.xz", CLEAN, "damaged, or of another kind"),
        ("a.feather", CLEAN, "damaged, or of another kind"),
        ("a.ods", CLEAN, "damaged, or of another kind"),
        ("a.xls", CLEAN, "damaged, or of another kind"),
        ("a.parquet", CLEAN, "damaged, or of another kind"),
        ("a.xlsx", CLEAN, "damaged, or of another kind"),
        ("a.dta", CLEAN, "damaged, or of another kind"),
        ("a.rds", CLEAN, "Save it as one of .csv"),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, name, content, cause):
    with pytest.raises(IteError, match=cause):
        read_table(saved(tmp_path, content, name))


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


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz"])
def test_too_many_columns_are_refused(tmp_path, name):
    line = ",".join(f"c{i}" for i in range(limits.MAX_COLUMNS + 1)).encode() + b"\n"
    with pytest.raises(IteError, match="the limit is 5,000"):
        read_table(saved(tmp_path, line * 2 if name == "a.csv" else gzip.compress(line * 2), name))


def test_a_workbook_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 1000)
    with pytest.raises(IteError, match="too large"):
        read_table(workbook(tmp_path, data=[HEADER, *ROWS]))


def test_a_stray_cell_in_the_far_corner_is_named(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(IteError, match="stray cell"):
        read_table(tmp_path / "a.xlsx")


def test_gaps_are_missing_but_none_is_a_label(tmp_path):
    frame = read_table(saved(tmp_path, "x,arm\n1.5,None\nNA,drug\n,None\n.,drug\n"))
    np.testing.assert_array_equal(frame["x"], [1.5, np.nan, np.nan, np.nan])
    assert frame["arm"].tolist() == ["None", "drug", "None", "drug"]


def test_long_integers_with_gaps_stay_apart(tmp_path):
    frame = read_table(saved(tmp_path, "k,x\n9007199254740993,1\n,2\n9007199254740992,3\n"))
    assert frame["k"].dropna().tolist() == [9007199254740993, 9007199254740992]


def test_a_type_that_changes_late_in_the_file_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "_CHUNK_BLOCKS", 1)
    frame = read_table(saved(tmp_path, "code,x\n" + "1.50,1\n" * 200_000 + "A7,2.5\n"))
    assert frame["code"].iloc[[0, -1]].tolist() == ["1.50", "A7"]
    assert frame["x"].sum() == 200_002.5


def test_columns_are_found_in_any_case_unless_that_is_ambiguous():
    frame = pd.DataFrame(columns=["Age", "dose", "Dose"])
    assert find_columns(frame, [" AGE", "Dose"]) == ["Age", "Dose"]
    with pytest.raises(IteError, match="Unknown column 'DOSE'"):
        find_columns(frame, ["DOSE"])
