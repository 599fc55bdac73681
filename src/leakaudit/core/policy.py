"""The rules that a release must meet. A rule is met only on evidence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Real

from leakaudit.core.description import Tprs
from leakaudit.findings import Finding, Status
from leakaudit.report.contents import RuleOutcome, RuleResult
from leakaudit.report.numbers import percent, with_interval

NO_LEAK = "There must be no leak"


def fraction_problems(name: str, rate: object) -> Iterator[str]:
    if rate is not None and not (isinstance(rate, Real) and 0 < float(rate) < 1):
        yield f"{name} is {rate!r}. Give a fraction between 0 and 1, such as 0.05 for 5%."


@dataclass(frozen=True)
class Policy:
    max_tpr: float | None = None
    at_fpr: float | None = None
    fail_on_leak: bool = False

    @property
    def fpr(self) -> float:
        return 0.01 if self.at_fpr is None else self.at_fpr

    def problems(self) -> Iterator[str]:
        bad = [
            *fraction_problems("max_tpr", self.max_tpr),
            *fraction_problems("at_fpr", self.at_fpr),
        ]
        yield from bad
        if self.at_fpr is not None and self.max_tpr is None:
            yield "at_fpr says where max_tpr applies. Give max_tpr too."
        elif not bad and self.max_tpr is not None and self.max_tpr <= self.fpr:
            yield (
                f"No model can meet max_tpr {self.max_tpr} at FPR {self.fpr}, since guessing finds"
                " that many. Give a max_tpr above at_fpr."
            )

    def rules(self, findings: Sequence[Finding], tprs: Tprs | None) -> Iterator[RuleResult]:
        """Judge each rule by the figures alone. The conclusion then weighs any doubts."""
        leaks = [finding for finding in findings if finding.status == Status.LEAK]
        if self.fail_on_leak:
            yield RuleResult.of(NO_LEAK, not leaks, "A leak was found." * bool(leaks))
        if (limit := self.max_tpr) is None:
            return
        rule = f"TPR at most {percent(limit)} at {percent(self.fpr)} FPR"
        yield RuleResult(rule, *_of_everyone(limit, tprs))
        if tprs and tprs.groups:
            yield RuleResult("No class or group over that", *_of_groups(limit, self.fpr, tprs))
        if others := [leak.title for leak in leaks if not tprs or leak.code not in tprs.codes]:
            yield RuleResult.of(
                "No leak that a TPR doesn't measure", False, ". ".join(others) + "."
            )


def _of_everyone(limit: float, tprs: Tprs | None) -> tuple[RuleOutcome, str]:
    if tprs is None:
        return "unproven", "No attack could be measured."
    if needs := next(iter(tprs.attacks.values())).needs:
        return "unproven", f"Measuring at that FPR takes at least {needs:,} non-members."
    # Passing needs every attack's upper limit to hold, so no correction is due.
    name, rate = max(tprs.attacks.items(), key=lambda item: item[1].numbers())
    highest = max(one.numbers()[2] for one in tprs.attacks.values())
    reason = (
        f"The strongest attack, {name}, identifies {percent(rate.numbers()[0], 2)} of the members."
    )
    if rate.numbers()[0] > limit:
        return "failed", reason
    if highest > limit:
        return "unproven", f"{reason} It could be {percent(highest)}; more records would tell."
    if tprs.recipe and (tprs.recipe.low or 0) > limit:
        return "unproven", f"{reason} But in models like it, that is {with_interval(tprs.recipe)}."
    return "met", reason


def _of_groups(limit: float, fpr: float, tprs: Tprs) -> tuple[RuleOutcome, str]:
    """Among many small groups, chance puts some over the limit, so that alone decides nothing."""

    def outcome(name: str) -> RuleOutcome:
        rate = tprs.groups[name]
        # An attacker can lower the assured FPR by accusing only a random share of those flagged.
        thinned = rate.assured.tpr * min(1, fpr / rate.assured.fpr) if rate.assured else 0
        if max(rate.low or 0, thinned) > limit:
            return "failed"
        is_over = rate.value is None or rate.value > limit
        return "unproven" if is_over and name in tprs.leaking else "met"

    order = "met", "unproven", "failed"
    worst = max(tprs.groups, key=lambda g: (order.index(outcome(g)), tprs.groups[g].low or 0))
    if outcome(worst) == "met":
        return "met", ""
    return outcome(worst), f"In {worst}, it is {with_interval(tprs.groups[worst])}."
