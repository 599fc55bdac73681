"""The geometry of a chart, for the page's SVG."""

import math
from collections.abc import Sequence

from leakaudit.report.contents import Contents, Curves
from leakaudit.report.numbers import percent, rounded
from leakaudit.report.sections import Axis, Chart, Series

SIDE = 320


class Scale:
    def __init__(self, axis: Axis, values: Sequence[float]) -> None:
        self.axis = axis
        shown = [v for v in values if math.isfinite(v) and (v > 0 or not axis.log)] or [1.0]
        low = self._position(min(shown) if axis.low is None else axis.low)
        high = self._position(max(shown) if axis.high is None else axis.high)
        self._step = max(1, math.ceil((high - low) / 7)) if axis.log else _round_step(high - low)
        self._first = math.floor(low / self._step + 1e-9)
        self._steps = max(1, math.ceil(high / self._step - 1e-9) - self._first)

    def _position(self, value: float) -> float:
        return math.log10(max(value, 1e-300)) if self.axis.log else value

    def along(self, value: float) -> float:
        """Distance from the origin."""
        share = (self._position(value) / self._step - self._first) / self._steps
        return round(SIDE * min(1.0, max(0.0, share)), 1)

    def ticks(self) -> list[tuple[float, str]]:
        positions = [(self._first + at) * self._step for at in range(self._steps + 1)]
        values = [10.0**at for at in positions] if self.axis.log else positions
        spell = percent if self.axis.unit == "rate" else rounded
        return [(self.along(value), spell(value, 4)) for value in values]


def _round_step(span: float) -> float:
    power = 10.0 ** math.floor(math.log10((span or 1) / 6))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor * 6 >= span)


class Plot:
    def __init__(self, chart: Chart) -> None:
        self.series = chart.series
        self.x = Scale(chart.x, [x for s in chart.series for x in (*s.x, *s.x_low, *s.x_high)])
        self.y = Scale(chart.y, [y for s in chart.series for y in (*s.y, *s.low, *s.high)])

    def line(self, series: Series) -> str:
        return " ".join(self._corners(series, series.y))

    def band(self, series: Series) -> str:
        return " ".join(
            self._corners(series, series.high) + self._corners(series, series.low)[::-1]
        )

    def _corners(self, series: Series, values: Sequence[float]) -> list[str]:
        xs = [self.x.along(x) for x in series.x]
        ends = [*xs[1:], *xs[-1:]]
        return [
            f"{x},{SIDE - self.y.along(value):.1f}"
            for value, start, end in zip(values, xs, ends, strict=True)
            for x in ((start, end) if series.style == "steps" else (start,))
        ]


def roc_chart(series: Sequence[Series], curves: Curves) -> Chart:
    """Draw ROCs on logarithmic axes, over the band that chance gives."""
    lowest, band = min(0.1, curves.fpr[0]), (curves.chance_low, curves.chance_high)
    return Chart(
        Axis("Non-members falsely accused (FPR)", log=True, low=lowest, high=1),
        Axis("Members found (TPR)", log=True, low=lowest, high=1),
        [*series, Series("Chance, 5th to 95th percentile", curves.fpr, [], "steps", *band)],
    )


def attacks_chart(report: Contents) -> Chart | None:
    """The lines are flat between measured points, since a slope would claim more than was seen."""
    if (curves := report.curves) is None:
        return None
    series = []
    for name, attack in report.attacks.items():
        main = name == report.headline
        title = attack.title + " (headline)" * main
        series.append(Series(title, curves.fpr, attack.tpr, "steps", main=main))
    return roc_chart(series, curves)
