import functools
import itertools
import random
import re
import time
from pathlib import Path

import attrs
import numpy as np
import pytest
import torch
from known_effects import simulate
from small_networks import FULLEST, bare, batch_of, narrow

import ite
from ite.core.learner import train
from ite.core.network.kernels import recording
from ite.core.network.trainer import replay, stepper
from ite.plugins.learners.auto import THOROUGH

STUDY = simulate(rows=200, arms=3)
YES_NO = attrs.evolve(STUDY, y=(STUDY.y > np.median(STUDY.y)).astype(float), binary=True)
SHORT = {"epochs": 4, "steps": None, "batch_size": 32, "folds": 2, "learning_rate": 0.01}
# The effect stage changes only the outcome head's loss, and these share that head with others.
ALIKE = ("cfrnet", "dragonnet+", "bnn", "cfr-wasserstein", "rcn-wasserstein")
SPECS = {
    **{name: narrow(name, effect_stage=name not in ALIKE, **SHORT) for name in FULLEST},
    **{
        name: narrow(THOROUGH.candidates[name], full_batch_below=0, **SHORT)
        for name in ("three-scores", "embedded", "smooth")
    },
    **{name: narrow(name, **SHORT) for name in ("rcfr", "der-cfr", "abcei", "transtee")},
    "dropout": narrow("snet", **SHORT).with_options(dropout=0.2),
    "product": narrow("snet", **SHORT).with_options(form="product"),
    "members leave": narrow("snet+", **SHORT | {"epochs": 60, "patience": 2, "folds": 5}),
}


@pytest.fixture
def computed(monkeypatch):
    """Grows by one for each step that goes through Python."""
    calls, original = [], stepper._Phase._gradients
    monkeypatch.setattr(
        stepper._Phase, "_gradients", lambda self, batch: calls.append(1) or original(self, batch)
    )
    return calls


def outcomes(spec, study=STUDY):
    return train(spec, study, ite.Run(device="cpu")).model.outcomes(study.x)


# A yes/no outcome changes only the losses: the usual one, and those of two parts.
@pytest.mark.parametrize(
    ("name", "binary"),
    [
        *((name, False) for name in SPECS),
        *((name, True) for name in ("rcn", "three-scores", "dragonnet-tr+", "tedvae")),
    ],
)
def test_a_replay_changes_no_digit(name, binary, computed):
    study = YES_NO if binary else STUDY
    replayed, steps = outcomes(SPECS[name], study), len(computed)
    np.testing.assert_array_equal(replayed, outcomes(SPECS[name].with_options(replay=False), study))
    assert steps < len(computed) - steps


def test_a_part_that_keeps_a_list_runs_at_every_step(computed):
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
        lambda batch: [batch.x * (2 if batch.x.tolist()[0][0][0] > 12 else 1)],
        lambda batch: [torch.from_numpy(batch.x.numpy() * 2)],
        lambda batch: [torch.tensor([1.0]).add_(batch.x.sum())],
    ],
    ids=[
        "value read",
        "shape from values",
        "reshaped in place",
        "accumulated",
        "two results",
        "listed",
        "through numpy",
        "constant changed",
    ],
)
def test_awkward_steps_follow_their_batch(compute):
    step = replay.Replay([])
    for value in range(16):
        batch = batch_of([[value, 1]], [[2, -value]])
        torch.testing.assert_close(step(compute, batch), compute(batch), rtol=0, atol=0)


def test_a_large_step_is_not_kept(computed, monkeypatch):
    monkeypatch.setattr(recording, "_MOST_BYTES", 1000)
    outcomes(narrow("tarnet", validation=0, **SHORT))
    assert len(computed) == 4 * 4


class Scales(torch.nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.factor, self.calls, self.level = factor, 0, torch.ones(())
        self.counter, self.rng = itertools.count(), np.random.default_rng(0)

    def forward(self, x):
        return x * self.factor(self)


CALLS = 0


def by_attribute(module):
    module.calls += 1
    return 1 + (module.calls > 14)


def by_global(module):
    global CALLS
    CALLS += 1
    return 1 + (CALLS % 1000 > 900)


def by_rebinding(module):
    module.level = module.level * 1.01
    return module.level


@attrs.frozen(kw_only=True)
class Plain(ite.Representation):
    factor: object = lambda module: 1.0

    def build(self, inputs, builder):
        nn = torch.nn
        layers = builder.adapt(
            lambda: nn.Sequential(
                nn.Linear(inputs, 5), nn.BatchNorm1d(5), nn.LayerNorm(5), nn.GELU(), nn.Dropout(0.1)
            )
        )
        return nn.Sequential(layers, Scales(self.factor))


@pytest.mark.parametrize("folds", [1, 2])
def test_a_plugins_plain_module_is_replayed_to_the_digit(computed, folds):
    spec = bare(ite.compose(representation=Plain()), **SHORT | {"folds": folds, "epochs": 12})
    replayed = outcomes(spec)
    assert len(computed) == 10
    np.testing.assert_array_equal(replayed, outcomes(spec.with_options(replay=False)))


@pytest.mark.parametrize(
    "factor",
    [
        by_attribute,
        by_global,
        by_rebinding,
        functools.partial(by_global),
        lambda module: 1 + (next(module.counter) > 14),
        lambda module: 1 + (module.rng.random() > 0.999),
        lambda module: 1 + (random.random() > 0.999),
        lambda module: 1 + (np.random.rand() > 0.999),
        lambda module: 1 + time.perf_counter() % 1,
    ],
)
def test_a_state_in_python_is_never_frozen(computed, factor):
    outcomes(narrow(ite.compose(representation=Plain(factor=factor)), validation=0, **SHORT))
    assert len(computed) == 4 * 4


def test_training_goes_on_without_torchs_private_names(computed, monkeypatch):
    spec = narrow("snet+", validation=0, **SHORT)
    fast = outcomes(spec)
    computed.clear()
    monkeypatch.delattr(torch, "_fused_adam_")
    monkeypatch.delattr("torch.utils._python_dispatch.TorchDispatchMode")
    np.testing.assert_allclose(outcomes(spec), fast, atol=1e-4)
    assert len(computed) == 4 * 4


def test_only_one_module_uses_torchs_private_names():
    root = Path(ite.__file__).parent
    folders = [root, *(root / name for name in ("core", "plugins", "cli"))]
    private = re.compile(r"torch(\.\w+)*\._[a-z]|\._schema\b|\._op\b")
    files = (path for folder in folders for path in folder.rglob("*.py"))
    assert {path.name for path in files if private.search(path.read_text("utf-8"))} == {
        "private.py"
    }
