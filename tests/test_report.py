import copy
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from sklearn.linear_model import LogisticRegression

from leakaudit import InputError, Report, audit_model, combine_reports, diff_reports
from tests.synthetic import halves, people, people_pipeline, records, split


def strict_json(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


def test_a_saved_report_opens_whole(leaky_report, tmp_path):
    leaky_report.save(tmp_path)
    saved = strict_json((tmp_path / "report.json").read_text())
    assert (saved["format_version"], saved["verdict"]) == (2, "leak")
    assert saved["metrics"]["epsilon"]["high"] is None
    assert saved["metrics"]["auc"]["low"] == leaky_report.metrics["auc"].low
    loaded = Report.load(tmp_path)
    assert loaded == leaky_report
    assert loaded.scores.equals(leaky_report.scores)
    assert loaded.to_html() == (tmp_path / "report.html").read_text()


def holds(whole, saved):
    """Whether all that was saved is still there. A later release may add keys."""
    if isinstance(saved, dict):
        return all(holds(whole[key], value) for key, value in saved.items())
    if isinstance(saved, list):
        return len(whole) == len(saved) and all(map(holds, whole, saved))
    return whole == saved


@pytest.mark.parametrize("name", ["report-format-1.json", "report-format-1-release.json"])
def test_a_report_of_format_1_opens_whole(name):
    file = Path(__file__).parent / "saved" / name
    report = Report.load(file)
    assert holds(json.loads(report.to_json()), json.loads(file.read_text()))
    assert report.scores.empty
    assert "Leak found" in report.to_html()


def test_a_report_of_format_2_opens_whole():
    file = Path(__file__).parent / "saved" / "report-format-2.json"
    assert json.loads(Report.load(file).to_json()) == json.loads(file.read_text())


def test_a_report_of_format_1_gets_roles_and_rules():
    release = Report.load(Path(__file__).parent / "saved" / "report-format-1-release.json")
    roles = {one.code: one.role for part in release.parts.values() for one in part.findings}
    assert (roles["attribute.member_gap"], roles["attribute.split"]) == ("attack", "control")
    assert roles["attribute.published_score"] == "note"
    assert combine_reports(release.parts).verdict == release.verdict
    assert not diff_reports(release, release)["worse"].any()


def test_figures_attacks_and_findings_as_frames(leaky_report):
    auc = leaky_report.metrics["auc"]
    assert leaky_report.metrics_frame.loc["auc", ["low", "floor_p95", "title"]].tolist() == [
        *(auc.low, auc.floor.p95, "AUC")
    ]
    assert leaky_report.attacks_frame.loc[(leaky_report.headline, "auc"), "value"] == auc.value
    assert leaky_report.findings_frame.loc[0, ["code", "role", "severity"]].tolist() == [
        *("membership.inference", "attack", "high")
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"format_version": 99}', "newer"), ("{}", "Can't open"), ("[", "Can't open")],
)
def test_other_files_are_refused(tmp_path, text, message):
    (tmp_path / "report.json").write_text(text)
    with pytest.raises(InputError, match=message):
        Report.load(tmp_path)


def test_nothing_from_the_records_leaves_private(tmp_path):
    X, y = people(400)
    X = X.assign(postcode=X["postcode"] + "MARKER", age=X["age"] + 7654300).set_axis(
        [f"MARKER{row}" for row in range(400)]
    )
    members, nonmembers = halves(X, y + "MARKER")
    model = people_pipeline()
    model[0].transformers[1][1].set_params(
        categories=[["Côte d'Ivoire", "FR", "NA", float("nan")], sorted(set(X["postcode"]))]
    )
    audit_model(model.fit(*members), members, nonmembers, cache=tmp_path / "private").save(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "private",
        "report.html",
        "report.json",
    ]
    for name in ("report.html", "report.json"):
        assert not re.search("MARKER|76543|Ivoire", (tmp_path / name).read_text())
    assert all(
        path.stat().st_mode & 0o077 == 0
        for path in [tmp_path / "private", *tmp_path.glob("private/**/*")]
    )


def test_text_stays_text(leaky_report):
    report = copy.copy(leaky_report)
    report.provenance = {"model": "<script>alert(1)</script>"}
    report.summary = replace(report.summary, found='"><img src=x>')
    assert not re.search("<script|<img", report.to_html())
    assert report._repr_html_().count("<") == 2


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def reports(leaky, leaky_report):
    model = LogisticRegression().fit(*records(500, seed=5))
    return {
        "Leak found": leaky_report,
        "No leak detected": audit_model(model, *split(1000)),
        "Policy met": audit_model(model, *split(1000), max_tpr=0.1, fail_on_leak=True),
        "Policy failed": audit_model(*leaky, max_tpr=0.1, access="scores"),
        "Inconclusive": audit_model(model, *split(60)),
    }


@pytest.mark.parametrize(
    "heading", ["Leak found", "No leak detected", "Inconclusive", "Policy met", "Policy failed"]
)
@pytest.mark.parametrize(("width", "height"), [(1280, 720), (360, 740)])
def test_the_page_in_a_browser(browser, reports, tmp_path, heading, width, height):
    report = reports[heading]
    assert not re.search(r"\b(anonymous|compliant)\b|\bprivate\b(?!/)", report.to_html())
    page, requests = browser.new_page(viewport={"width": width, "height": height}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.save(tmp_path).as_uri())
    assert len(requests) == 1
    assert page.inner_text("h1") == heading
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    first_step = page.locator("header .advice li").first.bounding_box()
    assert first_step["y"] + first_step["height"] <= height
    assert (
        page.locator(".roc polyline").count()
        == page.locator(".attacks tbody tr").count()
        == len(report.attacks)
    )
    assert page.locator(".roc polygon").bounding_box()["height"] > 100
    assert 2 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 5
