"""Many trees' equations as one linear system, factorized on its shorter side."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from leakaudit.numerics.compiled import compiled
from leakaudit.numerics.leaf_equations import Floats, LeafEquations

LARGEST_SIDE, MOST_COEFFICIENTS = 9300, 2**24


def affordable(trees: Iterable[LeafEquations]) -> Iterator[LeafEquations]:
    """Yield the first trees, as far as time and memory allow. Any subset of equations is true."""
    equations = coefficients = 0
    for tree in trees:
        equations += tree.totals.size
        coefficients += tree.coefficients.size
        if min(equations, len(tree.leaf)) > LARGEST_SIDE or coefficients > MOST_COEFFICIENTS:
            return
        yield tree


class LeafSystem:
    def __init__(self, trees: Sequence[LeafEquations]) -> None:
        starts = np.cumsum([0, *(tree.totals.size for tree in trees)]).tolist()
        self._trees = list(zip(starts, trees, strict=False))
        self.totals = np.concatenate([tree.totals.ravel() for tree in trees])
        self.noise = np.concatenate([tree.noise.ravel() for tree in trees])
        self.family = np.concatenate([np.tile(tree.families, len(tree.totals)) for tree in trees])
        places = [
            np.arange(start, start + tree.totals.size, dtype=np.int32).reshape(tree.totals.shape)
            for start, tree in self._trees
        ]
        rows = np.hstack([own[tree.leaf] for own, tree in zip(places, trees, strict=True)])
        values = np.hstack([tree.coefficients for tree in trees]).ravel()
        columns = np.arange(len(rows) + 1, dtype=np.int32) * rows.shape[1]
        self.matrix = sparse.csc_array((values, rows.ravel(), columns), (starts[-1], len(rows)))
        self.matrix.eliminate_zeros()
        self._kept: tuple[Floats, NDArray[np.intp], Floats] | None = None

    def likeliest_changes(
        self,
        A: sparse.csc_array,
        active: NDArray[np.intp],
        variance: Floats,
        noise: Floats,
        misses: Floats,
    ) -> Floats:
        """Solve for each column of `misses`. `A` has the columns of the `active` unknowns."""
        if len(active) > len(noise):
            pulls = _solved(self._by_equations(active, variance), noise, misses)
            changes = np.asarray(A.T @ pulls)
            return np.multiply(changes, variance[:, None], out=changes)
        if self._kept is None or self._kept[0] is not noise:
            self._kept = noise, active, self._by_unknowns(active, noise)
        kept = np.searchsorted(self._kept[1], active)
        gram = self._kept[2].take(kept, axis=0).take(kept, axis=1)
        return _solved(gram, 1 / variance, A.T @ (misses / noise[:, None]))

    def _by_equations(self, active: NDArray[np.intp], variance: Floats) -> Floats:
        gram, deviations = np.zeros((len(self.noise),) * 2), np.sqrt(variance)[:, None]
        scaled = [
            (at, one.leaf[active], one.coefficients[active] * deviations) for at, one in self._trees
        ]
        for count, first in enumerate(scaled, 1):
            for second in scaled[:count]:
                _add_crossings(gram, *first, *second)
        return gram

    def _by_unknowns(self, active: NDArray[np.intp], noise: Floats) -> Floats:
        gram = np.zeros((len(active),) * 2)
        for start, tree in self._trees:
            leaf, deviations = tree.leaf[active], np.sqrt(noise[start : start + tree.totals.size])
            scaled = tree.coefficients[active] / deviations.reshape(tree.totals.shape)[leaf]
            order = np.argsort(leaf, kind="stable")
            order = order[scaled[order].any(axis=1)]
            _add_leaf_mates(gram, order, leaf[order], scaled[order].T.copy())
        return gram


def _solved(lower: Floats, diagonal: Floats, right: Floats) -> Floats:
    lower[np.diag_indices_from(lower)] += diagonal
    factor = linalg.cho_factor(lower.T, overwrite_a=True, check_finite=False)
    return np.asarray(linalg.cho_solve(factor, right, check_finite=False))


@compiled
def _add_crossings(
    gram: Floats,
    row: int,
    leaf: NDArray[np.int32],
    own: Floats,
    column: int,
    other_leaf: NDArray[np.int32],
    other: Floats,
) -> None:
    """Add the products of two trees' equations."""
    height, width = own.shape[1], other.shape[1]
    for record in range(len(leaf)):
        top, left = row + leaf[record] * height, column + other_leaf[record] * width
        for i in range(height):
            for j in range(width):
                gram[np.uint64(top + i), np.uint64(left + j)] += own[record, i] * other[record, j]


@compiled
def _add_leaf_mates(
    gram: Floats, records: NDArray[np.intp], leaf: NDArray[np.int32], own: Floats
) -> None:
    """Add the products of the records that share a leaf. The arrays are sorted by leaf."""
    first, products = 0, np.empty(len(records))
    for at in range(len(records)):
        first = first if leaf[at] == leaf[first] else at
        mates, row = records[first : at + 1], gram[records[at]]
        products[: len(mates)] = 0
        for family in own:
            theirs = family[first : at + 1]
            for mate in range(len(mates)):
                products[mate] += family[at] * theirs[mate]
        for mate in range(len(mates)):
            row[np.uint64(mates[mate])] += products[mate]
