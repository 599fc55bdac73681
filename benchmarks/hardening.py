"""What tree models' files give away before and after `harden`, and what that costs.

python -m benchmarks.hardening [DATA:MODEL:SEED,SEED ...]
"""

import sys
import time

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks import grid
from benchmarks.tree_files import MODELS
from leakaudit import harden

POOL, TEST_ROWS, SHADOWS = 4000, 40_000, 16
DEFAULTS = "lightgbm", "xgboost", "histogram", "gradient-boosting", "forest", "extra-trees"
CASES = [
    f"{data}:{name}:{seeds}"
    for names in (DEFAULTS, ["catboost"])
    for data, seeds in (("adult", "0,1,2"), ("visits", "0"))
    for name in names
]


def measure(data, name, seed):
    """The AUC is measured on rows that neither the model nor `harden` saw."""
    X, y = grid.sample(data, POOL + TEST_ROWS, seed)
    members, nonmembers, test = zip(*(np.split(a, [POOL // 2, POOL]) for a in (X, y)), strict=True)
    model = type(MODELS[name])(**MODELS[name].get_params() | {"random_state": seed}).fit(*members)
    start = time.perf_counter()
    hardened = harden(model, members, nonmembers, shadows=SHADOWS, progress=False)
    seconds, report = time.perf_counter() - start, hardened.report
    assert not report.errors, report.errors
    aucs = [roc_auc_score(test[1], m.predict_proba(test[0])[:, 1]) for m in (model, hardened.model)]
    # Rows are the file and the scores at 1% FPR, and then at 0.1%. Columns are before and after.
    rates = np.array(
        [[cell.value for cell in row[1:]] for row in report.sections[0].table.rows[:4]]
    )
    doubts = [one.code for one in report.findings if one.is_doubt]
    return 100 * rates.reshape(2, 2, 2), aucs[0] - aucs[1], seconds, doubts


def main(*cases):
    print("TPRs are percentages at 1% / 0.1% FPR.")
    print("| Data | Model | File | Scores | Hardened file | Hardened scores | AUC lost | Seconds |")
    for data, name, seeds in (case.split(":") for case in cases or CASES):
        runs = [measure(data, name, int(seed)) for seed in seeds.split(",")]
        rates, losses, seconds, doubts = zip(*runs, strict=True)
        by_column = np.mean(rates, axis=0).transpose(2, 1, 0).reshape(4, 2)
        cells = [f"{common:.1f} / {rare:.1f}" for common, rare in by_column]
        cells += [", ".join(f"{loss:.4f}" for loss in losses), f"{np.mean(seconds):.0f}"]
        print("|", " | ".join([data, name, *cells]), "|", *filter(None, doubts), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
