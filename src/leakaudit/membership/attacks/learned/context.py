"""Features from a record's neighbours.

A model's deviation from the shadows' mean is mostly smooth, and due to other records or chance.
Subtracting what the neighbours predict (kriging) leaves a residual that shows membership.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit

from leakaudit.membership.attacks.base import Scores
from leakaudit.membership.attacks.learned.companions import Companions
from leakaudit.membership.attacks.learned.own import against_shadows
from leakaudit.numerics import neighbourhoods
from leakaudit.numerics.spaces import InputSpace, LeafSpace, spread
from leakaudit.numerics.threads import in_threads
from leakaudit.shadows.moments import Moments
from leakaudit.shadows.signals import LARGEST_PHI, Signals, Trial

Floats = NDArray[np.float32]
NEIGHBOURS = 24
# How much the shadows' mean output counts in a distance, beside the input.
OUTPUT_WEIGHT = 0.4
MOST_DENSE_CELLS = 2**24


def prepare(signals: Signals) -> Callable[[Trial], list[Scores]] | None:
    records, X = len(signals.labels), signals.features
    if X is None or records <= NEIGHBOURS:
        return None
    channels = _Channels(signals)
    # These are residuals of the log-odds, then of the probabilities. Targets follow shadows.
    shadows = len(signals.phi)
    residuals = np.empty((2, shadows + len(signals.targets), records), np.float32)
    neighbours = np.empty((records, NEIGHBOURS), np.int32)
    space = _space(signals)

    def krige(rows: NDArray[np.intp]) -> None:
        place = channels.place[rows]
        distances = neighbourhoods.distances_from(space.products(rows) + place @ place.T)
        neighbours[rows] = rows[neighbourhoods.nearest(distances, NEIGHBOURS)]
        outputs = channels.outputs(rows)
        outputs -= outputs[:, :, :shadows].mean(axis=2, keepdims=True)
        left = neighbourhoods.kriging_residuals(distances, outputs.reshape(len(rows), -1))
        residuals[:, :, rows] = np.einsum(
            "nsmc,nc->smn", left.reshape(outputs.shape), channels.towards_label[rows]
        )

    blocks = neighbourhoods.similar_blocks(space.coordinates, _block_size(*X.shape))
    list(in_threads(krige, blocks, signals.workers))
    moments = [Moments(residual[:shadows], signals.masks) for residual in residuals]
    companions = Companions(signals, neighbours)

    def features(trial: Trial) -> list[Scores]:
        return companions.features(trial) + [
            feature
            for residual, sums in zip(residuals, moments, strict=True)
            for feature in against_shadows(residual[trial.rows], sums.without(trial.held_out))
        ]

    return features


def _space(signals: Signals) -> InputSpace | LeafSpace:
    """Choose the space for neighbours. For tree models it is the leaves of an auxiliary forest."""
    X = signals.features
    too_wide = sparse.issparse(X) and X.shape[0] * X.shape[1] > MOST_DENSE_CELLS
    if signals.made_of_trees and not too_wide:
        return LeafSpace(X, signals.strata, signals.workers)
    return InputSpace(X)


def _block_size(records: int, columns: int) -> int:
    """Use larger blocks for wide data, where distant records also help. The cost is quadratic."""
    return 1024 if columns <= 128 else 4096 if records <= 8192 else 2048


class _Channels:
    """Outputs in terms that mean the same for every record: one per class, or a single one.

    `towards_label` turns them back into evidence for each record's own label. `place` is the
    shadows' mean output, which reveals no membership because rounds are balanced.
    """

    def __init__(self, signals: Signals) -> None:
        self._signals, labels = signals, signals.labels
        self._target_phi = signals.trial().phi
        if signals.log_p:
            own = np.eye(signals.log_p[0].shape[1], dtype=np.float32)[labels]
            place = np.asarray(sum(map(self._bounded, signals.log_p))) / len(signals.log_p)
            others = np.exp(place) * (1 - own)
            self.towards_label = own - others / others.sum(axis=1, keepdims=True)
            place -= place.mean(axis=1, keepdims=True)
        elif labels.max() == 1:
            self.towards_label = 2 * labels.astype(np.float32)[:, None] - 1
            place = signals.phi.mean(axis=0)[:, None] * self.towards_label
        else:
            # With only the true label's output, just the records of one class are comparable.
            self.towards_label = np.ones((len(labels), 1), np.float32)
            place = np.random.default_rng(0).standard_normal((labels.max() + 1, 16))[labels]
        self.place = (place * OUTPUT_WEIGHT / spread(place)).astype(np.float32)

    def outputs(self, rows: NDArray[np.intp]) -> Floats:
        """Return an array of records by scale (logit, probability) by models by channels."""
        signals = self._signals
        if signals.log_p:
            logs = self._bounded(np.stack([log_p[rows] for log_p in signals.all_log_p], axis=1))
            return np.stack([logs, np.exp(logs)], axis=1)
        phi = np.vstack([signals.phi[:, rows], self._target_phi[:, rows]], dtype=np.float32)
        logits = phi.T[..., None] * self.towards_label[rows, None]
        return np.stack([logits, expit(logits)], axis=1)

    def _bounded(self, log_p: Floats) -> Floats:
        floor = self._signals.resolution or np.exp(-LARGEST_PHI)
        return np.asarray(np.log(np.exp(log_p) + np.float32(floor)))
