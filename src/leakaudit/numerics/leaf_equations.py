"""Linear equations in unknowns that are 0 or 1, where each leaf of a tree gives a few."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
FAMILIES = ("count", "cover", "value")
# No equation is trusted further than this, which keeps the factorizations stable.
LEAST_NOISE = 1e-9
# An equation with more noise than this says next to nothing.
MOST_NOISE = 100.0
# Members that the attacker lacks are the same in every tree, so their noise doesn't average out.
REPEATED = 8


@dataclass(frozen=True)
class LeafEquations:
    """One tree's. Within a leaf they are orthonormal, and a useless one is all zeros.

    `leaf` has an entry per record, and `coefficients` is records by families. `totals` and their
    `noise`, a variance, are leaves by families.
    """

    leaf: NDArray[np.int32]
    coefficients: Floats
    totals: Floats
    noise: Floats
    families: NDArray[np.intp]

    @classmethod
    def of(
        cls,
        leaf: NDArray[Any],
        rows: Mapping[str, tuple[Floats, Floats, Floats]],
        sampled: float,
        knows: float = 1.0,
    ) -> "LeafEquations":
        """`rows` has each family's coefficients, its totals, and its rounding error per record."""
        used, leaf = np.unique(leaf, return_inverse=True)
        done: list[tuple[Floats, Floats, Floats]] = []
        for coefficients, totals, errors in rows.values():
            totals = totals[used] * knows / sampled
            noise = np.bincount(leaf, errors**2) + np.bincount(leaf, errors) ** 2 / 16
            # A leaf's equations are nearly dependent. Only what each adds to the earlier is kept.
            for earlier, their_totals, their_noise in done:
                overlap = np.bincount(leaf, coefficients * earlier)
                coefficients = coefficients - overlap[leaf] * earlier
                totals, noise = totals - overlap * their_totals, noise + overlap**2 * their_noise
            squares = np.bincount(leaf, coefficients**2)
            if list(rows) == ["count"] and len(squares) > 2:
                # The largest leaf costs the most to solve, and the others nearly imply its count.
                squares[squares.argmax()] = 0
            scale = np.where(squares * MOST_NOISE > noise + 1e-24, squares, np.inf) ** -0.5
            done.append((coefficients * scale[leaf], totals * scale, noise * scale**2))
        coefficients, totals, noise = (np.column_stack(part) for part in zip(*done, strict=True))
        # Each member is in a tree's sample by chance, and about half of the records are members.
        noise += LEAST_NOISE + 0.5 * (1 - sampled) / sampled
        noise += 0.5 * (1 - knows) * REPEATED
        families = np.array([FAMILIES.index(name) for name in rows])
        return cls(leaf.astype(np.int32), coefficients, totals, noise, families)

    def misfit(self, ones: NDArray[np.bool_]) -> float:
        """Return the mean squared miss of these unknowns, in units of the noise."""
        sums = [np.bincount(self.leaf, family * ones) for family in self.coefficients.T]
        return float(np.mean((np.column_stack(sums) - self.totals) ** 2 / self.noise))
