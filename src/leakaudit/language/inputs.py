"""Checks on what callers pass."""

import os
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from leakaudit.errors import InputError
from leakaudit.io.texts import read_texts as read_texts


def checked_texts(texts: Iterable[str], name: str = "texts") -> list[str]:
    """Copy a list, array, Series or any other iterable of strings into a new list."""
    single = isinstance(texts, str | bytes | os.PathLike)
    if single or isinstance(texts, Mapping) or hasattr(texts, "columns") or texts is None:
        raise InputError(
            f"{name} is a {type(texts).__name__}. Give a list of texts: one column of a table, or"
            " leakaudit.language.read_texts(path) for a file."
        )
    listed: list[Any] = texts.to_pylist() if hasattr(texts, "to_pylist") else list(texts)
    for row, text in enumerate(listed):
        if not isinstance(text, str):
            raise InputError(
                f"Item {row} of {name} is a {type(text).__name__}, not a text. Give strings only,"
                " and drop missing values. Give a conversation with its chat template applied."
            )
        try:
            if not text.isascii():
                text.encode()
        except UnicodeEncodeError:
            raise InputError(
                f"Item {row} of {name} holds half of a surrogate pair, which is not Unicode. Clean"
                " it with text.encode(errors='replace').decode()."
            ) from None
    if not any(map(str.strip, listed)):
        raise InputError(f"There is no text in {name}. Give at least one.")
    return listed


def check_whole(name: str, value: object, low: int, high: int) -> None:
    if not (isinstance(value, Integral) and low <= int(value) <= high):
        raise InputError(f"{name} is {value!r}. Give a whole number from {low:,} to {high:,}.")
