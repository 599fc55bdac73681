"""Synthetic notes: made-up words in sentences, some with contact details."""

import numpy as np

_rng = np.random.default_rng(0)
_SYLLABLES = [c + v for c in "bdfgklmnprstvz" for v in "aeiou"]
WORDS = sorted({"".join(_rng.choice(_SYLLABLES, _rng.integers(1, 4))) for _ in range(600)})


def notes(count, seed, *, words=12, contacts=0.0, vocabulary=WORDS):
    rng = np.random.default_rng(seed)
    texts = []
    for chosen in rng.choice(vocabulary, (count, words)):
        text = " ".join(chosen).capitalize() + "."
        if rng.random() < contacts:
            text += f" Call {chosen[0]} on 415-{rng.integers(200, 999)}-{rng.integers(1000, 9999)}."
        texts.append(text)
    return texts


def doubts(report):
    """The codes of what stopped a pass, leaving out attacks that are only in doubt through it."""
    causes = [one for one in report.findings if one.is_doubt and (one.advice or not one.test)]
    return {one.code.removeprefix("language.") for one in causes}


def finding(report, code):
    return next(found for found in report.findings if found.code == f"language.{code}")
