"""How the headline attack does on some of the people, at the threshold that it uses for all."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from leakaudit.findings import Estimate
from leakaudit.stats.figures import proportion
from leakaudit.stats.roc import Roc


@dataclass(frozen=True)
class Outcomes:
    """A score and the truth for each person."""

    scores: NDArray[np.floating]
    is_member: NDArray[np.bool_]
    fpr: float

    @cached_property
    def accused(self) -> NDArray[np.bool_]:
        return self.accused_at(self.fpr)

    def accused_at(self, fpr: float) -> NDArray[np.bool_]:
        return self.scores > Roc.of(self.scores, self.is_member).threshold(fpr)

    def rates(self, among: NDArray[np.bool_]) -> list[Estimate]:
        """Return the shares of these members found, and of these non-members falsely accused."""
        sides = among & self.is_member, among & ~self.is_member
        return [
            proportion(int(self.accused[side].sum()), int(side.sum()))
            if side.any()
            else Estimate.withheld()
            for side in sides
        ]

    def roc(self, among: NDArray[np.bool_]) -> Roc:
        """With no non-members, a score that no member beats leaves every figure unresolved."""
        members, others = (self.scores[among & (self.is_member == side)] for side in (True, False))
        return Roc(members, others if len(others) else [np.inf])
