"""Membership audits of models that were trained on neither set, with every side test on."""

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from leakaudit import audit_model, audit_predictions, combine_reports, shadow_plan

SIZE = 1200


def people(rng, count):
    """Four classes, one of them rare, and a column with a long tail of rare values."""
    X = pd.DataFrame(rng.normal(size=(count, 3)), columns=["a", "b", "c"])
    X["town"] = (rng.zipf(2.5, count) % 40).astype(str)
    odds = np.c_[X[["a", "b", "c"]], np.full(count, -1.5)]
    return X, (odds + rng.gumbel(size=(count, 4))).argmax(axis=1)


def fitted(X, y, learner=None):
    towns = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    encoder = make_column_transformer((towns, ["town"]), remainder="passthrough")
    return make_pipeline(encoder, LogisticRegression(alpha=30) if learner is None else learner).fit(
        X, y
    )


def inputs(seed, learner=None):
    rng = np.random.default_rng(seed)
    model, (X, y) = fitted(*people(rng, 900), learner), people(rng, SIZE)
    by = {"town": X["town"].to_numpy(), "a": X["a"].to_numpy(), "ward": rng.integers(12, size=SIZE)}
    return model, [(X[:900], y[:900]), (X[900:], y[900:])], {"by": by, "claimed_epsilon": 0.01}


def of_model(seed, learner=None, **more):
    model, sets, options = inputs(seed, learner)
    return audit_model(model, *sets, shadows=8, seed=seed, n_jobs=1, **options, **more)


def of_predictions(seed):
    model, sets, options = inputs(seed)
    X, y = pd.concat(X for X, _ in sets), np.concatenate([y for _, y in sets])
    plan = shadow_plan(*(y for _, y in sets), shadows=8, seed=seed)
    return audit_predictions(
        *((model.predict_proba(X), y) for X, y in sets),
        features=tuple(X for X, _ in sets),
        plan=plan,
        shadow_outputs=[fitted(X[rows], y[rows]).predict_proba(X) for rows in plan.to_numpy().T],
        n_jobs=1,
        **options,
    )


def of_release(seed):
    """Independent audits are the worst case for a verdict over all of them."""
    reports = {}
    for part in range(4):
        model, sets, options = inputs([seed, part])
        reports[f"model-{part}"] = audit_model(
            model.predict_proba, *sets, attacks="loss", **options
        )
    return combine_reports(reports)


NULLS = {
    "model": of_model,
    "model, labels only": lambda seed: of_model(seed, access="labels", label_queries=4),
    "model, a forest's file": lambda seed: of_model(
        seed, RandomForestClassifier(10, random_state=0)
    ),
    "predictions": of_predictions,
    "release of four audits without shadows": of_release,
}
