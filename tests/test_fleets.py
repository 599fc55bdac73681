"""Each fleet against one-by-one training."""

import numpy as np
import pytest
from rich.progress import Progress
from scipy import sparse
from scipy.special import expit
from sklearn.ensemble import BaggingClassifier, ExtraTreesClassifier
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, PolynomialFeatures, StandardScaler

from leakaudit import audit_model
from leakaudit.shadows.candidates import Candidates
from leakaudit.shadows.clones import clone_recipe
from leakaudit.shadows.plan import Plan
from leakaudit.shadows.training import ShadowLoop
from leakaudit.shadows.workers import Workers
from tests.synthetic import forest, people, people_pipeline, records, split

pytestmark = pytest.mark.filterwarnings("ignore")


def shadows(model, X, y, fleets, rounds=1):
    """Each shadow's log-odds for the true labels, and how they were trained."""
    classes, labels = np.unique(y, return_inverse=True)
    candidates = Candidates(X, labels, classes, np.arange(len(y), dtype=np.uint64))
    recipe = clone_recipe(candidates, model, fleets=fleets)
    trainer = ShadowLoop(recipe, Plan(0.5, 0), None, Workers(1), Progress(disable=True))
    trainer.extend_to(rounds)
    return np.array([trainer.observations[at].phi for at in range(2 * rounds)]), recipe.description


def assert_same_outputs(model, X, y, tolerance, fleet=True):
    (ours, how), (theirs, _) = (shadows(model, X, y, fleets) for fleets in (True, False))
    assert ("fleet" in how) == fleet
    np.testing.assert_allclose(ours, theirs, atol=tolerance)


@pytest.mark.parametrize("share", [0.25, 0.5, 0.75])
def test_every_round_is_balanced_and_differs_from_the_last(share):
    labels, plan = np.random.default_rng(0).integers(3, size=101), Plan(share, 0)
    masks = plan.masks(labels, 0)
    assert (masks.mean(axis=0) == share).all()
    assert np.abs(masks.mean(axis=1) - share).max() < 0.01
    assert not np.array_equal(masks, plan.masks(labels, 1))


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(tol=1e-8, max_iter=999),
        LogisticRegression(tol=1e-8, C=0.02, fit_intercept=False, class_weight={0: 3}),
        LogisticRegression(tol=1e-8, class_weight="balanced", solver="newton-cholesky"),
        RidgeClassifier(alpha=5, tol=1e-9),
        RidgeClassifier(class_weight="balanced", tol=1e-9),
    ],
)
def test_linear_fleet_gives_the_same_outputs(model, classes, container):
    X, y = records(400, features=12, classes=classes)
    assert_same_outputs(model, container(X), y, 1e-4)


def test_wide_linear_fleet_gives_the_same_outputs():
    X = sparse.random_array((300, 1500), density=0.02, rng=0, format="csr")
    assert_same_outputs(LogisticRegression(tol=1e-8), X, records(300)[1], 1e-4)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("filled", [1, 0.1])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"activation": "tanh", "hidden_layer_sizes": (16, 8), "alpha": 1.0, "batch_size": 64},
        {"activation": "logistic", "learning_rate_init": 0.01, "shuffle": False},
        {"activation": "identity", "tol": 0.01, "n_iter_no_change": 2, "beta_1": 0.5},
    ],
)
def test_mlp_fleet_follows_scikit_learn_step_for_step(settings, classes, filled):
    X, y = records(500, features=20, classes=classes)
    X *= np.random.default_rng(0).random(X.shape) < filled
    assert_same_outputs(
        MLPClassifier(**{"hidden_layer_sizes": 16, "max_iter": 25} | settings), X, y, 2e-3
    )


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "limits", [{"max_depth": 3}, {"min_samples_leaf": 0.1}, {"min_samples_split": 250}]
)
def test_compiled_trees_give_the_same_outputs_where_nothing_is_random(limits, classes):
    X, y = records(1500, classes=classes)
    X[:, 0], X[:, 1] = X[:, 0] > 0, X[:, 1].round(1)
    model = forest(2, bootstrap=False, max_features=None, **{"min_samples_leaf": 25} | limits)
    assert_same_outputs(model, X, y, 1e-5)


@pytest.mark.parametrize(
    "settings", [{}, {"min_samples_leaf": 5}, {"max_features": 1, "max_depth": 6}]
)
def test_compiled_forests_have_the_same_distribution(settings):
    X, y = records(300, features=16, classes=3)
    X[:, 4:] = X[:, 4:] > 1.5
    ours, theirs = (
        expit(shadows(forest(400, **settings), X, y, fleets)[0]) for fleets in (True, False)
    )
    few, their_few = (
        expit(shadows(forest(10, **settings), X, y, fleets, 4)[0][:2]) for fleets in (True, False)
    )
    noise = np.std(their_few - theirs)
    assert np.std(few - ours) == pytest.approx(noise, rel=0.15)
    # Two forests of 400 trees on the same rows differ by this much when only the seed differs.
    assert np.sqrt(np.mean((ours - theirs) ** 2)) < 1.2 * noise * np.sqrt(2 * 10 / 400)


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(l1_ratio=1, solver="saga"),
        LogisticRegression(solver="liblinear"),
        LogisticRegression(max_iter=1),
        MLPClassifier(8, solver="sgd", max_iter=5),
        MLPClassifier(8, early_stopping=True, max_iter=5),
        forest(5, criterion="entropy"),
        forest(5, class_weight="balanced"),
        forest(5, max_samples=0.5),
    ],
)
def test_other_settings_train_one_by_one(model):
    assert_same_outputs(model, *records(300), 0, fleet=False)


def test_forests_with_missing_values_train_one_by_one():
    X, y = records(300)
    X[::7, 0] = np.nan
    assert_same_outputs(forest(5), X, y, 0, fleet=False)


def test_pipelines_refit_whatever_learns_from_the_rows():
    X, y = records(300)
    exact = LogisticRegression(tol=1e-8, max_iter=999)
    assert_same_outputs(make_pipeline(Normalizer(), PolynomialFeatures(2), exact), X, y, 1e-4)
    assert_same_outputs(make_pipeline(StandardScaler(), MLPClassifier(8, max_iter=9)), X, y, 1e-3)
    assert_same_outputs(people_pipeline(exact), *people(300), 1e-9, fleet=False)


@pytest.mark.parametrize(
    "vectorizer",
    [
        TfidfVectorizer(ngram_range=(1, 2), stop_words=["w1"], min_df=2),
        HashingVectorizer(n_features=64, alternate_sign=False),
    ],
)
def test_texts_are_read_once_with_the_same_outputs(vectorizer):
    rng = np.random.default_rng(0)
    texts = np.array(
        [" ".join(f"W{w}" for w in rng.integers(40, size=12)) for _ in range(200)], object
    )
    assert_same_outputs(
        make_pipeline(vectorizer, MultinomialNB()), texts, rng.integers(2, size=200), 0, fleet=False
    )


@pytest.mark.parametrize(
    ("model", "thin"),
    [
        (forest(60), 0),
        (forest(200, min_samples_leaf=3), 12),
        (ExtraTreesClassifier(80, min_samples_leaf=3, random_state=0), 12),
        (BaggingClassifier(n_estimators=75, max_samples=0.4, random_state=0), 12),
        (MLPClassifier(32, learning_rate_init=0.02, max_iter=60, random_state=0), 0),
    ],
)
def test_fleets_keep_the_attacks_power(model, thin):
    members, nonmembers = split(1000, features=8)
    model.fit(*members)
    fast, plain = (
        audit_model(model, members, nonmembers, shadows=16, fleets=f) for f in (True, False)
    )
    assert (fast.provenance["shadows"]["thin"], plain.provenance["shadows"]["thin"]) == (thin, 0)
    for name in ("lira", "rmia", "learned"):
        ours, theirs = (report.attacks[name].metrics["auc"].value - 0.5 for report in (fast, plain))
        assert theirs > 0.1
        assert ours > 0.9 * theirs, name
