"""Differences between rates."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from leakaudit.findings import Estimate
from leakaudit.stats.intervals import TAIL


@dataclass(frozen=True)
class Difference:
    """A difference of rates, with its standard error under a normal approximation."""

    value: float
    error: float
    n: int

    @classmethod
    def paired(cls, differences: NDArray[Any]) -> "Difference":
        """Average the differences. The variance has a floor, in case they all agree."""
        n, value = len(differences), float(differences.mean())
        return cls(value, float(np.sqrt((differences.var() + 1 / n) / n)), n)

    @classmethod
    def between(cls, first: NDArray[Any], second: NDArray[Any]) -> "Difference":
        a, b = cls.paired(first), cls.paired(second)
        return cls(a.value - b.value, float(np.hypot(a.error, b.error)), a.n + b.n)

    @property
    def estimate(self) -> Estimate:
        margin = float(special.ndtri(1 - TAIL)) * self.error
        low, high = max(-1.0, self.value - margin), min(1.0, self.value + margin)
        return Estimate(self.value, low, high, self.n, "difference of rates; normal interval")
