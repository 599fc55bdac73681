"""The geometry of the log-log ROC, for the page's SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from leakaudit.report.contents import Curves
from leakaudit.report.numbers import percent

SIDE = 320


@dataclass(frozen=True)
class RocPlot:
    curves: Curves

    @property
    def decades(self) -> int:
        return max(1, math.ceil(-math.log10(self.curves.fpr[0]) - 1e-9))

    def along(self, rate: float) -> float:
        """Distance from the origin. Rates below the axis, such as 0, sit on it."""
        return round(SIDE * max(0.0, 1 + math.log10(max(rate, 1e-300)) / self.decades), 1)

    def ticks(self) -> list[tuple[float, str]]:
        rates = [10.0**-power for power in range(self.decades + 1)]
        return [(self.along(rate), percent(rate)) for rate in rates]

    def line(self, tpr: Sequence[float]) -> str:
        return " ".join(self._steps(tpr))

    def band(self) -> str:
        return " ".join(
            self._steps(self.curves.chance_high) + self._steps(self.curves.chance_low)[::-1]
        )

    def _steps(self, tpr: Sequence[float]) -> list[str]:
        """Flat from each measured point to the next: a slope would claim more than was seen."""
        xs = [self.along(rate) for rate in self.curves.fpr]
        return [
            f"{x},{SIDE - self.along(rate):.1f}"
            for rate, start, end in zip(tpr, xs, [*xs[1:], xs[-1]], strict=True)
            for x in (start, end)
        ]
