"""Beliefs about unknown rows, revised one tree at a time until they give the leaves' counts.

A belief is a distribution over each variable's bins, and the variable `v` has the bins from
`starts[v]` up to a spare one before `starts[v + 1]`. Arrays have a column for each row.
"""

import numpy as np
from numpy.typing import NDArray

from leakaudit.numerics.compiled import compiled

Ints = NDArray[np.intp]
Singles = NDArray[np.float32]
# The columns of `steps`. To go from its PARENT to a node, a row's VARIABLE must be in the bins from
# FIRST up to LAST, or else outside them. EARLIER is the last step above on that variable, or -1.
PARENT, EARLIER, VARIABLE, FIRST, LAST, IS_ELSE = range(6)
ONE = np.float32(1)
# These keep every product clear of zero and of slow subnormal numbers.
LEAST_MASS, LEAST_CHANCE, LEAST_FACTOR = np.float32(1e-6), np.float32(1e-15), np.float32(0.01)


@compiled
def survey(
    left: Ints, right: Ints, column: Ints, sizes: NDArray[np.float64], width: int
) -> tuple[NDArray[np.bool_], Ints]:
    """Sum the leaves' `sizes` into the nodes above them, and look for one-hot columns.

    For each column, return whether a path tests it twice, and the last column before it that is
    shown to vary while the other is high.
    """
    parent = np.full(len(left), -1)
    repeats, clash = np.zeros(width, np.bool_), np.full(width, -1)
    for node in range(len(left)):
        if left[node] >= 0:
            parent[left[node]] = parent[right[node]] = below = node
            while parent[below] >= 0:
                own, other = column[node], column[parent[below]]
                if own == other:
                    repeats[own] = True
                elif right[parent[below]] == below:
                    clash[max(own, other)] = max(clash[max(own, other)], min(own, other))
                below = parent[below]
    for node in range(len(left) - 1, -1, -1):
        if left[node] >= 0:
            sizes[node] = sizes[left[node]] + sizes[right[node]]
    return repeats, clash


@compiled
def steps_to_nodes(
    left: Ints, right: Ints, variable: Ints, cut: Ints, starts: Ints, is_category: NDArray[np.bool_]
) -> Ints:
    """A split sends the bins under `cut` to the left, or the category `cut` to the right."""
    steps = np.full((len(left), 6), -1)
    for node in range(len(left)):
        if left[node] < 0:
            continue
        own, earlier = variable[node], node
        while earlier >= 0 and steps[earlier, VARIABLE] != own:
            earlier = steps[earlier, PARENT]
        first, last = starts[own], starts[own] + cut[node]
        if is_category[own]:
            first, last = last, last + 1
        elif earlier >= 0:
            first = steps[earlier, LAST if steps[earlier, IS_ELSE] else FIRST]
        for child in (left[node], right[node]):
            is_else = int((child == left[node]) == is_category[own])
            for part, value in enumerate((node, earlier, own, first, max(first, last), is_else)):
                steps[child, part] = value
    return steps


@compiled
def revise(
    beliefs: Singles,
    starts: Ints,
    steps: Ints,
    leaves: Ints,
    counts: Singles,
    bounds: Ints,
    schedule: Singles,
    odds: float,
    shares: Singles,
) -> None:
    """Take a turn for each rate and forgetting in `schedule`, going round the trees.

    `bounds` divides `leaves` and their `counts` among the trees, and `odds` are those of a row's
    being in a tree's bag. Unless it is empty, `shares` gets each row's part in each leaf.
    """
    rows, under, slopes = beliefs.shape[1], np.zeros_like(beliefs), np.zeros_like(beliefs)
    paths = [_paths(leaves[bounds[t] : bounds[t + 1]], steps) for t in range(len(bounds) - 1)]
    longest = 0
    for path, _, _ in paths:
        longest = max(longest, len(path))
    chance = np.empty((longest, rows), np.float32)
    mass, slope = np.empty_like(chance), np.empty_like(chance)
    for turn in range(len(schedule)):
        tree = turn % len(paths)
        path, ends, tested = paths[tree]
        for variable in tested:
            for at in range(starts[variable], starts[variable + 1] - 1):
                for row in range(rows):
                    under[at + 1, row] = under[at, row] + beliefs[at, row]
        _descend(path, under, chance, mass)
        _assign(len(path), ends, counts[bounds[tree] :], odds, chance)
        for leaf in range(len(ends) if len(shares) else 0):
            for row in range(rows):
                shares[bounds[tree] + leaf, row] = chance[ends[leaf], row]
        _ascend(path, chance, mass, slope, slopes)
        _update(beliefs, starts, tested, slopes, schedule[turn, 0], schedule[turn, 1])


@compiled
def _paths(leaves: Ints, steps: Ints) -> tuple[Ints, Ints, Ints]:
    """Return one tree's steps to these leaves alone, the leaves among them, and their variables."""
    root = leaves[0]
    while steps[root, PARENT] >= 0:
        root = steps[root, PARENT]
    place = np.zeros(leaves[-1] + 1 - root, np.intp)
    for node in leaves:
        while node > root and not place[node - root]:
            place[node - root], node = 1, steps[node, PARENT]
    path, size = np.zeros((place.sum() + 1, 6), np.intp), 1
    for node in range(1, len(place)):
        if place[node]:
            for part in range(6):
                link = steps[root + node, part]
                path[size, part] = place[max(link - root, 0)] if part <= EARLIER else link
            place[node], size = size, size + 1
    return path, place[leaves - root], np.flatnonzero(np.bincount(path[1:, VARIABLE]))


@compiled
def _descend(path: Ints, under: Singles, chance: Singles, mass: Singles) -> None:
    """Find each row's `chance` of reaching each node, and the `mass` left to its variable."""
    chance[0], mass[0] = 1, 1
    for node in range(1, len(path)):
        parent, earlier, _, first, last, is_else = path[node]
        kept, sign = np.float32(is_else), np.float32(1 - 2 * is_else)
        for row in range(chance.shape[1]):
            inside = under[last, row] - under[first, row]
            mass[node, row] = max(kept * mass[earlier, row] + sign * inside, LEAST_MASS)
        for row in range(chance.shape[1]):
            onward = mass[node, row] / mass[earlier, row]
            chance[node, row] = max(chance[parent, row] * onward, LEAST_CHANCE)


@compiled
def _assign(nodes: int, leaves: Ints, counts: Singles, odds: float, chance: Singles) -> None:
    """Scale the chances, as Sinkhorn does, to fill each leaf while no row is used twice."""
    rows, weight = chance.shape[1], np.zeros(nodes, np.float32)
    left_out = np.full(rows, 1 / (1 + odds), np.float32)
    for _ in range(2):
        total = np.ones(rows, np.float32)
        for at, leaf in enumerate(leaves):
            offered = LEAST_MASS
            for row in range(rows):
                offered += chance[leaf, row] * left_out[row]
            weight[leaf] = scale = counts[at] / offered
            for row in range(rows):
                total[row] += scale * chance[leaf, row]
        for row in range(rows):
            left_out[row] = ONE / total[row]
    for node in range(nodes):
        scale = weight[node]
        for row in range(rows):
            chance[node, row] *= scale * left_out[row]


@compiled
def _ascend(path: Ints, chance: Singles, mass: Singles, slope: Singles, slopes: Singles) -> None:
    """Back-propagate. Summed along the bins, `slopes` is the gradient in the beliefs."""
    rows = chance.shape[1]
    slope[: len(path)] = 0
    for node in range(len(path) - 1, 0, -1):
        parent, earlier, _, first, last, is_else = path[node]
        kept, sign = np.float32(is_else), np.float32(1 - 2 * is_else)
        for row in range(rows):
            slope[node, row] += chance[node, row] / mass[node, row]
        for row in range(rows):
            chance[parent, row] += chance[node, row]
        for row in range(rows):
            slopes[first, row] += sign * slope[node, row]
        for row in range(rows):
            slopes[last, row] -= sign * slope[node, row]
        for row in range(rows if earlier else 0):
            slope[earlier, row] += kept * slope[node, row] - chance[node, row] / mass[earlier, row]


@compiled
def _update(
    beliefs: Singles, starts: Ints, tested: Ints, slopes: Singles, rate: float, forgetting: float
) -> None:
    """At a rate of 1 this is Bayes' rule. Each row then drifts a little towards the average row."""
    rows = beliefs.shape[1]
    mean, total = np.empty(rows, np.float32), np.empty(rows, np.float32)
    for variable in tested:
        first, spare = starts[variable], starts[variable + 1] - 1
        mean[:], total[:] = 0, 0
        for at in range(first, spare):
            for row in range(rows):
                slopes[at + 1, row] += slopes[at, row]
                mean[row] += slopes[at, row] * beliefs[at, row]
        for at in range(first, spare):
            usual = LEAST_MASS
            for row in range(rows):
                usual += beliefs[at, row]
            # A variable with many bins takes many turns to learn, so it is forgotten slowly.
            usual *= forgetting / np.float32(rows * (spare - first - 1) ** 2)
            for row in range(rows):
                factor = max(ONE + rate * (slopes[at, row] - mean[row]), LEAST_FACTOR)
                beliefs[at, row] = beliefs[at, row] * factor + usual
                total[row] += beliefs[at, row]
        for at in range(first, spare):
            for row in range(rows):
                beliefs[at, row] /= total[row]
        slopes[first : spare + 1] = 0


@compiled
def closest(records: Singles, guesses: Singles, limits: Singles) -> Singles:
    """Return each record's L1 distance from the nearest guess, or its limit if that is less.

    A record's missing values count for nothing.
    """
    least = limits.copy()
    for record in range(len(records)):
        for guess in range(len(guesses)):
            distance = np.float32(0)
            for column in range(records.shape[1]):
                gap = abs(records[record, column] - guesses[guess, column])
                distance += gap if gap == gap else np.float32(0)
                if column % 4 == 3 and distance >= least[record]:
                    break
            least[record] = min(least[record], distance)
    return least
