"""An audit's options, checked all at once."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from leakaudit.errors import InputError, listing
from leakaudit.membership.attacks import ATTACKS
from leakaudit.membership.policy import Policy

MAX_SHADOWS = 4096
SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}


@dataclass(frozen=True)
class Options:
    attacks: tuple[str, ...]
    shadows: int | None
    seconds: float | None
    fleets: bool
    policy: Policy
    member_share: float
    seed: int
    n_jobs: int


def checked_options(
    *,
    train: Any,
    attacks: str | Sequence[str] | None,
    shadows: int | None,
    budget: float | str | None,
    fleets: bool,
    max_tpr: float | None,
    at_fpr: float | None,
    fail_on_leak: bool,
    member_share: float,
    seed: int,
    n_jobs: int | None,
) -> Options:
    names = ATTACKS if attacks is None else [attacks] if isinstance(attacks, str) else attacks
    problems = []
    if (unknown := [name for name in names if name not in ATTACKS]) or not names:
        problems.append(
            f"There is no attack {listing(unknown or [''])}. Choose from {listing(ATTACKS)}."
        )
    if train is not None and not callable(train):
        problems.append(
            "train is not a function. Give train(X, y, seed) that returns a fitted model."
        )
    if shadows is not None and not (isinstance(shadows, Integral) and 2 <= shadows <= MAX_SHADOWS):
        problems.append(
            f"shadows is {shadows!r}, but each record must be inside one shadow and outside "
            f"another. Give 2 to {MAX_SHADOWS}, or leave it out to let the audit choose."
        )
    seconds = None if budget is None else _seconds(budget)
    if seconds == 0:
        problems.append(f"budget is {budget!r}. Give a time such as '90s', '5m' or '2h'.")
    rates = {"max_tpr": max_tpr, "at_fpr": at_fpr, "member_share": member_share}
    problems += [
        f"{name} is {rate!r}. Give a fraction between 0 and 1, such as 0.05 for 5%."
        for name, rate in rates.items()
        if rate is not None and not (isinstance(rate, Real) and 0 < rate < 1)
    ]
    policy = Policy(max_tpr, 0.01 if at_fpr is None else at_fpr, fail_on_leak)
    if at_fpr is not None and max_tpr is None:
        problems.append("at_fpr says where max_tpr applies. Give max_tpr too.")
    elif not problems and max_tpr is not None and max_tpr <= policy.at_fpr:
        problems.append(
            f"No model can meet max_tpr {max_tpr} at FPR {policy.at_fpr}, since guessing finds "
            "that many. Give a max_tpr above at_fpr."
        )
    if not (isinstance(seed, Integral) and seed >= 0):
        problems.append(f"seed is {seed!r}. Give a whole number from 0 up.")
    if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs != 0):
        problems.append(f"n_jobs is {n_jobs!r}. Give a number of cores, or -1 for all.")
    if problems:
        raise InputError(" ".join(problems))
    chosen = tuple(name for name in ATTACKS if name in names)
    return Options(chosen, shadows, seconds, fleets, policy, member_share, int(seed), n_jobs or -1)


def _seconds(budget: float | str) -> float:
    """0 for anything that isn't a time."""
    time = re.fullmatch(r"(\d+\.?\d*) ?(s|m|min|h|)", str(budget).strip().lower())
    return float(time[1]) * SECONDS[time[2]] if time else 0
