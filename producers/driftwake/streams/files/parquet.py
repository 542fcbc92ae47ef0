"""Parquet files."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import Any

import pyarrow as pa
from msgspec.structs import replace
from pyarrow.parquet import ParquetFile

from driftwake.records.batch import MAX_BATCH_CELLS, Batch
from driftwake.records.layout import Layout
from driftwake.streams.files.arrays import convert_typed_array
from driftwake.streams.files.table_schema import (
    LABEL_NAMES,
    FileContent,
    TableSchema,
    exclude_columns,
    match_column_names,
)


def read_parquet(stream: Any, stack: ExitStack, name: str, layout: Layout) -> FileContent:
    if not stream.seekable():  # the schema is at the end
        temporary_file = stack.enter_context(TemporaryFile())  # noqa: SIM115
        shutil.copyfileobj(stream, temporary_file)
        stream = temporary_file
    file = ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
    schema = file.schema_arrow
    table_schema = _build_table_schema(name, schema, _exclude_pandas_index(name, layout, schema))

    def read_batches() -> Iterator[Batch]:
        first_row, batch_size = 1, min(65_536, MAX_BATCH_CELLS // len(table_schema.roles))
        for chunk in file.iter_batches(batch_size, use_threads=False):
            columns = (
                column
                for field, array in _iterate_leaf_columns(pa.Table.from_batches([chunk]))
                if table_schema.is_read(field)
                for column in convert_typed_array(field, array, exact=not table_schema.is_feature(field))
            )
            yield table_schema.build_batch(columns, len(chunk), lambda row: f"{name}, row {first_row + row}")  # noqa: B023
            first_row += len(chunk)

    nominal = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    return FileContent(table_schema.layout, read_batches(), nominal)


def _build_table_schema(source: str, schema: pa.Schema, layout: Layout) -> TableSchema:
    columns = list(_iterate_leaf_columns(pa.Table.from_batches([], schema)))
    dates = [name for name, array in columns if pa.types.is_temporal(array.type)]
    return TableSchema(source, [name for name, _ in columns], exclude_columns(layout, dates))


def _iterate_leaf_columns(table: pa.Table) -> Iterator[tuple[str, pa.Array]]:
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    for name, column in zip(table.column_names, table.columns, strict=True):
        yield name, pa.concat_arrays(column.chunks) if column.chunks else pa.nulls(0, column.type)


def _exclude_pandas_index(source: str, layout: Layout, schema: pa.Schema) -> Layout:
    """pandas stores its index as last columns. Exclude them, unless an option or a label name selects one."""
    try:
        index_columns = list(schema.pandas_metadata["index_columns"])
    except ValueError, KeyError, TypeError:
        return layout
    names = [name for name in schema.names if name in index_columns and name.lower() not in LABEL_NAMES]
    if not names:
        return layout
    label = _build_table_schema(source, schema, exclude_columns(layout, names)).layout.label
    layout = match_column_names(replace(layout, label=label), schema.names)
    return exclude_columns(layout, [name for name in names if not layout.is_explicit_feature(name)])
