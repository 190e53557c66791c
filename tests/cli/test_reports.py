"""What `fit`, `report` and `demo` hand to a reader: titles, codebooks and the short view."""

import json
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest

import ite

pytestmark = pytest.mark.usefixtures("two_folds")
FIT = "fit trial.csv -t arm -y score -x all --model trees --set rounds=20"
CODEBOOK = (
    "column,label,unit,values\n"
    "arm,,,drug=the new pill; placebo=a dummy pill\n"
    "score,grip strength,kg,\n"
    "Age,age at entry,years,\n"
    "absent,not in the table,,\n"
)


def words(text):
    return " ".join(text.split())


def test_a_codebook_changes_the_words_and_never_the_data(command, trial):
    Path("book.csv").write_text(CODEBOOK)
    line = f"{FIT} --labels book.csv --title 'Pills & <grip>' -o m.ite --report r.html"
    summary = json.loads(command(f"{line} --json").out)
    page = Path("r.html").read_text()

    assert list(summary["arms"]) == ["drug"] and summary["labels"]["outcome"] == "score"
    assert summary["verdict"].startswith(
        f"The new pill adds {summary['arms']['drug']['ate']:.1f} kg"
    )
    assert "<h1>Pills &amp; &lt;grip&gt;</h1>" in page and "age at entry (years)" in page
    assert "placebo" not in page

    command("report m.ite -o again.html")
    assert Path("again.html").read_text() == page
    assert "compared with a dummy pill" in words(command("evaluate m.ite trial.csv").out)


def test_a_saved_model_can_be_renamed_alike_in_both_interfaces(command, trial):
    command(f"{FIT} -o m.ite")
    Path("book.toml").write_text('score = "grip strength (kg)"')
    command("report m.ite -o cli.html --title Pills --labels book.toml")
    model = ite.Estimator.load("m.ite")
    model.set_params(title="Pills", labels={"score": {"label": "grip strength", "unit": "kg"}})
    ite.write_report(model.summary(), "python.html")

    assert "kg to grip strength" in Path("cli.html").read_text()
    assert Path("cli.html").read_text() == Path("python.html").read_text()


@pytest.mark.parametrize("name", ["trial.dta", "trial.sav"])
def test_a_files_own_labels_are_used_unasked(command, trial, in_process, name):
    coded = trial.assign(arm=(trial.arm == "drug").astype(int))
    titles = {"arm": "Took the pill", "score": "grip strength (kg)", "age": "age at entry"}
    values = {"arm": {0: "usual care", 1: "the pill"}}
    if name.endswith("dta"):
        coded.to_stata(name, write_index=False, variable_labels=titles, value_labels=values)
    else:
        pyreadstat.write_sav(coded, name, column_labels=titles, variable_value_labels=values)
    out = words(command(FIT.replace("trial.csv", name)).out)

    assert "The pill adds" in out and "kg to grip strength" in out and "with age at entry" in out


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("book.csv", "a,b\n1,2\n", "needs the header 'column'"),
        ("book.csv", "column,label\nheight,Height\n", "describes none of the columns"),
        ("book.csv", "column,label\nage,A\nage,B\n", "describes 'age' twice"),
        ("book.csv", "column,values\narm,drug\n", "as 0=no; 1=yes"),
        ("book.json", '{"age": {"lable": "A"}}', "Did you mean 'label'"),
        ("book.toml", "age = ", "is malformed"),
    ],
)
def test_a_faulty_codebook_is_refused_and_nothing_is_written(command, trial, name, text, message):
    Path(name).write_text(text)

    assert message in words(command(f"{FIT} --labels {name} -o m.ite", 2).err)
    assert not Path("m.ite").exists()


def test_no_output_may_replace_the_codebook(command, trial):
    Path("book.csv").write_text(CODEBOOK)

    assert "would overwrite" in command(f"{FIT} --labels book.csv --scores book.csv", 2).err
    assert Path("book.csv").read_text() == CODEBOOK


def test_the_terminal_is_one_screen_and_the_rest_can_be_had_later(command, trial):
    short = command(f"{FIT} -o m.ite --scores scores.csv")
    full = command("report m.ite").out

    assert len(short.out.splitlines()) <= 24 and "--full" in short.err
    assert "Baseline characteristics" in full and full.endswith(short.out.split("\n\n")[-1])
    assert "Baseline characteristics" in command(f"{FIT} --full").out
    assert "interaction p" in command(f"{FIT} --by age:0").out
    average = ite.Estimator.load("m.ite").summary().arms["drug"].ate
    assert pd.read_csv("scores.csv")["ite_score"].mean() == pytest.approx(average)


def test_the_demo_reads_as_a_sentence_and_keeps_an_edited_codebook(command):
    out = words(command("demo --model trees").out)
    assert "Quitting smoking adds 3." in out and "qsmk" not in out and "wt82_71" not in out

    Path("ite-demo-labels.csv").write_text("column,label\nage,mine\n")
    assert "not the demo's own copy" in words(command("demo", 2).err)
    assert "mine" in Path("ite-demo-labels.csv").read_text()
