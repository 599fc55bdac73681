"""The log-odds of unknowns that are 0 or 1, given noisy counts of them in small cells.

Counts of a few are far from Gaussian, so their exact likelihoods are sampled from.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from leakaudit.numerics.compiled import compiled

Floats = NDArray[np.float64]
# Each chain cools for the first half of its sweeps, and is averaged over the second.
CHAINS, SWEEPS = 4, 40


@dataclass(frozen=True)
class Cells:
    """`record` and `cell` list who is in which.

    `log_likelihood` takes cells and numbers of ones in them, as two arrays.
    """

    record: NDArray[np.intp]
    cell: NDArray[np.intp]
    log_likelihood: Callable[[NDArray[np.intp], NDArray[np.intp]], Floats]


def sample(families: Sequence[Cells], prior: Floats) -> Floats:
    steps, records, starts, start = [], [], [], 0
    for family in families:
        sizes = np.bincount(family.cell)
        firsts = np.cumsum(sizes) - sizes
        cell = np.repeat(np.arange(len(sizes)), sizes)
        ones = np.arange(len(cell)) - firsts[cell]
        step = family.log_likelihood(cell, ones + 1) - family.log_likelihood(cell, ones)
        steps.append(step.astype(np.float32))
        records.append(family.record.astype(np.int32))
        starts.append((start + firsts[family.cell]).astype(np.int32))
        start += len(cell)
    # A cell is known by where its steps start.
    used, cells = np.unique(np.concatenate(starts), return_inverse=True)
    graph = sparse.csr_array(
        (np.ones(len(cells), bool), (np.concatenate(records), cells)), (len(prior), len(used))
    )
    bounds, own_cells = graph.indptr.astype(np.intp), graph.indices.astype(np.uint32)
    table, rng, sums = np.concatenate(steps), np.random.default_rng(0), np.zeros((len(prior), 2))
    for _ in range(CHAINS):
        state, places = np.zeros(len(prior), np.uint8), used.astype(np.uint32)
        for sweep in range(SWEEPS):
            coldness = min(1.0, (2 * (sweep + 1) / SWEEPS) ** 2)
            kept = sums if 2 * sweep >= SWEEPS else np.zeros_like(sums)
            luck = rng.logistic(size=len(prior))
            _sweep(bounds, own_cells, table, places, state, prior, luck, coldness, kept)
    return np.asarray(np.log(sums[:, 0] / sums[:, 1]))


@compiled
def _sweep(
    bounds: NDArray[np.intp],
    cells: NDArray[np.uint32],
    table: NDArray[np.float32],
    places: NDArray[np.uint32],
    state: NDArray[np.uint8],
    prior: Floats,
    luck: Floats,
    coldness: float,
    sums: Floats,
) -> None:
    """Draw each unknown afresh. `places` holds each cell's start in `table` plus its ones."""
    for record in range(len(state)):
        own, was, evidence = (
            cells[bounds[record] : bounds[record + 1]],
            state[record],
            np.float32(0),
        )
        for cell in own:
            evidence += table[np.uint32(places[cell] - was)]
        log_odds = min(80.0, max(-80.0, coldness * (prior[record] + evidence)))
        odds = np.exp(log_odds)
        sums[record, 0] += odds / (1 + odds)
        sums[record, 1] += 1 / (1 + odds)
        if (log_odds > luck[record]) != was:
            state[record] = 1 - was
            for cell in own:
                places[cell] += 1 - 2 * np.int32(was)
