"""Reading a model's saved outputs, a shadow plan, and the shadows' outputs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from leakaudit.cli.sets import Loaded, read_sets
from leakaudit.errors import InputError, listing
from leakaudit.io.cells import Column
from leakaudit.io.tables import read_table
from leakaudit.spellings import spelling


def read_outputs(
    files: Sequence[Path],
    label: str,
    columns: list[str] | None,
    id_columns: list[str | None],
    groups: list[str],
    header: list[str] | None,
) -> tuple[Loaded, Any]:
    """Return the sets with the outputs as their `X`, and the features if there are any."""
    read = read_sets(None, files, label, id_columns, [*groups, *(columns or ())], header=header)
    names, tables = read.features, read.tables
    if not names:
        return read, None
    chosen = columns or [name for name in names if name not in groups]
    values = [tables[0][name] for name in chosen]
    has_text = any(column.dtype.kind not in "biuf" for column in values)
    has_index = not columns and any(c.dtype.kind == "i" and c.max() > 1 for c in values)
    if not chosen or (len(chosen) > 1 and (has_text or has_index)):
        raise InputError(
            f"The columns {listing(chosen)} can't all be one model's outputs. Name the outputs with"
            " --columns, and any row names with --ids."
        )
    rest = [name for name in names if name not in chosen] if columns else []
    sets = [(table[chosen], y) for table, (_, y) in zip(tables, read.sets, strict=True)]
    features = tuple(table[rest] for table in tables) if rest else None
    return Loaded(sets, tables, chosen), features


def read_shadows(plan: Path | None, folder: Path | None, columns: list[str]) -> tuple[Any, Any]:
    if plan is None and folder is None:
        return None, None
    if plan is None or folder is None or not folder.is_dir():
        raise InputError("Give --plan with the plan, and --shadow-outputs with an existing folder.")
    found = read_table(plan, {"set": Column(), "row": Column()}, others=True).columns
    names = [name for name in found if spelling(name).startswith("shadow")]
    table = read_table(plan, dict.fromkeys(["set", "row", *names], Column()))
    table = table.assign(set=table["set"].str.lower()).sort_values(["set", "row"])
    outputs = []
    for name in names:
        files = [p for p in folder.iterdir() if spelling(p.name.split(".")[0]) == spelling(name)]
        if len(files) != 1:
            raise InputError(f"{folder} has {len(files)} files named {name}. Give one per shadow.")
        outputs.append(_read_shadow(files[0], columns))
    return table[names], outputs


def _read_shadow(path: Path, columns: list[str]) -> Any:
    if path.suffix.lower() != ".npy":
        return read_table(path, dict.fromkeys(columns, Column()))[columns]
    try:
        return np.load(path, mmap_mode="r")
    except (OSError, ValueError, EOFError) as problem:
        raise InputError(f"Can't read {path}: {problem}. Save it with numpy.save.") from None
