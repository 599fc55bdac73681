"""Everything in `report.json`. The views read nothing else."""

from dataclasses import dataclass, field
from typing import Any

from leakaudit.findings import Estimate, Finding, Status

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Summary:
    """The result in plain words. `metric` names the figure that they quote."""

    found: str
    certainty: str
    advice: list[str]
    metric: str | None = None
    fpr: float | None = None


@dataclass(frozen=True)
class PolicyResult:
    rule: str
    passed: bool
    reason: str


@dataclass(frozen=True)
class AttackResult:
    """`p_value` allows for the number of attacks run. `tpr` is read at `Curves.fpr`."""

    title: str
    description: str
    p_value: float
    metrics: dict[str, Estimate]
    tpr: list[float]


@dataclass(frozen=True)
class Curves:
    """The FPRs at which ROCs are drawn, and the band that holds 90% of chance results."""

    fpr: list[float]
    chance_low: list[float]
    chance_high: list[float]


@dataclass(frozen=True)
class Untested:
    what: str
    why: str


@dataclass(kw_only=True, repr=False)
class Contents:
    format_version: int = FORMAT_VERSION
    verdict: Status
    summary: Summary
    policy: PolicyResult | None = None
    headline: str | None = None
    metrics: dict[str, Estimate]
    metric_titles: dict[str, str]
    recipe_metrics: dict[str, Estimate] = field(default_factory=dict)
    findings: list[Finding]
    attacks: dict[str, AttackResult] = field(default_factory=dict)
    curves: Curves | None = None
    untested: list[Untested]
    provenance: dict[str, Any]
