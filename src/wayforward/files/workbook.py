"""Of an Excel or OpenDocument workbook, the one visible sheet with a table or the model's columns is read.

In `.xlsx` and `.xlsm`, a formula is its stored value. One with none, as openpyxl and XlsxWriter write it, is
unreadable until a spreadsheet program has saved the file. So is an error cell, but `#N/A` is missing. Only
the columns in use count. In `.xls`, `.xlsb` and `.ods`, an error cell is missing, and every cell up to the
farthest takes memory.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from wayforward.errors import DataError, listing, quoted, suggestion
from wayforward.files.grid import Record, open_grid
from wayforward.files.header import HEAD_ROWS
from wayforward.files.source import Format, Source, Vocabulary
from wayforward.files.xlsx import Mended, is_xlsx, mended
from wayforward.tables.spelling import Spellings


def open_workbook(stored: Path, path: Path, given: Format, expected: Vocabulary) -> Source:
    try:
        with stored.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
            sheets = [_Sheet(book, name, stored, path) for name in _sheet_names(book, given.sheet, path)]
    except DataError:
        raise
    except (CalamineError, BadZipFile, ParseError, KeyError, ValueError):
        raise DataError(f"{path} is not an Excel workbook, or it is damaged or has a password.") from None
    sheet = _table([sheet for sheet in sheets if sheet.cells.start is not None], expected, path)
    source = open_grid(sheet.records, path, given, expected)
    return replace(source, faults=sheet.faults())


class _Sheet:
    def __init__(self, book: CalamineWorkbook, name: str, stored: Path, path: Path) -> None:
        self._mended = mended(stored, path, name) if is_xlsx(stored) else Mended()
        if self._mended.book is not None:
            book = CalamineWorkbook.from_filelike(self._mended.book)
        self.cells = book.get_sheet_by_name(name)

    def records(self) -> Iterator[Record]:
        # The rows start at the top of the sheet, and the columns at the first that is used.
        for row, cells in zip(self._mended.rows or count(), self.cells.iter_rows(), strict=False):
            yield row + 1, [_cell(value) for value in cells]

    def faults(self) -> dict[int, dict[int, str]]:
        rows, (_, first) = self._mended.rows, self.cells.start or (0, 0)
        faults: dict[int, dict[int, str]] = {}
        for (row, column), fault in self._mended.faults.items():
            faults.setdefault((rows[row] if rows else row) + 1, {})[column - first] = fault
        return faults

    def has_columns(self, expected: Vocabulary) -> bool:
        known = Spellings(expected.names, names=True)
        return bool(expected.names) and any(
            {known.find(str(cell)) for cell in row} >= set(expected.names)
            for _, row in islice(self.records(), HEAD_ROWS)
        )


def _sheet_names(book: CalamineWorkbook, typed: str | None, path: Path) -> list[str]:
    if typed is None:
        return [about.name for about in book.sheets_metadata if about.visible == SheetVisibleEnum.Visible]
    if (name := Spellings(book.sheet_names).find(typed)) is None:
        raise DataError(f"{path} has no sheet {quoted(typed)}. {suggestion(typed, book.sheet_names)}")
    return [name]


def _table(sheets: list[_Sheet], expected: Vocabulary, path: Path) -> _Sheet:
    if not sheets:
        raise DataError(f"{path} is empty.")
    tables = (
        [sheet for sheet in sheets if sheet.has_columns(expected)]
        or [sheet for sheet in sheets if sheet.cells.width > 1 and sheet.cells.height > 1]
        or sheets
    )
    if len(tables) > 1:
        names = listing(sheet.cells.name for sheet in tables)
        raise DataError(f"{path} has several sheets with rows: {names}. Choose one with --sheet.")
    return tables[0]


def _cell(value: Any) -> str | float:
    """A fraction stays a number, so that no decimal mark has to be guessed for it."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 2**63 else value
    return str(value)
