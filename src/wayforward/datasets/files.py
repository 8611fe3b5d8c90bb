"""Find a public data file, in the user's folder or the download cache, and check it."""

import hashlib
import os
from pathlib import Path

from wayforward.datasets.sources import SOURCES
from wayforward.errors import DataError

FOLDER_VARIABLE = "WAYFORWARD_DATA"


def fetch(name: str) -> Path:
    """The path of a file that matches its checksum, downloaded first if need be."""
    path = location(name)
    # The user's own folder is never written to, and setting it rules out any use of the network.
    if _user_folder() is None and SOURCES[name].url is not None:
        _download(name, path.parent)
    else:
        _check(name, path)
    return path


def location(name: str) -> Path:
    """Where a file is looked for, whether or not it is there."""
    return (_user_folder() or cache_folder()) / name


def cache_folder() -> Path:
    """Where downloads are kept."""
    import pooch  # Slow to import, and `make_loans` has no use for it.

    return Path(pooch.os_cache("wayforward"))


def _user_folder() -> Path | None:
    folder = os.environ.get(FOLDER_VARIABLE)
    return Path(folder).expanduser() if folder else None


def _check(name: str, path: Path) -> None:
    try:
        found = hashlib.sha256(path.read_bytes()).hexdigest()
    except (FileNotFoundError, NotADirectoryError):
        raise DataError(f"{name} is not in {path.parent}. {_remedy(name, path)}") from None
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}. {_remedy(name, path)}") from error
    if found != SOURCES[name].sha256:
        raise DataError(
            f"{path} has the SHA-256 checksum {found}, not {SOURCES[name].sha256}: it was cut short, "
            f"edited or had its line ends converted. {_remedy(name, path)}"
        )


def _remedy(name: str, path: Path) -> str:
    url = SOURCES[name].url
    if url is None:
        return f"It has no download address: put an unchanged copy in {path.parent}, or do without it."
    return f"Save {url} as {path}, or unset {FOLDER_VARIABLE} to have it downloaded."


def _download(name: str, folder: Path) -> None:
    """Pooch keeps a sound copy, replaces a damaged one, and never leaves half a file."""
    import pooch

    sha256, url = SOURCES[name]
    remedy = f"put a copy named {name} in a folder and set {FOLDER_VARIABLE} to that folder."
    try:
        pooch.retrieve(url, f"sha256:{sha256}", fname=name, path=folder)
    except OSError as error:  # Every network error is one too.
        raise DataError(
            f"Could not download {name} from {url} into {folder} ({error}). Try again, or {remedy}"
        ) from error
    except ValueError as error:
        raise DataError(
            f"{name} from {url} does not have the SHA-256 checksum {sha256}, so it was discarded. "
            f"The publisher may have changed it: {remedy}"
        ) from error
