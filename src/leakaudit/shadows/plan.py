"""Which records each shadow trains on.

Shadows come in rounds. Within a round every record is IN equally often, so any number
of whole rounds is balanced, and round `r` is the same however many follow it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

STRATA = 8


def strata_of(values: NDArray[np.floating]) -> NDArray[np.intp]:
    """Bin a regression's values by quantile."""
    return np.searchsorted(np.unique(np.quantile(values, np.arange(1, STRATA) / STRATA)), values)


@dataclass(frozen=True)
class Plan:
    """Each shadow trains on `share` of the records: a quarter, half or three quarters."""

    share: float
    seed: int

    @classmethod
    def matching(cls, member_share: float, seed: int) -> "Plan":
        """Choose the plan whose shadows' training sets are nearest in size to the target's."""
        return cls(min((0.5, 0.75, 0.25), key=lambda share: abs(share - member_share)), seed)

    @property
    def round_size(self) -> int:
        return 2 if self.share == 0.5 else 4

    def identity(self) -> tuple[object, ...]:
        """Return whatever decides the masks and the seeds, for the cache's key."""
        return self.share, self.seed

    def masks(
        self, labels: NDArray[np.intp], index: int, people: NDArray[np.intp] | None = None
    ) -> NDArray[np.bool_]:
        """Return a row per shadow of round `index`, true for the records that it trains on."""
        if people is not None:
            return self.masks(labels[np.unique(people, return_index=True)[1]], index)[:, people]
        rng = np.random.default_rng([self.seed, index])
        # Stratifying by class puts rare classes in as many shadows as possible.
        order = np.lexsort((rng.random(len(labels)), labels))
        fold = np.empty(len(labels), dtype=np.intp)
        fold[order] = (np.arange(len(labels)) + rng.integers(self.round_size)) % self.round_size
        in_fold: NDArray[np.bool_] = fold == np.arange(self.round_size)[:, None]
        return ~in_fold if self.share > 0.5 else in_fold

    def seeds(self, index: int) -> list[int]:
        """Return a training seed for each shadow of round `index`."""
        rng = np.random.default_rng([self.seed, index, 1])
        return [int(seed) for seed in rng.integers(2**31 - 1, size=self.round_size)]

    @staticmethod
    def is_thin(index: int) -> bool:
        """Whether a round may use thin shadows. Only full ones can stand in for the target."""
        return index % 8 >= 2


@dataclass(frozen=True, eq=False)
class PartialPlan(Plan):
    """Every shadow trains in full on the `fixed` records, and on `share` of those in `varied`.

    `training_seeds` has one seed per shadow.
    """

    fixed: NDArray[np.bool_]
    varied: NDArray[np.intp]
    training_seeds: NDArray[np.int64]

    def identity(self) -> tuple[object, ...]:
        return *super().identity(), self.fixed, self.varied, self.training_seeds

    def seeds(self, index: int) -> list[int]:
        numbers = index * self.round_size + np.arange(self.round_size)
        return [int(seed) for seed in self.training_seeds.take(numbers, mode="wrap")]

    def masks(
        self, labels: NDArray[np.intp], index: int, people: NDArray[np.intp] | None = None
    ) -> NDArray[np.bool_]:
        masks = np.tile(self.fixed, (self.round_size, 1))
        masks[:, self.varied] = super().masks(labels[self.varied], index)
        return masks

    @staticmethod
    def is_thin(index: int) -> bool:
        return False
