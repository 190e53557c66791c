"""One of the networks that train side by side."""

import attrs
import numpy as np

from ite.core.network.scaling import Scaling
from ite.core.network.wiring import Wiring
from ite.core.study import Ints, Study


@attrs.frozen(kw_only=True, eq=False)
class Member:
    """`train` and `valid` hold, for each arm, row numbers of `study`."""

    spec: Wiring
    study: Study
    train: tuple[Ints, ...]
    valid: tuple[Ints, ...]
    scaling: Scaling
    seed: int


def make_member(spec: Wiring, study: Study, seed: int, held_out: Ints | None = None) -> Member:
    """Split the rows outside the (n,) mask `held_out` into training and validation, by arm."""
    rng = np.random.default_rng([seed, 0])
    usable = study.weight > 0 if study.weight is not None else np.ones(len(study), dtype=bool)
    if held_out is not None:
        usable &= held_out == 0
    train, valid = [], []
    for arm in range(study.arms):
        rows = rng.permutation(np.flatnonzero(usable & (study.t == arm)).astype(np.int32))
        kept_back = min(int(np.ceil(len(rows) * spec.training.validation)), max(len(rows) - 1, 0))
        valid.append(rows[:kept_back])
        train.append(rows[kept_back:])
    return Member(
        spec=spec,
        study=study,
        train=tuple(train),
        valid=tuple(valid),
        scaling=Scaling.measure(study, np.concatenate(train), spec.training),
        seed=seed,
    )
