"""Ordinary inputs that must not get a pass from a membership audit."""

import math
import re
import traceback

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

from benchmarks.grid import sample
from leakaudit import InputError, audit_model
from leakaudit.core.attack_results import AttackComparison
from leakaudit.report import numbers
from leakaudit.stats.figures import tpr_figure
from leakaudit.stats.roc import Roc
from tests.synthetic import finding, forest, halves, records, split


@pytest.fixture(scope="module")
def hospital(data_folder):
    return halves(*sample("visits", 7000, 0), 0.75)


def test_a_model_refitted_on_all_rows_is_told_by_its_recipe(hospital):
    model = forest().fit(*(np.concatenate(both) for both in zip(*hospital, strict=True)))
    report = audit_model(model, *hospital, max_tpr=0.05, access="scores")
    assert (report.verdict, report.policy.passed) == ("inconclusive", False)
    assert "the non-members behave like members" in report.summary.found
    assert numbers.value(report.recipe_metrics["tpr@0.01"]) in report.summary.certainty
    assert any("refitted on all" in step for step in report.summary.advice)


def test_a_tenth_of_the_nonmembers_in_training_stops_a_pass():
    members, (X, y) = split(3000)
    model = forest().fit(np.r_[members[0], X[:150]], np.r_[members[1], y[:150]])
    report = audit_model(model, members, (X, y), max_tpr=0.9, access="scores")
    assert finding(report, "recipe").title == "The non-members behave like members"
    assert not report.policy.passed


def test_the_recipe_of_a_single_tree_predicts_it_from_few_shadows():
    members, nonmembers = split(1200, features=30)
    model = DecisionTreeClassifier(random_state=0).fit(*members)
    report = audit_model(model, members, nonmembers, attacks="learned", shadows=4)
    assert report.recipe_metrics["auc"].value == pytest.approx(
        report.metrics["auc"].value, abs=0.05
    )


def test_the_wrong_members_are_named_as_such(leaky):
    report = audit_model(forest().fit(*records(600, seed=9)), *leaky[1:], access="scores")
    assert finding(report, "recipe").title == "The members behave like non-members"


def test_the_rare_outcome_has_its_own_figure_and_fails_the_policy(hospital):
    model = LGBMClassifier(n_estimators=50, num_leaves=15, verbose=-1).fit(*hospital[0])
    report = audit_model(model, *hospital, max_tpr=0.1, access="scores")
    assert report.policy.rules[0].outcome == "met"
    assert not report.policy.passed
    assert "class 1 (" in report.policy.reason
    assert "The most exposed group is class 1" in report.summary.found
    assert finding(report, "classes").exposure.value > 2 * report.metrics["tpr@0.01"].value


def test_a_class_with_no_nonmembers_gets_its_threshold_from_the_shadows():
    (X, y), nonmembers = split(2000)
    y[:25] = 2
    report = audit_model(forest().fit(X, y), (X, y), nonmembers, access="scores", max_tpr=0.2)
    rare = finding(report, "classes").exposure
    assert "shadows" in rare.method
    assert rare.assured.tpr > 0.5 > 0.05 > rare.assured.fpr
    assert report.policy.rules[1].outcome == "failed"


def test_a_group_far_over_the_limit_fails_the_policy():
    rng = np.random.default_rng(0)
    X, is_noisy = rng.normal(size=(4000, 4)), rng.random(4000) < 0.1
    X[:, 3] += 5 * is_noisy
    members, nonmembers = halves(X, np.where(is_noisy, rng.integers(4, size=4000), X[:, 0] > 0))
    options = {"by": {"noisy": is_noisy}, "max_tpr": 0.3, "access": "scores"}
    report = audit_model(forest().fit(*members), members, nonmembers, **options)
    assert [one.outcome for one in report.policy.rules] == ["met", "failed"]
    assert finding(report, "subgroups").exposure.low > 0.3


def test_without_shadows_a_small_figure_is_a_lower_bound_and_no_pass():
    members, nonmembers = split(2000, features=2)
    report = audit_model(LogisticRegression().fit(*members).predict_proba, members, nonmembers)
    assert (report.verdict, report.metrics["tpr@0.01"].high) == ("inconclusive", math.inf)
    assert "two retrainings" in report.summary.certainty
    first_screen = report.to_html().partition("</header>")[0]
    assert not re.search("up to|between", first_screen.partition("<header")[2])


def test_shadows_that_ignore_their_rows_show_nothing():
    members, nonmembers = split(1000, features=2)
    model = LogisticRegression().fit(*members)
    report = audit_model(model, members, nonmembers, train=lambda *_: model, shadows=4, n_jobs=1)
    assert report.verdict == finding(report, "shadow_fit").status == "inconclusive"
    assert (
        audit_model(DummyClassifier().fit(*members), members, nonmembers).verdict == "none detected"
    )


def test_an_unknown_object_does_not_pass_as_a_file():
    class Wrapper:
        def __init__(self, X, y, seed=0):
            self.model = LogisticRegression().fit(X, y)

        def predict(self, X):
            return self.model.predict_proba(X)

    members, nonmembers = split(1000, features=2)
    verdicts = [
        audit_model(Wrapper(*members), members, nonmembers, train=Wrapper, access=access).verdict
        for access in (None, "scores")
    ]
    assert verdicts == ["inconclusive", "none detected"]


def test_the_labels_attacked_are_those_that_are_served():
    X, y = records(1500)
    members, nonmembers = halves(X, y * (np.arange(1500) % 5 == 0))
    model = FixedThresholdClassifier(forest(min_samples_leaf=4), threshold=0.2).fit(*members)
    report = audit_model(model, members, nonmembers, access="labels", label_queries=4, shadows=4)
    assert np.array_equal(
        report.scores.loc["member", "gap"], model.predict(members[0]) == members[1]
    )
    assert report.verdict == "leak"


def test_the_headline_is_never_at_chance_while_another_attack_works():
    rng = np.random.default_rng(0)
    # The second has a clear AUC, and nothing at a low FPR.
    scores = {"picked": rng.normal(size=(2, 500)), "other": rng.random((2, 500)) ** [[0.6], [1]]}
    assert (
        AttackComparison({k: Roc(*v) for k, v in scores.items()}, "picked", 1).headline == "other"
    )


def test_a_tpr_with_an_uncertain_threshold_states_the_fpr_that_is_assured():
    rng, held = np.random.default_rng(0), 0
    for _ in range(1000):
        members, others = rng.random(2000) * 1.8, rng.random(2000)
        rate = tpr_figure(0.001).estimate(roc := Roc(members, others))
        threshold = roc.threshold(0.001)
        held += rate.assured.tpr <= 1 - threshold / 1.8 and 1 - threshold <= rate.assured.fpr
    assert held >= 936, "That is two standard errors under 95%."
    assert re.fullmatch(r"at least 4\d\.\d% at an FPR up to 0.36%", numbers.interval(rate))


def test_advice_suits_the_model(leaky_report):
    members, nonmembers = split(600, features=60)
    network = MLPClassifier(32, max_iter=150, learning_rate_init=0.01).fit(*members)
    advice = " ".join(audit_model(network, members, nonmembers, shadows=4).summary.advice)
    assert "weight decay" in advice and "leaves" not in advice
    assert "larger leaves" in " ".join(leaky_report.summary.advice)


def test_no_error_quotes_a_record():
    def model(texts):
        raise ValueError(f"could not convert string to float: {texts[0]!r}")

    texts = [f"Patient {name}" for name in ("Quenby".upper(), "b", "c")], [0, 1, 0]
    with pytest.raises(InputError, match="convert string to float") as refused:
        audit_model(model, texts, texts)
    assert "QUENBY" not in "".join(traceback.format_exception(refused.value))
    assert "QUENBY" in str(refused.value.__context__)


def test_digests_stay_private(leaky_report):
    assert not re.search("[0-9a-f]{32}", leaky_report.to_json() + leaky_report.to_html())
    assert re.search("^members: [0-9a-f]{32}", leaky_report.private["digests.txt"])
