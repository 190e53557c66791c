"""No slip in a name, closed pipe, full disk or old console loses a file or a result."""

import io
import json
import os
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest

import ite
from ite.cli.app import main
from ite.core.report import page

pytestmark = pytest.mark.usefixtures("two_folds")
FIT = "fit trial.csv -t arm -y score -x all --model trees --set rounds=2"
SAVED = Path(__file__).parents[1] / "formats/1/trees.ite"
WRITERS = {
    "model": lambda model, path: model.save(path),
    "report": lambda model, path: ite.write_report(model.summary(), path),
}


@pytest.fixture(scope="module")
def model():
    return ite.Estimator.load(SAVED)


@pytest.fixture(autouse=True)
def no_plots(monkeypatch):
    monkeypatch.setattr(page, "as_svg", lambda *_, **__: "")


@pytest.fixture
def bystanders(tmp_path, trial):
    """Files of every kind, some under another kind's name."""
    for name in ("other.csv", "table.ite", "table.html", "table.toml", "notes"):
        trial.to_csv(tmp_path / name, index=False)
    trial.to_parquet(tmp_path / "parquet.ite")
    for name in ("old.ite", "model.csv", "model.html"):
        (tmp_path / name).write_bytes(SAVED.read_bytes())
    (tmp_path / "index.html").write_text("<html><body>Mine</body></html>")
    (tmp_path / "export.xls").write_text("<!DOCTYPE html><table></table>")
    (tmp_path / "pyproject.toml").write_text('[project]\nname = "mine"\n')
    (tmp_path / "link.html").symlink_to(tmp_path / "other.csv")
    return {path: path.read_bytes() for path in tmp_path.iterdir()}


@pytest.mark.parametrize(
    "line",
    [
        *(f"{FIT} -o {name}" for name in ("other.csv", "table.ite", "parquet.ite", "notes")),
        *(f"{FIT} --report {name}" for name in ("old.ite", "table.html", "model.html")),
        *(
            f"report old.ite -o {name}"
            for name in ("trial.csv", "export.xls", "link.html", "index.html")
        ),
        *(f"compose -o {name}" for name in ("other.csv", "table.toml", "pyproject.toml")),
        "evaluate old.ite trial.csv --report other.csv",
        "predict old.ite trial.csv -o model.csv",
        "tune trial.csv -t arm -y score -x all --model tarnet -o old.ite",
    ],
)
def test_a_file_of_another_kind_is_kept(command, bystanders, tmp_path, monkeypatch, line):
    monkeypatch.setattr("ite.cli.inputs.read_study", lambda *_: pytest.fail("It began to work."))

    assert f"{line.split()[-1]} exists and is not a" in command(line, 2).err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == bystanders


@pytest.mark.parametrize("kind", WRITERS)
def test_python_replaces_only_a_file_of_the_same_kind(model, bystanders, tmp_path, kind):
    with pytest.raises(ite.IteError, match=f"other.csv exists and is not a {kind}"):
        WRITERS[kind](model, tmp_path / "other.csv")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == bystanders

    path = tmp_path / "any.name"
    path.touch()
    WRITERS[kind](model, path)
    first = path.stat().st_ino
    WRITERS[kind](model, path)
    assert path.stat().st_ino != first


@pytest.mark.parametrize("name", ["spec.toml", "spec.txt"])
def test_a_spec_replaces_a_spec(command, name):
    Path("spec.toml").write_text(
        '# Mine, by hand,\n# with care, too\n[heads.y]\ntype = "per-arm"\n'
    )
    command(f"compose --reps 1 -o {name}")
    command(f"compose --reps 5 --balancer grl -o {name}")
    assert ite.Spec.from_toml(Path(name).read_text()) == ite.lookup("model", "snet+")


def run_with(monkeypatch, stream, line):
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:
        patch.setattr(sys, "stdout", stream)
        patch.setattr(sys, "stderr", stream)
        main(line.split())
    assert not stop.value.code


def test_files_are_written_though_nobody_reads_the_output(command, trial, monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w", buffering=1) as closed:
        run_with(monkeypatch, closed, f"{FIT} -o m.ite --report r.html")

    assert ite.Estimator.load("m.ite").summary().to_dict()["rows"] == 300
    assert Path("r.html").read_text("utf-8").rstrip().endswith("</html>")


def test_a_failed_save_is_named_and_costs_nothing_else(command, trial, monkeypatch):
    def fill_disk(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(zipfile.ZipFile, "writestr", fill_disk)
    result = command(f"{FIT} -o m.ite --report r.html --json", 2)

    assert json.loads(result.out)["rows"] == 300
    assert "Error: m.ite could not be written (No space left" in result.err
    assert sorted(path.name for path in Path().iterdir()) == ["r.html", "trial.csv"]


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_console_shows_what_it_cannot_encode_as_escapes(command, trial, monkeypatch, encoding):
    trial.replace("drug", "東京").to_csv("trial.csv", index=False)
    console = io.TextIOWrapper(io.BytesIO(), encoding=encoding)
    run_with(monkeypatch, console, f"{FIT} -o m.ite")
    command("predict m.ite trial.csv -o out.csv")

    assert rb"\u6771\u4eac" in console.buffer.getvalue().partition(b"rows used")[2]
    assert "outcome_東京" in pd.read_csv("out.csv")
