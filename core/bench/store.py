"""Finished runs on disk, each under a key of everything that decided its result."""

import hashlib
import json
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from ite.core.bench.sources import code_digest
from ite.core.files import write_text
from ite.core.learner import Learner
from ite.core.question.question import Question
from ite.core.registry import OWN_PACKAGE, Entry
from ite.core.spec.codec import encode


def fingerprint(*values: Any) -> str:
    """A digest of arrays, attrs values that hold them, and JSON values."""
    digest = hashlib.sha256()

    def add(value: Any) -> None:
        if isinstance(value, np.ndarray):
            digest.update(f"{value.dtype}{value.shape}".encode())
            digest.update(np.ascontiguousarray(value).data)
        elif attrs.has(type(value)):
            add(attrs.astuple(value, recurse=False))
        elif isinstance(value, dict | tuple):
            digest.update(f"{len(value)} items".encode())
            for item in value.items() if isinstance(value, dict) else value:
                add(item)
        else:
            digest.update(json.dumps(value).encode())

    for value in values:
        add(value)
    return digest.hexdigest()[:32]


def learner_key(learner: Learner, others: Iterable[type] = ()) -> str:
    """Covers its options, and the code of its parts and of any `others`."""
    used: list[Entry] = []
    data = encode(learner, used)
    versions = [entry.version for entry in used]
    code = code_digest([*(entry.value for entry in used), *others])
    return fingerprint(data, versions, code, metadata.version(OWN_PACKAGE))


def question_key(question: Question | None) -> str:
    """Covers its options, and the code of its stages."""
    stages = question.stages.values() if question else ()
    return fingerprint(repr(question), code_digest(map(type, stages)))


def faults(warnings: Iterable[str]) -> list[str]:
    """The warnings that say a piece of a model failed, such as a candidate of a stack."""
    return [message for message in warnings if " failed " in message]


def cache_folder() -> Path:
    """Where downloads and resumable work are kept."""
    import pooch

    return Path(pooch.os_cache("ite"))


@attrs.frozen
class Store:
    """A folder of small JSON files. Each is written whole, so an interruption loses one run.

    With `fresh`, nothing that it holds is used again.
    """

    folder: Path
    fresh: bool = False

    def get(self, key: str) -> dict[str, Any] | None:
        """The record, unless it tells of an "error" or of "faults": those are worth another try."""
        try:
            record = json.loads(self._path(key).read_text(encoding="utf-8"))
        except (OSError, ValueError):
            return None
        if self.fresh or not isinstance(record, dict) or "error" in record or record.get("faults"):
            return None
        return record

    def put(self, key: str, record: dict[str, Any]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        write_text(self._path(key), json.dumps(record))

    def discard(self, key: str) -> None:
        self._path(key).unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.json"
