"""Whether identical rows fall across the split as they would by chance."""

import numpy as np
from numpy.typing import NDArray

DRAWS = 999


def repeats_p_value(group: NDArray[np.intp], is_member: NDArray[np.bool_]) -> float:
    """Return a p-value that is small if rows were copied between the sets or within one.

    Different people can have equal rows, and then a random split separates each pair of
    them with a known probability.
    """
    copies, members = np.bincount(group), np.bincount(group, weights=is_member)
    observed = np.count_nonzero((members > 0) & (members < copies))
    share = is_member.mean()
    sizes, groups = np.unique(copies[copies > 1], return_counts=True)
    mixed = 1 - share**sizes - (1 - share) ** sizes
    chance = np.random.default_rng(0).binomial(groups, mixed, (DRAWS, len(sizes))).sum(axis=1)
    rarer = min(np.count_nonzero(chance >= observed), np.count_nonzero(chance <= observed))
    return min(1.0, 2 * (rarer + 1) / (DRAWS + 1))
