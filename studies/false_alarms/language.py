"""Language-model audits of synthetic notes that the model never saw."""

from collections.abc import Callable
from functools import cache

import numpy as np

from leakaudit import Report, audit_language_model
from leakaudit.language import NGramModel, plant_canaries

SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
WORDS = list(map("".join, np.random.default_rng(0).choice(SYLLABLES, (300, 2))))


def notes(count: int, rng: np.random.Generator) -> list[str]:
    """Every tenth has a telephone number."""
    numbers = rng.integers([200, 1000], [999, 9999], (count, 2))
    return [
        " ".join(words) + " Call 415-{}-{}.".format(*numbers[row]) * (row % 10 == 0)
        for row, words in enumerate(rng.choice(WORDS, (count, 12)))
    ]


@cache
def trained(stream: int, order: int) -> NGramModel:
    return NGramModel.train(notes(400, np.random.default_rng([stream, 1])), order)


def every_check(seed: int) -> Report:
    """The members have repeats, secrets and canaries."""
    texts = notes(200, np.random.default_rng([seed, 2]))
    members, manifest = plant_canaries(
        texts[:100] + texts[:5] * 3, repeats=[2], count=2, controls=1, seed=seed
    )
    small = {"probes": 20, "prefix_lengths": [8], "samples": 10, "max_secrets": 10}
    inputs = {"base": trained(1, 3), "canaries": manifest, "seed": seed, "progress": False}
    return audit_language_model(trained(0, 6), members, texts[100:], **inputs, **small)


NULLS: dict[str, Callable[[int], Report]] = {"language model": every_check}
