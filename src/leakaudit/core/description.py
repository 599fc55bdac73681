"""What an audit has to say of its result, before any verdict."""

from collections.abc import Collection
from dataclasses import dataclass, field, fields
from typing import Any

from leakaudit.findings import Estimate, Finding
from leakaudit.report.contents import (
    AttackResult,
    Contents,
    Curves,
    Direction,
    RuleResult,
    Untested,
)
from leakaudit.report.document import Private
from leakaudit.report.sections import Section


@dataclass(frozen=True)
class Question:
    """What an audit asks.

    `whether` finishes the sentence "This audit can't tell whether ...", and `all_clear` is the
    answer when nothing is found.
    """

    kind: str
    text: str
    whether: str
    all_clear: str


@dataclass(frozen=True)
class Metric:
    """A figure with its title. `worse` is the way that it moves when a release gets riskier."""

    title: str
    estimate: Estimate
    worse: Direction | None = "higher"


@dataclass(frozen=True)
class Tprs:
    """The rates that `max_tpr` is judged by, each at the policy's FPR and under its own name.

    They speak for the findings whose codes are in `codes`. Any other leak fails the rule.
    `leaking` names the groups in which the attack beats chance.
    """

    attacks: dict[str, Estimate]
    codes: Collection[str]
    groups: dict[str, Estimate] = field(default_factory=dict)
    leaking: Collection[str] = ()
    recipe: Estimate | None = None


@dataclass(kw_only=True)
class Description:
    """Each part of an audit describes its own result, and `+=` puts the parts together.

    Attributes:
        certainty: How sure the figures are, for the first screen.
        advice: What to do, where no finding says it. It replaces the usual words for a leak that
            the policy allows.
        rules: The results of any policy rules that are particular to this audit.
        pictured: A TPR's name in `metrics` and its FPR, to draw on the first screen.
        private: For each file under private/, its description and contents.
        digests: Hashes of the inputs. They could confirm a guess, so they go under private/.
        libraries: The libraries whose versions matter, besides the usual ones.
    """

    findings: list[Finding] = field(default_factory=list)
    metrics: dict[str, Metric] = field(default_factory=dict)
    certainty: str = ""
    advice: list[str] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    untested: list[Untested] = field(default_factory=list)
    rules: list[RuleResult] = field(default_factory=list)
    tprs: Tprs | None = None
    attacks: dict[str, AttackResult] = field(default_factory=dict)
    headline: str | None = None
    curves: Curves | None = None
    pictured: tuple[str, float] | None = None
    recipe_metrics: dict[str, Estimate] = field(default_factory=dict)
    private: dict[str, tuple[str, Private]] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)
    provenance: dict[str, Any] = field(default_factory=dict)
    libraries: list[str] = field(default_factory=list)
    parts: dict[str, Contents] = field(default_factory=dict)

    def __iadd__(self, other: "Description") -> "Description":
        for name in (part.name for part in fields(self)):
            own, added = getattr(self, name), getattr(other, name)
            if isinstance(own, list | dict):
                added = own + added if isinstance(own, list) else own | added
            setattr(self, name, added or own)
        return self
