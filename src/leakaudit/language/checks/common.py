"""The statistics and the form of words that the checks share."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy import special

from leakaudit.core.description import Description, Metric
from leakaudit.findings import Estimate, Finding, Floor, SignificanceTest, Status, leak_if
from leakaudit.language.ranking import FLOOR
from leakaudit.report import numbers
from leakaudit.report.contents import Untested
from leakaudit.stats.figures import mean, proportion

# A secret with this many bits of exposure is a thousand times easier to guess.
EXPOSED_BITS = 10


@dataclass(frozen=True)
class Doubt:
    """A reason why the audit can't pass, and its remedy."""

    title: str
    detail: str
    advice: str

    def finding(self, code: str, checks: Literal["attacker", "power", "data"]) -> Finding:
        status = Status.INCONCLUSIVE
        return Finding(code, status, self.title, self.detail, self.advice, checks=checks)


@dataclass(frozen=True)
class Attack:
    """What is said of an attack whatever its result. `advice` is for a leak."""

    code: str
    title: str
    threat_model: str
    advice: str

    def describe(
        self,
        summary: str,
        comparison: str,
        test: SignificanceTest,
        metrics: dict[str, Metric],
        exposure: Estimate | None,
        doubt: Doubt | None,
    ) -> Description:
        """`comparison` is what the test compared, as a sentence without its full stop."""
        leaks = test.rejects and not doubt
        detail = f"{summary} {comparison} (p {numbers.p_value(test.adjusted)})."
        finding = Finding(
            self.code,
            Status.INCONCLUSIVE if doubt else leak_if(leaks),
            doubt.title if doubt else self.title,
            f"{detail} {doubt.detail}" if doubt else detail,
            doubt.advice if doubt else self.advice * leaks,
            self.threat_model,
            {name: metric.estimate for name, metric in metrics.items()},
            role="attack",
            summary=summary * leaks,
            test=test,
            exposure=exposure,
        )
        return Description(findings=[finding], metrics=metrics)

    def not_applicable(self, why: str) -> Description:
        finding = Finding(self.code, Status.NOT_APPLICABLE, self.title, why, role="attack")
        return Description(findings=[finding], untested=[Untested(self.title, why)])


def combined_p_value(p_values: Sequence[float]) -> float:
    """Half of the error rate goes to a shift in all (Fisher), and half to the best (Bonferroni)."""
    count = len(p_values)
    fisher = special.gammaincc(count, -np.log(np.maximum(p_values, 1e-300)).sum())
    return float(min(1.0, 2 * fisher, 2 * count * min(p_values)))


def binomial_p_value(hits: int, trials: int, share: float) -> float:
    """Return the chance that at least `hits` of the trials fall on a side that has this share."""
    return float(special.bdtrc(hits - 1, trials, share)) if hits else 1.0


def mean_exposure(bits: Any, of_people: bool = True) -> Estimate:
    """Estimate the mean, with what as many unseen secrets would average as its floor."""
    count = len(bits)
    floor = Floor(FLOOR, FLOOR * float(special.gammaincinv(count, 0.95)) / count)
    estimate = mean(bits) if count > 1 else Estimate.exact(bits.sum(), 1, "number")
    return replace(estimate, low=max(0.0, estimate.numbers()[1]), floor=floor, of_people=of_people)


def share_of(hits: Any, of_people: bool = True) -> Estimate:
    return proportion(int(hits.sum()), len(hits), of_people)


def at_least(hits: Any, of_people: bool = True) -> Estimate:
    """Other prompts may draw out more, so text that comes back is never graded as a low leak."""
    return replace(share_of(hits, of_people), high=math.inf)
