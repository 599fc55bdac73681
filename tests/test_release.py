"""`leakaudit run`, `leakaudit diff` and the report's schema."""

import copy
import json
import re
from dataclasses import replace
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.linear_model import LogisticRegression

from leakaudit import (
    Estimate,
    InputError,
    Report,
    audit_model,
    audit_predictions,
    combine_reports,
    diff_reports,
)
from leakaudit.cli import main
from leakaudit.findings import SignificanceTest
from leakaudit.report.contents import json_schema
from tests.synthetic import halves, people, people_pipeline

NASTY = "<img src=x>|[a](b)\x1b[2J"
PIPELINE = people_pipeline()
SHARED = """
title = "the <b>March</b> model"
[shared]
model = "m.skops"
members = "in.csv"
nonmembers = "out.csv"
label = "state"
"""
AUDITS = """
[model]
shadows = 4
by = ["country"]
[[attribute]]
secret = "postcode"
[[attribute]]
secret = "age"
[table]
table = "in.csv"
quasi = ["age", "postcode"]
sensitive = "state"
"""


def status(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(list(map(str, arguments)))
    return ended.value.code


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    X, y = people(800)
    X = X.assign(postcode=X["postcode"] + "MARKER", age=X["age"] + 7654300)
    members, nonmembers = halves(X, y + "MARKER")
    skops.io.dump(people_pipeline().fit(*members), folder / "m.skops")
    for name, (X, y) in (("in.csv", members), ("out.csv", nonmembers)):
        X.assign(state=y).to_csv(folder / name, index=False)
    return folder


def run(release, text, out="audit"):
    (release / "audit.toml").write_text(text, encoding="utf-8-sig")
    return status("run", release / "audit.toml", "--out", release / out)


def test_one_page_one_policy_and_one_status(release, capsys):
    assert run(release, f"{SHARED}[policy]\nmax_tpr = 0.05\nk = 5\n{AUDITS}") == 1
    report = Report.load(release / "audit")
    assert list(report.parts) == ["model", "attribute-1", "attribute-2", "table"]
    assert (report.verdict, report.policy.passed) == ("leak", False)
    assert "TPR at most 5% at 1% FPR" in report.policy.rule
    coverage, checklist, card = report.sections[1:]
    assert {row[0]: row[2] for row in coverage.table.rows} == {
        **dict.fromkeys(["Membership", "Attribute inference", "Reconstruction"], "leak"),
        "Inversion": "noted",
        "Regurgitation": "not tested",
        "Re-identification": "leak",
    }
    assert [row[1] for row in checklist.table.rows] == ["yes"] * 4 + ["partly", "yes"]
    assert "| model | leak of high severity |" in card.verbatim
    page = (release / "audit/report.html").read_text()
    assert (page.count("<h1>"), "<b>March" in page) == (5, False)
    assert len(Report.load(release / "audit/model").scores) == 800
    jsonschema.validate(json.loads(report.to_json()), json.loads(json_schema()))
    public = [f for f in (release / "audit").rglob("*.*") if "private" not in f.parts[-5:]]
    assert len(public) == 10
    for text in (*(file.read_text() for file in public), capsys.readouterr().out):
        assert not re.search("MARKER|76543", text)


def test_a_policy_that_is_met_and_none_at_all(release):
    model = "[model]\nshadows = 4\naccess = 'scores'\n"
    assert run(release, f"{SHARED}[policy]\nmax_tpr = 0.99\n{model}") == 0
    assert run(release, SHARED + model) == 0
    assert (Report.load(release / "audit").verdict, Report.load(release / "audit").policy) == (
        "leak",
        None,
    )


def test_an_audit_that_no_rule_speaks_for_must_find_no_leak(leaky):
    loose = audit_model(*leaky, shadows=4, access="scores", max_tpr=0.95)
    plain = audit_model(*leaky, attacks="loss")
    assert combine_reports({"a": loose}).policy.passed
    assert not combine_reports({"a": loose, "b": plain}).policy.passed
    with pytest.raises(InputError, match="Can't name a folder"):
        combine_reports({"../a": plain})


def test_a_crashed_audit_is_no_pass_and_the_others_finish(release, monkeypatch):
    monkeypatch.setattr("leakaudit.attribute.audit.audit_attribute", lambda *_, **__: 1 / 0)
    audits = "[attribute]\nsecret = 'age'\n[model]\nattacks = 'loss'\naccess = 'scores'\n"
    assert run(release, f"{SHARED}[policy]\nmax_tpr = 0.99\n{audits}", "crashed") == 3
    report = Report.load(release / "crashed")
    assert (list(report.parts), report.policy.passed) == (["model"], False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[modle]", "no key 'modle' in the file. The keys are 'title'"),
        ("[model]\nshadow = 4", r"no key 'shadow' in \[model\].*'shadows'"),
        ("[model]\nshadows = 'many'", r"\[model\] Invalid value for '--shadows'"),
        ("[model]\ntrust = 'no'", "true or false"),
        ("[model]\nmax_tpr = 0.1", r"Move 'max_tpr' from \[model\] to \[policy\]"),
        ("[model]\n[policy]\nk = 5", r"no key 'k' in \[policy\] for these audits"),
        ("[model]\n[policy]", "has no rule"),
        ("[model]\n[attribute]", r"\[attribute\] lacks 'secret'"),
        ("[model]\n[attribute]\nsecret = 'age'\nmembers = 'gone.csv'", "no file gone.csv"),
        ("colour = 1\n[model]", r"no key 'colour' in \[shared\]"),
        ("", "Give 1 to 100 audits"),
        ("[model", "Can't read"),
        ("x = " + "[" * 5000, "nested too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_the_config_is_strict_and_nothing_runs_until_it_is_right(release, capsys, text, message):
    assert run(release, SHARED + text, "refused") == 2
    assert re.search(message, capsys.readouterr().err)
    assert not (release / "refused").exists()


def test_names_stay_text_in_the_card_and_the_terminal(leaky_report, tmp_path, capsys):
    odd = copy.copy(leaky_report)
    odd.metric_titles = dict.fromkeys(odd.metric_titles, NASTY)
    report = combine_reports({"model": odd})
    assert r"\<img src=x\>\|\[a\](b)" in report.sections[-1].verbatim
    assert "<img" not in report.to_html()
    report.save(tmp_path)
    assert status("diff", tmp_path, tmp_path) == 0
    assert "\x1b" not in capsys.readouterr().out


def test_a_real_change_is_beyond_noise(leaky, leaky_report, tmp_path, capsys):
    _, members, nonmembers = leaky
    smooth = audit_model(LogisticRegression().fit(*members), members, nonmembers, shadows=4)
    leaky_report.save(tmp_path / "a")
    smooth.save(tmp_path / "b")
    changes = diff_reports(leaky_report, tmp_path / "b").set_index("item")["change"]
    assert (changes["AUC"], changes["Epsilon, lower bound"]) == ("fell", "not comparable")
    assert status("diff", tmp_path / "a", tmp_path / "b", "--fail-on-change") == 1
    assert status("diff", tmp_path / "a", tmp_path / "a/report.json", "--fail-on-change") == 0
    assert "No figure changed beyond noise" in capsys.readouterr().out
    assert status("diff", tmp_path / "a", tmp_path / "b", "--fail-on-worse") == 0
    assert status("diff", tmp_path / "b", tmp_path / "a", "--fail-on-worse") == 1
    with pytest.raises(InputError, match="two of one kind"):
        diff_reports(smooth, combine_reports({"a": smooth}))


def test_a_weaker_audit_or_a_lost_one_is_a_change_for_the_worse(leaky, leaky_report):
    weaker = audit_model(leaky[0].predict_proba, *leaky[1:])
    changes = diff_reports(leaky_report, weaker).set_index("item")
    assert changes.loc["AUC", ["change", "worse"]].tolist() == ["fell", False]
    assert changes.loc["membership.no_shadows", "worse"]
    both, one = (combine_reports(dict.fromkeys(names, leaky_report)) for names in ("ab", "a"))
    assert diff_reports(both, one).query("worse")["item"].tolist() == ["Audit b"]


def test_findings_that_share_a_code_each_have_a_row(leaky):
    _, members, nonmembers = leaky
    is_wrong = np.concatenate([X[:, :2].argmax(axis=1) != y for X, y in (members, nonmembers)])
    coin = np.arange(1200) % 2
    before, after = (
        audit_model(*leaky, by={"first": first, "second": coin}, shadows=4, access="scores")
        for first in (coin, is_wrong)
    )
    changed = diff_reports(before, after).query("change == 'another status'")
    assert changed[["item", "after", "worse"]].values.tolist() == [
        ["membership.subgroups (first)", "leak", True]
    ]


def test_a_release_allows_for_its_number_of_audits(leaky_report):
    def with_p_value(p_value):
        leak = replace(leaky_report.findings[0], test=SignificanceTest(p_value, 1))
        return replace(leaky_report, findings=[leak])

    assert combine_reports({"a": with_p_value(0.04)}).verdict == "leak"
    assert combine_reports(dict.fromkeys("ab", with_p_value(0.04))).verdict == "inconclusive"
    assert combine_reports(dict.fromkeys("ab", with_p_value(0.02))).verdict == "leak"


def test_samples_of_one_population_rarely_differ_but_counts_do():
    rng, y = np.random.default_rng(0), np.ones(400, int) - np.eye(400, dtype=int)[0]

    def sampled():
        sets = [(rng.normal(shift, size=400), y) for shift in (3, 2)]
        return audit_predictions(*sets, attacks="loss", outputs="logits")

    reports = [sampled() for _ in range(40)]
    assert (
        sum(map(lambda *two: diff_reports(*two)["beyond_noise"].any(), reports, reports[1:])) <= 3
    )
    counted = [replace(reports[0], metrics={"auc": Estimate.exact(k, 9)}) for k in (5, 4)]
    assert diff_reports(*counted)["beyond_noise"].sum() == 1


@pytest.mark.parametrize("file", sorted(Path(__file__).parent.glob("saved/report-*.json")))
def test_saved_reports_fit_the_schema(file, capsys):
    assert status("schema") == 0
    schema, saved = json.loads(capsys.readouterr().out), json.loads(file.read_text())
    jsonschema.validate(saved, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(saved | {"verdict": "safe"}, schema)


@pytest.mark.parametrize(
    "command",
    [
        "defenses m.skops {sets} --defenses data,masking --shadows 2 --ids name",
        "model m.skops {sets} --outsider --attacks loss,ml_leaks_3 --person name --access scores",
        "predictions {sets} --columns score --ids name",
        "epsilon tests.test_release:PIPELINE --members named-in.csv --claimed-epsilon 1",
    ],
    ids=lambda command: command.split()[0],
)
def test_no_marker_leaves_private(release, command, monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(release)
    for name in ("in", "out"):
        rows = pd.read_csv(f"{name}.csv", keep_default_na=False)
        names = [f"MARKER-{name}-{row}" for row in rows.index]
        rows.assign(name=names, score=rows.index / 1000).to_csv(f"named-{name}.csv", index=False)
    words = command.format(sets="--members named-in.csv --nonmembers named-out.csv").split()
    assert status(*words, "--label", "state", "--out", tmp_path) in (0, 1)
    assert Report.load(tmp_path).errors == ""
    public = [file.read_text() for file in tmp_path.iterdir() if file.is_file()]
    assert len(public) == 2
    assert not re.search("MARKER|76543|Ivoire", "".join([*public, capsys.readouterr().out]))
