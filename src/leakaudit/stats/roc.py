"""The empirical ROC. Tied scores are one step, with no interpolation and no convex hull."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray


def allowed_false_positives(fpr: ArrayLike, nonmembers: int) -> NDArray[np.intp]:
    # The slack keeps 0.001 * 1000 from rounding down to zero.
    return np.asarray(np.floor(np.asarray(fpr) * nonmembers + 1e-9), dtype=np.intp)


class Roc:
    """The sorted scores of both sets. A higher score means that membership is more likely."""

    def __init__(self, members: ArrayLike, nonmembers: ArrayLike) -> None:
        self.members = np.sort(members)
        self.nonmembers = np.sort(nonmembers)
        self.n_members, self.n_nonmembers = len(self.members), len(self.nonmembers)
        if np.isnan(self.members[-1]) or np.isnan(self.nonmembers[-1]):
            raise ValueError("Scores must not be NaN.")

    @classmethod
    def of(cls, scores: NDArray[np.floating], is_member: NDArray[np.bool_]) -> "Roc":
        return cls(scores[is_member], scores[~is_member])

    def mirrored(self) -> "Roc":
        """Return the ROC for detecting non-members by their low scores."""
        return Roc(-self.nonmembers[::-1], -self.members[::-1])

    def hits(self, false_positives: ArrayLike) -> NDArray[np.intp]:
        """Count the true positives at the lowest threshold with at most `false_positives`."""
        allowed = np.asarray(false_positives)
        threshold = self.nonmembers[::-1][np.clip(allowed, 0, self.n_nonmembers - 1)]
        found = self.n_members - np.searchsorted(self.members, threshold, side="right")
        found = np.where(allowed >= self.n_nonmembers, self.n_members, found)
        return np.where(allowed < 0, 0, found)

    def threshold(self, fpr: float) -> float:
        """Return the score above which a record is called a member. `fpr` must be under 1."""
        return float(self.nonmembers[::-1][allowed_false_positives(fpr, self.n_nonmembers)])

    def tpr(self, fpr: ArrayLike) -> NDArray[np.float64]:
        return self.hits(allowed_false_positives(fpr, self.n_nonmembers)) / self.n_members

    def top(self, count: ArrayLike) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Count the members, and all records, in the `count` highest scores and their ties."""
        threshold = self._descending[np.minimum(count, len(self._descending)) - 1]
        members = self.n_members - np.searchsorted(self.members, threshold)
        return members, members + self.n_nonmembers - np.searchsorted(self.nonmembers, threshold)

    @cached_property
    def _descending(self) -> NDArray[np.floating]:
        return np.sort(np.concatenate([self.members, self.nonmembers]))[::-1]

    @cached_property
    def _nonmembers_below(self) -> NDArray[np.intp]:
        return np.searchsorted(self.nonmembers, self.members)

    @cached_property
    def placements(self) -> NDArray[np.float64]:
        """For each member, the share of non-members it outscores. A tie counts half."""
        through = np.searchsorted(self.nonmembers, self.members, side="right")
        return (self._nonmembers_below + through) / (2 * self.n_nonmembers)

    def auc(self) -> float:
        return float(self.placements.mean())

    def advantage(self) -> float:
        """Return the largest TPR minus FPR at any threshold."""
        # Among tied members only the first has an exact count, and it gives the maximum.
        missed = np.arange(self.n_members) / self.n_members
        return float((self._nonmembers_below / self.n_nonmembers - missed).max())
