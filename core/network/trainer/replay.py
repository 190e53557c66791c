"""Replaying a step's kernels on the CPU, as a CUDA graph does on a GPU.

Half of a small network's step goes on Python, autograd, views and allocation. Shapes never change,
so one step is recorded, and later ones run its kernels alone, into the same memory.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from ite.core.network.batch import Batch
from ite.core.network.trainer.feed import refill, standing_copy
from ite.core.network.wiring import Wiring
from ite.core.registry import OWN_PACKAGE, registry

Compute = Callable[[Batch], list[Tensor]]

# A recording costs about as much as this many steps, so a shorter run does without.
_EAGER_STEPS = 8
# A recording keeps every intermediate result. Past this size, it is the kernels that take the time.
_MOST_BYTES = 32 << 20

_aten = torch.ops.aten
# The commonest kernels, by functions that read their arguments faster than `torch.ops` does.
_DIRECT: dict[OpOverload, Callable[..., object]] = {
    _aten.add.Tensor: torch.add,
    _aten.baddbmm.default: torch.baddbmm,
    _aten.bmm.default: torch.bmm,
    _aten.cat.default: torch.cat,
    _aten.mul.Tensor: torch.mul,
    _aten.stack.default: torch.stack,
    _aten.sum.dim_IntList: torch.sum,
}
_CONSTANT = {_aten.new_zeros.default, _aten.ones_like.default, _aten.zeros.default}


def can_replay(spec: Wiring) -> bool:
    """A plugin's part may keep a state in Python, which a replay would freeze unnoticed."""
    parts = *spec.representations.values(), *spec.heads.values(), *spec.balancers
    entries = [registry().find(type(part)) for part in (*parts, *spec.regularizers)]
    return all(entry is not None and entry.package == OWN_PACKAGE for entry in entries)


class Replay:
    """Gives just what `compute` gives, in tensors that the next call may overwrite."""

    def __init__(self) -> None:
        self._calls = 0
        self._recorded: tuple[Batch, list[Callable[[], object]], list[Tensor]] | None = None

    def __call__(self, compute: Compute, batch: Batch) -> list[Tensor]:
        self._calls += 1
        if self._recorded is None:
            due = self._calls == _EAGER_STEPS + 1
            return self._record(compute, batch) if due else compute(batch)
        inputs, kernels, results = self._recorded
        with torch.inference_mode():
            refill(inputs, batch)
            for kernel in kernels:
                kernel()
        return results

    def _record(self, compute: Compute, batch: Batch) -> list[Tensor]:
        inputs, recorder = standing_copy(batch), _Recorder()
        with recorder:
            results = compute(inputs)
        if recorder.kernels is not None:
            self._recorded = inputs, recorder.kernels, results
        return results


class _Recorder(TorchDispatchMode):
    """`kernels` repeat what was run, or are None if that cannot be done."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.kernels: list[Callable[[], object]] | None = []
        self._bytes = 0

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise the first call imports the compiler, which takes over a second."""
        return False

    def __torch_dispatch__(
        self, op: OpOverload, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        result = op(*args, **kwargs)
        if _needs_python(op, args) or self._bytes > _MOST_BYTES:
            self.kernels = None
        if self.kernels is None or op.is_view or torch.Tag.inplace_view in op.tags:
            return result
        # Aliases of their own keep their shapes, whatever later happens to the originals.
        args, kwargs, outputs = tree_map_only(Tensor, Tensor.detach, (args, kwargs, result))
        outputs = tree_leaves(outputs)
        if op._schema.is_mutable:
            self.kernels.append(partial(op._op, *args, **kwargs))
        elif not _memory(outputs) & _memory((args, kwargs)):
            self.kernels.append(_into(outputs, op, args, kwargs))
            self._bytes += sum(output.nbytes for output in outputs)
        return result


def _needs_python(op: OpOverload, args: Any) -> bool:
    """Whether values come from Python, go to it, or decide a shape."""
    if op is _aten.index.Tensor:
        return any(index is not None and index.dtype == torch.bool for index in args[1])
    tags = torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape
    return op is _aten.lift_fresh.default or any(tag in op.tags for tag in tags)


def _memory(values: Any) -> set[int]:
    tensors = [value for value in tree_leaves(values) if isinstance(value, Tensor)]
    return {tensor.untyped_storage().data_ptr() for tensor in tensors if tensor.numel()}


def _into(outputs: list[Tensor], op: OpOverload, args: Any, kwargs: Any) -> Callable[[], object]:
    if op in _DIRECT:
        return partial(_DIRECT[op], *args, **kwargs, out=outputs[0])
    if op in _CONSTANT:
        return partial(outputs[0].copy_, outputs[0].clone())
    if found := _out_form(op):
        form, names = found
        return partial(form._op, *args, **kwargs, **dict(zip(names, outputs, strict=True)))
    return lambda: torch._foreach_copy_(outputs, tree_leaves(op(*args, **kwargs)))


@cache
def _out_form(op: OpOverload) -> tuple[OpOverload, list[str]] | None:
    """The overload that writes into given tensors, and the names that it takes them by."""

    def inputs(form: OpOverload) -> list[tuple[str, str]]:
        return [(a.name, str(a.type)) for a in form._schema.arguments if not a.is_out]

    for name in op.overloadpacket.overloads():
        form = getattr(op.overloadpacket, name)
        names = [argument.name for argument in form._schema.arguments if argument.is_out]
        if names and inputs(form) == inputs(op):
            return form, names
    return None
