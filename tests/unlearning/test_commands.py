import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from leakaudit import SISA, Report, forget
from leakaudit.unlearning import load
from tests.synthetic import people
from tests.test_cli import run
from tests.unlearning.helpers import audit, contents, failed, parted, without

ROWS = "--forgotten forgotten.csv --retained retained.csv --label state"
AUDIT = f"{ROWS} --unseen unseen.csv --shadows 8 --n-jobs 1"
TRAINING = "--members members.csv --label state --ids customer"
X, y = people(400)
X = X.drop(columns="weight").assign(income=np.random.default_rng(0).integers(10**6, size=400))
MEMBERS, SETS = parted((X, y), 20, 250)


def pipeline():
    encoder = make_column_transformer(
        (StandardScaler(), ["age", "income"]), (OneHotEncoder(), ["country", "postcode"])
    )
    return make_pipeline(encoder, LogisticRegression(solver="newton-cholesky"))


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    table = X.assign(state=y, customer=[f"00{row}-" for row in range(400)])
    cuts = {"members": (0, 250), "forgotten": (0, 20), "retained": (20, 250), "unseen": (250, 400)}
    for name, (start, stop) in cuts.items():
        table[start:stop].to_csv(f"{name}.csv", index=False)
    skops.io.dump(model := pipeline().fit(*MEMBERS), "model.skops")
    return model


def test_the_commands_equal_the_calls(model, capsys):
    assert run(f"forget model.skops {ROWS} --method newton --steps 2 --out new.skops") == 0
    assert "Forgot 20 row(s). Guarantee: None" in capsys.readouterr().out
    assert run(f"unlearning model.skops new.skops {AUDIT}") == 0
    after = forget(model, SETS["forgotten"], SETS["retained"], method="newton", steps=2)
    expected, report = audit(model, after, SETS, shadows=8), Report.load("audit")
    assert not failed(report)
    for name in ("distance.retained", "lira.tpr@0.01", "accuracy"):
        assert report.metrics[name].value == pytest.approx(expected.metrics[name].value)


def test_an_id_that_is_still_retained_is_refused(capsys):
    table = pd.read_csv("retained.csv")
    table.loc[0, "customer"] = "003-"
    table.to_csv("retained.csv", index=False)
    assert run(f"forget model.skops {ROWS} --ids customer --out new.skops") == 2
    assert "The ids of 1 of the rows" in capsys.readouterr().err


def test_your_own_procedure_and_the_policy():
    Path("idle.py").write_text("def unlearn(model, forgotten, retained, seed):\n    return model\n")
    arguments = f"{AUDIT} --unlearn idle:unlearn --fail-on-leak"
    assert run(f"unlearning model.skops model.skops {arguments}") == 1
    assert 3 in failed(Report.load("audit"))


def test_a_sisa_folder_forgets_by_id_in_place_and_is_audited():
    assert run(f"sisa model.skops {TRAINING} --shards 2 --out old") == 0
    assert run("forget old --forgotten forgotten.csv --ids customer --out new") == 0
    assert run(f"unlearning old new {AUDIT} --no-before-released --fail-on-leak") == 0
    assert Report.load("audit").provenance["models_trained"]["cache"] == "used"
    assert list(Path("audit/private/signals").glob("*/0.npz"))
    sets = "--members retained.csv --nonmembers unseen.csv --shadows 2 --out whole"
    assert run(f"model new {sets} --label state") == 0
    assert run("forget old --id 0021- --out new") == 2
    assert run("forget new --id 0021- --id 0022-") == 0
    assert b"0021-" in contents(Path("old"))
    assert b"0021-" not in contents(Path("new"))
    gone = [*range(20), 21, 22]
    ids = np.delete([f"00{row}-" for row in range(250)], gone)
    fresh = SISA(pipeline(), shards=2).fit(*without(MEMBERS, gone), ids=ids)
    assert load("new").predict_proba(X) == pytest.approx(fresh.predict_proba(X))


def test_a_certified_folder_forgets_rows_by_their_values(capsys):
    assert run("certified model.skops --members members.csv --label state --out folder") == 0
    assert run("forget folder --id 3") == 2
    assert run("forget folder --forgotten forgotten.csv --label state") == 0
    assert "Certified removal, with epsilon 1" in capsys.readouterr().out
    assert sum(map(len, load("folder").kept_rows())) == 230


def test_torch_models_forget_and_are_audited():
    from safetensors.torch import save_model

    from tests.unlearning import test_torch as example

    for name, (X, y) in (example.SETS | {"members": example.MEMBERS}).items():
        np.savez(name, X=X, state=y, customer=np.arange(len(y)))
    save_model(example.RECIPE(*example.MEMBERS), "old.safetensors")
    train, ascent = "--train tests.unlearning.test_torch:RECIPE", "ascent --learning-rate 0.5"
    rows, sets, training = (text.replace(".csv", ".npz") for text in (ROWS, AUDIT, TRAINING))
    assert (
        run(f"forget old.safetensors {rows} {train} --method {ascent} --out new.safetensors") == 0
    )
    assert run(f"unlearning old.safetensors new.safetensors {sets} {train} --unlearn {ascent}") == 0
    assert 2 in failed(Report.load("audit"))
    assert run(f"sisa {train.split()[1]} {training} --shards 2 --slices 2 --out folder") == 0
    assert run(f"forget folder {train} --id 7") == 0
    assert sum(map(len, load("folder", train=example.RECIPE).kept_rows())) == 299


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("forget model.skops --id 3", "keeps no rows or ids"),
        (f"forget model.skops {ROWS} --out model.skops", "would overwrite"),
        (f"forget model.skops {ROWS} --out new.pkl", "Give a .skops file"),
        (f"forget model.skops {ROWS} --steps 2 --out new.skops", "has no setting 'steps'"),
        ("forget . --id 3", "Can't open"),
        (f"sisa model.skops {TRAINING} --out .", "is in use"),
        (f"sisa sklearn.svm:SVC {TRAINING} --out folder", "can't be fitted"),
        (f"certified sklearn.svm:SVC {TRAINING} --out folder", "smooth convex loss"),
        (f"unlearning model.skops missing.skops {AUDIT}", "no file"),
        (f"unlearning model.skops model.skops {AUDIT} --epochs 2", "only for"),
    ],
)
def test_bad_input_is_explained(arguments, message, capsys):
    assert run(arguments) == 2
    assert message in capsys.readouterr().err
