"""An opened data file, whatever its format."""

from collections.abc import Callable, Collection, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd
import pyarrow as pa

from wayforward.errors import DataError, quoted, suggestion
from wayforward.tables.encodings import find_encoding
from wayforward.tables.spelling import Spellings

_CELLS_A_CHUNK = 500_000
_ADVICE = "Name its encoding with --encoding, or save it as UTF-8."

Lines = Callable[[], Generator[str, None, None]]


@dataclass(frozen=True)
class Format:
    """What the user says about a file. Whatever is None is worked out."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    names: Sequence[str] | None = None


@dataclass(frozen=True)
class Vocabulary:
    """The columns and levels that a file is expected to have, as the model spells them."""

    names: Sequence[str] = ()
    levels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    unplaced: Sequence[Sequence[str]] = ()
    """Lists of levels that the model keeps without their columns' names."""

    @property
    def words(self) -> list[str]:
        lists = [*self.levels.values(), *self.unplaced]
        return [*self.names, *(level for levels in lists for level in levels)]


@dataclass(frozen=True)
class Chunk:
    cells: pd.DataFrame
    """Indexed by line number."""
    problems: dict[int, str]
    """Why a line cannot be read, by its number."""


@dataclass(frozen=True)
class Source:
    path: Path
    names: Sequence[str]
    read: Callable[[int], Iterator[Chunk]]
    is_text: bool = True
    """Whether each cell is text, or else a float that a spreadsheet or JSON stored as a number."""
    decimal: str | None = None
    separator: str | None = None
    vocabulary: Vocabulary = Vocabulary()
    left_out: tuple[str, ...] = ()
    types: Mapping[str, pa.DataType] = field(default_factory=dict)
    """By column, for a file that stores them. One chunk's cells may not show the type."""
    faults: Mapping[int, Mapping[int, str]] = field(default_factory=dict)
    """What a cell holds in place of a value, by its line and then its column's position."""

    def chunks(self, size: int) -> Iterator[Chunk]:
        """Reads the file from its start, so many rows at a time. There is always at least one chunk."""
        for chunk in self.read(size):
            yield Chunk(chunk.cells, self._faults(chunk) | chunk.problems) if self.faults else chunk

    def _faults(self, chunk: Chunk) -> dict[int, str]:
        """A cell that nobody reads costs no row."""
        used = {at: name for at, name in enumerate(self.names) if name not in self.left_out}
        return {
            line: f"In line {line}, {quoted(used[at])} is {fault}."
            for line in chunk.cells.index
            for at, fault in reversed(list(self.faults.get(line, {}).items()))
            if at in used
        }

    def small_chunks(self, most_rows: int) -> Iterator[Chunk]:
        """With fewer rows for a wide file, so that memory stays bounded."""
        return self.chunks(min(most_rows, max(1, _CELLS_A_CHUNK // max(1, len(self.names)))))

    def holds_text(self, name: str) -> bool:
        return self.is_text or self.types[name] == pa.string()

    def name(self, typed: str) -> str:
        """The one column that the user means."""
        name = Spellings(self.names, names=True).find(typed)
        if name is None:
            raise DataError(f"{self.path} has no column {quoted(typed)}. {suggestion(typed, self.names)}")
        if self.names.count(name) > 1:
            raise DataError(f"{self.path} has more than one column called {quoted(name)}.")
        return name

    def without(self, typed: str) -> "Source":
        return replace(self, left_out=(*self.left_out, self.name(typed)))

    def only(self, names: Collection[str]) -> "Source":
        return replace(self, left_out=tuple(name for name in self.names if name not in names))


def respelled_header(header: Sequence[str], expected: Sequence[str]) -> list[str]:
    """A column that has an expected name exactly keeps it, whatever others resemble it."""
    spellings = Spellings(set(expected) - set(header), names=True)
    return [name if name in expected else spellings.respelled(name) for name in header]


def lines_of(stored: Path, path: Path, encoding: str | None) -> Lines:
    chosen = encoding or find_encoding(stored, shown=path, advice=_ADVICE)

    def lines() -> Generator[str, None, None]:
        try:
            with stored.open(encoding=chosen, newline="") as file:
                if "\0" in (first := file.readline()):
                    raise DataError(f"{path} is not a text file in {chosen}. {_ADVICE}")
                yield first.lstrip("\ufeff")
                yield from file
        except LookupError:
            raise DataError(f"There is no encoding {quoted(chosen)}. Try utf-8 or cp1252.") from None
        except UnicodeError:
            raise DataError(f"{path} is not text in {chosen}. {_ADVICE}") from None

    return lines
