"""From a file's name to its contents: unpacked, by the right reader, every failure explained."""

import bz2
import gzip
import lzma
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import attrs
import pyarrow as pa

from ite.core.errors import IteError, whole_characters
from ite.core.files import PathLike
from ite.core.tables.cells.notes import ReadOptions
from ite.core.tables.cells.numerals import Notation
from ite.core.tables.files import columnar, labelled, text, workbooks
from ite.core.tables.files.source import Contents, Source, no_rows
from ite.core.tables.schema import Schema

_READERS: dict[str, Callable[[Source], Contents]] = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".txt", ".psv", ".dat", ""), text.open_text),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), text.open_json),
    **dict.fromkeys((".parquet", ".pq"), columnar.open_parquet),
    **dict.fromkeys((".feather", ".arrow"), columnar.open_feather),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), workbooks.open_workbook),
    **dict.fromkeys((".sav", ".zsav", ".sas7bdat", ".xpt"), labelled.open_spss_or_sas),
    ".dta": labelled.open_stata,
}
_UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_USUAL_ENCODINGS = (
    "Excel on Windows saves --encoding cp1252, and 'Unicode text' is --encoding utf-16"
)


@contextmanager
def opened(path: PathLike, options: ReadOptions, like: Schema | None) -> Iterator[Contents]:
    """`like` is the model that the rows are for, if any."""
    usual = (like.read_options if like else None) or ReadOptions()
    source = Source(Path(path), Path(path), options, usual)
    if not source.path.exists():
        raise IteError(f"The file {path} does not exist. Check its name and folder.")
    if not (source.path.is_file() or source.path.is_dir()):
        raise IteError(f"{path} is not an ordinary file. Give the name of a table.")
    with ExitStack() as stack:
        with _explained(source):
            if source.suffix in (*_UNPACKERS, ".zip") and source.path.is_file():
                source = _unpacked(source, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        with _explained(source):
            source, contents = _read_as_usual(source)

        def chunks() -> Iterator[pa.Table]:
            with _explained(source):
                yield from filter(len, contents.chunks())

        notation = _notation(contents, options, usual)
        read_with = attrs.evolve(source.options, sep=contents.sep, decimal=notation.decimal)
        notes = attrs.evolve(contents.notes, options=read_with, notation=notation)
        yield attrs.evolve(contents, chunks=chunks, notes=notes, suffix=source.suffix)


def _read_as_usual(source: Source) -> tuple[Source, Contents]:
    reader = columnar.open_parquet_folder if source.path.is_dir() else _READERS.get(source.suffix)
    if reader is None:
        raise IteError(
            f"{source.name} is not a kind of file that ite reads. Save it as one of "
            f"{', '.join(filter(None, _READERS))}."
        )
    if source.path.is_file() and not source.path.stat().st_size:
        raise no_rows(source.name)
    try:
        return source, reader(source)
    except IteError as error:
        # A title or a second sheet: the model's own file may have had the same.
        layout = {
            k: getattr(source.options, k) or getattr(source.usual, k)
            for k in ("sheet", "skip_rows")
        }
        again = attrs.evolve(source, options=attrs.evolve(source.options, **layout))
        if again == source:
            raise
        try:
            return again, reader(again)
        except IteError:
            raise error from None


def _notation(contents: Contents, options: ReadOptions, usual: ReadOptions) -> Notation:
    """The flag decides; then what the file's own numbers show; then a model's like file."""
    if options.decimal:
        return Notation(options.decimal)
    shown = min(contents.marks) if len(contents.marks) == 1 else None
    if usual.decimal and usual.sep == contents.sep and shown in (None, usual.decimal):
        return Notation(usual.decimal)
    wary = contents.sep == ";" or "," in (shown, usual.decimal)
    # Between commas, "1,5" is as likely a list of answers as a number.
    return Notation(None if shown == contents.sep else shown, wary)


def _unpacked(source: Source, folder: Path) -> Source:
    """Unpacking first lets a refusal come before any row is parsed, and serves every format."""
    with source.path.open("rb") as packed:
        if source.suffix == ".zip":
            archive = zipfile.ZipFile(packed)
            name = _only_table(source, archive.namelist())
            stream = archive.open(name)
        else:
            name, stream = source.path.stem, _UNPACKERS[source.suffix](packed)
        path, start = folder / Path(name).name, packed.tell()
        with stream, path.open("wb") as copy:
            while block := stream.read(1 << 20):
                copy.write(block)
                source.check_packing(copy.tell(), packed.tell() - start)
    return attrs.evolve(source, path=path)


def _only_table(source: Source, names: list[str]) -> str:
    files = [n for n in names if not n.endswith("/") and not Path(n).name.startswith(".")]
    tables = [name for name in files if Path(name).suffix.lower() in _READERS]
    if len(tables) > 1:  # Beside a table, these are its description.
        tables = [n for n in tables if Path(n).suffix.lower() not in ("", ".txt")] or tables
    if len(tables) != 1:
        raise IteError(
            f"{source.name} should hold one table, but has {', '.join(files[:10]) or 'nothing'}. "
            "Unpack it, and name the file that you mean."
        )
    return tables[0]


@contextmanager
def _explained(source: Source) -> Iterator[None]:
    name, usual = source.name, source.usual
    try:
        with whole_characters():
            yield
    except (IteError, MemoryError, KeyboardInterrupt, GeneratorExit):
        raise
    except PermissionError as error:
        raise IteError(f"{name} may not be read. Check its permissions, or close it.") from error
    except BaseException as error:  # Each library has its own, and a Rust panic is no Exception.
        is_text = _READERS.get(source.suffix) in (text.open_text, text.open_json)
        if (is_text and isinstance(error, UnicodeError)) or "requested encoding" in str(error):
            hint = f"the model's own file had --encoding {usual.encoding}"
            raise IteError(
                f"{name} is not {source.options.encoding or 'UTF-8'} text. Name its encoding: "
                f"{hint if usual.encoding else _USUAL_ENCODINGS}."
            ) from error
        if "unsupported character set" in str(error):
            raise IteError(f"{name} needs another --encoding, such as cp1252.") from error
        if "Cell limit" in str(error):
            raise IteError(
                f"{name} has too large a sheet. Delete any stray cell far from the table, or save "
                "it as CSV."
            ) from error
        detail = "its reader crashed" if isinstance(error, BrokenExecutor) else str(error)
        raise IteError(
            f"{name} cannot be read: it is damaged, or of another kind than its name says. Save "
            f"it again. ({' '.join(detail.split())[:200]})"
        ) from error
