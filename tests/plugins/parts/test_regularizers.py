import attrs
import numpy as np
import pytest
import torch
from known_effects import simulate
from small_networks import bare, narrow, objective_and_batch
from torch.distributions import Bernoulli, Normal, kl_divergence

import ite
from ite.plugins.parts.regularizers import L2, Orthogonality


def penalty_and_pass(spec, study, position=0):
    objective, batch = objective_and_batch(spec, study)
    forward = objective.network(batch)
    extra = objective.extras[position]
    return spec.regularizers[position].penalty(forward, extra).item(), forward, extra


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        # a = (3, 7), (1, 0) and (0, 4): the pairs give 3 + 28 + 0.
        ("first-layer", 31),
        # Layer two keeps the first unit: a = (1, 3), (1, 0), (0, 2). Pairs 7; sums 9 + 0 + 1.
        ("product", 17),
    ],
)
def test_orthogonality_by_hand(form, expected):
    spec = ite.compose(3, regularizer=Orthogonality(weight=0.5, form=form))
    spec = spec.with_options({"mlp.widths": [2, 1], "input_stage": "plain"})
    study = simulate(rows=40)
    objective, batch = objective_and_batch(spec, attrs.evolve(study, x=study.x[:, :2]))
    (layers,) = objective.network.representations
    with torch.no_grad():
        layers[0].weight[:] = torch.tensor(
            [[[1, -2], [-3, 4]], [[1, 0], [0, 0]], [[0, 0], [2, -2]]]
        )
        layers[2].weight[:] = torch.tensor([[1], [0]])
    penalty = spec.regularizers[0].penalty(objective.network(batch), None)
    assert penalty.item() == pytest.approx(expected / 2)


def test_l2_reaches_the_weights_that_it_names():
    part = L2(weight=0.3, on=("outcome.arms",))
    assert part.decay("outcome.arms.1.0.weight") == 0.3
    for other in ("outcome.arms.1.0.bias", "outcome.armslength.weight", "shared.0.weight"):
        assert part.decay(other) == 0


def test_l2_on_one_of_two_equal_representations_shrinks_that_one():
    spec = bare(ite.compose(3, regularizer=["none", L2(weight=50, on=("instruments",))]))
    study = simulate(rows=200)
    model = spec.with_options(epochs=40, validation=0, learning_rate=0.02).fit(study, ite.Run())
    spread = {k: model.features(study.x, k).std(axis=0).max() for k in spec.representations}
    assert spread["instruments"] < spread["adjustment"] / 100


def test_targeted_regularisation_follows_its_formula():
    cost, forward, extra = penalty_and_pass(narrow("dragonnet-tr"), simulate(rows=60))
    with torch.no_grad():
        extra["eps"].fill_(0.7)
        cost = narrow("dragonnet-tr").regularizers[0].penalty(forward, extra).item()
        t, g = forward.batch.t, (forward.propensity.softmax(-1)[0, :, 1] + 0.01) / 1.02
        errors = forward.batch.y - forward.outcome - 0.7 * (t / g - (1 - t) / (1 - g))
    assert cost == pytest.approx(errors.square().mean().item(), rel=1e-5)


def test_stream_orthogonality_follows_its_formula():
    cost, forward, _ = penalty_and_pass(narrow("flextenet"), simulate(rows=60), position=2)
    head = forward.network.head("outcome")
    shared, *private = (
        [layer.weight[0].detach().numpy().T for layer in stream]
        for stream in (head.shared, *head.arms)
    )
    expected = np.sum((private[0][0] @ private[1][0].T) ** 2) + sum(
        np.sum((w @ v[:, : w.shape[1]].T) ** 2)
        for arm in private
        for w, v in zip(shared, arm, strict=True)
    )
    assert cost == pytest.approx(0.1 * expected, rel=1e-5)


def test_the_elbo_matches_torch_distributions():
    study = simulate(rows=60)
    study.x[:, 3] = 1 + (study.x[:, 3] > 0)  # two-valued, but coded 1 and 2
    cost, forward, decoders = penalty_and_pass(narrow("tedvae", scale_covariates=False), study)
    z, x = torch.cat(list(forward.features.values()), dim=-1), forward.batch.x
    mean, raw = decoders.normal(z).chunk(2, dim=-1)
    normal = Normal(mean, torch.nn.functional.softplus(raw) + 1e-3).log_prob(x)[..., :3].sum(-1)
    coin = Bernoulli(logits=decoders.bernoulli(z)[..., 3]).log_prob(x[..., 3] - 1)
    kl = sum(kl_divergence(Normal(*q), Normal(0, 1)).sum(-1) for q in forward.latents.values())
    constant = 3 * np.log(2 * np.pi) / 2
    assert cost == pytest.approx((kl - normal - coin).mean().item() - constant, rel=1e-5)
