"""The header is among a file's first 100 rows: the one with the model's column names, where those are known.

Names match in any letter case and spacing, so `Loan Amount` is `loan_amount`. Titles above it, empty rows,
rows of dashes, repeated headers and a separator at the end of each line are skipped. A row above it that
could be data, as after sorting a file with its header, is an error that names the line, unless its first cell
ends in a colon.
"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wayforward.errors import DataError, listing, warn
from wayforward.files.numbers import looks_like_number, may_be_missing
from wayforward.tables.spelling import Spellings, folded

HEAD_ROWS = 100
_NAME_THEM = "If it has no header, name its columns with --names A,B,..."

Row = list[str]


def usual_width(rows: Sequence[Sequence[Any]]) -> int:
    return Counter(map(len, reversed(rows))).most_common(1)[0][0]


def find_header(rows: list[Row], expected: Sequence[str], path: Path) -> int:
    """The position of the row with the most expected names, or else of the first that could be a header."""
    known = Spellings(expected, names=True)
    matches = [len({known.find(cell) for cell in row} - {None}) for row in rows]
    # Names such as 0 and 1 also occur as values.
    if max(matches) > (len(expected) - 1 if all(map(looks_like_number, expected)) and expected else 0):
        return matches.index(max(matches))
    first = _first_wide(rows)
    for position in range(first, len(rows)):
        if any(map(looks_like_number, rows[position])):
            break
        if _names_every_column(rows[position], rows[position + 1 :]):
            first = position
            break
    if _is_data(rows[first], rows[first + 1 :]):
        raise DataError(f"{path} starts with values, not names: {listing(rows[first])}. {_NAME_THEM}")
    return first


def find_first_row(rows: list[Row], names: Sequence[str], path: Path) -> int:
    """Where the values start, when the user gives the names."""
    wanted = list(map(folded, names))
    for position, row in enumerate(rows):
        if list(map(folded, row)) == wanted:
            return position + 1
    wide = next((at for at, row in enumerate(rows) if len(row) >= len(names) and _filled(row) > 1), 0)
    first = next((at for at in range(wide) if could_be_data(rows[at], rows[wide:], range(len(names)))), wide)
    numeric = _numeric_columns(rows[first + 1 :])
    above = [rows[first][column] for column in numeric if column < len(rows[first])]
    if len(above) > 1 and not any(looks_like_number(cell) or may_be_missing(cell) for cell in above):
        first += 1
    if first:
        skipped = listing(" ".join(row).strip() for row in rows[:first])
        warn(f"The start of {path} is skipped as a title or a header: {skipped}.")
    return first


def could_be_data(row: Row, body: list[Row], used: Sequence[int]) -> bool:
    """Whether its cells suit their columns in `body`, or fill most of those in use with nothing amiss."""
    cells = {at: cell.strip() for at, cell in enumerate(row) if not may_be_missing(cell)}
    if not cells or cells[min(cells)].endswith(":"):
        return False  # A caption, as in "Rows:,1500".
    numeric = set(_numeric_columns(body)) & cells.keys()
    numbers = {at for at in numeric if looks_like_number(cells[at])}
    levels = {at for other in body for at, cell in enumerate(other) if cells.get(at) == cell.strip()}
    n_suited, n_amiss = len(numbers | levels), len(numeric - numbers - levels)
    if n_suited or n_amiss:
        return n_suited >= n_amiss
    return 2 * len(cells.keys() & used) > len(used)


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _first_wide(rows: list[Row]) -> int:
    """A title fills a cell or two, even where it is padded to the table's width."""
    width = usual_width(rows)
    most = max(_filled(row) for row in rows if len(row) == width)
    return next(at for at, row in enumerate(rows) if _filled(row) > most / 2)


def _names_every_column(row: Row, below: list[Row]) -> bool:
    """The first column may lack a name, as the index that pandas and R write does."""
    used = Counter(at for other in below for at, cell in enumerate(other) if cell.strip())
    needed = [at for at, count in used.items() if at and count > len(below) / 2]
    return all(at < len(row) and row[at].strip() for at in needed) and not _repeats(row, below)


def _numeric_columns(rows: list[Row]) -> list[int]:
    numbers = Counter(at for row in rows for at, cell in enumerate(row) if looks_like_number(cell))
    return [at for at, count in numbers.items() if count > len(rows) / 2]


def _repeats(row: Row, below: list[Row]) -> bool:
    """Whether most of its cells come again in their own columns, which names do not."""
    others = [other for other in below if other != row and len(other) == len(row)]
    return (
        sum(bool(cell) and any(o[at] == cell for o in others) for at, cell in enumerate(row)) > len(row) / 2
    )


def _is_data(row: Row, below: list[Row]) -> bool:
    numbers = [cell.strip() for cell in row if looks_like_number(cell)]
    if len(numbers) > 1 and numbers == [str(count) for count in range(len(numbers))]:
        return False  # What pandas calls the columns of an array.
    above = [row[at] for at in _numeric_columns(below) if at < len(row) and not may_be_missing(row[at])]
    return all(map(looks_like_number, above)) if above else _repeats(row, below)
