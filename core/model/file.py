"""The model file: one zip of JSON, safetensors and text. `docs/architecture.md` has the format."""

import hashlib
import json
import zipfile
from importlib import metadata
from typing import Any

import attrs
import numpy as np
import safetensors.numpy

from ite.core import limits
from ite.core.errors import IteError
from ite.core.files import PathLike, replacing
from ite.core.model.background import ROWS
from ite.core.model.packing import Packer
from ite.core.model.resolve import Named
from ite.core.model.trained import Trained
from ite.core.model.upgrade import FORMAT, upgrade
from ite.core.registry import OWN_PACKAGE
from ite.core.report.summary import Summary
from ite.core.spec.toml import from_data, to_data
from ite.core.stats.findings import codec
from ite.core.stats.findings.consistency import problems
from ite.core.stats.findings.findings import Advice
from ite.core.stats.intervals import outcomes_with_intervals
from ite.core.tables import Schema

_MANIFEST = "manifest.json"
_WEIGHTS = "weights.safetensors"


def save_model(trained: Trained, path: PathLike, settings: dict[str, Any] | None = None) -> None:
    """`settings` are the JSON values that the estimator was made with."""
    packer = Packer()
    spec = to_data(trained.model.learner)
    state = packer.pack(trained.fitted.state())
    background = packer.pack(trained.background)
    files = {_WEIGHTS: safetensors.numpy.save(packer.arrays), **packer.texts}
    manifest = {
        "format": FORMAT,
        "version": metadata.version(OWN_PACKAGE),
        "name": trained.model.name,
        "spec": spec,
        "schema": trained.schema.to_dict(),
        "summary": trained.summary.to_dict(),
        "advice": {way: codec.encode(each) for way, each in trained.all_advice().items()},
        "settings": settings or {},
        "state": state,
        "background": background,
        "sha256": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
    }
    files = {_MANIFEST: json.dumps(manifest, allow_nan=False).encode(), **files}
    try:
        _check_sizes({name: len(content) for name, content in files.items()})
    except IteError as error:
        raise IteError(f"Cannot save {path}. {error}") from error
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, content in files.items():
            # An entry with no date of its own makes equal models equal files.
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED, compresslevel=1)


def load_model(path: PathLike) -> tuple[Trained, dict[str, Any]]:
    """The model and its settings. A model that is returned has already predicted a row."""
    try:
        file = open(path, "rb")  # noqa: SIM115
    except OSError as error:
        raise IteError(
            f"Cannot read the model {path}: {error.strerror}. Check the path."
        ) from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            return _read(archive)
    except IteError as error:
        raise IteError(f"Cannot load {path}. {error}") from error
    except Exception as error:
        # Whatever a damaged file makes any learner raise, the cause and the remedy are the same.
        raise IteError(
            f"{path} is damaged, or is not a model file ({type(error).__name__}: "
            f"{str(error)[:120]}). Copy it again, or make a new one with `ite fit -o`."
        ) from error


def _read(archive: zipfile.ZipFile) -> tuple[Trained, dict[str, Any]]:
    entries = {entry.filename: entry for entry in archive.infolist()}
    _check_sizes({name: entry.file_size for name, entry in entries.items()})

    def read(name: str) -> bytes:
        if entries[name].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("unknown compression")
        # Asking for the stated size bounds what is unpacked, even if that size is false.
        with archive.open(entries[name]) as member:
            return member.read(entries[name].file_size)

    manifest = json.loads(read(_MANIFEST))
    if type(manifest["format"]) is not int or manifest["format"] < 1:
        raise ValueError("no format number")
    if manifest["format"] > FORMAT:
        raise IteError(
            f"It is in format {manifest['format']}, newer than this ite's {FORMAT}. Upgrade ite."
        )
    manifest = upgrade(manifest)
    learner = from_data(manifest["spec"])
    files = {name: read(name) for name in manifest["sha256"]}
    for name, content in files.items():
        if hashlib.sha256(content).hexdigest() != manifest["sha256"][name]:
            raise ValueError(f"the checksum of {name} is wrong")
    packer = Packer(safetensors.numpy.load(files.pop(_WEIGHTS)), files)
    schema = Schema.from_dict(manifest["schema"])
    trained = Trained(
        model=Named(str(manifest["name"]), learner),
        fitted=schema.question.design.restore(learner, packer.unpack(manifest["state"])),
        schema=schema,
        summary=Summary.from_dict(manifest["summary"]),
        background=packer.unpack(manifest["background"]),
        advice={way: codec.decode(each, Advice) for way, each in manifest["advice"].items()},
    )
    _try_out(trained)
    return trained, dict(manifest["settings"])


def _check_sizes(sizes: dict[str, int]) -> None:
    for what, size, limit in (
        ("model", sum(sizes.values()), limits.MAX_MODEL_BYTES),
        ("model's manifest", sizes.get(_MANIFEST, 0), limits.MAX_MANIFEST_BYTES),
    ):
        if size > limit:
            raise IteError(
                f"The {what} is {size:,} bytes unpacked, and the limit is {limit:,}. Use a "
                "smaller model."
            )


def _try_out(trained: Trained) -> None:
    schema = trained.schema
    if trained.summary.labels != schema.labels:
        raise ValueError("the summary and the columns disagree")
    for way, advice in trained.advice.items():
        goal = attrs.evolve(trained.summary.goal, higher_is_better=way == "higher")
        if problem := next(problems(trained.summary.advised(goal, advice)), None):
            raise ValueError(problem)
    if (rows := trained.background) is not None:
        shaped = rows.shape[1:] == (schema.inputs,) and 1 <= len(rows) <= ROWS
        if not (shaped and rows.dtype == np.float32 and np.isfinite(rows).all()):
            raise ValueError("the background and the columns disagree")
    x = np.zeros((2, schema.inputs), dtype=np.float32)
    answers = [trained.fitted.outcomes(x)]
    if trained.summary.has_intervals:
        answers += outcomes_with_intervals(trained.fitted, trained.summary, x)
    if answers[0].shape != (2, len(schema.arms)) or not all(np.isfinite(a).all() for a in answers):
        raise ValueError("its predictions are not sound")
