"""The one training loop."""

import itertools
from collections.abc import Callable, Mapping, Sequence

import attrs
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ite.core.errors import IteError, warn
from ite.core.network.assembly import Shape
from ite.core.network.batch import Batch
from ite.core.network.fitted import FittedNetwork
from ite.core.network.history import LossCurves
from ite.core.network.machine import fastest_products, resolve_device, tuned
from ite.core.network.phases import Stage
from ite.core.network.trainer.averaging import Average
from ite.core.network.trainer.capture import Captured, can_capture
from ite.core.network.trainer.feed import Feed
from ite.core.network.trainer.log import Log
from ite.core.network.trainer.member import Member
from ite.core.network.trainer.objective import Objective, select
from ite.core.network.trainer.stepper import Stepper
from ite.core.network.trainer.stopping import Stopping
from ite.core.network.training import Plan
from ite.core.run import Run

# Without validation, the host looks at the loss only this often.
_STEPS_BETWEEN_CHECKS = 50
# Adam's steps are bounded, so a run can be ruined and yet stay finite.
_RUINED = 1e3


@attrs.frozen
class Finished:
    """One member's result, and how many epochs it ran."""

    model: FittedNetwork
    reached: "_Reached"

    @property
    def epochs(self) -> int:
        return self.reached.epochs


@attrs.frozen
class _Reached:
    """Where a member stands after the stages so far: the objective's weights, and its history."""

    weights: dict[str, Tensor] = attrs.field(factory=dict)
    curves: tuple[LossCurves, ...] = ()

    @property
    def epochs(self) -> int:
        return sum(len(stage.training) for stage in self.curves)


def train_members(
    members: Sequence[Member], plan: Plan, run: Run, after: Sequence[Finished] = ()
) -> list[Finished | IteError]:
    """Train members side by side, as each team would alone. One that diverges gives its error.

    With `after`, they go on from there through the effect stage.
    """
    device = torch.device(resolve_device(run.device))
    states: dict[int, _Reached | IteError] = {i: _Reached() for i in range(len(members))}
    stages, taught = members[0].spec.stages, False
    if after and (effect_stage := members[0].spec.effect_stage):
        stages, states = [effect_stage], {i: f.reached for i, f in enumerate(after)}
    with tuned(device, members[0].seed), torch.enable_grad():
        for stage in stages:
            # A member that ended the last stage early takes part again.
            if going := {i: state for i, state in states.items() if isinstance(state, _Reached)}:
                loop = _Loop(members, going, stage, plan, device)
                states |= loop.run(run)
                taught |= loop.stepper.teaches
        if going and not taught:
            raise IteError(
                f"The head {members[0].spec.outcome_head!r} predicts, but got no gradient in any "
                "phase. Add its loss to the `lowers` of a phase that moves it."
            )
        return [
            state if isinstance(state, IteError) else _finished(members[i], state, bool(after))
            for i, state in states.items()
        ]


class _Loop:
    """One stage. `_active` has the numbers of the members that are still in it."""

    def __init__(
        self,
        everyone: Sequence[Member],
        going: Mapping[int, _Reached],
        stage: Stage,
        plan: Plan,
        device: torch.device,
    ) -> None:
        members, spec = [everyone[i] for i in going], everyone[0].spec
        self._everyone, self._before, self._active = everyone, going, list(going)
        self._training = training = stage.training(spec.training, spec.outcome_head)
        self._plan = plan = plan if training == spec.training else plan.lasting(training)
        self._stage, self._cpu = stage, device.type == "cpu"
        self._feed = Feed(members, plan, device, stage.number, effect=stage.effect)
        sample = self._feed.sample()
        self._objective = objective = Objective(members, sample, plan.penalty_scale, stage.effect)
        objective.train()
        objective.network.context.draws = (stage.number - 1) << 40
        if earlier := [state.weights for state in going.values() if state.weights]:
            objective.load_state_dict({k: torch.cat([w[k] for w in earlier]) for k in earlier[0]})
        self._weights_each = sum(p.numel() for p in objective.parameters()) // len(members)
        self.stepper = Stepper(objective, stage, plan.batches)
        self._stopping = (
            Stopping(objective, stage, training, members, plan) if training.validation else None
        )
        self._average = Average(objective, training.averaging)
        self._results: dict[int, _Reached | IteError] = {}
        self._capture = training.cuda_graph and device.type == "cuda"
        if self._capture and not can_capture(members, plan):
            warn("A part of this network needs the host at every step, so no CUDA graph is used.")
            self._capture = False
        self._step = self._make_step()

    def run(self, run: Run) -> dict[int, _Reached | IteError]:
        plan, steps, checked = self._plan, 0, 0
        rows = round(sum(map(len, self._everyone[0].train)) * plan.share / plan.batches)
        log = Log(self._stage.number, run.callback)
        for epoch in range(1, plan.epochs + 1):
            with fastest_products(self._weights_each * len(self._active), rows, cpu=self._cpu):
                for batch in itertools.islice(self._feed.epoch(epoch), plan.steps - steps):
                    self.stepper.advance(steps / plan.steps)
                    self._step(batch)
                    steps += 1
                    self._average.update(steps)
                log.note(self.stepper.sums())
                self.stepper.restart()
                last = epoch == plan.epochs
                if self._stopping or last or steps - checked >= _STEPS_BETWEEN_CHECKS:
                    self._review(log, epoch, last=last)
                    checked = steps
                    run.report("Training", epoch if self._active else plan.epochs, plan.epochs)
            if not self._active:
                break
        return self._results

    def _make_step(self) -> Callable[[Batch], None]:
        return Captured(self.stepper) if self._capture else self.stepper

    def _review(self, log: Log, epoch: int, *, last: bool) -> None:
        """Retire the members that have diverged or finished, so that they cost nothing more."""
        with self._average.in_place():
            leaving = self._leaving(log, epoch, last=last)
        if leaving.any():
            self._keep(np.flatnonzero(~leaving).tolist())

    def _leaving(self, log: Log, epoch: int, *, last: bool) -> NDArray[np.bool_]:
        finished = np.full(len(self._active), last)
        if self._stopping:
            scores, terms = self._stopping.validate(self._feed.validation(), epoch)
            sound = log.read(self._active, terms) & np.isfinite(scores).all(axis=1)
            finished |= self._stopping.out_of_patience
        else:
            sound = log.read(self._active, {})
        leaving: NDArray[np.bool_] = finished | ~sound
        for position in np.flatnonzero(leaving).tolist():
            number = self._active[position]
            self._results[number] = (
                self._reached(position, log, epoch)
                if sound[position]
                else _diverged(self._everyone[number], epoch)
            )
        return leaving

    def _keep(self, positions: list[int]) -> None:
        self._active = [self._active[i] for i in positions]
        if positions:
            for holder in (
                self._feed,
                self._objective,
                self.stepper,
                self._stopping,
                self._average,
            ):
                if holder is not None:
                    holder.keep(positions)
            self._step = self._make_step()

    def _reached(self, position: int, log: Log, epoch: int) -> _Reached:
        number, stopping = self._active[position], self._stopping
        weights = stopping.best if stopping else self._objective.state_dict()
        curves = log.curves(number, int(stopping.best_epoch[position]) if stopping else epoch)
        return _Reached(
            {key: select(value, len(self._active), [position]) for key, value in weights.items()},
            (*self._before[number].curves, curves),
        )


def _finished(member: Member, state: _Reached, after: bool) -> Finished | IteError:
    model = FittedNetwork(
        spec=member.spec,
        shape=Shape.of(member.study),
        weights={
            key.removeprefix("network."): value.cpu().numpy()
            for key, value in state.weights.items()
            if key.startswith("network.")
        },
        scaling=member.scaling,
        curves=(state.curves,),
    )
    if not after and _ruined(model, member):
        return _diverged(member, state.epochs)
    return Finished(model, state)


def _diverged(member: Member, epoch: int) -> IteError:
    return IteError(
        f"Training diverged by epoch {epoch}. Lower the learning rate (--set learning_rate="
        f"{min(member.spec.training.learning_rate / 10, 1e-3):g}) or the balancer's strength, or "
        "clip the gradients (--set clip=1)."
    )


def _ruined(model: FittedNetwork, member: Member) -> bool:
    """Whether the model is far worse on its own training rows than one that learnt nothing."""
    rows = np.concatenate([arm[:100] for arm in member.train])
    study, centre = member.study.take(rows), member.scaling.y_centre.item()
    predicted = model.outcomes(study.x)[np.arange(len(rows)), study.t]
    untrained = np.abs(study.y - centre).mean() + member.scaling.y_scale.item()
    return not np.abs(predicted - study.y).mean() <= _RUINED * untrained
