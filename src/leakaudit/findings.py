"""What audits produce: estimates, and the findings that rest on them."""

import math
from dataclasses import KW_ONLY, dataclass, field
from enum import StrEnum
from typing import Literal

# The chance that a whole verdict is a false alarm. An audit's tests share it.
ALPHA = 0.05
# The chance that one control doubts a sound audit.
CONTROL_ALPHA = 0.01
# No figure that can be passed on rests on fewer people than this.
SMALLEST_GROUP = 10

# A rate is a fraction, shown as a percentage.
Unit = Literal["rate", "count", "number"]
Severity = Literal["low", "moderate", "high"]
Role = Literal["attack", "control", "note"]


class Status(StrEnum):
    """How a finding came out. The first three are also the possible verdicts."""

    LEAK = "leak"
    NONE_DETECTED = "none detected"
    INCONCLUSIVE = "inconclusive"
    NOT_APPLICABLE = "not applicable"
    ERROR = "error"
    NOTED = "noted"


@dataclass(frozen=True)
class Floor:
    """A figure's mean and 95th percentile for a score with no signal, at the same sample sizes."""

    mean: float
    p95: float


@dataclass(frozen=True)
class Assured:
    """With 95% confidence, the attack finds at least `tpr` while it accuses at most `fpr`."""

    tpr: float
    fpr: float


@dataclass(frozen=True)
class Estimate:
    """A sampled number with its 95% interval.

    A figure that the sample can't resolve has no value, and `needs` is the number of records that
    would resolve it. `high` is infinite for a lower bound. `of_people` is false where `n` counts
    something else, such as models or canaries.
    """

    value: float | None
    low: float | None
    high: float | None
    n: int
    method: str
    floor: Floor | None = None
    needs: int | None = None
    unit: Unit = "rate"
    assured: Assured | None = None
    of_people: bool = True

    def __post_init__(self) -> None:
        # JSON has no infinity, so a lower bound's `high` comes back from a file as null.
        if self.value is not None and self.high is None:
            object.__setattr__(self, "high", math.inf)

    @classmethod
    def unresolved(cls, n: int, needs: int) -> "Estimate":
        return cls(None, None, None, n, "unresolved", needs=needs)

    @classmethod
    def withheld(cls) -> "Estimate":
        """Stand in for a figure about fewer than 10 people."""
        return cls(None, None, None, 0, "too few to show")

    @classmethod
    def exact(cls, value: float, n: int, unit: Unit = "rate", of_people: bool = True) -> "Estimate":
        """Make a figure that was counted and not sampled."""
        value = float(value)
        return cls(value, value, value, int(n), "exact", unit=unit, of_people=of_people)

    def numbers(self) -> tuple[float, float, float]:
        """Return the value and the two limits of an estimate that is known to be resolved."""
        if self.value is None or self.low is None or self.high is None:
            raise ValueError(f"This figure is unresolved: it needs {self.needs} non-members.")
        return self.value, self.low, self.high


@dataclass(frozen=True)
class SignificanceTest:
    """A test that can raise an alarm, and its `share` of the verdict's 5% of false alarms."""

    p_value: float
    share: float

    @property
    def adjusted(self) -> float:
        return min(1.0, self.p_value / self.share)

    @property
    def rejects(self) -> bool:
        return self.adjusted <= ALPHA * (1 + 1e-9)


@dataclass(frozen=True)
class Finding:
    """The outcome of one check. It holds no record's values or identifiers.

    Attributes:
        role: Only an attack can find a leak. A control can stop a pass. A note decides nothing.
        subject: What it is about, such as a column, where findings share a code.
        summary: A sentence for the report's first screen.
        test: The test behind an attack's status, unless that was counted or read outright.
        exposure: The share of people whom an attack exposes, which sets a leak's severity.
        checks: What a control shows: that the attacks suited the "attacker", that they had the
            "power" to see a leak, or that the "data" is what the user said.
    """

    code: str
    status: Status
    title: str
    detail: str
    advice: str = ""
    threat_model: str = ""
    estimates: dict[str, Estimate] = field(default_factory=dict)
    _: KW_ONLY
    role: Role = "control"
    subject: str = ""
    summary: str = ""
    test: SignificanceTest | None = None
    exposure: Estimate | None = None
    severity: Severity | None = None
    checks: Literal["attacker", "power", "data"] | None = None

    @property
    def is_doubt(self) -> bool:
        """Whether it stops a pass without being a leak."""
        return self.role != "note" and self.status in (Status.INCONCLUSIVE, Status.ERROR)


def leak_if(condition: object) -> Status:
    return Status.LEAK if condition else Status.NONE_DETECTED


def doubt_if(condition: object) -> Status:
    return Status.INCONCLUSIVE if condition else Status.NONE_DETECTED
