"""The lines of a text file."""

from collections.abc import Callable, Generator
from pathlib import Path

from wayforward.errors import DataError, quoted
from wayforward.tables.encodings import find_encoding

_ADVICE = "Name its encoding with --encoding, or save it as UTF-8."

Lines = Callable[[], Generator[str, None, None]]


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
