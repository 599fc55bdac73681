"""The one exception that users are meant to see."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

USUAL_CAUSES = (
    *("contains NaN", "contains infinity", "unknown categories", "convert string to float"),
    *("feature names", "shapes cannot be multiplied", "out of memory"),
)


class InputError(ValueError):
    """Bad input. The message gives the cause and the remedy."""


def listing(names: Iterable[object], limit: int = 12) -> str:
    """Quote names for a message, and cut the list short if there are many."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - limit} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def refuse_unknown(audit: Callable[..., object], unknown: Iterable[str]) -> None:
    """Refuse the `**unknown` of a public function, and name its real options."""
    if unknown:
        parameters = inspect.signature(audit).parameters.values()
        valid = [option.name for option in parameters if option.kind == option.KEYWORD_ONLY]
        raise InputError(
            f"There is no option {listing(unknown)}. The options are {listing(valid, 40)}."
        )


def printable(text: str) -> str:
    """Text may quote a file, and a file's control characters mustn't drive the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


@contextmanager
def as_bad_input(what: str, remedy: str) -> Iterator[None]:
    """Wrap a call of the user's own model or function, whose failure isn't ours.

    Its message may quote records and would end up in logs, so only known words of it are kept.
    """
    try:
        yield
    except InputError:
        raise
    except Exception as problem:
        known = [f": {cause}" for cause in USUAL_CAUSES if cause in str(problem)]
        raise InputError(
            f"{what} ({type(problem).__name__}{''.join(known[:1])}). {remedy} The full cause may"
            " quote records; to see it, run `leakaudit --debug ...` or read its __context__."
        ) from None
