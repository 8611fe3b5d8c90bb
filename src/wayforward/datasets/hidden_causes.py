"""The synthetic data of "Fast Conditional Intervention in Algorithmic Recourse with Reinforcement Learning".

N(a, b) is read with b as the standard deviation. U1 of eq. 24 enters no equation, so it is not drawn.
"""

import numpy as np
import pandas as pd

from wayforward.arrays import Floats, Ints
from wayforward.datasets.dataset import Dataset, checked_generator

_COLUMNS = ["X0", "X1", "X2", "X3", "X4"]  # Causes come before their effects.
_EDGES = [("X2", "X3"), ("X0", "X4"), ("X1", "X4"), ("X3", "X4")]
_X1_SHARES = [0.3, 0.2, 0.25, 0.25]
_X4_NOISE = ["X4_0", "X4_1", "X4_2"]
_MODES = np.array([3.5, -3.0])
"""What U2 = 0 and U2 = 1 add to X3."""
_MODE_SD = 0.5
_U0_MEAN, _U0_SD = 2.0, 1.0
_LEAST_PROBABILITY = 1e-6


def make_hidden_causes(n_samples: int = 10_000, *, random_state: int | None = 0) -> Dataset:
    """CIAR's synthetic data (eqs. 24-25), whose hidden causes U0 and U2 give X3 two modes for any X2.

    - X0 = N(50, 15), X2 = N(2, 1), and X1 is 0, 1, 2 or 3 with probabilities 0.3, 0.2, 0.25 and 0.25.
    - X3 = (X2 − 3)² + U0 + either N(−3, 0.5) or N(3.5, 0.5), as U2's fair coin falls. U0 = √abs(X2) + N(2,
        1).
    - X4 is 0, 1 or 2, with the weights abs(X0) / 100 + 0.1 (X1 = 0) + 0.1 (X1 = 2) √abs(X3); 0.3 (X1 = 1) +
        0.4 (X1 = 3) + X3 / 10; and X0 X3 / 1000 + 0.1. They are clipped at 0 and normalised.
    - The label is 1 with the log-odds 0.05 (X0 − 50) + 0.5 (X2 − 2) − (X3 − 5.5) + 0.5 (X1 = 1) − 0.5 (X1 =
        2) + 0.8 (1 − X4), in about half of the rows.

    The label is ours: the paper says only that a low X3 favours the target, so figures are not directly
    comparable with its own. Its U1, which enters no equation, is left out, and its X1 = 4 is read as 3.

    Args:
        n_samples: How many rows.
        random_state: The seed. With None, the rows differ each time.

    Examples:
        >>> import wayforward as wf
        >>> wf.datasets.make_hidden_causes()
        <Dataset: 10,000 rows, 5 features, target 1, 4 edges>
    """
    return draw_with_hidden_causes(n_samples, random_state=random_state)[0]


def draw_with_hidden_causes(n_samples: int, *, random_state: int | None) -> tuple[Dataset, pd.DataFrame]:
    """`make_hidden_causes`, and under the same index each row's U0, U2 and Gumbel noise for X4."""
    rng = checked_generator(n_samples, random_state)
    x0, x2 = rng.normal(50, 15, n_samples), rng.normal(2, 1, n_samples)
    x1 = rng.choice(len(_X1_SHARES), n_samples, p=_X1_SHARES)
    u0_noise, u2 = rng.normal(_U0_MEAN, _U0_SD, n_samples), rng.integers(0, 2, n_samples)
    x3 = _x3_trend(x2) + u0_noise + rng.normal(_MODES[u2], _MODE_SD)
    gumbel = rng.gumbel(size=(n_samples, len(_X4_NOISE)))
    values = np.column_stack([x0, x1, x2, x3, np.zeros(n_samples)])
    values[:, 4] = _x4(values, gumbel)
    label = pd.Series((_log_odds(values) > rng.logistic(size=n_samples)).astype(np.int64), name="label")
    hidden = pd.DataFrame(gumbel, columns=_X4_NOISE).assign(U0=np.sqrt(np.abs(x2)) + u0_noise, U2=u2)
    return Dataset(_table(values, label.index), label, target=1, edges=list(_EDGES)), hidden


def true_log_density(rows: pd.DataFrame) -> pd.DataFrame:
    """log p(X3 | X2) and log p(X4 | X0, X1, X3), with the hidden causes integrated out.

    A level that eq. 25 rules out gets a probability of 1e-6, so that one row cannot make a mean infinite.
    """
    values = _values(rows)
    variance = _U0_SD**2 + _MODE_SD**2
    offsets = (values[:, 3] - _x3_trend(values[:, 2]) - _U0_MEAN)[:, None] - _MODES
    by_mode = -(offsets**2) / (2 * variance) - np.log(2 * np.pi * variance) / 2
    x3 = np.logaddexp.reduce(by_mode, axis=1) - np.log(len(_MODES))
    x4 = _x4_probabilities(values)[np.arange(len(values)), values[:, 4].astype(np.int64)]
    return pd.DataFrame({"X3": x3, "X4": np.log(np.maximum(x4, _LEAST_PROBABILITY))}, index=rows.index)


def play_actions(rows: pd.DataFrame, steps: pd.DataFrame, hidden: pd.DataFrame) -> pd.DataFrame:
    """Every row after the actions of its best plan, under the true equations and its own hidden causes.

    `steps` is shaped like `Result.steps`, and its effects are ignored. `hidden` is matched by index.
    An action on X3 stands for one on its hidden causes, so X3 still follows a later change of X2.
    A level of X4 that an action sets is kept.
    """
    values, gumbel = _values(rows), hidden.loc[rows.index, _X4_NOISE].to_numpy()
    x4_is_set = np.zeros(len(rows), dtype=bool)
    actions = _in_order(steps)
    for _, turn in actions.groupby(actions.groupby("row").cumcount()):
        at, columns, x2 = turn["row"].to_numpy(), turn["column"].to_numpy(), values[:, 2].copy()
        values[at, columns] = turn["value"].to_numpy()
        values[:, 3] += _x3_trend(values[:, 2]) - _x3_trend(x2)
        x4_is_set[at[columns == 4]] = True
    values[~x4_is_set, 4] = _x4(values, gumbel)[~x4_is_set]
    return _table(values, rows.index)


def _in_order(steps: pd.DataFrame) -> pd.DataFrame:
    """Actions that share a step are taken causes first."""
    actions = steps[(steps["kind"] == "action") & (steps["plan"] == 0)].reset_index(drop=True)
    columns = np.array([_COLUMNS.index(name) for name in actions["feature"]], dtype=np.int64)
    values = actions["after"].fillna(pd.to_numeric(actions["after_level"]).astype(float))
    return actions.assign(column=columns, value=values).sort_values(["row", "step", "column"])


def _x3_trend(x2: Floats) -> Floats:
    """The part of X3 that X2 decides in eq. 24, directly and through U0."""
    return np.asarray((x2 - 3) ** 2 + np.sqrt(np.abs(x2)))


def _x4_probabilities(values: Floats) -> Floats:
    """Eq. 25, clipped at 0 and normalised. Its X1 = 4 never occurs, and is read as 3."""
    x0, x1, _, x3, _ = values.T
    first = np.abs(x0) / 100 + 0.1 * (x1 == 0) + 0.1 * (x1 == 2) * np.sqrt(np.abs(x3))
    second = 0.3 * (x1 == 1) + 0.4 * (x1 == 3) + x3 / 10
    weights = np.maximum(np.column_stack([first, second, x0 * x3 / 1000 + 0.1]), 0.0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def _x4(values: Floats, gumbel: Floats) -> Ints:
    return np.asarray((_x4_probabilities(values) * np.exp(gumbel)).argmax(axis=1))


def _log_odds(values: Floats) -> Floats:
    x0, x1, x2, x3, x4 = values.T
    levels = 0.5 * (x1 == 1) - 0.5 * (x1 == 2) + 0.8 * (1 - x4)
    return np.asarray(0.05 * (x0 - 50) + 0.5 * (x2 - 2) - (x3 - 5.5) + levels)


def _values(rows: pd.DataFrame) -> Floats:
    return np.array(rows[_COLUMNS].astype(float), dtype=np.float64)


def _table(values: Floats, index: pd.Index) -> pd.DataFrame:
    table = pd.DataFrame(values, columns=_COLUMNS, index=index)
    for name, n_levels in (("X1", len(_X1_SHARES)), ("X4", len(_X4_NOISE))):
        table[name] = pd.Categorical(table[name].astype(np.int64), categories=list(range(n_levels)))
    return table
