"""Numbers as the page, the terminal and the summaries spell them."""

import math

import numpy as np

from leakaudit.findings import Estimate, Unit


def rounded(number: float, digits: int = 2) -> str:
    """`digits` significant digits, or more where rounding would claim a full hundred."""
    while number < 100 <= float(f"{number:.{digits}g}") and digits < 6:
        digits += 1
    return np.format_float_positional(float(f"{number:.{digits}g}"), trim="-")


def percent(rate: float, digits: int = 3) -> str:
    return f"{rounded(100 * rate, digits)}%"


def figure(number: float, unit: Unit) -> str:
    if unit == "rate":
        return f"{number:.1%}" if abs(number) >= 0.01 else percent(number, 2)
    if unit == "count" or abs(number) >= 1000:
        return f"{number:,.0f}"
    return f"{number:.3f}" if abs(number) < 1 else f"{number:.2f}"


def value(estimate: Estimate) -> str:
    return estimate.method if estimate.value is None else figure(estimate.value, estimate.unit)


def interval(estimate: Estimate) -> str:
    if estimate.value is None:
        return f"needs {estimate.needs:,} non-members" if estimate.needs else ""
    number, low, high = estimate.numbers()
    # With few false accusations the FPR is what is uncertain, and the TPR's interval reaches to 0.
    if (assured := estimate.assured) and low < assured.tpr / 2 > assured.fpr:
        return f"at least {figure(assured.tpr, 'rate')} at an FPR up to {percent(assured.fpr, 2)}"
    if math.isinf(high):
        return "or more" if low == number else f"at least {figure(low, estimate.unit)}"
    return "" if low == high else f"{figure(low, estimate.unit)} to {figure(high, estimate.unit)}"


def with_interval(estimate: Estimate) -> str:
    return f"{value(estimate)} ({interval(estimate) or 'exactly'})"


def in_100(rate: float) -> str:
    return f"{rounded(100 * rate)} in 100"


def floor(estimate: Estimate) -> str:
    if (chance := estimate.floor) is None:
        return ""
    return f"{figure(chance.mean, estimate.unit)}, up to {figure(chance.p95, estimate.unit)}"


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"= {p:.2g}"
