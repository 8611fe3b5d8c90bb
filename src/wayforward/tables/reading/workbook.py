"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from wayforward.errors import DataError, listing, quoted, suggestion
from wayforward.tables.reading.grid import Record, open_grid
from wayforward.tables.reading.header import HEAD_ROWS
from wayforward.tables.reading.source import Format, Source, Vocabulary
from wayforward.tables.spelling import Spellings


def open_workbook(stored: Path, path: Path, given: Format, expected: Vocabulary) -> Source:
    try:
        with stored.open("rb") as file:
            sheet = _sheet(CalamineWorkbook.from_filelike(file), given.sheet, expected, path)
    except CalamineError:
        raise DataError(f"{path} is not an Excel workbook, or it is damaged or has a password.") from None
    return open_grid(lambda: _records(sheet), path, given, expected)


def _sheet(book: CalamineWorkbook, typed: str | None, expected: Vocabulary, path: Path) -> CalamineSheet:
    if typed is not None:
        if (name := Spellings(book.sheet_names).find(typed)) is None:
            raise DataError(f"{path} has no sheet {quoted(typed)}. {suggestion(typed, book.sheet_names)}")
        return book.get_sheet_by_name(name)
    visible = [about.name for about in book.sheets_metadata if about.visible == SheetVisibleEnum.Visible]
    sheets = [sheet for sheet in map(book.get_sheet_by_name, visible) if sheet.start is not None]
    if not sheets:
        raise DataError(f"{path} is empty.")
    tables = (
        [sheet for sheet in sheets if _has_columns(sheet, expected)]
        or [sheet for sheet in sheets if sheet.width > 1 and sheet.height > 1]
        or sheets
    )
    if len(tables) > 1:
        names = listing(sheet.name for sheet in tables)
        raise DataError(f"{path} has several sheets with rows: {names}. Choose one with --sheet.")
    return tables[0]


def _has_columns(sheet: CalamineSheet, expected: Vocabulary) -> bool:
    known = Spellings(expected.names, names=True)
    return bool(expected.names) and any(
        {known.find(str(cell)) for cell in row} >= set(expected.names)
        for _, row in islice(_records(sheet), HEAD_ROWS)
    )


def _records(sheet: CalamineSheet) -> Iterator[Record]:
    # The rows start at the top of the sheet, and the columns at the first that is used.
    if sheet.start is not None:
        for number, row in enumerate(sheet.iter_rows(), start=1):
            yield number, [_cell(value) for value in row]


def _cell(value: Any) -> str | float:
    """A fraction stays a number, so that no decimal mark has to be guessed for it."""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 2**63 else value
    return str(value)
