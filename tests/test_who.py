"""Who is at risk."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from leakaudit import audit_model, play_membership_game
from leakaudit.stats.ks import ks_advantage
from tests.synthetic import finding, forest, halves, records, split

FAST = {"attacks": ["loss", "lira"], "access": "scores"}


def test_ks_is_the_best_thresholds_advantage():
    rng = np.random.default_rng(0)
    values, inside = rng.integers(5, size=(12, 30)).astype(float), np.arange(12) % 2 == 0
    masks = rng.permuted(np.tile(inside[:, None], 30), axis=0)
    naive = [
        max(np.mean(v[m] > t) - np.mean(v[~m] > t) for t in range(-1, 5))
        for v, m in zip(values.T, masks.T, strict=True)
    ]
    np.testing.assert_allclose(ks_advantage(values, masks), naive, atol=1e-6)


def test_planted_records_rank_riskiest_under_their_own_names_and_reasons():
    X = np.random.default_rng(0).normal(size=(600, 4))
    y = (X[:, 0] > 0) * 1
    flipped = np.flatnonzero(np.abs(X[:, 0]) > 1)[:6]
    y[flipped] = 1 - y[flipped]
    X[100, 1:], y[101:105], X[106], X[108] = 30, 2, X[105], X[107] + 1e-4
    y[106] = y[105]
    table = pd.DataFrame(X, index=[f"row {i}" for i in range(600)])
    members, nonmembers = halves(table, y)
    report = audit_model(forest().fit(*members), members, nonmembers, shadows=64, **FAST)
    risk = report.risk.set_index("id")
    assert risk.index.tolist() == table.index.tolist()
    assert (risk["risk"].iloc[flipped] > 0.9).all()
    assert risk["risk"].median() < risk["floor_p95"].iloc[0] * 2
    assert set(risk["reason"].iloc[flipped]) == {"surprising label"}
    reasons = risk["reason"].iloc[[100, 101, 105, 107]].tolist()
    assert reasons == ["outlier", "rare class", "duplicate", "near-duplicate"]
    assert finding(report, "record_risk").title == "Records can be ranked by risk"
    assert "row 1" not in report.to_json() + report.to_html()


def test_few_shadows_are_said_to_be_too_few(leaky):
    report = audit_model(*leaky, shadows=4, **FAST)
    assert finding(report, "record_risk").title == "Too few shadows to rank records"


def test_a_noisier_group_is_more_exposed_even_if_the_model_lacks_its_column():
    rng = np.random.default_rng(0)
    X, group = rng.normal(size=(2000, 4)), rng.choice(["plain", "noisy"], 2000)
    group[:5] = "MARKER"
    y = np.where(group == "noisy", rng.integers(2, size=2000), X[:, 0] > 0)
    members, nonmembers = halves(X, y)
    by = {"group": (group[:1000], group[1000:]), "coin": rng.integers(2, size=2000)}
    report = audit_model(forest().fit(*members), members, nonmembers, by=by, shadows=8, **FAST)
    unequal, equal = (item for item in report.findings if item.code == "membership.subgroups")
    assert (unequal.title, equal.status) == ("Unequal risk by group", "none detected")
    assert equal.title.startswith("No sign")
    assert unequal.estimates["noisy: auc"].low > unequal.estimates["plain: auc"].high
    assert "MARKER" not in report.to_json()


def test_equal_groups_are_rarely_called_unequal(leaky):
    rng, alarms = np.random.default_rng(1), 0
    for _ in range(40):
        report = audit_model(*leaky, by=rng.integers(3, size=1200), attacks="loss", access="scores")
        alarms += finding(report, "subgroups").title.startswith("Unequal")
    assert alarms <= 4


def test_people_are_taken_whole_and_counted_once():
    rng, sizes = np.random.default_rng(0), []
    (centres, labels), person = records(400), np.repeat(np.arange(400), 3)
    X = np.c_[centres[person] + rng.normal(0, 0.1, (1200, 6)), rng.permutation(400)[person]]

    def train(X, y, seed):
        sizes.extend(np.unique(X[:, -1], return_counts=True)[1])
        return DecisionTreeClassifier(random_state=seed).fit(X, y)

    members, nonmembers = halves(X, labels[person], share=601 / 1200)
    model = DecisionTreeClassifier(random_state=0).fit(*members)
    report = audit_model(
        model, members, nonmembers, train=train, person=person, shadows=8, n_jobs=1, **FAST
    )
    assert set(sizes) == {3}
    assert report.provenance["records"] == {"members": 201, "nonmembers": 199}
    assert (report.verdict, report.metrics["auc"].n) == ("leak", 400)
    assert finding(report, "shared_people").title == "People in both sets"
    assert report.private["people.csv"].query("in_both_sets")["person"].tolist() == [200]


def test_duplicates_are_found_more_often():
    (X, y), (other_X, other_y) = split(1000, features=60)
    members, nonmembers = (
        (np.r_[a, np.tile(a[:40], (7, 1))], np.r_[b, np.tile(b[:40], 7)])
        for a, b in ((X, y), (other_X, other_y))
    )
    person = np.r_[np.arange(500), np.tile(np.arange(40), 7)]
    game = play_membership_game(LogisticRegression(), members, models=32, person=person)
    assert game.risk[:40].mean() > game.risk[40:500].mean() + 0.1
    model = LogisticRegression().fit(*members)
    report = audit_model(model, members, nonmembers, person=(person, person + 500), shadows=32)
    assert finding(report, "duplicates").title == "Duplicates are more exposed"


def test_the_game_keeps_the_records_in_order():
    X, y = records(200)
    game = play_membership_game(DecisionTreeClassifier(), (X, y), models=8, attacks=["gap"])
    assert game.inside.shape == (8, 200)
    assert game.correct[game.inside].all()
    np.testing.assert_array_equal(game.scores["gap"], game.correct)
    hard = (X[:, :2].argmax(axis=1) != y) & (np.abs(X[:, 0] - X[:, 1]) > 1)
    assert game.risk[hard].mean() > game.risk[~hard].mean() + 0.2


@pytest.mark.parametrize(("claimed", "status"), [(0.5, "leak"), (8, "none detected")])
def test_a_claimed_epsilon(leaky, claimed, status):
    report = audit_model(*leaky, claimed_epsilon=claimed, shadows=8, access="scores")
    assert finding(report, "claimed_epsilon").status == status
    assert f"The limit for epsilon {claimed}" in report.to_html()
