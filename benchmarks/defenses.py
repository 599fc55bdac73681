"""`compare_defenses` on the default forest on Adult, asked for a fifth of its TPR at 1% FPR."""

import argparse
import time

import pandas as pd
from sklearn.ensemble import RandomForestClassifier

from benchmarks import grid
from leakaudit import audit_model, compare_defenses
from studies.results import markdown


def measure(size, seed):
    X, y = grid.sample("adult", size, seed)
    sets = (X[: size // 2], y[: size // 2]), (X[size // 2 :], y[size // 2 :])
    model = RandomForestClassifier(random_state=seed).fit(*sets[0])
    start = time.perf_counter()
    limit = audit_model(model, *sets, access="scores").metrics["tpr@0.01"].value / 5
    audited = time.perf_counter()
    report = compare_defenses(model, *sets, max_tpr=limit, access="scores")
    ratio = (time.perf_counter() - audited) / (audited - start)
    found = {name: 100 * figure.value for name, figure in report.metrics.items()}
    return {"records": size, "recommended": report.recommended} | {
        "TPR before, %": found["tpr@0.01"],
        "after, %": found.get("recommended_tpr"),
        "accuracy change, points": found.get("utility_change"),
        "one audit, s": audited - start,
        "times that": ratio,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[4000, 4000, 4000, 48_842])
    parser.add_argument("--seed", type=int, default=100, help="of the first sample")
    options = parser.parse_args()
    X, y = grid.sample("adult", 600, 0)
    audit_model(
        RandomForestClassifier().fit(X[:300], y[:300]), (X[:300], y[:300]), (X[300:], y[300:])
    )
    rows = [measure(size, seed) for seed, size in enumerate(options.sizes, options.seed)]
    print(markdown(pd.DataFrame(rows)))
