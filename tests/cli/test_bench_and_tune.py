import json
from importlib import import_module
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import ite
from ite.core import registry
from ite.core.bench import runner, store, tuning
from ite.core.bench.store import learner_key

SMALL = "--set epochs=2 --set mlp.widths=8 --jobs 1"
TUNE = "tune trial.csv -t arm -y score -x all --set mlp.widths=8 --set per-arm.widths=8 --jobs 1"


@attrs.frozen
class Flat(ite.Fitted):
    effect: float

    def outcomes(self, x):
        return np.tile([0, self.effect], (len(x), 1))


@attrs.frozen(kw_only=True)
class Guess(ite.Learner):
    """Says that every effect is 5, and fails where the first row is treated if it is `fussy`."""

    fussy: bool = False

    def fold_count(self):
        return 1

    def fit(self, study, run):
        if self.fussy and study.t[0]:
            raise RuntimeError("no good")
        return Flat(5.0)


@pytest.fixture
def guesses(monkeypatch):
    monkeypatch.setattr(registry, "_shared", None)
    # With classes from this file, it would read the whole suite.
    monkeypatch.setattr(store, "code_digest", lambda classes: "")
    ite.register("guess", Guess)
    ite.register("five_a", Guess())
    ite.register("fussy", Guess(fussy=True))


def counting(monkeypatch, module, name, interrupt_at=None):
    calls, real = [], getattr(module, name)

    def counted(*arguments):
        if len(calls) == interrupt_at:
            calls.append(None)
            raise KeyboardInterrupt
        calls.append(arguments)
        return real(*arguments)

    monkeypatch.setattr(module, name, counted)
    return calls


def test_scores_are_those_worked_out_directly_and_failures_are_counted(command, guesses):
    result = command("bench synthetic --model five_a,fussy --runs 1-6 --jobs 1 --json -o out")
    five, fussy = json.loads(result.out)
    data = [ite.parts.Synthetic().load(run, None) for run in range(1, 7)]
    errors = [np.sqrt(np.mean((each.test.effect - 5) ** 2)) for each in data]
    assert five["pehe_out"] == pytest.approx(np.mean(errors))
    assert five["pehe_out_se"] == pytest.approx(stats.sem(errors))
    assert five["pehe_out_median"] == pytest.approx(np.median(errors))
    assert {"pehe_in", "seconds", "seconds_se", "epochs", "epochs_se"} <= five.keys()
    failures = sum(each.train.study.t[0] for each in data)
    assert 0 < fussy["failed"] == failures == 6 - fussy["runs"]
    assert "RuntimeError: no good" in result.err
    assert r"five\_a & 6" in Path("out/results.tex").read_text()
    assert f"| fussy | {6 - failures} | {failures} |" in Path("out/results.md").read_text()
    assert pd.read_csv("out/results.csv").pehe_out[0] == pytest.approx(np.mean(errors))


def test_a_plus_model_is_paired_with_its_base_beside_the_published_figure(command):
    line = f"bench synthetic-null --model snet,snet+ --runs 1-3 {SMALL} -o out"
    base, plus = json.loads(command(f"{line} --json").out)
    runs = pd.read_csv("out/runs.csv").pivot(index="run", columns="model", values="pehe_out")
    interval = stats.ttest_rel(runs["snet+"], runs["snet"]).confidence_interval()
    assert (plus["paired"]["low"], plus["paired"]["high"]) == pytest.approx(tuple(interval))
    assert (base["paired"], plus["preset"], plus["epochs"]) == (None, "w5-c10-o5-3K", 2)
    assert "0.401" in command(line).out


@pytest.mark.parametrize("output", ["", "-o out"])
def test_an_interrupted_benchmark_goes_on(command, guesses, monkeypatch, output):
    calls = counting(monkeypatch, runner, "_run_block", interrupt_at=2)
    line = f"bench synthetic --model five_a --runs 1-5 --jobs 1 --json {output}"
    command(line, 130)
    assert json.loads(command(line).out)[0]["runs"] == 5
    assert len(calls) == 2 + 1 + 3


def test_a_result_is_never_reused_after_a_change(command, monkeypatch):
    calls = counting(monkeypatch, runner, "_run_block")
    line = f"bench synthetic --model tarnet --runs 1 {SMALL} -o out"
    for change, total in [
        ("", 1),
        ("", 1),
        ("--set clip=1", 2),
        ("--seed 1", 3),
        ("--rows 201", 4),
    ]:
        command(f"{line} {change}" + " --rows 200" * ("--rows" not in change))
        assert len(calls) == total


def test_sweeps_and_figures(command):
    sweep = f"bench synthetic --rows 150,200 --model dragonnet --runs 1-2 {SMALL} -o out --figures"
    assert "dragonnet, rows=150" in command(sweep).out
    command(f"bench classroom --model rcn --runs 1-2 {SMALL} -o out --figures")
    drawn = {path.stem for path in Path("out").glob("*.png")}
    assert drawn == {"error-against-rows", "effects", "arms", "propensities", "policy-risk"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("ihpd", "Did you mean 'ihdp'"),
        ("synthetic --runs 5-1", "--runs takes"),
        ("synthetic -m tarnet --sweep epochs", "--sweep takes"),
        ("synthetic -m tarnet --sweep epoch=1,2", "Did you mean 'epochs'"),
        ("synthetic -m tarnet --sweep clip=1,2 --set clip=1", "Both --set and --sweep"),
        ("synthetic -m tarnet --metric pehee", "Did you mean 'pehe'"),
        ("jobs --runs 11", "no run 11"),
        ("ihdp --data-dir .", "has no ihdp_npci_1-100.train.npz"),
        ("ihdp --rows 500", "Unknown option 'rows'"),
        ("synthetic --model tarnet,auto --set epoch=1", "Did you mean 'epochs'"),
    ],
)
def test_a_bad_benchmark_is_refused(command, words, message):
    assert message in command(f"bench {words}", 2).err


def test_tuning_mends_a_bad_option(command, trial):
    stuck = "--model tarnet --set epochs=20 --set folds=2 --set effect_stage=false"
    stuck += " --set learning_rate=1e-6"
    command(f"{TUNE} {stuck} --search learning_rate=1e-6:0.1 --trials 8 -o best.toml")
    assert ite.Spec.from_toml(Path("best.toml").read_text()).training.learning_rate > 1e-3


def test_an_interrupted_search_ends_as_a_whole_one_does(command, trial, monkeypatch, tmp_path):
    line = f"{TUNE} --model dragonnet+ --preset paper --set epochs=1 --trials 16"
    calls = counting(monkeypatch, tuning, "_held_out", interrupt_at=3)
    command(line, 130)
    resumed = command(line)
    # The model as given, then five batches of three trials that can train side by side.
    batches = [call[0] for call in calls if call]
    assert list(map(len, batches)) == [1, 3, 3, 3, 3, 3]
    assert all(first.trains_with(last) and first != last for first, _, last in batches[1:])
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty"))
    assert command(line).out == resumed.out
    assert "grl.lambda_0" in resumed.err


@attrs.frozen(kw_only=True)
class Copy(ite.Representation):
    widths: tuple[int, ...] = (200, 200, 200)

    def build(self, inputs, builder):
        return builder.mlp(inputs, self.widths, "elu")


@attrs.frozen(kw_only=True)
class MeanEffect(ite.Metric):
    higher_is_better = True

    def score(self, outcomes, split):
        return np.diff(outcomes).mean()


def test_a_plugins_copy_of_a_model_gets_its_preset_and_its_score(command, guesses):
    ite.register("copy", Copy)
    ite.register("copynet", ite.compose(representation=Copy()))
    Path("own.toml").write_text(ite.compose(options={"patience": 3}).to_toml())
    line = "bench synthetic --rows 200 --runs 1 --set epochs=2 --jobs 1 --json"
    result = command(f"{line} -m tarnet,copynet,own.toml --balancer mmd --regularizer l2")
    built_in, copy, own, composed = json.loads(result.out)
    assert copy["pehe_out"] == built_in["pehe_out"]
    assert (copy["preset"], composed["preset"], own["preset"]) == (*["w5-c10-o5-3K"] * 2, None)
    assert "own.toml keeps its own training options" in result.err


def test_a_sweep_is_paired_with_a_baseline(command):
    line = f"bench synthetic --rows 200 --runs 1-3 {SMALL} -m cfrnet --baseline tarnet -o out"
    base, off, on = json.loads(command(f"{line} --sweep mmd.weight=0,5 --json --figures").out)
    assert [row["settings"] for row in (base, off, on)] == [
        {},
        *({"mmd.weight": w} for w in (0, 5)),
    ]
    assert off["paired"]["difference"] == pytest.approx(0, abs=1e-6)
    runs = pd.read_csv("out/runs.csv")
    gaps = runs.pehe_out[runs["settings_mmd.weight"] == 5], runs.pehe_out[runs.model == "tarnet"]
    interval = stats.ttest_rel(*gaps).confidence_interval()
    assert (on["paired"]["low"], on["paired"]["high"]) == pytest.approx(tuple(interval))
    assert Path("out/error-against-mmd.weight.png").exists()
    latex = Path("out/results.tex").read_text()
    best = min(base, off, on, key=lambda row: row["pehe_out"])
    assert rf"$\mathbf{{{best['pehe_out']:.3f}}} \pm {best['pehe_out_se']:.3f}$" in latex
    assert "cfrnet, mmd.weight=5.0 $-$ tarnet" in latex


def test_without_a_baseline_a_sweep_is_paired_with_its_first_value(command):
    line = "bench synthetic --rows 200 --runs 1-2 -m tarnet --set epochs=1 --jobs 1"
    out = command(f"{line} --sweep mlp.widths=[4,4],8").out
    assert "tarnet, mlp.widths=[8] less tarnet, mlp.widths=[4,4]" in out


def test_a_plugins_metric_is_measured_and_decides_which_is_better(command, guesses):
    ite.register("mean-effect", MeanEffect)
    line = f"bench synthetic --rows 200 --runs 1-3 {SMALL} -m five_a --baseline tarnet"
    row = json.loads(command(f"{line} --metric mean-effect --json").out)[1]
    assert (row["mean-effect_out"], row["paired"]["metric"]) == (5, "mean-effect_out")
    assert command(f"{line} --metric mean-effect").out.split()[-1] == "five_a"
    assert "mean-effect" not in command(line).out


def test_editing_layers_in_another_module_makes_a_result_stale(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_shared", None)
    (tmp_path / "my_layers.py").write_text("DEPTH = 1")
    (tmp_path / "my_part.py").write_text(
        "import attrs, ite\n@attrs.frozen\nclass Lazy(ite.parts.MLP):\n"
        "    def build(self, inputs, builder):\n        import my_layers\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    ite.register("lazy", import_module("my_part").Lazy)
    spec = ite.compose(representation="lazy")
    before = learner_key(spec)
    assert learner_key(spec) == before
    (tmp_path / "my_layers.py").write_text("DEPTH = 2")
    assert learner_key(spec) != before


def test_a_run_in_which_a_candidate_failed_is_tried_again(command, guesses, monkeypatch):
    candidates = {"trees": ite.parts.Trees(rounds=2), "fussy": Guess(fussy=True)}
    ite.register("pair", ite.parts.Stack(candidates=candidates, folds=2))
    monkeypatch.setattr(Guess, "fit", lambda self, study, run: 1 / 0)
    calls = counting(monkeypatch, runner, "_run_block")
    line = "bench synthetic --rows 200 --model pair --runs 1-2 --jobs 1 -o out"
    assert "Partly failed" in command(line).out
    monkeypatch.setattr(Guess, "fit", lambda self, study, run: Flat(5.0))
    for more, total in [("", 4), ("", 4), ("--fresh", 6)]:
        assert "Partly failed" not in command(f"{line} {more}").out
        assert len(calls) == total


def test_a_search_tries_failures_again_and_can_start_afresh(command, trial, monkeypatch):
    line = f"{TUNE} --model tarnet --set epochs=1 --set folds=2 --trials 2"
    with monkeypatch.context() as patch:
        patch.setattr(ite.Spec, "train_together", lambda self, jobs: [MemoryError("full")])
        assert "Every trial failed" in command(line, 2).err
    calls = counting(monkeypatch, tuning, "_held_out")
    for more, total in [("", 2), ("", 2), ("--fresh", 4)]:
        command(f"{line} {more}")
        assert len(calls) == total
