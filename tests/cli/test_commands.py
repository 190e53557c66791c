import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ite
from ite.cli.app import app
from ite.core.network.trainer import stepper

FIT = "fit trial.csv -t arm -y score -x all --higher-is-better"
QUICK = "--model tarnet --set epochs=15 --set mlp.widths=16 --set learning_rate=0.01"


def test_the_main_job_on_ihdp_beats_the_best_constant(command, benchmark_files):
    data = benchmark_files / "ihdp_1.csv"
    assert "grl -> propensity" in command("compose --reps 5 --balancer grl -o snet.toml").out
    command(f"fit {data} -t treatment -y outcome -x all --model snet.toml -o model.ite")
    command(f"predict model.ite {data} -o effects.csv")
    truth = pd.read_csv(benchmark_files / "ihdp_1.truth.csv").effect
    assert ite.metrics.pehe(pd.read_csv("effects.csv").effect, truth) < truth.std(ddof=0)


def test_fit_predict_evaluate_and_report_agree_with_python(command, trial):
    result = command(f"{FIT} {QUICK} --cost 2 --seed 3 -o model.ite --json")
    summary = json.loads(result.out)
    assert (summary["model"], summary["rows"], summary["control"]) == ("tarnet", 300, "placebo")
    drug = summary["arms"]["drug"]
    assert drug["ate_low"] < 2 + trial.age.mean() < drug["ate_high"]
    assert drug["heterogeneity_p"] < 0.001
    assert "covariate" in result.err

    command("predict model.ite trial.csv -o effects.csv")
    effects = pd.read_csv("effects.csv")
    pd.testing.assert_frame_equal(effects[trial.columns], trial)
    added = "effect effect_low effect_high outcome_placebo outcome_drug recommended"
    assert list(effects.columns[4:]) == added.split()
    assert (effects.recommended == np.where(effects.effect > 2, "drug", "placebo")).all()

    loaded = ite.Estimator.load("model.ite")
    X = trial[["age", "dose"]]
    refitted = ite.Estimator(**loaded.get_params()).fit(X, trial.score, treatment=trial.arm)
    for model in (loaded, refitted):
        np.testing.assert_allclose(model.effect(X), effects.effect, atol=1e-6)
        np.testing.assert_allclose(model.effect_interval(X)[0], effects.effect_low, atol=1e-6)
        assert (model.recommend(X) == effects.recommended).all()

    assert json.loads(command("evaluate model.ite trial.csv --json").out)["basis"] == "out_of_fold"
    command("report model.ite -o report.html")
    assert "--cost 2 --seed 3" in Path("report.html").read_text()


def test_three_arms_get_a_column_each(command, trial):
    trial.loc[::3, "arm"] = "diet"
    trial.to_csv("trial.csv", index=False)
    costs = "--cost diet=100,drug=0 --propensity diet=0.33,drug=0.33"
    command(f"{FIT} {QUICK} --control placebo {costs} -o model.ite")
    command("predict model.ite trial.csv -o effects.csv")
    effects = pd.read_csv("effects.csv")
    assert {"effect_diet", "effect_low_drug", "outcome_diet"} <= set(effects.columns)
    assert "diet" not in set(effects.recommended)


def test_a_single_split_says_what_is_missing(command, trial):
    assert "folds=5" in command(f"{FIT} {QUICK} --preset paper -o model.ite").out
    assert "no intervals" in command("predict model.ite trial.csv -o effects.csv").err
    effects = pd.read_csv("effects.csv")
    assert effects.effect.notna().all()
    assert effects.effect_low.isna().all()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit trial.csv -t amr -y score -x all", "Did you mean 'arm'? Known: age, dose"),
        ("fit absent.csv -t arm -y score -x all", "absent.csv"),
        ("fit empty.csv -t arm -y score -x all", "empty"),
        ("fit one.csv -t arm -y score -x all", "drug"),
        ("fit few.csv -t arm -y score -x all", "at least 10"),
        ("fit infinite.csv -t arm -y score -x all", "'dose'"),
        (f"{FIT} --control plasebo", "Did you mean 'placebo'"),
        (f"{FIT} --model snett", "Did you mean 'snet'"),
        (f"{FIT} --balancer gr", "Did you mean 'grl'"),
        (f"{FIT} --model snet --reps 3", "one or the other"),
        (f"{FIT} --reps 4", "1, 3 or 5"),
        (f"{FIT} --model snet --set epoch=3", "Did you mean 'epochs'"),
        (f"{FIT} --device cuda:99", "--device cpu"),
        (f"{FIT} --weight score", "both the weight and the outcome"),
        (f"{FIT} -x age,score", "Take it out of -x"),
        (f"{FIT} --by height", "Unknown covariate"),
        (f"{FIT} --cost lots", "or a column of them"),
        (f"{FIT} -o trial.csv", "would overwrite"),
        (f"{FIT} -o same --report same", "would overwrite"),
        (f"{FIT} -o absent/model.ite", "does not exist"),
        ("predict trial.csv trial.csv -o out.csv", "not a model file"),
        ("predict absent.ite trial.csv -o out.csv", "Cannot read the model"),
        ("show gril", "Did you mean 'grl'"),
        ("list part", "Known: representation"),
    ],
)
def test_a_mistake_is_one_message_before_any_training(command, trial, monkeypatch, line, message):
    monkeypatch.setattr(stepper.Stepper, "__call__", lambda *_: pytest.fail("It trained."))
    Path("empty.csv").touch()
    drug = trial.arm == "drug"
    trial[drug].to_csv("one.csv", index=False)
    trial[drug | (trial.index < 6)].to_csv("few.csv", index=False)
    trial.assign(dose=trial.dose.mask(trial.index == 7, np.inf)).to_csv("infinite.csv", index=False)
    result = command(line, 2)
    assert result.out == ""
    assert result.err.count("Error: ") == 1
    assert message in result.err.splitlines()[-1]


def test_an_interrupted_save_leaves_the_old_file(command, trial, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    Path("model.ite").write_text("the old model")
    monkeypatch.setattr(zipfile.ZipFile, "writestr", interrupt)
    command(f"{FIT} {QUICK} -o model.ite", 130)
    assert Path("model.ite").read_text() == "the old model"
    assert sorted(path.name for path in Path().iterdir()) == ["model.ite", "trial.csv"]


def test_everything_listed_can_be_shown(command):
    entries = json.loads(command("list --json").out)
    assert all(list(entry) == ["kind", "name", "package", "summary"] for entry in entries)
    for entry in entries:
        assert entry["summary"]
        assert entry["name"] in command(f"show {entry['name']}").out


def test_compose_prints_a_spec_that_can_be_piped(command):
    printed = command("compose --reps 5 --balancer grl").out
    assert ite.Spec.from_toml(printed) == ite.lookup("model", "snet+")


def test_every_command_has_an_example(command):
    for name in [each.name for each in app.registered_commands]:
        assert f"  ite {name}" in command(f"{name} --help").out


def test_help_imports_nothing_heavy():
    arguments = [sys.executable, "-X", "importtime", "-m", "ite", "--help"]
    result = subprocess.run(arguments, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "numpy", "pandas", "sklearn"}
