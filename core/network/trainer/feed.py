"""Dealing each member's rows into batches of one fixed shape."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ite.core.errors import IteError
from ite.core.network.batch import Batch
from ite.core.network.machine import fits_on
from ite.core.network.sampler import Shuffled, TrainingRows, dealt
from ite.core.network.scaling import Scaling
from ite.core.network.trainer.effects import RESIDUALS
from ite.core.network.trainer.member import Member
from ite.core.network.training import Plan
from ite.core.rows import map_rows, row_arrays
from ite.core.study import Ints

# Covariates are gathered this many cells at a time: few calls, and little memory.
_BLOCK_CELLS = 2_000_000


class Feed:
    """In every batch an arm is a slice, and shapes are static."""

    def __init__(
        self,
        members: Sequence[Member],
        plan: Plan,
        device: torch.device,
        stage: int = 1,
        *,
        effect: bool = False,
    ) -> None:
        self._plan, self._device = plan, device
        self._training = members[0].spec.training
        studies = list({id(member.study): member.study for member in members}.values())
        starts = np.cumsum([0, *map(len, studies)])
        self._start = {id(study): start for study, start in zip(studies, starts, strict=False)}
        x = studies[0].x if len(studies) == 1 else np.concatenate([s.x for s in studies])
        table = torch.from_numpy(np.require(x, np.float32, ["C", "W"]))
        # A table too large for the device stays here, and is sent over a block at a time.
        self._x = table.to(device) if fits_on(device, table.nbytes) else table
        self._y = np.concatenate([study.y for study in studies])
        self._weight = np.concatenate([study.row_weights for study in studies])
        heads = members[0].spec.heads.values()
        needs = dict.fromkeys(
            [*RESIDUALS * effect, *(name for head in heads for name in head.needs)]
        )
        if lacking := [name for name in needs if name not in studies[0].extra]:
            raise IteError(
                f"A head of this network needs the {lacking[0]!r} of each row, which this question "
                "does not have. Give that column, or choose another head."
            )
        self._extra = {name: np.concatenate([s.extra[name] for s in studies]) for name in needs}
        self._epoch = torch.zeros((), device=device)
        self._members = list(members)
        self._rngs = [np.random.default_rng([member.seed, 1, stage - 1]) for member in members]
        # The R-loss needs the arms in their true proportions.
        self._sampler = Shuffled() if effect else self._training.chosen_sampler
        rows = (TrainingRows(member.study, member.train) for member in members)
        self._prepared: list[tuple[TrainingRows, Any, list[tuple[int, int]]]] = [
            (own, self._sampler.prepare(own), []) for own in rows
        ]
        self._mass = np.array([self._arm_mass(member) for member in members])
        self.keep(range(len(members)))

    def keep(self, positions: Sequence[int]) -> None:
        """Go on with only these members."""
        self._members = [self._members[i] for i in positions]
        self._rngs = [self._rngs[i] for i in positions]
        self._prepared = [self._prepared[i] for i in positions]
        self._mass = self._mass[list(positions)]
        self._scaling = Scaling.join([member.scaling for member in self._members])
        self._arm_share = self._tensor(self._mass / self._mass.sum(axis=1, keepdims=True))
        self._whole: list[Batch] | None = None
        self._validation: list[Batch] | None = None

    def epoch(self, number: int) -> Iterator[Batch]:
        """The training batches of an epoch, counted from 1."""
        self._epoch.fill_(number)
        if self._plan.batches > 1 or not isinstance(self._sampler, Shuffled):
            return self._deal([self._sampled(i) for i in range(len(self._members))])
        self._whole = self._whole or self._in_order([m.train for m in self._members], 1, 1.0)
        return iter(self._whole)

    def validation(self) -> list[Batch]:
        if self._validation is None:
            plan, rows = self._plan, [member.valid for member in self._members]
            self._validation = self._in_order(rows, plan.validation_batches, plan.validation_share)
        return self._validation

    def sample(self) -> Batch:
        """One batch of training rows, drawn without touching the members' random streams."""
        rows = [member.train for member in self._members]
        size = max(sum(map(len, arms)) for arms in rows)
        return self._in_order(rows, 1, min(1.0, 1000 / size))[0]

    def _in_order(self, rows: list[tuple[Ints, ...]], batches: int, share: float) -> list[Batch]:
        firsts = [[arm[: math.ceil(len(arm) * share)] for arm in arms] for arms in rows]
        return list(self._deal([[dealt(arm, batches) for arm in arms] for arms in firsts]))

    def _sampled(self, position: int) -> list[Ints]:
        """For each arm, the (batches, size) row numbers that the sampler deals to one member."""
        plan, (rows, prepared, sizes) = self._plan, self._prepared[position]
        grids = self._sampler.epoch(prepared, plan.batches, plan.share, self._rngs[position])
        shapes = [grid.shape for grid in grids]
        sizes[:] = sizes or [(plan.batches, shape[-1]) for shape in shapes]
        if (
            len(grids) != len(rows.arms)
            or shapes != sizes
            or not all(
                np.isin(grid[grid != -1], own, kind="table").all()
                for grid, own in zip(grids, rows.arms, strict=True)
            )
        ):
            raise IteError(
                f"The sampler {type(self._sampler).__name__} must give each arm ({plan.batches}, "
                "size) positions of that arm's rows, or -1, with the same size in every epoch."
            )
        return [np.where(grid < 0, -1, rows.numbers[grid]) for grid in grids]

    def _arm_mass(self, member: Member) -> list[float]:
        start = self._start[id(member.study)]
        return [float(self._weight[rows + start].sum()) for rows in member.train]

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values.astype(np.float32)).to(self._device)

    def _deal(self, grids: list[list[Ints]]) -> Iterator[Batch]:
        """From (batches, size) row numbers, for each member and arm."""
        batches = len(grids[0][0])
        sizes = tuple(max(grid.shape[1] for grid in arm) for arm in zip(*grids, strict=True))
        index = np.full((batches, len(grids), sum(sizes)), -1)
        for position, arms in enumerate(grids):
            for grid, start in zip(arms, np.cumsum([0, *sizes]), strict=False):
                index[:, position, start : start + grid.shape[1]] = grid

        # Padding repeats one of the member's own training rows, so no other row can reach it.
        filler = [[max(member.train, key=len)[0]] for member in self._members]
        real = index >= 0
        index = np.where(real, index, filler)
        numbers = torch.from_numpy(index).to(self._device)
        index = index + [[self._start[id(m.study)]] for m in self._members]
        weight = self._weight[index] * real
        weight *= batches / np.maximum(weight.sum(axis=(0, 2), keepdims=True), 1e-300)
        weights, ys = self._tensor(weight), self._tensor(self._scaling.outcome(self._y[index]))
        extra = {name: self._tensor(values[index]) for name, values in self._extra.items()}
        t = torch.from_numpy(np.repeat(np.arange(len(sizes)), sizes)).to(self._device)
        indices = torch.from_numpy(index).to(self._x.device)

        d = self._x.shape[1]
        block = max(_BLOCK_CELLS // max(index[0].size * d, 1), 1)
        for first in range(0, batches, block):
            chosen = indices[first : first + block]
            xs = self._x.index_select(0, chosen.flatten()).view(*chosen.shape, d)
            xs = self._scaling.covariates(xs.to(self._device), self._training)
            for step, x in enumerate(xs, start=first):
                yield Batch(
                    x=x,
                    y=ys[step],
                    weight=weights[step],
                    row=numbers[step],
                    extra={name: values[step] for name, values in extra.items()},
                    t=t,
                    sizes=sizes,
                    arm_share=self._arm_share,
                    epoch=self._epoch,
                )


def standing_copy(batch: Batch) -> Batch:
    """A batch for a recorded step to read, with memory of its own for all that `refill` changes."""
    return map_rows(batch, Tensor.clone)


def refill(standing: Batch, batch: Batch) -> None:
    """Until members leave, only the rows differ between batches; `epoch` changes in place."""
    for kept, rows in zip(row_arrays(standing), row_arrays(batch), strict=True):
        kept.copy_(rows)
