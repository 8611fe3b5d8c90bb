"""CSV, TSV and their relatives."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from wayforward.errors import DataError
from wayforward.files.grid import Record, open_grid
from wayforward.files.header import HEAD_ROWS
from wayforward.files.source import Format, Source, Vocabulary, lines_of
from wayforward.tables.sizes import MOST_CELL_CHARACTERS
from wayforward.tables.spelling import Spellings

# In a tie the earlier wins: commas and spaces also occur inside cells, as in 1,5;2,5.
_SEPARATORS = ("\t", ";", "|", ",", " ")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[\r\n]*', re.IGNORECASE)


def open_delimited(stored: Path, path: Path, given: Format, expected: Vocabulary) -> Source:
    lines = lines_of(stored, path, given.encoding)
    head = list(islice((line for line in lines() if line.strip()), HEAD_ROWS))
    hint = _EXCEL_HINT.fullmatch(head[0]) if head else None
    separator = given.separator or (hint[1] if hint else _find_separator(head, given, expected))

    def records() -> Iterator[Record]:
        return islice(_records(lines(), separator, path), 1 if hint else 0, None)

    return replace(open_grid(records, path, given, expected), separator=separator)


def _split(lines: Iterable[str], separator: str) -> Any:
    # pandas would pad a short row, and so make up missing values for a file that was cut off.
    csv.field_size_limit(MOST_CELL_CHARACTERS)
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator == " ")


def _find_separator(head: list[str], given: Format, expected: Vocabulary) -> str:
    known = Spellings(expected.names, names=True)

    def merit(separator: str) -> tuple[int, float]:
        rows: list[list[str]] = []
        with suppress(csv.Error):
            rows.extend(_split(head, separator))
        if not rows:
            return 0, 0
        ((width, count),) = Counter(map(len, reversed(rows))).most_common(1)
        if given.names:
            named = sum(len(row) == len(given.names) for row in rows)
        else:
            named = max(len({known.find(cell) for cell in row} - {None}) for row in rows)
        # Spaces separate only where nothing else does, and a lone column beats spaces that do not line up.
        if separator == " ":
            return named, 0.5 if width > 1 and count >= 0.9 * len(rows) else -1
        return named, count if width > 1 else 0.1 * (separator == ",")

    return max(_SEPARATORS, key=merit)


def _records(lines: Iterable[str], separator: str, path: Path) -> Iterator[Record]:
    spaced_quote = re.compile(rf'{re.escape(separator)} +"')
    last, ended = "", False

    def watched() -> Iterator[str]:
        nonlocal last, ended
        for last in lines:  # noqa: UP028
            yield last
        ended = True

    reader, number = _split(watched(), separator), 1
    try:
        for row in reader:
            spans_lines = reader.line_num > number
            if ended or (spans_lines and _swallows_rows(row, separator)):
                raise csv.Error("a quotation mark opens here and is not closed")
            if '"' in last and not spans_lines and spaced_quote.search(last):
                row = next(csv.reader([last], delimiter=separator, skipinitialspace=True))
            yield number, row
            number = reader.line_num + 1
    except csv.Error as error:
        too_long = f"a cell has over {MOST_CELL_CHARACTERS:,} characters, or a quotation mark is not closed"
        reason = too_long if "field limit" in str(error) else error
        raise DataError(f"{path} is not valid CSV at line {number}: {reason}.") from None


def _swallows_rows(row: list[str], separator: str) -> bool:
    """Two stray quotation marks make one cell of all the rows between them."""
    whole_lines = [line for cell in row for line in cell.splitlines()[1:-1]]
    alike = sum(line.count(separator) == len(row) - 1 for line in whole_lines)
    return len(row) > 2 and alike > len(whole_lines) / 2
