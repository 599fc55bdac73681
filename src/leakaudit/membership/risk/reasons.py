"""What is unusual about each record, as the likely reason for its risk."""

import numpy as np
from numpy.typing import NDArray

from leakaudit.numerics import neighbourhoods
from leakaudit.numerics.spaces import InputSpace
from leakaudit.numerics.threads import in_threads
from leakaudit.shadows.signals import Signals

ORDINARY = "ordinary"
BLOCK, NEIGHBOURS = 512, 5
# These are multiples of the median distance to the fifth neighbour.
NEAR, FAR = 0.1, 1.5
OUTLIER_SHARE = 0.05
# A class is rare under this share of an average class's size.
RARE = 0.1
# The true label is a surprise under this probability, or this many usual errors away.
UNLIKELY, FAR_OFF = 0.2, 3


def reasons(signals: Signals, copies: NDArray[np.intp]) -> NDArray[np.str_]:
    """Return the first reason that applies to each record."""
    near, far = _isolation(signals)
    labels, is_classifier = signals.labels, signals.values is None
    sizes = np.bincount(labels)
    surprising = np.zeros(len(labels), bool)
    if signals.rounds:
        usual = signals.trial().p_statistics.mean_out
        unlikely = UNLIKELY * min(1.0, 2 * float(np.median(usual)))
        surprising = usual < (unlikely if is_classifier else 1 / (1 + FAR_OFF))
    applies = {
        "duplicate": copies > 1,
        "near-duplicate": near,
        "rare class": is_classifier & (sizes[labels] < RARE * sizes[sizes > 0].mean()),
        "outlier": far,
        "surprising label": surprising,
    }
    return np.select(list(applies.values()), list(applies), ORDINARY)


def _isolation(signals: Signals) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Mark the records that have a near-duplicate, and those that are far from all others."""
    nearest, fifth = np.zeros((2, len(signals.labels)))
    if signals.features is None or len(nearest) <= 2 * NEIGHBOURS:
        return nearest > 0, fifth > 0
    space = InputSpace(signals.features)

    def measure(rows: NDArray[np.intp]) -> None:
        distances = neighbourhoods.distances_from(space.products(rows))
        close = np.take_along_axis(distances, neighbourhoods.nearest(distances, NEIGHBOURS), axis=1)
        nearest[rows], fifth[rows] = close[:, 0], close[:, -1]

    blocks = neighbourhoods.similar_blocks(space.coordinates, BLOCK)
    list(in_threads(measure, blocks, signals.workers))
    usual = np.median(fifth)
    # In a dense region, a neighbour must be closer still to count as a near-duplicate.
    near = nearest < NEAR * np.minimum(usual, np.maximum(fifth, usual / 2))
    return near, fifth > max(FAR * usual, np.quantile(fifth, 1 - OUTLIER_SHARE))
