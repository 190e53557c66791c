"""Choosing a device, and the global torch settings that a fit borrows."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from ite.core.errors import IteError, unknown

# oneDNN and a second thread each cost more for every call, which small layers never earn back.
_LARGE_STEP = 30_000_000


def resolve_device(name: str) -> str:
    """Turn auto, cpu, cuda or cuda:N into a device that exists."""
    if name == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return name
    match = re.fullmatch(r"cuda(?::(\d+))?", str(name))
    if not match:
        raise unknown("device", name, ["auto", "cpu", "cuda"])
    if int(match[1] or 0) >= torch.cuda.device_count():
        raise IteError(
            f"Device {name!r} was asked for, but torch {torch.__version__} finds "
            f"{torch.cuda.device_count()} CUDA GPUs here. Use --device cpu, or install a CUDA "
            "build of torch on a machine with a GPU."
        )
    return name


def fits_on(device: torch.device, size: int) -> bool:
    """Whether `size` bytes of data can stay on the device and leave room to train."""
    return device.type != "cuda" or size < torch.cuda.mem_get_info(device)[0] / 2


@contextmanager
def tuned(device: torch.device, seed: int = 0) -> Iterator[None]:
    """Settings for fast, repeatable arithmetic, all restored on the way out."""
    was_flushing = bool(torch.tensor(1e-38) / 4 == 0)
    gpus = [device] if device.type == "cuda" else []
    try:
        # Weight decay leaves many denormal weights, and arithmetic on those is very slow.
        torch.set_flush_denormal(True)
        # Once it has freed a block this large, glibc stops returning each step's memory to the
        # system, which would have to clear it again for the next step.
        torch.empty(30 << 20, dtype=torch.uint8)
        # Built-in parts have generators of their own; this serves a plugin's dropout.
        with torch.random.fork_rng(devices=gpus):
            torch.default_generator.manual_seed(seed)
            for gpu in gpus:
                with torch.cuda.device(gpu):
                    torch.cuda.manual_seed(seed)
            yield
    except torch.OutOfMemoryError as error:
        raise IteError(
            f"The device {device} ran out of memory. Lower the batch size (--set batch_size=256), "
            "the folds or the widths, or use --device cpu."
        ) from error
    finally:
        torch.set_flush_denormal(was_flushing)


@contextmanager
def fastest_products(weights: int, rows: int) -> Iterator[None]:
    """Use the library and threads that suit so many weights, over all members, and rows a batch."""
    matmul = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
    precision, threads = matmul.fp32_precision, torch.get_num_threads()
    large = weights * rows >= _LARGE_STEP
    narrowed = threads > 1 and not large
    try:
        if large and _onednn_is_exact_and_faster():
            matmul.fp32_precision = "bf16"
        if narrowed:
            torch.set_num_threads(1)
        yield
    finally:
        matmul.fp32_precision = precision
        if narrowed:
            torch.set_num_threads(threads)


@cache
def _onednn_is_exact_and_faster() -> bool:
    """Whether allowing bfloat16 merely moves matrix products from MKL to oneDNN.

    MKL leaves AVX-512 unused on AMD processors, where oneDNN is twice as fast. oneDNN rounds to
    bfloat16 only on AMX tiles, so without those the products keep their full precision.
    """
    cpu = torch.cpu.get_capabilities()
    return bool(cpu.get("avx512_bf16") and not cpu.get("amx_tile"))
