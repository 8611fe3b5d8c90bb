"""Markdown tables of means over seeds, and their place in the docs page."""

import re
from collections.abc import Mapping, Sequence

import pandas as pd

NOTHING = "–"


def cell(values: Sequence[float], measure: str) -> str:
    """The mean ± the standard deviation over the seeds that have a value."""
    known = pd.Series(values, dtype=float).dropna()
    if known.empty:
        return NOTHING
    decimals = _decimals(measure, abs(known.mean()))
    mean, spread = (f"{round(value, decimals) + 0.0:,.{decimals}f}" for value in (known.mean(), known.std()))
    return f"{mean} ±{spread}" if len(known) > 1 and spread.strip("0.") else mean


def _decimals(measure: str, size: float) -> int:
    if measure.endswith("%"):
        return 1
    if measure in ("validity", "Euclidean") or measure.startswith("CES"):
        return 3
    return 0 if size >= 20 else 2


def cells(records: Sequence[Mapping[str, float]], measures: Sequence[str]) -> list[str]:
    return [cell([record[measure] for record in records], measure) for measure in measures]


def quoted(figures: Sequence[str]) -> list[str]:
    """Published figures, in italics."""
    return [NOTHING if figure == "-" else f"*{figure}*" for figure in figures]


def table(header: Sequence[str], lines: Sequence[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in (header, ["---"] * len(header), *lines))


def with_section(page: str, name: str, text: str) -> str:
    """The page, with `text` between its comments `<!-- name -->` and `<!-- end -->`."""
    pattern = re.compile(rf"(<!-- {re.escape(name)} -->\n).*?(<!-- end -->)", re.DOTALL)
    if not pattern.search(page):
        raise ValueError(f"The page has no comment <!-- {name} --> followed by <!-- end -->.")
    return pattern.sub(lambda found: f"{found[1]}{text}\n{found[2]}", page)
