"""The model file: one zip of JSON, safetensors and text. `docs/architecture.md` has the format."""

import hashlib
import json
import zipfile
from collections.abc import Callable
from importlib import metadata
from typing import Any, TypeVar

import attrs
import numpy as np
import safetensors.numpy

from ite.core import codec, limits
from ite.core.errors import IteError
from ite.core.files import PathLike, replacing
from ite.core.model.background import ROWS
from ite.core.model.model import Model
from ite.core.model.packing import Packer
from ite.core.model.upgrade import FORMAT, upgrade
from ite.core.registry import OWN_PACKAGE
from ite.core.sampling import ALPHA
from ite.core.spec.toml import from_data, to_data

_MANIFEST = "manifest.json"
_WEIGHTS = "weights.safetensors"


Loaded = TypeVar("Loaded")
# The fields of a model that are plain values.
_VALUES = ("name", "schema", "goal", "errors", "flat", "advice", "profiles", "sketch", "shares")


def save_model(model: Model, path: PathLike, beside: dict[str, Any]) -> None:
    """`beside` has further entries of the manifest, as JSON values."""
    packer = Packer()
    entries = _entries(model, packer)
    files = {_WEIGHTS: safetensors.numpy.save(packer.arrays), **packer.texts}
    manifest = {
        "format": FORMAT,
        "version": metadata.version(OWN_PACKAGE),
        **beside,
        **entries,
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


def load_model(path: PathLike, finish: Callable[[Model, dict[str, Any]], Loaded]) -> Loaded:
    """What `finish` makes of the model and its manifest. The model has already predicted a row."""
    try:
        file = open(path, "rb")  # noqa: SIM115
    except OSError as error:
        raise IteError(
            f"Cannot read the model {path}: {error.strerror}. Check the path."
        ) from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            return finish(*_read(archive))
    except IteError as error:
        raise IteError(f"Cannot load {path}. {error}") from error
    except Exception as error:
        # Whatever a damaged file makes any learner raise, the cause and the remedy are the same.
        raise IteError(
            f"{path} is damaged, or is not a model file ({type(error).__name__}: "
            f"{str(error)[:120]}). Copy it again, or make a new one with `ite fit -o`."
        ) from error


def _read(archive: zipfile.ZipFile) -> tuple[Model, dict[str, Any]]:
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
    files = {name: read(name) for name in manifest["sha256"]}
    for name, content in files.items():
        if hashlib.sha256(content).hexdigest() != manifest["sha256"][name]:
            raise ValueError(f"the checksum of {name} is wrong")
    packer = Packer(safetensors.numpy.load(files.pop(_WEIGHTS)), files)
    return _model(manifest, packer), manifest


def _entries(model: Model, packer: Packer) -> dict[str, Any]:
    return {
        "spec": to_data(model.learner),
        **{name: codec.encode(getattr(model, name)) for name in _VALUES},
        "state": packer.pack(model.fitted.state()),
        "background": packer.pack(model.background),
        "further": [_entries(each, packer) for each in model.further],
    }


def _model(entries: dict[str, Any], packer: Packer) -> Model:
    learner, fields = from_data(entries["spec"]), attrs.fields_dict(Model)
    values = {name: codec.decode(entries[name], fields[name].type, name) for name in _VALUES}
    question, state = values["schema"].question, packer.unpack(entries["state"])
    model = Model(
        learner=learner,
        fitted=question.identification.restore(learner, state, question.treatment),
        background=packer.unpack(entries["background"]),
        further=tuple(_model(each | {"further": []}, packer) for each in entries["further"]),
        **values,
    )
    _try_out(model)
    return model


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


def _try_out(model: Model) -> None:
    arms = len(model.schema.arms)
    if len(model.errors) not in (0, arms - 1) or any(len(p.usual) != arms for p in model.profiles):
        raise ValueError("its parts do not match its arms")
    if any(
        each.schema.covariates != model.schema.covariates or each.schema.arms != model.schema.arms
        for each in model.further
    ):
        raise ValueError("its outcomes' models do not match")
    if any(each.condition.feature >= model.inputs for each in model.shares or ()):
        raise ValueError("its shares and its columns disagree")
    if (rows := model.background) is not None:
        shaped = rows.shape[1:] == (model.inputs,) and 1 <= len(rows) <= ROWS
        if not (shaped and rows.dtype == np.float32 and np.isfinite(rows).all()):
            raise ValueError("the background and the columns disagree")
    x = np.zeros((2, model.inputs), dtype=np.float32)
    answers = [
        model.fitted.outcomes(x),
        *(model.limits(x, range(1, arms), 0, ALPHA) if model.errors else ()),
    ]
    if answers[0].shape != (2, arms) or not all(np.isfinite(a).all() for a in answers):
        raise ValueError("its predictions are not sound")
