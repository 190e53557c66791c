"""Tables of every format for `benchmarks.fuzz`: the originals, their mutation and their use."""

import bz2
import gzip
import io
import lzma
import random
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyreadstat

from ite.core.model.asking import ask
from ite.core.model.enrolling import read_case
from ite.core.study import Study
from ite.core.tables import ReadOptions, extend_table, read_table
from ite.core.tables.table import Table
from tests.saved_tables import write_workbook

PACKERS = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
CELLS = (
    "1.234",
    "1,5",
    "$1,0",
    "5 kg",
    "NA",
    "2023-13",
    "=A1",
    '"',
    ";",
    "\n",
    "1e999",
    "東",
    "\0",
)


def make_tables(folder: Path) -> dict[str, bytes]:
    """By name. pyreadstat writes no .sas7bdat, but any such file in results/fuzz is used too."""
    rng, rows = np.random.default_rng(0), 40
    table = pd.DataFrame({"t": np.arange(rows) % 2, "y": rng.normal(size=rows).round(2)})
    table["cost"] = [f"${cost:,.2f}" for cost in rng.uniform(0, 5000, rows)]
    table["tier"], table["month"] = np.arange(rows) % 3, ["2023-04", "2024-01"] * (rows // 2)
    labels = {"variable_value_labels": {"t": {0: "usual", 1: "new"}, "tier": {2: "Refused"}}}
    (folder := folder / "tables").mkdir()
    table.to_csv(folder / "commas.csv", index=False)
    table.to_csv(folder / "semicolons.csv", sep=";", decimal=",", index_label=False)
    for suffix in (*PACKERS, ".zip"):
        table.to_csv(folder / f"table.csv{suffix}", index=False)
    table.to_json(folder / "table.jsonl", orient="records", lines=True)
    table.to_feather(folder / "table.feather", compression="uncompressed")
    for name in ("table.parquet", "part.parquet"):
        table.to_parquet(folder / name)
    for suffix in (".xlsx", ".xls", ".ods"):
        cells = [list(table), *table.to_numpy().tolist()]
        write_workbook(folder / f"table{suffix}", cells, [(1, 3, 3, 3)])
    pyreadstat.write_dta(table, folder / "table.dta", **labels)
    pyreadstat.write_sav(table, folder / "table.sav", row_compress=True, **labels)
    pyreadstat.write_xport(table, folder / "table.xpt")
    paths = [*folder.iterdir(), *Path("results/fuzz").glob("*.sas7bdat")]
    return {path.name: path.read_bytes() for path in sorted(paths)}


def mutate_table(
    name: str, data: bytes, rng: random.Random, mutate: Callable[[bytes, random.Random], bytes]
) -> bytes:
    """Most of what is packed is mutated inside, so that the damage gets past the checksums."""
    suffix, chance = Path(name).suffix, rng.random()
    if suffix in PACKERS and chance < 0.7:
        packer = PACKERS[suffix]
        return bytes(packer.compress(mutate_table("", packer.decompress(data), rng, mutate)))
    if suffix in (".zip", ".xlsx", ".ods") and chance < 0.7:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            files = {member: archive.read(member) for member in archive.namelist()}
        member = rng.choices(list(files), [len(content) for content in files.values()])[0]
        files[member] = mutate_table("", files[member], rng, mutate)
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for member, content in files.items():
                archive.writestr(member, content)
        return packed.getvalue()
    if rng.random() < 0.4:
        return mutate(data, rng)
    # Binary formats are mostly padding, and notice at once if their length changes.
    spoilt, places = bytearray(data), [i for i, byte in enumerate(data) if byte not in b"\0 \xff"]
    for start in rng.choices(places, k=rng.choice([1, 3, 8])):
        patch = rng.choice([rng.randbytes(1), rng.choice(CELLS).encode()])
        spoilt[start : start + len(patch)] = patch
    return bytes(spoilt)


def use_table(name: str, content: bytes, folder: Path, rng: random.Random) -> None:
    path = folder / name
    if name == "part.parquet":
        path = folder / "parts" / "site=1" / name
        path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    path = folder / "parts" if name == "part.parquet" else path
    frame = read_table(path, labels=["t"])
    output = folder / f"out{rng.choice(['.csv', '.parquet', '.xlsx'])}"
    extend_table(path, output, ReadOptions(), lambda rows: {"added": np.ones(len(rows))})
    if {"t", "y"} <= set(frame.columns):
        study = plain_study(frame.drop(columns=["t", "y"]), frame["y"], frame["t"])
        if not (np.isfinite(study.x).all() and np.isfinite(study.y).all()):
            raise AssertionError("the study is not finite")


def plain_study(X: Any, y: Any, treatment: Any) -> Study:
    """With no check run on it."""
    table = Table.of(X, y, {"treatment": treatment})
    return read_case(table.enrolled(continuous=False), ask(table, {})[0]).study.complete
