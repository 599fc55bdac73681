"""Time and peak memory as the records grow. Keep the machine idle.

The records are synthetic: Adult's, resampled, with noise added to the numeric columns.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time

import numpy as np
import pandas as pd

from benchmarks import grid
from leakaudit import audit_model

NUMERIC_COLUMNS = 6


def measure(name, size, options):
    X, y = grid.load("adult")
    rng = np.random.default_rng(0)
    rows = rng.integers(len(y), size=size)
    X, y, half = X[rows], y[rows], size // 2
    X[:, :NUMERIC_COLUMNS] += rng.normal(0, 0.2, (size, NUMERIC_COLUMNS))
    model = grid.fit(name, X[:half], y[:half], seed=0)
    if options.rounds:
        model.set_params(n_estimators=options.rounds).fit(X[:half], y[:half])
    chosen = {"attacks": options.attacks} if options.attacks else {"shadows": options.shadows}
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        report = audit_model(model, (X[:half], y[:half]), (X[half:], y[half:]), **chosen)
        report.save(folder)
        seconds = time.perf_counter() - start
    assert not report.errors, report.errors
    return {
        "model": name,
        "records": size,
        "seconds": seconds,
        "microseconds a record": 1e6 * seconds / size,
        "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--models", nargs="+", default=["logistic", "boosting"], choices=grid.MODELS
    )
    parser.add_argument("--sizes", nargs="+", type=int, default=[50_000, 160_000, 500_000])
    parser.add_argument("--shadows", type=int, default=64)
    parser.add_argument("--attacks", nargs="+")
    parser.add_argument("--rounds", type=int, help="For boosting.")
    options = parser.parse_args()
    jobs = [(name, size, options) for name in options.models for size in options.sizes]
    # A new process for each, since peak memory can't be reset.
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        rows = pool.starmap(measure, jobs, chunksize=1)
    print(pd.DataFrame(rows).round(2).to_string(index=False))


if __name__ == "__main__":
    main()
