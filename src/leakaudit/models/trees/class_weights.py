"""The weights that a booster gave its classes, found without knowing who its members are."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.models.boosters import library_of
from leakaudit.models.trees.boosted import Boosted, BoostedTree, Floats

WHOLE = 0.002


def class_weights(model: Any, read: Boosted, y: NDArray[Any]) -> Floats | None:
    """Return a weight for each class number, or None if the classes weren't weighted."""
    if library_of(model) == "catboost":
        given = model.get_all_params().get("class_weights")
        return None if given is None else np.array(given, float)
    if read.loss not in ("logistic", "softmax"):
        return None
    if isinstance(given := getattr(model, "class_weight", None), dict):
        return np.array([given.get(label, 1) for label in model.classes_], float)
    # The pool's shares are close to the members', and LightGBM's first tree gives those exactly.
    shares = (np.bincount(y, minlength=2) + 0.5) / len(y)
    exact = _balanced_shares(read.trees[0], shares[1] < 0.5) if read.loss == "logistic" else None
    shares = shares if exact is None else exact
    if read.lifts_rarer_class:
        return np.asarray(shares.max() / shares)
    return 1 / (len(shares) * shares) if given == "balanced" or exact is not None else None


def _balanced_shares(first: BoostedTree, second_is_rarer: bool) -> Floats | None:
    """If each class has half of the cover, only the true sizes give whole rows in each leaf."""
    if first.counts is None or first.covers is None or len(first.counts) < 4:
        return None
    rows, shares = first.counts.sum(), 2 * first.covers / first.covers.sum()
    if np.allclose(shares, 2 * first.counts / rows, rtol=1e-5):
        return None
    rarer = np.arange(1, rows / 2)[:, None]
    found = (shares[:32] - first.counts[:32] / (rows - rarer)) / (1 / rarer - 1 / (rows - rarer))
    misses = np.abs(found - found.round()).mean(axis=1) + (found < -0.5).any(axis=1)
    if misses.min() > WHOLE:
        return None
    share = rarer[misses.argmin(), 0] / rows
    return np.array([1 - share, share] if second_is_rarer else [share, 1 - share])
