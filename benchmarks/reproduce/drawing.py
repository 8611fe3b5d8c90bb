"""What the figures share."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

LIGHT = ("#f2c49b", "#a9cce8")
DARK = ("#c4510a", "#0b5a9d")
"""For labels 0 and 1: rows are light, and counterfactuals dark."""


def panels(
    n_rows: int, n_columns: int, *, width: float = 2.5, **sharing: bool | str
) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(width * n_columns + 0.4, 2.5 * n_rows + 0.5), layout="constrained")
    return figure, figure.subplots(n_rows, n_columns, squeeze=False, **sharing)


def dots(ax: Axes, points: pd.DataFrame | np.ndarray, colour: str, label: str) -> None:
    ax.scatter(*np.asarray(points, dtype=float).T, s=7, color=colour, linewidths=0, label=label)


def arrows(ax: Axes, before: pd.DataFrame, after: pd.DataFrame) -> None:
    start, end = before.to_numpy(float), after.to_numpy(float)
    ax.quiver(*start.T, *(end - start).T, angles="xy", scale_units="xy", scale=1, width=0.005, headwidth=5)


def title(ax: Axes, text: str) -> None:
    ax.set_title(text, fontsize=9)


def legend(figure: Figure, markerscale: float = 2) -> None:
    """One for the whole figure, from its first panel."""
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(
        handles,
        labels,
        loc="outside lower center",
        ncols=4,
        frameon=False,
        markerscale=markerscale,
        fontsize=9,
    )
