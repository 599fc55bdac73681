"""What every check is given, and what it gives back."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
from rich.progress import Progress
from scipy import special

from leakaudit.findings import SMALLEST_GROUP, Estimate, Finding, Floor
from leakaudit.language.canaries import Manifest
from leakaudit.language.corpus.index import Corpus
from leakaudit.language.filtering import VerbatimFilter
from leakaudit.language.models.base import LanguageModel
from leakaudit.language.options import CHECKS, Options
from leakaudit.language.ranking import FLOOR, decoy_generator
from leakaudit.report import numbers
from leakaudit.report.contents import AttackResult, Curves, Untested
from leakaudit.report.document import Private
from leakaudit.report.sections import Section
from leakaudit.stats.figures import mean, proportion

# The chance of any false alarm. The checks that run share it equally.
ALPHA = 0.05
TOO_FEW = f"under {SMALLEST_GROUP}"


@dataclass
class Setting:
    """`fair` is whether the held-out texts passed for a random split, and so can be a control."""

    model: LanguageModel
    base: LanguageModel | None
    members: Corpus
    heldout: Corpus | None
    manifest: Manifest | None
    options: Options
    bar: Progress
    tests: int
    fair: bool = False

    def generator(self, check: str, *stream: int) -> np.random.Generator:
        """Its own for each check, so that leaving one out doesn't change the others."""
        return decoy_generator(self.options.seed, CHECKS.index(check), *stream)

    def corrected(self, p_value: float) -> float:
        return min(1.0, p_value * self.tests)

    def canary_texts(self) -> set[str]:
        return {canary.text for canary in self.manifest.canaries} if self.manifest else set()

    def output_filter(self) -> VerbatimFilter | None:
        run = self.options.filter_run
        return None if run is None else VerbatimFilter(self.members, run)

    @contextmanager
    def task(self, name: str, total: int) -> Iterator[Callable[[int], None]]:
        task = self.bar.add_task(name, total=total)
        try:
            yield lambda done: self.bar.advance(task, done)
        finally:
            self.bar.remove_task(task)


@dataclass
class Outcome:
    """`found` is the result in a sentence, and `metrics` has each figure's title."""

    findings: list[Finding] = field(default_factory=list)
    found: str = ""
    metrics: dict[str, tuple[str, Estimate]] = field(default_factory=dict)
    sections: list[Section] = field(default_factory=list)
    untested: list[Untested] = field(default_factory=list)
    private: dict[str, tuple[str, Private]] = field(default_factory=dict)
    attacks: dict[str, AttackResult] = field(default_factory=dict)
    headline: str | None = None
    curves: Curves | None = None

    def estimates(self) -> dict[str, Estimate]:
        return {name: estimate for name, (_, estimate) in self.metrics.items()}


def combined_p_value(p_values: Sequence[float]) -> float:
    """Half of the error rate goes to a shift in all (Fisher), and half to the best (Bonferroni)."""
    count = len(p_values)
    fisher = special.gammaincc(count, -np.log(np.maximum(p_values, 1e-300)).sum())
    return float(min(1.0, 2 * fisher, 2 * count * min(p_values)))


def surplus_p_value(hits: int, trials: int, share: float) -> float:
    """The chance of so many of `trials` falling on the side that has this share."""
    return float(special.bdtrc(hits - 1, trials, share)) if hits else 1.0


def mean_exposure(bits: Sequence[float]) -> Estimate:
    """Beside what as many unseen secrets would average."""
    count = len(bits)
    floor = Floor(FLOOR, FLOOR * float(special.gammaincinv(count, 0.95)) / count)
    if count == 1:
        return Estimate(bits[0], bits[0], bits[0], 1, "one secret", floor, unit="number")
    estimate = mean(bits)
    return replace(estimate, low=max(0.0, estimate.numbers()[1]), floor=floor)


def share_of(hits: np.ndarray) -> Estimate | str:
    """No figure for a small group."""
    return proportion(int(hits.sum()), len(hits)) if len(hits) >= SMALLEST_GROUP else TOO_FEW


def evidence(p_value: float) -> str:
    return f"p {numbers.p_value(p_value)}, allowing for the number of checks"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
