"""Labels only, and the model file."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.impute import KNNImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from leakaudit import audit_model
from leakaudit.models.variation import variation_of
from tests.synthetic import (
    assert_found,
    finding,
    forest,
    halves,
    people,
    people_pipeline,
    records,
    split,
)

pytestmark = pytest.mark.filterwarnings("ignore")
RNG = np.random.default_rng(0)


def test_labels_alone_find_far_more_than_the_gap_and_never_see_a_score():
    members, nonmembers = split(1000, features=80)
    model, asked = LogisticRegression().fit(*members), []

    def labels(X):
        asked.append(len(X))
        return model.predict(X)

    report = audit_model(labels, members, nonmembers, train=LogisticRegression(), shadows=16)
    assert_found(report)
    assert (report.provenance["access"], list(report.scores)) == ("labels", ["gap", "label_only"])
    assert sum(asked) == 32 + 64 * 1000
    with_scores = audit_model(model, members, nonmembers, attacks="lira", shadows=16)
    assert report.metrics["tpr@0.1"].value > 0.8 * with_scores.metrics["tpr@0.1"].value
    assert report.metrics["tpr@0.1"].low > 0.1 > report.attacks["gap"].metrics["tpr@0.1"].value
    with_scores_withheld = audit_model(model, members, nonmembers, access="labels", shadows=16)
    assert with_scores_withheld.scores.equals(report.scores)


def test_labels_alone_on_text_and_nulls():
    members, nonmembers = halves(*people(600))
    model = people_pipeline(forest(10)).fit(*members)
    assert_found(
        audit_model(model, members, nonmembers, access="labels", shadows=8, label_queries=16)
    )


@pytest.mark.parametrize("container", [pd.DataFrame, pl.from_pandas])
def test_noisy_rows_are_valid_records(container):
    table = people(500)[0].assign(
        insured=lambda t: t["age"] > 40, ward=lambda t: t["postcode"].astype("category")
    )
    X = container(table)
    noisy = variation_of(X).noisy(X, 0.5, RNG)
    assert type(noisy) is type(X) and list(noisy.dtypes) == list(X.dtypes)
    noisy = noisy if isinstance(noisy, pd.DataFrame) else noisy.to_pandas()
    assert noisy["age"].between(18, 89).all()
    assert (noisy["age"] - table["age"]).std() == pytest.approx(0.5 * table["age"].std(), rel=0.2)
    assert noisy["weight"].isna().equals(table["weight"].isna())
    for name in ("postcode", "insured", "ward"):
        assert set(noisy[name]) == set(table[name])
        assert 0.02 < (noisy[name].to_numpy() != table[name].to_numpy()).mean() < 0.15


def test_noise_keeps_indicators_and_one_hot_groups():
    X = np.hstack([np.eye(4)[RNG.integers(4, size=500)], RNG.random((500, 3)) < 0.5])
    noisy = variation_of(X).noisy(X, 1, RNG)
    assert np.isin(noisy, (0, 1)).all() and (noisy[:, :4].sum(axis=1) == 1).all()
    assert (noisy != X).any(axis=0).all()
    bags = sparse.csr_array(X)
    assert set(variation_of(bags).noisy(bags, 1, RNG).data) == {1}


class Hoarder(ClassifierMixin, BaseEstimator):
    """Predicts a constant, so no attack on its outputs can work."""

    def fit(self, X, y):
        self.classes_, self.notes_ = np.unique(y), {"examples": X[:3].copy()}
        return self

    def predict_proba(self, X):
        return np.full((len(X), 2), 0.5)


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), KNeighborsClassifier(99)),
        SVC(C=0.01),
        GaussianProcessClassifier(optimizer=None),
        make_pipeline(Nystroem(n_components=5, random_state=0), LogisticRegression()),
        make_pipeline(KNNImputer(), LogisticRegression()),
        Hoarder(),
    ],
)
def test_stored_rows_are_a_leak_whatever_the_attacks_find(model):
    # All of these fit their members a little better. In this draw, only one does so measurably.
    members, nonmembers = split(400, seed=4)
    report = audit_model(model.fit(*members), members, nonmembers, attacks="loss", max_tpr=0.5)
    by_scores = "leak" if isinstance(model, GaussianProcessClassifier) else "inconclusive"
    assert finding(report, "inference").status == by_scores
    assert (report.verdict, report.policy.passed) == ("leak", False)
    assert "holds training rows" in report.summary.found
    assert report.risk.loc["member", "stored"].sum() >= 3
    assert not report.risk.loc["non-member", "stored"].any()
    assert (
        audit_model(model, members, nonmembers, attacks="loss", access="scores").verdict
        == by_scores
    )


def test_one_persons_value_in_an_encoder():
    X, y = people(400)
    model = people_pipeline(LogisticRegression())
    report = audit_model(model.fit(X[:200], y[:200]), *halves(X, y), attacks="loss")
    assert finding(report, "stored_values").status == "none detected"
    X.loc[5, "postcode"] = "MARKER"
    report = audit_model(model.fit(X[:200], y[:200]), *halves(X, y), attacks="loss")
    assert finding(report, "stored_values").status == "leak"
    assert list(np.flatnonzero(report.risk["stored"])) == [5]
    assert "MARKER" not in report.to_json()


def test_a_vocabulary_leaks_only_if_it_came_from_the_members():
    texts = np.array(
        [" ".join(f"w{w}" for w in RNG.zipf(1.3, 9) % 3000) for _ in range(600)], object
    )
    y, model = (
        RNG.integers(2, size=600),
        make_pipeline(TfidfVectorizer(max_features=300), LogisticRegression()),
    )
    for rows, status in ((slice(200), "leak"), (slice(400, 600), "none detected")):
        report = audit_model(
            model.fit(texts[rows], y[rows]), *halves(texts[:400], y[:400]), attacks="gap"
        )
        assert finding(report, "stored_values").status == status


def test_leaves_that_hold_one_person():
    members, nonmembers = split(300)
    model = forest(3).fit(*members)
    single = sum((tree.tree_.n_node_samples == 1).sum() for tree in model.estimators_)
    assert finding(
        audit_model(model, members, nonmembers, attacks="gap"), "single_leaves"
    ).detail.startswith(f"{single} of")
    model = forest(3, min_samples_leaf=2).fit(*members)
    assert (
        finding(audit_model(model, members, nonmembers, attacks="gap"), "single_leaves").advice
        == ""
    )
    stranger = forest(3).fit(*records(300, seed=9))
    assert audit_model(stranger, members, nonmembers, attacks="loss").verdict != "leak"
