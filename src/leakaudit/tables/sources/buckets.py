"""Rows of numbers, dealt into files that are read one at a time."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from leakaudit.tables.sources.base import WEIGHT


class Buckets:
    """The first column of `batches` is each row's bucket."""

    def __init__(self, batches: pa.RecordBatchReader, folder: Path, most_rows: int) -> None:
        self._folder, self._most_rows = folder, most_rows
        fields = list(batches.schema)[1:]
        self._type = np.dtype([(field.name, field.type.to_pandas_dtype()) for field in fields])
        for batch in batches:
            bucket, *columns = (column.to_numpy(zero_copy_only=False) for column in batch.columns)
            order, ends = np.argsort(bucket, kind="stable"), np.cumsum(np.bincount(bucket))
            rows = np.rec.fromarrays([column[order] for column in columns], self._type)
            for number, some in enumerate(np.split(rows, ends[:-1])):
                if len(some):
                    with (folder / str(number)).open("ab") as file:
                        file.write(some.tobytes())

    def __iter__(self) -> Iterator[pd.DataFrame]:
        size = self._most_rows * self._type.itemsize
        for path in sorted(self._folder.iterdir()):
            with path.open("rb") as file:
                rows = self._frame(file.read(size))
                # A large class makes a large bucket, but its rows are alike.
                while more := file.read(size):
                    rows = _merged(rows, self._frame(more))
            yield rows

    def _frame(self, stored: bytes) -> pd.DataFrame:
        rows = np.frombuffer(stored, self._type)
        # Codes are stored as narrow as they can be, and counted as 32 bits.
        narrow = [
            name for name in self._type.names or () if self._type[name] in (np.int8, np.int16)
        ]
        return pd.DataFrame(rows).astype(dict.fromkeys(narrow, np.int32))


def _merged(*parts: pd.DataFrame) -> pd.DataFrame:
    rows = pd.concat(part if WEIGHT in part else part.assign(**{WEIGHT: 1}) for part in parts)
    alike = [name for name in rows.columns if name != WEIGHT]
    return rows.groupby(alike, sort=False)[WEIGHT].sum().reset_index()
