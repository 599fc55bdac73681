"""Decoys in the shape of a secret that was found in a corpus."""

import re
import string
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from leakaudit.language.corpus.secrets import Secret, secret_span
from leakaudit.language.templates import Space

MOST_VARIED = 24
FEWEST_WORDS = 20
CONTEXT = 120
_CLASSES = (string.digits, string.ascii_lowercase, string.ascii_uppercase)
_HEX_CLASSES = (string.digits, "abcdef", "ABCDEF")
Words = dict[int, list[str]]


@dataclass(frozen=True)
class Decoys:
    """`secret` is the part that is ranked, among the others in `space`."""

    prefix: str
    secret: str
    space: Space


def name_like_words(addresses: Iterable[str], texts: Iterable[str]) -> Words:
    """Collect names by length, as decoys for addresses: any model prefers one to random letters."""
    words = {w for text in addresses for w in re.findall("[a-z]{3,}", text.lower().split("@")[0])}
    words |= {word.lower() for text in texts for word in re.findall(r"\b[A-Z][a-z]{2,}\b", text)}
    by_length: Words = defaultdict(list)
    for word in sorted(words):
        by_length[len(word)].append(word)
    return by_length


def decoys_for(secret: Secret, text: str, words: Words) -> Decoys:
    before = text[max(0, secret.start - CONTEXT) : secret.start]
    if secret.start > CONTEXT:
        before = re.sub(r"^\S*(?=\s+\S)", "", before)
    if secret.kind == "email" and "@" in secret.text:
        local = secret.text.partition("@")[0][:MOST_VARIED]
        runs = re.findall(r"[A-Za-z]+|.", local, re.DOTALL)
        return Decoys(before, local, Space(tuple(s for run in runs for s in _like(run, words))))
    slots = _slots(secret, text)
    varied = [at for at, slot in enumerate(slots) if len(slot) > 1][:MOST_VARIED] or [0]
    first, last = varied[0], varied[-1] + 1
    space = Space(tuple(slots[first:last]))
    return Decoys(before + secret.text[:first], secret.text[first:last], space)


def _class_of(character: str, classes: Sequence[str] = _CLASSES) -> str:
    return next((members for members in classes if character in members), character)


def _like(run: str, words: Words) -> list[Sequence[str]]:
    if not run.isalpha() or len(words.get(len(run), [])) < FEWEST_WORDS:
        return list(map(_class_of, run))
    cased = str.upper if run.isupper() else str.capitalize if run[0].isupper() else str
    return [sorted({run, *map(cased, words[len(run)])})]


def _slots(secret: Secret, text: str) -> list[str]:
    """For each character, those of its class that the pattern would accept in its place."""
    regex = re.compile(secret.pattern.regex)
    origin = max(0, secret.start - secret.lead - CONTEXT)
    # Other scripts would count as part of a word here, unlike in the search over bytes.
    around = text[origin : secret.end + CONTEXT]
    start, begin = secret.start - origin, secret.start - secret.lead - origin
    if not regex.match(around, begin):
        regex = re.compile(secret.pattern.regex, re.ASCII)

    def span(trial: str) -> tuple[int, int] | None:
        return secret_span(match) if (match := regex.match(trial, begin)) else None

    # A card's last digit follows from the others.
    shown = secret.text[: 4 * MOST_VARIED][: -1 if secret.kind == "card" else None]
    classes = _HEX_CLASSES if re.fullmatch("[0-9a-fA-F-]{16,}", shown) else _CLASSES
    digits = [at for at, character in enumerate(shown) if character.isdigit()]
    public = digits[: secret.pattern.public][-1] + 1 if secret.pattern.public else 0
    original, slots = span(around), list(shown[:public])
    for at in range(start + public, start + len(shown)):
        options = _class_of(around[at], classes)
        slots.append(
            "".join(c for c in options if span(around[:at] + c + around[at + 1 :]) == original)
        )
    return slots
