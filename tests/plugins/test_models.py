import attrs
import numpy as np
import pytest
from known_effects import simulate, true_effects
from small_networks import FULLEST, bare, narrow, objective_and_batch

import ite
from ite.core.model.resolve import resolve
from ite.core.registry import registry
from ite.metrics import pehe
from ite.plugins.models import MODELS
from ite.testing import check_learner, check_part

IN_MODELS = {type(part) for name in FULLEST for part in MODELS[name][0].parts.values()}
OTHER_PARTS = [
    entry
    for kind in ("representation", "head", "balancer", "regularizer")
    for entry in registry().entries(kind)
    if entry.package == "itekit"
    and entry.value not in IN_MODELS
    # The later papers' parts are checked within their models.
    and ".papers." not in entry.value.__module__
]


@pytest.mark.parametrize("name", FULLEST)
def test_every_model_meets_the_contract(name):
    check_learner(narrow(name))


@pytest.mark.parametrize(
    "parts",
    [
        {"head": "residual", "balancer": ["wasserstein", "discrepancy"], "regularizer": "l2"},
        {"head": "joint", "balancer": ["mmd", "mmd-rbf"], "regularizer": "targeted"},
        {"head": "gaussian", "representation": "variational"},
        {"head": "shared-private", "representation": "identity"},
    ],
    ids=lambda parts: parts["head"],
)
def test_the_models_parts_meet_the_contract_with_three_representations(parts):
    check_learner(narrow(ite.compose(3, **parts)))


@pytest.mark.parametrize("entry", OTHER_PARTS, ids=lambda entry: entry.name)
def test_every_other_part_meets_the_contract(entry):
    part = entry.value()
    check_part(attrs.evolve(part, widths=(5,)) if hasattr(part, "widths") else part)


@pytest.mark.parametrize("name", MODELS)
def test_every_model_finds_a_known_effect(name):
    study = simulate(rows=1000, variation=2)
    spec = narrow(name, 16, folds=1, epochs=30, learning_rate=0.01)
    if name in ("slearner", "flextenet", "nn4", "bnn", "cfr", "cfr-wasserstein"):
        # Narrowed and at that rate, weight decay flattens their effects. They run as they come.
        spec = ite.lookup("model", name).with_options(folds=1)
    effect = np.diff(spec.fit(study, ite.Run()).outcomes(study.x))
    # The best constant scores 2.
    assert pehe(effect, true_effects(study.x, 2)) < 0.8


@pytest.mark.parametrize(
    ("name", "weights"),
    [
        ("tarnet", (26 * 200 + 2 * 201 * 200) + 2 * (201 * 100 + 101 * 100 + 101)),
        (
            "snet",
            2 * (26 * 100 + 2 * 101 * 100)
            + 3 * (26 * 50 + 2 * 51 * 50)
            + 3 * (201 * 100 + 101 * 100)
            + 4 * 101,
        ),
        ("rcn", 26 * 100 + 3 * 101 * 100 + 101),
    ],
)
def test_the_papers_sizes(name, weights):
    study = simulate(rows=40)
    objective, _ = objective_and_batch(
        resolve(name, preset="paper").learner, attrs.evolve(study, x=np.ones((40, 25)))
    )
    assert sum(p.numel() for p in objective.parameters()) == weights


def test_zeroing_the_residual_gives_no_effect():
    study = simulate(rows=100)
    model = bare("rcn", epochs=3).fit(study, ite.Run())
    zeroed = {k: v * ("residuals.0.2." not in k) for k, v in model.weights.items()}
    assert np.abs(np.diff(model.outcomes(study.x))).min() > 0
    assert not np.diff(attrs.evolve(model, weights=zeroed).outcomes(study.x)).any()


def test_composing_gives_the_named_models():
    assert ite.compose(reps=5, balancer="grl") == ite.lookup("model", "snet+")
    assert ite.compose(reps=1, head="propensity") == ite.lookup("model", "dragonnet")
    assert ite.compose(reps=3, regularizer="none").regularizers == ()
    assert len(ite.compose(reps=3, regularizer="l2").regularizers) == 2


@pytest.mark.parametrize("preset", [entry.name for entry in registry().entries("preset")])
def test_under_every_preset_reversal_is_the_only_difference(preset):
    for name in [name for name in MODELS if name.endswith("+")]:
        plus, base = (resolve(each, preset=preset).learner for each in (name, name[:-1]))
        assert attrs.evolve(plus, balancers=()) == base


def test_table_4():
    ihdp, synthetic = (resolve("snet+", preset=p).learner for p in ("ihdp", "w5-c12-o5-3K"))
    assert (ihdp.balancers[0].lambda_0, ihdp.alpha, ihdp.regularizers[0].weight) == (18, None, 0)
    assert (ihdp.training.validation, ihdp.training.scale_outcome) == (0.2, False)
    assert (synthetic.balancers[0].gamma, synthetic.alpha) == (400, 0.2)


@pytest.mark.parametrize(
    ("name", "ridge"), [("nn4", 1e-3), ("bnn", 1e-3), ("cfr", 1e-3), ("rcn", 2e-3)]
)
def test_the_residual_papers_models_on_ihdp_train_as_the_results_page_says(name, ridge):
    spec = resolve(name, preset="ihdp").learner
    assert (spec.training.scale_outcome, spec.training.learning_rate) == (True, 3e-3)
    assert [regularizer.weight for regularizer in spec.regularizers] == [ridge]
