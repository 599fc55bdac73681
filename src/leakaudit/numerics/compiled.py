"""The one way in which this package compiles a function."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    # Reordering sums lets loops vectorize. NaN and infinity keep their meaning.
    fastmath = {"reassoc", "contract", "nsz", "arcp"}
    options = numba.njit(cache=True, nogil=True, fastmath=fastmath, error_model="numpy")
    return cast(Function, options(function))
