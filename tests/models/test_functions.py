"""Any callable, ONNX files, and saved predictions."""

import numpy as np
import pandas as pd
import pytest
import torch
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC

from leakaudit import InputError, Report, audit_model, audit_predictions, shadow_plan
from leakaudit.cli import main
from tests.synthetic import assert_found, finding, forest, halves, people, records, split

pytestmark = pytest.mark.filterwarnings("ignore")
X, Y = records(800, features=60)
X, Y = X.astype(np.float32), np.array(["no", "yes"])[Y]
MEMBERS, NONMEMBERS = halves(X, Y)
MODEL = LogisticRegression().fit(*MEMBERS)
LOSS = audit_model(MODEL, MEMBERS, NONMEMBERS, attacks="loss").scores["loss"]


def refit(X, y, seed):
    return LogisticRegression().fit(X, y).decision_function


@pytest.mark.parametrize(
    "function",
    [
        MODEL.predict_proba,
        MODEL.predict_log_proba,
        MODEL.decision_function,
        lambda X: MODEL.predict_proba(X)[:, 1].tolist(),
        lambda X: torch.tensor(MODEL.predict_proba(X)),
        lambda X: pd.DataFrame(MODEL.predict_proba(X)[:, ::-1], columns=["P_yes", "P_no"]),
    ],
)
def test_any_kind_of_output_reads_the_same(function):
    report = audit_model(function, MEMBERS, NONMEMBERS, attacks="loss")
    np.testing.assert_allclose(report.scores["loss"], LOSS, atol=1e-4)


def test_a_function_with_a_recipe():
    report = audit_model(MODEL.predict_proba, MEMBERS, NONMEMBERS, train=refit)
    assert_found(report)
    assert report.provenance["access"] == "scores"
    assert "Access: scores" in report.to_html()
    assert_found(audit_model(MODEL.predict_proba, MEMBERS, NONMEMBERS, train=LogisticRegression()))


def test_classes_in_another_order_are_noticed():
    def backwards(X):
        return MODEL.predict_proba(X)[:, ::-1]

    with pytest.raises(InputError, match="another order"):
        audit_model(backwards, MEMBERS, NONMEMBERS)
    report = audit_model(backwards, MEMBERS, NONMEMBERS, classes=["yes", "no"], attacks="loss")
    np.testing.assert_allclose(report.scores["loss"], LOSS, atol=1e-4)


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (lambda X: np.ones((len(X), 5)), {}, "5 outputs per record but 2"),
        (lambda X: np.ones((3, 2)), {}, "3 outputs for 800 records"),
        (lambda X: np.full((len(X), 2), np.nan), {}, "NaN"),
        (lambda X: np.full(len(X), "maybe"), {}, "'maybe', which is not among"),
        (MODEL.decision_function, {"outputs": "probabilities"}, "not between 0 and 1"),
        (MODEL.predict_proba, {"access": "model"}, "no more than its scores"),
        (MODEL.predict_proba, {"attacks": "lira"}, "needs shadow models"),
    ],
)
def test_bad_outputs_are_named(function, options, message):
    with pytest.raises(InputError, match=message):
        audit_model(function, MEMBERS, NONMEMBERS, **options)


@pytest.mark.parametrize("zipmap", [True, False])
def test_an_onnx_file(zipmap, tmp_path):
    (tmp_path / "m.onnx").write_bytes(
        to_onnx(MODEL, X[:1], options={"zipmap": zipmap}).SerializeToString()
    )
    report = audit_model(tmp_path / "m.onnx", MEMBERS, NONMEMBERS, train=refit)
    assert_found(report)
    np.testing.assert_allclose(report.scores["loss"], LOSS, atol=0.01)
    assert finding(report, "stored_rows").status == "none detected"


@pytest.mark.parametrize("model", [SVC(), KNeighborsClassifier()])
def test_rows_in_an_onnx_file(model):
    members, nonmembers = halves(X[:200], (Y[:200] == "yes") * 1)
    graph = to_onnx(model.fit(*members), X[:1])
    # The converter puts a two-class SVC's scores in reverse order.
    classes = [1, 0] if isinstance(model, SVC) else None
    report = audit_model(graph, members, nonmembers, attacks="gap", classes=classes)
    stored = finding(report, "stored_rows")
    assert stored.status == "leak"
    assert stored.estimates["members_stored"].value > 0.8


def test_an_onnx_pipeline_through_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table, y = people(600)
    members, nonmembers = halves(
        table[["age", "postcode"]].astype({"age": "float32", "postcode": object}), y
    )
    encoder = make_column_transformer((OneHotEncoder(), ["postcode"]), remainder="passthrough")
    model = make_pipeline(encoder, forest()).fit(*members)
    (tmp_path / "m.onnx").write_bytes(to_onnx(model, members[0]).SerializeToString())
    for name, (X, y) in (("in.csv", members), ("out.csv", nonmembers)):
        X.assign(state=y).to_csv(name, index=False)
    with pytest.raises(SystemExit, match="0"):
        main(
            [
                "model",
                "m.onnx",
                "--members",
                "in.csv",
                "--nonmembers",
                "out.csv",
                "--label",
                "state",
            ]
        )
    truth = model.predict_proba(members[0])[np.arange(300), (members[1] == "well") * 1]
    np.testing.assert_allclose(
        np.exp(Report.load("audit").scores.loc["member", "loss"]), truth, atol=0.01
    )


def saved(model, *sets):
    return [(model.predict_proba(X), y) for X, y in sets]


def test_predictions_without_shadows_are_a_weaker_audit():
    members, nonmembers = split(2000, classes=3)
    outputs = saved(forest().fit(*members), members, nonmembers)
    report = audit_predictions(*outputs)
    assert_found(report, shadows=False)
    assert list(report.scores) == ["gap", "loss", "entropy"]
    assert report.provenance["records"] == {"members": 1000, "nonmembers": 1000}
    assert "lower bounds" in report.summary.certainty
    assert not audit_predictions(*outputs, max_tpr=0.9).policy.passed
    attacks = audit_predictions(*outputs, features=(members[0], nonmembers[0])).attacks
    assert attacks["quantile"].metrics["tpr@0.1"].value > attacks["loss"].metrics["tpr@0.1"].value


def test_predictions_of_a_model_that_saw_neither_set():
    model = forest(5).fit(*records(300, seed=999))
    reports = [
        audit_predictions(*saved(model, *split(400, seed=seed)), seed=seed) for seed in range(60)
    ]
    assert sum(report.verdict == "leak" for report in reports) <= 3
    doubts = [
        [one.code for one in r.findings if one.role == "control" and one.is_doubt] for r in reports
    ]
    assert doubts.count(["membership.no_shadows"]) >= 54


@pytest.mark.parametrize("share", [0.5, 0.75])
def test_shadows_trained_elsewhere(share):
    members, nonmembers = halves(X, Y, share)
    model, plan = forest().fit(*members), shadow_plan(members[1], nonmembers[1], shadows=8)
    assert plan.shape == (800, 8) and (plan.mean(axis=1) == share).all()
    outputs = [forest().fit(X[plan[name]], Y[plan[name]]).predict_proba(X) for name in plan]
    sets = saved(model, members, nonmembers)
    report = audit_predictions(*sets, plan=plan, shadow_outputs=outputs)
    assert_found(report)
    assert {"lira", "rmia", "learned"} <= set(report.attacks)
    with pytest.raises(InputError, match="more shadows than others"):
        audit_predictions(*sets, plan=plan.iloc[:, :3], shadow_outputs=outputs[:3])
    with pytest.raises(InputError, match="all 800 records"):
        audit_predictions(*sets, plan=plan, shadow_outputs=[o[:400] for o in outputs])


def test_plan_and_predictions_through_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, (outputs, y) in zip(
        ("in.csv", "out.csv"), saved(MODEL, MEMBERS, NONMEMBERS), strict=True
    ):
        pd.DataFrame({"p_yes": outputs[:, 1], "p_no": outputs[:, 0], "truth": y}).to_csv(
            name, index=False
        )
    files = "--members in.csv --nonmembers out.csv --label truth"
    for status in "02":
        with pytest.raises(SystemExit, match=status):
            main(f"plan {files} --shadows 8".split())
    plan = pd.read_csv("plan.csv").filter(like="shadow") == 1
    (tmp_path / "shadows").mkdir()
    for number, name in enumerate(plan):
        outputs = LogisticRegression().fit(X[plan[name]], Y[plan[name]]).predict_proba(X)
        table = pd.DataFrame(outputs, columns=["p_no", "p_yes"])
        table.to_csv(f"shadows/{name}.csv", index=False) if number else table.to_parquet(
            f"shadows/{name}.parquet"
        )
    with pytest.raises(SystemExit, match="0"):
        main(f"predictions {files} --plan plan.csv --shadow-outputs shadows".split())
    assert_found(report := Report.load("audit"))
    np.testing.assert_allclose(report.scores["loss"], LOSS, atol=1e-4)


def test_a_regressions_predictions():
    rng = np.random.default_rng(0)
    y = rng.normal(size=600)
    predicted = y + rng.normal(size=600) * np.repeat([0.3, 1], 300)
    assert_found(audit_predictions(*halves(predicted, y)), shadows=False)


def test_an_infinite_output_is_refused_and_not_taken_for_logits():
    scores, labels = np.linspace(0, 1, 200), np.arange(200) % 2
    with pytest.raises(InputError, match="infinite"):
        audit_predictions((np.r_[np.inf, scores[1:]], labels), (scores, labels))
