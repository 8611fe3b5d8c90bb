"""Writing a file whole or not at all."""

import os
import secrets
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from wayforward.errors import WayforwardError


def check_writable(path: str | os.PathLike[str]) -> None:
    """Fail now, not after the work is done."""
    path = Path(path)
    if path.is_dir():
        raise WayforwardError(f"Cannot write {path}: it is a folder.")
    if path.exists() and not path.is_file():
        # Renaming over a pipe or a device would destroy it.
        raise WayforwardError(f"Cannot write {path}: it is not a regular file.")
    if not path.parent.is_dir():
        raise WayforwardError(f"Cannot write {path}: there is no folder {path.parent}.")
    if not os.access(path.parent, os.W_OK):
        raise WayforwardError(f"Cannot write {path}: the folder {path.parent} is not writable.")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a temporary path that takes the place of `path` only if the block finishes.

    The file is there already, and no more open than `path` will be. Write into it: do not make it anew.
    """
    check_writable(path)
    target = Path(path).resolve()
    temporary = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.tmp")
    try:
        temporary.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            _give_access(temporary, like=target.stat())
        temporary.replace(target)
    except OSError as error:
        raise WayforwardError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        temporary.unlink(missing_ok=True)


def _give_access(path: Path, *, like: os.stat_result) -> None:
    """What one group was allowed must not pass to another."""
    mode = stat.S_IMODE(like.st_mode)
    if path.stat().st_gid != like.st_gid:
        try:
            shutil.chown(path, group=like.st_gid)
        except OSError:
            mode &= ~stat.S_IRWXG
    path.chmod(mode)
