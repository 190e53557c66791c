"""Replaying the training step as a CUDA graph, which removes Python from the inner loop."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor

from ite.core.network.batch import Batch
from ite.core.network.kernels import private
from ite.core.network.kernels.python_state import PythonState
from ite.core.network.machine import plain_defaults
from ite.core.network.trainer.feed import Feed, refill, standing_copy
from ite.core.network.trainer.member import Member
from ite.core.network.trainer.objective import Objective
from ite.core.network.trainer.stepper import Stepper
from ite.core.network.training import Plan

_WARM_UP_STEPS = 3
# These take their other operands from any device.
_CROSSING = {
    getattr(torch.ops.aten, name)
    for name in [
        "_to_copy",
        "copy_",
        "fill_",
        "index",
        "index_put",
        "index_put_",
        "masked_fill",
        "masked_fill_",
    ]
}


def step_on(device: str, members: Sequence[Member], plan: Plan) -> Objective:
    """Take one step of each stage. On the device "meta", tensors have shapes but no values.

    There it raises if a part reads a value, or mixes in a tensor made on another device.
    """
    with plain_defaults():
        batch = Feed(members, plan, torch.device(device)).sample()
        objective = Objective(members, batch, plan.penalty_scale).train()
        with (private.watching(_on_one_device) if device == "meta" else None) or nullcontext():
            for stage in members[0].spec.stages:
                Stepper(objective, stage)(batch)
    return objective


def _on_one_device(op: private.Op, args: Any, kwargs: Any) -> Any:
    """CUDA's rule, which many of the meta device's kernels leave unchecked."""
    given = [*args, *kwargs.values()]
    if op.overloadpacket in _CROSSING:
        given = given[:1]
    flat = [each for item in given for each in (item if isinstance(item, list | tuple) else [item])]
    # A scalar on the CPU may join a pointwise kernel.
    loose = torch.Tag.pointwise in op.tags
    devices = {each.device.type for each in flat if isinstance(each, torch.Generator)} | {
        each.device.type
        for each in flat
        if isinstance(each, Tensor) and (each.ndim or each.is_meta or not loose)
    }
    if op.overloadpacket not in _CROSSING and (made_on := kwargs.get("device")):
        devices.add(made_on.type)
    if len(devices) > 1:
        raise RuntimeError(f"{op} mixes the CPU with the batch's device, which CUDA refuses")
    return op(*args, **kwargs)


def can_capture(members: Sequence[Member], plan: Plan) -> bool:
    """Whether a step needs nothing from the host: no value read, no state, no count of draws."""
    try:
        objective = step_on("meta", members, plan)
    except (RuntimeError, NotImplementedError, TypeError):
        return False
    before = PythonState([objective])
    objective(Feed(members, plan, torch.device("meta")).sample())
    return PythonState([objective]).is_as(before) and not objective.network.context.draws


class Captured:
    """Runs `step` eagerly a few times, then records it once and replays it on each new batch."""

    def __init__(self, step: Callable[[Batch], None]) -> None:
        self._step = step
        self._eager_steps = 0
        self._stream: torch.cuda.Stream | None = None
        self._recorded: tuple[torch.cuda.CUDAGraph, Batch] | None = None

    def __call__(self, batch: Batch) -> None:
        with torch.cuda.device(batch.x.device):
            # torch's default stream for captures belongs to whichever GPU first captured.
            stream = self._stream = self._stream or torch.cuda.Stream()
            if self._eager_steps < _WARM_UP_STEPS:
                self._warm_up(batch, stream)
                return
            graph, inputs = self._recorded = self._recorded or self._record(batch, stream)
            refill(inputs, batch)
            graph.replay()

    def _warm_up(self, batch: Batch, side: torch.cuda.Stream) -> None:
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            self._step(batch)
        torch.cuda.current_stream().wait_stream(side)
        self._eager_steps += 1

    def _record(self, batch: Batch, side: torch.cuda.Stream) -> tuple[torch.cuda.CUDAGraph, Batch]:
        inputs, graph = standing_copy(batch), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=side):
            self._step(inputs)
        return graph, inputs
