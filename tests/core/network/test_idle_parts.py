"""Parts that would silently do nothing, or something else than they say."""

import attrs
import numpy as np
import pytest
import torch
from known_effects import simulate
from small_networks import narrow, objective_and_batch
from tiny_models import trial
from torch import nn

import ite
from ite.core.network.context import Context
from ite.core.network.trainer.capture import step_on
from ite.core.network.trainer.member import make_member
from ite.core.network.training import make_plan
from ite.plugins.papers import transtee

STUDY = simulate(rows=120)


@attrs.frozen(kw_only=True)
class Frozen(ite.Representation):
    def build(self, inputs, builder):
        def make():
            layers = nn.Sequential(nn.Linear(inputs, 4), nn.BatchNorm1d(4), nn.Dropout(0.5))
            return layers.requires_grad_(False).eval()

        return builder.adapt(make)


def test_a_frozen_module_keeps_its_batch_statistics_and_meets_the_contract():
    weights = narrow(ite.compose(representation=Frozen()), epochs=3).fit(STUDY, ite.Run()).weights
    assert not weights["representations.0.plain.1.running_mean"].any()
    ite.register("frozen-layers", Frozen)
    ite.testing.check_part(Frozen())


@pytest.mark.parametrize(
    "learner",
    [
        ite.parts.TwoStep(second="cfrnet", folds=1),
        ite.parts.Stack(candidates={"trees": "trees"}, direct={"net": "snet+"}),
    ],
)
def test_a_balancer_with_no_arms_to_balance_is_refused(learner):
    with pytest.raises(ite.IteError, match="no arms to balance"):
        ite.train(learner, STUDY, ite.Run())


def test_every_arm_is_refused_where_there_are_no_arms():
    @attrs.frozen(kw_only=True)
    class SmallEffects(ite.Regularizer):
        def penalty(self, forward, module):
            return forward.batch.mean(forward.every_arm().var(dim=2))

    X, y, _ = trial()
    model = ite.Estimator(narrow(ite.compose(regularizer=SmallEffects()), epochs=1), dose=True)
    with pytest.raises(ite.IteError, match="a dose has none"):
        model.fit(X[["a", "b"]], y, treatment=X["c"])
    with pytest.raises(ite.IteError, match="regression of effects"):
        ite.train(ite.parts.TwoStep(first="terms", second=model.model, folds=1), STUDY, ite.Run())


@pytest.mark.parametrize(
    ("use", "refused"),
    [
        (lambda x: x @ torch.ones(x.shape[2], 1), True),
        (lambda x: x.gather(2, torch.zeros(*x.shape[:2], 1, dtype=torch.long)), True),
        (lambda x: x + torch.randn(x.shape, device=x.device, generator=torch.Generator()), True),
        (lambda x: x[..., torch.tensor([0])] * torch.tensor(2.0), False),
        (lambda x: x @ torch.ones(x.shape[2], 1).to(x.device), False),
    ],
)
def test_a_step_mixes_devices_only_as_cuda_allows(use, refused):
    @attrs.frozen(kw_only=True)
    class Mixing(ite.Balancer):
        def penalty(self, features, batch):
            return use(features).mean(dim=(1, 2))

    spec = narrow(ite.compose(balancer=Mixing()))
    given = [make_member(spec, STUDY, 0)], make_plan(spec.training, 120, 1)
    if refused:
        with pytest.raises(RuntimeError, match="CUDA refuses"):
            step_on("meta", *given)
    else:
        assert step_on("meta", *given).noise_level.is_meta


def test_noise_made_on_a_device_is_uniform_and_ignores_other_members_and_padding():
    cpu = torch.device("cpu")
    draws = Context([5, 6]).hashed((2, 3000, 4), {0: 1000, 1: 2000}, (2, 1), cpu)
    later = Context([5, 6]).hashed((2, 3000, 4), {0: 1000, 1: 2000}, (2, 2), cpu)
    assert np.histogram(draws, 4, (0, 1))[0] == pytest.approx([6000] * 4, rel=0.04)
    streams = np.column_stack([*draws, *later, draws[0].roll(1, 0), draws[0].roll(1000, 0)])
    assert np.abs(np.corrcoef(streams.T) - np.eye(24)).max() < 0.07
    alone = Context([6]).hashed((1, 3500, 4), {0: 1500, 1: 2000}, (2, 1), cpu)[0]
    assert torch.equal(torch.cat([alone[:1000], alone[1500:]]), draws[1])


def test_attention_in_chunks_is_the_same(monkeypatch):
    objective, batch = objective_and_batch(narrow("transtee"), STUDY)
    whole = objective.network(batch).outcome
    monkeypatch.setattr(transtee, "_MOST_SEQUENCES", 7)
    torch.testing.assert_close(objective.network(batch).outcome, whole)


def test_a_sampler_that_gives_an_arm_anothers_rows_is_refused():
    @attrs.frozen(kw_only=True)
    class Swapped(ite.Sampler):
        def epoch(self, prepared, batches, share, rng):
            return [np.tile(rows[:5], (batches, 1)) for rows in prepared.arms[::-1]]

    with pytest.raises(ite.IteError, match="positions of that arm's rows"):
        narrow("tarnet", sampler=Swapped()).fit(STUDY, ite.Run())
