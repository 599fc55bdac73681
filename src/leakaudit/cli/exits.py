"""How a command ends."""

import sys
import traceback
from contextlib import ExitStack

FAILED, BAD_INPUT, CRASH = 1, 2, 3
# What a command holds while it runs, such as its output folder.
until_exit = ExitStack()


def print_crash(problem: Exception, debug: bool) -> None:
    """An exception's message may quote records, so by default only its place is shown."""
    if debug:
        traceback.print_exception(problem)
    else:
        traceback.print_tb(problem.__traceback__)
        hint = "For its message, run `leakaudit --debug ...`."
        print(f"{type(problem).__name__}. {hint}", file=sys.stderr)
