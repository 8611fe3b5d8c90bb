"""A second opinion on plans for the reference task.

It imports nothing from wayforward and states the task's rules afresh, so that one mistake cannot pass both
the verifier and this check. It judges end states only, which holds with or without the graph.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

_TARGET = ">50K"
_NUMBERS = ["age", "education_num", "hours_per_week"]
_RISING = ["age", "education_num"]
_IMMUTABLE = ["race", "sex", "native_country", "marital_status", "relationship"]
_CATEGORIES = ["workclass", "occupation", *_IMMUTABLE]


@dataclass(frozen=True, eq=False)
class Verdict:
    """Both tables have the plans' index.

    Attributes:
        faults: One boolean column for each way in which a plan can be wrong.
        cost: The cost with no graph, where every change is paid for.
    """

    faults: pd.DataFrame
    cost: pd.Series

    @property
    def n_broken(self) -> int:
        """How many plans the model rejects or a rule forbids."""
        return int(self.faults.any(axis=1).sum())


def check(rows: pd.DataFrame, counterfactuals: pd.DataFrame, model: Pipeline, train: pd.DataFrame) -> Verdict:
    """Judge each counterfactual against the row with the same index. Rows without a plan are ignored."""
    before = _originals(rows, counterfactuals)
    old, new = _numbers(before), _numbers(counterfactuals)
    changed = _changed_levels(before, counterfactuals)
    faults = {
        "rejected": _rejected(counterfactuals, new, model),
        "immutable": changed[_IMMUTABLE].any(axis=1),
        "one_way": (new[_RISING] < old[_RISING]).any(axis=1),
        "implies": (new["education_num"] > old["education_num"]) & ~(new["age"] > old["age"]),
        "whole": (new % 1 != 0).any(axis=1),
        "range": _out_of_range(old, new, train),
        "level": _unknown_level(counterfactuals, changed, train),
        "dtype": pd.Series(not counterfactuals.dtypes.equals(rows.dtypes), index=counterfactuals.index),
    }
    distance = (new - old).abs() / train[_NUMBERS].std(ddof=0)
    return Verdict(pd.DataFrame(faults), distance.sum(axis=1, skipna=False) + changed.sum(axis=1))


def _originals(rows: pd.DataFrame, counterfactuals: pd.DataFrame) -> pd.DataFrame:
    if list(counterfactuals.columns) != list(rows.columns):
        raise ValueError(f"The plans have columns {list(counterfactuals.columns)}, not {list(rows.columns)}.")
    if not rows.index.is_unique or not counterfactuals.index.isin(rows.index).all():
        raise ValueError("Each plan's index must name exactly one of the original rows.")
    return rows.loc[counterfactuals.index]


def _numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Anything that is not a number becomes NaN, which then fails the check for whole numbers."""
    return pd.DataFrame({name: pd.to_numeric(table[name], errors="coerce") for name in _NUMBERS}, dtype=float)


def _changed_levels(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    return before[_CATEGORIES].astype(object) != after[_CATEGORIES].astype(object)


def _rejected(plans: pd.DataFrame, numbers: pd.DataFrame, model: Pipeline) -> pd.Series:
    """A row that the model cannot score counts as rejected, and must not stop the check of the others."""
    scorable = np.isfinite(numbers.to_numpy()).all(axis=1)
    rejected = np.ones(len(plans), dtype=bool)
    if scorable.any():
        rejected[scorable] = model.predict(plans[scorable]) != _TARGET
    return pd.Series(rejected, index=plans.index)


def _out_of_range(old: pd.DataFrame, new: pd.DataFrame, train: pd.DataFrame) -> pd.Series:
    """The range is that of the training rows, widened to each row's own value."""
    too_low = (new < train[_NUMBERS].min()) & (new < old)
    too_high = (new > train[_NUMBERS].max()) & (new > old)
    return (too_low | too_high).any(axis=1)


def _unknown_level(plans: pd.DataFrame, changed: pd.DataFrame, train: pd.DataFrame) -> pd.Series:
    """A row may keep a level that training never saw, but cannot move to one."""
    known = plans[_CATEGORIES].isin({name: list(train[name].unique()) for name in _CATEGORIES})
    return (changed & ~known).any(axis=1)
