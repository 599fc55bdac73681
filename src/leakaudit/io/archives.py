"""How large a zip archive, such as an .npz or a skops file, may be once unpacked."""

import zipfile
from pathlib import Path

from leakaudit.errors import InputError

MOST_BYTES = 2**33
# One-hot arrays pack a hundredfold, and only a constant packs near deflate's limit of 1,032.
MOST_EXPANSION, ANY_EXPANSION_BYTES = 500, 2**28


def check_archive(path: Path) -> None:
    """Refuse an archive by its declared sizes, since `zipfile` reads no more than those."""
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    most = min(MOST_BYTES, max(ANY_EXPANSION_BYTES, MOST_EXPANSION * path.stat().st_size))
    if unpacked > most:
        raise InputError(
            f"{path} unpacks to {unpacked:,} bytes. The limit is 8 GiB, and {MOST_EXPANSION} times"
            " the file's size. Load it yourself, and audit it from Python."
        )
