import time

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from leakaudit import audit_model
from leakaudit.membership import schedule
from leakaudit.membership.attacks import ATTACKS, Attack
from tests.synthetic import finding, forest, halves, records, split


@pytest.fixture(scope="module")
def tame():
    members, nonmembers = split(3000, features=2)
    return LogisticRegression().fit(*records(1500, seed=9, features=2)), members, nonmembers


def test_a_leak_is_quoted_in_plain_words(leaky):
    leaky_report = audit_model(*leaky, access="scores")
    rate = leaky_report.metrics["tpr@0.01"]
    assert leaky_report.verdict == "leak"
    assert rate.floor.p95 < rate.low < rate.value < rate.high
    assert (
        f"1 false accusation in 100 identifies {round(100 * rate.value)} in 100"
        in leaky_report.summary.found
    )
    assert leaky_report.metrics["tpr@0.001"].needs == 1000


def test_the_recipe_predicts_the_model(leaky_report):
    recipe, own = leaky_report.recipe_metrics, leaky_report.attacks["learned"].metrics
    assert recipe.keys() == own.keys()
    assert recipe["auc"].value == pytest.approx(own["auc"].value, abs=0.03)
    assert recipe["tpr@0.01"].floor.p95 < recipe["tpr@0.01"].low < recipe["tpr@0.01"].high


def test_none_detected_says_what_is_still_possible(tame):
    report = audit_model(*tame)
    most = finding(report, "inference").estimates["highest_compatible_tpr"].high
    assert report.verdict == "none detected"
    assert most == max(attack.metrics["tpr@0.01"].high for attack in report.attacks.values())
    assert f"up to {100 * most:.1f} in 100" in report.summary.found


@pytest.mark.parametrize("nonmembers", [1, 9, 40])
def test_too_few_records_are_inconclusive(tame, nonmembers):
    model, members, (X, y) = tame
    report = audit_model(model, members, (X[:nonmembers], y[:nonmembers]), max_tpr=0.9)
    assert report.verdict == "inconclusive"
    assert "too few records" in report.summary.found
    assert (report.metrics["auc"].value is None) == (nonmembers < 10)
    assert not report.policy.passed
    assert "<h1>Policy failed</h1>" in report.to_html()


@pytest.mark.parametrize("shift", ["mean", "spread", "labels", "reversed", "rebalanced"])
def test_a_shifted_split_is_not_called_a_leak(shift):
    (X_in, y_in), (X, y) = split(3000, features=2)
    if shift == "mean":
        X = X + 0.5
    elif shift == "spread":
        X = X * 0.4
    elif shift == "labels":
        y = np.where(np.arange(len(y)) % 3, y, 1 - y)
    elif shift == "reversed":
        y = 1 - y
    else:
        keep = (y_in == 0) | (np.arange(len(y_in)) % 3 == 0)
        X_in, y_in = X_in[keep], y_in[keep]
    report = audit_model(LogisticRegression().fit(X_in, y_in), (X_in, y_in), (X, y))
    assert report.verdict == finding(report, "split").status == "inconclusive"
    assert "members and non-members differ" in report.summary.found


def test_a_slight_shift_does_not_hide_a_large_leak():
    members, (X, y) = split(4000)
    X[:, -1] += 0.25
    report = audit_model(forest().fit(*members), members, (X, y))
    assert (report.verdict, finding(report, "split").status) == ("leak", "inconclusive")


def test_shadows_that_fit_much_worse_are_reported_and_fail_a_policy(leaky):
    def stump(X, y, seed):
        return DecisionTreeClassifier(max_depth=1).fit(X, y)

    report = audit_model(*leaky, train=stump, max_tpr=0.9)
    assert (report.verdict, finding(report, "shadow_fit").status) == ("leak", "inconclusive")
    assert not report.policy.passed


def test_shadows_that_fit_much_better_are_inconclusive(tame):
    report = audit_model(
        *tame, train=lambda X, y, seed: DecisionTreeClassifier().fit(X, y), shadows=4
    )
    assert report.verdict == finding(report, "shadow_fit").status == "inconclusive"


def test_members_copied_into_the_nonmembers_do_not_hide_the_leak(leaky, leaky_report):
    model, (X_in, y_in), (X, y) = leaky
    report = audit_model(model, (X_in, y_in), (np.r_[X, X_in[:300]], np.r_[y, y_in[:300]]))
    assert report.metrics == leaky_report.metrics
    assert len(report.scores) == 1500
    assert finding(report, "shared_rows").detail.startswith("300 of the non-members")
    assert list(report.shared_rows.loc["non-member"].index) == list(range(600, 900))
    assert list(report.shared_rows.loc["member", "record"]) == list(
        report.shared_rows.loc["non-member", "record"]
    )


def test_equal_rows_of_different_people_raise_no_alarm():
    verdicts = []
    for seed in range(20):
        X, y = records(1500, seed)
        X = (X > 0.5).astype(float)
        model = LogisticRegression().fit(X[1000:], y[1000:])
        verdicts.append(audit_model(model, *halves(X[:1000], y[:1000], 0.8), shadows=8).verdict)
    assert verdicts.count("none detected") >= 18


@pytest.mark.parametrize("fault", ["crash", "nan", "nothing"])
def test_a_failed_shadow_is_an_error_and_never_a_pass(tame, fault):
    def train(X, y, seed):
        if fault == "crash":
            raise RuntimeError("patient Quenby")
        model = LogisticRegression().fit(X, y)
        model.coef_[:] = np.nan
        return model if fault == "nan" else None

    report = audit_model(*tame, train=train)
    assert (report.verdict, finding(report, "failed_step").status) == ("inconclusive", "error")
    assert list(report.attacks) == ["gap", "loss", "gradient_norm", "white_box"]
    assert "Traceback" in report.errors
    assert "Quenby" not in report.to_json() + report.to_html()


def test_a_failed_attack_leaves_the_others_and_a_leak_standing(leaky, monkeypatch):
    monkeypatch.setitem(
        ATTACKS, "lira", Attack("Broken", "", lambda _: lambda trial: trial.phi * np.nan)
    )
    report = audit_model(*leaky, shadows=4)
    assert (report.verdict, finding(report, "failed_step").status) == ("leak", "error")
    assert "The attack 'lira'" in [item.what for item in report.untested]


def test_a_headline_that_fails_on_the_target_gives_way(leaky, monkeypatch):
    def cheat_on_shadows(trial):
        return trial.signals.masks[trial.rows] * 1.0 if trial.held_out else np.zeros_like(trial.phi)

    monkeypatch.setitem(ATTACKS, "gap", Attack("Cheat", "", lambda _: cheat_on_shadows))
    report = audit_model(*leaky, shadows=8)
    assert report.provenance["headline_choice"].startswith(
        "gap is the strongest on the shadows, but"
    )
    assert report.metrics["tpr@0.01"].value > 0.1


def test_policies_pass_only_on_evidence(leaky, tame):
    def passes(inputs, **policy):
        return audit_model(*inputs, shadows=4, access="scores", **policy).policy.passed

    assert passes(tame, max_tpr=0.05, fail_on_leak=True)
    assert passes(leaky, max_tpr=0.95, at_fpr=0.02)
    assert not passes(leaky, max_tpr=0.05)
    assert not passes(leaky, max_tpr=0.95, fail_on_leak=True)
    assert not passes(tame, max_tpr=0.015), "within the interval"
    assert not passes(tame, max_tpr=0.5, at_fpr=0.0001), "unresolved"


def test_shadows_are_added_while_power_rises(leaky, monkeypatch):
    gains = iter([0.3, 0.01])
    monkeypatch.setattr(schedule, "gain_from_doubling", lambda signals: next(gains))
    shadows = audit_model(*leaky).provenance["shadows"]
    assert (shadows["count"], shadows["stopped_because"]) == (32, "more would add little power")
    assert "about 1% of itself" in shadows["more_time_would_buy"]


def test_the_expected_gain_falls_as_shadows_are_added(leaky):
    few, many = (
        audit_model(*leaky, shadows=n, attacks="rmia").provenance["shadows"]["gain_from_doubling"]
        for n in (8, 64)
    )
    assert few > 2 * many


def test_a_budget_stops_training(leaky, monkeypatch):
    clock = [0.0]

    def ten_seconds_each(X, y, seed):
        clock[0] += 10
        return DecisionTreeClassifier(random_state=seed).fit(X, y)

    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    report = audit_model(*leaky, train=ten_seconds_each, budget="2m", shadows=64, n_jobs=1)
    shadows = report.provenance["shadows"]
    assert (shadows["count"], shadows["stopped_because"]) == (8, "the time budget was spent")
    assert "twice the shadows" in shadows["more_time_would_buy"]
    assert "More shadows" in [item.what for item in report.untested]


def test_a_budget_too_short_for_the_strongest_attack_is_no_pass(tame):
    report = audit_model(*tame, budget=0.0001, max_tpr=0.5, n_jobs=1)
    assert "learned" not in report.attacks
    assert report.verdict == finding(report, "budget").status == "inconclusive"
    assert not report.policy.passed
