"""The one step from findings to a report."""

import math

import pytest

from leakaudit import Estimate, Finding, Status
from leakaudit.core.conclusion import conclude
from leakaudit.core.description import Description, Metric, Question, Tprs
from leakaudit.core.policy import Policy
from leakaudit.findings import Floor, SignificanceTest
from leakaudit.report.sections import Section, Table
from leakaudit.stats.figures import proportion

QUESTION = Question("test", "Does it leak?", "it leaks", "It doesn't.")
POWER = Finding("test.power", Status.NONE_DETECTED, "Enough", "", checks="power")
WEAKER = Finding("test.weaker", Status.INCONCLUSIVE, "Weaker", "", "Give more.", checks="attacker")


def attack(status=Status.LEAK, code="test.attack", **more):
    return Finding(code, status, "An attack", "", **{"role": "attack"} | more)


def rate(value, low, high):
    return Estimate(value, low, high, 1000, "given", Floor(0.01, 0.02))


def report(*findings, policy=None, **more):
    return conclude(QUESTION, Description(findings=list(findings), **more), policy)


def test_a_pass_needs_a_failed_attack_and_a_control_of_its_power():
    calm, noted = attack(Status.NONE_DETECTED), attack(Status.NOTED, role="note")
    assert report(calm, POWER, noted).verdict == "none detected"
    for findings in ([], [calm], [POWER], [noted, POWER], [attack(Status.NOT_APPLICABLE), POWER]):
        assert report(*findings).verdict == "inconclusive"


@pytest.mark.parametrize(
    "findings",
    [
        [attack(role="note")],
        [attack(test=SignificanceTest(0.04, 0.5))],
        [attack(test=SignificanceTest(0.001, 0.6))] * 2,
    ],
)
def test_no_audit_can_overspend_the_error_budget(findings):
    with pytest.raises(RuntimeError):
        report(*findings)


@pytest.mark.parametrize(
    ("exposure", "doubts", "severity"),
    [
        (rate(0.02, 0.015, 0.03), [], "low"),
        (rate(0.02, 0.015, 0.03), [WEAKER], "moderate"),
        (rate(0.02, 0.0, 0.2), [], "moderate"),
        (rate(0.056, 0.04, 0.08), [], "moderate"),
        (rate(0.28, 0.2, 0.35), [], "high"),
        (None, [], "high"),
    ],
)
def test_severity_follows_the_interval(exposure, doubts, severity):
    graded = report(attack(exposure=exposure), *doubts)
    assert graded.severity == severity
    assert graded.summary.advice[0].startswith("Hold") == (severity == "high")


def test_a_weaker_audit_claims_no_upper_limit():
    metrics = {"tpr": Metric("TPR", rate(0.01, 0, 0.02))}
    weaker = report(attack(Status.NONE_DETECTED), POWER, WEAKER, metrics=metrics)
    assert (weaker.verdict, weaker.lower_bounds) == ("inconclusive", True)
    assert weaker.metrics["tpr"].high == math.inf


def test_figures_about_fewer_than_ten_people_are_withheld_everywhere():
    few, canaries = proportion(7, 9), proportion(7, 9, of_people=False)
    shown = report(
        attack(estimates={"few": few}, exposure=few),
        metrics={"few": Metric("Few", few), "canaries": Metric("Canaries", canaries)},
        sections=[Section("Groups", "", Table(["Group", "Found"], [["a", few]]))],
    )
    assert shown.metrics["canaries"] == canaries
    assert shown.to_json().count("0.777") == 1


def test_each_rule_has_its_own_result():
    def outcomes(*findings, **more):
        tprs = Tprs({"LiRA": rate(0.03, 0.02, 0.04)}, ["test.attack"], **more)
        judged = report(*findings, policy=Policy(0.05, fail_on_leak=True), tprs=tprs).policy
        return [one.outcome for one in judged.rules]

    assert outcomes(attack()) == ["failed", "met"]
    assert outcomes(attack(), WEAKER) == ["failed", "unproven"]
    assert outcomes(attack(), recipe=rate(0.07, 0.06, 0.08)) == ["failed", "unproven"]
    assert outcomes(attack(code="test.rows")) == ["failed", "met", "failed"]
    assert outcomes(attack(), groups={"a": rate(0.5, 0.4, 0.6)})[2] == "failed"
    unsure = {"a": rate(0.1, 0.01, 0.3)}
    assert outcomes(attack(), groups=unsure)[2] == "met"
    assert outcomes(attack(), groups=unsure, leaking=["a"])[2] == "unproven"
