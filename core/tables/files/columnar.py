"""Parquet files, folders of them, and Feather."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import unquote

import pandas.core.arrays.arrow.extension_types  # noqa: F401 (or Arrow gives periods as counts)
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet

from ite.core.errors import IteError
from ite.core.tables.cells import label_key
from ite.core.tables.files.source import Contents, Source
from ite.core.tables.frames import check_width

_CHUNK_CELLS = 2_000_000
# Without a buffer, Arrow holds a whole row group. In nanoseconds, Spark's times would end in 2262.
_OPTIONS = {"buffer_size": 1 << 16, "pre_buffer": False, "coerce_int96_timestamp_unit": "us"}


def open_parquet(source: Source) -> Contents:
    return Contents(chunks=lambda: _parquet_chunks(source, source.path))


def _parquet_chunks(source: Source, path: Path) -> Iterator[pa.Table]:
    with pyarrow.parquet.ParquetFile(path, **_OPTIONS) as file:
        source.check_packing(rows := file.metadata.num_rows, path.stat().st_size, "rows")
        batches = file.iter_batches(_chunk_rows(source, file.schema_arrow), use_threads=False)
        yield from _chunks(batches, file.schema_arrow, rows)


def open_feather(source: Source) -> Contents:
    table = pyarrow.feather.read_table(source.path, use_threads=False)
    source.check_packing(len(table), what="rows")
    table.validate(full=True)  # Arrow trusts the offsets in this format.
    batches = table.to_batches(_chunk_rows(source, table.schema))
    return Contents(chunks=lambda: _chunks(batches, table.schema, len(table)))


def open_parquet_folder(source: Source) -> Contents:
    """The files in the order of their numbers. A folder named `key=value` gives a column."""
    if (source.path / "_delta_log").exists():
        raise IteError(f"{source.name} is a Delta table, which keeps old rows. Export it first.")
    parts = [path for path in source.path.rglob("*") if _is_part(path, source.path)]
    parts.sort(key=lambda path: (re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)), path))
    if not parts:
        raise IteError(f"{source.name} is not an ordinary file, or a folder of Parquet files.")
    schemas = [next(_parquet_chunks(source, part)).schema.remove_metadata() for part in parts]
    for part, schema in zip(parts, schemas, strict=True):
        if odd := set(schema.names) ^ set(schemas[0].names):
            raise IteError(
                f"Of {parts[0]} and {part}, only one has the column {min(odd)!r}. Keep one table "
                "in the folder."
            )
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    paths = (part.parent.relative_to(source.path).as_posix() for part in parts)
    keys = [{unquote(k): unquote(v) for k, v in re.findall("([^/=]+)=([^/]*)", p)} for p in paths]
    names = dict.fromkeys(name for own in keys for name in own if name not in schema.names)
    partitions = {name: _partition([own.get(name) for own in keys]) for name in names}

    def chunks() -> Iterator[pa.Table]:
        for place, part in enumerate(parts):
            for chunk in _parquet_chunks(source, part):
                chunk = chunk.select(schema.names).cast(schema)
                for name, values in partitions.items():
                    chunk = chunk.append_column(name, values.take(pa.repeat(place, len(chunk))))
                yield chunk

    return Contents(chunks=chunks)


def _is_part(path: Path, folder: Path) -> bool:
    """Hive's parts have no suffix. Arrow's own test would skip a damaged one in silence."""
    if not path.is_file() or any(name[0] in "._" for name in path.relative_to(folder).parts):
        return False
    with path.open("rb") as file:
        return path.suffix.lower() in (".parquet", ".pq") or file.read(4) == b"PAR1"


def _partition(names: list[str | None]) -> pa.Array:
    """Arrow would take both 01 and 1 for the number 1. Such codes stay apart as a category."""
    values = pa.array([None if n == "__HIVE_DEFAULT_PARTITION__" else n for n in names], "string")
    distinct = values.drop_null().unique().to_pylist()
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value) for value in distinct):
        return values.cast(pa.int64())
    alike = len(set(map(label_key, distinct))) < len(distinct)
    return values.dictionary_encode() if alike else values


def _chunks(batches: Iterable[pa.RecordBatch], schema: pa.Schema, rows: int) -> Iterator[pa.Table]:
    """An empty table, and then the rows. A named range that pandas has as index is a column."""
    about, fields = schema.pandas_metadata or {}, [f.with_type(_plain(f.type)) for f in schema]
    numbers, metadata = range(0), schema.metadata
    match about.get("index_columns"):
        case [{"name": str(name), "start": start, "stop": stop, "step": step}] if (
            name not in schema.names and len(range(start, stop, step)) == rows
        ):
            numbers, fields = range(start, stop, step), [*fields, pa.field(name, pa.int64())]
            about["columns"].append({"name": name, "pandas_type": "int64", "numpy_type": "int64"})
            metadata |= {b"pandas": json.dumps(about | {"index_columns": [name]})}
    yield (schema := pa.schema(fields, metadata)).empty_table()
    for batch in batches:
        batch.validate(full=True)  # Arrow does not check that text is UTF-8.
        index, numbers = [numbers[: len(batch)]] if numbers else [], numbers[len(batch) :]
        yield pa.table([*batch.columns, *index], schema=schema)


def _plain(kind: pa.DataType) -> pa.DataType:
    """Polars writes text and categories in layouts that few of Arrow's functions take."""
    if pa.types.is_dictionary(kind):
        return pa.dictionary(pa.int32(), _plain(kind.value_type), kind.ordered)
    return pa.large_string() if kind == pa.string_view() else kind


def _chunk_rows(source: Source, schema: pa.Schema) -> int:
    check_width(len(schema), source.name)
    # Arrow rounds each column's buffer up to a power of two, so any other count wastes memory.
    return 1 << (_CHUNK_CELLS // max(len(schema), 1)).bit_length() - 1
