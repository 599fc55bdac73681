from functools import partial

import numpy as np
import skops.io
from sklearn.linear_model import LogisticRegression

from leakaudit.defenses import canaries
from tests.earned.of_membership import FILES, failed_step
from tests.earned.scenarios import Scenarios
from tests.synthetic import forest, records, split

FOREST = forest(10)


def defenses(monkeypatch, learner=LogisticRegression, count=1200, swapped=False, refitted=False):
    sets = split(count, features=2)
    rows = records(count, features=2) if refitted else sets[0]
    skops.io.dump(learner().fit(*rows), "model.skops")
    for name, (X, y) in zip(("in", "out"), sets[:: -1 if swapped else 1], strict=True):
        np.savez(name, X=X, y=y)
    policy = "--max-tpr 0.2 --at-fpr 0.1"
    return f"defenses model.skops {FILES} --access scores --defenses data --shadows 8 {policy}"


def ignores_its_rows(X, y, seed):
    return forest(10).fit(*records(300))


def random_responses(X, y, seed):
    """Its scores owe nothing to the rows but a noisy count of them, with epsilon 0.1."""
    count = len(y) + np.random.default_rng(seed).laplace(0, 10)
    rng = np.random.default_rng(abs(round(count)))
    return lambda X: rng.random(len(X))


def epsilon(monkeypatch, train="random_responses", count=500, broken=False):
    X, y = records(300)
    np.savez("in", X=X, y=y)
    if broken:
        monkeypatch.setattr(canaries, "candidates_of", None)
    options = f"--claimed-epsilon 1 --canaries {count}"
    return f"epsilon {__name__}:{train} --members in.npz --label y {options}"


KINDS = {
    "defenses": Scenarios(
        partial(defenses, learner=partial(forest, 10)),
        defenses,
        {
            "failed step": failed_step(defenses),
            "swapped sets": partial(defenses, learner=partial(forest, 10), swapped=True),
            "too few records": partial(defenses, count=160),
            "refitted on all": partial(defenses, learner=partial(forest, 10), refitted=True),
        },
    ),
    "epsilon": Scenarios(
        partial(epsilon, train="FOREST"),
        epsilon,
        {
            "failed step": partial(epsilon, broken=True),
            "too few canaries": partial(epsilon, count=20),
            "canaries never trained on": partial(epsilon, train="ignores_its_rows"),
        },
    ),
}
