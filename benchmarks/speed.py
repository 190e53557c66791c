"""Times `ite` beside CATENets, EconML and BCF, and prints Markdown. Run it on a quiet machine.

python -m benchmarks.speed [networks] [same-error] [auto] [start] [gpu]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import ite
from benchmarks.support.measure import measure, print_header, print_row
from benchmarks.support.peers import PEERS

_ENVIRONMENT = Path("results/catenets-env")


def networks(folder: Path, epochs: int, repeats: int) -> None:
    path, python = _saved("synthetic", 1, folder), _catenets_python()
    usual = {
        "CATENets, torch": (python, "torch", None, 1),
        "CATENets, JAX": (python, "jax", None, 1),
        "ite": (sys.executable, "ite", None, 1),
        "ite, each of five": (sys.executable, "ite", None, 5),
    }
    copies = {
        "a plugin's copy": (sys.executable, "ite", "copy", 1),
        "a plugin's copy, of torch's layers": (sys.executable, "ite", "plain-copy", 1),
    }
    for model, entrants in (("snet", usual), ("tarnet", usual | copies)):
        runs: dict[str, list[dict[str, Any]]] = {name: [] for name in entrants}
        # Taking turns spreads a drift in the machine's speed over all entrants.
        for _ in range(repeats):
            for name, (program, library, own, members) in entrants.items():
                run = _fit(program, library, own or model, path, epochs, members)
                run["epoch"] = (run["seconds"] - run["fixed"]) / (epochs - 1) / members
                runs[name].append(run | {"seconds": run["seconds"] / members})
        middle = {
            name: {key: statistics.median(run[key] for run in own) for key in own[0]}
            for name, own in runs.items()
        }
        print_header(model, "Seconds", "x torch", "x JAX", "ms an epoch", "PEHE", "Peak GB")
        for name, run in middle.items():
            ratios = [middle[peer]["seconds"] / run["seconds"] for peer in list(entrants)[:2]]
            print_row(
                name,
                f"{run['seconds']:.1f}",
                *(f"{ratio:.2f}" for ratio in ratios),
                f"{1000 * run['epoch']:.1f}",
                f"{run['pehe']:.2f}",
                f"{run['gigabytes']:.2f}",
            )


def same_error(folder: Path, epochs: int) -> None:
    """How long SNet's default training takes to reach the error that CATENets has at `epochs`."""
    path, python = _saved("synthetic", 1, folder), _catenets_python()
    peers = {library: _fit(python, library, "snet", path, epochs) for library in ("torch", "jax")}
    seconds, error = (min(run[key] for run in peers.values()) for key in ("seconds", "pehe"))

    def show(name: str, count: object, run: dict[str, Any]) -> None:
        figures = run["seconds"], seconds / run["seconds"], run["pehe"]
        print_row(name, count, *(f"{value:.2f}" for value in figures))

    print_header("SNet", "Most epochs", "Seconds", "x the faster peer", "PEHE")
    for library, run in peers.items():
        show(f"CATENets, {library}", epochs, run)
    for folds in (1, 5):
        for count in (2, 4, 6, 8, 12, 16, 24, 32, 64):
            run = _fit(sys.executable, "ite", "snet:default", path, count, folds)
            if run["pehe"] <= error:
                break
        show(f"ite, {folds} folds", count, run)
    show("ite, to its own stop", 300, _fit(sys.executable, "ite", "snet:default", path, 300, 5))


def auto(folder: Path, repeats: int) -> None:
    for dataset in ("ihdp", "acic"):
        paths = [_saved(dataset, number, folder) for number in range(1, repeats + 1)]
        runs = {
            library: [_fit(sys.executable, library, "default", path) for path in paths]
            for library in ("ite", *PEERS)
        }
        means = {
            library: {key: statistics.mean(run[key] for run in own) for key in own[0]}
            for library, own in runs.items()
        }
        print_header(f"{dataset} 1 to {repeats}", "Seconds", "x BCF", "PEHE", "Peak GB")
        for library, run in means.items():
            ratio = means["bcf"]["seconds"] / run["seconds"]
            figures = (f"{value:.2f}" for value in (ratio, run["pehe"], run["gigabytes"]))
            print_row(library, f"{run['seconds']:.1f}", *figures)


def start() -> None:
    times = [measure([sys.executable, "-m", "ite", "--help"]).seconds for _ in range(9)]
    print(f"\n`ite --help`: {statistics.median(times):.2f} s, the median of nine.")


def gpu(folder: Path, epochs: int) -> None:
    import torch

    if not torch.cuda.is_available():
        print("\nThere is no CUDA GPU here, so nothing was timed on one.")
        return
    path = _saved("synthetic", 1, folder)
    print_header(torch.cuda.get_device_name(), "1 member, s", "50 members, s", "Ratio", "PEHE")
    for device in ("cpu", "cuda", "cuda-graph"):
        one, fifty = (_fit(sys.executable, "ite", "snet", path, epochs, m, device) for m in (1, 50))
        figures = one["seconds"], fifty["seconds"], fifty["seconds"] / one["seconds"], one["pehe"]
        print_row(device, *(f"{value:.3f}" for value in figures))


def _fit(python: object, *arguments: object) -> dict[str, Any]:
    cost = measure([python, "-W", "ignore", "-m", "benchmarks.support.one_fit", *arguments])
    return {**json.loads(cost.output.splitlines()[-1]), "gigabytes": cost.gigabytes}


def _saved(dataset: str, number: int, folder: Path) -> Path:
    files = os.environ.get("ITE_DATA_DIR")
    data = ite.lookup("dataset", dataset)().load(number, Path(files) if files else None)
    study, path = data.train.study, folder / f"{dataset}-{number}.npz"
    test = {"test_x": data.test.study.x, "test_effect": data.test.effect[:, 0]}
    np.savez(path, x=study.x, t=study.t, y=study.y, **test)
    return path


def _catenets_python() -> Path:
    """CATENets brings JAX and much else, so it gets an environment of its own."""
    python = _ENVIRONMENT / "bin" / "python"
    if not (python.exists() and any(_ENVIRONMENT.glob("lib/*/site-packages/catenets"))):
        subprocess.run([sys.executable, "-m", "venv", _ENVIRONMENT], check=True)
        for package in ("torch==2.13.0", "catenets==0.2.4"):
            subprocess.run([python, "-m", "pip", "install", "--quiet", package], check=True)
    return python


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", help="networks, same-error, auto, start or gpu; default: all"
    )
    parser.add_argument("--epochs", type=int, default=200)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        parts = {
            "networks": lambda: networks(Path(name), options.epochs, options.repeats),
            "same-error": lambda: same_error(Path(name), options.epochs),
            "auto": lambda: auto(Path(name), options.repeats),
            "start": start,
            "gpu": lambda: gpu(Path(name), options.epochs),
        }
        if unknown := set(options.parts) - set(parts):
            parser.error(f"unknown parts {sorted(unknown)}; choose from {list(parts)}")
        for part in options.parts or parts:
            parts[part]()


if __name__ == "__main__":
    main()
