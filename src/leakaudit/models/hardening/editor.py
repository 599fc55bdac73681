"""The changes that hardening makes to numbers, whichever library keeps them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import expit, logit

from leakaudit.errors import InputError, listing
from leakaudit.models import records
from leakaudit.numerics.compiled import compiled

Floats = NDArray[np.float64]
STAMP = "leakaudit-hardened"
# Beyond these, a threshold is a library's way to split off zeros or missing values.
TINY, HUGE = 1e-30, 1e30


@dataclass(frozen=True)
class Hardening:
    """What is done to a model. It is no secret, and a tree model's file records it.

    No category's name and no forest's leaf rests on under `fewest` members. `noise` is the
    deviation that is added to a forest's leaves, and to the very smallest of a booster's.
    """

    fewest: int
    noise: float

    @classmethod
    def from_stamp(cls, text: object) -> "Hardening | None":
        found = re.search(rf"{STAMP}/(\d{{1,4}})/(\d{{1,20}}\.\d{{6}}e[+-]\d\d)", str(text))
        return cls(int(found[1]), float(found[2])) if found and int(found[1]) else None

    @property
    def stamp(self) -> str:
        return f"{STAMP}/{self.fewest}/{self.noise:.6e}"

    @property
    def reach(self) -> int:
        """A threshold moves past fewer members than this."""
        return 1 if self.fewest < 5 else 2

    def deviations(self, sizes: Any) -> Floats:
        """One member moves a small leaf the most, and noise there reaches the fewest rows."""
        return np.asarray(self.noise / np.sqrt(1 + sizes))

    @property
    def draws(self) -> int:
        """The shares of this many draws from a leaf's classes deviate by about `noise` at most."""
        return max(1, round(0.25 / max(self.noise, 1e-4) ** 2))


@dataclass(frozen=True)
class Editor:
    """`X` is the members as the trees see them. Without it, only the leaves' values are changed.

    `sizes` has the Hessian sum, or else the count, that each of a booster's leaves first had.
    """

    hardening: Hardening
    rng: np.random.Generator
    X: Any = None
    sizes: Any = 0

    def noisy_leaves(self, values: Any) -> Floats:
        """For all of a booster's leaves in order, with a row for each."""
        draws = self.rng.standard_normal(np.shape(values))
        return np.asarray(values + (draws.T * self.hardening.deviations(self.sizes)).T)

    def noisy_start(self, values: Any, may_be_shares: bool = False) -> Floats:
        """A booster's starting score is the members' exact mean. A probability stays one."""
        values, widest = np.asarray(values, np.float64), np.max(self.sizes)
        draws = self.rng.normal(0, self.hardening.deviations(widest), values.shape)
        is_share = may_be_shares & (values > 0) & (values < 1)
        shares = expit(logit(np.where(is_share, values, 0.5)) + draws)
        return np.asarray(np.where(is_share, shares, values + draws))

    def resampled(self, shares: Floats) -> Floats:
        """Unlike added noise, this keeps a leaf's shares a distribution, and their mean."""
        draws = self.hardening.draws
        shares = shares / shares.sum(axis=-1, keepdims=True)
        return np.asarray(self.rng.multinomial(draws, shares) / draws)

    def rounded(self, columns: Any, thresholds: Any, precision: type, paths: Any = None) -> Floats:
        """Move each threshold to the roundest number that members near it leave room for.

        `paths` has a column of members for each threshold. Otherwise all of them count.
        """
        thresholds = np.asarray(thresholds, np.float64)
        if self.X is None or not len(thresholds):
            return np.asarray(thresholds)
        used, columns = np.unique(columns, return_inverse=True)
        X: NDArray[Any] = _numbers(self.X, used).astype(precision)
        if paths is not None:
            bounds = paths.indptr.astype(np.intp)
            rows = paths.indices.astype(np.intp)
            return _round(
                X, columns, thresholds, bounds[:-1], bounds[1:], rows, self.hardening.reach
            )
        splits, back = np.unique(np.c_[columns, thresholds], axis=0, return_inverse=True)
        starts, rows = np.zeros(len(splits), np.intp), np.arange(len(X))
        columns, thresholds = splits[:, 0].astype(np.intp), splits[:, 1].copy()
        return _round(X, columns, thresholds, starts, starts + len(X), rows, 1)[back.ravel()]


def refuse_unknown_fields(fields: Iterable[str], known: Iterable[str]) -> None:
    """A field that isn't known might count training rows, or be needed to predict."""
    if unknown := sorted(set(fields) - set(known)):
        raise InputError(
            f"The model's trees have fields that can't be hardened: {listing(unknown)}. Train it"
            " with plain trees, or serve its predictions and keep the file."
        )


def _numbers(X: Any, columns: NDArray[np.intp]) -> NDArray[Any]:
    if sparse.issparse(X) or isinstance(X, np.ndarray):
        return np.asfortranarray(records.as_dense(X[:, columns]))
    table = records.as_pandas(X)
    picked = (table.iloc[:, at] for at in columns)
    # Ordered categories are split by their codes, which are nobody's values.
    return np.array(
        [
            np.full(len(table), np.nan)
            if column.dtype == "category"
            else column.to_numpy(float, na_value=np.nan)
            for column in picked
        ]
    ).T


@compiled
def _round(
    X: NDArray[Any],
    columns: NDArray[np.intp],
    thresholds: Floats,
    starts: NDArray[np.intp],
    ends: NDArray[np.intp],
    rows: NDArray[np.intp],
    reach: int,
) -> Floats:
    rounded, nearest = thresholds.copy(), np.empty((2, 2))
    for at, threshold in enumerate(thresholds):
        # The two nearest values on each side. Those below are negated, so that near is small.
        nearest[:] = np.inf
        for row in rows[starts[at] : ends[at]]:
            side = int(X[row, columns[at]] > threshold)
            value = (2.0 * side - 1) * X[row, columns[at]]
            if value < nearest[side, 1]:
                nearest[side, 1] = max(value, nearest[side, 0])
                nearest[side, 0] = min(value, nearest[side, 0])
        if nearest.min() == np.inf or not TINY < abs(threshold) < HUGE:
            continue
        # A threshold beyond all values splits off the missing ones, and has to stay there.
        last, room = (reach - 1) * int(nearest.max() < np.inf), max(abs(threshold), 1.0)
        low = -nearest[0, last] if nearest[0, 0] < np.inf else threshold - room
        high = nearest[1, last] if nearest[1, 0] < np.inf else threshold + room
        step = 2.0 ** np.ceil(np.log2(max(abs(low), abs(high))))
        for _ in range(128):
            candidate = (np.floor(low / step) + 1) * step
            if candidate < high:
                rounded[at] = candidate
                break
            step /= 2
    return rounded
