from functools import partial

import numpy as np
import pandas as pd
import skops.io
from sklearn.linear_model import LogisticRegression

from leakaudit import shadow_plan
from leakaudit.membership import controls
from tests.earned.scenarios import Scenarios
from tests.synthetic import forest, split

FILES = "--members in.npz --nonmembers out.npz --label y"


def model(monkeypatch, learner, unseen=600, refitted=False, swapped=False, flags=""):
    members, nonmembers = split(600 + unseen, 600 / (600 + unseen), features=2)
    rows = map(np.concatenate, zip(members, nonmembers, strict=True)) if refitted else members
    skops.io.dump(learner().fit(*rows), "model.skops")
    for name, (X, y) in zip(
        ("in", "out"), (members, nonmembers)[:: -1 if swapped else 1], strict=True
    ):
        np.savez(name, X=X, y=y)
    return f"model model.skops {FILES} --access scores --fail-on-leak --max-tpr 0.1 {flags}"


def failed_step(scenario):
    def broken(monkeypatch):
        monkeypatch.setattr(controls, "record_tests", None)
        return scenario(monkeypatch)

    return broken


def predictions(monkeypatch, learner, unseen=600, swapped=False, shadows=True, features=True):
    sets = split(600 + unseen, 600 / (600 + unseen), features=2)
    fitted, sets = learner().fit(*sets[0]), sets[:: -1 if swapped else 1]
    for name, (X, y) in zip(("in.csv", "out.csv"), sets, strict=True):
        table = pd.DataFrame(X if features else X[:, :0]).add_prefix("x")
        table.assign(p=fitted.predict_proba(X)[:, 1], y=y).to_csv(name, index=False)
    command = (
        "predictions --members in.csv --nonmembers out.csv --label y --columns p --fail-on-leak"
    )
    if not shadows:
        return command
    X, y = map(np.concatenate, zip(*sets, strict=True))
    plan = shadow_plan(sets[0][1], sets[1][1], shadows=8)
    plan.astype(int).reset_index().to_csv("plan.csv", index=False)
    for name, inside in plan.items():
        p = learner().fit(X[inside], y[inside]).predict_proba(X)[:, 1]
        pd.DataFrame({"p": p}).to_csv(f"{name}.csv", index=False)
    return f"{command} --plan plan.csv --shadow-outputs ."


def of(scenario, **damaged):
    clean = partial(scenario, learner=LogisticRegression)
    usual = {
        "failed step": failed_step(clean),
        "swapped sets": partial(scenario, learner=forest, swapped=True),
        "too few records": partial(clean, unseen=40),
    }
    return Scenarios(partial(scenario, learner=forest), clean, usual | damaged)


KINDS = {
    "model": of(
        model,
        refitted_on_all=partial(model, learner=forest, refitted=True),
        attacks_left_out=partial(model, learner=LogisticRegression, flags="--attacks loss"),
        two_shadows=partial(model, learner=LogisticRegression, flags="--shadows 2"),
    ),
    "predictions": of(
        predictions,
        no_shadows=partial(predictions, learner=LogisticRegression, shadows=False),
        no_features=partial(predictions, learner=LogisticRegression, features=False),
    ),
}
