"""Rows rebuilt from a forest's file."""

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier, RandomForestRegressor, VotingClassifier
from sklearn.tree import DecisionTreeClassifier

from leakaudit import Report, audit_model
from leakaudit.membership import rebuilt_rows
from leakaudit.models.trees import rebuilding
from leakaudit.models.trees.rebuilding import Forest, Rebuilt, rebuild_rows
from leakaudit.release import coverage
from tests.synthetic import finding, forest, halves, people, people_pipeline


def mixed(n, seed=0):
    """Three counts, two one-hot variables and six flags, so that equal records are rare."""
    rng = np.random.default_rng(seed)
    one_hot = [np.eye(size)[rng.integers(size, size=n)] for size in (4, 5)]
    X = np.c_[rng.integers(6, size=(n, 3)), *one_hot, rng.integers(2, size=(n, 6))]
    return X, (X[:, 0] / 2 + rng.logistic(size=n) > 1).astype(int)


def audit(model, members, nonmembers, **options):
    report = audit_model(model, members, nonmembers, attacks="loss", **options)
    assert report.errors == ""
    return report, finding(report, "rebuilt_rows")


def matched(model, X, y, kind="nearly"):
    """Return the shares of the first half, which was trained on, and of the second."""
    return rebuilt_rows.match(rebuild_rows(model), X, y)[kind].reshape(2, -1).mean(axis=1)


@pytest.fixture(scope="module")
def trained():
    X, y = mixed(400)
    return forest(100).fit(X[:200], y[:200]), X, y


def test_a_forest_gives_up_its_rows(trained, tmp_path):
    model, X, y = trained
    report, found = audit(model, *halves(X, y))
    assert (found.status, found.severity, found.test.share) == ("leak", "high", 0.04)
    assert report.metrics["rows_rebuilt"].low > 0.4
    assert found.estimates["nonmembers_nearly"].high < 0.1
    # These are the members' own values, with no rounding to the pool's.
    rows = set(map(tuple, report.private["rebuilt_rows.csv"].to_numpy().round()))
    is_there = np.array([tuple(row) in rows for row in np.c_[X, y]])
    assert is_there[:200].mean() > 0.2 > 0.02 > is_there[200:].mean()
    assert ["Reconstruction", "model", "leak"] in coverage.of({"model": report})[0].table.rows
    report.save(tmp_path)
    assert finding(Report.load(tmp_path), "rebuilt_rows") == found


def test_a_model_of_other_records_raises_no_alarm(trained):
    _, found = audit(trained[0], *halves(*mixed(400, seed=1)))
    assert found.status != "leak"
    assert found.estimates["members_nearly"].high < 0.1


def test_the_same_file_gives_the_same_rows(trained):
    assert np.array_equal(rebuild_rows(trained[0]).rows, rebuild_rows(trained[0]).rows)


def test_one_hot_columns_are_found_in_the_file(trained):
    widths = [one.values.shape[1] for one in Forest(trained[0]).variables]
    assert widths == [1, 1, 1, 4, 5, 1, 1, 1, 1, 1, 1]


def test_extra_trees_give_rows_exactly():
    X, y = mixed(400)
    model = ExtraTreesClassifier(50, random_state=0).fit(X[:200], y[:200])
    members, others = matched(model, X, y, "exactly")
    assert members > 0.5 > 0.02 > others


def test_a_column_that_is_mostly_zero_is_rebuilt_as_zero():
    """Its lowest thresholds lie far above zero, with next to no rows between them."""
    (X, y), rng = mixed(400), np.random.default_rng(0)
    X[:, 2] = rng.uniform(1000, 3000, 400) * (rng.random(400) < 0.1)
    X[-20:, 2] = np.linspace(300, 900, 20)
    members, others = matched(forest(100).fit(X[:200], y[:200]), X, y, "exactly")
    assert members > 0.2 > 0.05 > others


def test_a_regressors_leaves_are_linked_by_their_values():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 4)), rng.normal(size=200)
    model = RandomForestRegressor(60, random_state=0).fit(X[:100], y[:100])
    members, others = matched(model, X, None)
    assert members > 0.4 > 0.1 > others
    assert np.allclose(np.sort(rebuild_rows(model).labels), np.sort(y[:100]))


def test_erasing_the_counts_hides_little():
    X, y = mixed(400)
    model = forest(100).fit(X[:200], y[:200])
    for one in model.estimators_:
        one.tree_.n_node_samples[:] = one.tree_.weighted_n_node_samples[:] = 0
    members, others = matched(model, X, y)
    assert members > 0.2 > 0.1 > others


def test_a_large_class_is_divided_and_a_cap_is_reported(trained, monkeypatch):
    model, X, y = trained
    monkeypatch.setattr(rebuilding, "MOST_TOGETHER", 60)
    members, others = matched(model, X, y)
    assert members > 0.25 > 0.1 > others
    monkeypatch.setattr(rebuilding, "MOST_WORK", 10**7)
    report, found = audit(model, *halves(X, y))
    assert "capped" in found.detail
    assert report.metrics["rows_rebuilt"].high == found.exposure.high == np.inf


def test_people_count_once_however_many_rows_they_have(trained):
    """Members have ten rows each and others one, so chance alone matches more of the members."""
    X, y = mixed(3300, seed=1)
    X[:, 12:] = 0
    model = forest(20).fit(X[-1000:], y[-1000:])
    person = np.arange(2000) // 10, 1000 + np.arange(300)
    _, found = audit(model, (X[:2000], y[:2000]), (X[2000:2300], y[2000:2300]), person=person)
    shares = found.estimates["members_nearly"], found.estimates["nonmembers_nearly"]
    assert (shares[0].n, shares[1].n) == (200, 300)
    assert shares[0].low > shares[1].high
    assert not found.test.rejects


def test_a_shift_between_the_sets_is_no_leak(trained):
    model, X, y = trained
    _, found = audit(model, (X[:200], y[:200]), (X[200:] + 3 * np.eye(18)[1], y[200:]))
    assert found.status == "inconclusive"


def test_a_pipeline_is_rebuilt_as_its_trees_see_it():
    members, nonmembers = halves(*people(400))
    report, found = audit(people_pipeline().fit(*members), members, nonmembers)
    assert found.status == "leak"
    assert set(report.private["rebuilt_rows.csv"]["rebuilt_label"]) == {"ill", "well"}


def test_a_wrapped_forest_needs_none_of_the_pool(trained):
    _, X, y = trained
    model = VotingClassifier([("forest", forest())], voting="soft").fit(X[:200], y[:200] + 5)
    report, found = audit(model, *halves(X, y + 5), knows=0.5)
    assert (found.status, report.metrics["rows_rebuilt"].n) == ("leak", 200)
    assert set(report.private["rebuilt_rows.csv"]["rebuilt_label"]) == {5, 6}


@pytest.mark.parametrize("settings", [{}, {"max_leaf_nodes": 9}, {"min_samples_split": 999}])
def test_single_trees_and_missing_values(settings):
    X, y = mixed(200)
    X[::3, 1] = np.nan
    model = DecisionTreeClassifier(random_state=0, **settings).fit(X[:100], y[:100])
    rows = audit(model, *halves(X, y))[0].private["rebuilt_rows.csv"]
    assert len(rows) == 100
    assert np.isfinite(rows).all(axis=None)


def test_what_counts_as_a_match():
    X = np.c_[np.arange(100.0), np.arange(100) % 2]
    X[60, 0], labels = np.nan, np.arange(100) // 50
    guesses = Rebuilt(
        np.array([[10.2, 0.1], [90, 1]]), np.array([0, 0]), np.array([[0, 0], [99, 1]]), False
    )
    matches = rebuilt_rows.match(guesses, X, labels)
    assert np.flatnonzero(matches["exactly"]).tolist() == [10]
    assert np.flatnonzero(matches["nearly"]).tolist() == [6, 8, 10, 12, 14]
    assert rebuilt_rows.match(guesses, X, None)["exactly"][60]


def test_it_needs_the_file_and_says_when_it_was_left_out(trained, monkeypatch):
    model, sets = trained[0], halves(*trained[1:])
    assert "rows_rebuilt" not in audit_model(model, *sets, attacks="loss", access="scores").metrics
    monkeypatch.setattr(rebuilt_rows, "MOST_COLUMNS", 5)
    assert rebuilt_rows.TITLE in str(audit_model(model, *sets, attacks="loss").untested)


def test_rebuilt_rows_fail_a_policy_that_the_tpr_meets():
    members, nonmembers = halves(*mixed(800))
    model = forest(50).fit(*members)
    report = audit_model(model, members, nonmembers, knows=0.5, max_tpr=0.999, at_fpr=0.1)
    assert finding(report, "rebuilt_rows").status == "leak"
    assert (report.policy.rules[0].outcome, report.policy.passed) == ("met", False)
