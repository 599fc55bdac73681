"""The extra queries that the target and every shadow get, besides the records themselves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.models import records
from leakaudit.models.outputs import as_labels, safe_log
from leakaudit.models.variation import variation_of

# Noise at many scales finds the decision boundary, however far it is from a record.
NEAREST, FURTHEST = 0.1, 1.0
MOST_CACHED_CELLS, MOST_ROWS_AT_ONCE = 2**25, 2**15


@dataclass(frozen=True)
class Probes:
    """`label_queries` includes the record itself. `augmented` has copies of the whole table."""

    labels_only: bool = False
    label_queries: int = 0
    augmented: Sequence[Any] = ()
    seed: int = 0
    mask: Any = None
    _cached: list[Any] = field(default_factory=list, init=False, compare=False)

    @property
    def has_extra_queries(self) -> bool:
        return bool(self.label_queries or self.augmented)

    def identity(self) -> object:
        views = [records.row_hashes(view) for view in self.augmented]
        return self.labels_only, self.label_queries, views, repr(self.mask)

    def shown(self, log_p: NDArray[np.float64]) -> NDArray[np.float64]:
        """Reduce a classifier's outputs to what the attacker sees. NaN is kept, to fail later."""
        if not (self.labels_only or self.mask) or np.isnan(log_p).any():
            return log_p
        return as_labels(log_p) if self.labels_only else safe_log(self.mask(np.exp(log_p)))

    def noisy_copies(self, X: Any) -> Iterator[Any]:
        """Yield tables that each stack one or more noisy copies of `X`."""
        if self._cached:
            yield from map(records.copied, self._cached)
            return
        cells = getattr(X, "nnz", np.prod(X.shape))
        variation, rng = variation_of(X), np.random.default_rng([self.seed, 2])
        distances = np.geomspace(NEAREST, FURTHEST, self.label_queries - 1)
        step, made = max(1, min(MOST_ROWS_AT_ONCE // X.shape[0], 2**22 // cells)), []
        for at in range(0, len(distances), step):
            copies = records.stack(*(variation.noisy(X, d, rng) for d in distances[at : at + step]))
            if cells * len(distances) <= MOST_CACHED_CELLS:
                made.append(records.copied(copies))
            yield copies
        self._cached[:] = made
