"""A saved model that can forget: files that never change, and a manifest that names them.

A save writes the new files, swaps the manifest, and then deletes the files that it no longer
names. So whenever it is cut off, the folder holds the old model or the new one.
"""

import os
import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, BinaryIO, Literal

import msgspec
from filelock import FileLock

from leakaudit.errors import InputError
from leakaudit.io.atomic import private_folder, replacing
from leakaudit.models.saving import model_file

FORMAT_VERSION = 1
MANIFEST, LOCK, PRIVATE = "model.json", ".lock", "private"
# Only files with names like these are ever deleted.
OURS = re.compile(r"[0-9a-f]{16}\.\w+|\.([0-9a-f]{16}\.\w+|model\.json)\.\w+\.part")

Token = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{16}$")]
FileName = Annotated[str, msgspec.Meta(pattern=r"^(private/)?[0-9a-f]{16}\.\w+$")]
Kind = Literal["sisa", "torch sisa", "certified"]
Files = dict[str, Callable[[BinaryIO], object]]


@dataclass(frozen=True)
class Manifest:
    """`history` has a token for the fit and one for each removal. `obsolete` files must go."""

    format_version: int
    kind: Kind
    history: Annotated[list[Token], msgspec.Meta(min_length=1)]
    layout: dict[str, Any]
    obsolete: list[FileName]


def new_token() -> str:
    return secrets.token_hex(8)


def write_model(model: Any, file: BinaryIO) -> None:
    if (saved := model_file(model)) is None:
        raise InputError(f"A {type(model).__name__} can't be saved as skops or safetensors.")
    file.write(saved[1])


def write(folder: Path, kind: Kind, history: Sequence[str], layout: object, files: Files) -> None:
    """A file that exists already has the same contents, so it is not written again."""
    if not ((folder / MANIFEST).exists() or is_unused(folder)):
        raise InputError(f"{folder} holds something else. Give a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / LOCK):
        _refuse_going_back(folder, list(history))
        if any(name.startswith(PRIVATE) for name in files):
            private_folder(folder / PRIVATE)
        elif has_private(folder):
            raise InputError(f"This copy has no rows, and would delete {folder}'s. Give another.")
        for name, contents in files.items():
            if not (folder / name).exists():
                _write_whole(folder / name, contents)
        obsolete = sorted(set(_our_files(folder)) - set(files))
        whole = [name for name in obsolete if not name.endswith(".part")]
        _delete(folder, sorted(set(obsolete) - set(whole)))
        manifest = Manifest(FORMAT_VERSION, kind, list(history), msgspec.to_builtins(layout), whole)
        text = msgspec.json.format(msgspec.json.encode(manifest)) + b"\n"
        _write_whole(folder / MANIFEST, lambda file: file.write(text))
        _delete(folder, whole)


@contextmanager
def opened(folder: Path) -> Iterator[Manifest]:
    """Read the manifest, and delete the obsolete files that an interrupted save left."""
    with _explained(folder):
        manifest = _read_manifest(folder)
        if left := [name for name in manifest.obsolete if (folder / name).exists()]:
            with FileLock(folder / LOCK):
                _delete(folder, left if _read_manifest(folder) == manifest else [])
        yield manifest


@contextmanager
def _explained(folder: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, KeyError, EOFError, msgspec.MsgspecError) as problem:
        raise InputError(
            f"Can't open {folder} as a saved model ({problem}). Give a whole folder written by"
            " `save`, `leakaudit sisa` or `leakaudit certified`."
        ) from None


def has_private(folder: Path) -> bool:
    return (folder / PRIVATE).is_dir()


def _read_manifest(folder: Path) -> Manifest:
    saved = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=dict)
    if msgspec.convert(saved.get("format_version"), int) > FORMAT_VERSION:
        raise InputError(f"{folder} is from a newer leakaudit. Upgrade to open it.")
    return msgspec.convert(saved, Manifest)


def _refuse_going_back(folder: Path, history: list[str]) -> None:
    if not (folder / MANIFEST).exists():
        return
    with _explained(folder):
        saved = _read_manifest(folder).history
    if saved[0] == history[0] and saved != history[: len(saved)]:
        raise InputError(
            f"The model in {folder} has forgotten rows that this copy still has, and saving would"
            " bring them back. Load it again, and repeat your removal."
        )


def is_unused(folder: Path) -> bool:
    """Whether the folder is empty, apart from what an interrupted first save leaves."""
    paths = (path for place in (folder, folder / PRIVATE) for path in place.glob("*"))
    is_ours = (path.name in (LOCK, PRIVATE) or OURS.fullmatch(path.name) for path in paths)
    return not folder.is_file() and all(is_ours)


def _our_files(folder: Path) -> Iterator[str]:
    for place in (folder, folder / PRIVATE):
        ours = (path for path in place.glob("*") if OURS.fullmatch(path.name))
        yield from (path.relative_to(folder).as_posix() for path in ours)


def _write_whole(path: Path, contents: Callable[[BinaryIO], object]) -> None:
    with replacing(path, private=path.parent.name == PRIVATE) as file:
        contents(file)
        # The old files are about to go, so these must be on the disk first.
        file.flush()
        os.fsync(file.fileno())


def _delete(folder: Path, names: Sequence[str]) -> None:
    for name in names:
        (folder / name).unlink(missing_ok=True)
