"""Running one job in a process of its own, so that its time and memory are its own."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import attrs


@attrs.frozen
class Cost:
    seconds: float
    gigabytes: float
    output: str
    cpu_seconds: float


def measure(command: Sequence[object]) -> Cost:
    """Wall time and peak resident memory of a command that must succeed."""
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {' '.join(map(str, command))}")
    unit = 1 if sys.platform == "darwin" else 1024
    cpu = usage.ru_utime + usage.ru_stime
    return Cost(time.perf_counter() - start, usage.ru_maxrss * unit / 1e9, output, cpu)


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---|" + "--:|" * (len(titles) - 1))


def kept(path: Path, compute: Callable[..., Any], *arguments: Any) -> Any:
    """`compute(*arguments)`, or what it gave before, so that a stopped run can go on."""
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_text(json.dumps(compute(*arguments)))
        path.with_suffix(".part").replace(path)
    return json.loads(path.read_text())
