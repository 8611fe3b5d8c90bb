"""Writing files that people go on to edit, without replacing anybody's work."""

import hashlib
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from wayforward.errors import WayforwardError, listing
from wayforward.files.atomic import check_writable, replacing


@dataclass(frozen=True)
class Drafts:
    """The files that a command writes to a folder. One that still has its checksum is nobody's work."""

    command: str
    folder: Path
    names: Sequence[str]
    overwrite: bool = False

    @classmethod
    def of_file(cls, command: str, path: Path, *, overwrite: bool) -> "Drafts":
        """Fails now, not after the work is done."""
        check_writable(path)
        draft = cls(command, path.parent, [path.name], overwrite)
        draft.check()
        return draft

    def check(self) -> None:
        """Fail if writing the files would lose something."""
        check_writable(self._ledger)
        written = self._written()
        present = [path for name in self.names if (path := self.folder / name).exists()]
        theirs = [path.name for path in present if not path.is_file() or _checksum(path) not in written]
        if theirs and not self.overwrite:
            raise WayforwardError(
                f"{self.command} would replace files in {self.folder.absolute()} that it did not write, or "
                f"that have changed since: {listing(theirs)}. Choose another --out, or add --overwrite."
            )

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Give a private folder to write the files in. They are kept if the block finishes."""
        self.check()
        with TemporaryDirectory(prefix="wayforward-") as scratch:
            yield Path(scratch)
            self.check()  # Again, since the work takes a while.
            self._keep({name: Path(scratch, name) for name in self.names})

    def _keep(self, files: Mapping[str, Path]) -> None:
        # The ledger goes first, so that whatever an interruption leaves is still known to be a draft.
        checksums = self._written() | set(map(_checksum, files.values()))
        with replacing(self._ledger) as temporary:
            temporary.write_bytes(b"\n".join(sorted(checksums)) + b"\n")
        for name, file in files.items():
            with replacing(self.folder / name) as temporary:
                shutil.copyfile(file, temporary)

    @property
    def _ledger(self) -> Path:
        return self.folder / f".wayforward-{self.command}"

    def _written(self) -> set[bytes]:
        return set(self._ledger.read_bytes().split()) if self._ledger.exists() else set()


def _checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest().encode()
