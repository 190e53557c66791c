"""Writing files so that a failure loses nothing."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ite.core.errors import IteError

PathLike = str | os.PathLike[str]


def check_output(path: PathLike, *, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work is done, an output that cannot be written or is also an input."""
    target = Path(path)
    if target.exists() and not target.is_file():
        raise IteError(f"{target} is not an ordinary file. Give a file name to write to.")
    folder = target.resolve().parent
    if not folder.is_dir():
        raise IteError(f"The folder {target.parent} does not exist. Create it first.")
    if not os.access(folder, os.W_OK):
        raise IteError(f"The folder {target.parent} is not writable. Choose another.")
    for source in map(Path, inputs):
        linked = source.exists() and target.exists() and source.samefile(target)
        if linked or source.resolve() == target.resolve():
            raise IteError(
                f"Writing {target} would overwrite {source}, which this run also uses. "
                "Choose another name."
            )


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, with the same suffix, that becomes `path` only on success."""
    check_output(path)
    target = Path(path).resolve()
    draft = target.with_name(f".ite-{secrets.token_hex(6)}{target.suffix}")
    try:
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")
