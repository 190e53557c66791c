"""`bench` on a user's file, tuning within it, and metrics of more than means."""

import json
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import pytest

import ite
from ite.core import registry
from ite.core.bench import store, tuning

pytestmark = pytest.mark.filterwarnings("ignore::ite.core.errors.IteWarning")

FILE = "bench sim.csv -t arm -y score -x all --truth gain --jobs 1"
SMALL = "--set epochs=1 --set mlp.widths=4 --set per-arm.widths=4"
SEEN = []


@attrs.frozen(eq=False)
class Two(ite.Fitted):
    def outcomes(self, x):
        return np.tile([0.0, 2.0], (len(x), 1))


@attrs.frozen(kw_only=True)
class Twos(ite.Learner):
    """Says that every effect is 2."""

    def fold_count(self):
        return 1

    def fit(self, study, run):
        return Two()


@attrs.frozen(kw_only=True)
class Spy(ite.Metric):
    """Keeps what it is shown."""

    def score_predictions(self, predictions, split):
        SEEN.append((predictions, split))
        return 0.0


@pytest.fixture
def sim(trial, tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_shared", None)
    for name, value in {"always-two": Twos, "twos": Twos(), "spy": Spy}.items():
        ite.register(name, value)
    SEEN.clear()
    # With classes from this file, it would parse the whole suite.
    monkeypatch.setattr(store, "code_digest", lambda classes: "")
    frame = trial.assign(gain=2 + trial.age)
    frame.to_csv(tmp_path / "sim.csv", index=False)
    return frame


def test_each_row_of_a_file_is_tested_once_and_its_truth_is_no_covariate(command, sim):
    (row,) = json.loads(command(f"{FILE} -m twos --metric spy --json").out)
    tests = [split for _, split in SEEN[1::2]]
    assert sorted(np.concatenate([split.study.rows for split in tests])) == [*range(len(sim))]
    assert {split.study.x.shape[1] for split in tests} == {2}
    errors = [np.sqrt(np.mean(sim.age[split.study.rows] ** 2)) for split in tests]
    assert row["pehe_out"] == pytest.approx(np.mean(errors))
    # Nadeau and Bengio: 1 / runs + test rows / training rows.
    assert row["pehe_out_se"] == pytest.approx(np.std(errors, ddof=1) * np.sqrt(1 / 5 + 1 / 4))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("bench sim.csv -t arm -y score -x age", "--truth"),
        ("bench sim.csv --truth gain", "with -t"),
        ("bench sim.csv -t arm -y score -x age,gain --truth gain", "is the truth"),
        ("bench sim.csv -t arm -y score,dose -x age --truth gain", "one outcome"),
        ("bench synthetic --truth gain", "is for a file"),
        ("tune sim.csv -t arm -y score -x age -m tarnet --run 2", "is for a named data set"),
    ],
)
def test_flags_that_do_not_fit_the_source_are_refused(command, sim, line, message):
    assert message in command(line, 2).err


def test_a_spec_equal_to_the_baseline_keeps_its_row(command, sim):
    Path("mine.toml").write_text(command("show twos --toml").out)
    rows = json.loads(command(f"{FILE} -m mine.toml --baseline twos --runs 1-2 --json").out)
    assert [row["model"] for row in rows] == ["twos", "mine.toml"]
    assert (rows[1]["paired"]["base"], rows[1]["paired"]["difference"]) == ("twos", 0)


def test_a_part_that_writes_in_its_rows_changes_no_other_figure(command, sim):
    @attrs.frozen(kw_only=True)
    class Wipe(Twos):
        def fit(self, study, run):
            study.y[:] = 0
            return Two()

    @attrs.frozen(kw_only=True)
    class Erase(ite.Metric):
        def score(self, outcomes, split):
            split.effect[:] = 0

    for name, value in {"wipe": Wipe, "wiper": Wipe(), "erase": Erase}.items():
        ite.register(name, value)
    command(f"{FILE} -m wiper,twos --runs 1 --metric erase,spy")
    train = SEEN[2][1]
    assert train.study.y == pytest.approx(sim.score[train.study.rows].to_numpy())
    assert train.effect[:, 0] == pytest.approx(sim.gain[train.study.rows].to_numpy())


def test_a_result_is_not_reused_once_the_code_of_its_question_changes(command, sim, monkeypatch):
    edits = {}
    monkeypatch.setattr(store, "code_digest", lambda classes: str([*map(edits.get, classes)]))
    line = f"{FILE} -m twos --runs 1 --metric spy -o out"
    command(line)
    command(line)
    assert len(SEEN) == 2
    edits[ite.lookup("identification", "unconfounded")] = "edited"
    command(line)
    assert len(SEEN) == 4


def test_intervals_are_scored_as_predict_gives_them(command, sim):
    flags = "-m terms --set rounds=2 --runs 1 --metric spy,coverage,width,interval_score --json"
    (row,) = json.loads(command(f"{FILE} {flags}").out)
    train, test = (sim.iloc[split.study.rows] for _, split in SEEN)
    model = ite.Estimator("terms", options={"rounds": 2}, random_state=ite.Run().child(1).seed)
    model.fit(train[["age", "dose"]], train.score, treatment=train.arm)
    low, high = model.effect_interval(test)
    missed = np.maximum(low - test.gain, 0) + np.maximum(test.gain - high, 0)
    assert row["coverage_out"] == pytest.approx(np.mean(missed == 0))
    assert row["width_out"] == pytest.approx(np.mean(high - low), rel=1e-3)
    assert row["interval_score_out"] == pytest.approx(np.mean(high - low + 40 * missed), rel=1e-3)
    assert SEEN[1][0].channels() is None


def test_a_metric_sees_channels_and_one_split_has_no_intervals(command, sim):
    result = command(f"{FILE} -m dragonnet {SMALL} --set folds=1 --runs 1 --metric spy,coverage")
    predictions = SEEN[1][0]
    assert "coverage cannot be measured" in result.err and predictions.interval() is None
    np.testing.assert_allclose(predictions.channels()[0, ..., 0], predictions.outcomes, atol=1e-5)
    np.testing.assert_allclose(predictions.channels("propensity").sum(axis=2), 1, atol=1e-5)


def test_predict_writes_the_channels(command, sim):
    command(f"fit sim.csv -t arm -y score -x age -m dragonnet {SMALL} --set folds=1 -o m.ite")
    command("predict m.ite sim.csv -o p.csv --channels")
    rows = pd.read_csv("p.csv")
    np.testing.assert_allclose(rows.channel_outcome_0_drug, rows.outcome_drug, atol=1e-5)
    np.testing.assert_allclose(rows.filter(like="channel_propensity_0").sum(axis=1), 1, atol=1e-5)


def test_tuning_sees_training_rows_alone_and_the_table_says_so(command, sim, monkeypatch):
    searches, real = [], tuning.tune

    def watched(learner, asked, *rest):
        searches.append((asked[1], real(learner, asked, *rest)))
        return searches[-1][1]

    monkeypatch.setattr(tuning, "tune", watched)
    flags = f"-m tarnet,twos {SMALL} --set folds=1 --runs 1 --tune 2 --metric spy -o out --json"
    result = command(f"{FILE} {flags}")
    assert [row["trials"] for row in json.loads(result.out)] == [2, None]
    assert "twos has no options to search" in result.err
    assert "in 2 trials: tarnet" in Path("out/results.tex").read_text()
    ((study, trials),) = searches
    assert set(study.rows) == set(range(len(sim))) - set(SEEN[1][1].study.rows)
    best = min(trials, key=lambda trial: trial.loss)
    assert pd.read_csv("out/runs.csv").filter(like="tuned_").iloc[0].tolist() == pytest.approx(
        [*best.values.values()]
    )

    command(f"tune synthetic --option rows=200 --run 2 -m tarnet {SMALL} --trials 2 --jobs 1")
    train = ite.parts.Synthetic(rows=200).load(2, None).train.study
    np.testing.assert_array_equal(searches[1][0].y, train.y)
