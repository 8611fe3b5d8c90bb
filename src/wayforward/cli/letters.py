"""A folder with a letter for each row that was not accepted."""

import re
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from wayforward.errors import WayforwardError
from wayforward.records.record import Record
from wayforward.render.letters.letter import Stationery
from wayforward.render.text import row_label

_LONGEST_ID = 60


class Letters:
    """The folder must be new or empty, so that no letter of another run is sent with these."""

    def __init__(self, folder: Path, stationery: Stationery) -> None:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise WayforwardError(f"--letters takes a new or an empty folder, and {folder} is neither.")
        if not folder.resolve().parent.is_dir():
            raise WayforwardError(f"Cannot write {folder}: there is no folder {folder.parent}.")
        self.folder, self._stationery, self.count, self._n_rows = folder, stationery, 0, 0
        self._drafts = folder.resolve().with_name(
            f".{folder.resolve().name[:100]}.{secrets.token_hex(4)}.tmp"
        )

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Letters reach the folder only if the block finishes."""
        self._drafts.mkdir(0o700)
        try:
            yield
            self.folder.mkdir(exist_ok=True)
            for letter in sorted(self._drafts.iterdir()):
                shutil.move(letter, self.folder)
        finally:
            shutil.rmtree(self._drafts)

    def add(self, record: Record, ids: Sequence[object] | None) -> None:
        """A name begins with the row's position, so no two clash and none is a device's or a flag."""
        for position in np.flatnonzero(record.summary["status"] != "accepted").tolist():
            own = "" if ids is None else re.sub(r"[^\w-]+", "_", row_label(ids[position]))[:_LONGEST_ID]
            name = f"{self._n_rows + position:06}{'-' * bool(own)}{own}"
            letter = self._stationery.written(self._stationery.parts(record, position))
            path = (self._drafts / name).with_suffix(".html" if self._stationery.html else ".txt")
            path.write_text(letter, encoding="utf-8", errors="replace")
            self.count += 1
        self._n_rows += len(record.summary)
