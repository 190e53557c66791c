"""Specs and model files come back as they were. The examples are drawn from a fixed seed."""

import json
import zipfile

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from tiny_models import shrunk, trial

import ite
from ite.core.registry import registry
from ite.core.spec.overrides import options_of

pytestmark = pytest.mark.filterwarnings("ignore::ite.core.errors.IteWarning")
seeded = settings(derandomize=True, database=None, deadline=None)
MODELS = [entry.name for entry in registry().entries("model") if entry.package == "itekit"]
VALUES = {
    bool: st.booleans(),
    int: st.integers(0, 9),
    float: st.floats(0, 1) | st.floats(),
    tuple[int, ...]: st.lists(st.integers(1, 9), max_size=3),
    int | None: st.none() | st.integers(1, 9),
    float | None: st.none() | st.floats(0, 1),
}
# A letter on each side keeps a word from being a number, a date or a gap.
WORDS = st.text(st.characters(codec="utf-8"), max_size=5).map(lambda text: f"w{text}z")


def distinct_words(count):
    return st.tuples(*(WORDS.map(f"{letter}{{}}".format) for letter in "klmn"[:count]))


def contents(path):
    with zipfile.ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    return files | {"manifest.json": json.loads(files["manifest.json"])}


@st.composite
def learners(draw):
    """A named model with a few options changed to whatever it accepts."""
    learner = ite.lookup("model", draw(st.sampled_from(MODELS)))
    options = [option for option in options_of(learner) if option.annotation in VALUES]
    for option in draw(st.lists(st.sampled_from(options), max_size=5)):
        try:
            changed = learner.with_options({option.key: draw(VALUES[option.annotation])})
            changed.check()
        except ite.IteError:
            continue
        learner = changed
    return learner


@settings(seeded, max_examples=150)
@given(learners())
def test_a_spec_round_trips_through_toml(learner):
    assert ite.Learner.from_toml(learner.to_toml()) == learner


# Each example is a fit, so shrinking a failure would take minutes.
@settings(seeded, max_examples=25, phases=[Phase.generate])
@given(
    name=st.sampled_from(MODELS),
    arms=st.integers(2, 3).flatmap(distinct_words) | st.just((2.5, 0, -1)) | st.just((False, True)),
    words=distinct_words(4),
    binary=st.booleans(),
    budget=st.none() | st.floats(0, 1),
)
def test_a_model_round_trips_through_its_file(tmp_path_factory, name, arms, words, binary, budget):
    X, y, _ = trial(90)
    X[words[0]] = [*words[1:3], None] * 30
    X = X.rename(columns={"a": words[3]})
    treatment = [arms[row // 3 % len(arms)] for row in range(90)]
    model = ite.Estimator(
        shrunk(name), control=arms[0], higher_is_better=True, budget=budget, cost=0.1, device="cpu"
    )
    model.fit(X, y > 0 if binary else y, treatment=treatment)
    folder = tmp_path_factory.mktemp("model")

    model.save(folder / "first.ite")
    loaded = ite.Estimator.load(folder / "first.ite")
    loaded.save(folder / "second.ite")

    assert loaded.spec_ == model.spec_
    assert loaded.summary().to_dict() == model.summary().to_dict()
    for method in ("outcomes", "effect_interval", "recommend"):
        np.testing.assert_array_equal(getattr(loaded, method)(X), getattr(model, method)(X))
    assert contents(folder / "second.ite") == contents(folder / "first.ite")
