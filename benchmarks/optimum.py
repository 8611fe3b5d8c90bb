"""The exact answers to the reference task with no graph: the cheapest plan, and whether there is any.

Nothing here uses wayforward's search, rules or costs.
`python -m benchmarks.optimum` fills the cache and prints the check figures.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import sklearn
from sklearn.pipeline import Pipeline

from benchmarks.reference import IMMUTABLE, MODELS, NUMERIC, TARGET, load_task, rejected_rows, train_model

CACHE = Path(__file__).parent / ".cache"
N_QUERIES = 200

_LEVELS = ["workclass", "occupation"]
_OPEN = NUMERIC + _LEVELS
_FIRST_BATCH, _LARGEST_BATCH = 1000, 8000

Positions = tuple[np.ndarray, ...]
"""For each open feature, positions along its axis: one end state for each."""


def optimum(
    name: str, model: Pipeline, rows: pd.DataFrame, train: pd.DataFrame, *, cache: Path = CACHE
) -> pd.Series:
    """The least cost of a plan for each row; infinity where there is no plan."""
    costs = []
    with remembered(cache / f"optimum-{identity(name, model, train)}.json") as known:
        for _, row in rows.iterrows():
            key = _key(row[IMMUTABLE + _OPEN])
            if key not in known:
                known[key] = least_cost(model, row, train)
            costs.append(known[key])
    return pd.Series(costs, index=rows.index, name="optimum", dtype=float)


def least_cost(model: Pipeline, row: pd.Series, train: pd.DataFrame) -> float:
    """Try every legal end state of one row, cheapest first, until the model accepts one."""
    axes = _axes(row, train)
    return cheapest_accepted(model, row, axes, _cost_grid(row, axes, train), TARGET)


def cheapest_accepted(
    model: Pipeline, row: pd.Series, axes: dict[str, np.ndarray], grid: np.ndarray, target: str
) -> float:
    """The least cost in `grid`, which has one dimension for each of `axes`, that the model accepts."""
    accepts = _judge(model, row, axes, target)
    for cells in _cheapest_first(grid.ravel()):
        accepted = accepts(np.unravel_index(cells, grid.shape))
        if accepted.any():
            return float(grid.flat[cells[accepted.argmax()]])
    return np.inf


def has_plan(
    name: str, model: Pipeline, rows: pd.DataFrame, train: pd.DataFrame, *, cache: Path = CACHE
) -> pd.Series:
    """Whether the model accepts any legal end state of each row. Meant for rows that a method gave up on."""
    with remembered(cache / f"exists-{identity(name, model, train)}.json") as known:
        answers = [_has_plan(model, row, train, known) for _, row in rows.iterrows()]
    return pd.Series(answers, index=rows.index, name="has_plan", dtype=bool)


def _has_plan(model: Pipeline, row: pd.Series, train: pd.DataFrame, known: dict[str, Any]) -> bool:
    """Rows with the same immutable values share their end states, so remember each age and education."""
    axes = _axes(row, train)
    hours = axes["hours_per_week"]
    # A row from outside the training data brings values of its own, and must not share its answers.
    profile = _key([*row[IMMUTABLE], hours[0], hours[-1], *axes["workclass"], *axes["occupation"]])
    seen = known.setdefault(profile, {})
    pairs = _reachable_pairs(axes)
    if any(seen.get(_key(pair)) for pair in pairs):
        return True
    unseen = [pair for pair in pairs if _key(pair) not in seen]
    if not unseen:
        return False
    accepts = _judge(model, row, axes, TARGET)
    others = np.indices([len(axes[column]) for column in _OPEN[2:]]).reshape(len(_OPEN) - 2, -1)
    for pair in unseen:
        steps = pair - row[["age", "education_num"]].to_numpy(dtype=int)
        seen[_key(pair)] = bool(accepts((*np.repeat(steps[:, None], others.shape[1], axis=1), *others)).any())
        if seen[_key(pair)]:
            return True
    return False


def _reachable_pairs(axes: dict[str, np.ndarray]) -> list[np.ndarray]:
    """Each (age, education), the likeliest to be accepted first: well educated and middle-aged."""
    ages, educations = axes["age"], axes["education_num"]
    pairs = [(ages[0], educations[0]), *product(ages[1:], educations)]
    return list(np.array(sorted(pairs, key=lambda pair: abs(pair[0] - 50) - 10 * pair[1])))


def _axes(row: pd.Series, train: pd.DataFrame) -> dict[str, np.ndarray]:
    """The values that each open feature can reach."""
    axes = {}
    for column in NUMERIC:
        lowest = min(train[column].min(), row[column]) if column == "hours_per_week" else row[column]
        axes[column] = np.arange(lowest, max(train[column].max(), row[column]) + 1)
    return axes | {column: np.array(sorted({*train[column].unique(), row[column]})) for column in _LEVELS}


def _cost_grid(row: pd.Series, axes: dict[str, np.ndarray], train: pd.DataFrame) -> np.ndarray:
    """The cost of every end state, with one axis a feature; infinity where it is illegal."""
    costs = [np.abs(axes[column] - row[column]) / train[column].std(ddof=0) for column in NUMERIC]
    costs += [(axes[column] != row[column]).astype(float) for column in _LEVELS]
    grid = sum(np.ix_(*costs))
    grid[0, 1:] = np.inf  # More education at the same age.
    return grid


def _cheapest_first(costs: np.ndarray) -> Iterator[np.ndarray]:
    """Positions of the finite costs, in batches. Most searches end early, so sort only as far as needed."""
    size = _FIRST_BATCH
    for floor in range(int(costs.max(where=np.isfinite(costs), initial=0)) + 1):
        shell = np.flatnonzero((costs >= floor) & (costs < floor + 1))
        shell = shell[np.argsort(costs[shell], kind="stable")]
        while len(shell):
            yield shell[:size]
            shell, size = shell[size:], min(2 * size, _LARGEST_BATCH)


def _judge(
    model: Pipeline, row: pd.Series, axes: dict[str, np.ndarray], target: str
) -> Callable[[Positions], np.ndarray]:
    """Says which of a row's end states the model accepts."""
    if not isinstance(model, Pipeline):
        return lambda positions: model.predict(_end_states(row, axes, positions)) == target
    # Encoding takes most of a pipeline's time. It treats each column alone, so each value is encoded once.
    longest = np.arange(max(map(len, axes.values())))
    alone = [
        np.concatenate([longest % len(axes[column]) * (column == varied) for varied in axes])
        for column in axes
    ]
    tables = np.split(model[:-1].transform(_end_states(row, axes, tuple(alone))), len(axes))
    owned = [np.flatnonzero((table != table[0]).any(axis=0)) for table in tables]

    def accepts(positions: Positions) -> np.ndarray:
        encoded = np.tile(tables[0][0], (len(positions[0]), 1))
        for table, columns, at in zip(tables, owned, positions, strict=True):
            encoded[:, columns] = table[:, columns][at]
        return model[-1].predict(encoded) == target

    return accepts


def _end_states(row: pd.Series, axes: dict[str, np.ndarray], positions: Positions) -> pd.DataFrame:
    opened = {column: pd.Index(axes[column]).take(at) for column, at in zip(axes, positions, strict=True)}
    return pd.DataFrame(row.to_dict() | opened)


def _key(values: Iterable[object]) -> str:
    return "|".join(map(str, values))


def identity(name: str, model: Pipeline, train: pd.DataFrame, target: str = TARGET) -> str:
    """Includes the model's decisions, so that a different model under the same name gets its own answers."""
    decisions = hashlib.sha256((model.predict(train.head(5000)) == target).tobytes()).hexdigest()
    return f"{name}-sklearn-{sklearn.__version__}-{decisions[:8]}"


@contextmanager
def remembered(path: Path) -> Iterator[dict[str, Any]]:
    """Answers kept on disk. They are saved after an interruption too, since each one is slow to find."""
    saved = path.read_text() if path.exists() else "{}"
    known = json.loads(saved)
    try:
        yield known
    finally:
        if json.dumps(known) != saved:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = path.with_suffix(f".{os.getpid()}.tmp")
            draft.write_text(json.dumps(known))
            draft.replace(path)


def main() -> None:
    task = load_task()
    for name in MODELS:
        model = train_model(name, task)
        rows = rejected_rows(model, task)
        costs = optimum(name, model, rows.head(N_QUERIES), task.X_train)
        solved = costs[np.isfinite(costs)]
        first = costs.head(100)
        print(
            f"{name}: {len(rows):,} queries. {len(solved)} of the first {len(costs)} have a plan, at a mean "
            f"cost of {solved.mean():.4f}; the first 100 average {first[np.isfinite(first)].mean():.4f}.",
            flush=True,
        )


if __name__ == "__main__":
    main()
