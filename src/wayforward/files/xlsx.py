"""What calamine cannot be left to do with an .xlsx sheet.

It reads an error, or a formula with no stored value, as an empty cell. And it holds every cell between the
first and the last, however far away a stray one lies. Such a sheet is written again before it is read.
"""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property, reduce
from itertools import groupby
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, fromstring, iterparse, tostring
from zipfile import ZipFile

from wayforward.errors import DataError, quoted

_BOOK, _LINKS = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_SMALL_GRID = 2_000_000
_MOST_GAPS_A_CELL = 20
_ADDRESS = re.compile(r"\$?([A-Za-z]+)\$?([0-9]+)")
_NO_VALUE = "a formula with no stored value; recalculate the workbook in a spreadsheet program and save it"

Place = tuple[int, int]
"""A row and a column, from 0."""


@dataclass(frozen=True)
class Mended:
    book: io.BytesIO | None = None
    """A copy of the workbook, if the sheet needed one."""
    rows: list[int] | None = None
    """Where each row of the copy came from, if empty ones were dropped."""
    faults: dict[Place, str] = field(default_factory=dict)
    """What is wrong with a cell, by its place in the copy."""


def is_xlsx(stored: Path) -> bool:
    with stored.open("rb") as file:
        return file.read(2) == b"PK" and _BOOK in ZipFile(file).namelist()


def mended(stored: Path, path: Path, name: str) -> Mended:
    with ZipFile(stored) as archive:
        sheet = _Sheet(archive, name)
        rows, columns, faults, count = set(), set(), {}, 0
        for (row, column), cell in sheet.cells():
            rows.add(row)
            columns.add(column)
            count += 1
            if fault := sheet.fault(cell):
                faults[row, column] = f"{quoted(fault[0])}, {fault[1]}"
        most = max(_SMALL_GRID, _MOST_GAPS_A_CELL * count)
        if len(rows) * len(columns) > most:
            last = _address(max(rows), max(columns))
            raise DataError(
                f"{path}: the sheet {quoted(name)} is no table, but cells scattered up to {last}."
            )
        sparse = bool(rows) and (max(rows) + 1) * (max(columns) + 1) > most
        if not sparse and not faults:
            return Mended()
        down, across = (
            {old: new if sparse else old for new, old in enumerate(sorted(used))} for used in (rows, columns)
        )
        moved = {(down[row], across[column]): fault for (row, column), fault in faults.items()}
        return Mended(sheet.copy(down, across), sorted(rows) if sparse else None, moved)


class _Sheet:
    def __init__(self, archive: ZipFile, name: str) -> None:
        self._archive = archive
        book = fromstring(archive.read(_BOOK))
        entry = {sheet.get("name"): sheet for sheet in book.iterfind(".//{*}sheet")}[name]
        link = {_local(key): value for key, value in entry.items()}["id"]
        targets = {each.get("Id"): each.get("Target", "") for each in fromstring(archive.read(_LINKS))}
        wanted = "xl/" + targets[link].removeprefix("/").removeprefix("xl/")
        self._part = {part.lower(): part for part in archive.namelist()}[wanted.lower()]
        self._asks_to_calculate = any(
            each.get("fullCalcOnLoad") in ("1", "true") for each in book.iterfind("{*}calcPr")
        )

    @cached_property
    def _uncalculated(self) -> bool:
        """XlsxWriter cannot work out formulas. It stores 0 for each, and asks whoever opens the file to."""
        return self._asks_to_calculate and all(
            cell.findtext("{*}v") in (None, "", "0") for _, cell in self.cells() if _local(cell[0].tag) == "f"
        )

    def cells(self) -> Iterator[tuple[Place, Element]]:
        """Those that hold more than a style. One without an address follows the one before it."""
        row = -1
        with self._archive.open(self._part) as part:
            for _, element in iterparse(part):
                if _local(element.tag) != "row":
                    continue
                row, column = int(element.get("r", row + 2)) - 1, -1
                for cell in element:
                    address = _ADDRESS.fullmatch(cell.get("r", ""))
                    column = _column_number(address[1]) if address else column + 1
                    if len(cell) and _local(cell.tag) == "c":
                        yield (int(address[2]) - 1 if address else row, column), cell
                element.clear()

    def fault(self, cell: Element) -> tuple[str, str] | None:
        """What the cell shows, and why that is no value. #N/A is how a spreadsheet says "missing"."""
        kind, has_formula = cell.get("t"), _local(cell[0].tag) == "f"
        if kind != "e" and not has_formula:
            return None
        parts = {_local(part.tag): part.text or "" for part in cell}
        if kind == "e" and parts.get("v"):
            return None if parts["v"] == "#N/A" else (parts["v"], "an error in the spreadsheet")
        has_text = "is" in parts or (kind == "str" and "v" in parts)
        empty = not parts.get("v") and not has_text
        stand_in = parts.get("v") == "0" and kind in (None, "n") and self._uncalculated
        return ("=" + parts.get("f", ""), _NO_VALUE) if empty or stand_in else None

    def copy(self, down: dict[int, int], across: dict[int, int]) -> io.BytesIO:
        """With the cells in those rows and columns, and each faulty one as the text that it shows."""
        copy = io.BytesIO()
        with ZipFile(copy, "w") as archive:
            for name in set(self._archive.namelist()) - {self._part}:
                archive.writestr(name, self._archive.read(name))
            with archive.open(self._part, "w", force_zip64=True) as part:
                part.write(b"<worksheet><sheetData>")
                for row, cells in groupby(self.cells(), key=lambda found: down[found[0][0]]):
                    line = Element("row", r=str(row + 1))
                    line.extend(self._moved(cell, row, across[column]) for (_, column), cell in cells)
                    part.write(tostring(line))
                part.write(b"</sheetData></worksheet>")
        copy.seek(0)
        return copy

    def _moved(self, cell: Element, row: int, column: int) -> Element:
        if fault := self.fault(cell):
            cell = Element("c", t="inlineStr")
            SubElement(SubElement(cell, "is"), "t").text = fault[0]
        cell.set("r", _address(row, column))
        return cell


@cache
def _local(tag: str) -> str:
    return tag.rpartition("}")[2]


@cache
def _column_number(letters: str) -> int:
    return reduce(lambda number, letter: 26 * number + ord(letter) - 64, letters.upper(), 0) - 1


def _address(row: int, column: int) -> str:
    letters = ""
    while column >= 0:
        letters, column = chr(65 + column % 26) + letters, column // 26 - 1
    return f"{letters}{row + 1}"
