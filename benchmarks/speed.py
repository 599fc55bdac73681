"""The default audit beside sacroml's default LiRA, on Adult. Keep the machine idle.

sacroml's runs take most of an hour, so each is kept once done; `--again` repeats them.
"""

import argparse
import json
import pickle
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import roc_curve

from benchmarks import grid

TARGETS = {4000: 3, 48842: 1}
PEER = ["sacroml==2.0.1", "lightgbm"]


def peer_python():
    folder = grid.work_folder("sacroml-env")
    if not list(folder.glob("lib/*/site-packages/sacroml")):
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        for packages in (["torch==2.13.0"], PEER):
            subprocess.run([folder / "bin/pip", "install", *packages], check=True)
    return folder / "bin/python"


def write_job(name, size, target):
    job = grid.work_folder("speed") / f"{name}-{size}-{target}.job"
    if not job.exists():
        X, y = grid.sample("adult", size, seed=1000 + target)
        members, nonmembers = (X[: size // 2], y[: size // 2]), (X[size // 2 :], y[size // 2 :])
        job.write_bytes(
            pickle.dumps((grid.fit(name, *members, 1000 + target), members, nonmembers))
        )
    return job


def measure(tool, job, *, again, access):
    output = job.with_suffix(f".{tool}.json")
    if again or not output.exists():
        python = peer_python() if tool == "sacroml" else sys.executable
        script, raw = Path(__file__).with_name(f"run_{tool}.py"), job.with_suffix(".raw")
        start = time.perf_counter()
        more = [access] if access and tool == "leakaudit" else []
        subprocess.run([python, script, job, raw, *more], check=True, capture_output=True)
        process = time.perf_counter() - start
        output.write_text(json.dumps(json.loads(raw.read_text()) | {"process": process}))
    result = json.loads(output.read_text())
    scores = result.pop("scores")
    fpr, tpr, _ = roc_curve(
        np.arange(len(scores)) < len(scores) // 2, scores, drop_intermediate=False
    )
    return result | {f"TPR% at {rate:.1%}": 100 * tpr[fpr <= rate].max() for rate in (0.01, 0.001)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=grid.MODELS, choices=grid.MODELS)
    parser.add_argument("--sizes", nargs="+", type=int, default=list(TARGETS), choices=TARGETS)
    parser.add_argument("--tools", nargs="+", default=["sacroml", "leakaudit"])
    parser.add_argument("--again", action="store_true")
    parser.add_argument("--access", help="For ours. sacroml's attack uses only the scores.")
    options = parser.parse_args()
    rows = []
    for size in options.sizes:
        for name in options.models:
            for target in range(TARGETS[size]):
                job = write_job(name, size, target)
                for tool in options.tools:
                    again = options.again or tool == "leakaudit"
                    result = measure(tool, job, again=again, access=options.access)
                    rows.append({"records": size, "model": name, "tool": tool} | result)
                    print(rows[-1], file=sys.stderr, flush=True)
    table = pd.DataFrame(rows).groupby(["records", "model", "tool"], sort=False).mean()
    print(table.round(2).to_string())
    if len(options.tools) == 2:
        times = table[["seconds", "process"]]
        ratios = times.xs("sacroml", level="tool") / times.xs("leakaudit", level="tool")
        print("\nTimes faster\n" + ratios.round(1).to_string())
        print("\nGeometric mean\n" + ratios.groupby("records").agg(gmean).round(1).to_string())
        print("All cells:", ratios.agg(gmean).round(1).to_dict())


if __name__ == "__main__":
    main()
