"""How often each way of forgetting fails each test, over independent draws and models.

Usage: python -m studies.unlearning.audits ROUNDS
"""

import sys

import numpy as np
from scipy.optimize import brentq

from leakaudit import audit_unlearning, forget
from leakaudit.numerics.threads import one_core_each
from leakaudit.unlearning import FineTune, Newton, Retrain
from studies.unlearning.benches import BENCHES

TESTS = "remembered", "overdone", "different", "revealed"
# The ascent's strength is set on these draws, and none of them is reported.
TUNING_SEEDS = 1000, 1001, 1002
# The forgotten rows' mean loss after strong ascent.
STRONG_LOSS = 30
# In each round: the audits of retraining, and of each other method.
AUDITS = {
    "credit cubic": (2, 2),
    "credit forest": (15, 2),
    "credit mlp": (3, 1),
    "adult logistic": (2, 2),
    "adult forest": (5, 2),
    "adult mlp": (3, 1),
    "location mlp": (2, 1),
}
COLUMNS = "Bench | Method | Audits | 1 | 2 | 3 | 4 | Any of 1 to 3 | Past 1, caught by 3 | In doubt"


def ascent_rates(bench):
    """Mild ascent gives forgotten rows their label with unseen rows' mean probability."""
    draws = [bench.sets(seed) for seed in TUNING_SEEDS]
    models = [bench.train(sets["members"], 0) for sets in draws]

    def fit_of(model, X, y):
        return bench.log_probabilities(model, X)[np.arange(len(y)), y]

    def forgotten(rate):
        erased = (
            (bench.ascent(rate)(model, sets["forgotten"], sets["retained"], 0), *sets["forgotten"])
            for model, sets in zip(models, draws, strict=True)
        )
        return np.array([fit_of(*each) for each in erased])

    unseen = [fit_of(model, *sets["unseen"]) for model, sets in zip(models, draws, strict=True)]
    mild = brentq(lambda r: np.exp(forgotten(r)).mean() - np.exp(unseen).mean(), 1e-4, 3, rtol=0.01)
    return mild, brentq(lambda rate: forgotten(rate).mean() + STRONG_LOSS, 1e-4, 30, rtol=0.01)


def methods(name, bench):
    chosen = {"retraining": Retrain(bench.recipe if bench.is_torch else None), "nothing": None}
    if "forest" not in name:
        mild, strong = map(bench.ascent, ascent_rates(bench))
        chosen |= {"mild ascent": mild, "strong ascent": strong}
        chosen |= {"fine-tuning": FineTune(10, 0.01)} if bench.is_torch else {"newton": Newton()}
    return chosen


def audit(bench, unlearn, seed):
    sets = bench.sets(seed)
    before = after = bench.train(sets.pop("members"), seed)
    if unlearn is not None:
        after = forget(before, sets["forgotten"], sets["retained"], method=unlearn, seed=seed)
    train = bench.recipe if bench.is_torch else None
    return audit_unlearning(
        before, after, **sets, unlearn=unlearn, train=train, seed=seed, n_jobs=1, progress=False
    )


def row(reports):
    statuses = [{f.code.partition(".")[2]: f.status for f in r.findings} for r in reports]
    failed = np.array([[own[test] in ("leak", "noted") for test in TESTS] for own in statuses])
    slipped = ~failed[:, 0]
    unsure = sum("inconclusive" in (own["controls"], own["recipe"]) for own in statuses)

    def mean(metric):
        return np.mean([report.metrics[metric].value for report in reports])

    return [
        len(reports),
        *failed.sum(axis=0),
        failed[:, :3].any(axis=1).sum(),
        f"{failed[slipped, 2].sum()} of {slipped.sum()}",
        unsure,
        f"{mean('distance.retained'):.3f}",
        f"{100 * mean('accuracy_change'):+.1f}",
    ]


def main(rounds):
    """Prints the table so far after each round."""
    chosen = {name: methods(name, bench) for name, bench in BENCHES.items()}
    reports = {(name, method): [] for name in chosen for method in chosen[name]}
    for _ in range(rounds):
        print(f"\n| {COLUMNS} | Distance | Accuracy |\n" + "|---" * 12 + "|")
        for (name, method), done in reports.items():
            seeds = range(len(done), len(done) + AUDITS[name][method != "retraining"])
            done += [audit(BENCHES[name], chosen[name][method], seed) for seed in seeds]
            print("|", " | ".join(map(str, [name, method, *row(done)])), "|", flush=True)


if __name__ == "__main__":
    with one_core_each():
        main(int(sys.argv[1]))
