"""The lines of a text file."""

from collections.abc import Callable, Generator
from pathlib import Path

from wayforward.errors import DataError, quoted
from wayforward.files.source import Vocabulary
from wayforward.tables.encodings import find_encoding

_ADVICE = "Name its encoding with --encoding, or save it as UTF-8."

Lines = Callable[[], Generator[str, None, None]]


def lines_of(stored: Path, path: Path, encoding: str | None, expected: Vocabulary) -> Lines:
    chosen = encoding or find_encoding(stored, shown=path, words=expected.words, advice=_ADVICE)

    def lines() -> Generator[str, None, None]:
        try:
            with stored.open(encoding=chosen, newline="") as file:
                yield file.readline().lstrip("\ufeff")
                yield from file
        except LookupError:
            raise DataError(f"There is no encoding {quoted(chosen)}. Try utf-8 or cp1252.") from None
        except UnicodeError:
            raise DataError(f"{path} is not text in {chosen}. {_ADVICE}") from None

    return lines
