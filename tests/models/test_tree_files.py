"""The attack on the statistics in tree models' files, on synthetic records."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor, early_stopping
from onnxmltools import convert_lightgbm, convert_xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn import ensemble
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier, XGBRegressor

from leakaudit import InputError, audit_model
from leakaudit.models.boosters import LightGbmBooster
from leakaudit.models.trees.reading import read_trees
from leakaudit.models.trees.wrappers import Learner
from tests.synthetic import finding, forest, halves, people, people_pipeline, records, split

LIGHTGBM = {"n_estimators": 40, "min_child_samples": 10, "verbose": -1, "n_jobs": 1}
XGBOOST = {"n_estimators": 40, "n_jobs": 1}
CATBOOST = {"iterations": 40, "verbose": False, "allow_writing_files": False, "thread_count": 1}
CLASSIFIERS = {
    "lightgbm": LGBMClassifier(**LIGHTGBM, reg_lambda=2),
    "xgboost": XGBClassifier(**XGBOOST, learning_rate=0.2),
    "catboost": CatBoostClassifier(**CATBOOST),
    "histogram": ensemble.HistGradientBoostingClassifier(max_iter=40, min_samples_leaf=10),
    "gradient boosting": ensemble.GradientBoostingClassifier(n_estimators=40, max_depth=5),
    "forest": forest(),
    "extra trees": ensemble.ExtraTreesClassifier(30, min_samples_leaf=2),
    "tree": DecisionTreeClassifier(),
}
REGRESSORS = {
    "lightgbm": LGBMRegressor(**LIGHTGBM),
    "xgboost": XGBRegressor(**XGBOOST),
    "catboost": CatBoostRegressor(**CATBOOST),
    "histogram": ensemble.HistGradientBoostingRegressor(max_iter=40, min_samples_leaf=10),
    "gradient boosting": ensemble.GradientBoostingRegressor(n_estimators=40, max_depth=5),
    "forest": ensemble.RandomForestRegressor(30),
}
IS_MEMBER = np.arange(600) < 300


def assert_only_the_members_explain(model, X, y, weights=None, is_member=IS_MEMBER):
    (file,) = read_trees(Learner(model, X, y, is_member.mean()), weights, None, knows=1)
    file = replace(file, is_partial=False)
    assert file.is_explained_by(is_member)
    assert not file.is_explained_by(np.roll(is_member, 30))


def found(model, members, nonmembers, **options):
    report = audit_model(model, members, nonmembers, attacks="tree_file", **options)
    assert report.errors == ""
    return report.metrics["tpr@0.1"].value


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_the_members_satisfy_a_classifiers_equations(name, classes):
    X, y = records(600, classes=classes)
    assert_only_the_members_explain(clone(CLASSIFIERS[name]).fit(X[:300], y[:300]), X, y)


@pytest.mark.parametrize("name", REGRESSORS)
def test_the_members_satisfy_a_regressors_equations(name):
    X, y = records(600)
    y = X[:, 0] + y
    assert_only_the_members_explain(clone(REGRESSORS[name]).fit(X[:300], y[:300]), X, y)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_weights_and_missing_values(name):
    (X, y), rng = records(600), np.random.default_rng(0)
    weights = rng.uniform(0.5, 2, 600)
    if name != "gradient boosting":
        X[rng.random(X.shape) < 0.1] = np.nan
    model = clone(CLASSIFIERS[name]).fit(X[:300], y[:300], sample_weight=weights[:300])
    assert_only_the_members_explain(model, X, y, weights)


@pytest.mark.parametrize(
    "model",
    [
        LGBMClassifier(**LIGHTGBM),
        XGBClassifier(**XGBOOST, enable_categorical=True),
        CatBoostClassifier(**CATBOOST, cat_features=["ward"]),
        CLASSIFIERS["histogram"],
    ],
)
def test_categories(model):
    X, y = records(600)
    X = pd.DataFrame(X).add_prefix("x").assign(ward=pd.cut(X[:, 0], 6, labels=list("cafbed")))
    X["ward"] = X["ward"].cat.as_unordered()
    model = type(model)(**model.get_params()).fit(X[:300], y[:300])
    # CatBoost encodes a row's category in training otherwise than in prediction.
    assert found(model, *halves(X, y)) > (0.6 if isinstance(model, CatBoostClassifier) else 0.9)


@pytest.mark.parametrize(
    "model",
    [
        LGBMClassifier(**LIGHTGBM, class_weight="balanced"),
        LGBMClassifier(**LIGHTGBM, class_weight={1: 4}),
        LGBMClassifier(**LIGHTGBM, is_unbalance=True),
        CatBoostClassifier(**CATBOOST, auto_class_weights="Balanced"),
        LGBMClassifier(**LIGHTGBM, scale_pos_weight=3),
        LGBMClassifier(**LIGHTGBM, reg_alpha=0.5),
        LGBMClassifier(**LIGHTGBM, boosting_type="dart"),
        LGBMRegressor(**LIGHTGBM, objective="poisson"),
        XGBClassifier(**XGBOOST, scale_pos_weight=3),
        XGBClassifier(**XGBOOST, reg_alpha=0.5),
        XGBClassifier(**XGBOOST, max_delta_step=1),
        clone(CLASSIFIERS["histogram"]).set_params(class_weight="balanced"),
    ],
)
def test_settings_that_change_the_leaves_hide_no_one(model):
    X, y = records(600, classes=3)
    members, nonmembers = halves(X, (y == 0).astype(int))
    assert found(clone(model).fit(*members), members, nonmembers) > 0.9


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "gradient boosting"])
def test_sampled_rows_are_noise_in_the_equations(name):
    model, (X, y) = clone(CLASSIFIERS[name]).set_params(subsample=0.8), records(600)
    model.set_params(**{"subsample_freq": 1} if name == "lightgbm" else {}).fit(X[:300], y[:300])
    (file,) = read_trees(Learner(model, X, y, 0.5), None, None, knows=1)
    assert file.is_explained_by(IS_MEMBER)
    assert found(model, *halves(X, y)) > 0.5


@pytest.mark.parametrize("setting", [{"class_weight": "balanced"}, {"is_unbalance": True}])
def test_balanced_weights_are_read_from_a_file_that_does_not_state_them(setting):
    X, y = records(600, classes=5)
    y = (y == 0).astype(int)
    booster = LGBMClassifier(**LIGHTGBM, **setting).fit(X[:300], y[:300]).booster_
    assert_only_the_members_explain(LightGbmBooster(booster), X, y)


def test_early_stopping():
    X, y = records(800)
    model = LGBMClassifier(**LIGHTGBM, learning_rate=0.03)
    stopping = [early_stopping(3, verbose=False)]
    model.set_params(n_estimators=300).fit(
        X[:300], y[:300], eval_set=[(X[600:], y[600:])], callbacks=stopping
    )
    assert model.best_iteration_ < 300
    assert_only_the_members_explain(model, X[:600], y[:600])
    # It holds a tenth of the members back, and those can't be found.
    held_back = clone(CLASSIFIERS["histogram"]).set_params(early_stopping=True, learning_rate=0.03)
    assert found(held_back.fit(X[:300], y[:300]), *halves(X[:600], y[:600])) > 0.8


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: make_pipeline(StandardScaler(), model),
        lambda model: make_pipeline(SelectFromModel(model), LogisticRegression()),
        lambda model: GridSearchCV(model, {"num_leaves": [20, 31]}, cv=2),
        lambda model: FixedThresholdClassifier(model, threshold=0.3),
        lambda model: CalibratedClassifierCV(model, cv=3),
        lambda model: CalibratedClassifierCV(model, cv=3, ensemble=False),
        lambda model: OneVsRestClassifier(make_pipeline(StandardScaler(), model)),
        lambda model: ensemble.VotingClassifier(
            [("linear", LogisticRegression()), ("trees", model)], voting="soft"
        ),
        lambda model: ensemble.StackingClassifier([("trees", model)], cv=2),
        lambda _: TransformedTargetRegressor(REGRESSORS["lightgbm"], transformer=StandardScaler()),
    ],
)
def test_a_wrapper_hides_no_one(wrap):
    members, nonmembers = split(600)
    assert found(wrap(clone(CLASSIFIERS["lightgbm"])).fit(*members), members, nonmembers) > 0.9


def test_text_columns_and_labels_behind_an_encoder():
    members, nonmembers = halves(*people(600))
    model = people_pipeline(clone(CLASSIFIERS["lightgbm"])).fit(*members)
    assert found(model, members, nonmembers) > 0.9


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "name", ["lightgbm", "xgboost", "histogram", "gradient boosting", "forest"]
)
def test_an_onnx_export_gives_members_away_by_its_values(name, classes):
    X, y = records(600, classes=classes)
    members, nonmembers = halves(X.astype(np.float32), y)
    model, given = clone(CLASSIFIERS[name]).fit(*members), [("x", FloatTensorType([None, 6]))]
    convert = {"lightgbm": convert_lightgbm, "xgboost": convert_xgboost}.get(name)
    file = convert(model, initial_types=given) if convert else to_onnx(model, members[0][:1])
    assert found(file, members, nonmembers, train=model) > 0.8


@pytest.fixture(scope="module")
def booster():
    members, nonmembers = split(1000)
    model = LGBMClassifier(**LIGHTGBM, learning_rate=0.02).fit(*members)
    return model, members, nonmembers


def test_a_booster_whose_scores_meet_a_policy_fails_it_as_a_file(booster):
    assert audit_model(*booster, access="scores", max_tpr=0.25).policy.passed
    report = audit_model(*booster, max_tpr=0.25)
    assert (report.headline, report.policy.passed) == ("tree_file", False)
    assert report.metrics["labels_recovered"].value > 0.99 > report.metrics["labels_predicted"].high
    assert finding(report, "labels").status == "noted"
    table = next(one.table for one in report.sections if one.title == "What the attacker knows")
    (_, *labels), (_, *scores), (_, whole, half, alone) = table.rows
    assert whole.value > 0.8 > 0.25 > max(one.value for one in (*labels, *scores, half, alone))


def test_an_attacker_with_part_of_the_pool(booster):
    report = audit_model(*booster, knows=0.5)
    assert report.errors == ""
    assert report.metrics["auc"].value < 0.8
    assert report.scores.notna().all(axis=1).sum() == 500
    assert "only 50% of" in finding(report, "inference").threat_model
    with pytest.raises(InputError, match="knows"):
        audit_model(*booster, knows=50)


def test_a_file_that_the_members_do_not_explain_never_passes(booster):
    model, _, nonmembers = booster
    others = records(500, seed=7)
    report = audit_model(model, others, nonmembers, max_tpr=0.25)
    assert report.verdict != "none detected"
    assert not report.policy.passed
    assert finding(report, "file_unread").is_doubt


@pytest.mark.parametrize(
    "limit", ["numerics.leaf_system.LARGEST_SIDE", "models.trees.boosted_readers.MOST_LEAVES"]
)
def test_a_file_too_large_to_solve_whole_never_passes(booster, monkeypatch, limit):
    monkeypatch.setattr(f"leakaudit.{limit}", 200 if "SIDE" in limit else 3000)
    report = audit_model(*booster, max_tpr=0.9)
    assert report.metrics["tpr@0.01"].value < 0.8
    assert not report.policy.passed


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(RFE(forest(5)), LogisticRegression()),
        FixedThresholdClassifier(
            make_pipeline(RFE(forest(5)), DecisionTreeClassifier(max_depth=1))
        ),
        make_pipeline(ensemble.RandomTreesEmbedding(5), LogisticRegression()),
        ensemble.GradientBoostingClassifier(n_estimators=2, init=forest(5, min_samples_leaf=40)),
    ],
)
def test_trees_that_only_help_the_model_stop_a_pass(model):
    members, nonmembers = split(600)
    report = audit_model(clone(model).fit(*members), members, nonmembers, shadows=2, max_tpr=0.9)
    assert finding(report, "file_unread").is_doubt
    assert not report.policy.passed
