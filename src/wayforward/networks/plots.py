"""A matrix of learned weights as a picture."""

from typing import Any

import numpy as np
import pandas as pd

_MOST_NUMBERED = 14
_WORTH_A_NUMBER = 0.05


def heat_map(matrix: pd.DataFrame, ax: Any, *, title: str, rows: str, columns: str) -> Any:
    import matplotlib.pyplot as plt

    if ax is None:
        side = min(3.0 + 0.4 * len(matrix), 16.0)
        ax = plt.subplots(figsize=(side + 1, side), layout="constrained")[1]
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
