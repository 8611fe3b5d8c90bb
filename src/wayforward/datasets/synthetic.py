"""The two generators of Xiang and Lenskiy, "Realistic Counterfactual Explanations by Learned Relations".

N(a, b) is read with b as the standard deviation, and the labels as exact functions of the observed values.
"""

import numpy as np
import pandas as pd

from wayforward.arrays import Bools, Floats
from wayforward.datasets.dataset import Dataset, checked_generator


def make_toy(n_samples: int = 20_000, *, random_state: int | None = 0) -> Dataset:
    """The toy data of "Realistic Counterfactual Explanations by Learned Relations" (eqs. 15-19).

    X1 and X2 are N(0, 0.5). With the same noise, X3 = 2 X1 − X2, X4 = −2 X3 and X5 = sin(X3). The label is 1
    where at least three have a sine above 0.5, in about 12% of rows. The paper leaves open whether 0.5 is a
    variance, and whether the label has noise; here neither is so.

    Args:
        n_samples: How many rows.
        random_state: The seed. With None, the rows differ each time.

    Examples:
        >>> import wayforward as wf
        >>> wf.datasets.make_toy()
        <Dataset: 20,000 rows, 5 features, target 1, 4 edges>
    """
    x1, x2, u3, u4, u5 = checked_generator(n_samples, random_state).normal(0, 0.5, (5, n_samples))
    x3 = 2 * x1 - x2 + u3
    values = np.column_stack([x1, x2, x3, -2 * x3 + u4, np.sin(x3) + u5])
    edges = [("X1", "X3"), ("X2", "X3"), ("X3", "X4"), ("X3", "X5")]
    return _dataset(values, (np.sin(values) > 0.5).sum(axis=1) >= 3, edges)


def make_nonlinear(
    n_samples: int = 20_000, *, random_state: int | None = 0, as_printed: bool = False
) -> Dataset:
    """The non-linear data of "Realistic Counterfactual Explanations by Learned Relations" (eqs. 20-24).

    X1 = N(2, 0.5), X2 = X1² + N(0, 0.25), X3 = sin(−2 X1) + N(0, 1), X4 = N(1, 1) and X5 = sigmoid(1.5 X4) +
    2 + N(0, 1). The label is 1 where all five sines are positive, in about 13% of rows.

    Args:
        n_samples: How many rows.
        random_state: The seed. With None, the rows differ each time.
        as_printed: Follow eq. 24 to the letter. It lacks the sigmoid's "1 +", so X5 reaches the thousands.
            Only the sigmoid gives the 98% accuracy that the paper reports.

    Examples:
        >>> import wayforward as wf
        >>> wf.datasets.make_nonlinear().edges
        [('X1', 'X2'), ('X1', 'X3'), ('X4', 'X5')]
    """
    rng = checked_generator(n_samples, random_state)
    x1, u2, u3, x4, u5 = rng.normal([2, 0, 0, 1, 0], [0.5, 0.25, 1, 1, 1], (n_samples, 5)).T
    response = np.exp(1.5 * x4) if as_printed else 1 / (1 + np.exp(-1.5 * x4))
    values = np.column_stack([x1, x1**2 + u2, np.sin(-2 * x1) + u3, x4, response + 2 + u5])
    return _dataset(values, (np.sin(values) > 0).all(axis=1), [("X1", "X2"), ("X1", "X3"), ("X4", "X5")])


def _dataset(values: Floats, positive: Bools, edges: list[tuple[str, str]]) -> Dataset:
    table = pd.DataFrame(values, columns=["X1", "X2", "X3", "X4", "X5"])
    return Dataset(table, pd.Series(positive.astype(np.int64), name="label"), target=1, edges=edges)
