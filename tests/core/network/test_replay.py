import attrs
import numpy as np
import pytest
import torch
from known_effects import simulate
from small_networks import batch_of, narrow

import ite
from ite.core.learner import train
from ite.core.network.trainer import replay, stepper
from ite.plugins.learners.auto import THOROUGH
from ite.plugins.models import MODELS

STUDY = simulate(rows=200, arms=3)
YES_NO = attrs.evolve(STUDY, y=(STUDY.y > np.median(STUDY.y)).astype(float), binary=True)
SHORT = {"epochs": 4, "steps": None, "batch_size": 32, "folds": 2, "learning_rate": 0.01}
SPECS = {
    **{name: narrow(name, **SHORT) for name in MODELS},
    **{
        name: narrow(THOROUGH.candidates[name], full_batch_below=0, **SHORT)
        for name in ("three-scores", "embedded", "smooth")
    },
    "product": narrow("snet", **SHORT).with_options(form="product"),
    "members leave": narrow("snet+", **SHORT | {"epochs": 60, "patience": 2, "folds": 5}),
}


@pytest.fixture
def computed(monkeypatch):
    """Grows by one for each step that goes through Python."""
    calls, original = [], stepper.Stepper._gradients
    monkeypatch.setattr(
        stepper.Stepper, "_gradients", lambda self, batch: calls.append(1) or original(self, batch)
    )
    return calls


def outcomes(spec, study=STUDY):
    return train(spec, study, ite.Run(device="cpu")).model.outcomes(study.x)


@pytest.mark.parametrize("study", [STUDY, YES_NO], ids=["number", "yes-no"])
@pytest.mark.parametrize("name", SPECS)
def test_a_replay_changes_no_digit(name, study, computed, monkeypatch):
    replayed, steps = outcomes(SPECS[name], study), len(computed)
    monkeypatch.setattr(stepper, "can_replay", lambda spec: False)
    np.testing.assert_array_equal(replayed, outcomes(SPECS[name], study))
    assert (steps < len(computed) - steps) == (name != "tedvae")


def test_a_plugins_part_runs_at_every_step(computed):
    seen = []

    @attrs.frozen(kw_only=True)
    class Counts(ite.parts.LinearMMD):
        def distance(self, treated, control):
            seen.append(1)
            return super().distance(treated, control)

    outcomes(narrow(ite.compose(balancer=Counts()), validation=0, **SHORT))
    assert len(computed) == 4 * 4
    assert len(seen) == 2 * len(computed)


@pytest.mark.parametrize(
    "compute",
    [
        lambda batch: [batch.x * batch.x.sum().item()],
        lambda batch: [batch.x[batch.x > 12]],
        lambda batch: [(batch.x + 1).squeeze_(0).t_() * 2],
        lambda batch: [torch.zeros(1).add_(batch.x.sum())],
        lambda batch: list(batch.x.max(dim=1)),
    ],
    ids=["value read", "shape from values", "reshaped in place", "accumulated", "two results"],
)
def test_awkward_steps_follow_their_batch(compute):
    step = replay.Replay()
    for value in range(16):
        batch = batch_of([[value, 1]], [[2, -value]])
        torch.testing.assert_close(step(compute, batch), compute(batch), rtol=0, atol=0)


def test_a_large_step_is_not_kept(computed, monkeypatch):
    monkeypatch.setattr(replay, "_MOST_BYTES", 1000)
    outcomes(narrow("tarnet", validation=0, **SHORT))
    assert len(computed) == 4 * 4
