"""CSV that a spreadsheet opens without running any cell as a formula."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
from pyarrow import compute, csv

from leakaudit.io.batches import TEXT

# An apostrophe makes a cell text. Cells that start with one get another, so that it can be undone.
FORMULA_START = r"^(\s*[=+\-@]|[\t\r'])"


def text_columns(table: pd.DataFrame) -> list[str]:
    return [str(name) for name, kind in table.dtypes.items() if kind.kind not in "biufmM"]


def write_csv(table: pd.DataFrame, file: BinaryIO) -> None:
    """Write the columns, but not the index."""
    columns = [
        pa.array(column) if column.dtype.kind in "biufmM" else _escaped(column.astype(TEXT))
        for _, column in table.items()
    ]
    csv.write_csv(pa.table(columns, _escaped(list(map(str, table.columns))).to_pylist()), file)


def read_written(path: Path, text: Sequence[str]) -> pd.DataFrame:
    """Read a table that `write_csv` wrote. The columns named in `text` stay text."""
    table = csv.read_csv(
        path,
        parse_options=csv.ParseOptions(newlines_in_values=True),
        convert_options=csv.ConvertOptions(
            column_types=dict.fromkeys(_escaped(list(text)).to_pylist(), pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    columns = [_unescaped(cells) if cells.type == pa.string() else cells for cells in table.columns]
    names = _unescaped(pa.array(table.column_names)).to_pylist()
    return pd.DataFrame(pa.table(columns, names).to_pandas())


def _escaped(cells: Any) -> Any:
    """Escape cells that could be formulas. Each distinct text is checked and stored once."""
    codes, texts = pd.factorize(pd.Series(cells, dtype=TEXT))
    guarded = compute.replace_substring_regex(pa.array(texts.array), FORMULA_START, r"'\1")
    return pa.DictionaryArray.from_arrays(codes, guarded, mask=codes < 0)


def _unescaped(cells: Any) -> Any:
    if not compute.any(compute.starts_with(cells, "'")).as_py():
        return cells
    return compute.replace_substring_regex(cells, "^'", "", max_replacements=1)
