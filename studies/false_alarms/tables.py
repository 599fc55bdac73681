"""Synthetic events in which the share of people identified is exactly the threshold.

`sparse` is the only audit of tables whose verdict rests on a sample. `table`, `anonymize` and
`link` count every row, so they have no false alarms by chance.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from leakaudit import Report, audit_sparse

PEOPLE, ALONE, EVENTS_EACH = 200, 2, 10


def sparse(seed: int) -> Report:
    """All but 1% of people have a twin with the same events, and so can't be identified."""
    rng = np.random.default_rng(seed)
    histories = rng.integers([500, 5, 900], size=((PEOPLE + ALONE) // 2, EVENTS_EACH, 3))
    events = pd.DataFrame(np.concatenate([*histories, *histories[ALONE:]]))
    events = events.set_axis(["film", "stars", "day"], axis="columns")
    events["user"] = np.arange(PEOPLE).repeat(EVENTS_EACH)
    return audit_sparse(events, person="user", item="film", value="stars", time="day", seed=seed)


NULLS: dict[str, Callable[[int], Report]] = {"sparse": sparse}
