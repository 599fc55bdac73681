"""Features from the neighbours whose outputs move with a record's across the shadows.

Neighbours are found by distance, and weighted by their correlation with it across the shadows.
"""

import numpy as np
from numpy.typing import NDArray

from leakaudit.membership.attacks.base import Scores
from leakaudit.numerics.compiled import compiled
from leakaudit.shadows.signals import Signals, Trial

Floats = NDArray[np.float32]


class Companions:
    def __init__(self, signals: Signals, neighbours: NDArray[np.int32]) -> None:
        self._signals, self._neighbours = signals, neighbours
        self._pairs = np.zeros((*neighbours.shape, 2), np.float32)
        self._own = np.zeros((len(neighbours), 3), np.float32)
        for index in range(signals.rounds):
            deviations, inside = self._round(signals.rows(index))
            _add_pairs(self._pairs, neighbours, deviations, inside)
            self._own += _own_sums(deviations, inside)

    def features(self, trial: Trial) -> list[Scores]:
        """Return the neighbours' weighted deviation in the attacked models, and correlation."""
        deviations, inside = self._round(trial.held_out or slice(0))
        statistics = trial.phi_statistics
        z = np.ascontiguousarray(
            ((trial.phi - statistics.middle) / np.sqrt(statistics.variance)).T, np.float32
        )
        own = self._own - _own_sums(deviations, inside)
        # Taking a round out of the sums leaves rounding errors, which would give its members away.
        tiny = np.float32(1e-4 * self._own[:, 0].mean() + 1e-9)
        labels = self._signals.labels
        mean = _weigh(self._pairs, own, self._neighbours, labels, deviations, inside, z, tiny)
        return [mean[:, :-1].T, mean[:, -1]]

    def _round(self, rows: slice) -> tuple[Floats, Floats]:
        """Return outputs and membership as records by shadows, both centred within the round."""
        phi, inside = self._signals.phi[rows], self._signals.masks[rows].astype(np.float32)
        first, second = (np.asarray((a - a.mean(axis=0)).T, order="C") for a in (phi, inside))
        return first, second


def _own_sums(deviations: Floats, inside: Floats) -> Floats:
    factors = (deviations, deviations), (deviations, inside), (inside, inside)
    return np.column_stack([np.einsum("ns,ns->n", *pair) for pair in factors])


@compiled
def _add_pairs(
    pairs: Floats, neighbours: NDArray[np.int32], deviations: Floats, inside: Floats
) -> None:
    for i in range(len(neighbours)):
        for k in range(neighbours.shape[1]):
            for shadow in range(deviations.shape[1]):
                theirs = deviations[neighbours[i, k], shadow]
                pairs[i, k, 0] += deviations[i, shadow] * theirs
                pairs[i, k, 1] += inside[i, shadow] * theirs


@compiled
def _weigh(
    pairs: Floats,
    own: Floats,
    neighbours: NDArray[np.int32],
    labels: NDArray[np.intp],
    deviations: Floats,
    inside: Floats,
    z: Floats,
    tiny: np.float32,
) -> Floats:
    """Average the neighbours' `z` and their correlations, with the given round left out."""
    models = z.shape[1]
    means = np.zeros((len(neighbours), models + 1), np.float32)
    one = np.float32(1)
    for i in range(len(neighbours)):
        # The record's own membership is regressed out: it is the signal, not shared noise.
        gap = own[i, 1] / own[i, 2]
        squares, total = max(own[i, 0] - gap * own[i, 1], tiny), np.float32(0)
        for k in range(neighbours.shape[1]):
            j = neighbours[i, k]
            shared = pairs[i, k, 0] - gap * pairs[i, k, 1]
            for shadow in range(deviations.shape[1]):
                shared -= (deviations[i, shadow] - gap * inside[i, shadow]) * deviations[j, shadow]
            sign = one if labels[i] == labels[j] else -one
            correlation = sign * shared / np.sqrt(squares * max(own[j, 0], tiny))
            r = min(one, max(correlation, np.float32(0.03)))
            weight = r * r * r * r
            total += weight
            means[i, models] += weight * r
            for model in range(models):
                means[i, model] += weight * sign * z[j, model]
        for column in range(models + 1):
            means[i, column] /= total
    return means
