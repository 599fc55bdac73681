"""The learned attack beside LiRA and RMIA, on the same shadows.

The first run trains about 1,700 models and keeps their outputs. Later runs only attack.
"""

import argparse
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import gmean

from benchmarks.power_models import CELLS
from leakaudit.membership.attacks import learned, lira, rmia
from leakaudit.membership.attacks.learned import context, own
from leakaudit.models.features import as_numbers, comparable
from leakaudit.models.linear import LinearRecipe
from leakaudit.numerics.threads import one_core_each
from leakaudit.shadows.observation import Observation
from leakaudit.shadows.signals import Signals
from leakaudit.stats.roc import Roc

FPR = 0.001
SATURATED = 50
ABLATIONS = {"own": [own.prepare], "own+context": [own.prepare, context.prepare]}


def observe(outputs, y, dtype=np.float32):
    return [Observation.of(log_p.astype(float), y, dtype) for log_p in outputs]


def signals_of(cell, shadows, masks, round_size, thin=()):
    """Signals with every one of the cell's targets."""
    X, y = cell.records()
    targets = observe(cell.targets()[1], y, np.float64)
    half_a_vote = 0.005 if cell.model.startswith("forest") else 0
    signals = Signals.of(y, targets, half_a_vote, shadows, masks, round_size, thin)
    recipe = LinearRecipe.of(cell.estimator(), np.unique(y))
    X = as_numbers(X)
    trees = cell.model in ("forest", "forest5", "boosting")
    return replace(
        signals, features=comparable(X), linear=recipe and (recipe, X), made_of_trees=trees
    )


def lira_variants(trial):
    """Ours, and the paper's two. The baseline is whichever does best on the targets."""
    sides = trial.phi_statistics
    per_record = [
        squares / max(1, count - 1) + 1e-12
        for squares, count in (
            (sides.squares_in, sides.count_in),
            (sides.squares_out, sides.count_out),
        )
    ]
    yield lira.online(trial)
    for inside, outside in (per_record, [variance.mean() for variance in per_record]):
        yield (
            (trial.phi - sides.mean_out) ** 2 / outside
            - (trial.phi - sides.mean_in) ** 2 / inside
            + np.log(outside / inside)
        )


def tpr(scores, truth, fpr=FPR):
    return 100 * float(Roc.of(scores, truth).tpr(fpr))


def measure(cell, count, share, ablate):
    plan = cell.plan(share)
    (masks, outputs), truth = cell.shadows(plan), cell.targets()[0]
    with one_core_each():
        shadows = observe(outputs[:count], cell.records()[1])
        signals = signals_of(cell, shadows, masks[:count], plan.round_size)
        trial = signals.trial()
        scores = {
            "LiRA": max(lira_variants(trial), key=lambda s: tpr(s, truth)),
            "RMIA": rmia.ratio(trial),
        }
        baseline = max(scores.values(), key=lambda s: tpr(s, truth))
        for name, families in ABLATIONS.items() if ablate else ():
            scores[name] = learned.prepare(signals, families)(trial)
        scores["learned"] = learned.prepare(signals)(trial)
    # The targets are independent, so resampling them shows the noise in the difference.
    draws = np.random.default_rng(0).integers(len(truth), size=(200, len(truth)))
    leads = [tpr(scores["learned"][at], truth[at]) - tpr(baseline[at], truth[at]) for at in draws]
    row = {
        "half": "held out" if cell.held_out else "development",
        "cell": cell.name,
        "shadows": count,
    }
    row |= {name: tpr(values, truth) for name, values in scores.items()}
    row |= {"baseline": tpr(baseline, truth)} | dict(
        zip(("lead low", "lead high"), np.quantile(leads, [0.025, 0.975]), strict=True)
    )
    print(row, file=sys.stderr, flush=True)
    return row


def summarize(table):
    counts = table["shadows"].unique()
    pairs = [(count, count) for count in counts] + ([(8, 64)] if {8, 64} <= set(counts) else [])
    for half, cells in [*table.groupby("half"), ("all", table)]:
        by_count = cells.set_index(["shadows", "cell"]).sort_index()
        for ours, theirs in pairs:
            baseline = by_count.loc[theirs, "baseline"]
            baseline = baseline[baseline <= SATURATED]
            rates = by_count.loc[ours].loc[baseline.index].filter([*ABLATIONS, "learned"])
            ratios = rates.dropna(axis="columns").div(baseline, axis=0)
            means = ", ".join(f"{name} {gmean(ratios[name]):.2f}" for name in ratios)
            others = ratios["learned"][~ratios.index.str.contains("logistic")]
            means += f"; learned without logistic models {gmean(others):.2f}"
            print(
                f"{half}, {len(baseline)} cells, {ours} shadows against the baseline's {theirs}:"
                f" {means}"
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--half", choices=["development", "held-out"])
    parser.add_argument("--cells", nargs="+", choices=[cell.name for cell in CELLS])
    parser.add_argument("--shadows", nargs="+", type=int, default=[8, 32, 64])
    parser.add_argument("--share", type=float, help="of the records in each shadow")
    parser.add_argument(
        "--ablate", action="store_true", help="also with fewer features, at 32 shadows"
    )
    options = parser.parse_args()
    cells = [
        cell
        for cell in CELLS
        if options.half in (None, "held-out" if cell.held_out else "development")
        and cell.name in (options.cells or [cell.name])
    ]
    for cell in cells:
        cell.targets(), cell.shadows(cell.plan(options.share))
    jobs = (
        delayed(measure)(cell, count, options.share, options.ablate and count == 32)
        for cell in cells
        for count in options.shadows
    )
    table = pd.DataFrame(Parallel(n_jobs=-1)(jobs)).sort_values("half", kind="stable")
    print(f"TPR (%) at {FPR:.1%} FPR\n{table.round(2).to_string(index=False)}\n")
    summarize(table)


if __name__ == "__main__":
    main()
