import json
import pickle
import subprocess
import sys
from functools import partial

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from catboost import CatBoostClassifier, CatBoostRegressor
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

from leakaudit import InputError, Report, audit_model, harden
from leakaudit.cli import main
from leakaudit.hardening.choosing import choose
from leakaudit.hardening.utility import Utility
from leakaudit.models.hardening.editor import Hardening
from leakaudit.models.hardening.rewriting import hardened, hardening_of, stripped
from leakaudit.models.predictor import Predictor
from tests.synthetic import finding, forest, halves, records, split

pytestmark = pytest.mark.filterwarnings("ignore")
MEMBERS, NONMEMBERS = split(600)
LIGHTGBM = partial(lightgbm.LGBMClassifier, n_estimators=40, verbose=-1, n_jobs=1)
XGBOOST = {"n_estimators": 30, "n_jobs": 1}
CATBOOST = {"iterations": 40, "verbose": False, "allow_writing_files": False, "thread_count": 1}
# With the number of classes, which is 0 for a regression.
MODELS = {
    "lightgbm": (LIGHTGBM, 2),
    "lightgbm, 3 classes": (LIGHTGBM, 3),
    "xgboost": (partial(xgboost.XGBClassifier, **XGBOOST), 2),
    "xgboost, 3 classes": (partial(xgboost.XGBClassifier, **XGBOOST), 3),
    "xgboost, regression": (partial(xgboost.XGBRegressor, **XGBOOST), 0),
    "catboost": (partial(CatBoostClassifier, **CATBOOST), 2),
    "catboost, 3 classes": (partial(CatBoostClassifier, learning_rate=0.1, **CATBOOST), 3),
    "catboost, regression": (partial(CatBoostRegressor, **CATBOOST), 0),
    "histogram": (partial(ensemble.HistGradientBoostingClassifier, max_iter=40), 2),
    "boosting": (partial(ensemble.GradientBoostingClassifier, n_estimators=40, max_depth=5), 2),
    "forest": (partial(forest, oob_score=True), 3),
    "forest, regression": (partial(ensemble.RandomForestRegressor, 20, random_state=0), 0),
    "extra trees": (partial(ensemble.ExtraTreesClassifier, 20, random_state=0), 2),
}


def sets_for(classes):
    X, y = records(600, classes=classes or 2)
    return halves(X, y if classes else X[:, 0] + np.random.default_rng(1).normal(size=600))


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def from_the_file(model, members, nonmembers):
    report = audit_model(model, members, nonmembers, attacks="tree_file")
    assert report.errors == ""
    assert "membership.file_unread" not in [one.code for one in report.findings]
    return report.metrics["auc"].value


@pytest.mark.parametrize("name", MODELS)
def test_removing_the_counts_keeps_predictions_and_the_leak_and_noise_takes_the_leak(name):
    make, classes = MODELS[name]
    members, nonmembers = sets_for(classes)
    model = make().fit(*members)
    saved, rng = pickle.dumps(model), np.random.default_rng(0)
    bare, noisy = (hardened(model, members[0], Hardening(*h), rng) for h in ((1, 0), (10, 0.5)))
    assert pickle.dumps(model) == saved
    assert type(noisy) is type(model)
    assert hardening_of(noisy) == Hardening(10, 0.5)
    assert b"leakaudit." not in pickle.dumps(noisy)
    np.testing.assert_allclose(outputs(bare, members[0]), outputs(model, members[0]), atol=1e-5)
    if is_classifier(model):
        np.testing.assert_allclose(outputs(noisy, nonmembers[0]).sum(axis=1), 1, atol=1e-5)
    assert from_the_file(bare, members, nonmembers) > 0.9
    assert from_the_file(noisy, members, nonmembers) < 0.8


def test_the_attack_is_no_straw_man_and_averaging_copies_takes_the_noise_out():
    model, rng = LIGHTGBM(n_estimators=100).fit(*MEMBERS), np.random.default_rng(0)
    bare = stripped(model, MEMBERS[0], 1)
    report = audit_model(bare.with_noise(0, rng), MEMBERS, NONMEMBERS, attacks="tree_file")
    assert report.metrics["tpr@0.01"].value > 0.9
    errors = [
        bare.with_noise(0.1, rng).predict(MEMBERS[0], raw_score=True)
        - model.predict(MEMBERS[0], raw_score=True)
        for _ in range(9)
    ]
    assert np.mean(errors, axis=0).std() < 0.5 * np.std(errors)


@pytest.fixture(scope="module")
def result():
    members, nonmembers = split(2000)
    model = LIGHTGBM().fit(*members)
    with pytest.MonkeyPatch.context() as patch:
        # The budget holds for most draws of the noise, so a test needs one that is fixed.
        patch.setattr(np.random, "default_rng", lambda seed=0, rng=np.random.default_rng: rng(seed))
        return model, harden(model, members, nonmembers, shadows=8)


def test_the_report_leads_with_before_and_after_and_the_budget_holds_on_other_rows(result):
    model, report, (X, y) = result[0], result[1].report, records(20_000, seed=1)
    assert (report.errors, [one for one in report.findings if one.is_doubt]) == ("", [])
    assert report.summary.found.startswith("Before hardening")
    assert report.metrics["original_tpr"].value > 0.9 > 0.4 > report.metrics["tpr@0.01"].value
    assert "each hardened" in report.provenance["shadows"]["recipe"]
    assert all(words in report.to_html() for words in ("TreeSHAP", "no formal guarantee"))
    before, after = (roc_auc_score(y, outputs(m, X)[:, 1]) for m in (model, result[1].model))
    assert before - after < 0.003


def test_a_model_that_saw_the_nonmembers_does_not_pass_once_noise_hides_that():
    model = LIGHTGBM(n_estimators=10).fit(*records(600))
    report = harden(model, MEMBERS, NONMEMBERS, shadows=2, max_loss=0.2).report
    assert finding(report, "file_unread").subject == "the original model"


def test_the_noise_is_not_fixed_by_the_seed_and_without_nonmembers_nothing_passes():
    model = LIGHTGBM(n_estimators=5).fit(*MEMBERS)
    first, second = (harden(model, MEMBERS, max_tpr=0.9) for _ in range(2))
    assert first.report.provenance["hardening"] == second.report.provenance["hardening"]
    assert not np.allclose(*(outputs(one.model, MEMBERS[0]) for one in (first, second)))
    assert (first.report.verdict, first.report.policy.passed) == ("inconclusive", False)


def test_noise_that_costs_no_auc_still_leaves_the_probabilities_usable():
    X, y = np.sign(MEMBERS[0]), MEMBERS[0][:, 0] > 0
    model = LIGHTGBM(n_estimators=2).fit(X, y)
    noisy = choose(model, (X, y), (X, y), max_loss=0.003, seed=0)
    assert 0 < noisy.hardening.noise < 2


def test_a_forest_keeps_no_counts_denominators_parents_midpoints_or_bags():
    model = forest(oob_score=True).fit(*MEMBERS, sample_weight=1 + MEMBERS[1])
    noisy = hardened(model, MEMBERS[0], Hardening(5, 0.25), np.random.default_rng(0))
    assert not {"oob_decision_function_", "oob_score_", "_sample_weight"} & set(vars(noisy))
    values = MEMBERS[0].astype(np.float32).astype(float)
    midpoints = (values[:, None] + values) / 2
    assert np.isin(model[0].tree_.threshold, midpoints).sum() > 20
    for one in noisy:
        tree = one.tree_
        assert one.random_state is noisy.random_state is None
        assert not np.any([tree.n_node_samples, tree.weighted_n_node_samples, tree.impurity])
        assert not tree.value[tree.children_left >= 0].any()
        assert set(tree.value.flat) <= {0, 0.25, 0.5, 0.75, 1}
    assert not np.isin(noisy[0].tree_.threshold, midpoints).any()


def test_merging_small_leaves_keeps_the_mean_of_a_tree():
    X, y = np.arange(100.0)[:, None], np.arange(100) % 20 == 0
    merged = stripped(DecisionTreeClassifier().fit(X, y), X, 10).model
    assert np.bincount(merged.apply(X))[np.unique(merged.apply(X))].min() >= 8
    assert merged.predict_proba(X)[:, 1].mean() == pytest.approx(0.05, abs=0.01)


def test_a_boosters_file_keeps_no_members_values_ranges_sums_or_scores():
    X, y = MEMBERS
    options = {"early_stopping_rounds": 3, "random_state": 987654, "subsample": 0.9}
    model = xgboost.XGBClassifier(**options).fit(X, y, eval_set=[NONMEMBERS], verbose=False)
    bare = stripped(model, X, 1).model
    np.testing.assert_allclose(outputs(bare, X), outputs(model, X), atol=1e-6)
    assert b"987654" not in pickle.dumps(bare)
    assert not hasattr(bare, "evals_result_")
    saved = json.loads(bare.get_booster().save_raw("json"))["learner"]
    assert list(saved["attributes"]) == ["hardened"]
    for tree in saved["gradient_booster"]["model"]["trees"]:
        assert not np.any([tree["sum_hessian"], tree["base_weights"], tree["loss_changes"]])
        assert not np.isin(np.float32(tree["split_conditions"]), np.float32(X)).any()
    model = LIGHTGBM(random_state=987654).fit(X, y)
    assert repr(float(X[:, 0].max()))[:12] in model.booster_.model_to_string()
    saved = pickle.dumps(stripped(model, X, 1).model)
    assert not any(part in saved for part in (repr(float(X[:, 0].max()))[:12].encode(), b"987654"))


def test_a_stamp_is_not_believed_once_the_model_is_fitted_again():
    noisy = hardened(forest(5).fit(*MEMBERS), MEMBERS[0], Hardening(5, 1), np.random.default_rng(0))
    with pytest.raises(InputError, match="hardened already"):
        harden(noisy, MEMBERS)
    assert hardening_of(noisy.fit(*MEMBERS)) is None


def encoding(encoder, learner, pandas=False):
    encode = make_column_transformer((encoder, ["mail", "code"]), remainder="passthrough")
    return make_pipeline(encode.set_output(transform="pandas" if pandas else "default"), learner)


@pytest.mark.parametrize(
    "model",
    [
        encoding(OneHotEncoder(), LogisticRegression()),
        encoding(OneHotEncoder(sparse_output=False), LIGHTGBM(), pandas=True),
        encoding(OneHotEncoder(sparse_output=False, min_frequency=3), forest(3), pandas=True),
        GridSearchCV(
            encoding(
                OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1), forest(3)
            ),
            {"randomforestclassifier__max_depth": [3]},
            cv=2,
        ),
        make_pipeline(make_column_transformer((TfidfVectorizer(), "mail")), forest(3)),
        LIGHTGBM(),
        ensemble.HistGradientBoostingClassifier(max_iter=5),
    ],
)
def test_rare_categories_lose_their_names_and_common_ones_predict_as_before(model):
    rows, (X, y) = np.arange(300), MEMBERS
    is_rare = rows < 40
    mail = np.where(is_rare, [f"someone{row}" for row in rows], np.where(y, "left", "right"))
    table = pd.DataFrame(
        {"x": X[:, 0], "mail": mail, "code": np.where(is_rare, 7001 * rows + 5, y)}
    )
    if "transformer" not in str(model):
        table = table.astype({"mail": "category", "code": "category"})
    bare = stripped(model.fit(table, y), table, 1)
    assert b"someone" in pickle.dumps(model)
    assert b"someone" not in pickle.dumps(bare.model)
    assert bare.dropped == (40 if "Tfidf" in str(model) else 80)
    np.testing.assert_allclose(*(outputs(m, table)[~is_rare] for m in (model, bare.model)))


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (KNeighborsClassifier(), "training rows that it keeps"),
        (CalibratedClassifierCV(forest(2), cv=2), "can't be hardened where they are"),
        (LIGHTGBM(n_estimators=2, linear_tree=True), "fields that can't be hardened"),
        (xgboost.XGBClassifier(n_estimators=2, booster="gblinear"), "Only XGBoost's trees"),
        (CatBoostClassifier(cat_features=[0], **CATBOOST), "exact counts"),
        (CatBoostClassifier(grow_policy="Depthwise", **CATBOOST), "symmetric trees"),
    ],
)
def test_what_cannot_be_hardened_is_refused(model, words):
    members = (3 * MEMBERS[0]).astype(int), MEMBERS[1]
    with pytest.raises(InputError, match=words):
        harden(model.fit(*members), members)


def test_bad_input_is_refused():
    with pytest.raises(InputError, match="own models can be hardened"):
        harden(lambda X: X[:, 0], MEMBERS)
    with pytest.raises(InputError, match="max_loss is 3"):
        harden(forest(2).fit(*MEMBERS), MEMBERS, max_loss=3)
    with pytest.raises(InputError, match="not fitted"):
        harden(forest(2), MEMBERS)


def test_the_rows_of_the_auc_have_its_mean_and_its_standard_error():
    model, (X, y) = forest(5).fit(*MEMBERS), NONMEMBERS
    utility = Utility.of(Predictor.of(model, X, y), X, y, are_unseen=True)
    each, scores = utility.by_row(utility.predicts), outputs(model, X)[:, 1]
    assert each.mean() == pytest.approx(roc_auc_score(y, scores))
    samples = np.random.default_rng(0).integers(300, size=(200, 300))
    spread = np.std([roc_auc_score(y[rows], scores[rows]) for rows in samples])
    assert each.std() / 300**0.5 == pytest.approx(spread, rel=0.15)


LOAD = """
import sys
sys.modules["leakaudit"] = None
import catboost, lightgbm, numpy, skops.io, xgboost
X = numpy.load("in.npz")["X"]
lightgbm.Booster(model_file="txt/private/model.txt").predict(X)
xgboost.Booster(model_file="json/private/model.json").inplace_predict(X)
catboost.CatBoostClassifier().load_model("cbm/private/model.cbm").predict(X)
skops.io.load("pkl/private/model.skops", trusted=["sklearn.tree._tree.Tree"]).predict(X)
"""


def test_the_command_writes_files_that_load_without_it_and_that_an_audit_reads(
    tmp_path, monkeypatch
):
    def run(command):
        with pytest.raises(SystemExit, match=r"^0$"):
            main(f"{command} --members in.npz --label y".split())

    monkeypatch.chdir(tmp_path)
    for name, (X, y) in (("in", MEMBERS), ("out", NONMEMBERS)):
        np.savez(name, X=X, y=y)
    LIGHTGBM(n_estimators=9).fit(*MEMBERS).booster_.save_model("model.txt")
    xgboost.XGBClassifier(n_estimators=9).fit(*MEMBERS).save_model("model.json")
    CatBoostClassifier(**CATBOOST | {"iterations": 9}).fit(*MEMBERS).save_model("model.cbm")
    joblib.dump(forest(5).fit(*MEMBERS), "model.pkl")
    for kind in ("txt", "json", "cbm", "pkl"):
        run(f"harden model.{kind} --trust --out {kind}")
        (saved,) = tmp_path.glob(f"{kind}/private/model.*")
        run(f"model {saved} --nonmembers out.npz --shadows 2 --out again")
        report = Report.load("again")
        assert (report.errors, "tree_file" in report.attacks) == ("", True)
        assert not {"membership.file_unread", "membership.single_leaves"} & {
            one.code for one in report.findings
        }
        assert kind == "json" or "each hardened" in report.provenance["shadows"]["recipe"]
        assert finding(report, "stored_rows").status == "none detected"
    subprocess.run([sys.executable, "-c", LOAD], check=True)


def test_a_value_that_one_person_has_in_many_rows_loses_its_name():
    X, y = MEMBERS[0][:300], MEMBERS[1][:300]
    person = np.maximum(np.arange(300), 19)
    table = pd.DataFrame({"x": X[:, 0], "ward": np.where(person == 19, "hers", "general")})
    model = LIGHTGBM(n_estimators=3).fit(table := table.astype({"ward": "category"}), y)
    assert b"hers" in pickle.dumps(harden(model, (table, y)).model)
    assert b"hers" not in pickle.dumps(harden(model, (table, y), person=person).model)
