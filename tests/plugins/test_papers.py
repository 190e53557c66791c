import ast
from pathlib import Path

import attrs
import numpy as np
import pytest
import torch
from known_effects import simulate, true_effects
from small_networks import bare, batch_of, narrow, objective_and_batch

import ite
from ite.core.network.history import as_frame
from ite.core.network.trainer.stepper import Stepper
from ite.metrics import pehe
from ite.parts import Critic, Identity, OutcomeIndependence, Projection
from ite.plugins import papers
from ite.testing import check_learner

NAMES = "rcfr", "der-cfr", "abcei", "transtee"


@pytest.mark.parametrize("name", NAMES)
def test_a_paper_is_one_short_file_of_public_names(name):
    text = (Path(papers.__file__).parent / f"{name.replace('-', '_')}.py").read_text("utf-8")
    homes = {n.module for n in ast.walk(ast.parse(text)) if isinstance(n, ast.ImportFrom)}
    assert {home for home in homes if home.startswith("ite")} <= {"ite.parts"}
    assert "ite.core" not in text and len(text.splitlines()) <= 150


@pytest.mark.parametrize("name", NAMES)
def test_a_paper_meets_the_contract_and_finds_a_known_effect(name):
    check_learner(narrow(name))
    study = simulate(rows=1000, variation=2)
    spec = narrow(name, 16, folds=1, epochs=30, learning_rate=0.01)
    effect = np.diff(spec.fit(study, ite.Run()).outcomes(study.x))
    # The best constant scores 2.
    assert pehe(effect, true_effects(study.x, 2)) < 0.8


def stepped(spec, study, steps):
    """The objective after some steps on all the rows, and that batch."""
    spec = spec.with_options(batch_size=len(study), validation=0, scale_covariates=False)
    objective, batch = objective_and_batch(spec, study)
    step = Stepper(objective, *spec.stages)
    for _ in range(steps):
        step.advance(0)
        step(batch)
    return objective, batch


def confounder_gap(batch, weights=1):
    control, treated = attrs.evolve(batch, weight=batch.weight * weights).by_arm(batch.x)
    return (treated.mean() - control.mean())[0, 0].item()


def test_rcfrs_weights_approach_inverse_propensities_and_balance_the_arms():
    study = simulate(rows=300, confounding=1)
    study = attrs.evolve(study, x=study.x[:, :1])
    spec = attrs.evolve(narrow("rcfr", learning_rate=0.02), representations={"x": Identity()})
    objective, batch = stepped(spec.with_options(evenness=0.001), study, 150)
    weights = spec.weightings[0].row_weights(objective.network(batch), objective.extras[0]).detach()
    assert abs(confounder_gap(batch, weights)) < confounder_gap(batch) / 4
    for arm, own in enumerate(weights[0].split(batch.sizes)):
        inverse = 1 / study.propensity[batch.row[0].split(batch.sizes)[arm], arm]
        assert np.corrcoef(np.log(own.numpy()), np.log(inverse))[0, 1] > 0.8


def test_der_cfr_finds_each_factor_and_balances_the_confounder_by_weights():
    rng = np.random.default_rng(0)
    confounder, instrument, adjuster = (x := rng.standard_normal((3, 500), dtype=np.float32))
    t = (confounder + 2 * instrument + rng.logistic(size=500) > 0).astype(int)
    study = ite.Study(x=x.T, t=t, y=(confounder + 2 * adjuster + t).astype(float))
    spec = bare("der-cfr", learning_rate=0.02, optimiser=ite.parts.Adam(beta1=0.5)).with_options(
        {"balancers.0.mmd.weight": 5, "adjustment-outcome.weight": 1, "orthogonality.weight": 1}
    )
    lines = dict.fromkeys(spec.representations, Projection())
    objective, batch = stepped(attrs.evolve(spec, representations=lines), study, 300)
    usage = objective.network.from_matrices(lambda matrices: matrices[0].abs())
    assert [usage[name].argmax().item() for name in lines] == [0, 1, 2]
    weights = spec.weightings[0].row_weights(objective.network(batch), objective.extras[1])
    assert abs(confounder_gap(batch, weights)) < confounder_gap(batch) / 3


def test_outcome_independence_by_hand():
    batch = batch_of([[1], [3], [8]], [[0], [2]])
    batch = attrs.evolve(batch, y=torch.tensor([[0.0, 0, 1, 5, 5]]))
    # Controls: (8 - 2)^2. The treated have one outcome, so they cost nothing.
    assert OutcomeIndependence(weight=0.5).penalty(batch.x, batch).item() == pytest.approx(18)


def test_abceis_critic_measures_the_wasserstein_distance():
    t = np.arange(400) % 2
    x = np.random.default_rng(0).standard_normal((400, 1), dtype=np.float32) + 1.5 * t[:, None]
    spec = ite.compose(representation="identity", balancer=Critic(weight=1, smoothness=50))
    study = ite.Study(x=x.astype(np.float32), t=t, y=0.0 * t)
    objective, batch = stepped(bare(spec, 8, learning_rate=0.01), study, 100)
    distance = np.abs(np.sort(x[t == 1, 0]) - np.sort(x[t == 0, 0])).mean()
    assert abs(objective(batch).terms["critic.gap"].item()) == pytest.approx(distance, rel=0.1)


def test_abceis_critic_makes_the_arms_alike():
    def separation(weight):
        study = simulate(rows=150, confounding=2)
        spec = bare("abcei", 16, learning_rate=0.003).with_options({"critic.weight": weight})
        objective, batch = stepped(spec, study, 300)
        features = objective.network(batch).features["shared"]
        control, treated = batch.by_arm(features)
        gap = (treated.mean() - control.mean()).norm()
        return gap.item(), (gap / features.std(dim=1).norm()).item()

    (gap, relative), (before, relative_before) = separation(1), separation(0)
    # Shrinking every feature would close the first, but not the second.
    assert gap < before / 4 and relative < 0.7 * relative_before


def test_abceis_bound_finds_the_information_in_a_four_valued_covariate():
    study = attrs.evolve(simulate(rows=200), x=np.eye(4, dtype=np.float32)[np.arange(200) % 4])
    spec = ite.compose(representation="identity", regularizer="mutual-information")
    spec = bare(spec, 8, learning_rate=0.02).with_options({"mutual-information.weight": 1})
    objective, batch = stepped(spec, study, 100)
    assert -objective(batch).terms["mutual-information"].item() == pytest.approx(
        np.log(4), abs=0.02
    )


def test_a_critic_goes_on_learning_after_a_member_stops():
    study = simulate(rows=300, confounding=2)
    spec = narrow("abcei", folds=1, epochs=40, patience=2, learning_rate=0.02)
    jobs = [(spec, study, ite.Run(seed=seed)) for seed in range(3)]
    fits = ite.Spec.train_together(jobs)
    first, last = min(fit.epochs for fit in fits), int(np.argmax([fit.epochs for fit in fits]))
    assert fits[last].epochs > first + 2
    beside, alone = (as_frame(fit.model.curves) for fit in (fits[last], ite.train(*jobs[last])))
    late = (beside.term == "critic.loss") & (beside.epoch > first)
    np.testing.assert_allclose(beside.training[late], alone.training[late], atol=1e-3)


def test_transtee_reads_tokens_in_any_order_and_its_arms_differ_only_in_their_query():
    objective, batch = objective_and_batch(bare("transtee"), simulate(rows=60, arms=3))
    forward, head = objective.network(batch), objective.network.head("outcome")
    tokens = forward.features["tokens"]
    shuffled = tokens.unflatten(2, (4, 16))[:, :, [2, 0, 3, 1]].flatten(2)
    torch.testing.assert_close(head(shuffled, 1), head(tokens, 1))
    with torch.no_grad():
        head.queries[:, :, 2] = head.queries[:, :, 0]
    control, first, second = forward.every_arm().unbind(2)
    assert torch.equal(second, control) and not torch.allclose(first, control)
    # Through self-attention, the first column's token depends on the last column.
    moved = attrs.evolve(batch, x=batch.x + torch.tensor([0, 0, 0, 1]))
    assert not torch.allclose(
        objective.network(moved).features["tokens"][..., :16], tokens[..., :16]
    )
