"""An endpoint's answers so far: no record is asked twice, and an interrupted audit resumes."""

import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leakaudit.io.atomic import private_folder, replacing

FORMAT_VERSION = 1


class AnswerCache:
    """The answers are keyed by each record's hash. `names` are their column names, if any."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._hashes: list[NDArray[np.uint64]] = []
        self._outputs: list[NDArray[Any]] = []
        self.names: list[str] = []
        for path in sorted(folder.glob("*.npz")) if folder else ():
            damaged = OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile
            with suppress(*damaged), path.open("rb") as file, np.load(file) as saved:
                if saved["format_version"] == FORMAT_VERSION:
                    self._keep(saved["hashes"], saved["outputs"], saved["names"].tolist())

    def __bool__(self) -> bool:
        return bool(self._hashes)

    def has(self, hashes: NDArray[np.uint64]) -> NDArray[np.bool_]:
        return pd.Index(hashes).isin(np.concatenate([hashes[:0], *self._hashes]))

    def get(self, hashes: NDArray[np.uint64]) -> NDArray[Any]:
        known = pd.Index(np.concatenate(self._hashes))
        first = ~known.duplicated()
        return np.concatenate(self._outputs)[first][known[first].get_indexer(pd.Index(hashes))]

    def put(self, hashes: NDArray[np.uint64], outputs: NDArray[Any], names: list[str]) -> None:
        self._keep(hashes, outputs, names)
        if self._folder:
            private_folder(self._folder.parent)
            with replacing(private_folder(self._folder) / f"{hashes[0]}.npz", private=True) as file:
                fields: Any = {"hashes": hashes, "outputs": outputs, "names": np.array(names, str)}
                np.savez(file, format_version=FORMAT_VERSION, **fields)

    def _keep(self, hashes: NDArray[np.uint64], outputs: NDArray[Any], names: list[str]) -> None:
        self._hashes.append(hashes)
        self._outputs.append(outputs)
        self.names = names

    def clear(self) -> None:
        self._hashes, self._outputs = [], []
        for path in self._folder.glob("*.npz") if self._folder else ():
            path.unlink(missing_ok=True)
