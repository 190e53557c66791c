"""The contract of network parts and of learners."""

import pickle

import attrs
import numpy as np

from ite.core.errors import IteError
from ite.core.folds import make_folds
from ite.core.learner import Fit, Learner, restore, train
from ite.core.model.packing import Packer
from ite.core.network.inputs import InputStage
from ite.core.network.kernels.python_state import PythonState
from ite.core.network.parts import Head, Part, TreatmentHead
from ite.core.network.sampler import Sampler
from ite.core.network.trainer.spec import Spec
from ite.core.network.training import Optimiser, Schedule, Training
from ite.core.registry import interface_of
from ite.core.run import Run
from ite.core.study import Study
from ite.plugins.compose import compose
from ite.plugins.parts.representations import MLP
from ite.testing.promises import promise, require, same
from ite.testing.steps import check_steps


def check_part(part: Part | InputStage | Optimiser | Sampler | Schedule) -> None:
    """Check a registered part, or a choice of `Training`, inside a small network.

    For a part that needs particular neighbours, give a spec that has them to `check_learner`.
    """
    kind = interface_of(type(part))
    if kind is None or not isinstance(part, Part | InputStage | Optimiser | Sampler | Schedule):
        raise AssertionError(f"{part!r} is no part of a network. Give a value, and not its class.")
    given = {kind: part} if isinstance(part, Part) else {"options": {kind.replace("-", "_"): part}}
    with promise("A part is a frozen value"):
        hash(part)
    hosts, errors = [], []
    for reps in (1, 3):
        try:
            spec = compose(reps, **given)
        except IteError as error:
            errors.append(error)
            continue
        small = {
            role: {k: _narrow(p, part) for k, p in getattr(spec, role).items()}
            for role in ("representations", "heads")
        }
        hosts.append(attrs.evolve(spec, **small))  # type: ignore[arg-type]
    if not hosts:
        raise AssertionError(f"The part fits no composed network: {errors[0]}")
    for host in hosts:
        try:
            check_learner(host)
        except AssertionError as error:
            names = ", ".join(host.representations)
            raise AssertionError(
                f"{error} (In a network with the representations {names}.)"
            ) from error


def check_learner(learner: Learner) -> None:
    """Check a registered learner, or a spec of registered parts. Networks train only briefly."""
    if isinstance(learner, Spec):
        brief = attrs.evolve(learner.training, epochs=2, steps=None, folds=2, batch_size=32)
        phases = {k: attrs.evolve(phase, epochs=None) for k, phase in learner.phases.items()}
        learner = attrs.evolve(learner, training=brief, phases=phases)
        _check_network(learner)
    with promise("It comes back unchanged from TOML"):
        require(Learner.from_toml(learner.to_toml()) == learner)
    for arms, binary in ((2, False), (3, True)):
        study = _with_needs(_study(arms, binary=binary), learner)
        with promise(f"It gives finite (rows, arms) outcomes for {arms} arms"):
            fit = train(learner, study, Run(seed=1))
            outcomes = fit.model.outcomes(study.x)
            require(outcomes.shape == (len(study), arms) and np.isfinite(outcomes).all())
        with promise("Probabilities stay within 0 and 1"):
            require(not binary or (outcomes.min() >= 0 and outcomes.max() <= 1))
        with promise("A row's prediction does not depend on the rows beside it"):
            same(fit.model.outcomes(study.x[5:6]), outcomes[5:6])
            same(fit.model.outcomes(study.x[::-1]), outcomes[::-1])
        with promise("It survives saving, and pickling"):
            packer = Packer()
            state = packer.unpack(packer.pack(fit.model.state()))
            same(restore(learner, state).outcomes(study.x), outcomes)
            same(pickle.loads(pickle.dumps(fit.model)).outcomes(study.x), outcomes)
    with promise("The same seed gives the same result"):
        same(train(learner, study, Run(seed=1)).model.outcomes(study.x), outcomes)


def _check_network(spec: Spec) -> None:
    study = _with_needs(_study(3, binary=False), spec)
    with promise("It is wired soundly"):
        spec.check()
    if check_steps(spec, study):
        with promise("A member trained beside others equals that member trained alone"):
            # The companion has other arm sizes, so the batches are padded differently.
            other = _by_lot(attrs.evolve(study, t=np.minimum(np.arange(len(study)) % 5, 2)))
            fits = Spec.train_together([(spec, other, Run(seed=2)), (spec, study, Run(seed=1))])
            if not isinstance(beside := fits[1], Fit):
                raise beside
            alone = train(spec, study, Run(seed=1))
            same(beside.model.outcomes(study.x), alone.model.outcomes(study.x), 1e-3)
    if PythonState([spec]).foreign:
        with promise("A replayed step gives what the part's own code gives"):
            longer = attrs.evolve(spec.training, batch_size=12, folds=1)
            specs = (
                attrs.evolve(spec, training=attrs.evolve(longer, replay=r)) for r in (True, False)
            )
            replayed, eager = (each.fit(study, Run()).outcomes(study.x) for each in specs)
            same(replayed, eager)
        for head in spec.heads.values():
            if type(head).loss is not Head.loss and not (
                isinstance(head, TreatmentHead) or head.needs
            ):
                _check_likelihood(head)
    with promise("Training stays finite when a batch lacks an arm"):
        t = (np.arange(len(study)) < 4).astype(np.int64)
        rare = _by_lot(attrs.evolve(study, t=t, arms=2, propensity=None))
        tiny = attrs.evolve(spec, training=attrs.evolve(spec.training, batch_size=12, epochs=1))
        fit = tiny.cross_fit(rare, make_folds(rare, 2, 0), Run())
        require(np.isfinite(fit.model.outcomes(study.x)).all())


def _check_likelihood(head: Head) -> None:
    """Outcomes that a count's likelihood and a normal one both suit, if they come unshifted."""
    rng, t = np.random.default_rng(0), np.arange(200) % 2
    x = rng.standard_normal((len(t), 4)).astype(np.float32)
    study = Study(x=x, t=t, y=rng.poisson(10 + 20 * t).astype(float))
    spec = Spec(
        representations={"shared": MLP(widths=(16,))},
        heads={"outcome": attrs.evolve(head, reads=(), arm_reads=(), weight=1.0)},
        training=Training(
            learning_rate=0.03,
            schedule="one-cycle",
            steps=200,
            validation=0,
            batch_size=200,
            clip=1,
        ),
    )
    with promise("A head with a loss of its own predicts each arm's mean outcome"):
        means = spec.fit(study, Run()).outcomes(x).mean(axis=0)
        if not np.abs(means - [10, 30]).max() < 5:
            raise ValueError(
                f"Arms with means 10 and 30 came out as {means[0]:.1f} and {means[1]:.1f}. If the "
                "loss cannot take a standardised outcome, set `outcome_scale` to 'positive' or "
                "'raw'. If channel 0 is not the mean, write `expected_outcome`."
            )


def _narrow(part: Part, tested: object) -> Part:
    if type(part) is type(tested) or not getattr(part, "widths", ()):
        return part
    return attrs.evolve(part, widths=(8, 8))  # type: ignore[call-arg]


def _with_needs(study: Study, learner: Learner) -> Study:
    """With a column from 0 to 1 for each that its heads need. A dose is the last covariate."""
    if not isinstance(learner, Spec):
        return study
    # The arms were drawn by lot. Fitting their chances would check no part.
    study, heads = _by_lot(study), learner.heads.values()
    rng, needs = np.random.default_rng(0), sorted({name for head in heads for name in head.needs})
    extra = {name: rng.uniform(size=len(study)) for name in needs}
    if "dose" in extra:
        x = np.column_stack([study.x, extra["dose"]]).astype(np.float32)
        study = attrs.evolve(study, x=x, direct=1)
    return attrs.evolve(study, extra=extra)


def _by_lot(study: Study) -> Study:
    shares = np.bincount(study.t) / len(study)
    return attrs.evolve(study, propensity=np.tile(shares, (len(study), 1)))


def _study(arms: int, *, binary: bool) -> Study:
    rng = np.random.default_rng(arms)
    x = rng.standard_normal((150, 4)).astype(np.float32)
    t = rng.integers(arms, size=len(x))
    y = x[:, 0] + t * x[:, 1] + rng.standard_normal(len(x))
    weight = rng.uniform(0.5, 2, len(x))
    return Study(
        x=x, t=t, y=1.0 * (y > 0) if binary else y, arms=arms, binary=binary, weight=weight
    )
