"""Attribute inference and reconstruction."""

import io
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
import skops.io
import torch
from PIL import Image
from safetensors.torch import save_model
from scipy import sparse
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from torch import nn

from leakaudit import (
    InputError,
    Report,
    TorchRecipe,
    audit_attribute,
    audit_reconstruction,
    combine_reports,
)
from leakaudit.cli import main
from tests.synthetic import forest, halves, people, people_pipeline


def table(n=1600, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)), columns=["a", "b", "weight"])
    X["gene"] = rng.integers(3, size=n)
    return X, X["gene"] + X["a"] + X["weight"] + rng.normal(size=n)


def doubts(report):
    return [one.code.partition(".")[2] for one in report.findings if one.is_doubt and not one.test]


def statuses(report):
    assert report.errors == ""
    return [item.status for item in report.findings[:3]]


@pytest.mark.parametrize("secret", ["gene", "weight"])
def test_only_an_overfit_regressor_has_a_member_gap(secret):
    members, nonmembers = halves(*table())
    smooth = audit_attribute(LinearRegression().fit(*members), members, nonmembers, secret=secret)
    assert statuses(smooth) == ["none detected", "noted", "noted"]
    assert (smooth.verdict, smooth.metrics["score"].low > 0.9) == ("none detected", True)
    assert smooth.metrics["reference"].value == pytest.approx(smooth.metrics["members"].value, 0.2)
    model = ExtraTreesRegressor(10, random_state=0).fit(*members)
    overfit = audit_attribute(model, members, nonmembers, secret=secret, fail_on_leak=True)
    assert (overfit.verdict, overfit.policy.passed) == ("leak", False)
    assert overfit.metrics["member_gap"].low > 0.2


@pytest.mark.parametrize("form", [pl.from_pandas, np.asarray, sparse.csr_matrix])
def test_a_classifier_on_any_kind_of_table(form):
    X, y = table()
    sets = [(form(part), labels > 1) for part, labels in halves(X, y)]
    secret = "gene" if form is pl.from_pandas else 3
    report = audit_attribute(forest().fit(*sets[0]), *sets, secret=secret)
    assert report.metrics["member_gap"].low > 0.05
    assert report.metrics["score"].low > 0.8
    guessed = report.private["guesses.csv"]["score"].astype(float).to_numpy()
    assert (guessed == X["gene"]).mean() > 0.8


def test_a_one_hot_secret_and_a_model_without_a_recipe():
    X, y = table()
    sets = halves(pd.get_dummies(X, columns=["gene"]), y)
    model = ExtraTreesRegressor(10, random_state=0).fit(*sets[0])
    report = audit_attribute(model.predict, *sets, secret=["gene_0", "gene_1", "gene_2"])
    assert report.metrics["members"].low > 0.9
    assert "A reference model" in [item.what for item in report.untested]


def test_a_model_that_saw_neither_set_raises_few_alarms():
    model = LogisticRegression().fit(table()[0], table()[1] > 1)
    verdicts = []
    for seed in range(1, 31):
        X, y = table(300, seed)
        sets = halves(X, y > 1)
        verdicts.append(
            audit_attribute(model.predict_proba, *sets, secret="gene", train=model).verdict
        )
    assert verdicts.count("leak") <= 2
    assert verdicts.count("none detected") >= 27


def test_no_pass_without_a_reference_model():
    sets = halves(*table(600))
    report = audit_attribute(LinearRegression().fit(*sets[0]).predict, *sets, secret="gene")
    assert (report.verdict, doubts(report)) == ("inconclusive", ["recipe"])


def test_a_release_says_that_an_inference_holds_for_anyone():
    sets = halves(*table(600))
    report = audit_attribute(LinearRegression().fit(*sets[0]), *sets, secret="gene")
    release = combine_reports({"attribute": report})
    assert release.verdict == "none detected"
    said = " ".join([release.summary.found, *release.summary.also])
    assert "reveal their gene. This holds for anyone, in the training data or not." in said
    coverage = {row[0]: row[2] for row in release.sections[1].table.rows}
    assert (coverage["Attribute inference"], coverage["Inversion"]) == ("none detected", "noted")


@pytest.mark.parametrize("constant", [DummyClassifier, DummyRegressor])
def test_a_constant_model_gives_nothing_away(constant):
    """With ties broken by the largest cell of the grid, a number's guess beat the marginal's."""
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(800, 2)), rng.lognormal(size=(800, 2)), rng.poisson(9, (800, 2))]
    sets = halves(X, rng.integers(2, size=800))
    model = constant().fit(*sets[0])
    for column in range(X.shape[1]):
        report = audit_attribute(model, *sets, secret=column)
        assert all(one.estimates["gain"].value <= 0 for one in report.findings[1:3])
        assert report.metrics["score"] == report.metrics["marginal"]


def test_those_with_a_rare_secret_are_not_averaged_away():
    """The model remembers only the members who have the rare value."""
    rng = np.random.default_rng(0)
    X, y = np.c_[rng.random(4000) < 0.03, np.arange(4000)].astype(float), rng.integers(2, size=4000)
    remembered = (X[:, 0] == 1) & (X[:, 1] < 2000)

    def model(asked):
        rows = asked[:, 1].astype(int)
        return np.where(remembered[rows] & (asked[:, 0] == 1), 0.1 + 0.8 * y[rows], 0.5)

    report = audit_attribute(model, *halves(X, y), secret=0)
    assert (report.verdict, report.severity) == ("leak", "high")
    assert report.metrics["member_gap"].value < 0.05 < 0.8 < report.metrics["worst_group_gap"].low
    assert "no. 2 most common column 0" in report.summary.found


def test_equal_rows_do_not_turn_the_attacks_against_the_truth():
    X, y = table()
    sets = halves(np.c_[X["a"] > 0, X["gene"] > 1], y > 1)
    report = audit_attribute(LogisticRegression().fit(*sets[0]), *sets, secret=1)
    assert all(row[2].value > 0.6 for row in report.sections[0].table.rows)


def test_sets_that_differ_are_no_leak():
    X, y = table(3000)
    extreme = np.argsort(
        -np.abs(X["gene"] - 1).to_numpy() + np.random.default_rng(0).random(3000) * 1.5
    )
    members, nonmembers = halves(X.iloc[extreme], y.iloc[extreme])
    model = LinearRegression().fit(*table(seed=1))
    assert audit_attribute(model, members, nonmembers, secret="gene").verdict == "inconclusive"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"secret": "height"}, "takes no column 'height'. Choose the secret from 'a'"),
        ({"secret": ["a", "b"]}, "at most 256"),
        ({"secret": "a", "tolerance": -1}, "above 0"),
    ],
)
def test_bad_input(options, message):
    sets = halves(*table(400))
    with pytest.raises(InputError, match=message):
        audit_attribute(LinearRegression().fit(*sets[0]), *sets, **options)


def test_the_command_on_text_with_nulls_keeps_values_private(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    members, nonmembers = halves(*people(1600))
    skops.io.dump(people_pipeline().fit(*members), "m.skops")
    for name, (X, y) in (("in.csv", members), ("out.csv", nonmembers)):
        X.assign(state=y).to_csv(name, index=False)
    files = "m.skops --members in.csv --nonmembers out.csv --label state"
    with pytest.raises(SystemExit, match="1"):
        main(f"attribute {files} --secret Country --fail-on-leak".split())
    report = Report.load("audit")
    assert report.verdict == "leak"
    assert "Ivoire" not in report.to_json() + report.to_html()
    assert "Côte d'Ivoire" in set(report.private["guesses.csv"]["learned"])


def classifier():
    return nn.Sequential(nn.Flatten(), nn.Linear(192, 8))


RECIPE = TorchRecipe(classifier, partial(torch.optim.Adam, lr=0.01), epochs=20)


def pictures(seed):
    looks = np.random.default_rng(9).normal(0, 0.2, (8, 3, 8, 8))
    y = np.arange(400) % 8
    return (looks[y] + np.random.default_rng(seed).normal(size=(400, 3, 8, 8))).astype("f"), y


def test_classes_are_reconstructed_beside_a_reference_models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, seed in (("in", 0), ("out", 1)):
        np.savez(name, **dict(zip("Xy", pictures(seed), strict=True)))
    save_model(RECIPE(*pictures(0)), "m.safetensors")
    files = "m.safetensors --members in.npz --nonmembers out.npz --label y"
    with pytest.raises(SystemExit, match="0"):
        main(f"reconstruct {files} --train {__name__}:RECIPE".split())
    report = Report.load("audit")
    assert report.verdict == "leak"
    assert (
        report.metrics["recognizable"].value == report.metrics["reference_recognizable"].value == 1
    )
    assert Image.open(io.BytesIO(report.private["reconstructions.png"])).size == (240, 480)


def test_a_model_that_saw_neither_set_shows_the_classes_but_no_member():
    report = audit_reconstruction(RECIPE(*pictures(2)), pictures(0), pictures(1))
    gap, classes = report.findings[:2]
    assert (gap.test.rejects, classes.status) == (False, "noted")
    assert (report.verdict, doubts(report)) == ("inconclusive", ["recipe"])


def test_nonmembers_of_lower_contrast_are_no_leak():
    X, y = pictures(1)
    report = audit_reconstruction(RECIPE(*pictures(2)), pictures(0), (X * 0.7, y))
    assert report.findings[0].test.rejects
    assert (report.verdict, doubts(report)) == ("inconclusive", ["split", "recipe"])


def test_a_model_that_hides_its_gradients_does_not_pass():
    model = RECIPE(*pictures(0))
    model.register_forward_hook(lambda _, __, logits: logits.round(decimals=2))
    report = audit_reconstruction(model, pictures(0), pictures(1))
    assert (report.verdict, report.lower_bounds) == ("inconclusive", True)
    assert "gradients" in doubts(report)
