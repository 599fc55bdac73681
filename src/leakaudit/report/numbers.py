"""Numbers as the page, the terminal and the summaries spell them."""

import math

import numpy as np

from leakaudit.findings import Estimate


def rounded(number: float, digits: int = 2) -> str:
    """`digits` significant digits, or more where rounding would claim a full hundred."""
    while number < 100 <= float(f"{number:.{digits}g}") and digits < 6:
        digits += 1
    return np.format_float_positional(float(f"{number:.{digits}g}"), trim="-")


def percent(rate: float, digits: int = 3) -> str:
    return f"{rounded(100 * rate, digits)}%"


def figure(number: float, metric: str) -> str:
    if metric == "auc":
        return f"{number:.3f}"
    if metric == "epsilon":
        return f"{number:.2f}"
    return f"{number:.1%}" if number >= 0.01 else percent(number, 2)


def value(estimate: Estimate, metric: str) -> str:
    return "unresolved" if estimate.value is None else figure(estimate.value, metric)


def interval(estimate: Estimate, metric: str) -> str:
    if estimate.value is None:
        return f"needs {estimate.needs:,} non-members"
    _, low, high = estimate.numbers()
    return "or more" if math.isinf(high) else f"{figure(low, metric)} to {figure(high, metric)}"


def floor(estimate: Estimate, metric: str) -> str:
    if estimate.floor is None:
        return ""
    return f"{figure(estimate.floor.mean, metric)}, up to {figure(estimate.floor.p95, metric)}"


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"= {p:.2g}"
