"""What every registered attack must do. A new attack inherits these."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from leakaudit import Outsider, audit_model
from leakaudit.membership.attacks import ATTACKS
from leakaudit.membership.attacks.base import Need
from tests.synthetic import forest, records, split

every_attack = pytest.mark.parametrize("attack", ATTACKS)
TRIALS = 200
ON_LINEAR = [name for name, attack in ATTACKS.items() if Need.TREES not in attack.needs]


@pytest.fixture(scope="module")
def innocent_reports():
    """Audits of models that saw neither set."""
    return [
        audit_model(
            LogisticRegression().fit(*records(150, seed=1000 + trial)),
            *split(300, seed=trial),
            attacks=ON_LINEAR if trial % 5 == 0 else None,
            outsider=Outsider(data=records(300, seed=2000 + trial), shadows=2)
            if trial % 5 == 0
            else None,
            label_queries=8,
            shadows=6,
            seed=trial,
            n_jobs=1,
        )
        for trial in range(TRIALS)
    ]


def test_false_alarms_stay_below_five_percent(innocent_reports):
    assert np.mean([report.verdict == "leak" for report in innocent_reports]) <= 0.05
    assert np.mean([report.metrics["epsilon"].value > 0 for report in innocent_reports]) <= 0.05
    assert np.mean([report.verdict == "none detected" for report in innocent_reports]) >= 0.85
    for attack in ON_LINEAR:
        results = [r.attacks[attack].metrics for r in innocent_reports if attack in r.attacks]
        # The slower attacks ran in a fifth of the trials, and get the room that sampling needs.
        alarms, tpr = (0.06, 0.115) if len(results) == TRIALS else (0.1, 0.125)
        assert len(results) >= TRIALS / 5
        assert np.mean([metrics["auc"].low > 0.5 for metrics in results]) <= alarms, attack
        assert np.mean([metrics["tpr@0.1"].value for metrics in results]) <= tpr, attack


@pytest.mark.parametrize("model", [forest(10), LGBMClassifier(n_estimators=10, verbose=-1)])
def test_the_file_of_trees_that_saw_neither_set_raises_few_alarms(model):
    reports = [
        audit_model(
            clone(model).fit(*records(150, seed=1000 + trial)),
            *split(300, seed=trial),
            attacks="tree_file",
        )
        for trial in range(TRIALS // 4)
    ]
    assert np.mean([report.verdict == "leak" for report in reports]) <= 0.1
    assert np.mean([report.metrics["tpr@0.1"].value for report in reports]) <= 0.125


def test_a_boosters_file_is_attacked_without_the_split_or_the_order():
    members, nonmembers = split(600)
    model = LGBMClassifier(n_estimators=5, class_weight="balanced", verbose=-1).fit(*members)
    backwards = [(X[::-1], y[::-1]) for X, y in (nonmembers, members)]
    first, second = (
        audit_model(model, *sets).scores for sets in ((members, nonmembers), backwards)
    )
    np.testing.assert_array_equal(first["tree_file"], second["tree_file"][::-1])


@every_attack
def test_a_planted_leak_is_found(leaky, attack):
    outsider = Outsider(data=records(1200, seed=1))
    if Need.WEIGHTS in ATTACKS[attack].needs or attack == "label_only":
        members, nonmembers = split(600, features=200, classes=4)
        leaky, outsider = (LogisticRegression(C=0.1).fit(*members), members, nonmembers), None
    report = audit_model(*leaky, attacks=[attack], shadows=8, outsider=outsider)
    assert (report.verdict, report.headline, list(report.scores)) == ("leak", attack, [attack])
    assert report.metrics["auc"].low > 0.6


@pytest.fixture(scope="module")
def linear():
    members, nonmembers = split(400, features=40, classes=3)
    return LogisticRegression().fit(*members), members, nonmembers


def test_no_attack_depends_on_the_split_the_order_or_the_cores(linear):
    model, members, nonmembers = linear
    options = {"attacks": ON_LINEAR, "shadows": 4, "label_queries": 8}
    first = audit_model(model, members, nonmembers, **options)
    backwards = [(X[::-1], y[::-1]) for X, y in (nonmembers, members)]
    second = audit_model(model, *backwards, n_jobs=1, **options)
    assert list(first.scores) == ON_LINEAR
    np.testing.assert_array_equal(first.scores, second.scores[::-1])


def test_row_order_has_no_effect(leaky, leaky_report):
    model, (X_in, y_in), (X_out, y_out) = leaky
    order = np.random.default_rng(0).permutation(len(y_in))
    shuffled = audit_model(model, (X_in[order], y_in[order]), (X_out[::-1], y_out[::-1]))
    rows = np.r_[order, len(y_in) + np.arange(len(y_out))[::-1]]
    np.testing.assert_array_equal(shuffled.scores, leaky_report.scores.iloc[rows])
    assert shuffled.attacks == leaky_report.attacks


def test_scores_do_not_depend_on_the_true_split(leaky, leaky_report):
    model, members, nonmembers = leaky
    swapped = audit_model(model, nonmembers, members)
    np.testing.assert_array_equal(
        swapped.scores.loc["member"], leaky_report.scores.loc["non-member"]
    )


def test_identical_records_tie():
    X, y = records(600)
    X = (X > 0).astype(float)
    model = LogisticRegression().fit(X[:300], y[:300])
    scores = audit_model(model, (X[:300], y[:300]), (X[300:], y[300:])).scores
    assert (scores.groupby([*X.T, y]).nunique() == 1).all(axis=None)


def test_serial_equals_parallel(leaky, leaky_report):
    serial = audit_model(*leaky, n_jobs=1)
    np.testing.assert_array_equal(serial.scores, leaky_report.scores)
    assert serial.recipe_metrics == leaky_report.recipe_metrics
    assert not audit_model(*leaky, seed=1).scores.equals(serial.scores)


@pytest.mark.parametrize("classes", [2, 4])
def test_scores_are_finite_at_probability_zero_and_one(classes):
    members, nonmembers = split(600, classes=classes)
    possible = [name for name, attack in ATTACKS.items() if Need.WEIGHTS not in attack.needs]
    report = audit_model(
        DecisionTreeClassifier().fit(*members), members, nonmembers, attacks=possible
    )
    assert list(report.scores) == possible
    assert np.isfinite(report.scores).all(axis=None)
    assert report.metrics["tpr@0.1"].low > 0.1
