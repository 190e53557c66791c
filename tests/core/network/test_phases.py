import attrs
import numpy as np
import pytest
import torch
from known_effects import simulate
from small_networks import bare, narrow, objective_and_batch

import ite
from ite import Phase
from ite.core.network.history import as_frame
from ite.core.network.trainer.stepper import Stepper
from ite.core.spec.overrides import parse_settings
from ite.parts import SGD, Adam, RMSprop

STUDY = simulate(rows=300)
DRAGON = bare("dragonnet", epochs=5, folds=1, learning_rate=0.01)
PRETRAINED = {
    "first": Phase(stage=1, moves=["shared", "propensity"], lowers=["propensity"], epochs=8),
    "second": Phase(stage=2, moves=["outcome"], lowers=["outcome"]),
}


def fit(spec, study=STUDY, **changes):
    return ite.train(attrs.evolve(spec, **changes), study, ite.Run()).model


def test_a_later_stage_goes_on_from_the_best_weights_and_leaves_frozen_ones_alone():
    model = fit(DRAGON, phases=PRETRAINED)
    longer = fit(DRAGON.with_options(epochs=9), phases=PRETRAINED)
    np.testing.assert_array_equal(model.features(STUDY.x), longer.features(STUDY.x))
    assert not np.array_equal(model.outcomes(STUDY.x), longer.outcomes(STUDY.x))
    history = as_frame(model.curves).set_index(["stage", "term"]).sort_index()
    assert history.groupby("stage").epoch.max().tolist() == [8, 5]
    first, second = (history.loc[stage, "propensity"].validation for stage in (1, 2))
    assert second.tolist() == [first.min()] * 5
    assert history.loc[1, "outcome"].training.isna().all()


def test_members_that_end_a_stage_at_different_times_train_as_they_would_alone():
    phases = PRETRAINED | {"first": attrs.evolve(PRETRAINED["first"], epochs=40)}
    spec = attrs.evolve(DRAGON, phases=phases).with_options(patience=1, dropout=0.1)
    jobs = [(spec, STUDY, ite.Run(seed=seed)) for seed in range(3)]
    together = [each.model for each in ite.Spec.train_together(jobs)]
    assert len({len(model.curves[0][0].training) for model in together}) > 1
    for job, model in zip(jobs, together, strict=True):
        alone = ite.train(*job).model
        np.testing.assert_allclose(model.outcomes(STUDY.x), alone.outcomes(STUDY.x), atol=1e-4)


def test_alternating_phases_are_two_of_torchs_optimisers_in_a_plain_loop():
    phases = {
        "head": Phase(moves=["propensity"], lowers=["propensity"], repeats=2, learning_rate=0.1),
        "rest": Phase(lowers=["outcome", "-propensity"], optimiser="sgd"),
    }
    spec = attrs.evolve(DRAGON, phases=phases).with_options(weight_decay=0)
    (objective, batch), (twin, _) = (objective_and_batch(spec, STUDY) for _ in range(2))
    step, network = Stepper(objective, *spec.stages), twin.network
    adam = torch.optim.Adam(network.heads[1].parameters(), 0.1)
    others = [*network.representations.parameters(), *network.heads[0].parameters()]
    sgd = torch.optim.SGD(others, 0.01, momentum=0.9)
    for _ in range(12):
        step.advance(0)
        step(batch)
        for optimiser in (adam, adam, sgd):
            twin.zero_grad()
            outcome, propensity = twin(batch).terms.values()
            (propensity if optimiser is adam else outcome - propensity).sum().backward()
            optimiser.step()
    torch.testing.assert_close(
        *(list(o.parameters()) for o in (objective, twin)), atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("fused", [True, False])
@pytest.mark.parametrize(
    ("ours", "name", "options"),
    [
        (Adam(beta1=0.5), "Adam", {"betas": (0.5, 0.999)}),
        (Adam(decoupled=True), "AdamW", {}),
        (SGD(nesterov=True), "SGD", {"momentum": 0.9, "nesterov": True}),
        (RMSprop(), "RMSprop", {}),
    ],
)
def test_each_optimiser_is_torchs(ours, name, options, fused, monkeypatch):
    if not fused:
        monkeypatch.setattr("ite.plugins.parts.optimisers.fused_adam", lambda decoupled: None)
    weight, *gradients = torch.randn(6, 2, 3, generator=torch.Generator().manual_seed(0))
    twin, state = weight.clone(), [[torch.zeros(2, 3)] for _ in range(ours.slots)]
    theirs = getattr(torch.optim, name)([twin], lr=0.1, weight_decay=0.3, **options)
    for step, twin.grad in enumerate(gradients, start=1):
        ours.update(
            [weight], [twin.grad], state, step=torch.tensor(1.0 * step), rate=0.1, decay=0.3
        )
        theirs.step()
    torch.testing.assert_close(weight, twin)


def test_an_optimiser_can_be_put_to_the_contract():
    ite.testing.check_part(SGD())


def test_a_schedule_of_ones_own_sets_the_rate():
    @attrs.frozen
    class FirstEpochOnly(ite.Schedule):
        def rate(self, peak, progress):
            return peak * (progress < 0.2)

    spec = DRAGON.with_options(validation=0)
    models = fit(spec.with_options(schedule=FirstEpochOnly())), fit(spec.with_options(epochs=1))
    np.testing.assert_array_equal(*(model.outcomes(STUDY.x) for model in models))


def test_a_bare_name_means_the_training_option_and_a_phase_needs_its_own_name():
    typed = ["epochs=3", "second.epochs=4", 'optimiser={type="sgd",momentum=0.5}']
    spec = attrs.evolve(DRAGON, phases=PRETRAINED).with_options(parse_settings(typed))
    assert [spec.training.epochs, *(phase.epochs for phase in spec.phases.values())] == [3, 8, 4]
    assert spec.training.optimiser == SGD(momentum=0.5)
    assert ite.Spec.from_toml(spec.to_toml()) == spec


def test_freezing_one_of_two_equal_representations_leaves_the_other_free():
    spec = narrow("drcfr", epochs=2, folds=1, validation=0)
    phases = {"main": Phase(moves=["adjustment", "outcome"])}
    short, long = (fit(spec.with_options(epochs=n), phases=phases) for n in (1, 2))
    same = [
        (short.features(STUDY.x, k) == long.features(STUDY.x, k)).all()
        for k in spec.representations
    ]
    assert same == [True, True, False]


@pytest.mark.parametrize("term", ["propensity", "outcome"])
def test_stopping_may_watch_any_term(term):
    spec = DRAGON.with_options(monitor=term, epochs=60, patience=3, learning_rate=0.03)
    history = as_frame(fit(spec).curves)
    own = history[history.term == term]
    assert own.validation.idxmin() == own.kept.idxmax()
    assert own.epoch.max() == own.epoch[own.kept].item() + 3


@pytest.mark.parametrize(
    ("phases", "message"),
    [
        ({"a": Phase(moves=["shard"])}, "phase 'a'.*Did you mean 'shared'"),
        ({"a": Phase(moves=["outcome.arm"])}, "phase 'a'.*Unknown weights 'outcome.arm'"),
        ({"a": Phase(lowers=["outcome.loss"])}, "Unknown term 'outcome.loss'"),
        ({"a": Phase(moves=["shared"])}, "No phase moves the head 'outcome'"),
        ({"a": Phase(moves=["outcome"], lowers=["propensity"])}, "would learn nothing"),
        ({"a": Phase(lowers=["propensity"])}, "'outcome' predicts, but got no gradient"),
        ({"a": Phase(optimiser="adm")}, "Did you mean 'adam'"),
        ({"a": Phase(monitor="outcom")}, "Did you mean 'outcome'"),
        ({"a": Phase(epochs=1), "b": Phase(epochs=2)}, "differ in their epochs"),
    ],
)
def test_a_phase_that_cannot_work_says_why(phases, message):
    with pytest.raises(ite.IteError, match=message):
        fit(DRAGON, phases=phases)


@attrs.frozen(kw_only=True)
class OwnOptimiser(ite.Regularizer):
    """A critic that ignores phases. It reports how far its one weight has moved."""

    def build(self, widths, builder):
        module = torch.nn.ParameterDict({"level": builder.normal(1, scale=0)})
        module.optimiser = torch.optim.Adam(module.parameters(), 0.01)
        return module

    def penalty(self, forward, module):
        if module.training:
            module.optimiser.zero_grad()
            (-module["level"].sum()).backward()
            module.optimiser.step()
        return module["level"].detach()[:, 0]


def test_a_critic_with_an_optimiser_of_its_own_goes_on_after_a_member_stops():
    spec = bare("tarnet", epochs=30, patience=1, learning_rate=0.03, folds=3, weight_decay=0)
    curves = [stages[0] for stages in fit(spec, regularizers=[OwnOptimiser()]).curves]
    assert len({len(each.training) for each in curves}) > 1
    for each in curves:
        # Two steps an epoch.
        np.testing.assert_allclose(np.diff(each.validation[:, 1]), 0.02, rtol=1e-3)


@attrs.frozen(kw_only=True)
class ByFirstColumn(ite.Weighting):
    def row_weights(self, forward, module):
        return 5 + 20.0 * (forward.batch.x[..., 0] > 0)


@pytest.mark.parametrize(
    ("on", "weighted"),
    [((), {"outcome", "mmd"}), (("shared",), {"mmd"}), (("propensity",), {"propensity"})],
)
def test_row_weights_act_as_sampling_weights_do_where_they_are_wired(on, weighted):
    spec = narrow(ite.compose(head="propensity", balancer="mmd"), batch_size=999)
    spec = spec.with_options(scale_covariates=False)

    def terms(spec, study):
        objective, batch = objective_and_batch(spec, study)
        return {name: value.item() for name, value in objective(batch).terms.items()}

    plain, heavy = (
        terms(spec, STUDY),
        terms(spec, attrs.evolve(STUDY, weight=1 + 4.0 * (STUDY.x[:, 0] > 0))),
    )
    found = terms(attrs.evolve(spec, weightings=[ByFirstColumn(on=on)]), STUDY)
    assert found == pytest.approx({k: (heavy if k in weighted else plain)[k] for k in plain}, 1e-4)
    assert all(plain[name] != pytest.approx(heavy[name], 1e-3) for name in plain)
