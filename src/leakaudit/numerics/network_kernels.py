"""The compiled loops behind `Network`."""

import numpy as np
from numpy.typing import NDArray

from leakaudit.numerics.compiled import compiled

Floats = NDArray[np.float32]
Columns = NDArray[np.int32]
Integers = NDArray[np.int64]

RELU, TANH, LOGISTIC = 1, 2, 3
ZERO, ONE = np.float32(0), np.float32(1)
# Smaller values become 0: arithmetic on subnormal floats is a hundred times slower.
TINY = np.float32(1e-15)
PREDICTION_BATCH = 256


@compiled
def _block(flat: Floats, start: int, rows: int, columns: int) -> Floats:
    return flat[start : start + rows * columns].reshape(rows, columns)


@compiled
def _activate(values: Floats, activation: int) -> None:
    if activation == RELU:
        for i in range(len(values)):
            values[i] = max(values[i], ZERO)
    elif activation == TANH:
        for i in range(len(values)):
            values[i] = _tanh(values[i])
    elif activation == LOGISTIC:
        half = np.float32(0.5)
        for i in range(len(values)):
            values[i] = half + half * _tanh(half * values[i])


@compiled
def _tanh(x: np.float32) -> np.float32:
    """Lambert's continued fraction at x / 2, then doubled. Unlike libm's, it vectorizes."""
    f = np.float32
    h = min(max(x, f(-9)), f(9)) * f(0.5)
    s = h * h
    t = h * (f(135135) + s * (f(17325) + s * (f(378) + s)))
    t /= f(135135) + s * (f(62370) + s * (f(3150) + s * f(28)))
    return (t + t) / (ONE + t * t)


@compiled
def _through_activation(delta: Floats, values: Floats, activation: int) -> None:
    if activation == RELU:
        for i in range(len(delta)):
            delta[i] = delta[i] if values[i] > 0 else ZERO
    elif activation == TANH:
        for i in range(len(delta)):
            delta[i] *= ONE - values[i] * values[i]
    elif activation == LOGISTIC:
        for i in range(len(delta)):
            delta[i] *= values[i] * (ONE - values[i])


@compiled
def _forward(
    values: Floats, columns: Columns, starts: Integers, rows: Integers,
    sizes: Integers, activation: int, weights: Floats, units: Floats,
) -> int:  # fmt: skip
    """Fills `units` with each layer's values in turn, and returns where the logits start."""
    n, at, weights_at = len(rows), 0, 0
    for layer in range(len(sizes) - 1):
        width, outputs = sizes[layer], sizes[layer + 1]
        matrix = _block(weights, weights_at, width + 1, outputs)
        before, after = _block(units, at, n, width), _block(units, at + n * width, n, outputs)
        if layer == 0 and len(starts):
            for i in range(n):
                for k in range(outputs):
                    after[i, k] = 0
                for entry in range(starts[rows[i]], starts[rows[i] + 1]):
                    value, j = values[entry], np.uint32(columns[entry])
                    for k in range(outputs):
                        after[i, k] += value * matrix[j, k]
        else:
            if layer == 0:
                for i in range(n):
                    row = values[rows[i] * width :]
                    for k in range(width):
                        before[i, k] = row[k]
            np.dot(before, matrix[:width], after)
        for i in range(n):
            for k in range(outputs):
                after[i, k] += matrix[width, k]
        at, weights_at = at + n * width, weights_at + matrix.size
        if layer < len(sizes) - 2:
            _activate(units[at : at + n * outputs], activation)
    return at


@compiled
def _output_error(logits: Floats, y: Integers, rows: Integers, delta: Floats) -> float:
    """Sets `delta` to probability minus label, and returns the summed cross-entropy."""
    loss, classes = 0.0, logits.shape[1]
    for i in range(len(rows)):
        label = y[rows[i]]
        if classes == 1:
            sign = np.float32(2 * label - 1)
            odds = np.exp(min(-sign * logits[i, 0], np.float32(30)))
            delta[i, 0] = -sign * odds / (ONE + odds) if odds > TINY else ZERO
            loss += np.log(ONE + odds)
            continue
        top, total = logits[i, 0], ZERO
        for k in range(classes):
            top = max(top, logits[i, k])
        for k in range(classes):
            delta[i, k] = np.exp(max(logits[i, k] - top, np.float32(-30)))
            total += delta[i, k]
        for k in range(classes):
            delta[i, k] /= total
        loss -= np.log(delta[i, label])
        delta[i, label] -= ONE
    return loss


@compiled
def _update(
    weights: Floats, gradient: Floats, first: Floats, second: Floats,
    scale: float, l2: float, rate: float, settings: NDArray[np.float64],
) -> float:  # fmt: skip
    """An Adam step that also clears the gradient and returns the old weights' squared norm."""
    f = np.float32
    beta_1, beta_2, epsilon = f(settings[1]), f(settings[2]), f(settings[3])
    rest_1, rest_2 = f(1 - settings[1]), f(1 - settings[2])
    norm = ZERO
    for i in range(len(weights)):
        w = weights[i]
        g = (gradient[i] + f(l2) * w) * f(scale)
        g = g if abs(g) > TINY else TINY
        gradient[i] = 0
        first[i] = beta_1 * first[i] + rest_1 * g
        second[i] = beta_2 * second[i] + rest_2 * g * g
        weights[i] = w - f(rate) * first[i] / (np.sqrt(second[i]) + epsilon)
        norm += w * w
    return float(norm)


@compiled
def epoch(
    values: Floats, columns: Columns, starts: Integers, y: Integers, order: Integers, batch: int,
    sizes: Integers, activation: int, weights: Floats, moments: Floats, steps: int,
    settings: NDArray[np.float64],
) -> float:  # fmt: skip
    units = np.empty(batch * sizes.sum(), np.float32)
    deltas = np.empty(len(units), np.float32)
    gradient = np.zeros(len(weights), np.float32)
    loss = 0.0
    for first_row in range(0, len(order), batch):
        rows = order[first_row : first_row + batch]
        n, steps = len(rows), steps + 1
        rate = settings[0] * np.sqrt(1 - settings[2] ** steps) / (1 - settings[1] ** steps)
        at = _forward(values, columns, starts, rows, sizes, activation, weights, units)
        classes = sizes[-1]
        loss += _output_error(
            _block(units, at, n, classes), y, rows, _block(deltas, at, n, classes)
        )
        end = len(weights)
        for layer in range(len(sizes) - 2, -1, -1):
            width, outputs = sizes[layer], sizes[layer + 1]
            delta, bias = _block(deltas, at, n, outputs), end - outputs
            at, start = at - n * width, bias - width * outputs
            change = _block(gradient, start, width + 1, outputs)
            for i in range(n):
                for k in range(outputs):
                    change[width, k] += delta[i, k]
            if layer == 0 and len(starts):
                for i in range(n):
                    for entry in range(starts[rows[i]], starts[rows[i] + 1]):
                        value, j = values[entry], np.uint32(columns[entry])
                        for k in range(outputs):
                            change[j, k] += value * delta[i, k]
            else:
                np.dot(_block(units, at, n, width).T, delta, change[:width])
            if layer > 0:
                np.dot(
                    delta, _block(weights, start, width, outputs).T, _block(deltas, at, n, width)
                )
                stop = at + n * width
                _through_activation(deltas[at:stop], units[at:stop], activation)
            for a, b, l2 in ((start, bias, settings[4]), (bias, end, 0.0)):
                first, second = moments[0][a:b], moments[1][a:b]
                norm = _update(
                    weights[a:b], gradient[a:b], first, second, 1 / n, l2, rate, settings
                )
                loss += 0.5 * l2 * norm
            end = start
    return loss / len(order)


@compiled
def logits(
    values: Floats, columns: Columns, starts: Integers, count: int,
    sizes: Integers, activation: int, weights: Floats,
) -> Floats:  # fmt: skip
    classes = sizes[-1]
    result = np.empty(count * classes, np.float32)
    units = np.empty(PREDICTION_BATCH * sizes.sum(), np.float32)
    for first_row in range(0, count, PREDICTION_BATCH):
        rows = np.arange(first_row, min(count, first_row + PREDICTION_BATCH))
        at = _forward(values, columns, starts, rows, sizes, activation, weights, units)
        for i in range(len(rows) * classes):
            result[first_row * classes + i] = units[at + i]
    return result.reshape(count, classes)
