from functools import partial

import numpy as np
import skops.io
from sklearn.linear_model import LogisticRegression

from tests.earned.of_membership import FILES, failed_step
from tests.earned.scenarios import Scenarios
from tests.synthetic import forest, split


def harden(monkeypatch, learner=LogisticRegression, files=FILES, count=1200):
    sets = split(count, features=2)
    skops.io.dump(learner().fit(*sets[0]), "model.skops")
    for name, (X, y) in zip(("in", "out"), sets, strict=True):
        np.savez(name, X=X, y=y)
    return f"harden model.skops {files} --shadows 8 --fail-on-leak"


KINDS = {
    "harden": Scenarios(
        partial(harden, learner=partial(forest, 20)),
        harden,
        {
            "failed step": failed_step(harden),
            "no non-members": partial(harden, files="--members in.npz --label y"),
            "too few records": partial(harden, count=60),
        },
    )
}
