"""Every kind of audit, through its command: a pass is earned, and every view of it agrees."""

import html
import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest

from leakaudit import Report
from leakaudit.cli import main

KINDS = {
    kind: scenarios
    for path in sorted(Path(__file__).parent.glob("of_*.py"))
    for kind, scenarios in import_module(f"tests.earned.{path.stem}").KINDS.items()
}
DAMAGE = [(kind, name) for kind, scenarios in KINDS.items() for name in scenarios.damaged]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run(scenario):
        monkeypatch.chdir(tmp_path)
        command = shlex.split(scenario(monkeypatch))
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([*command, "--out", "out"])
        printed = capsys.readouterr()
        assert stopped.value.code in (0, 1, 3), printed.err
        report = Report.load("out")
        assert_views_agree(report, stopped.value.code, printed.out)
        return report

    return run


def assert_views_agree(report, exit_status, printed):
    leaks = [one for one in report.findings if one.status == "leak"]
    doubts = [one for one in report.findings if one.is_doubt]
    assert report.verdict == ("leak" if leaks else "inconclusive" if doubts else "none detected")
    assert all(one.role == "attack" and one.severity for one in leaks)
    assert report.severity in ([one.severity for one in leaks] or [None])
    assert len({(one.code, one.subject, one.title) for one in report.findings}) == len(
        report.findings
    )

    passed = report.policy.passed
    assert passed == all(one.outcome == "met" for one in report.policy.rules)
    assert passed == (exit_status == 0)
    assert not (passed and doubts)

    page = Path("out/report.html").read_text()
    first_screen = html.unescape(page.partition("<header")[2].partition("</header>")[0])
    decision = "Policy met" if passed else "Policy failed"
    assert re.findall("<h1>(.*?)</h1>", first_screen) == [decision]
    assert decision in printed
    assert report.summary.found in first_screen
    assert all(one.rule in first_screen for one in report.policy.rules)
    assert ("Hold the release" in first_screen) != passed
    assert (f"{report.severity} severity" in first_screen) == bool(leaks)


@pytest.mark.parametrize("kind", KINDS)
def test_a_planted_leak_never_passes(run, kind):
    report = run(KINDS[kind].leaking)
    assert (report.verdict, report.policy.passed, report.errors) == ("leak", False, "")


@pytest.mark.parametrize("kind", KINDS)
def test_a_clean_case_can_pass(run, kind):
    report = run(KINDS[kind].clean)
    assert (report.verdict, report.policy.passed, report.errors) == ("none detected", True, "")


@pytest.mark.parametrize(("kind", "damage"), DAMAGE)
def test_a_damaged_audit_does_not_pass(run, kind, damage):
    report = run(KINDS[kind].damaged[damage])
    assert (report.verdict, report.policy.passed) == ("inconclusive", False)
    assert report.summary.advice[1:], "It must say what to do about it."
