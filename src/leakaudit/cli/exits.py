"""How a command ends."""

import sys
import traceback
from contextlib import ExitStack

FAILED, BAD_INPUT, CRASH = 1, 2, 3
# What a command holds while it runs, such as its output folder.
until_exit = ExitStack()


def print_crash(problem: Exception, debug: bool) -> None:
    """Print the traceback, but its message only with --debug, since that may quote records."""
    if debug:
        traceback.print_exception(problem)
    else:
        traceback.print_tb(problem.__traceback__)
        hint = "For its message, run `leakaudit --debug ...`."
        print(f"{type(problem).__name__}. {hint}", file=sys.stderr)
