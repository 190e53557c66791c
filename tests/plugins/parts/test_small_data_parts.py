"""The group lasso, the embedding, and the offset and link heads."""

import types

import numpy as np
import pytest
import torch
from small_networks import PLAIN

from ite.core.errors import IteError
from ite.core.network.assembly import Network, Shape
from ite.core.network.trainer.spec import Spec
from ite.core.network.training import Training
from ite.core.run import Run
from ite.core.study import Study
from ite.plugins.parts.embedding import Embedding
from ite.plugins.parts.group_lasso import GroupLasso
from ite.plugins.parts.heads import PerArm
from ite.plugins.parts.index import Link, Projection
from ite.plugins.parts.offset import Offset
from ite.plugins.parts.regularizers import L2
from ite.plugins.parts.representations import Identity

X = np.random.default_rng(0).standard_normal((300, 3)).astype(np.float32)
T = np.arange(300) % 2
LINES = PerArm(widths=())


def spec(shared, head, *regularizers):
    return Spec(
        representations={"shared": shared},
        heads={"outcome": head},
        regularizers=regularizers,
        training=Training(
            **PLAIN | {"learning_rate": 0.05},
            schedule="one-cycle",
            steps=200,
            validation=0,
            batch_size=300,
        ),
    )


def fit(learner, control, treated):
    y = np.where(T, treated, control).astype(float)
    return learner.fit(Study(x=X, t=T, y=y), Run()).outcomes(X)


@pytest.mark.parametrize(("knee", "expected"), [(None, 0.6), (1.0, 0.1 * np.log(6 * 2))])
def test_the_lasso_adds_the_lengths_of_each_covariates_weights(knee, expected):
    network = Network(spec(Projection(width=2), LINES), Shape(inputs=3, arms=2, binary=False), [0])
    (weights,) = network.representations.parameters()
    weights.data = torch.tensor([[[3.0, -4.0], [0.0, 0.0], [0.0, 1.0]]])  # Lengths 5, 0 and 1.
    cost = GroupLasso(weight=0.1, knee=knee).penalty(types.SimpleNamespace(network=network), None)
    assert cost.item() == pytest.approx(expected)
    assert torch.autograd.grad(cost, weights)[0].isfinite().all()


def test_the_lasso_silences_a_weak_covariate():
    y = X[:, 0] + 0.03 * X[:, 1]
    outcomes = fit(spec(Projection(), LINES, GroupLasso(weight=0.1), L2(weight=0.1)), y, y)
    strong, weak, _ = np.linalg.lstsq(X, outcomes[:, 0] - outcomes[:, 0].mean())[0]
    assert strong > 0.8
    assert abs(weak) < 0.003


def test_the_lasso_needs_a_layer():
    with pytest.raises(IteError, match="remove the lasso"):
        fit(spec(Identity(), LINES, GroupLasso()), X[:, 0], X[:, 0])


def test_the_embedding_learns_a_curve_for_each_covariate():
    y = (X**2).sum(axis=1)  # One unit of a plain layer could follow one direction only.
    assert np.std(fit(spec(Embedding(width=1), LINES), y, y)[:, 0] - y) < 0.3 * y.std()


def test_a_small_offset_scale_leaves_a_constant_effect():
    control, effect = X[:, 0], 2 + X[:, 1]
    free, held = (
        np.diff(fit(spec(Identity(), Offset(scale=s), L2(weight=0.01)), control, control + effect))
        for s in (1.0, 0.001)
    )
    assert np.abs(free[:, 0] - effect).mean() < 0.1
    assert held.std() < 0.01
    assert held.mean() == pytest.approx(2, abs=0.2)


def test_the_link_fits_an_exponential_arm_beside_a_straight_one():
    score = 0.6 * X[:, 0] - 0.3 * X[:, 2]
    truth = np.column_stack([np.exp(score), 1 + 2 * score])
    assert np.abs(fit(spec(Projection(), Link()), *truth.T) - truth).mean() < 0.02
