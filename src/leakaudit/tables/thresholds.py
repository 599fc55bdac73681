"""The thresholds k, l and t that every class of people must meet."""

from dataclasses import dataclass, replace
from typing import Any, Self

from leakaudit.errors import InputError
from leakaudit.tables.options import choice, number, whole_number

DEFAULT_K = 5
DIVERSITIES = ("distinct", "entropy", "recursive")
# Sums of shares and of logarithms are a little off, and exactly l or t must pass.
SLACK = 1e-9


@dataclass(frozen=True)
class Thresholds:
    """`diverse` is l, and `diversity` is how it is measured."""

    k: int
    diverse: float = 1
    diversity: str = "distinct"
    c: float | None = None
    t: float | None = None

    @classmethod
    def checked(cls, k: Any, diverse: Any, diversity: str, c: Any, t: Any, sensitive: Any) -> Self:
        diversity = choice("diversity", diversity, DIVERSITIES)
        if not sensitive and (diverse is not None or t is not None):
            raise InputError("l and t are about a sensitive column. Name one with sensitive.")
        if diverse is None and diversity != "distinct":
            raise InputError(f"{diversity.capitalize()} diversity needs l. Give l as well.")
        if (diversity == "recursive") != (c is not None):
            raise InputError("c goes with diversity='recursive'. Give both or neither.")
        check = number if diversity == "entropy" else whole_number
        return cls(
            whole_number("k", DEFAULT_K if k is None else k, 1, 2**31 - 1),
            1 if diverse is None else check("l", diverse, 1),
            diversity,
            None if c is None else number("c", c, SLACK),
            None if t is None else number("t", t, 0, 1),
        )

    def for_audit(self, *, default_l: bool) -> "Thresholds":
        """Unless told otherwise, an audit counts a class with one sensitive value as a leak."""
        return replace(self, diverse=2) if default_l else self

    @property
    def asks_diversity(self) -> bool:
        return self.diverse > 1 or self.c is not None

    @property
    def recursive_l(self) -> int:
        """The l for which recursive diversity is measured."""
        return int(self.diverse) if self.c else max(2, int(self.diverse))

    @property
    def diversity_rule(self) -> str:
        with_c = f" with c = {self.c:g}" if self.c else ""
        return f"{self.diversity} l at least {self.diverse:g}{with_c}"

    def __str__(self) -> str:
        rules = [f"k at least {self.k}"]
        rules += [self.diversity_rule] if self.asks_diversity else []
        rules += [] if self.t is None else [f"t at most {self.t:g}"]
        return ", ".join(rules)
