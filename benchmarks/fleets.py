"""Each fleet beside one-by-one training: time on one core, and the attacks' power."""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from rich.progress import Progress

from benchmarks import power
from benchmarks.power_models import CELLS
from leakaudit.membership.attacks import ATTACKS
from leakaudit.numerics.threads import one_core_each
from leakaudit.shadows.candidates import Candidates
from leakaudit.shadows.clones import clone_recipe
from leakaudit.shadows.training import ShadowLoop
from leakaudit.shadows.workers import Workers

DEFAULT_CELLS = ["adult-logistic", "mnist-logistic", "adult-forest", "adult-mlp"]


def trained(cell, count, fleets):
    X, y = cell.records()
    candidates = Candidates(X, y, np.unique(y), np.arange(len(y), dtype=np.uint64))
    recipe = clone_recipe(candidates, cell.estimator(), fleets=fleets)
    trainer = ShadowLoop(recipe, cell.plan(), None, Workers(1), Progress(disable=True))
    start = time.perf_counter()
    trainer.extend_to(count // cell.plan().round_size)
    return trainer, (time.perf_counter() - start) / count


def measure(cell, count):
    (trainer, fleet), (_, loop) = trained(cell, count, True), trained(cell, 4, False)
    row = {
        "cell": cell.name,
        "ms one by one": 1000 * loop,
        "ms fleet": 1000 * fleet,
        "times": loop / fleet,
    }
    (masks, outputs), truth, size = cell.shadows(), cell.targets()[0], cell.plan().round_size
    plain = power.observe(outputs[:count], cell.records()[1])
    fleet_shadows = [trainer.observations[number] for number in range(count)]
    thin = [shadow.thin for shadow in trainer.shadows[:count]]
    for how, shadows, is_thin in (("one by one", plain, ()), ("fleet", fleet_shadows, thin)):
        signals = power.signals_of(cell, shadows, masks[:count], size, is_thin)
        for name in ("lira", "rmia", "learned"):
            scores = ATTACKS[name].prepare(signals)(signals.trial())
            row[f"{name}, {how}"] = " / ".join(
                f"{power.tpr(scores, truth, fpr):.1f}" for fpr in (0.01, 0.001)
            )
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", nargs="+", default=DEFAULT_CELLS)
    parser.add_argument("--shadows", type=int, default=16)
    options = parser.parse_args()
    with one_core_each(), warnings.catch_warnings(action="ignore"):
        rows = [measure(cell, options.shadows) for cell in CELLS if cell.name in options.cells]
    print("Time per shadow, and TPR (%) at 1% / 0.1% FPR")
    print(pd.DataFrame(rows).round(1).to_string(index=False))


if __name__ == "__main__":
    main()
