"""Everything in `report.json`. The views read nothing else."""

import re
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from msgspec import Meta, json

from leakaudit.findings import Estimate, Finding, Severity, Status
from leakaudit.report.sections import Section

FORMAT_VERSION = 2
Direction = Literal["higher", "lower"]
RuleOutcome = Literal["met", "failed", "unproven"]


@dataclass(frozen=True)
class Summary:
    """The result in plain words.

    `metric` names a TPR that they quote, at `fpr`. `also` is what a reader should know besides.
    """

    found: str
    certainty: str
    advice: list[str]
    metric: str | None = None
    fpr: float | None = None
    also: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class RuleResult:
    """A rule is unproven if the audit shows neither that it holds nor that it is broken."""

    rule: str
    outcome: RuleOutcome
    reason: str

    @classmethod
    def of(cls, rule: str, is_met: object, reason: str) -> "RuleResult":
        return cls(rule, "met" if is_met else "failed", reason)


@dataclass(frozen=True)
class PolicyResult:
    rule: str
    passed: bool
    reason: str
    rules: list[RuleResult] = field(default_factory=list)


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


@dataclass(frozen=True)
class PrivateFile:
    """A file under `private/`. The lists say how to read a table back as it was."""

    description: str
    index: list[str] = field(default_factory=list)
    text_columns: list[str] = field(default_factory=list)
    float_columns: list[str] = field(default_factory=list)


# A report from elsewhere can't name a file outside its own folder.
FileName = Annotated[str, Meta(pattern=r"^\w[\w.-]*$")]
PART_NAME = r"^(?!private$)\w[\w-]*$"


def is_part_name(name: object) -> bool:
    return isinstance(name, str) and bool(re.fullmatch(PART_NAME, name))


@dataclass(kw_only=True, repr=False)
class Contents:
    """A report of any kind. A release's has the report of each of its audits in `parts`."""

    format_version: int = FORMAT_VERSION
    kind: str = "membership"
    question: str = ""
    verdict: Status
    severity: Severity | None = None
    lower_bounds: bool = False
    summary: Summary
    policy: PolicyResult | None = None
    headline: str | None = None
    metrics: dict[str, Estimate]
    metric_titles: dict[str, str]
    worse_when: dict[str, Direction] = field(default_factory=dict)
    recipe_metrics: dict[str, Estimate] = field(default_factory=dict)
    findings: list[Finding]
    attacks: dict[str, AttackResult] = field(default_factory=dict)
    curves: Curves | None = None
    sections: list[Section] = field(default_factory=list)
    untested: list[Untested]
    private_files: dict[FileName, PrivateFile] = field(default_factory=dict)
    provenance: dict[str, Any]
    parts: dict[Annotated[str, Meta(pattern=PART_NAME)], "Contents"] = field(default_factory=dict)

    @property
    def decision(self) -> str:
        """The one outcome on the first screen: the policy's result, or else the verdict."""
        if self.policy:
            return "Policy met" if self.policy.passed else "Policy failed"
        words = {Status.LEAK: "Leak found", Status.NONE_DETECTED: "No leak detected"}
        return words.get(self.verdict, "Inconclusive")

    @property
    def graded_verdict(self) -> str:
        return f"{self.verdict} of {self.severity} severity" if self.severity else self.verdict


def json_schema() -> str:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"} | json.schema(Contents)
    return json.format(json.encode(schema)).decode() + "\n"
