"""A training table, with each column typed by its own cells."""

import sys

import numpy as np
import pandas as pd

from wayforward.errors import DataError, listing, quoted, warn
from wayforward.files.decimals import DecimalMarks
from wayforward.files.decoder import numbers_and_codes
from wayforward.files.levels import has_leading_zeros, remembered_levels, with_levels
from wayforward.files.numbers import is_missing, looks_like_number, may_be_missing, unread
from wayforward.files.probing import Scorer
from wayforward.files.source import Chunk, Source
from wayforward.tables.inference import Declarations

_FEW = 0.05
"""The share of faulty rows that fitting can do without."""
_MANY_NUMBERS = 20
_SAMPLE = 200
_ROWS_A_CHUNK = 500
_MOST_ROWS_OF_UNITS = 3


def training_table(source: Source, declared: Declarations, score: Scorer | None = None) -> pd.DataFrame:
    """Each column as numbers, or as true and false, if its cells allow that, and otherwise as text.

    `score` is the model, which has the last word on how text is spelled.
    """
    if not source.is_text:
        kept = [name not in source.left_out for name in source.names]
        return next(source.chunks(sys.maxsize)).cells.loc[:, kept].reset_index(drop=True)
    chunk = _whole(source)
    sound = chunk.cells.drop(index=list(chunk.problems)) if chunk.problems else chunk.cells
    names = [source.name(name) for name in source.names if name not in source.left_out]
    names = [name for name in names if not (name.startswith("Unnamed: ") and (sound[name] == "").all())]
    numbers = _numeric_columns(source, sound[names], declared)
    if units := _rows_of_units(source, numbers, declared):
        sound, numbers = sound.drop(units), {name: values.drop(units) for name, values in numbers.items()}
    problems = dict(chunk.problems)
    for name, values in numbers.items():
        problems = _stray_text(name, values, declared) | problems
    _leave_out(source, problems, len(chunk.cells))
    rows = ~sound.index.isin(list(problems))
    table, texts = {}, []
    for name in names:
        values = numbers[name].loc[rows].infer_objects() if name in numbers else None
        if values is None or not _settled(name, values, declared):
            values = sound.loc[rows, name]
            texts.append(name)
        table[name] = values
    return with_levels(pd.DataFrame(table).reset_index(drop=True), texts, source, declared, score)


def _whole(source: Source) -> Chunk:
    """Equal cells in a chunk share one object, which in a long file saves most of the memory and time."""
    blocks, lines = [], []
    problems: dict[int, str] = {}
    for chunk in source.small_chunks(_ROWS_A_CHUNK):
        cells = chunk.cells.to_numpy().ravel().tolist()
        shared = np.fromiter(map({}.setdefault, cells, cells), dtype=object, count=len(cells))
        blocks.append(shared.reshape(chunk.cells.shape).T)
        lines.append(chunk.cells.index.to_numpy(dtype=np.int64))
        problems |= chunk.problems
    by_column = np.concatenate(
        blocks, axis=1, out=np.empty((len(source.names), sum(map(len, lines))), object)
    )
    whole = pd.DataFrame(by_column.T, np.concatenate(lines), source.names, dtype=object, copy=False)
    return Chunk(whole, problems)


def _special(name: str, declared: Declarations) -> list[str]:
    return [code for code in declared.special.get(name, ()) if isinstance(code, str)]


def _numeric_columns(source: Source, cells: pd.DataFrame, declared: Declarations) -> dict[str, pd.Series]:
    marks = DecimalMarks(source)
    names = [name for name in cells if _mostly_numbers(name, cells[name], source, declared)]
    for name in names:
        marks.observe(name, cells[name])
    return {
        name: numbers_and_codes(cells[name], marks.mark(name), _special(name, declared), truths=True)
        for name in names
    }


def _mostly_numbers(name: str, cells: pd.Series, source: Source, declared: Declarations) -> bool:
    if source.vocabulary.levels.get(name) and remembered_levels(name, cells, source.vocabulary):
        return False  # The model knows its values as text.
    words = [level for level in declared.ordinal.get(name, ()) if isinstance(level, str)]
    if any(map(may_be_missing, words)):
        return False
    special = _special(name, declared)
    sample = [str(cell).strip() for cell in cells.iloc[:: max(1, len(cells) // _SAMPLE)]]
    present = [text for text in sample if not may_be_missing(text) and text not in special]
    n_numbers = sum(looks_like_number(text) or text.lower() in ("true", "false") for text in present)
    if 2 * n_numbers < len(present):
        return False
    if name in declared.categorical and any(
        may_be_missing(t) and not is_missing(t) for t in map(str, cells.unique())
    ):
        return False
    return not has_leading_zeros(cells).any()


def _words(name: str, values: pd.Series, declared: Declarations) -> pd.Series:
    words = unread(values)
    return words[~words.isin(_special(name, declared))]


def _rows_of_units(source: Source, numbers: dict[str, pd.Series], declared: Declarations) -> list[int]:
    """The first lines, while most of what they have in the columns of numbers is words found only there."""
    labels = (*declared.categorical, *declared.ordinal)
    quantities = {name: values for name, values in numbers.items() if name not in labels}
    top = pd.DataFrame({name: values.iloc[:_MOST_ROWS_OF_UNITS] for name, values in quantities.items()})
    words = [
        _words(name, values, declared).drop_duplicates(keep=False) for name, values in quantities.items()
    ]
    lines = []
    for line, n_filled in top.count(axis=1).items():
        units = [own[line] for own in words if line in own.index]
        if 2 * len(units) <= n_filled:
            break
        warn(f"{source.path}: line {line} is left out as units or notes on the header: {listing(units)}.")
        lines.append(line)
    return lines


def _stray_text(name: str, values: pd.Series, declared: Declarations) -> dict[int, str]:
    """A word among many different numbers is a slip. Among a few, like "5+", it may be a level."""
    words = _words(name, values, declared)
    if words.empty or name in declared.categorical or name in declared.ordinal:
        return {}
    if len(words) > max(1, _FEW * len(values)) or values.nunique() <= _MANY_NUMBERS:
        return {}
    return {
        line: f"Line {line} has {quoted(text)} among the numbers in {quoted(name)}; "
        "if that is a code, list it under special in the rules."
        for line, text in words.items()
    }


def _leave_out(source: Source, problems: dict[int, str], n_rows: int) -> None:
    if not problems:
        return
    first = problems[min(problems)]
    if len(problems) > max(_FEW * n_rows, 2 if n_rows > _MANY_NUMBERS else 0):
        raise DataError(
            f"{source.path}: {len(problems)} of {n_rows} rows cannot be read. {first} "
            "Correct the file, or see --separator and --decimal."
        )
    rows, verb = ("1 row", "is") if len(problems) == 1 else (f"{len(problems)} rows", "are")
    warn(f"{source.path}: {rows} that cannot be read {verb} left out. {first}")


def _settled(name: str, values: pd.Series, declared: Declarations) -> bool:
    words = _words(name, values, declared)
    if not words.empty and name not in declared.categorical and name not in declared.ordinal:
        warn(f"{quoted(name)} is read as text, because among its numbers it has {listing(words.unique())}.")
    return bool(words.empty)
