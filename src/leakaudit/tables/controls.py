"""Controls and notes on the columns that any table audit reads."""

import re
from collections.abc import Iterable, Iterator, Sequence

from leakaudit.findings import Finding, Status, doubt_if
from leakaudit.tables.coding import Domain
from leakaudit.tables.describing import in_words
from leakaudit.tables.labels import ANY

GENERALIZED = re.compile(r"[\[({*<>≤≥]|\+$")


def informative_columns(audit: str, *tables: Sequence[Domain]) -> Finding:
    """Check that the attacker's columns, in each table, could tell people apart at all."""
    title, advice = "The columns can tell people apart", ""
    detail = "None is blank throughout, and they are not all constant."
    constant = [columns for columns in tables if all(map(_is_constant, columns))]
    if blank := [one.name for columns in tables for one in columns if not len(one.values)]:
        title = "A column has no values"
        detail = f"Every cell of {in_words(dict.fromkeys(blank))} is blank."
        advice = (
            "If the values were lost, as a formula's can be, export the table again. Otherwise"
            " leave the blank columns out."
        )
    elif constant:
        title = "The columns are the same for everyone"
        detail = f"Every row has the same {in_words(one.name for one in constant[0])}."
        advice = "Name the columns that someone else could know, and in which people differ."
    return Finding(f"{audit}.columns", doubt_if(advice), title, detail, advice, checks="power")


def repeated_people(audit: str, keys: Sequence[str]) -> Iterator[Finding]:
    if keys:
        yield Finding(
            f"{audit}.repeated_people",
            Status.INCONCLUSIVE,
            "Some people seem to have several rows",
            f"Values of {in_words(keys)} repeat, but each row was counted as another person.",
            f"Name {keys[0]} as `person`, so that people are counted and not rows.",
            checks="attacker",
        )


def reading_notes(
    audit: str, read: Iterable[Domain], compared: Iterable[Domain]
) -> Iterator[Finding]:
    """Where a file could be read in two ways, say which was taken."""
    notes = [
        f"{domain.name} was read as text, since {domain.unclear.cause}."
        for domain in read
        if domain.unclear and not GENERALIZED.search(domain.unclear.cell)
    ]
    notes += [
        f"{domain.name} has values that differ only in case, width or a full stop, and they were"
        " kept apart."
        for domain in compared
        if domain.has_variants
    ]
    if notes:
        code, detail = f"{audit}.reading", " ".join(notes)
        advice = "If that is not what was meant, correct the cells and run again."
        yield Finding(code, Status.NONE_DETECTED, "Unclear cells", detail, advice, role="note")


def _is_constant(domain: Domain) -> bool:
    """A column of stars was suppressed on purpose, so it doesn't count."""
    return domain.size == 1 and domain.texts.tolist() != [ANY]
