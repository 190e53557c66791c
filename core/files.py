"""Writing files so that neither a failure nor a slip in a name loses anything."""

import os
import re
import secrets
import shutil
import tempfile
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from ite.core.errors import IteError

PathLike = str | os.PathLike[str]
Kind = Literal["model", "report", "spec", "table"]
"""What a file holds. Any file that is none of the first three counts as a table."""

_SUFFIXES: dict[str, Kind] = {".ite": "model", ".html": "report", ".htm": "report", ".toml": "spec"}
_SIGNATURES: dict[Kind, bytes] = {
    "model": rb"(?s)PK.{28}manifest\.json",
    "report": rb"(?s)<!DOCTYPE html>.{,400}content=\"default-src 'none'",
    "spec": rb"format = \d+\s+type = ",
}
# What shows that a file is not what its suffix says: two delimited lines, or a binary table.
_TABLE = (
    rb"[^\r\n<#=]*([,;\t|])[^\r\n<]*[\r\n]+[^\r\n<]*\1"
    rb"|PK\x03\x04|PAR1|ARROW1|\$FL|<stata_dta|\xd0\xcf|\x1f\x8b"
)
_SECOND, _MICROSECOND = 10**9, 10**3
_SPEC_ENTRY = rb"(?m)^[^\w\n]*(type *= *[\"']|(representations|heads)\b)"


def check_output(path: PathLike, kind: Kind, *, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work, an output that cannot be written or would destroy something."""
    target = Path(path)
    _check_place(target)
    for source in map(Path, inputs):
        linked = source.exists() and target.exists() and source.samefile(target)
        if linked or source.resolve() == target.resolve():
            raise IteError(
                f"Writing {target} would overwrite {source}, which this run also uses. "
                "Choose another name."
            )
        if kind == "table" and source.resolve() in target.resolve().parents:
            raise IteError(f"{target} would become part of the table {source}. Put it elsewhere.")
    _check_kind(target, kind)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that becomes `path` only on success.

    It never takes the place of a file of another kind. A table is stamped as `ite`'s own.
    """
    _check_place(Path(path))
    target = Path(path).resolve()
    draft = target.with_name(f".ite-{secrets.token_hex(6)}{target.suffix}")
    try:
        yield draft
        if target.exists():
            _check_kind(Path(path), _kind(draft))
            shutil.copymode(target, draft)
        is_table = _kind(draft) == "table"
        draft.replace(target)
        if is_table:
            _stamp(target)
    except OSError as error:
        raise IteError(
            f"{path} could not be written ({error.strerror or error}). Check that the disk has "
            "room and that no other program has the file open."
        ) from error
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def is_stamped(path: PathLike) -> bool:
    """Whether `ite` wrote this table, and nobody has since changed, renamed or adopted it."""
    return os.stat(path).st_mtime_ns % _SECOND == _stamp_of(Path(path))


def adopt(path: PathLike) -> None:
    """A table that a model is fitted on is the user's from then on, whoever wrote it."""
    with suppress(OSError):
        if is_stamped(path):
            status = os.stat(path)
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns - _MICROSECOND))


def keeps_stamps(folder: Path) -> bool:
    """FAT, and some network and cloud drives, round a file's time or do not let it be set."""
    with tempfile.TemporaryDirectory(prefix=".ite-", dir=folder) as scratch:
        (probe := Path(scratch, "probe")).touch()
        _stamp(probe)
        return is_stamped(probe)


def _stamp(path: Path) -> None:
    """Set the time of change back by under a second, to end in a checksum of the name and size.

    Text has no room for a mark that other readers would skip, and a mark inside a workbook would
    outlive the user's edits. This one is in no reader's way, and any saving of the file ends it.
    """
    with suppress(OSError):
        now = time.time_ns()
        os.utime(path, ns=(now, now - (now - _stamp_of(path)) % _SECOND))


def _stamp_of(path: Path) -> int:
    """Nanoseconds, in whole microseconds, which most disks keep. Odd, so no rounded time has it."""
    checksum = zlib.crc32(os.fsencode(f"{path.resolve().name.lower()} {path.stat().st_size}"))
    return (checksum % 1_000_000 | 1) * _MICROSECOND


def _check_place(target: Path) -> None:
    if target.exists() and not target.is_file():
        raise IteError(f"{target} is not an ordinary file. Give a file name to write to.")
    folder = target.resolve().parent
    if not folder.is_dir():
        raise IteError(f"The folder {target.parent} does not exist. Create it first.")
    if not os.access(folder, os.W_OK):
        raise IteError(f"The folder {target.parent} is not writable. Choose another.")


def _check_kind(target: Path, kind: Kind) -> None:
    if target.exists() and target.stat().st_size and _kind(target.resolve()) != kind:
        raise IteError(
            f"{target} exists and is not a {kind}, so writing a {kind} would overwrite a file of "
            "another kind. Choose another name, or delete that file first."
        )


def _kind(path: Path) -> Kind:
    """By content where that tells, since a model may have any name; a damaged one by its suffix."""
    with path.open("rb") as file:
        head = file.read(65_536)
    for kind, signature in _SIGNATURES.items():
        if re.match(signature, head):
            return kind
    kind = _SUFFIXES.get(path.suffix.lower(), "table")
    other_settings = kind == "spec" and b"=" in head and not re.search(_SPEC_ENTRY, head)
    other_page = kind == "report" and re.search(rb"(?i)</(html|body|head)>", head)
    return "table" if other_settings or other_page or re.match(_TABLE, head[:4096]) else kind
