"""The attackers of ML-Leaks and of Shokri et al."""

import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from leakaudit import InputError, Outsider, Report, audit_model, ml_leaks
from leakaudit.cli import main
from tests.synthetic import forest, halves, people, people_pipeline, records, split

pytestmark = pytest.mark.filterwarnings("ignore")
OUTSIDERS = ["ml_leaks_3", "ml_leaks_2", "ml_leaks_1", "shokri"]
SHAPE = {"features": 40, "classes": 5}
MEMBERS, NONMEMBERS = split(600, **SHAPE)
OTHERS = records(600, seed=1, **SHAPE)
MODEL = forest().fit(*MEMBERS)


def metrics(attack, model=MODEL, **settings):
    report = audit_model(model, MEMBERS, NONMEMBERS, attacks=attack, outsider=Outsider(**settings))
    assert report.errors == ""
    return report.attacks[attack].metrics


def test_the_ladder_runs_from_least_knowledge_to_most():
    outsider = Outsider(data=OTHERS, shadows=3)
    report = audit_model(MODEL, MEMBERS, NONMEMBERS, outsider=outsider, shadows=4)
    rungs = [row[0] for row in report.sections[0].table.rows]
    assert rungs[:2] == ["ML-Leaks 3", "ML-Leaks 2"]
    assert rungs[-2:] == ["Shokri et al.", report.attacks[report.headline].title]
    for name in OUTSIDERS:
        assert report.attacks[name].metrics["auc"].low > 0.85
    for name in ("ml_leaks_1", "shokri", "ml_leaks_3"):
        assert report.attacks[name].metrics["recall_averaged"].low > 0.8


def test_outsiders_fail_against_a_model_that_saw_neither_set():
    model = forest().fit(*records(300, seed=2, **SHAPE))
    outsider = Outsider(data=OTHERS, shadows=2)
    report = audit_model(model, MEMBERS, NONMEMBERS, attacks=OUTSIDERS, outsider=outsider)
    assert min(attack.p_value for attack in report.attacks.values()) > 0.05
    assert report.verdict == "inconclusive", "Stronger attackers were not tried."


def test_their_shadows_never_train_on_an_audited_record():
    audited, seen = {row.tobytes() for X, _ in (MEMBERS, NONMEMBERS) for row in X}, []

    def train(X, y, seed):
        seen.append({row.tobytes() for row in X})
        return DecisionTreeClassifier(random_state=seed).fit(X, y)

    overlapping = [np.concatenate(parts) for parts in zip(OTHERS, MEMBERS, strict=True)]
    for data in (tuple(overlapping), None):
        outsider = Outsider(data=data, train=train)
        report = audit_model(
            MODEL, MEMBERS, NONMEMBERS, attacks="shokri", outsider=outsider, n_jobs=1
        )
    assert len(seen) == 20
    assert not audited & set().union(*seen)
    assert report.provenance["queries"]["for_synthesis"] > 600
    with pytest.raises(InputError, match="may not train on audited"):
        metrics("ml_leaks_1", data=MEMBERS)


@pytest.mark.parametrize("train", ["combining", forest(60)])
def test_a_shadow_of_another_kind_or_size(train):
    found = metrics("ml_leaks_1", MODEL.predict_proba, data=OTHERS, train=train)
    assert found["auc"].low > 0.75


def test_transfer_from_the_users_own_unrelated_data():
    assert metrics("ml_leaks_2", transfer=records(600, 3, 200, 8))["auc"].low > 0.9


@pytest.mark.parametrize("statistic", ["max", "std", "entropy"])
def test_the_threshold_from_made_up_inputs_is_near_the_rate_intended(statistic):
    found = metrics("ml_leaks_3", statistic=statistic, fpr=0.2)
    assert 0.05 < found["fpr"].value < 0.35 < 0.9 < found["recall"].value


def test_made_up_inputs_are_valid_and_new():
    table, labels = people(300)
    made = ml_leaks.random_inputs(table, (labels == "ill") * 1, count=200)
    assert made.dtypes.equals(table.dtypes)
    assert set(made["postcode"]) == set(table["postcode"])
    assert len(made.dropna().merge(table)) < 10
    assert people_pipeline().fit(table, labels).predict(made).shape == (200,)
    words = sparse.random(200, 500, 0.02, "csr", rng=0)
    assert ml_leaks.random_inputs(words, np.zeros(200, int)).nnz == pytest.approx(10_000, rel=0.1)
    coins = ml_leaks.random_inputs(np.eye(50), np.zeros(50, int))
    assert coins.mean() == pytest.approx(0.5, abs=0.01)


def test_synthesis_counts_its_queries_and_finds_confident_records():
    model, asked = LogisticRegression().fit(*MEMBERS), []

    def ask(X):
        asked.append(len(X))
        return model.predict_proba(X)

    X, labels, queries = ml_leaks.synthesize(ask, MEMBERS[0], 5, 100)
    assert queries == sum(asked)
    assert len(labels) > 90
    assert (model.predict_proba(X)[np.arange(len(X)), labels] > 0.5).all()


def test_precision_and_recall_for_members_and_averaged():
    found = ml_leaks.measure([1] * 90 + [-1] * 10 + [1] * 30 + [-1] * 70, np.arange(200) < 100)
    names = "precision", "recall", "precision_averaged", "recall_averaged", "fpr"
    assert [found[name].value for name in names] == pytest.approx([0.75, 0.9, 0.8125, 0.8, 0.3])


def test_through_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    members, nonmembers = halves(*people(600))
    skops.io.dump(people_pipeline().fit(*members), "m.skops")
    for name, (X, y) in {"in": members, "out": nonmembers, "own": people(600, 1)}.items():
        X.assign(state=y).to_csv(f"{name}.csv", index=False)
    pd.DataFrame(OTHERS[0]).add_prefix("x").assign(kind=OTHERS[1]).to_csv("far.csv", index=False)
    files = "--outsider-data own.csv --transfer-data far.csv --transfer-label kind --shadows 2"
    with pytest.raises(SystemExit, match="0"):
        main(f"model m.skops --members in.csv --nonmembers out.csv --label state {files}".split())
    report = Report.load("audit")
    assert report.errors == ""
    assert all(report.attacks[name].metrics["auc"].low > 0.5 for name in OUTSIDERS)
