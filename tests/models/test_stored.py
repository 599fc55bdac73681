"""Stored rows and rare values are found in any object or file, and only when they are there."""

import json
import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from scipy import sparse
from skl2onnx import to_onnx
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KDTree, KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

from leakaudit import audit_model
from leakaudit.core.annotations import Annotations
from leakaudit.core.pool import build_pool
from leakaudit.membership.file_findings import file_findings
from leakaudit.membership.measurement import FILE_SHARE
from leakaudit.membership.model_file import search_file
from leakaudit.models.onnx_graph import OnnxModel
from tests.synthetic import finding, halves, records

pytestmark = pytest.mark.filterwarnings("ignore")
NUMBERS, Y = records(480)
TABLE = pd.DataFrame(
    {"email": [f"person{n}@example.org" for n in range(480)], "dose": NUMBERS[:, 0].astype("f4")}
)
MEMBERS, NONMEMBERS = halves(TABLE, Y)
ROWS = NUMBERS[:240]


def search(model, X=TABLE, person=None):
    """The file's contents, and its findings on rows and values. The first half are the members."""
    sets = halves(X, Y[: X.shape[0]])
    notes = Annotations(**dict.fromkeys(Annotations.__annotations__) | {"person": person})
    pool = build_pool(*sets, np.arange(2), notes)
    file = search_file(model, pool, FILE_SHARE)
    return file, *file_findings(file, pool)[:2]


def one_hot(column="email", **settings):
    encoder = OneHotEncoder(handle_unknown="ignore", **settings)
    return make_pipeline(make_column_transformer((encoder, [column])), LogisticRegression())


def assert_emails_found(model):
    file, _, values = search(model)
    assert values.status == "leak"
    assert "'email', the file keeps 240 value(s)" in values.detail
    assert "0 of the 240 that one non-member" in values.detail
    assert file.by_value.sum() == 240
    assert "example.org" not in repr(values)


class ForeignEncoder(TransformerMixin, BaseEstimator):
    """Keeps a list of mappings, as category_encoders does."""

    def fit(self, X, y):
        self.mapping = [{"col": "email", "mapping": pd.Series(y, X["email"].to_numpy())}]
        return self

    def transform(self, X):
        return X["email"].map(self.mapping[0]["mapping"]).fillna(0.5).to_frame()


@pytest.mark.parametrize(
    "model",
    [
        FixedThresholdClassifier(one_hot()),
        VotingClassifier([("only", one_hot())], voting="soft"),
        OneVsRestClassifier(one_hot()),
        CalibratedClassifierCV(one_hot(), cv=3),
        one_hot(min_frequency=10),
        make_pipeline(ForeignEncoder(), LogisticRegression()),
    ],
)
def test_addresses_inside_any_wrapper(model):
    before = pickle.dumps(model.fit(*MEMBERS))
    assert_emails_found(model)
    assert pickle.dumps(model) == before


def test_addresses_in_onnx():
    typed = TABLE[:1].astype({"email": object})
    assert_emails_found(OnnxModel(to_onnx(one_hot().fit(*MEMBERS), typed)))


@pytest.mark.parametrize(
    "model",
    [
        LGBMClassifier(n_estimators=2, verbose=-1, n_jobs=1),
        XGBClassifier(n_estimators=2, enable_categorical=True, n_jobs=1),
        HistGradientBoostingClassifier(max_iter=2),
    ],
)
def test_addresses_as_pandas_categories(model):
    assert_emails_found(model.fit(MEMBERS[0].astype({"email": "category"}), MEMBERS[1]))


def test_categories_made_before_the_split_name_everyone_and_do_not_pass():
    model = LGBMClassifier(n_estimators=2, verbose=-1, n_jobs=1)
    values = search(model.fit(TABLE.astype({"email": "category"})[:240], MEMBERS[1]))[2]
    assert values.status == "inconclusive"
    assert "240 of the 240" in values.detail


class Slotted:
    __slots__ = ("held",)

    def __init__(self, held):
        self.held = held

    def __getstate__(self):
        raise AssertionError("The search called the model's own code.")


@pytest.mark.parametrize(
    "keep",
    [
        Slotted,
        lambda emails: lambda X: emails,
        lambda emails: json.dumps(emails).encode(),
        lambda emails: pickle.dumps(emails),
        lambda emails: "".join(emails),
        lambda emails: np.array([*map(str.encode, emails), b"\xff"]),
        lambda emails: [SimpleNamespace(address=email.upper()) for email in emails],
        lambda emails: {f"email={email}": 0.0 for email in emails},
        lambda emails: [emails, list(TABLE["email"])],
    ],
)
def test_addresses_however_they_are_held(keep):
    assert_emails_found(SimpleNamespace(notes=keep(list(MEMBERS[0]["email"]))))


def test_values_that_a_step_derives_before_the_encoder():
    reverse = FunctionTransformer(lambda X: X[["email"]].map(lambda email: email[::-1]))
    model = make_pipeline(reverse, OneHotEncoder(handle_unknown="ignore"), LogisticRegression())
    assert_emails_found(OneVsRestClassifier(model).fit(*MEMBERS))


def test_a_sampler_before_the_encoder():
    class Sampling(Pipeline):
        """Has a step without `transform`, as imbalanced-learn's Pipeline may."""

    sampler = SimpleNamespace(sample_indices_=np.arange(240))
    assert_emails_found(Sampling([("sampler", sampler), *one_hot().fit(*MEMBERS).steps]))


def test_ids_of_people_with_several_rows():
    person = pd.Series(np.arange(480) // 2 * 7919 + 10**9, name="patient")
    file = search(SimpleNamespace(groups=person[:240].to_numpy()), NUMBERS, person)[0]
    assert [(c.name, c.values, c.members) for c in file.columns] == [("patient", 120, 120)]


def test_an_id_among_many_numeric_columns(monkeypatch):
    monkeypatch.setattr("leakaudit.models.kept_values.MOST_CELLS", 0)
    X = np.column_stack([records(480, features=40)[0], np.arange(480) * 7919.0 + 10**9])
    assert [column.name for column in search(set(X[:240, -1]), X)[0].columns] == ["40"]


def test_positions_are_not_taken_for_ids():
    X = pd.DataFrame({"id": np.arange(480), "dose": NUMBERS[:, 0]})
    assert search(SimpleNamespace(order=np.arange(240)[::-1]), X)[2].status == "none detected"
    assert search(one_hot("id").fit(X[:240], Y[:240]), X)[2].status == "leak"


def test_rare_codes_and_their_remedies():
    X = pd.DataFrame({"diagnosis": np.random.default_rng(0).zipf(1.3, 480).astype(str)})
    counts, members = X["diagnosis"].value_counts(), X[:240]
    lone = members["diagnosis"].isin(counts.index[counts == 1]).sum()
    file, _, values = search(one_hot("diagnosis").fit(members, Y[:240]), X)
    assert (values.status, file.by_value.sum()) == ("leak", lone)
    assert f"'diagnosis', the file keeps {lone} value(s)" in values.detail
    common = sorted(members["diagnosis"].value_counts().loc[lambda count: count >= 10].index)
    merged = members.where(members.isin(common), counts.index[0])
    for model in (
        one_hot("diagnosis").fit(merged, Y[:240]),
        one_hot("diagnosis", categories=[common]).fit(members, Y[:240]),
    ):
        assert search(model, X)[2].status == "none detected"


def test_one_rare_value_needs_a_sign_that_the_members_trained_the_model():
    X = pd.DataFrame({"ward": ["rare", *["a", "b"] * 239, "a"], "dose": NUMBERS[:, 0]})
    model = one_hot("ward").fit(X[:240], Y[:240])
    assert search(model, X)[2].status == "inconclusive"
    assert search([model, StandardScaler().fit(X[["dose"]][:240])], X)[2].status == "leak"
    declared = one_hot("ward", categories=[["a", "b", "rare"]]).fit(X[:240], Y[:240])
    assert search(declared, X)[2].status == "none detected"


def test_scaled_neighbours_in_onnx():
    X = (NUMBERS * [1, 10, 1e4, 1e-3, 1, 1] + [0, 2000, 0, 0, 50, 0]).astype("f4")
    model = make_pipeline(StandardScaler(), KNeighborsClassifier()).fit(X[:240], Y[:240])
    file, rows, _ = search(OnnxModel(to_onnx(model, X[:1])), X)
    assert (rows.status, file.by_row.sum(), file.rows.found.sum()) == ("leak", 240, 240)


@pytest.mark.parametrize(
    "held",
    [
        np.column_stack([np.arange(240), ROWS, np.ones(240)]),
        ROWS.T.astype("f4"),
        ROWS.ravel(),
        (np.array(1.0), np.empty((0, 6)), [10**400, 1j, pd.NaT, pd.NA, "\ud800", 1], ROWS),
        ROWS.tolist(),
        list(ROWS),
        [dict(zip("abcdef", row, strict=True)) for row in ROWS],
        dict(enumerate(ROWS.T.copy())),
        sparse.coo_array(ROWS),
        KDTree(ROWS),
        SimpleNamespace(scaler=(scaler := StandardScaler().fit(ROWS)), rows=scaler.transform(ROWS)),
    ],
)
def test_rows_however_they_are_held(held):
    file = search(Slotted(held), NUMBERS)[0]
    assert file.by_row.sum() == file.rows.found.sum() == 240


def test_a_table_of_both_sets_still_holds_the_members():
    assert search(Slotted(NUMBERS), NUMBERS)[0].by_row.sum() == 240


def test_another_columns_list_is_not_taken_for_this_ones():
    X = pd.DataFrame({"rare": ["up", *["no"] * 479], "common": ["up", "no"] * 240})
    members = X[:240].assign(rare="no", dose=NUMBERS[:240, 0])
    encoder = make_column_transformer((OneHotEncoder(), list(X)), remainder=StandardScaler())
    model = make_pipeline(encoder.set_params(onehotencoder__handle_unknown="ignore"), None)
    assert search(model.fit(members), X.assign(dose=NUMBERS[:, 0]))[2].status == "none detected"


class Result:
    """Keeps the whole table that it was fitted on, as a statsmodels result does."""

    def __init__(self, table):
        self.model = SimpleNamespace(data=SimpleNamespace(frame=table))

    def predict(self, X):
        return np.full(len(X), 0.4)


def test_an_unknown_object_that_keeps_its_table():
    table = MEMBERS[0].assign(visit=np.arange(240), outcome=MEMBERS[1]).iloc[:, ::-1]
    report = audit_model(Result(table), MEMBERS, NONMEMBERS, attacks="loss")
    assert finding(report, "stored_rows").estimates["members_stored"].value == 1
    assert finding(report, "stored_values").status == report.verdict == "leak"
    assert "example.org" not in report.to_json()
    assert audit_model(Result(None), MEMBERS, NONMEMBERS, attacks="loss").verdict == "inconclusive"


def stranger_case(seed, kind):
    """A model trained on neither set that keeps its own rows, and the records of both sets."""
    rng = np.random.default_rng(seed)
    draws = {
        "long tail": lambda: rng.zipf(1.5, 300).astype(str),
        "short tail": lambda: rng.geometric(0.6, 300).astype(str),
        "small integers": lambda: rng.poisson(2, 300),
        "declared": lambda: np.minimum(rng.geometric(0.5, 300), 8).astype(str),
    }
    X = pd.DataFrame({"code": draws[kind](), "age": rng.integers(18, 90, 300)})
    X["stays"] = rng.poisson(3, 300)
    settings = {"categories": [list("12345678")]} if kind == "declared" else {}
    model = one_hot("code", **settings).fit(X[200:], Y[:100])
    return [model, StandardScaler().fit(X[200:][["age"]]), X[200 : 203 + seed % 2 * 97]], X[:200]


@pytest.mark.parametrize("kind", ["long tail", "short tail", "small integers", "declared"])
def test_a_model_trained_on_neither_set_raises_no_alarm(kind):
    for seed in range(10):
        assert "leak" not in [found.status for found in search(*stranger_case(seed, kind))[1:]]
