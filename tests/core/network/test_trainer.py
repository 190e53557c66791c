import attrs
import numpy as np
import pytest
import torch
from known_effects import simulate
from small_networks import bare, narrow, objective_and_batch

import ite
from ite.core.folds import make_folds
from ite.core.network.machine import fastest_products
from ite.core.network.trainer.feed import Feed
from ite.core.network.trainer.loop import train_members
from ite.core.network.trainer.member import make_member
from ite.core.network.trainer.stepper import Stepper
from ite.core.network.training import make_plan

STUDY = simulate(rows=300)


def outcomes(spec, study=STUDY, seed=0):
    return spec.fit(study, ite.Run(seed=seed)).outcomes(study.x)


@pytest.mark.parametrize("name", ["snet+", "dragonnet-tr+", "tlearner"])
def test_a_member_among_five_equals_the_same_member_alone(name):
    spec = narrow(name, epochs=40, patience=2, learning_rate=0.03, batch_size=50)
    folds, plan = make_folds(STUDY, 5, 0), make_plan(spec.training, len(STUDY), 5)
    members = [make_member(spec, STUDY, seed, folds == seed) for seed in range(5)]
    together = train_members(members, plan, ite.Run())
    assert len({result.epochs for result in together}) > 1
    for member, beside in zip(members, together, strict=True):
        (alone,) = train_members([member], plan, ite.Run())
        assert alone.epochs == beside.epochs
        np.testing.assert_allclose(*(r.model.outcomes(STUDY.x) for r in (alone, beside)), atol=2e-3)


def test_members_may_differ_in_their_options():
    base = narrow("snet+", epochs=4, folds=1)
    specs = [
        base.with_options(lambda_0=v, gamma=g, alpha=a) for v, g, a in [(9, 1, 0.2), (0, 0, 0.9)]
    ]
    assert specs[0].trains_with(specs[1])
    fits = ite.Spec.train_together([(spec, STUDY, ite.Run()) for spec in specs])
    for spec, fit in zip(specs, fits, strict=True):
        np.testing.assert_allclose(fit.model.outcomes(STUDY.x), outcomes(spec), atol=1e-5)


def test_a_step_is_torchs_own_adam_with_clipping():
    objective, batch = objective_and_batch(bare("snet+", clip=0.1, weight_decay=0.05), STUDY)
    twin = objective_and_batch(objective.network.spec, STUDY)[0]
    stepper, adam = (
        Stepper(objective, *objective.network.spec.stages),
        torch.optim.Adam(twin.parameters(), 0.001, weight_decay=0.05),
    )
    stepper.advance(0)
    for _ in range(5):
        stepper(batch)
        adam.zero_grad()
        twin(batch).objective.sum().backward()
        torch.nn.utils.clip_grad_norm_(twin.parameters(), 0.1)
        adam.step()
    torch.testing.assert_close(list(objective.parameters()), list(twin.parameters()))


def test_an_epoch_deals_every_training_row_once():
    study = attrs.evolve(STUDY, y=np.arange(300.0))
    spec = narrow("tarnet", batch_size=37, scale_outcome=False)
    member = make_member(spec, study, 0)
    batches = list(Feed([member], make_plan(spec.training, 300, 1), torch.device("cpu")).epoch(1))
    seen = torch.cat([batch.y[batch.weight > 0] for batch in batches])
    assert sorted(seen.tolist()) == sorted(np.concatenate(member.train))
    for batch in batches:
        real = batch.weight[0] > 0
        assert (study.t[batch.y[0, real].long()] == batch.t[real].numpy()).all()


def test_the_best_epoch_is_restored():
    spec = narrow("tarnet", 32, learning_rate=0.05, patience=4, folds=1)
    (fit,) = ite.Spec.train_together([(spec, STUDY, ite.Run())])
    assert fit.epochs < spec.training.epochs
    stopped_at_best = outcomes(spec.with_options(epochs=fit.epochs - 4))
    np.testing.assert_array_equal(fit.model.outcomes(STUDY.x), stopped_at_best)
    assert not np.array_equal(outcomes(spec.with_options(epochs=fit.epochs - 5)), stopped_at_best)


def test_a_held_out_row_does_not_steer_its_own_prediction():
    spec, folds = bare("tarnet", epochs=10, patience=2), make_folds(STUDY, 3, 0)
    changed = attrs.evolve(STUDY, y=np.where(folds == 0, 50.0, STUDY.y))
    before, after = (spec.cross_fit(study, folds, ite.Run()).held_out for study in (STUDY, changed))
    np.testing.assert_allclose(before[folds == 0], after[folds == 0], atol=1e-5)
    assert np.abs(before - after)[folds != 0].min() > 0.01


def test_weights_decide_between_rows_that_disagree():
    heavy = np.arange(300) % 2
    study = attrs.evolve(STUDY, x=0 * STUDY.x, y=10.0 * heavy, weight=1 + 8.0 * heavy)
    spec = narrow("tarnet", epochs=80, validation=0, learning_rate=0.02)
    np.testing.assert_allclose(outcomes(spec, study), 9, atol=0.4)


def test_units_do_not_matter():
    spec = narrow("snet+", epochs=5)
    other = attrs.evolve(STUDY, x=STUDY.x * 1000 + 50, y=STUDY.y * 1e6 - 3e6)
    np.testing.assert_allclose((outcomes(spec, other) + 3e6) / 1e6, outcomes(spec), atol=1e-3)


@pytest.mark.parametrize("validation", [0, 0.2])
def test_divergence_is_an_error(validation):
    with pytest.raises(ite.IteError, match=r"diverged.*learning_rate"):
        outcomes(narrow("tarnet", learning_rate=1e9, epochs=5, validation=validation))


def test_a_fit_leaves_global_state_alone():
    def state():
        precision = getattr(getattr(torch.backends.mkldnn, "matmul", None), "fp32_precision", None)
        denormal = (torch.tensor(1e-38) / 4).item()
        return (
            torch.get_rng_state().tolist(),
            np.random.get_state()[1].tolist(),
            precision,
            denormal,
        )

    before = state()
    outcomes(narrow("tedvae", epochs=2))
    assert state() == before


def test_small_steps_borrow_one_thread_and_give_the_others_back():
    threads = torch.get_num_threads()
    try:
        torch.set_num_threads(2)
        with fastest_products(1000, 100):
            assert torch.get_num_threads() == 1
        with fastest_products(10**9, 100):
            assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)


def test_the_faster_products_keep_full_precision():
    a, b = torch.randn(2, 5, 100, 200, generator=torch.Generator().manual_seed(0))
    with fastest_products(10**9, 100):
        product = a.bmm(b.mT)
    assert (product - a.double().bmm(b.double().mT)).abs().max() < 1e-3


def test_the_seed_decides_the_result():
    """`tests/neighbours/test_faults.py` repeats a fit in another process."""
    spec, study = narrow("snet+", epochs=3), simulate(rows=90)
    first, again, other = (spec.fit(study, ite.Run(seed=s)).outcomes(study.x) for s in (7, 7, 8))
    assert first.tolist() == again.tolist() != other.tolist()


def test_work_stops_growing_with_the_rows():
    small, large = (make_plan(ite.Training(), rows, 5) for rows in (10**6, 10**7))
    assert (small.steps, small.validation_batches) == (large.steps, large.validation_batches)
    assert large.share == pytest.approx(small.share / 10, rel=0.01)


@pytest.mark.parametrize("seed", range(20))
def test_early_stopping_keeps_clusters_whole(seed):
    rng = np.random.default_rng(seed)
    cluster = rng.integers(rng.integers(12, 80), size=600)
    # Arms are given to whole clusters, or within them, or one way for some and one for others.
    t = np.where(cluster % 3 < seed % 3 * 2, cluster // 3 % 2, rng.integers(2, size=600))
    study = attrs.evolve(simulate(rows=600), t=t, cluster=cluster * 7)
    held_out = make_folds(study, 5, seed) == 0
    member = make_member(narrow("tarnet"), study, seed, held_out)
    train, valid = np.concatenate(member.train), np.concatenate(member.valid)
    assert not set(cluster[train]) & set(cluster[valid])
    assert sorted([*train, *valid]) == np.flatnonzero(~held_out).tolist()
    assert all(map(len, (*member.train, *member.valid)))
    assert len(valid) / (~held_out).sum() == pytest.approx(0.2, abs=0.13)


def test_without_clusters_each_arms_first_shuffled_rows_validate():
    rng, member = np.random.default_rng([3, 0]), make_member(narrow("tarnet"), STUDY, 3)
    for arm in range(2):
        rows = rng.permutation(np.flatnonzero(STUDY.t == arm))
        assert member.valid[arm].tolist() == rows[: int(np.ceil(0.2 * len(rows)))].tolist()


def test_an_arm_of_one_cluster_is_split_with_a_warning():
    with pytest.warns(ite.IteWarning, match="too few clusters"):
        member = make_member(narrow("tarnet"), attrs.evolve(STUDY, cluster=STUDY.t), 0)
    assert all(map(len, member.valid))
