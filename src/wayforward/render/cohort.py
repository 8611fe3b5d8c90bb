"""What some changes do to a cohort, in sentences."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from wayforward.records.record import Wording
from wayforward.tables import numbers
from wayforward.tables.cells import level_text

_MOST_SENTENCES = 5


def cohort_lines(
    totals: pd.DataFrame, summary: pd.DataFrame, accepted_before: int, wording: Wording, *, by: Sequence[str]
) -> Iterator[str]:
    for group, lines in totals.groupby("group", sort=False):
        yield f"By {' and '.join(by)}, {level_text(group)}:" if by else f"Expected of {_rows(len(summary))}:"
        yield from (f"  {_total(line, wording)}" for line in lines.itertuples())
    yield (
        f"The model accepts {accepted_before:,} of {_rows(len(summary))} today, and "
        f"{summary['accepted'].sum():,} once each has changed in its likeliest way."
    )
    for column, lead in (("broken", "Against the rules in"), ("notes", "In"), ("problem", "Not assessed in")):
        cells = ([cell] if isinstance(cell, str) else cell for cell in summary[column])
        counts = Counter(sentence for sentences in cells for sentence in sentences if sentence)
        yield from (f"{lead} {_rows(count)}: {text}" for text, count in counts.most_common(_MOST_SENTENCES))
        if (more := len(counts) - _MOST_SENTENCES) > 0:
            yield f"And {more:,} more of that kind."


def _rows(count: int) -> str:
    return f"{count:,} {'row' if count == 1 else 'rows'}"


def _total(line: Any, wording: Wording) -> str:
    name, is_share = wording.name(line.feature), line.level is not None
    subject = f"{name} {level_text(line.level)}" if is_share else f"mean {name}"
    if math.isnan(line.before):
        return f"{subject}: no row has a value"
    figures = [100 * one if is_share else one for one in (line.before, line.after, line.low, line.high)]
    before, after, low, high = figures
    # Two digits of the interval's width, or else three of the change.
    size = high - low if high > low else abs(after - before) / 10 or abs(before) / 100 or 10
    decimals = min(max(0, 1 - math.floor(math.log10(size))), 1 if is_share else 12)
    unit = "{}%" if is_share else wording.units.get(line.feature)
    texts = [
        numbers.with_unit(numbers.exact(round(one, decimals)), unit)
        for one in figures[: 4 if high >= low else 2]
    ]
    doubt = (
        f" (95% interval {texts[2]} to {texts[3]})"
        if high > low
        else ""
        if high == low
        else " (with no known interval)"
    )
    return f"{subject}: from {texts[0]} to {texts[1]}{doubt}"
