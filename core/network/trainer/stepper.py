"""One batch's optimisation for all members: each phase's gradients, clipping and update."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from ite.core.errors import IteError, unknown
from ite.core.network.batch import Batch
from ite.core.network.phases import Stage, covered
from ite.core.network.trainer.objective import Objective, select
from ite.core.network.trainer.replay import Replay


class Stepper:
    """A stage's phases, in turn. Nothing in a step waits for the device."""

    def __init__(self, objective: Objective, stage: Stage, epoch_steps: int = 1) -> None:
        self._phases = [_Phase(objective, stage, name, epoch_steps) for name in stage.phases]
        self._batches = 0

    def advance(self, progress: float) -> None:
        """Get ready for a batch, when a share `progress` of the stage's steps is done."""
        self._batches += 1
        for phase in self._phases:
            phase.set_rate(progress)

    def __call__(self, batch: Batch) -> None:
        for phase in self._phases:
            for _ in range(phase.repeats):
                phase(batch)

    def keep(self, positions: Sequence[int]) -> None:
        """Follow the objective in going on with only these members."""
        for phase in self._phases:
            phase.keep(positions)

    @property
    def teaches(self) -> bool:
        """Whether a step has given the predicting head a gradient."""
        return any(phase.teaches for phase in self._phases)

    def sums(self) -> dict[str, tuple[Tensor, int]]:
        """Each term's (members,) sum since `restart`, in the last phase with it, and its steps."""
        return {
            name: (total, self._batches * phase.repeats)
            for phase in self._phases
            for name, total in phase.sums.items()
        }

    def restart(self) -> None:
        self._batches = 0
        for phase in self._phases:
            for total in phase.sums.values():
                total.zero_()


class _Phase:
    def __init__(self, objective: Objective, stage: Stage, name: str, epoch_steps: int) -> None:
        self._objective, self._stage, self._name = objective, stage, name
        self.repeats = stage.phases[name].repeats
        self._training = training = stage.phases[name].training(objective.network.spec.training)
        self._optimiser = training.chosen_optimiser.for_epochs_of(epoch_steps)
        self._schedule = training.chosen_schedule
        self._members = len(objective.noise_level)
        self._collect()
        self._state = [
            [torch.zeros_like(p) for p in self._parameters] for _ in range(self._optimiser.slots)
        ]
        self.sums: dict[str, Tensor] = {}
        self._count = objective.noise_level.new_zeros(())
        # A CUDA graph would freeze a float, and only CUDA's kernels gain from a tensor.
        self._rate: Any = self._count.clone() if self._count.is_cuda else 0.0
        self._checked = self.teaches = False
        self._group()

    def set_rate(self, progress: float) -> None:
        rate = self._schedule.rate(self._training.learning_rate, progress)
        self._rate = self._rate.fill_(rate) if isinstance(self._rate, Tensor) else rate

    def keep(self, positions: Sequence[int]) -> None:
        members, self._members = self._members, len(positions)
        self._collect()
        self._state = [[select(v, members, positions) for v in slot] for slot in self._state]
        self.sums = {name: select(v, members, positions) for name, v in self.sums.items()}
        self._group()

    def __call__(self, batch: Batch) -> None:
        gradients = self._replay(self._gradients, batch)
        with torch.no_grad():
            self._count += 1
            for decay, chosen, weights, state in self._groups:
                own = [gradients[i] for i in chosen]
                self._optimiser.update(
                    weights, own, state, step=self._count, rate=self._rate, decay=decay
                )

    def _gradients(self, batch: Batch) -> list[Tensor]:
        terms = self._objective(batch).terms
        loss = signed_sum(terms, self._stage, self._name)
        for name, value in terms.items():
            if self._stage.sign(self._name, name):
                if name not in self.sums:
                    self.sums[name] = torch.zeros_like(self._objective.noise_level)
                self.sums[name] += value.detach()
        found: Sequence[Tensor | None] = [None] * len(self._parameters)
        if loss is not None and loss.requires_grad:
            found = torch.autograd.grad(loss.sum(), self._parameters, allow_unused=True)
        if not self._checked:
            self._check(terms, found)
        gradients = [
            torch.zeros_like(weight) if gradient is None else gradient.contiguous()
            for weight, gradient in zip(self._parameters, found, strict=True)
        ]
        clip = self._training.clip
        return gradients if clip is None else clipped(gradients, self._members, clip)

    def _check(self, terms: Mapping[str, Tensor], gradients: Sequence[Tensor | None]) -> None:
        """A part's terms have names only once it has run."""
        self._checked = True
        for name in self._stage.phases[self._name].lowers:
            name = name.removeprefix("-")
            if "." in name and not any(covered(term, [name]) for term in terms):
                raise IteError(f"In the phase {self._name!r}: {unknown('term', name, terms)}")
        network = self._objective.network
        taught = {id(p) for p, g in zip(self._parameters, gradients, strict=True) if g is not None}
        head = [p for p in network.head(network.spec.outcome_head).parameters() if p.requires_grad]
        self.teaches = not head or any(id(weight) in taught for weight in head)
        if not taught:
            raise IteError(
                f"The phase {self._name!r} would learn nothing: none of its terms depends on the "
                "weights that it moves. Check its `moves` and `lowers`, and look for a detach()."
            )

    def _collect(self) -> None:
        objective, stage = self._objective, self._stage
        self._replay = replay_for(objective)
        every = {k: p for k, p in objective.named_parameters() if p.requires_grad}
        labels = {key: objective.label(key) for key in every}
        self._keys = [key for key in every if stage.moves(self._name, labels[key])]
        self._parameters: list[Tensor] = [every[key] for key in self._keys]
        for name in stage.phases[self._name].moves:
            if "." in name and not any(covered(label, [name]) for label in labels.values()):
                known = dict.fromkeys(label.rpartition(".")[0] for label in labels.values())
                raise IteError(f"In the phase {self._name!r}: {unknown('weights', name, known)}")
        if not self._keys:
            raise IteError(f"The phase {self._name!r} has no weights to move. Check its `moves`.")

    def _group(self) -> None:
        """An optimiser takes one decay at a time."""
        by_decay: dict[float, list[int]] = defaultdict(list)
        for position, key in enumerate(self._keys):
            by_decay[self._training.weight_decay + self._objective.decay(key)].append(position)
        self._groups = [
            (
                decay,
                chosen,
                [self._parameters[i] for i in chosen],
                [[slot[i] for i in chosen] for slot in self._state],
            )
            for decay, chosen in by_decay.items()
        ]


def replay_for(objective: Objective) -> Replay[Any]:
    enabled = objective.noise_level.is_cpu and objective.network.spec.training.replay
    return Replay([objective], enabled=enabled)


def signed_sum(terms: Mapping[str, Tensor], stage: Stage, phase: str) -> Tensor | None:
    """(members,): what the phase lowers."""
    signs = ((stage.sign(phase, name), value) for name, value in terms.items())
    chosen = [value if sign > 0 else -value for sign, value in signs if sign]
    return sum(chosen[1:], start=chosen[0]) if chosen else None


def clipped(gradients: list[Tensor], members: int, most: float) -> list[Tensor]:
    """Scale each member's gradients so that their joint norm is at most `most`."""
    flat = [gradient.view(members, -1) for gradient in gradients]
    norms = torch.stack([torch.linalg.vector_norm(rows, dim=1) for rows in flat])
    factor = (most / (torch.linalg.vector_norm(norms, dim=0) + 1e-6)).clamp(max=1).unsqueeze(1)
    return [(rows * factor).view_as(g) for rows, g in zip(flat, gradients, strict=True)]
