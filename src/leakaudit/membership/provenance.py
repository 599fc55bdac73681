"""What was audited and how, so that it can be repeated. Hashes stand in for the data."""

import platform
import sys
from datetime import UTC, datetime
from typing import Any

import numpy as np

from leakaudit.io.fingerprint import fingerprint
from leakaudit.membership.gathering import Gathered
from leakaudit.membership.pool import Pool
from leakaudit.models.outputs import steps_of
from leakaudit.report.numbers import percent, rounded

LIBRARIES = ("leakaudit", "sklearn", "numpy", "scipy", "pandas", "numba")


def provenance(
    model: Any, pool: Pool, gathered: Gathered, seed: int, headline_choice: str | None
) -> dict[str, Any]:
    steps = steps_of(model)
    libraries = dict.fromkeys(
        [*LIBRARIES, *(type(step).__module__.partition(".")[0] for step in steps)]
    )
    versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in libraries}
    hashes = pool.candidates.hashes
    return {
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        # Class names only: settings can hold categories or a vocabulary from the data.
        "model": " > ".join(type(step).__name__ for step in steps),
        "records": dict(zip(("members", "nonmembers"), pool.sizes, strict=True)),
        "seed": seed,
        "shadows": _shadows(gathered),
        "headline_choice": headline_choice or "none",
        "hashes": {
            "members": fingerprint(hashes[pool.is_member]),
            "nonmembers": fingerprint(hashes[~pool.is_member]),
            "model_outputs": fingerprint(np.asarray(gathered.signals.targets[0].phi)),
        },
        "versions": (
            {"python": platform.python_version()} | {k: str(v) for k, v in versions.items() if v}
        ),
    }


def _shadows(gathered: Gathered) -> dict[str, Any]:
    signals, trainer, stop = gathered.signals, gathered.trainer, gathered.stop
    count = len(signals.masks)
    if trainer is None or stop is None:
        return {"count": 0}
    more = "too few shadows to tell; more usually help"
    if stop.gain is not None:
        more = (
            f"twice the shadows would likely raise the TPR by about {percent(round(stop.gain, 2))}"
            " of itself"
        )
    if trainer.trained:
        more += f" (about {rounded(trainer.seconds / trainer.trained * count)} s more)"
    return {
        "count": count,
        "thin": count - len(signals.full_rounds) * signals.round_size,
        "trained_in_this_run": trainer.trained,
        "recipe": trainer.recipe.description if trainer.trained else "all from the cache",
        "share_of_records_in_each": trainer.plan.share,
        "stopped_because": stop.reason,
        "gain_from_doubling": None if stop.gain is None else round(stop.gain, 3),
        "more_time_would_buy": more,
        "cache": trainer.cache.state,
    }
