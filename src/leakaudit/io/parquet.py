"""Parquet files that are read into memory."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
from pyarrow import compute, parquet

from leakaudit.errors import InputError
from leakaudit.io import limits


def is_parquet(path: Path) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def parquet_shape(path: Path) -> tuple[int, list[str]]:
    """Return the number of rows and the columns' names."""
    with parquet.ParquetFile(path) as file:
        limits.check_width(file.metadata.num_columns)
        return file.metadata.num_rows, file.schema_arrow.names


def read_parquet(path: Path, columns: Sequence[str], *, packed: bool = False) -> pa.Table:
    """Read the columns if they fit the limits. With `packed`, text stays dictionary-encoded."""
    schema, metadata = parquet.read_schema(path), parquet.read_metadata(path)
    wanted = set(columns)
    chunks = (
        metadata.row_group(group).column(at)
        for group in range(metadata.num_row_groups)
        for at in range(metadata.num_columns)
    )
    read = [
        chunk
        for chunk in chunks
        if {chunk.path_in_schema.partition(".")[0], chunk.path_in_schema} & wanted
    ]
    _check_size(sum(c.num_values for c in read), sum(c.total_uncompressed_size for c in read))
    texts = [field.name for field in schema if field.name in wanted and _is_text(field.type)]
    with parquet.ParquetFile(path, read_dictionary=texts) as file:
        table = file.read(list(columns))
    if packed:
        return table
    # A long text that is stored once can be repeated in every row.
    _check_size(0, sum(_unpacked_bytes(chunk) for name in texts for chunk in table[name].chunks))
    fields = [schema.field(name) for name in table.column_names]
    return table.cast(pa.schema(fields, schema.metadata))


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def _unpacked_bytes(chunk: pa.DictionaryArray) -> int:
    return compute.sum(compute.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0


def _check_size(cells: int, size: int) -> None:
    if cells > limits.MAX_PARQUET_CELLS or size > limits.MAX_PARQUET_BYTES:
        raise InputError(
            f"It unpacks to more than {limits.MAX_PARQUET_CELLS:,} cells or 4 GiB. Give fewer rows"
            " or columns."
        )
