import numpy as np
import pandas as pd
import pytest
import torch
from known_effects import simulate
from matplotlib import pyplot
from small_networks import bare, narrow, objective_and_batch
from tiny_models import shrunk, trial

import ite

pytestmark = pytest.mark.filterwarnings("ignore::ite.core.errors.IteWarning")
X, Y, T = trial(400)


@pytest.fixture(scope="module")
def watched():
    epochs = []
    spec = ite.compose(head=ite.parts.Gaussian(widths=(8,)), balancer="mmd")
    options = {"mlp.widths": [8], "epochs": 60, "folds": 2, "learning_rate": 0.02, "patience": 5}
    model = ite.Estimator(spec, options=options, callback=epochs.append, device="cpu")
    return model.fit(X, 100 * Y, treatment=T), epochs


def test_the_callback_hears_all_that_the_history_holds(watched):
    model, epochs = watched
    heard = [
        (e.member, e.number, term, e.training[term], e.validation[term])
        for e in epochs
        for term in ("outcome", "mmd", "input-stage")
    ]
    columns = ["member", "epoch", "term", "training", "validation"]
    assert sorted(heard) == sorted(model.history_[columns].itertuples(index=False, name=None))


@pytest.mark.parametrize("validation", [0, 0.3])
def test_the_history_is_the_mean_squared_error_of_a_network_that_stands_still(validation):
    study = simulate(rows=200)
    spec = bare("tarnet", epochs=12, learning_rate=1e-12, scale_outcome=False, batch_size=40)
    model = spec.with_options(validation=validation).fit(study, ite.Run())
    ((curves,),) = model.curves
    error = np.mean((model.outcomes(study.x)[np.arange(200), study.t] - study.y) ** 2)
    share = np.ceil(np.bincount(study.t) * validation).sum() / 200
    mixed = (1 - share) * curves.training + share * np.nan_to_num(curves.validation)
    np.testing.assert_allclose(mixed, np.full((12, 1), error), rtol=1e-4)


def test_channels_give_the_noise_in_the_outcomes_units(watched):
    model, _ = watched
    members = np.stack([model.channels(X, member=member) for member in range(2)])
    np.testing.assert_allclose(members[..., 0].mean(axis=0), model.outcomes(X), atol=1e-6)
    assert np.median(members[..., 1]) == pytest.approx(50, rel=0.35)


def test_features_are_the_layer_worked_by_hand():
    model = ite.Estimator(bare("tarnet", epochs=2, folds=2)).fit(X, Y, treatment=T)
    fitted = model._model().fitted
    x = (X.to_numpy() - fitted.scaling.x_centre[1]) * fitted.scaling.x_gain[1]
    z = x @ fitted.weights["representations.0.0.weight"][1]
    z += fitted.weights["representations.0.0.bias"][1]
    np.testing.assert_allclose(
        model.features(X, member=1), np.where(z > 0, z, np.expm1(z)), atol=1e-5
    )
    with pytest.raises(ite.IteError, match="Did you mean 'shared'"):
        model.features(X, "share")
    with pytest.raises(ite.IteError, match="from 0 to 1"):
        model.channels(X, member=2)


def test_the_plot_draws_each_members_curves(watched):
    history = watched[0].history_
    figure = ite.plots.losses(history)
    assert [ax.get_ylabel() for ax in figure.axes] == ["outcome", "mmd", "input-stage"] * 2
    expected = history.query("member == 0 and stage == 1 and term == 'mmd'").training
    np.testing.assert_array_equal(figure.axes[1].lines[0].get_ydata(), expected)
    pyplot.close(figure)


def test_only_a_network_can_be_looked_into():
    trees = ite.Estimator(shrunk("trees")).fit(X, Y, treatment=T)
    with pytest.raises(ite.IteError, match="Only a network"):
        trees.features(X)
    with pytest.raises(ite.IteError, match="Only a network"):
        ite.plots.losses(trees.history_)
    with pytest.raises(ite.IteError, match="not a network"):
        trees.set_params(callback=print).fit(X, Y, treatment=T)


def test_the_builder_knows_the_columns_in_training_and_after_loading(tmp_path):
    table = pd.DataFrame({"site": list("abcd") * 100, "age": X["a"].mask(X["b"] > 1), "b": X["b"]})
    model = ite.Estimator(shrunk("transtee"), device="cpu").fit(table, Y, treatment=T)
    model.save(tmp_path / "model.ite")
    loaded = ite.Estimator.load(tmp_path / "model.ite")
    columns = loaded._model().fitted.first.shape.columns
    assert [(c.name, c.category, len(c.positions)) for c in columns] == [
        ("site", True, 4),
        ("age", False, 2),
        ("b", False, 1),
    ]
    assert loaded.features(table).shape == (400, 3 * 4)
    np.testing.assert_array_equal(loaded.features(table), model.features(table))


def test_the_builders_dropout_and_batch_norm_are_torchs_on_the_real_rows():
    objective, _ = objective_and_batch(narrow("tarnet"), simulate(rows=50))
    builder, context = objective.network.builder([0], "test"), objective.network.context
    x = torch.randn(1, 2000, 3, generator=torch.Generator().manual_seed(0))
    x[:, 1500:] = 9
    norm, dropout = builder.batch_norm(3), builder.dropout(0.25)
    with context.of((2000,), 1.0 * (torch.arange(2000) < 1500)[None], training=True):
        normed, first, second = norm(x), dropout(x), dropout(x)
    theirs = torch.nn.BatchNorm1d(3)
    torch.testing.assert_close(normed[0, :1500], theirs(x[0, :1500]))
    torch.testing.assert_close(norm.eval()(x)[0], theirs.eval()(x[0]), atol=1e-3, rtol=1e-3)
    assert (first == 0).float().mean() == pytest.approx(0.25, abs=0.02)
    torch.testing.assert_close(first[first != 0], x[first != 0] / 0.75)
    assert not torch.equal(first, second) and torch.equal(dropout.eval()(x), x)
