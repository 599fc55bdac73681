"""Many convex problems of one shape, minimized side by side with L-BFGS."""

from collections import deque
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Batch = NDArray[np.float64]
MEMORY = 12


def minimize(
    objective: Callable[[Batch], tuple[Batch, Batch]],
    start: Batch,
    precondition: Callable[[Batch], Batch],
    tolerance: float,
    iterations: int = 500,
) -> Batch:
    """Each row of `start` is one problem's parameters; `objective` gives values and gradients.

    It stops when no entry of any gradient exceeds `tolerance`.
    """
    point = start
    value, gradient = objective(point)
    history: deque[tuple[Batch, Batch, Batch]] = deque(maxlen=MEMORY)
    for _ in range(iterations):
        unfinished = np.abs(gradient).max(axis=1, keepdims=True) > tolerance
        if not unfinished.any():
            break
        step = -_newton_step(gradient, history, precondition) * unfinished
        for _ in range(30):
            new_value, new_gradient = objective(point + step)
            armijo_bound = value + 1e-4 * np.vecdot(gradient, step) + 1e-13 * np.abs(value)
            if not (too_far := ~(new_value <= armijo_bound)).any():
                break
            step[too_far] *= 0.3
        change = new_gradient - gradient
        history.append((step, change, _ratio(1.0, _dot(step, change))))
        point, value, gradient = point + step, new_value, new_gradient
    return point


def _newton_step(
    gradient: Batch,
    history: deque[tuple[Batch, Batch, Batch]],
    precondition: Callable[[Batch], Batch],
) -> Batch:
    direction, alphas = gradient.copy(), []
    for step, change, inverse in reversed(history):
        alphas.append(inverse * _dot(step, direction))
        direction -= alphas[-1] * change
    direction = precondition(direction)
    if history:
        step, change, _ = history[-1]
        direction *= _ratio(_dot(step, change), _dot(change, precondition(change)))
    for (step, change, inverse), alpha in zip(history, reversed(alphas), strict=True):
        direction += (alpha - inverse * _dot(change, direction)) * step
    return direction


def _dot(left: Batch, right: Batch) -> Batch:
    return np.asarray(np.vecdot(left, right))[:, None]


def _ratio(top: Batch | float, bottom: Batch) -> Batch:
    """Divide, giving 0 for a problem that has finished and so took no step."""
    return np.asarray(np.divide(top, bottom, out=np.zeros_like(bottom), where=bottom > 0))
