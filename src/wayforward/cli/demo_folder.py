"""Keeping the demo's files in a folder without replacing any of the user's own."""

import hashlib
import shutil
from collections.abc import Sequence
from pathlib import Path

from wayforward.errors import WayforwardError, listing
from wayforward.tables.atomic import check_writable, replacing

# The checksums of what demos wrote here. A file that still matches one is nobody's work.
_LEDGER = ".wayforward-demo"


def prepare(folder: Path, names: Sequence[str]) -> None:
    """Make the folder, and check that writing these files would lose nothing."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise WayforwardError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    check_writable(folder / _LEDGER)
    written = _written(folder)
    present = [folder / name for name in names if (folder / name).exists()]
    if theirs := [path.name for path in present if not path.is_file() or _checksum(path) not in written]:
        raise WayforwardError(
            f"The demo would overwrite files in {folder} that it did not write, or that have changed since: "
            f"{listing(theirs)}. Move them, or choose another folder."
        )


def keep(scratch: Path, folder: Path, names: Sequence[str]) -> None:
    prepare(folder, names)  # Again, since fitting takes a while.
    # The ledger goes first, so that whatever an interruption leaves is still known to be the demo's.
    checksums = _written(folder) | {_checksum(scratch / name) for name in names}
    with replacing(folder / _LEDGER) as temporary:
        temporary.write_bytes(b"\n".join(sorted(checksums)) + b"\n")
    for name in names:
        with replacing(folder / name) as temporary:
            shutil.copyfile(scratch / name, temporary)


def _written(folder: Path) -> set[bytes]:
    ledger = folder / _LEDGER
    return set(ledger.read_bytes().split()) if ledger.exists() else set()


def _checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode()
