"""What every registered model of this package promises, and what `auto` adds to that."""

import copy
import json
import pickle
import subprocess
import sys

import attrs
import numpy as np
import pytest

from ite.core.learner import Learner, restore, train
from ite.core.model.packing import Packer
from ite.core.registry import registry
from ite.core.run import Run

pytestmark = pytest.mark.filterwarnings("error")

BRIEF = {
    "auto": {"steps": 30, "trees.rounds": 10, "terms.rounds": 3, "folds": 2},
    "terms": {"rounds": 4},
    "trees": {"rounds": 30, "learning_rate": 0.3},
    "x-learner": {"first.rounds": 5, "second.rounds": 5, "folds": 1},
}
each_model = pytest.mark.parametrize("name", BRIEF)


def brief(name):
    return registry().get("model", name).with_options(BRIEF[name])


def leaves(state):
    for key, value in state.items() if isinstance(state, dict) else enumerate(state):
        yield state, key
        if isinstance(value, dict | list):
            yield from leaves(value)


@pytest.mark.parametrize("name", [*BRIEF, "auto-quick", "auto-thorough", "dr-learner"])
def test_the_spec_survives_toml(name):
    learner = registry().get("model", name)
    assert Learner.from_toml(learner.to_toml()) == learner


@each_model
def test_a_model_survives_saving_and_copying(simulate, name):
    study, _ = simulate(lambda x: x[:, 2], n=150)
    model, packer = train(brief(name), study, Run()).model, Packer()
    expected = model.outcomes(study.x)
    state = packer.unpack(json.loads(json.dumps(packer.pack(model.state()))))
    copies = restore(brief(name), state), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)
    for other in copies:
        assert np.array_equal(other.outcomes(study.x), expected)
    assert model.outcomes(study.x[7:8]) == pytest.approx(expected[7:8], abs=1e-5)
    assert model.outcomes(study.x[:0]).shape == (0, 2)


@pytest.mark.parametrize("name", ["terms", "trees", "x-learner"])
def test_a_damaged_state_is_refused(simulate, name):
    study, _ = simulate(lambda x: x[:, 2], n=150)
    state = brief(name).fit(study, Run()).state()
    for holder, key in list(leaves(state))[:60]:
        sound = holder[key]
        for damage in ("text", np.full(3, np.nan), float("inf")) if key != "start" else ():
            holder[key] = damage
            with pytest.raises((ValueError, TypeError, AttributeError, IndexError)):
                restore(brief(name), state)
        holder[key] = sound


@each_model
def test_a_rare_outcome_in_four_arms_stays_a_probability(simulate, name):
    study, _ = simulate(lambda x: x[:, 2] / 3, baseline=lambda x: x[:, 0] - 5, arms=4, binary=True)
    outcomes = train(brief(name), study, Run()).model.outcomes(5 * study.x)
    assert outcomes.shape == (600, 4)
    assert 0 <= outcomes.min() <= outcomes.max() <= 1
    assert np.median(outcomes) < 0.2


@each_model
def test_rows_of_weight_zero_do_not_count(simulate, name):
    study, _ = simulate(lambda x: 1 + 0 * x[:, 0], baseline=lambda x: 0 * x[:, 0])
    counted = np.arange(600) % 2 == 0
    study = attrs.evolve(study, y=np.where(counted, study.y, -study.y), weight=1.0 * counted)
    effects = np.diff(train(brief(name), study, Run()).model.outcomes(study.x))
    assert effects.mean() > 0.5  # Counting every row gives 0.


@each_model
@pytest.mark.parametrize("flaw", ["constant x", "constant y", "no events", "no columns"])
def test_a_table_with_nothing_to_learn_still_fits(simulate, name, flaw):
    study, _ = simulate(lambda x: x[:, 2], n=40)
    changes = {
        "constant x": {"x": np.ones_like(study.x)},
        "constant y": {"y": np.full(40, 3.0)},
        "no events": {"y": np.zeros(40), "binary": True},
        "no columns": {"x": study.x[:, :0]},
    }
    study = attrs.evolve(study, **changes[flaw])
    outcomes = train(brief(name), study, Run()).model.outcomes(study.x)
    assert outcomes.std(axis=0) == pytest.approx(0, abs=0.1)
    assert outcomes.mean() == pytest.approx(study.y.mean(), abs=0.5)


@each_model
def test_the_outcomes_origin_and_unit_do_not_matter(simulate, name):
    study, _ = simulate(lambda x: x[:, 2], n=200)
    plain = train(brief(name), study, Run()).model.outcomes(study.x)
    for origin, unit in [(1e9, 1.0), (0.0, 1e-12), (0.0, 1e12)]:
        moved = train(brief(name), attrs.evolve(study, y=origin + unit * study.y), Run())
        found = (moved.model.outcomes(study.x) - origin) / unit
        assert found == pytest.approx(plain, abs=0.05), (origin, unit)


def test_auto_can_be_a_second_step(simulate):
    study, truth = simulate(lambda x: x[:, 2], n=200, arms=1)
    assert np.abs(brief("auto").fit(study, Run()).outcomes(study.x) - truth).mean() < 0.15


def test_auto_gives_the_same_result_for_any_jobs(simulate):
    study, _ = simulate(lambda x: x[:, 2], n=200)
    alone, shared = (train(brief("auto"), study, Run(jobs=jobs)) for jobs in (1, 2))
    assert np.array_equal(alone.held_out, shared.held_out)
    assert alone.candidates == shared.candidates


@pytest.mark.parametrize(
    ("effect", "most"),
    [
        (lambda x: 0 * x[:, 0], 0.05),
        (lambda x: 2.0 * (np.exp(x[:, 2]) > 1.5), 0.2),
        (lambda x: np.exp(0.6 * x[:, 0] + 0.3 * x[:, 1]), 0.2),
    ],
    ids=["none", "threshold", "curved"],
)
def test_auto_at_its_defaults_finds_the_effect(simulate, pehe, effect, most):
    (study, _), (new, truth) = simulate(effect), simulate(effect, seed=1)
    fit = train(registry().get("model", "auto"), attrs.evolve(study, propensity=None), Run())
    assert pehe(fit.model.outcomes(new.x), truth) < most


def test_registering_imports_neither_lightgbm_nor_scikit_learn():
    code = (
        "import sys; from ite.core.registry import registry; registry().get('model', 'auto'); "
        "print({'lightgbm', 'sklearn'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
