from functools import partial

import numpy as np
import skops.io
from sklearn.linear_model import RidgeClassifier

from leakaudit.unlearning.verification import measurement
from tests.earned.scenarios import Scenarios
from tests.synthetic import records


def erasure(monkeypatch, erased=True, swapped=False, unseen=200, flags="--unlearn retrain"):
    X, y = records(200 + unseen, features=60)
    cuts = {"forgotten": slice(30), "retained": slice(30, 200), "unseen": slice(200, None)}
    for name, rows in {"old": slice(200), "new": slice(30 * erased, 200)}.items():
        skops.io.dump(RidgeClassifier().fit(X[rows], y[rows]), f"{name}.skops")
    if swapped:
        cuts |= {"forgotten": cuts["unseen"], "unseen": cuts["forgotten"]}
    for name, rows in cuts.items():
        np.savez(name, X=X[rows], y=y[rows])
    files = " ".join(f"--{name} {name}.npz" for name in cuts)
    return f"unlearning old.skops new.skops {files} --label y --shadows 8 --fail-on-leak {flags}"


def failed_step(monkeypatch):
    monkeypatch.setattr(measurement, "stored_rows", None)
    return erasure(monkeypatch)


KINDS = {
    "unlearning": Scenarios(
        partial(erasure, erased=False),
        erasure,
        {
            "failed step": failed_step,
            "swapped sets": partial(erasure, swapped=True),
            "too few records": partial(erasure, unseen=30),
            "no procedure": partial(erasure, flags=""),
        },
    )
}
