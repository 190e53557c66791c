"""A table is replaced only if `ite` wrote it, or with --force; and no draft is left behind."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from ite.core import files
from ite.core.bench import runner
from ite.core.result import Result
from ite.core.tables import read_table, write_table
from ite.core.tables.files import write

pytestmark = pytest.mark.usefixtures("two_folds")
SAVED = Path(__file__).parents[1] / "formats/1"
PREDICT = f"predict {SAVED}/trees.ite {SAVED}/rows.csv -o"
FIT = "-t arm -y score -x age --model trees --set rounds=2"
BENCH = "bench synthetic --model trees --set rounds=2 --rows 200 --runs 1 --jobs 1 -o ."


def assert_kept(command, line, name):
    before = {path: path.read_bytes() for path in Path().iterdir() if path.is_file()}
    error = command(line, 2).err
    assert f"{name} exists" in error and "--force" in error
    assert {path: path.read_bytes() for path in before} == before


@pytest.fixture
def rounding_disk(monkeypatch):
    utime = os.utime
    monkeypatch.setattr(os, "utime", lambda path, *_, **__: utime(path, (1e9, 1e9)))


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet", ".xlsx"])
def test_predict_replaces_its_own_table_and_no_other(command, trial, suffix):
    command(f"{PREDICT} out{suffix}")
    command(f"{PREDICT} out{suffix}")
    shutil.copy2(f"out{suffix}", f"copy{suffix}")
    assert_kept(command, f"{PREDICT} copy{suffix}", f"copy{suffix}")

    write_table(trial.assign(effect=1), f"mine{suffix}")
    shutil.copyfile(f"mine{suffix}", f"out{suffix}")
    assert_kept(command, f"{PREDICT} out{suffix}", f"out{suffix}")
    command(f"{PREDICT} out{suffix} --force")
    assert "recommended" in read_table(f"out{suffix}")


def test_an_output_with_one_letter_changed_is_the_users(command):
    command(f"{PREDICT} out.csv")
    Path("out.csv").write_bytes(Path("out.csv").read_bytes().replace(b"age", b"Age"))
    assert_kept(command, f"{PREDICT} out.csv", "out.csv")


def test_an_output_that_a_model_was_fitted_on_is_the_users(command, trial):
    write_table(trial, "out.csv")
    command(f"fit out.csv {FIT}")
    assert_kept(command, f"{PREDICT} out.csv", "out.csv")


@pytest.mark.parametrize(
    ("line", "name"),
    [
        (f"{PREDICT} train.csv", "train.csv"),
        (f"fit trial.csv {FIT} --scores train.csv", "train.csv"),
        (f"evaluate {SAVED}/trees.ite trial.csv --scores train.csv", "train.csv"),
        (BENCH, "runs.csv"),
        (BENCH, "results.tex"),
        ("demo", "ite-demo-effects.csv"),
    ],
)
def test_every_command_refuses_before_any_work(command, trial, monkeypatch, line, name):
    def work(*_, **__):
        raise MemoryError

    for owner, step in ((runner, "run_contests"), (Result, "load")):
        monkeypatch.setattr(owner, step, work)
    monkeypatch.setattr("ite.cli.inputs.read_study", work)
    shutil.copyfile("trial.csv", name)

    assert_kept(command, line, name)
    assert "out of memory" in command(f"{line} --force", 2).err


def test_force_replaces_neither_an_input_nor_a_model(command, trial):
    shutil.copyfile(SAVED / "trees.ite", "model.csv")
    assert "also uses" in command("predict model.csv trial.csv -o trial.csv --force", 2).err
    assert "not a table" in command(f"{PREDICT} model.csv --force", 2).err


@pytest.mark.parametrize(
    "line", [f"{PREDICT} o.xlsx", f"fit trial.csv {FIT} --scores s.csv", BENCH]
)
def test_on_a_disk_that_rounds_times_the_columns_decide(command, trial, rounding_disk, line):
    assert not files.keeps_stamps(Path())
    command(line)
    command(line)
    trial.assign(effect=1).to_csv("mine.csv")
    assert_kept(command, f"{PREDICT} mine.csv", "mine.csv")


@pytest.mark.parametrize(
    ("name", "handler", "left"),
    [
        ("SIGTERM", signal.SIG_DFL, []),
        ("SIGHUP", signal.SIG_DFL, []),
        ("SIGHUP", signal.SIG_IGN, ["out.csv"]),
    ],
)
def test_a_signal_leaves_no_draft_and_nohup_holds(command, monkeypatch, name, handler, left):
    stop, write_text = signal.Signals[name], write._write_text

    def interrupted(*arguments):
        write_text(*arguments)
        assert signal.getsignal(stop) != signal.SIG_DFL  # Which would end the tests.
        signal.raise_signal(stop)

    monkeypatch.setattr(write, "_write_text", interrupted)
    previous = signal.signal(stop, handler)
    try:
        command(f"{PREDICT} out.csv", 0 if left else 130)
        assert signal.getsignal(stop) == handler
    finally:
        signal.signal(stop, previous)
    assert os.listdir() == left
