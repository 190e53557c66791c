"""Stata, SPSS and SAS files, whose columns and values may have labels."""

import codecs
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ite.core.errors import IteError
from ite.core.tables.cells import as_label, label_key
from ite.core.tables.cells.notes import Notes
from ite.core.tables.files.source import Contents, Source, blank
from ite.core.tables.frames import check_width

_RAW = {"disable_datetime_conversion": True}


def open_stata(source: Source) -> Contents:
    """pandas knows more of Stata's dates, but takes no encoding and gives no column's labels."""
    content = io.BytesIO(source.path.read_bytes())  # A damaged length cannot ask this for more.
    with pd.read_stata(content, convert_categoricals=False, iterator=True) as reader:
        check_width(len(titles := reader.variable_labels()), source.name)
        frame, labelled = reader.read(), bool(reader.value_labels())
    if not (labelled or source.options.encoding):
        return _contents(frame, titles, {})
    with _readstat(source) as read:
        decoded, meta = read("dta", source.path, metadataonly=not source.options.encoding, **_RAW)
    frame.columns = meta.column_names
    for name, kind in meta.readstat_variable_types.items():
        if kind == "string" and len(decoded):
            frame[name] = decoded[name]
    return _contents(frame, meta.column_names_to_labels, meta.variable_value_labels)


def open_spss_or_sas(source: Source) -> Contents:
    """Values that the file declares to be missing arrive as gaps."""
    kind = {".xpt": "xport", ".sas7bdat": "sas7bdat"}.get(source.suffix, "sav")
    with _readstat(source) as read:
        file = io.BytesIO(_data_set(source)) if kind == "xport" else source.path
        meta = read(kind, file, metadataonly=True)[1]
        check_width(meta.number_columns, source.name)
        source.check_packing((meta.number_rows or 0) * meta.number_columns, what="cells")
        frame, meta = read(kind, file)
        if isinstance(file, io.BytesIO):
            _check_whole(file.getvalue(), len(frame), sum(meta.variable_storage_width.values()))
        # pyreadstat gives a duration as a time of day, without its whole days, or as a number.
        if times := [
            name
            for name in frame
            if pd.api.types.infer_dtype(frame[name]) == "time"
            or _format(meta.original_variable_types[name] or "") in ("TIME", "DTIME")
        ]:
            seconds = read(kind, file, usecols=times, **_RAW)[0]
            frame[times] = seconds[times].apply(pd.to_timedelta, unit="s")
        labels = meta.variable_value_labels
        if kind != "sav":
            sets = _catalogue(source, read)
            labels = {n: sets.get(_format(key), {}) for n, key in meta.variable_to_label.items()}
    with np.errstate(invalid="ignore"):  # These formats store whole numbers too as floats.
        whole = frame.select_dtypes(float).convert_dtypes().select_dtypes("Int64")
    frame[whole.columns] = whole
    return _contents(frame, meta.column_names_to_labels, labels)


def _data_set(source: Source) -> bytes:
    """A transport file of the chosen data set alone, as pyreadstat reads only the first."""
    content, sets = source.path.read_bytes(), dict[str, bytes]()
    for piece in re.split(rb"(?=HEADER RECORD\*{7}(?:LIB|MEMB))", content):
        if piece[20:24] == b"MEMB":
            name = piece[168:200].partition(b"SASDATA")[0].decode("latin-1").strip()
            sets[f"{name}.{len(sets) + 1}" if name in sets else name] = piece
    return content[:240] + (sets[source.sheet(list(sets), sets, "data set")] if sets else b"")


def _check_whole(xport: bytes, rows: int, width: int) -> None:
    """Blanks fill the last line of 80 bytes. From version 8, the header counts the rows."""
    header = xport[xport.index(b"HEADER RECORD*******OBS") :]
    counted = re.match(rb".{23}V8.{23} *([0-9]+) ", header[:80])
    if len(xport) % 80 or header[80 + rows * width :].strip() or rows < int((counted or "00")[1]):
        raise EOFError(f"It is cut short, after {rows:,} rows")


def _catalogue(source: Source, read: Callable[..., Any]) -> dict[str, Any]:
    """SAS keeps the value labels of each format in a file beside the data."""
    beside = {path.name.lower(): path for path in source.name.parent.iterdir()}
    path = beside.get(f"{source.path.stem.lower()}.sas7bcat") or beside.get("formats.sas7bcat")
    try:
        sets = read("sas7bcat", path)[1].value_labels if path else {}
    except Exception as error:
        raise IteError(
            f"{path}, the catalogue of value labels beside {source.name}, cannot be read. Save it "
            f"again, or move it away to read the codes alone. ({str(error)[:200]})"
        ) from error
    return {_format(name): labels for name, labels in sets.items()}


def _format(name: str) -> str:
    return name.rstrip("0123456789.").upper()  # TIER may be used as TIER8.


@contextmanager
def _readstat(source: Source) -> Iterator[Callable[..., Any]]:
    """pyreadstat's readers, in a process of their own: a damaged file can crash them."""
    import pyreadstat
    from joblib.externals.loky import ProcessPoolExecutor

    if encoding := source.options.encoding:  # In iconv's spelling, which has no latin-1.
        encoding = codecs.lookup(encoding).name.replace("_", "-").removesuffix("-sig")
        encoding = encoding.replace("mac-roman", "macintosh")

    def read(kind: str, file: Any, **options: Any) -> Any:
        reader = getattr(pyreadstat, f"read_{kind}")
        return pool.submit(reader, file, encoding=encoding, **options).result()

    with ProcessPoolExecutor(1, env={"PYTHONFAULTHANDLER": ""}) as pool:
        yield read


def _contents(
    frame: pd.DataFrame, titles: Mapping[str, str | None], labels: Mapping[str, Mapping[Any, str]]
) -> Contents:
    """A column becomes a category only if every value that it has is labelled."""
    value_labels = {}
    for name in filter(labels.get, frame.columns):
        counts = frame[name].value_counts().sort_index().drop("", errors="ignore")
        occurring = {code: labels[name][code] for code in counts.index if code in labels[name]}
        found = _distinct({c if type(c) is str else as_label(c): t for c, t in occurring.items()})
        if not found:
            continue
        value_labels[name] = found
        if len(found) == len(counts):
            frame[name] = pd.Categorical(frame[name].map(found), categories=list(found.values()))
    table = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1).replace_schema_metadata()
    titled = {name: title for name, title in titles.items() if title}
    notes = Notes(variable_labels=titled, value_labels=value_labels)
    return Contents(chunks=lambda: [table], notes=notes)


def _distinct(labels: Mapping[Any, str]) -> dict[Any, str]:
    """The labels that say more than their code. Those that repeat gain it, to stay apart."""
    told = {
        c: text.strip() for c, text in labels.items() if not blank(text) and text.strip() != str(c)
    }
    uses = Counter(map(label_key, told.values()))
    return {c: f"{text} ({c})" if uses[label_key(text)] > 1 else text for c, text in told.items()}
