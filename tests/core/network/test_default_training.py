import attrs
import numpy as np
import pytest
import torch
from known_effects import simulate, true_effects
from small_networks import narrow, objective_and_batch

import ite
from ite.core.network.layers import Departures
from ite.core.network.trainer.averaging import Average
from ite.core.network.trainer.effects import RESIDUALS, r_loss
from ite.core.network.trainer.member import make_member
from ite.core.nuisance.undersmoothing import undersmoothed
from ite.parts import AdamW

STUDY = simulate(rows=300, arms=3)


def test_every_effect_starts_at_nothing():
    objective, batch = objective_and_batch(narrow("snet+"), STUDY)
    arms = objective.network(batch).every_arm()
    assert arms.std() > 0
    assert torch.equal(arms, arms[..., :1].expand_as(arms))


def test_the_input_stage_gives_ranks_and_squares_and_saves_no_rows_value():
    x = np.random.default_rng(0).exponential(size=(400, 2)).astype(np.float32)
    x[:, 1] = x[:, 1] > 1
    study = ite.Study(x=x, t=np.arange(400) % 2, y=x[:, 0] * 1.0)
    objective, batch = objective_and_batch(narrow("tarnet", validation=0, batch_size=400), study)
    stage = objective.network.input_stage
    number, flag, rank, square, *waves, line = stage(batch.x)[0].detach().T
    assert len(waves) == 3 and flag.max() - flag.min() == pytest.approx(2)
    assert np.corrcoef(rank, number.argsort().argsort())[0, 1] > 0.995
    torch.testing.assert_close(square, (number.clamp(max=4) ** 2 - 1) / 2)
    assert line[number > number.quantile(0.99)].std() == 0 < line.std()
    knots = -stage.starts / stage.slopes + 1e-3
    assert (knots.view(-1, 1) - number).abs().min() > 1e-6


def test_adamw_is_torchs_with_a_group_for_biases():
    draws = torch.randn(6, 2, 4, 3, generator=torch.Generator().manual_seed(0))
    weights = [draws[0].clone(), draws[0, :, :1].clone()]
    twins = [weight.clone() for weight in weights]
    groups = [{"params": twins[:1]}, {"params": twins[1:], "lr": 0.3, "weight_decay": 0}]
    theirs = torch.optim.AdamW(groups, lr=0.1, weight_decay=1)
    state = [[torch.zeros_like(weight) for weight in weights] for _ in range(2)]
    for step, draw in enumerate(draws[1:], start=1):
        twins[0].grad, twins[1].grad = gradients = [draw, draw[:, :1].contiguous()]
        AdamW().update(weights, gradients, state, step=torch.tensor(1.0 * step), rate=0.1, decay=0)
        theirs.step()
    torch.testing.assert_close(weights, twins)


def test_long_epochs_shrink_no_more_than_ten_steps_do():
    assert [AdamW().for_epochs_of(steps).shrink for steps in (3, 10, 40)] == [1, 1, 0.25]


def test_a_bend_by_hand():
    departures = Departures(members=1, arms=2, channels=1)
    departures.bend.data[0, 0, 1, :, 0] = torch.tensor([10.0, -20.0])
    output = torch.tensor([0.0, np.log(2), 50], dtype=torch.float32).view(1, 3, 1)
    assert torch.equal(departures.bent(output, 0), output)
    expected = [3 - 6, np.log(2) + 6 - 3, 50 + 3 * np.exp(4) - 6 * np.exp(-4)]
    assert departures.bent(output, 1).flatten().tolist() == pytest.approx(expected, rel=1e-5)


def test_running_every_arm_at_once_changes_no_output():
    objective, batch = objective_and_batch(narrow("snet+"), STUDY)
    network = objective.network
    for weight in network.departures.parameters():
        weight.data.copy_(torch.linspace(-1, 1, weight.numel()).view_as(weight))
    once, twice = network(batch, every_arm=True), network(batch)
    torch.testing.assert_close((once.outputs, once.every_arm()), (twice.outputs, twice.every_arm()))


def test_undersmoothing_removes_the_bias_of_a_threshold_that_the_outcomes_missed():
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(size=(1500, 2)), rng.standard_normal(1500)
    t = rng.binomial(1, np.where(x[:, 0] > 0.5, 0.8, 0.2))
    study = ite.Study(x=x, t=t, y=t + 3 * (x[:, 0] > 0.5) + noise / 4)
    blind = ite.Fit(model=None, held_out=np.tile([1.5, 2.5], (1500, 1)), folds=np.arange(1500) % 3)

    def bias(outcomes):
        errors = study.y - outcomes[np.arange(1500), t]
        return errors[t == 1].mean() - errors[t == 0].mean()

    closer = undersmoothed(blind, study, 0).held_out
    assert bias(blind.held_out) == pytest.approx(3 * 0.6, abs=0.15) and abs(bias(closer)) < 0.1
    np.testing.assert_allclose(closer[:, 1] - closer[:, 0], 1)


def test_averaging_over_all_the_steps_gives_their_mean_and_puts_the_last_back():
    objective, _ = objective_and_batch(narrow("tarnet"), STUDY)
    average, weight = Average(objective, 1.0), next(objective.parameters()).detach()
    for step, value in enumerate([1, 2, 6], start=1):
        weight.fill_(value)
        average.update(step)
    with average.in_place():
        assert weight.unique().item() == pytest.approx(3)
    assert weight.unique().item() == 6


def test_the_r_loss_by_hand():
    objective, batch = objective_and_batch(narrow("tarnet"), STUDY)
    objective.network.departures.bias.data[0, 0, :, 0, 0] = torch.tensor([1.0, 3.0])
    treatment = torch.tensor([-0.25, -0.25, 0.5]).expand(*batch.y.shape, 3)
    extra = dict(zip(RESIDUALS, (torch.full_like(batch.y, 2), treatment), strict=True))
    losses = r_loss(objective.network(attrs.evolve(batch, extra=extra)))
    torch.testing.assert_close(losses, torch.full_like(losses, (2 + 0.25 * 1 - 0.5 * 3) ** 2))


def test_a_fold_keeps_no_rows_back_and_never_trains_on_its_own():
    held_out = np.arange(300) % 5 == 0
    member = make_member(narrow("tarnet"), STUDY, 0, held_out, team=0)
    assert sorted(np.concatenate(member.train)) == np.flatnonzero(~held_out).tolist()
    assert sorted(np.concatenate(member.valid)) == np.flatnonzero(held_out).tolist()


def test_the_default_network_finds_each_arms_effect_and_a_balancer_changes_it():
    study = simulate(rows=800, arms=3, variation=2, confounding=1)
    fit, strong = ite.Spec.train_together(
        [
            (ite.compose(5, balancer="grl", options={"lambda_0": v, "folds": 2}), study, ite.Run())
            for v in (1, 20)
        ]
    )
    outcomes = fit.model.outcomes(study.x)
    effects = outcomes[:, 1:] - outcomes[:, :1]
    assert np.sqrt(np.mean((effects - true_effects(study.x, 2, arms=3)) ** 2)) < 0.6
    assert [curves.stage for curves in fit.model.second.curves[0]] == [1, 2]
    assert np.abs(strong.model.outcomes(study.x) - outcomes).mean() > 0.01


def test_a_spec_of_format_1_trains_as_it_did():
    text = """format = 1
        type = "stack"
        rein = true
        [candidates.net]
        type = "network"
        representations.shared.type = "mlp"
        heads.outcome.type = "per-arm"
        training.epochs = 7"""
    stack = ite.Learner.from_toml(text)
    spec = stack.candidates["net"]
    assert (stack.direct, spec.effect_stage, spec.starts_constant) == ({}, None, False)
    training = spec.training
    assert (training.optimiser, training.learning_rate, training.epochs) == ("adam", 0.001, 7)
    assert ite.Learner.from_toml(stack.to_toml()) == stack
