"""Twelve faults that users meet in other libraries, each tried on every kind of learner."""

import json
import os
import subprocess
import sys
import threading
from functools import cache
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
import pytest
import torch
from known_effects import LinePerArm
from tiny_models import learner_of, shrunk, trial

import ite
from ite.core.registry import registry

# A stack only warns of a candidate that fails, which here would hide a fault.
pytestmark = pytest.mark.filterwarnings(
    "ignore::ite.core.errors.IteWarning", "error:The candidate:ite.core.errors.IteWarning"
)
SAVED_KINDS = ["snet+", "tedvae", "trees", "terms", "x-learner", "auto"]
KINDS = [*SAVED_KINDS, "forest"]
MODELS = [entry.name for entry in registry().entries("model") if entry.package == "itekit"]
MODELS = [name for name in MODELS if name not in ("vcnet", "dose-drnet")]
every_kind = pytest.mark.parametrize("kind", KINDS)


def messy_trial():
    X, y, t = trial()
    X["city"] = np.where(X["b"] > 0.5, "Lyon", np.where(X["b"] > -0.5, "Oslo", "Riga"))
    X["grade"] = pd.Categorical(np.where(X["a"] > 0, "high", "low"), ["low", "high"])
    X.loc[::10, "a"] = np.nan
    return X, y, t.map({0: "placebo", 1: "drug"})


X, Y, T = messy_trial()


@cache
def fitted(kind):
    return ite.Estimator(learner_of(kind), device="cpu").fit(X, Y, treatment=T)


def answers(model):
    return np.array([model.effect(X), *model.effect_interval(X)]).tolist()


@every_kind
def test_1_columns_are_matched_by_name(kind):
    model = fitted(kind)
    assert np.ptp(model.outcomes(X)[:, 0]) > 0
    np.testing.assert_array_equal(model.outcomes(X.iloc[:, ::-1]), model.outcomes(X))
    with pytest.raises(ite.IteError, match=r"lacks columns .*'b'"):
        model.effect(X.drop(columns="b"))


@every_kind
def test_2_the_baseline_is_stated_or_asked_for(kind):
    model = fitted(kind)
    assert model.summary().control == "placebo"
    np.testing.assert_array_equal(model.effect(X, T0="drug", T1="placebo"), -model.effect(X))
    with pytest.raises(ite.IteError, match="Known: placebo, drug"):
        model.effect(X, T0=0)
    with pytest.raises(ite.IteError, match="control: 1, 2"):
        ite.Estimator(learner_of(kind)).fit(X, Y, treatment=1 + (T == "drug"))


@every_kind
def test_3_gaps_drop_no_row(kind):
    model = fitted(kind)
    assert (model.summary().rows, model.summary().rows_dropped) == (len(X), 0)
    effects = model.effect(X.assign(b=X["b"].mask(X.index % 3 == 0)))
    assert effects.shape == (len(X),)
    assert np.isfinite(effects).all()


@every_kind
def test_4_levels_match_by_value_and_a_new_one_is_the_commonest(kind):
    model = fitted(kind)
    recoded = X.assign(grade=X["grade"].cat.reorder_categories(["high", "low"]))
    np.testing.assert_array_equal(model.outcomes(recoded), model.outcomes(X))
    with pytest.warns(ite.IteWarning, match="'Bern'"):
        new = model.outcomes(X[:3].assign(city="Bern"))
    np.testing.assert_array_equal(new, model.outcomes(X[:3].assign(city=X["city"].mode()[0])))


_ELSEWHERE = """
import json, pathlib, random, sys
import numpy, torch, ite
from test_faults import KINDS, SAVED_KINDS, answers, fitted

def states():
    return repr([random.getstate(), numpy.random.get_state()[1:], torch.get_rng_state().tolist()])

numpy.set_printoptions(threshold=sys.maxsize)
found = {}
for kind in KINDS:
    before = states()
    found[kind] = {"fitted": answers(fitted(kind)), "untouched": states() == before}
for kind in SAVED_KINDS:
    model = ite.Estimator.load(f"{kind}.ite")
    found[kind]["loaded"] = [answers(model), answers(model)]
pathlib.Path("found.json").write_text(json.dumps(found))
"""


def run_elsewhere(script, folder):
    """Run a script that may import this file, in a process with no GPU and another hash seed."""
    here = Path(__file__).parent
    paths = os.pathsep.join([str(here), str(here.parent), os.environ.get("PYTHONPATH", "")])
    settings = {"PYTHONPATH": paths, "PYTHONHASHSEED": "1", "CUDA_VISIBLE_DEVICES": ""}
    subprocess.run(
        [sys.executable, "-c", script], cwd=folder, env=os.environ | settings, check=True
    )
    return json.loads((folder / "found.json").read_text())


@pytest.fixture(scope="module")
def elsewhere(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for kind in SAVED_KINDS:
        fitted(kind).save(folder / f"{kind}.ite")
    return run_elsewhere(_ELSEWHERE, folder)


@every_kind
def test_5_a_seed_repeats_in_another_process_and_leaves_global_state_alone(kind, elsewhere):
    assert elsewhere[kind]["fitted"] == answers(fitted(kind))
    assert elsewhere[kind]["untouched"]


@pytest.mark.parametrize("kind", SAVED_KINDS)
def test_6_a_loaded_model_gives_the_same_numbers_twice(kind, elsewhere):
    assert elsewhere[kind]["loaded"] == [answers(fitted(kind))] * 2


@pytest.mark.parametrize("balancer", [entry.name for entry in registry().entries("balancer")])
def test_7_batches_that_lack_an_arm_stay_finite(balancer):
    x, y, _ = trial(500)
    spec = ite.compose(1, balancer=balancer)
    options = {"shared.widths": [4], "outcome.widths": [4], "batch_size": 16, "epochs": 1}
    model = ite.Estimator(spec, options=options | {"folds": 2})
    model.fit(x, y, treatment=np.arange(500) < 15)
    assert np.isfinite(model.effect_interval(x)).all()


@every_kind
def test_8_one_row_has_the_value_that_it_has_among_others(kind):
    model = fitted(kind)
    for alone, among in zip(model.effect_interval(X[7:8]), model.effect_interval(X), strict=True):
        assert alone.shape == model.effect(X[7:8]).shape == (1,)
        assert alone[0] == pytest.approx(among[7], abs=1e-5)


@attrs.frozen(kw_only=True)
class Normalised(ite.Representation):
    def build(self, inputs, builder):
        return builder.adapt(lambda: torch.nn.BatchNorm1d(inputs))


def test_8_batch_normalisation_survives_a_row_left_over():
    x, y, t = trial(65)
    spec = attrs.evolve(shrunk("tarnet"), representations={"shared": Normalised()})
    options = {"batch_size": 16, "folds": 1, "validation": 0}
    model = ite.Estimator(spec, options=options).fit(x, y, treatment=t)
    assert model.effect(x[7:8]) == pytest.approx(model.effect(x)[7:8], abs=1e-5)


@every_kind
def test_9_an_absent_device_is_a_plain_error(kind):
    with pytest.raises(ite.IteError, match="--device cpu"):
        ite.Estimator(learner_of(kind), device="cuda:99").fit(X, Y, treatment=T)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("kind", ["snet+", "auto"])
def test_9_a_model_from_a_gpu_loads_without_one(kind, tmp_path):
    model = ite.Estimator(learner_of(kind), device="cuda").fit(X, Y, treatment=T)
    model.save(tmp_path / "model.ite")
    script = (
        "import ite, json, pathlib, test_faults\n"
        "found = test_faults.answers(ite.Estimator.load('model.ite'))\n"
        "pathlib.Path('found.json').write_text(json.dumps(found))"
    )
    np.testing.assert_allclose(run_elsewhere(script, tmp_path), answers(model), atol=1e-4)


@pytest.fixture(scope="module")
def a_million_rows():
    return np.tile(np.random.default_rng(0).standard_normal((1000, 20), np.float32), (1000, 1))


@pytest.mark.parametrize("kind", ["tarnet", "trees", "terms", "dr-learner", "auto"])
def test_10_a_million_rows_take_a_small_multiple_of_their_size(kind, a_million_rows):
    process = pytest.importorskip("psutil").Process()
    x, learner = a_million_rows, learner_of(kind)
    if kind == "tarnet":
        learner = learner.with_options({"shared.widths": [64]})  # Unchunked, half a gigabyte.
    if kind == "dr-learner":
        learner = attrs.evolve(learner, first=LinePerArm(), second=LinePerArm())
    t = np.arange(200) % 2
    model = ite.Estimator(learner).fit(x[:200], x[:200, 0] * (1 + t), treatment=t)
    sizes, done = [process.memory_info().rss], threading.Event()

    def watch():
        while not done.wait(0.005):
            sizes.append(process.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    try:
        low, _ = model.effect_interval(x)
    finally:
        done.set()

    assert max(sizes) - sizes[0] < 3 * x.nbytes
    np.testing.assert_allclose(low[-1000:], low[:1000], atol=1e-5)


@every_kind
@pytest.mark.parametrize(("treated", "counts"), [(0, "0: 200"), (1, "0: 199, 1: 1")])
def test_11_an_empty_arm_is_refused_with_the_counts(kind, treated, counts):
    with pytest.raises(ite.IteError, match=counts):
        ite.Estimator(learner_of(kind)).fit(X, Y, treatment=1 * (np.arange(200) < treated))


@pytest.mark.parametrize("kind", [*MODELS, "forest"])
def test_12_a_rare_outcome_in_four_arms_stays_a_probability(kind):
    x, rows = trial(240)[0], np.arange(240)
    t = rows % 4
    y = (x["a"] > 1.3) & (t != 2)
    assert 0.02 < y.mean() < 0.08
    model = ite.Estimator(learner_of(kind), accept="units").fit(x, y, treatment=t)
    far = pd.concat([x, 100 * x])
    outcomes, limits = model.outcomes(far), np.array(model.effect_interval(far))
    assert outcomes.shape == (480, 4)
    assert ((outcomes >= 0) & (outcomes <= 1)).all()
    assert (abs(limits) <= 1).all()
