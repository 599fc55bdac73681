"""Each record's risk, from how the shadows treat it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from leakaudit.findings import Floor
from leakaudit.shadows.signals import Signals
from leakaudit.stats.ks import ks_advantage

SAMPLE = 4096
# Below this agreement between repeated audits, a ranking is mostly noise.
RELIABLE = 0.6


@dataclass(frozen=True)
class Risk:
    """`ks` is the risk, and `order` lists the records from the riskiest.

    `reliability` is the correlation to expect with the risks from as many other shadows.
    """

    ks: NDArray[np.float64]
    order: NDArray[np.intp]
    floor: Floor
    reliability: float
    shadows: int

    @classmethod
    def of(cls, signals: Signals) -> "Risk":
        phi, masks, statistics = signals.phi, signals.masks, signals.trial().phi_statistics
        ks = ks_advantage(phi, masks)
        # Few shadows give few distinct distances, so the gap between the means breaks ties.
        gap = (statistics.mean_in - statistics.mean_out) / np.sqrt(statistics.variance)
        # Records are sorted by a hash, so the first ones are a random sample.
        phi, masks = phi[:, :SAMPLE], masks[:, :SAMPLE]
        chance = ks_advantage(phi, masks[:, np.random.default_rng(0).permutation(masks.shape[1])])
        floor = Floor(float(chance.mean()), float(np.quantile(chance, 0.95)))
        reliability = 0.0
        if signals.rounds >= 4:
            even = np.arange(len(phi)) // signals.round_size % 2 == 0
            halves = [ks_advantage(phi[rows], masks[rows]) for rows in (even, ~even)]
            # The Spearman-Brown formula extrapolates from half of the shadows to all.
            correlation = np.asarray(np.corrcoef(np.array(halves)))[0, 1]
            agreement = max(0.0, float(np.nan_to_num(correlation)))
            reliability = 2 * agreement / (1 + agreement)
        return cls(ks, np.lexsort((-gap, -ks)), floor, reliability, len(phi))

    @property
    def can_rank(self) -> bool:
        return self.reliability >= RELIABLE
