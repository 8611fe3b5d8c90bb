"""What training learned, as pictures."""

from typing import Any

import numpy as np
import pandas as pd

from wayforward.errors import WayforwardError, quoted

BLUE, ORANGE, INK, GREY = "#1f5fa8", "#b4540a", "#1c2430", "#66707d"

_MOST_NUMBERED = 14
_WORTH_A_NUMBER = 0.05


def axes_for(ax: Any, width: float, height: float, *, hint: str = "") -> Any:
    """The user's axes, or else new ones of that size in inches."""
    from matplotlib.axes import Axes

    if ax is None:
        import matplotlib.pyplot as plt

        return plt.subplots(figsize=(width, height), layout="constrained")[1]
    if not isinstance(ax, Axes):
        raise WayforwardError(f"A plot's first argument is one Matplotlib Axes, not {quoted(ax)}.{hint}")
    return ax


def learning_curve(curve: pd.DataFrame, ax: Any) -> Any:
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    ax = axes_for(ax, 6.4, 3.6)
    costs = ax.twinx()
    for axes, column, label, colour, style in (
        (ax, "found", "Rows with a plan (solid)", BLUE, "o-"),
        (costs, "cost", "Mean cost of a plan (dashed)", ORANGE, "s--"),
    ):
        axes.plot(curve["update"], curve[column], style, color=colour, markersize=3.5, clip_on=False)
        axes.set_ylabel(label, color=colour)
        axes.spines["top"].set_visible(False)
    ax.set(title="Learning curve of the policy alone", xlabel="Updates", ylim=(0, 1))
    costs.set_ylim(0, 1.1 * costs.get_ylim()[1])
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    return ax


def heat_map(matrix: pd.DataFrame, ax: Any, *, title: str, rows: str, columns: str) -> Any:
    side = min(3.0 + 0.4 * len(matrix), 16.0)
    ax = axes_for(ax, side + 1, side)
    values = matrix.to_numpy()
    reach = max(float(np.abs(values).max(initial=0)), _WORTH_A_NUMBER)
    image = ax.imshow(values, cmap="RdBu", vmin=-reach, vmax=reach)
    # A column called "$ paid" is text, not mathematics.
    ax.set_xticks(range(matrix.shape[1]), list(matrix.columns), rotation=45, ha="right", parse_math=False)
    ax.set_yticks(range(matrix.shape[0]), list(matrix.index), parse_math=False)
    ax.set(title=title, ylabel=rows, xlabel=columns)
    for row, column in (
        np.argwhere(np.abs(values) >= _WORTH_A_NUMBER) if len(matrix) <= _MOST_NUMBERED else ()
    ):
        colour = "white" if abs(values[row, column]) > 0.6 * reach else "black"
        ax.text(column, row, f"{values[row, column]:.2f}", ha="center", va="center", fontsize=8, color=colour)
    ax.figure.colorbar(image, ax=ax, shrink=0.8, label="standard deviations")
    return ax
