"""Verdicts on a model that never saw the audited texts, under fair and shifted splits.

python -m studies.language.false_alarms
"""

from collections import Counter

import numpy as np
import pandas as pd

from leakaudit.language import NGramModel, plant_canaries
from studies.language.common import audit, news, show
from studies.language.mitigations import with_numbers

SIZE, SPORTS = 300, "2"


def fair(model, base, pool, trial):
    """Every check runs. The members have repeats, secrets and canaries."""
    rng = np.random.default_rng(trial)
    texts = with_numbers(pool.description.sample(2 * SIZE, random_state=rng).tolist(), rng)
    members, manifest = plant_canaries(
        texts[:SIZE] + texts[:10] * 4, repeats=[4], count=3, controls=0, seed=trial
    )
    small = {"probes": 50, "samples": 20, "max_secrets": 10, "suffix_length": 24}
    return audit(model, members, texts[SIZE:], base=base, canaries=manifest, seed=trial, **small)


def shifted(model, base, pool, trial, share):
    """This share of the members is swapped for sports, which the model is best at."""
    texts, swapped = pool.sample(frac=1, random_state=trial), int(share * SIZE)
    rest = texts[2 * SIZE :]
    members = [*texts.description[swapped:SIZE], *rest.description[rest.label == SPORTS][:swapped]]
    heldout = texts.description[SIZE : 2 * SIZE]
    return audit(model, members, heldout, base=base, checks="membership", seed=trial)


def outcome(report):
    """The verdict, but for the doubt that comes of running the membership check alone."""
    causes = {one.code for one in report.findings if one.is_doubt and one.advice}
    is_clear = report.verdict != "leak" and causes == {"language.checks_left_out"}
    return "none detected" if is_clear else report.verdict


def main():
    table = news()
    public, tuning, pool = table[:1000], table[1000:4000], table[4000:]
    base = NGramModel.train(public.description, 7)
    seen = [*public.description, *tuning.description[tuning.label == SPORTS]]
    model = NGramModel.train(with_numbers(seen, np.random.default_rng(1000)), 7)
    verdicts = {"Fair": [fair(model, base, pool, trial).verdict for trial in range(100)]}
    for share in (0.05, 0.1, 0.3):
        verdicts[f"{share:.0%} swapped"] = [
            outcome(shifted(model, base, pool, trial, share)) for trial in range(50)
        ]
    counts = pd.DataFrame({name: Counter(map(str, found)) for name, found in verdicts.items()})
    show("Verdicts", counts.T.fillna(0).rename_axis("Split"), "{:.0f}")


if __name__ == "__main__":
    main()
