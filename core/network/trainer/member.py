"""One of the networks that train side by side."""

from collections.abc import Sequence

import attrs
import numpy as np
import torch
from torch import Tensor

from ite.core.errors import warn
from ite.core.network.scaling import Scaling
from ite.core.network.wiring import Wiring
from ite.core.study import Ints, Study

_SAMPLED = 4000


@attrs.frozen(kw_only=True, eq=False)
class Member:
    """`train` and `valid` hold, for each arm, row numbers of `study`.

    Members of one `team` are the folds of one fit, whose `valid` rows are those that they leave
    out.
    """

    spec: Wiring
    study: Study
    train: tuple[Ints, ...]
    valid: tuple[Ints, ...]
    scaling: Scaling
    seed: int
    team: int | None = None

    def covariates(self) -> Tensor:
        """(rows, d): a scaled sample of the training rows."""
        rows = np.sort(np.concatenate(self.train))
        x = torch.tensor(self.study.x[rows[:: len(rows) // _SAMPLED + 1]], dtype=torch.float32)
        return self.scaling.covariates(x[None], self.spec.training)[0]


def make_member(
    spec: Wiring, study: Study, seed: int, held_out: Ints | None = None, team: int | None = None
) -> Member:
    """Split the rows outside the (n,) mask `held_out` into training and validation, by arm.

    In a `team` they all train, and those inside it validate.
    """
    rng = np.random.default_rng([seed, 0])
    usable = study.weight > 0 if study.weight is not None else np.ones(len(study), dtype=bool)
    if held_out is not None and team is None:
        usable &= held_out == 0
    arms = [np.flatnonzero(usable & (study.t == k)).astype(np.int32) for k in range(study.arms)]
    arms, share = [rng.permutation(rows) for rows in arms], spec.training.validation
    chosen = None
    if held_out is not None and team is not None:
        chosen = [held_out[rows] != 0 for rows in arms]
    elif study.cluster is not None and share:
        chosen = _whole_clusters(study.cluster, arms, share, rng)
    if chosen is None:
        counts = (min(int(np.ceil(len(rows) * share)), max(len(rows) - 1, 0)) for rows in arms)
        chosen = [np.arange(len(rows)) < count for rows, count in zip(arms, counts, strict=True)]
    valid = [rows[mask] for rows, mask in zip(arms, chosen, strict=True)]
    train = [rows[~mask] for rows, mask in zip(arms, chosen, strict=True)]
    return Member(
        spec=spec,
        study=study,
        train=tuple(train),
        valid=tuple(valid),
        scaling=Scaling.measure(study, np.concatenate(train), spec.training, spec.outcome_scale),
        seed=seed,
        team=team,
    )


def _whole_clusters(
    cluster: Ints, arms: Sequence[Ints], share: float, rng: np.random.Generator
) -> list[np.ndarray] | None:
    """For each arm's rows, the mask of about `share` of them, so that no cluster is split."""
    _, codes = np.unique(cluster, return_inverse=True)
    sizes = np.stack([np.bincount(codes[rows], minlength=codes.max() + 1) for rows in arms], axis=1)
    chosen, settled = np.zeros((2, len(sizes)), dtype=bool)
    # An arm with few clusters chooses first, and later arms leave its clusters as they are.
    for own in sorted(sizes.T, key=np.count_nonzero):
        free = rng.permutation(np.flatnonzero((own > 0) & ~settled))
        totals = own[chosen].sum() + np.append(0, np.cumsum(own[free]))
        misses = np.where(
            (totals > 0) & (totals < own.sum()), abs(totals - share * own.sum()), np.inf
        )
        if own.any() and np.isinf(misses).all():
            warn(
                "An arm has too few clusters to keep some back for early stopping, so rows of "
                "the same clusters are used, and a network may overfit. Use finer clusters, or "
                "--set validation=0."
            )
            return None
        chosen[free[: misses.argmin()]] = settled[free] = True
    return [chosen[codes[rows]] for rows in arms]
