"""The options of a membership audit."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from leakaudit.core.claims import claim_problems
from leakaudit.core.model_options import ModelOptions
from leakaudit.core.options import MAX_SHADOWS, count_problems
from leakaudit.core.policy import fraction_problems
from leakaudit.errors import listing
from leakaudit.membership.attacks import ATTACKS
from leakaudit.membership.outsiders.settings import Outsider

MAX_LABEL_QUERIES = 4096
SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}


@dataclass(frozen=True, kw_only=True)
class Options(ModelOptions):
    """They mean what `audit_model` says. `mask` changes probabilities before they are given out."""

    attacks: str | Sequence[str] | None = None
    outsider: Outsider | bool | None = None
    shadows: int | None = None
    budget: float | str | None = None
    fleets: bool = True
    label_queries: int = 64
    augment: Any = None
    mask: Any = None
    claimed_epsilon: float | None = None
    member_share: float = 0.1
    knows: float = 1.0

    @property
    def asked(self) -> list[str] | None:
        names = [self.attacks] if isinstance(self.attacks, str) else self.attacks
        return None if names is None else list(names)

    @property
    def seconds(self) -> float | None:
        """The budget in seconds, or 0 if it isn't a time."""
        if self.budget is None:
            return None
        time = re.fullmatch(r"(\d+\.?\d*) ?(s|m|min|h|)", str(self.budget).strip().lower())
        return float(time[1]) * SECONDS[time[2]] if time else 0

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        names = self.asked
        if names is not None and ((unknown := set(names) - set(ATTACKS)) or not names):
            yield (
                f"There is no attack {listing(sorted(unknown) or [''])}. Choose from"
                f" {listing(ATTACKS, 30)}."
            )
        if not isinstance(self.outsider, Outsider | bool | None):
            yield "outsider must be True, or an Outsider that says what the attacker has."
        if self.shadows is not None and any(count_problems("", self.shadows, 2, MAX_SHADOWS)):
            yield (
                f"shadows is {self.shadows!r}, but each record must be inside one shadow and"
                f" outside another. Give 2 to {MAX_SHADOWS}, or leave it out."
            )
        if self.seconds == 0:
            yield f"budget is {self.budget!r}. Give a time such as '90s', '5m' or '2h'."
        yield from count_problems("label_queries", self.label_queries, 1, MAX_LABEL_QUERIES)
        yield from fraction_problems("member_share", self.member_share)
        if not (isinstance(self.knows, Real) and 0 < self.knows <= 1):
            yield f"knows is {self.knows!r}. Give a share of the pool above 0 and at most 1."
        yield from claim_problems(self.claimed_epsilon)
