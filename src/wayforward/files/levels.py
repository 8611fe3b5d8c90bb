"""A training file's columns of text, spelled as the model was trained on them."""

import math
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd

from wayforward.arrays import Bools
from wayforward.errors import DataError, listing, quoted, warn
from wayforward.files.decoder import free_text, mapped
from wayforward.files.numbers import as_strings, is_missing, matching, may_be_missing, read_scalars, unread
from wayforward.files.probing import MISSING_TO_PANDAS, Probe, Readings, Scorer
from wayforward.files.source import Source, Vocabulary
from wayforward.tables.cells import level_text
from wayforward.tables.inference import Declarations, infer_schema
from wayforward.tables.schema import Kind
from wayforward.tables.sizes import MOST_LEVELS
from wayforward.tables.spelling import Spellings, folded, trimmed

_PROBED_ROWS = 1_000


def with_levels(
    table: pd.DataFrame, names: list[str], source: Source, declared: Declarations, score: Scorer | None
) -> pd.DataFrame:
    """The table with the text in those columns read."""
    readings = {name: _tidied(name, table[name], source.vocabulary, declared) for name in names}
    numbers: dict[str, pd.Series] = {}
    if score is not None:
        codes = {name: values for name in names if (values := _as_numbers(table[name])) is not None}
        probe = _probe(score, table, readings, codes)
        numbers = {name: codes[name] for name in codes if _takes_numbers(probe, table[name], codes[name])}
        readings = {
            name: probe.readings(name, readings[name], keep_case=name in declared.categorical)
            for name in names
            if name not in numbers
        }
    read = table.copy(deep=False)
    for name, values in (numbers | {name: _read(table[name], readings[name]) for name in readings}).items():
        read[name] = values
    for name, own in readings.items():
        _tell(name, own, source.vocabulary, declared)
    _check_free_text(read, readings, source, declared)
    return read


def remembered_levels(name: str, cells: pd.Series, vocabulary: Vocabulary) -> Sequence[str]:
    """The model's list that spells most of the cells. A step inside it may have made other text of them."""
    named = vocabulary.levels.get(name)
    if not (lists := [named] if named else vocabulary.unplaced):
        return ()
    counts = [(level_text(cell), n) for cell, n in cells.value_counts().head(MOST_LEVELS).items()]
    counts = [(text, n) for text, n in counts if not is_missing(text)]

    def merit(levels: Sequence[str]) -> tuple[int, int, int]:
        known, exact = Spellings(levels), set(levels)
        spelled = sum(n for text, n in counts if known.candidates(text))
        return spelled, -len(levels), sum(n for text, n in counts if text in exact)

    best = max(lists, key=merit)
    return best if 2 * merit(best)[0] > sum(n for _, n in counts) else ()


def has_leading_zeros(cells: pd.Series) -> Bools:
    return matching(as_strings(cells), "^0[0-9]+$")


def _tidied(name: str, cells: pd.Series, vocabulary: Vocabulary, declared: Declarations) -> Readings:
    """The model's spelling where it remembers one, or else that of the rules, or else the commonest."""
    remembered = remembered_levels(name, cells, vocabulary)
    known = Spellings(remembered or _ruled(name, declared))
    texts = [level_text(cell) for cell in cells.value_counts().index]
    spelling = {text: found for text in texts if (found := known.find(text)) is not None}
    missing = may_be_missing if remembered else is_missing
    free = {text: trimmed(text) for text in texts if text not in spelling and not missing(text)}
    if len(free) <= MOST_LEVELS and name not in declared.categorical:
        commonest: dict[str, str] = {}
        free = {text: commonest.setdefault(folded(bare), bare) for text, bare in free.items()}
    return {text: spelling.get(text, free.get(text)) for text in texts}


def _ruled(name: str, declared: Declarations) -> list[str]:
    return [level_text(level) for level in (*declared.ordinal.get(name, ()), *declared.special.get(name, ()))]


def _read(cells: pd.Series, readings: Readings) -> pd.Series:
    return mapped(cells, lambda cell: math.nan if (level := readings[level_text(cell)]) is None else level)


def _as_numbers(cells: pd.Series) -> pd.Series | None:
    """Codes such as 007, as pandas reads them."""
    if not has_leading_zeros(cells).any():
        return None
    values = read_scalars(cells, ".", truths=False)
    return values.infer_objects() if unread(values).empty else None


def _takes_numbers(probe: Probe, cells: pd.Series, numbers: pd.Series) -> bool:
    firsts = ~cells.duplicated() & numbers.notna()
    texts = [trimmed(level_text(cell)) for cell in cells[firsts]]
    return probe.prefers_numbers(str(cells.name), numbers[firsts].tolist(), texts)


def _probe(
    score: Scorer, table: pd.DataFrame, readings: dict[str, Readings], codes: dict[str, pd.Series]
) -> Probe:
    rows = np.sort(np.random.default_rng(0).permutation(len(table))[:_PROBED_ROWS])
    sample = table.take(rows)
    tidied, typed = sample.copy(), {}
    for name, own in readings.items():
        tidied[name] = _read(sample[name], own)
        gaps = ("", *MISSING_TO_PANDAS)
        typed[name] = _read(sample[name], {text: None if text in gaps else text for text in own})
    return Probe(score, tidied, typed | {name: values.take(rows) for name, values in codes.items()})


def _tell(name: str, readings: Readings, vocabulary: Vocabulary, declared: Declarations) -> None:
    """What was settled by the file alone."""
    known = {*vocabulary.words, *_ruled(name, declared)}
    own = {text: level for text, level in readings.items() if level is not None and level not in known}
    if merged := [text for text, level in own.items() if trimmed(text) != trimmed(level)]:
        warn(f"In {quoted(name)}, {listing(merged)} is read as {listing(own[text] for text in merged)}.")
    if words := sorted({level for level in own.values() if may_be_missing(level)}):
        warn(f"In {quoted(name)}, {listing(words)} is read as a category.")
    levels = pd.Series(list(own.values()), dtype=object)
    if _as_numbers(levels) is not None:
        example = quoted(levels[has_leading_zeros(levels)].iloc[0])
        warn(f"{quoted(name)} has codes with leading zeros, such as {example}, so it is read as text.")


def _check_free_text(
    table: pd.DataFrame, readings: dict[str, Readings], source: Source, declared: Declarations
) -> None:
    """The saved file lists no values of such a column, so explaining could not restore their spelling."""
    odd = {
        name: level
        for name, own in readings.items()
        for level in reversed(own.values())
        if level is not None and free_text(level) != level
    }
    if not odd:
        return
    with warnings.catch_warnings(action="ignore"):
        features = infer_schema(table, declared).features
    for feature in features:
        if feature.kind is Kind.OPAQUE and feature.name in odd:
            raise DataError(
                f"{source.path}: the model needs {quoted(odd[feature.name])} in {quoted(feature.name)} "
                "as typed, but the column has too many different values to record their spelling. Use "
                "Parquet for fit and explain, or a model that tidies the column itself."
            )
