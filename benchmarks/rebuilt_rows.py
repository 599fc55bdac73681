"""Rows rebuilt from a forest's file, beside the centres of one tree's leaves.

python -m benchmarks.rebuilt_rows [DATA:MODEL:POOL ...] or, for false alarms, ... null
"""

import sys
import time

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from benchmarks import grid
from leakaudit import audit_model
from leakaudit.membership.rebuilt_rows import CODE, match
from leakaudit.models.trees.rebuilding import Rebuilt, rebuild_rows

MODELS = {
    "forest": RandomForestClassifier(random_state=0),
    "forest-12": RandomForestClassifier(min_samples_leaf=12, random_state=0),
    "extra-trees": ExtraTreesClassifier(random_state=0),
}
CASES = [
    *(f"{data}:{name}:4000" for data in ("adult", "visits", "location") for name in MODELS),
    "adult:forest:48842",
    "adult:extra-trees:48842",
]


def leaf_centres(tree, X):
    """The baseline. It is given each column's range, and its median where a leaf leaves it open."""
    rows, labels, median = [], [], np.median(X, axis=0)
    waiting = [(0, X.min(axis=0), X.max(axis=0), median)]
    while waiting:
        node, low, high, centre = waiting.pop()
        if tree.children_left[node] < 0:
            for label in np.flatnonzero(tree.value[node, 0]):
                rows.append(centre)
                labels.append(label)
            continue
        is_cut = np.arange(len(low)) == tree.feature[node]
        for child, *box in (
            (tree.children_left[node], low, np.where(is_cut, tree.threshold[node], high)),
            (tree.children_right[node], np.where(is_cut, tree.threshold[node], low), high),
        ):
            waiting.append((child, *box, np.where(is_cut, np.mean(box, axis=0), centre)))
    return Rebuilt(
        np.array(rows), np.array(labels), np.array([X.min(axis=0), X.max(axis=0)]), False
    )


def finding_of(model, X, y):
    cut = len(y) // 2
    report = audit_model(model, (X[:cut], y[:cut]), (X[cut:], y[cut:]), attacks="loss")
    assert not report.errors, report.errors
    return next(finding for finding in report.findings if finding.code == CODE)


def measure(data, name, pool):
    (X, y), cut = grid.sample(data, pool, 0), pool // 2
    model = clone(MODELS[name]).fit(X[:cut], y[:cut])
    finding, labels = finding_of(model, X, y), np.searchsorted(model.classes_, y)
    start = time.process_time()
    ours = match(rebuild_rows(model), X, labels)
    seconds = time.process_time() - start
    naive = match(leaf_centres(model.estimators_[0].tree_, X), X, labels)["nearly"]
    shares = (
        f"{100 * m[:cut].mean():.1f} / {100 * m[cut:].mean():.1f}" for m in (*ours.values(), naive)
    )
    return *shares, "yes" if finding.status == "leak" else "no", f"{seconds:.1f}"


def false_alarms(seeds=100):
    """Each forest is trained on a third set, and the columns are of mixed kinds."""
    tests = []
    for seed in range(seeds):
        rng = np.random.default_rng(seed)
        X = np.c_[
            rng.normal(size=600), rng.poisson(2, (600, 2)), np.eye(4)[rng.integers(4, size=600)]
        ]
        y = (X[:, 0] + X[:, 3] + rng.logistic(size=600) > 0).astype(int)
        model = clone(MODELS["extra-trees" if seed % 2 else "forest"]).set_params(n_estimators=30)
        tests.append(finding_of(model.fit(X[400:], y[400:]), X[:400], y[:400]).test)
    alarms, low = sum(t.rejects for t in tests), sum(t.p_value <= 0.05 for t in tests)
    print(f"{alarms} alarms in {seeds} audits, and {low} unadjusted p-values of at most 0.05.")


def main(*cases):
    if cases == ("null",):
        false_alarms()
        return
    print("| Data | Model | Pool | Nearly | Exactly | Baseline, nearly | Leak | CPU, s |")
    for data, name, pool in (case.split(":") for case in cases or CASES):
        print("|", " | ".join([data, name, pool, *measure(data, name, int(pool))]), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
