"""Finding secrets in texts, and redacting them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np
import re2

from leakaudit.errors import InputError
from leakaudit.language.corpus.packed import Packed
from leakaudit.language.corpus.patterns import PATTERNS, Pattern
from leakaudit.language.inputs import checked_texts

LONGEST_TRIMMED = 50
# Mail and word processors put these inside numbers: no-break spaces and hyphens, and a figure dash.
TYPOGRAPHIC = {"\xa0": " ", "\u202f": " ", "\u2010": "-", "\u2011": "-", "\u2012": "-"}


@dataclass(frozen=True, slots=True)
class Secret:
    """It is `texts[row][start:end]`. The pattern's match began `lead` characters earlier."""

    row: int
    start: int
    end: int
    text: str = field(repr=False)
    pattern: Pattern = field(repr=False)
    lead: int = field(repr=False)

    @property
    def kind(self) -> str:
        return self.pattern.kind


@dataclass(frozen=True)
class Redacted:
    """`counts` has the number of secrets replaced, by kind."""

    texts: list[str] = field(repr=False)
    counts: dict[str, int]


def find_secrets(texts: Iterable[str], patterns: Mapping[str, str] | None = None) -> list[Secret]:
    """E-mail addresses, telephone, card, bank and ID numbers and keys, in order.

    Args:
        texts: The corpus.
        patterns: Further kinds, each a name and a regular expression. If that has a group
            named `secret`, the rest of the match is context.
    """
    own, texts = checked_patterns(patterns), checked_texts(texts)
    return secrets_in(texts, Packed(texts), own)


def redact(texts: Iterable[str], patterns: Mapping[str, str] | None = None) -> Redacted:
    """Replace each secret that `find_secrets` finds with its kind, such as `[EMAIL]`."""
    texts, counts = checked_texts(texts), Counter[str]()
    for row, secrets in groupby(find_secrets(texts, patterns), attrgetter("row")):
        parts, done = [], 0
        for secret in secrets:
            if secret.start >= done:
                parts += [texts[row][done : secret.start], f"[{secret.kind.upper()}]"]
                counts[secret.kind] += 1
            done = max(done, secret.end)
        texts[row] = "".join(parts) + texts[row][done:]
    return Redacted(texts, dict(counts))


def checked_patterns(patterns: Mapping[str, str] | None) -> list[Pattern]:
    if not isinstance(patterns, Mapping | None):
        raise InputError(r"Give patterns as names and expressions, such as {'mrn': r'MRN-\d{6}'}.")
    for name, regex in (patterns or {}).items():
        if not re.fullmatch(r"\w{1,40}", str(name)):
            raise InputError(f"The pattern name {name!r} is not one word. Give a short label.")
        try:
            empty = re.compile(regex).fullmatch("")
        except (re.error, TypeError) as problem:
            raise InputError(f"The pattern {name!r} is not valid: {problem}. Correct it.") from None
        if empty:
            raise InputError(f"The pattern {name!r} matches an empty text. Make it need text.")
    return [Pattern(name, regex) for name, regex in (patterns or {}).items()]


def secrets_in(texts: list[str], packed: Packed, own: list[Pattern]) -> list[Secret]:
    found = list(_built_in(texts, packed))
    for pattern in own:
        regex = re.compile(pattern.regex)
        for row, text in enumerate(texts):
            for match in regex.finditer(text):
                start, end = secret_span(match)
                if end > start:
                    found.append(
                        Secret(row, start, end, text[start:end], pattern, start - match.start())
                    )
    return sorted(found, key=lambda secret: (secret.row, secret.start, -secret.end))


def secret_span(match: re.Match[Any]) -> tuple[int, int]:
    return match.span(match.re.groupindex.get("secret", 0))


@cache
def _compiled() -> tuple[list[Any], list[tuple[Pattern, re.Pattern[bytes]]]]:
    """RE2 finds where any pattern matches, in linear time. `re` then tells which.

    Open-ended patterns get a pass of their own, or they would read far ahead after every number.
    """
    options = re2.Options()
    options.encoding, options.longest_match = re2.Options.Encoding.LATIN1, True
    options.never_capture, options.max_mem = True, 2**26
    unions = [
        "|".join(f"(?:{p.regex.replace('?P<secret>', '?:')})" for p in PATTERNS if p.open == kind)
        for kind in (True, False)
    ]
    each = [(pattern, re.compile(pattern.regex.encode())) for pattern in PATTERNS]
    return [re2.compile(union.encode(), options) for union in unions], each


def _built_in(texts: list[str], packed: Packed) -> Iterator[Secret]:
    for first, last in packed.blocks():
        starts = packed.starts[first : last + 1] - packed.starts[first]
        block = packed.data[packed.starts[first] : packed.starts[last]].tobytes()
        if not block.isascii() and any(mark.encode() in block for mark in TYPOGRAPHIC):
            plain = Packed([_plainly_spaced(text) for text in texts[first:last]])
            starts, block = plain.starts, bytes(plain.buffer)
        spans = list(_spans(block))
        rows = np.searchsorted(starts, [span[1] for span in spans], "right") - 1
        current = byte = character = -1
        for row, (begin, start, end, pattern) in zip(rows.tolist(), spans, strict=True):
            if row != current:
                current, byte, character = row, int(starts[row]), 0
            character += len(block[byte:start].decode())
            byte, stop = start, character + len(block[start:end].decode())
            text = texts[first + row][character:stop]
            yield Secret(first + row, character, stop, text, pattern, start - begin)


def _plainly_spaced(text: str) -> str:
    for mark, plain in TYPOGRAPHIC.items():
        text = text.replace(mark, plain)
    return text


def _spans(block: bytes) -> Iterator[tuple[int, int, int, Pattern]]:
    """Where each match begins, where its secret starts and ends, and its pattern."""
    unions, each = _compiled()
    ahead = {union: found.span() for union in unions if (found := union.search(block))}
    while ahead:
        begin = min(ahead.values())[0]
        limit = max(end for start, end in ahead.values() if start == begin)
        best = None
        for pattern, regex in each:
            if match := regex.match(block, begin, limit + 1):
                start, end = secret_span(match)
                end = start + _valid_length(pattern, block[start:end])
                if end > start and (best is None or end > best[2]):
                    best = begin, start, end, pattern
        if best:
            yield best
        # A candidate that fails its check may overlap one that passes.
        at = best[2] if best else begin + 1
        for union in [union for union, (start, _) in ahead.items() if start < at]:
            del ahead[union]
            if found := union.search(block, at):
                ahead[union] = found.span()


def _valid_length(pattern: Pattern, secret: bytes) -> int:
    """A number may have run on into the next one, so it is also tried without its last groups."""
    text = secret.decode("latin-1").rstrip(" \t\r\n")
    while text and not pattern.valid(text):
        text = text.rpartition(" ")[0] if len(text) <= LONGEST_TRIMMED else ""
    return len(text)
