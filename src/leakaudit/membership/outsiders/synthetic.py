"""An outsider's synthetic records: random inputs, shadow data, and an unrelated data set."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from leakaudit.models import records
from leakaudit.models.variation import variation_of

Query = Callable[[Any], NDArray[np.floating]]
RANDOM_INPUTS = 1000
# As in Shokri et al., the share of fields changed halves after PATIENCE rejections.
STEPS, PATIENCE, FIRST_SHARE, LEAST_CONFIDENCE = 100, 5, 0.25, 0.5


def random_inputs(
    X: Any,
    predicted: NDArray[np.intp],
    how: str = "auto",
    count: int = RANDOM_INPUTS,
    seed: int = 0,
) -> Any:
    """Draw inputs that are nobody's record. `predicted` is the model's class for each row.

    Where columns have no bounds, each field is taken from another of the records that the model
    puts in one class. Fields from all classes at once would make the model less sure than real
    non-members do, and the threshold too low.
    """
    rng = np.random.default_rng([seed, 3])
    is_array = isinstance(X, np.ndarray) and X.dtype.kind in "biuf"
    is_binary = is_array and bool(((X == 0) | (X == 1)).all())
    is_bounded = is_binary or (is_array and (X.ndim > 2 or X.dtype == np.uint8))
    if how == "uniform" or (how == "auto" and is_bounded):
        values = records.as_dense(X).astype(np.float32)
        axis = None if is_bounded else 0
        low, high = np.nanmin(values, axis=axis), np.nanmax(values, axis=axis)
        is_whole = not (values % 1 > 0).any()
        drawn = rng.uniform(low, high + is_whole, (count, *X.shape[1:]))
        drawn = np.floor(drawn) if is_whole else drawn
        return drawn.astype(X.dtype) if is_array else records.from_dense(X, drawn)
    starts, made = rng.integers(len(predicted), size=count), []
    for label in np.unique(predicted[starts]):
        alike = variation_of(records.take(X, np.flatnonzero(predicted == label)))
        made.append(alike.mixed(records.take(X, starts[predicted[starts] == label]), 1.0, rng))
    return records.stack(*made)


def synthesize(
    ask: Query, like: Any, classes: int, count: int, seed: int = 0
) -> tuple[Any, NDArray[np.intp], int]:
    """Return up to `count` confidently classified records, their classes, and the queries used.

    Each starts as a random mix of the fields in `like`, and hill-climbs towards its own class.
    """
    rng, variation = np.random.default_rng([seed, 4]), variation_of(like)
    goal = rng.permutation(count) % classes
    current = variation.mixed(records.take(like, rng.integers(like.shape[0], size=count)), 1.0, rng)
    proposal, best = current, np.full(count, -1.0)
    share, rejections = np.full(count, FIRST_SHARE), np.zeros(count, np.intp)
    found, labels, queries = [], [], 0
    for _ in range(STEPS):
        posteriors, rows = ask(proposal), np.arange(len(goal))
        queries += len(goal)
        confidence = posteriors[rows, goal]
        better = confidence >= best
        done = better & (confidence > LEAST_CONFIDENCE) & (rng.random(len(goal)) < confidence)
        found.append(records.take(proposal, rows[done]))
        labels.append(goal[done])
        rejections = np.where(better, 0, rejections + 1)
        share = np.where(rejections % PATIENCE == PATIENCE - 1, share / 2, share)
        share = np.maximum(share, 1 / variation.fields)
        current = records.take(records.stack(current, proposal), (rows + better * len(rows))[~done])
        state = goal, np.maximum(best, confidence), share, rejections
        goal, best, share, rejections = (values[~done] for values in state)
        if done.all():
            break
        proposal = variation.mixed(current, share, rng)
    return records.stack(*found), np.concatenate(labels), queries


def unrelated_data(classes: int, seed: int) -> tuple[NDArray[np.floating], NDArray[np.intp]]:
    """Generate a task that is hard enough for a network to overfit."""
    rng, width = np.random.default_rng([seed, 5]), 300
    y = np.arange(2000) % min(classes, 30)
    centres = rng.normal(0, 0.1 * np.sqrt(np.log(y.max() + 1)), (y.max() + 1, width))
    return (centres[y] + rng.normal(size=(len(y), width))).astype(np.float32) / 2, y
