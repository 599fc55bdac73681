"""sacroml's default LiRA on one job. Runs in sacroml's own environment."""

import json
import pickle
import sys
import tempfile
import time
from pathlib import Path

from sacroml.attacks.likelihood_attack import LIRAAttack
from sacroml.attacks.target import Target


class ScoreKeepingAttack(LIRAAttack):
    """`report_individual=True` gives the scores too, but would slow sacroml down."""

    def _compute_scores(self, *args):
        self.scores, normal = super()._compute_scores(*args)
        return self.scores, normal


model, (X_train, y_train), (X_test, y_test) = pickle.loads(Path(sys.argv[1]).read_bytes())
with tempfile.TemporaryDirectory() as folder:
    start = time.perf_counter()
    attack = ScoreKeepingAttack(output_dir=folder)
    attack.attack(
        Target(model=model, X_train=X_train, y_train=y_train, X_test=X_test, y_test=y_test)
    )
    seconds = time.perf_counter() - start
scores = [member for _, member in attack.scores]
Path(sys.argv[2]).write_text(json.dumps({"seconds": seconds, "scores": scores}))
