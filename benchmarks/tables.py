"""Runs with several seeds, as Markdown tables."""

from collections.abc import Iterable
from typing import Any

import pandas as pd


def spread(values: pd.Series) -> str:
    """The mean over seeds, and their range."""
    if values.isna().all():
        return "–"
    decimals = _decimals(values)
    low, mean, high = (f"{value:,.{decimals}f}" for value in (values.min(), values.mean(), values.max()))
    return "0" if values.max() == 0 else mean if low == high else f"{mean} ({low}–{high})"


def _decimals(values: pd.Series) -> int:
    if "%" in str(values.name) or 2 <= values.max() < 10:
        return 2
    return 0 if values.max() >= 40 else 3 if values.max() < 2 else 1


def markdown(runs: pd.DataFrame, by: list[str]) -> str:
    measures = [column for column in runs.columns if column not in by]
    lines = [[*by, *measures], ["---"] * len(runs.columns)]
    for keys, group in runs.groupby(by, sort=False):
        lines.append([*map(str, keys), *(spread(group[column]) for column in measures)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def print_as_they_come(records: Iterable[dict[str, Any]]) -> None:
    """For a slow table, a line at a time. A record's first two keys name its line."""
    for number, record in enumerate(records):
        lines = markdown(pd.DataFrame([record]), [*record][:2]).splitlines()
        print(*lines[2 * bool(number) :], sep="\n", flush=True)
