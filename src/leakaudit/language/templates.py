"""Templates for canaries, and the spaces of secrets that they span."""

import math
import re
import string
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from operator import contains

import numpy as np

from leakaudit.errors import InputError, listing

ALPHABETS = {
    "digits": string.digits,
    "letters": string.ascii_lowercase,
    "capitals": string.ascii_uppercase,
    "hex": "0123456789abcdef",
    "alnum": string.ascii_letters + string.digits,
}
NAME = "{name}"
LONGEST_SECRET = 64
_FIELD = re.compile(r"\{(\w*)(?::([^{}]*))?\}")


@dataclass(frozen=True)
class Space:
    """Every string that joins one choice from each slot. A template's choices are characters."""

    slots: tuple[Sequence[str], ...]

    @property
    def size(self) -> int:
        return math.prod(map(len, self.slots))

    def __contains__(self, secret: str) -> bool:
        return len(secret) == len(self.slots) and all(map(contains, self.slots, secret))

    def sample(self, count: int, rng: np.random.Generator) -> list[str]:
        """Draw uniformly and independently, slot by slot, so that leading zeros occur."""
        slots = (np.array(list(slot), object) for slot in self.slots)
        columns = [slot[rng.integers(len(slot), size=count)] for slot in slots]
        return list(map("".join, zip(*columns, strict=True)))

    def everything(self) -> list[str]:
        return list(map("".join, product(*self.slots)))


@dataclass(frozen=True)
class Template:
    """The secret runs from the first random field to the last, with any text between them."""

    before: str
    space: Space
    after: str

    @classmethod
    def parse(cls, template: str) -> "Template":
        fields = [field for field in _FIELD.finditer(template) if field[0] != NAME]
        if not fields:
            raise InputError(
                "The template has no secret in it. Add a field, as in 'The code is {digits:9}.'"
            )
        slots: list[str] = []
        end = fields[0].start()
        for field in fields:
            if field[1] not in ALPHABETS or not re.fullmatch(r"[1-9]\d?", field[2] or ""):
                raise InputError(
                    f"The template has {field[0]}. A field is {NAME}, or a kind and a length as"
                    f" in {{digits:9}}. The kinds are {listing(ALPHABETS)}."
                )
            slots += [*template[end : field.start()], *[ALPHABETS[field[1]]] * int(field[2])]
            end = field.end()
        if NAME in template[fields[0].start() : end]:
            raise InputError(f"The template has {NAME} inside the secret. Put it before.")
        if len(slots) > LONGEST_SECRET:
            raise InputError(f"The template's secret is too long. Keep it to {LONGEST_SECRET}.")
        return cls(template[: fields[0].start()], Space(tuple(slots)), template[end:])
