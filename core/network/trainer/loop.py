"""The one training loop."""

import itertools
from collections.abc import Callable, Sequence

import attrs
import numpy as np
import torch

from ite.core.errors import IteError, warn
from ite.core.network.batch import Batch
from ite.core.network.fitted import FittedNetwork
from ite.core.network.machine import fastest_products, tuned
from ite.core.network.trainer.capture import Captured, can_capture
from ite.core.network.trainer.feed import Feed
from ite.core.network.trainer.member import Member
from ite.core.network.trainer.objective import Objective, select
from ite.core.network.trainer.stepper import Stepper
from ite.core.network.trainer.stopping import Stopping
from ite.core.network.training import Plan, learning_rate
from ite.core.run import Run

# Without validation, the host looks at the loss only this often.
_STEPS_BETWEEN_CHECKS = 50
# Adam's steps are bounded, so a run can be ruined and yet stay finite.
_RUINED = 1e3


@attrs.frozen
class Finished:
    """One member's result, and how many epochs it ran."""

    model: FittedNetwork
    epochs: int


def train_members(members: Sequence[Member], plan: Plan, run: Run) -> list[Finished | IteError]:
    """Train members side by side, as each would train alone. One that diverges gives its error."""
    device = torch.device(run.device)
    with tuned(device, members[0].seed), torch.enable_grad():
        return _Loop(members, plan, device).run(run)


class _Loop:
    def __init__(self, members: Sequence[Member], plan: Plan, device: torch.device) -> None:
        self._members, self._plan = members, plan
        self._training = training = members[0].spec.training
        self._feed = Feed(members, plan, device)
        self._objective = Objective(members, self._feed.sample(), plan.penalty_scale).train()
        self._weights_each = sum(p.numel() for p in self._objective.parameters()) // len(members)
        self._stepper = Stepper(self._objective)
        self._stopping = Stopping(self._objective, len(members)) if training.validation else None
        self._active = list(range(len(members)))
        self._results: dict[int, Finished | IteError] = {}
        self._capture = training.cuda_graph and device.type == "cuda"
        if self._capture and not can_capture(members, plan):
            warn("A part of this network needs the host at every step, so no CUDA graph is used.")
            self._capture = False
        self._step = self._make_step()

    def run(self, run: Run) -> list[Finished | IteError]:
        plan, steps, checked = self._plan, 0, 0
        rows = round(sum(map(len, self._members[0].train)) * plan.share / plan.batches)
        for epoch in range(1, plan.epochs + 1):
            with fastest_products(self._weights_each * len(self._active), rows):
                for batch in itertools.islice(self._feed.epoch(epoch), plan.steps - steps):
                    self._stepper.set_rate(learning_rate(self._training, steps / plan.steps))
                    self._step(batch)
                    steps += 1
                last = epoch == plan.epochs
                if self._stopping or last or steps - checked >= _STEPS_BETWEEN_CHECKS:
                    self._review(epoch, last=last)
                    checked = steps
                    run.report("Training", epoch if self._active else plan.epochs, plan.epochs)
            if not self._active:
                break
        return [self._results[position] for position in range(len(self._members))]

    def _make_step(self) -> Callable[[Batch], None]:
        return Captured(self._stepper) if self._capture else self._stepper

    def _review(self, epoch: int, *, last: bool) -> None:
        """Retire the members that have diverged or finished, so that they cost nothing more."""
        sound = self._stepper.loss.isfinite().cpu().numpy()
        finished = np.full(len(sound), last)
        if self._stopping:
            sound &= np.isfinite(self._stopping.validate(self._feed.validation())).all(axis=1)
            finished |= self._stopping.out_of_patience
        leaving = finished | ~sound
        for position in np.flatnonzero(leaving):
            model = self._model(int(position))
            healthy = sound[position] and not _ruined(model, self._members[self._active[position]])
            result = Finished(model, epoch) if healthy else self._diverged(epoch)
            self._results[self._active[position]] = result
        if leaving.any():
            self._keep(np.flatnonzero(~leaving).tolist())

    def _keep(self, positions: list[int]) -> None:
        self._active = [self._active[i] for i in positions]
        if positions:
            for holder in (self._feed, self._objective, self._stepper, self._stopping):
                if holder is not None:
                    holder.keep(positions)
            self._step = self._make_step()

    def _model(self, position: int) -> FittedNetwork:
        network, member = self._objective.network, self._members[self._active[position]]
        weights = self._stopping.best if self._stopping else network.state_dict()
        count = len(self._active)
        return FittedNetwork(
            spec=member.spec,
            shape=network.shape,
            weights={k: select(v, count, [position]).cpu().numpy() for k, v in weights.items()},
            scaling=member.scaling,
        )

    def _diverged(self, epoch: int) -> IteError:
        return IteError(
            f"Training diverged by epoch {epoch}. Lower the learning rate (--set learning_rate="
            f"{min(self._training.learning_rate / 10, 1e-3):g}) or the balancer's strength, or "
            "clip the gradients (--set clip=1)."
        )


def _ruined(model: FittedNetwork, member: Member) -> bool:
    """Whether the model is far worse on its own training rows than one that learnt nothing."""
    rows = np.concatenate([arm[:100] for arm in member.train])
    study, centre = member.study.take(rows), member.scaling.y_centre.item()
    predicted = model.outcomes(study.x)[np.arange(len(rows)), study.t]
    untrained = np.abs(study.y - centre).mean() + member.scaling.y_scale.item()
    return not np.abs(predicted - study.y).mean() <= _RUINED * untrained
