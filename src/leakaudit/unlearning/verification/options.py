"""The options of an unlearning audit, and how its tests share the error budget."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

from leakaudit.core.model_options import ModelOptions
from leakaudit.core.options import MAX_SHADOWS, count_problems

# Each of the three tests of erasure has the first share, and the search of the file the second.
TEST_SHARE, FILE_SHARE = 0.32, 0.04
# The top rank among this many retrained models is significant, even with one held out.
FEWEST_RETRAINED = 64
REPLICAS = 16


@dataclass(frozen=True, kw_only=True)
class Options(ModelOptions):
    """They mean what `audit_unlearning` says."""

    unlearn: Any
    shadows: int
    retrained: int
    tolerance: float
    before_released: bool
    fleets: bool

    def problems(self) -> Iterator[str]:
        yield from super().problems()
        yield from count_problems("shadows", self.shadows, 8, MAX_SHADOWS)
        yield from count_problems("retrained", self.retrained, 60, MAX_SHADOWS)
        if not (isinstance(self.tolerance, Real) and 0 <= self.tolerance <= 0.5):
            yield f"tolerance is {self.tolerance!r}. Give a fraction from 0 to 0.5."
