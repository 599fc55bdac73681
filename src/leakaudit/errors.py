"""The one exception that users are meant to see."""

from collections.abc import Iterable


class InputError(ValueError):
    """Bad input. The message gives the cause and the remedy."""


def listing(names: Iterable[object], limit: int = 12) -> str:
    """Names for a message, quoted, and cut short if there are many."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - limit} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest
