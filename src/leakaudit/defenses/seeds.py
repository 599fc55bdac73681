"""The seed of a model to be released. Whoever knows it can take a private model's noise out."""

import secrets

from leakaudit.models.trainer import Trainer


class DrawsOwnSeed:
    """Marks a recipe that draws a long secret seed when it is given none."""


def release_seed(trainer: Trainer, public_seed: int) -> int | None:
    if not trainer.epsilon:
        return public_seed
    # Other libraries take no longer seed than this.
    return None if isinstance(trainer.source, DrawsOwnSeed) else secrets.randbits(31)
