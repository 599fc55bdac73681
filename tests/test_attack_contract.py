"""What every registered attack must do. A new attack inherits these."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from leakaudit import audit_model
from leakaudit.membership.attacks import ATTACKS
from tests.synthetic import records, split

every_attack = pytest.mark.parametrize("attack", ATTACKS)
TRIALS = 200


@pytest.fixture(scope="module")
def innocent_reports():
    """Audits of models that saw neither set."""
    return [
        audit_model(
            LogisticRegression().fit(*records(150, seed=1000 + trial)),
            *split(300, seed=trial),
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
    for attack in ATTACKS:
        results = [report.attacks[attack].metrics for report in innocent_reports]
        assert np.mean([metrics["auc"].low > 0.5 for metrics in results]) <= 0.06, attack
        assert np.mean([metrics["tpr@0.1"].value for metrics in results]) <= 0.115, attack


@every_attack
def test_a_planted_leak_is_found(leaky, attack):
    report = audit_model(*leaky, attacks=[attack], shadows=8)
    assert (report.verdict, report.headline, list(report.scores)) == ("leak", attack, [attack])
    assert report.metrics["auc"].low > 0.6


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
    report = audit_model(DecisionTreeClassifier().fit(*members), members, nonmembers)
    assert list(report.scores) == list(ATTACKS)
    assert np.isfinite(report.scores).all(axis=None)
    assert report.metrics["tpr@0.1"].low > 0.1
