"""Writes that leave the old file or the new one, never a part of either."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def private_folder(path: Path) -> Path:
    """Create a folder that only its owner can enter."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.chmod(0o700)
    return path


@contextmanager
def replacing_together(obsolete: list[Path]) -> Iterator[Callable[[Path, bool], BinaryIO]]:
    """Yield `create(path, private)`, which opens a new file that is to replace `path`.

    When the block ends without an error, `obsolete` files are removed, and then the new ones
    take their places in the order opened.
    """
    partials: dict[Path, Path] = {}

    def create(path: Path, private: bool) -> BinaryIO:
        partials[path] = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
        mode = 0o600 if private else 0o666
        return open(partials[path], "xb", opener=lambda name, flags: os.open(name, flags, mode))

    try:
        yield create
        for path in obsolete:
            path.unlink(missing_ok=True)
        for path, partial in partials.items():
            partial.replace(path)
    finally:
        for partial in partials.values():
            partial.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path, *, private: bool = False) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` when the block ends without an error."""
    with replacing_together([]) as create, create(path, private) as file:
        yield file
