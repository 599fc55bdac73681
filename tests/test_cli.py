import json
import os
import pty
import runpy
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import skops.io
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from benchmarks import grid
from leakaudit import InputError, Report, audit_model, cli
from leakaudit.models.files import load_model
from tests.synthetic import halves, people, people_pipeline

ARGUMENTS = "model model.skops --members train.csv --nonmembers test.csv --label state --shadows 4"
EXAMPLES = Path(__file__).parents[1] / "examples"


def run(arguments):
    with pytest.raises(SystemExit) as stop:
        cli.main(shlex.split(arguments))
    return stop.value.code


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    members, nonmembers = halves(*people(600))
    model = people_pipeline().fit(*members)
    skops.io.dump(model, "model.skops")
    for (X, y), name in ((members, "train.csv"), (nonmembers, "test.csv")):
        X.assign(state=y).to_csv(name, index=False)
    return model, members, nonmembers


def test_the_command_equals_the_call_and_a_rerun_trains_nothing(files, capsys):
    assert run(ARGUMENTS) == 0
    assert "Verdict: leak" in capsys.readouterr().out
    assert Report.load("audit").metrics == audit_model(*files, shadows=4).metrics
    assert run(ARGUMENTS) == 0
    assert Report.load("audit").provenance["shadows"]["trained_in_this_run"] == 0


@pytest.mark.parametrize(
    ("policy", "status"),
    [
        ("--fail-on-leak", 1),
        ("--max-tpr 0.05 --at-fpr 0.01", 1),
        ("--max-tpr 0.95 --access scores", 0),
    ],
)
def test_a_policy_sets_the_exit_status(files, policy, status):
    assert run(f"{ARGUMENTS} {policy}") == status
    assert json.loads(Path("audit/report.json").read_text())["policy"]["passed"] == (status == 0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("--label status", "'status' are missing"),
        ("--label age", "takes 'age' as a feature"),
        ("--members empty.csv", "empty.csv: It is empty"),
        ("--members nowhere.csv", "No such file"),
        ("--shadows 1", "Give 2 to"),
        ("--attacks lira,guess", "no attack 'guess'"),
        ("--train nowhere:train", "Can't import"),
        ("--out train.csv", "Give another folder"),
        ("--members audit/report.json", "would overwrite"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(files, capsys, change, message):
    Path("empty.csv").touch()
    assert run(f"{ARGUMENTS} {change}") == 2
    output = capsys.readouterr()
    assert message in output.err
    assert (output.out, output.err.count("\n")) == ("", 1)
    assert not Path("audit").exists()


def test_a_crash_has_status_3(files, monkeypatch):
    monkeypatch.setattr(Report, "save", lambda *_: 1 / 0)
    assert run(ARGUMENTS) == 3


def test_the_users_train_function(files):
    Path("my_recipe.py").write_text(
        "from tests.synthetic import people_pipeline\n"
        "def train(X, y, seed):\n    return people_pipeline().fit(X, y)\n"
    )
    assert run(f"{ARGUMENTS} --train my_recipe:train") == 0
    report = Report.load("audit")
    assert (report.verdict, report.errors) == ("leak", "")
    assert "your train function" in report.provenance["shadows"]["recipe"]


def test_a_terminal_shows_progress_and_time_left(files):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "leakaudit", *ARGUMENTS.split()]
    subprocess.run(command, stderr=theirs, check=True, env=os.environ | {"TERM": "xterm"})
    shown = os.read(ours, 2**16).decode(errors="replace")
    assert "Training shadows" in shown
    assert "left" in shown


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "leakaudit", "model", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--max-tpr" in result.stdout
    assert "numpy" not in result.stderr


def test_the_demo_prints_the_command_that_it_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert run("demo") == 0
    first = Report.load("leakaudit-demo/audit")
    printed = next(
        line for line in capsys.readouterr().out.splitlines() if "leakaudit model" in line
    )
    assert run(printed.replace("leakaudit ", "", 1) + " --out again") == 0
    assert first.verdict == "leak"
    assert Report.load("again").metrics == first.metrics
    assert run("demo") == 0


def test_the_demo_overwrites_nothing_of_the_users(files):
    before = Path("train.csv").read_text()
    assert run("demo --out .") == 2
    assert Path("train.csv").read_text() == before


def test_the_first_example(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert runpy.run_path(str(EXAMPLES / "first_audit.py"))["report"].verdict == "leak"


def test_the_raw_adult_files_as_members_and_nonmembers(data_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = (part[:32_561] for part in grid.raw_adult())
    model = make_pipeline(grid.adult_encoder(), DecisionTreeClassifier(max_depth=3)).fit(X, y)
    skops.io.dump(model, "m.skops")
    files = f"--members {data_folder}/adult/adult.data --nonmembers {data_folder}/adult/adult.test"
    names = ",".join(grid.ADULT_COLUMNS)
    assert run(f"model m.skops {files} --names {names} --label income --attacks gap") == 0
    right = Report.load("audit").scores["gap"].to_numpy()
    assert (right == (model.predict(grid.raw_adult()[0]) == grid.raw_adult()[1])).all()


def test_a_forest_pipeline_on_raw_adult(data_folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        sys, "argv", ["adult.py", str(data_folder / "adult" / "adult.data"), "4000"]
    )
    runpy.run_path(str(EXAMPLES / "adult.py"))
    assert run("model model.skops --members train.csv --nonmembers test.csv --label income") == 0
    report = Report.load("audit")
    rates = {name: result.metrics["tpr@0.01"].value for name, result in report.attacks.items()}
    leaks = [item.code for item in report.findings if item.status == "leak"]
    assert {"membership.inference", "membership.rebuilt_rows", "membership.stored_values"} <= {
        *leaks
    }
    assert not any(item.is_doubt for item in report.findings)
    assert rates["tree_file"] > 0.8 > rates["learned"]
    assert rates["learned"] > rates["rmia"] > 0.2 > 0.05 > rates["loss"]
    assert report.provenance["records"]["members"] == 2000


@pytest.mark.parametrize("change", ["bitset_idx", "feature_idx", "renamed"])
def test_a_boosters_trees_are_refused_if_they_are_unsound_or_unchecked(tmp_path, change):
    X, _ = people(200)
    X = X[["age", "postcode"]].astype({"postcode": "category"})
    model = HistGradientBoostingClassifier(max_iter=1).fit(X, X["postcode"] == "2139")
    if change == "renamed":
        model._trees = vars(model).pop("_predictors")
    else:
        model._predictors[0][0].nodes[change][0] = 1
    skops.io.dump(model, file := tmp_path / "m.skops")
    with pytest.raises(InputError, match="can't be checked" if change == "renamed" else "damaged"):
        load_model(file, trust=False)


def test_boosting_with_categories_needs_no_trust_but_other_partials_do(tmp_path):
    X, y = people(200)
    X = X[["age", "postcode"]].astype({"postcode": "category"})
    model = HistGradientBoostingClassifier(max_iter=2).fit(X, y)
    skops.io.dump(model, file := tmp_path / "m.skops")
    assert (load_model(file, trust=False).predict(X) == model.predict(X)).all()
    skops.io.dump(FunctionTransformer(partial(np.add, 1)), file)
    with pytest.raises(InputError, match=r"functools\.partial.*--trust"):
        load_model(file, trust=False)
