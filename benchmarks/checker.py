"""A second opinion on plans, for the reference task unless other terms are given.

It imports nothing from wayforward and states the task's rules afresh, so that one mistake cannot pass both
the verifier and this check. It judges end states only, which holds with or without the graph.
"""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline


@dataclass(frozen=True)
class Terms:
    """A task's target and rules. Besides these, numbers stay whole and within the training range.

    Attributes:
        floors: Lower limits that replace those of the training range.
        implies: Pairs of numbers. If the first rises, so must the second.
    """

    target: str
    numbers: list[str]
    categories: list[str]
    immutable: list[str] = field(default_factory=list)
    rising: list[str] = field(default_factory=list)
    falling: list[str] = field(default_factory=list)
    floors: dict[str, int] = field(default_factory=dict)
    implies: list[tuple[str, str]] = field(default_factory=list)

    def limits(self, train: pd.DataFrame) -> pd.DataFrame:
        """The "low" and "high" of each number."""
        low = train[self.numbers].min().to_dict() | self.floors
        return pd.DataFrame({"low": pd.Series(low), "high": train[self.numbers].max()}).loc[self.numbers]

    def unmet(self, before: pd.DataFrame, after: pd.DataFrame) -> pd.Series:
        """Which rows break `implies`."""
        unmet = pd.Series(False, index=after.index)
        for when, then in self.implies:
            unmet |= (after[when] > before[when]) & ~(after[then] > before[then])
        return unmet


_PERSONAL = ["race", "sex", "native_country", "marital_status", "relationship"]
REFERENCE = Terms(
    target=">50K",
    numbers=["age", "education_num", "hours_per_week"],
    categories=["workclass", "occupation", *_PERSONAL],
    immutable=_PERSONAL,
    rising=["age", "education_num"],
    implies=[("education_num", "age")],
)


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


def check(
    rows: pd.DataFrame,
    counterfactuals: pd.DataFrame,
    model: Pipeline,
    train: pd.DataFrame,
    terms: Terms = REFERENCE,
) -> Verdict:
    """Judge each counterfactual against the row with the same index. Rows without a plan are ignored."""
    before = _originals(rows, counterfactuals)
    old, new = _numbers(before[terms.numbers]), _numbers(counterfactuals[terms.numbers])
    changed = before[terms.categories].astype(object) != counterfactuals[terms.categories].astype(object)
    faults = {
        "rejected": _rejected(counterfactuals, new, model, terms.target),
        "immutable": pd.concat([changed, new != old], axis=1)[terms.immutable].any(axis=1),
        "one_way": (new < old)[terms.rising].any(axis=1) | (new > old)[terms.falling].any(axis=1),
        "implies": terms.unmet(old, new),
        "whole": (new % 1 != 0).any(axis=1),
        "range": _out_of_range(old, new, terms.limits(train)),
        "level": _unknown_level(counterfactuals, changed, train),
        "dtype": pd.Series(not counterfactuals.dtypes.equals(rows.dtypes), index=counterfactuals.index),
    }
    distance = (new - old).abs() / train[terms.numbers].std(ddof=0)
    return Verdict(pd.DataFrame(faults), distance.sum(axis=1, skipna=False) + changed.sum(axis=1))


def _originals(rows: pd.DataFrame, counterfactuals: pd.DataFrame) -> pd.DataFrame:
    if list(counterfactuals.columns) != list(rows.columns):
        raise ValueError(f"The plans have columns {list(counterfactuals.columns)}, not {list(rows.columns)}.")
    if not rows.index.is_unique or not counterfactuals.index.isin(rows.index).all():
        raise ValueError("Each plan's index must name exactly one of the original rows.")
    return rows.loc[counterfactuals.index]


def _numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Anything that is not a number becomes NaN, which then fails the check for whole numbers."""
    return pd.DataFrame({name: pd.to_numeric(table[name], errors="coerce") for name in table}, dtype=float)


def _rejected(plans: pd.DataFrame, numbers: pd.DataFrame, model: Pipeline, target: str) -> pd.Series:
    """A row that the model cannot score counts as rejected, and must not stop the check of the others."""
    scorable = np.isfinite(numbers.to_numpy()).all(axis=1)
    rejected = np.ones(len(plans), dtype=bool)
    if scorable.any():
        rejected[scorable] = model.predict(plans[scorable]) != target
    return pd.Series(rejected, index=plans.index)


def _out_of_range(old: pd.DataFrame, new: pd.DataFrame, limits: pd.DataFrame) -> pd.Series:
    """The range is widened to each row's own value."""
    too_low = (new < limits["low"]) & (new < old)
    too_high = (new > limits["high"]) & (new > old)
    return (too_low | too_high).any(axis=1)


def _unknown_level(plans: pd.DataFrame, changed: pd.DataFrame, train: pd.DataFrame) -> pd.Series:
    """A row may keep a level that training never saw, but cannot move to one."""
    unknown = pd.Series(False, index=plans.index)
    for name in changed:
        unknown |= changed[name] & ~plans[name].isin(train[name].unique())
    return unknown
