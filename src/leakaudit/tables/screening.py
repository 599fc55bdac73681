"""Screens columns for identifiers, by their names and a sample of their cells."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import pandas as pd
import pyarrow as pa

from leakaudit.errors import InputError
from leakaudit.io.batches import TEXT
from leakaudit.io.values import matching, words_of
from leakaudit.tables.coding import POSTCODE_NAME, Domain, Reading, code

WHOSE = "patient|person|customer|client|employee|student|user|member|subject|mother|father|contact"
DIRECT_NAMES = {
    "a name": (
        rf"^(({WHOSE}) ?)?name$|\b((first|last|full|given|family|middle|maiden|sur|fore) ?name)\b"
    ),
    "an email address": r"\be ?mail( address)?$",
    "a telephone number": r"\b(phone|telephone|mobile|tel|fax)( (number|no|nr))?$",
    "an address": r"^((home|street|postal|billing|ip|mac) )?(address|street)( line)?( ?\d)?$",
    "an official number": (
        r"\b(ssn|mrn|iban|nino|(social security|nhs|passport|tax|licen[cs]e|medical record|account"
        r"|card|insurance|national) (number|no|nr|id))\b|^passport$"
    ),
}
TELEPHONE = r"(^|\s)\+\d[\d ().-]{8,16}\d\b|(\(\d{3}\) ?|\b\d{3}[.-])\d{3}[.-]\d{4}\b"
# One of these anywhere in a cell is enough.
DIRECT_WITHIN = {
    "email addresses": r"[\w.+-]+@[\w-]+(\.[\w-]+)*\.[A-Za-z]{2,}",
    "social security numbers": r"(^|[^\w-])\d{3}-\d\d-\d{4}($|[^\w-])",
    "telephone numbers": TELEPHONE,
}
OCTET = r"(25[0-5]|2[0-4]\d|1?\d?\d)"
IP_ADDRESS = rf"{OCTET}(\.{OCTET}){{3}}|([0-9a-fA-F]{{1,4}}:){{5,7}}[0-9a-fA-F]{{1,4}}"
CHECKED = {
    "card numbers": (r"[2-6]\d{13,18}", "luhn"),
    "bank accounts": (r"[A-Z]{2}\d\d[A-Z0-9]{11,30}", "iban"),
}
KEY_NAME = re.compile(rf"\b(({WHOSE})?id|uuid|guid|key|identifier|pseudonym|hash|unnamed)\b")
QUASI_NAME = re.compile(
    r"\b(age|birth\w*|dob|yob|born|sex|gender|city|town|county|district|region|municipality"
    r"|province|country|nationality|citizenship|race|ethnic\w*|marital|education|occupation|job"
    r"|profession|employer|workclass|height|weight|latitude|longitude|lat|lon|lng)\b"
)
PERSON_KEY = re.compile(
    "(patient|person|customer|client|employee|student|user|member|subject|participant)"
    " ?(id|key|nbr|no|nr|number)"
)
FEWEST_TO_JUDGE = 10
# What gave a column away, such as "values" or "name", and the kind of identifier, if it has one.
Evidence = tuple[str, str]


@dataclass
class Screening:
    """The columns that are direct identifiers, may be, look like quasi-identifiers, or are plain.

    `repeated_keys` are named like a person's key, and have a value more than once.
    """

    direct: dict[str, Evidence] = field(default_factory=dict)
    suspect: dict[str, Evidence] = field(default_factory=dict)
    quasi: list[str] = field(default_factory=list)
    plain: list[str] = field(default_factory=list)
    repeated_keys: list[str] = field(default_factory=list)


def screen(sample: pd.DataFrame, vouched: Collection[str], people: int) -> Screening:
    """The user has judged the `vouched` columns, so only their cells count against them."""
    found = Screening()
    for label, cells in sample.items():
        name, words = str(label), words_of(label)
        domain = _domain(cells, typed=name not in vouched)
        named = _named_like(name)
        if held := _identifiers_in(domain):
            found.direct[name] = "values", held
        elif name in vouched or domain.size < 2:
            continue
        elif named and len(domain.values) > 2:
            found.direct[name] = "name", named
        elif QUASI_NAME.search(words) or POSTCODE_NAME.search(words) or domain.kind == "date":
            found.quasi.append(name)
        elif reason := _like_a_key(domain, words, people):
            found.suspect[name] = reason, ""
        else:
            found.plain.append(name)
    return found


def person_keys(names: Iterable[str]) -> list[str]:
    return [name for name in names if PERSON_KEY.fullmatch(words_of(name))]


def repeated_person_keys(table: pd.DataFrame) -> list[str]:
    keys = (code(table[name], Reading(typed=False)) for name in person_keys(table.columns))
    return [
        key.domain.name for key in keys if key.counts[: len(key.domain.values)].max(initial=0) > 1
    ]


def listed_in_sets(quasi: Iterable[Domain]) -> dict[str, Evidence]:
    """A set of five names makes a class of five, and still says who is in the table."""
    found = {}
    for domain in quasi:
        if domain.kind != "text" or not matching(pa.array(domain.texts), r"^\{.* \| "):
            continue
        if held := _held_within(domain):
            found[domain.name] = "listed values", held
        elif named := _named_like(domain.name):
            found[domain.name] = "listed name", named
    return found


def _named_like(name: str) -> str | None:
    words = words_of(name)
    return next((what for what, pattern in DIRECT_NAMES.items() if re.search(pattern, words)), None)


def _held_within(domain: Domain) -> str | None:
    texts = pa.array(domain.texts)
    return next((what for what, pattern in DIRECT_WITHIN.items() if matching(texts, pattern)), None)


def _domain(cells: "pd.Series[Any]", typed: bool) -> Domain:
    with suppress(InputError):
        return code(cells, Reading(typed=typed)).domain
    return code(cells.map(str).astype(TEXT), None).domain


def _identifiers_in(domain: Domain) -> str | None:
    # The same address in every row is the sender's.
    if domain.size < 2 or domain.kind == "date" or domain.values.dtype.kind in "fb":
        return None
    if domain.kind == "text" and (held := _held_within(domain)):
        return held
    some = list(map(str, domain.values[:: max(1, len(domain.values) // 200)].tolist()))
    if sum(bool(re.fullmatch(IP_ADDRESS, text)) for text in some) > len(some) / 2:
        return "network addresses"
    packed = [text.replace(" ", "").replace("-", "") for text in some]
    for what, (shape, check) in CHECKED.items():
        shaped = (text for text in packed if re.fullmatch(shape, text, re.ASCII))
        valid = sum(import_module(f"stdnum.{check}").is_valid(text) for text in shaped)
        if valid > max(2, len(some) / 2):
            return what
    return None


def _like_a_key(domain: Domain, words: str, people: int) -> str | None:
    values = len(domain.values)
    if values < FEWEST_TO_JUDGE:
        return None
    if KEY_NAME.search(words) and values > people / 5:
        return "key"
    if domain.kind == "text" and domain.texts.str.count(" ").mean() >= 5:
        return "text"
    is_label = domain.kind == "text" or domain.values.dtype.kind in "iu"
    if is_label and values > (0.5 if domain.kind == "text" else 0.99) * people:
        return "distinct"
    return None
