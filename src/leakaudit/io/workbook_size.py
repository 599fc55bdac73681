"""How much memory a workbook would take, found without loading it."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from leakaudit.errors import InputError
from leakaudit.io import limits

BLOCK = 2**22
TAG = rb"<(?:\w+:)?"
# A cell that is only formatted closes its own tag, and takes no room.
CELL = re.compile(TAG + rb"""c\s[^>]*?\br=["']([A-Za-z]{1,7})(\d{1,10})["'][^>]*(?<!/)>""")
SHARED_TEXT = re.compile(TAG + rb"si[\s/>]")
SHARED_CELL = re.compile(rb"""\st=["']s["'][^>]*>\s*""" + TAG + rb"v>(\d{1,9})<")


def check_workbook(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(part.file_size for part in archive.infolist())
        limits.check_expansion(unpacked, path.stat().st_size)
        if unpacked > limits.MAX_WORKBOOK_BYTES:
            raise InputError("It unpacks to more than 512 MiB. Save it as CSV or Parquet.")
        names = archive.namelist()
        shared = [name for name in names if name.lower().endswith("sharedstrings.xml")]
        others = [name for name in names if name not in shared]
        cells = 0
        for name in others:
            cells += _span(_blocks(archive, name), limits.MAX_WORKBOOK_CELLS - cells)
        for name in shared:
            lengths = _text_lengths(_blocks(archive, name))
            if cells * int(lengths.max(initial=0)) > limits.MAX_TEXT_BYTES:
                _check_repeats(lengths, (b for other in others for b in _blocks(archive, other)))


def _blocks(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    """Read blocks that end between cells, so that no pattern is cut in two."""
    with archive.open(name) as file:
        rest = b""
        while block := file.read(BLOCK):
            block = rest + block
            end = max(block.rfind(b"c>"), block.rfind(b"si>"), len(block) - BLOCK // 2)
            yield block[:end]
            rest = block[end:]
        yield rest


def _span(blocks: Iterator[bytes], room: int) -> int:
    """Count the cells of a sheet's bounding rectangle, all of which would be held in memory."""
    width = height = 0
    for block in blocks:
        if found := CELL.findall(block):
            letters, rows = map(set, zip(*found, strict=True))
            width, height = max(width, *map(_column, letters)), max(height, *map(int, rows))
        if width * height > room:
            raise InputError(
                f"Its sheets span more than {limits.MAX_WORKBOOK_CELLS:,} cells. Clear any stray"
                " cells far from the table, or save it as CSV."
            )
    return width * height


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters.upper()[::-1]))


def _text_lengths(blocks: Iterator[bytes]) -> np.ndarray:
    starts, done = [], 0
    for block in blocks:
        starts.append(done + np.fromiter((m.start() for m in SHARED_TEXT.finditer(block)), int))
        done += len(block)
    return np.diff(np.concatenate(starts), append=done)


def _check_repeats(lengths: np.ndarray, blocks: Iterator[bytes]) -> None:
    """Add up the cells' text, since the file stores a long text once however many hold it."""
    total = 0
    for block in blocks:
        used = np.fromiter(map(int, SHARED_CELL.findall(block)), int)
        total += int(lengths.take(used, mode="clip").sum())
        if total > limits.MAX_TEXT_BYTES:
            raise InputError("Its cells hold more than 1 GiB of text. Remove the long texts.")
