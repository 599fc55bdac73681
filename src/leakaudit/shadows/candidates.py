"""The records that an attacker is asked about, with no hint of which are members."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from leakaudit.io.fingerprint import fingerprint
from leakaudit.models.outputs import aligned, log_probabilities
from leakaudit.models.records import copied, layout


@dataclass(frozen=True)
class Candidates:
    """Sorted by `hashes`, their content. `labels` are positions in `classes`."""

    X: Any
    labels: NDArray[np.intp]
    classes: NDArray[Any]
    hashes: NDArray[np.uint64]

    @cached_property
    def digest(self) -> str:
        return fingerprint((self.hashes, self.classes.tolist(), layout(self.X)))

    @cached_property
    def y(self) -> NDArray[Any]:
        return self.classes[self.labels]

    def query(self, model: Any, X: Any = None) -> NDArray[np.float64]:
        """A model's log-probabilities for the candidates, or for `X` made from them."""
        known = pd.Index(self.classes, dtype=object)
        columns = known.get_indexer(pd.Index(model.classes_, dtype=object))
        if (columns < 0).any():
            raise ValueError("The model has classes that are not among the labels.")
        return aligned(
            log_probabilities(model, copied(self.X) if X is None else X), columns, len(known)
        )
