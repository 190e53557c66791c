"""The contract of network parts and of learners."""

import pickle

import attrs
import numpy as np

from ite.core.errors import IteError
from ite.core.folds import make_folds
from ite.core.learner import Fit, Learner, restore, train
from ite.core.model.packing import Packer
from ite.core.network.parts import Part
from ite.core.network.trainer.capture import step_on_meta
from ite.core.network.trainer.member import make_member
from ite.core.network.trainer.spec import Spec
from ite.core.network.training import make_plan
from ite.core.registry import interface_of
from ite.core.run import Run
from ite.core.study import Study
from ite.plugins.compose import compose
from ite.testing.promises import promise, require, same


def check_part(part: Part) -> None:
    """Check a registered representation, head, balancer or regularizer inside a small network.

    For a part that needs particular neighbours, give a spec that has them to `check_learner`.
    """
    kind = interface_of(type(part))
    if kind is None or not isinstance(part, Part):
        raise AssertionError(f"{part!r} is no representation, head, balancer or regularizer.")
    with promise("A part is a frozen value"):
        hash(part)
    hosts, errors = [], []
    for reps in (1, 3):
        try:
            spec = compose(reps, **{kind: part})  # type: ignore[arg-type]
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
        check_learner(host)


def check_learner(learner: Learner) -> None:
    """Check a registered learner, or a spec of registered parts. Networks train only briefly."""
    if isinstance(learner, Spec):
        brief = attrs.evolve(learner.training, epochs=2, steps=None, folds=2, batch_size=32)
        learner = attrs.evolve(learner, training=brief)
        _check_network(learner)
    with promise("It comes back unchanged from TOML"):
        require(Learner.from_toml(learner.to_toml()) == learner)
    for arms, binary in ((2, False), (3, True)):
        study = _study(arms, binary=binary)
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
    study = _study(3, binary=False)
    with promise("A step makes its tensors on the batch's device and reads no value back"):
        members = [make_member(spec, study, seed) for seed in (0, 1)]
        step_on_meta(members, make_plan(spec.training, len(study), 1))
    with promise("A member trained beside others equals that member trained alone"):
        # The companion has other arm sizes, so the batches are padded differently.
        other = attrs.evolve(study, t=np.minimum(np.arange(len(study)) % 5, 2))
        fits = Spec.train_together([(spec, other, Run(seed=2)), (spec, study, Run(seed=1))])
        if not isinstance(beside := fits[1], Fit):
            raise beside
        alone = train(spec, study, Run(seed=1))
        same(beside.model.outcomes(study.x), alone.model.outcomes(study.x), 1e-3)
    with promise("Training stays finite when a batch lacks an arm"):
        rare = attrs.evolve(study, t=(np.arange(len(study)) < 4).astype(np.int64), arms=2)
        tiny = attrs.evolve(spec, training=attrs.evolve(spec.training, batch_size=12, epochs=1))
        fit = tiny.cross_fit(rare, make_folds(rare, 2, 0), Run())
        require(np.isfinite(fit.model.outcomes(study.x)).all())


def _narrow(part: Part, tested: Part) -> Part:
    if type(part) is type(tested) or not getattr(part, "widths", ()):
        return part
    return attrs.evolve(part, widths=(8, 8))  # type: ignore[call-arg]


def _study(arms: int, *, binary: bool) -> Study:
    rng = np.random.default_rng(arms)
    x = rng.standard_normal((150, 4)).astype(np.float32)
    t = rng.integers(arms, size=len(x))
    y = x[:, 0] + t * x[:, 1] + rng.standard_normal(len(x))
    weight = rng.uniform(0.5, 2, len(x))
    return Study(
        x=x, t=t, y=1.0 * (y > 0) if binary else y, arms=arms, binary=binary, weight=weight
    )
