"""Output keeps the user's cells, runs no formula and clobbers nothing."""

import csv
from codecs import BOM_UTF8

import openpyxl
import pandas as pd
import pytest

from ite.core.errors import IteError, IteWarning
from ite.core.tables import ReadOptions, extend_table, write_table
from ite.core.tables.files import text as text_files
from ite.core.tables.files import write

TEXT = 'id,name,dose\n007,"Smith, ""J""",1.50\n,,\n008,NA,-2\n'
FORMULAS = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", " =A1"]


def doubled(frame):
    return {"effect": 2 * frame["dose"].to_numpy(dtype=float)}


def extend(folder, text, name, compute=doubled, **options):
    (folder / "in.csv").write_text(text)
    extend_table(folder / "in.csv", folder / name, ReadOptions(**options), compute)
    return folder / name


def test_text_output_is_the_input_with_a_column_added(tmp_path):
    expected = 'id,name,dose,effect\n007,"Smith, ""J""",1.50,3\n,,,\n008,NA,-2,-4\n'
    assert extend(tmp_path, TEXT, "out.csv").read_text() == expected


def test_text_output_keeps_the_separator_and_the_decimal_mark(tmp_path):
    path = extend(tmp_path, "id;dose\n01;1,25\n02;3\n", "out.csv", sep=";", decimal=",")
    assert path.read_text() == "id;dose;effect\n01;1,25;2,5\n02;3;6\n"


@pytest.mark.parametrize(
    ("encoding", "start"), [("utf-8", b"id"), ("utf-8-sig", BOM_UTF8), ("utf-16", BOM_UTF8)]
)
def test_text_output_keeps_a_byte_order_mark(tmp_path, encoding, start):
    (tmp_path / "in.csv").write_text("id;dose\né;1,25\n", encoding)
    options = ReadOptions(encoding="utf-16" if encoding == "utf-16" else None)
    extend_table(tmp_path / "in.csv", tmp_path / "out.csv", options, doubled)
    assert (tmp_path / "out.csv").read_bytes().startswith(start)
    assert (tmp_path / "out.csv").read_text("utf-8-sig") == "id;dose;effect\né;1,25;2,5\n"


def test_repeated_names_and_row_names_are_kept(tmp_path):
    text = '"n","dose","n"\n"r1","a",1,"b"\n'
    assert extend(tmp_path, text, "o.csv").read_text() == "row.names,n,dose,n,effect\nr1,a,1,b,2\n"
    written = pd.read_parquet(extend(tmp_path, text, "o.parquet"))
    assert written[["n", "n.1"]].to_numpy().tolist() == [["a", "b"]]


def test_output_does_not_go_into_the_folder_that_is_read(tmp_path):
    pd.DataFrame({"dose": [1]}).to_parquet(tmp_path / "part.parquet")
    with pytest.raises(IteError, match="would become part of the table"):
        extend_table(tmp_path, tmp_path / "part.parquet", ReadOptions(), doubled)


@pytest.mark.parametrize("name", ["out.parquet", "out.xlsx"])
def test_typed_output_has_numbers_as_numbers_and_codes_as_text(tmp_path, name):
    path = extend(tmp_path, TEXT, name)
    if name.endswith("xlsx"):
        rows = [list(row) for row in openpyxl.load_workbook(path).active.values][1:]
    else:
        rows = pd.read_parquet(path).to_numpy().tolist()
    assert rows[::2] == [["007", 'Smith, "J"', 1.5, 3], ["008", "NA", -2, -4]]


def test_a_long_file_is_streamed_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr(text_files, "_CHUNK_BLOCKS", 1)
    sizes = []

    def compute(frame):
        sizes.append(len(frame))
        return doubled(frame)

    text = "dose,code\n" + "".join(f"{i},1\n" for i in range(200_000)) + "0.5,A\n"
    result = pd.read_parquet(extend(tmp_path, text, "out.parquet", compute))
    assert len(sizes) > 1
    assert result["effect"].tolist() == [*range(0, 400_000, 2), 1]
    assert result["code"].iloc[[0, -1]].tolist() == ["1", "A"]


def test_no_text_cell_starts_a_formula(tmp_path):
    frame = pd.DataFrame({"=name": [*FORMULAS, "-1.5", "+44 20"]})
    with pytest.warns(IteWarning, match="6 cells"):
        write_table(frame, tmp_path / "out.csv")
    cells = [row[0] for row in csv.reader((tmp_path / "out.csv").read_text().splitlines())]
    assert cells == ["'=name", *(f"'{cell}" for cell in FORMULAS), "-1.5", "+44 20"]


def test_a_workbook_holds_formulas_as_text(tmp_path):
    write_table(pd.DataFrame({"=name": FORMULAS}), tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [(c.value, c.data_type) for c in cells] == [(t, "s") for t in ["=name", *FORMULAS]]


@pytest.mark.parametrize(
    ("text", "name", "cause"),
    [
        (TEXT, "in.csv", "would overwrite"),
        ("dose,Effect\n1,2\n", "out.csv", "already has a column 'Effect'"),
        (TEXT, "out.json", "no format"),
        (TEXT, "absent/out.csv", "does not exist"),
    ],
)
def test_a_refusal_leaves_only_the_input(tmp_path, text, name, cause):
    with pytest.raises(IteError, match=cause):
        extend(tmp_path, text, name)
    assert [path.read_text() for path in tmp_path.iterdir()] == [text]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx"])
def test_a_late_failure_keeps_the_earlier_output(tmp_path, monkeypatch, name):
    monkeypatch.setattr(text_files, "_CHUNK_BLOCKS", 1)
    (tmp_path / name).write_text("earlier")
    with pytest.raises(IteError, match="3 cells"):
        extend(tmp_path, "id,dose\n" + "abcdefghijklmnopq,1\n" * 200_000 + "a,1,2\n", name)
    assert {path.name for path in tmp_path.iterdir()} == {"in.csv", name}
    assert (tmp_path / name).read_text() == "earlier"


def test_more_rows_than_a_sheet_holds_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(write, "_EXCEL_ROWS", 2)
    with pytest.raises(IteError, match="A sheet holds 2 rows"):
        extend(tmp_path, TEXT, "out.xlsx")
