"""Mutated specs, model files and tables give a clear error or work, never a crash or a hang.

    python -m benchmarks.fuzz --count 10000        a third of each; needs a system with fork
    python -m benchmarks.fuzz --kind table         only the readers of tables
    python -m benchmarks.fuzz --only 4711          one case again, with its traceback

Most model files are mutated inside the zip and given valid checksums, so that the damage reaches
the code behind those. An accepted spec must round-trip and train; an accepted model must predict,
print and save, and now and then draw its report; an accepted table must be copied with a column
added, and make a finite study. The exit status is 1 if any case fails.
"""

import argparse
import hashlib
import io
import json
import multiprocessing
import random
import re
import resource
import sys
import tempfile
import time
import tomllib
import traceback
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import attrs
import numpy as np
import pandas as pd
import safetensors.numpy
import tomli_w
import torch
from threadpoolctl import threadpool_limits

import ite
from benchmarks.support.fuzz_tables import make_tables, mutate_table, plain_study, use_table
from ite.core.learner import train
from ite.core.registry import registry
from ite.core.report.page import render_report
from ite.core.result import Result
from ite.core.spec.overrides import options_of
from ite.core.spec.toml import read_spec

KINDS = ("spec", "model", "table")
SECONDS = 60
EXTRA_BYTES = 2_000_000_000
REPORT_SHARE = 0.1
MANIFEST, WEIGHTS = "manifest.json", "weights.safetensors"
SAVED = ("snet+", "tedvae", "flextenet", "rcn", "trees", "terms", "x-learner", "auto")
NUMBERS = (0, 1, -1, 2, 3, 64, 8192, 10**6, 2**31, 2**63, 10**400, 0.5, 1e-320, 1e38, 1e308, -1e308)
ODDITIES = (
    *(*NUMBERS, float("nan"), float("inf"), True, False, None, "", "x", "\0", "\ud800", "$^$"),
    *("<b>[/red]", "é" * 5000, "auto", "stack", [], {}, [[]], [0] * 100, {"type": "mlp"}),
)
# Options that only say how long to work: a large value is a valid request, and not a hang.
WORK = {"folds": 2, "epochs": 1, "steps": 2, "rounds": 2, "iterations": 3}


def capped(learner: ite.Learner, most: dict[str, int]) -> ite.Learner:
    changes: dict[str, Any] = {}
    for option in options_of(learner):
        limit = most.get(option.field.name)
        if limit and isinstance(option.value, tuple):
            changes[option.key] = [limit] * min(len(option.value), 2)
        elif limit and option.value and option.value > limit:
            changes[option.key] = limit
    return learner.with_options(changes)


@attrs.frozen
class Originals:
    table: pd.DataFrame
    study: ite.Study
    specs: list[str]
    models: list[bytes]
    tables: dict[str, bytes]


def make_originals(folder: Path) -> Originals:
    rng, rows = np.random.default_rng(0), 300
    table = pd.DataFrame(rng.normal(size=(rows, 2)), columns=["a", "b"])
    table["city"] = rng.choice(["Lyon", "Oslo", "Riga"], rows)
    table["seen"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(99, size=rows), "D")
    t = rng.integers(3, size=rows)
    y = table["a"] * (1 + 2 * (t > 0)) + table["b"] * (table["b"] > 0) + rng.normal(size=rows)
    table.loc[::9, "b"] = np.nan
    small = WORK | {"width": 4, "widths": 4, "shared": 4, "latents": 2}
    learners = {entry.name: capped(entry.value, small) for entry in registry().entries("model")}
    models = []
    for name in SAVED:
        for outcome, arm, budget in ((y, t > 0, 0.3), (y > 0, t, None)):
            model = ite.Estimator(learners[name], budget=budget, cost=0.01, device="cpu")
            model.fit(table, outcome, treatment=arm).save(folder / "original.ite")
            models.append((folder / "original.ite").read_bytes())
    event, offer = rng.random(rows) < 0.7, (t > 0) ^ (rng.random(rows) < 0.1)
    for options, outcome, given in (
        ({"horizon": 2}, y.abs(), {"treatment": t, "event": event}),
        ({}, y, {"treatment": t > 0, "instrument": offer}),
        ({"dose": True}, y, {"treatment": t + rng.normal(size=rows)}),
    ):
        model = ite.Estimator(learners["auto-quick"], device="cpu", **options)
        model.fit(table, outcome, **given).save(folder / "original.ite")
        models.append((folder / "original.ite").read_bytes())
    render_report(model.summary())  # Its imports are then paid for once, and not in each worker.
    study = plain_study(table[:60], y[:60], t[:60] > 0)
    specs = [each.to_toml() for each in learners.values()]
    return Originals(table[:20], study, specs, models, make_tables(folder))


def mutate_bytes(data: bytes, rng: random.Random) -> bytes:
    start = rng.randrange(len(data))
    stop = start + rng.choice([1, 1, 4, 60])
    numbers = list(re.finditer(rb"-?\d+\.?\d*", data[:100_000]))
    if numbers and rng.random() < 0.4:
        start, stop = rng.choice(numbers).span()
        return data[:start] + str(rng.choice(NUMBERS)).encode() + data[stop:]
    middle = rng.choice([b"", rng.randbytes(stop - start), data[start:stop] * 2, b"[" * 5000])
    return data[:start] + middle + data[stop:] if rng.random() < 0.85 else data[:start]


def places(tree: Any) -> Iterator[tuple[Any, Any]]:
    """Each (container, key) in nested data. Two items stand for a long list."""
    keys = tree if isinstance(tree, dict) else {0, len(tree) - 1} if tree else ()
    for key in keys:
        yield tree, key
        if isinstance(tree[key], dict | list):
            yield from places(tree[key])


def mutate_tree(tree: Any, rng: random.Random) -> None:
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        if not (found := list(places(tree))):
            return
        (owner, key), (other, other_key) = rng.choice(found), rng.choice(found)
        value, chance = owner[key], rng.random()
        if chance < 0.12:
            del owner[key]
            continue
        if chance < 0.3:
            alike = [each[k] for each, k in found if type(each[k]) is type(value)]
            value = rng.choice([*alike, other[other_key]])
        elif chance < 0.7 and isinstance(value, list):
            value = rng.choice([value * 2, value * 30, value[1:], value[::-1], [value]])
        elif chance < 0.7 and type(value) in (int, float):
            value = rng.choice([*NUMBERS, -value, value + 1])
        else:
            value = rng.choice(ODDITIES)
        owner[key] = json.loads(json.dumps(value))  # A copy, so that the tree stays a tree.


def mutate_spec(text: str, rng: random.Random) -> bytes:
    if rng.random() < 0.25:
        return mutate_bytes(text.encode(), rng)
    data = tomllib.loads(text)
    mutate_tree(data, rng)
    try:
        return tomli_w.dumps(data).encode(errors="surrogatepass")
    except TypeError:  # TOML has no null.
        return mutate_spec(text, rng)


def mutate_weights(content: bytes, rng: random.Random) -> bytes:
    arrays = safetensors.numpy.load(content)
    if not arrays or rng.random() < 0.15:
        return mutate_bytes(content, rng)
    array = arrays.pop(name := rng.choice(sorted(arrays)))
    spoilt = array.copy()
    odd = np.array(rng.choice([np.nan, np.inf, 0, -1, 7, 2**31 - 1, 1e38, 1e300]))
    spoilt.flat[rng.randrange(array.size or 1) :: rng.choice([1, 10**9])] = odd.astype(array.dtype)
    shapes = [array.ravel(), array[None], array.T, array.ravel()[:0], array.ravel()[:1].squeeze()]
    sizes = [array[1:], np.concatenate([array] * 2)] if array.ndim else []
    retyped = array.astype(rng.choice(["f2", "f8", "i8", "u1", "?"]))
    arrays[name] = np.array(rng.choice([*[spoilt] * 8, *shapes, *sizes, retyped]), order="C")
    return safetensors.numpy.save(arrays)


def mutate_model(original: bytes, rng: random.Random) -> tuple[str, bytes]:
    part = rng.choice(["zip", "json", "spec", "schema", *["summary", "state", "weights"] * 2])
    if part == "zip":
        return part, mutate_bytes(original, rng)
    with zipfile.ZipFile(io.BytesIO(original)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(files.pop(MANIFEST))
    if part == "weights":
        name = rng.choice(list(files))
        files[name] = (mutate_weights if name == WEIGHTS else mutate_bytes)(files[name], rng)
        manifest["sha256"][name] = hashlib.sha256(files[name]).hexdigest()
    elif part != "json":
        mutate_tree(manifest[part], rng)
    elif rng.random() < 0.5:
        mutate_tree(rng.choice([manifest["settings"], manifest["sha256"]]), rng)
    else:
        manifest[rng.choice(list(manifest))] = rng.choice(ODDITIES)
    text = json.dumps(manifest).encode()
    files[MANIFEST] = mutate_bytes(text, rng) if part == "json" and rng.random() < 0.3 else text
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return part, packed.getvalue()


def use_spec(path: Path, originals: Originals) -> None:
    learner = read_spec(path)
    if ite.Learner.from_toml(learner.to_toml()) != learner:
        raise AssertionError("the spec does not round-trip")
    fit = train(capped(learner, WORK), originals.study, ite.Run())
    if not np.isfinite(fit.model.outcomes(originals.study.x)).all():
        raise AssertionError("the spec trains to outcomes that are not finite")


def use_model(path: Path, originals: Originals, *, report: bool) -> None:
    saved = Result.load(path)[0].model
    columns = pd.DataFrame(saved.columns(saved.encode(originals.table)))
    if not np.isfinite(columns.filter(like="outcome_")).all(axis=None):
        raise AssertionError("the outcomes are not finite")
    model = ite.Estimator.load(path)
    repr(model.summary()).encode()
    json.dumps(model.summary().to_dict(), allow_nan=False)
    model.save(path)
    if report:
        render_report(model.summary()).encode()


def run_case(case: int, seed: int, originals: Originals, folder: Path) -> tuple[str, str]:
    """What was mutated, and "accepted", "refused" or a traceback."""
    rng, path = random.Random(f"{seed} {case}"), folder / "case"
    kind = KINDS[case % len(KINDS)]
    if kind == "table":
        part = rng.choice(list(originals.tables))
        content = mutate_table(part, originals.tables[part], rng, mutate_bytes)
    elif kind == "model":
        part, content = mutate_model(rng.choice(originals.models), rng)
    else:
        part, content = "spec file", mutate_spec(rng.choice(originals.specs), rng)
    path.write_bytes(content)
    try:
        if kind == "table":
            use_table(part, content, folder, rng)
        elif kind == "model":
            use_model(path, originals, report=part == "summary" and rng.random() < REPORT_SHARE)
        else:
            use_spec(path, originals)
    except Exception as error:
        causes = (error.__cause__, getattr(error.__cause__, "__cause__", None))
        starved = any(isinstance(c, MemoryError) or " allocate" in str(c) for c in causes)
        if isinstance(error, ite.IteError) and not starved:
            return part, "refused"
        return part, traceback.format_exc()
    return part, "accepted"


def work(pipe: Connection, cases: range, seed: int, originals: Originals, folder: Path) -> None:
    if (status := Path("/proc/self/statm")).exists():
        most = int(status.read_text().split()[0]) * resource.getpagesize() + EXTRA_BYTES
        resource.setrlimit(resource.RLIMIT_AS, (most, most))
    for case in cases:
        pipe.send(run_case(case, seed, originals, folder))


def outcomes(cases: range, seed: int, folder: Path) -> Iterator[tuple[int, str, str]]:
    """Run the cases in a worker, and start another after one that dies or hangs."""
    originals, context = make_originals(folder), multiprocessing.get_context("fork")
    while cases:
        ours, theirs = context.Pipe(duplex=False)
        worker = context.Process(target=work, args=(theirs, cases, seed, originals, folder))
        worker.start()
        theirs.close()
        try:
            while cases:
                case, cases = cases[0], cases[1:]
                if not ours.poll(SECONDS):
                    yield case, "unknown", f"no answer in {SECONDS} s"
                    break
                yield case, *ours.recv()
        except EOFError:
            yield case, "unknown", "the process died"
        finally:
            worker.kill()
            worker.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", type=int, metavar="CASE")
    parser.add_argument("--kind", choices=KINDS)
    given = parser.parse_args()
    cases = range(given.count) if given.only is None else range(given.only, given.only + 1)
    if given.kind and given.only is None:
        cases = range(KINDS.index(given.kind), given.count * len(KINDS), len(KINDS))
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)  # A process whose threads have started cannot be forked safely.

    counts: Counter[tuple[str, str]] = Counter()
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        for case, part, result in outcomes(cases, given.seed, Path(folder)):
            if result not in ("accepted", "refused"):
                places_named = re.findall(r'/ite/(\S+)", line (\d+)', result) or [("", "")]
                brief = f"{':'.join(places_named[-1])} {result.splitlines()[-1][:120]}"
                print(f"Case {case} ({part}): {result if len(cases) == 1 else brief}", flush=True)
                result = "failed"
            counts[part, result] += 1
    print(pd.Series(counts).unstack(fill_value=0))
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    print(
        f"{counts.total():,} cases in {time.monotonic() - started:.0f} s, peak {megabytes:.0f} MB"
    )
    sys.exit(any(result == "failed" for _, result in counts))


if __name__ == "__main__":
    main()
