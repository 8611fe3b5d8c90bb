"""What every method must do, as checks that anyone can run on theirs."""

import copy
import pickle
import random
import sys
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from wayforward.errors import WayforwardWarning, listing
from wayforward.explainer import Explainer
from wayforward.methods.registry import fresh_method
from wayforward.result import Result
from wayforward.rules.spec import Rules

_N_ROWS, _N_EXPLAINED = 200, 16


class Case:
    """A method on a small table with every kind of column, a repeated index, a forest and one edge."""

    def __init__(self, method: Any) -> None:
        rng = np.random.default_rng(0)
        columns = {
            "age": rng.integers(20, 60, _N_ROWS).astype("int8"),
            "income": rng.normal(50, 10, _N_ROWS).astype("float32"),
            "luck": rng.normal(size=_N_ROWS),
            "job": pd.Categorical(rng.choice(["clerk", "nurse", "pilot"], _N_ROWS)),
            "owns": rng.random(_N_ROWS) < 0.5,
        }
        self.method, self._is_joint = method, fresh_method(method).joint
        self.people = people = pd.DataFrame(columns, index=[f"p{at // 2}" for at in range(_N_ROWS)])
        self.rows = people[:_N_EXPLAINED]
        worth = people["income"] + people["age"] / 2 + 10 * (people["job"] == "pilot") + 5 * people["owns"]
        levels = OneHotEncoder(handle_unknown="ignore")
        prepare = make_column_transformer((levels, ["job"]), remainder=StandardScaler())
        forest = RandomForestClassifier(5, max_depth=4, random_state=0)
        self.model = make_pipeline(prepare, forest).fit(people, np.where(worth > 80, "approve", "deny"))

    def fitted(self, train: pd.DataFrame) -> Explainer:
        return Explainer(
            self.model,
            target="approve",
            rules=Rules(immutable=["luck"], increase_only=["age"]),
            graph=None if self._is_joint else [("age", "income")],
            method=self.method,
            verbose=False,
        ).fit(train)

    @cached_property
    def explainer(self) -> Explainer:
        return self.fitted(self.people)

    @cached_property
    def result(self) -> Result:
        return self.explainer.explain(self.rows)


def _require(holds: object, otherwise: str) -> None:
    if not holds:
        raise AssertionError(otherwise)


def _require_same(result: Result, case: Case, positions: Any, otherwise: str) -> None:
    ours, usual = result.summary, case.result.summary.iloc[positions]
    figures = ["cost", "score_after", "queries"]
    _require(np.allclose(ours[figures], usual[figures], rtol=1e-9, equal_nan=True), otherwise)
    _require(list(map(str, result)) == [str(case.result[at]) for at in positions], otherwise)


def finds_plans_that_work(case: Case) -> None:
    result, ends = case.result, case.result.counterfactuals
    _require(len(ends), "No refused row got a plan.")
    if getattr(case.method, "refined", False):  # The search would find plans without it.
        alone = copy.copy(case.method)
        vars(alone)["refined"] = False
        _require(Case(alone).result.found.any(), "No proposal works until the search has refined it.")
    _require(set(case.model.predict(ends)) == {"approve"}, "The model refuses a plan.")
    starts = case.rows[result.found]
    is_legal = ends["luck"].equals(starts["luck"]) and (ends["age"] >= starts["age"]).all()
    _require(is_legal, "A plan breaks a rule.")


def treats_each_row_alone(case: Case) -> None:
    for positions in ([3], [9, 2, 2, 14], range(_N_EXPLAINED)[::-1]):
        some = case.explainer.explain(case.rows.iloc[list(positions)])
        _require_same(some, case, list(positions), "A row's plan or queries depend on the other rows.")


def matches_columns_by_name(case: Case) -> None:
    shuffled = case.rows[case.rows.columns[::-1]].assign(id=range(_N_EXPLAINED))
    before = shuffled.copy()
    result = case.explainer.explain(shuffled)
    _require(shuffled.equals(before), "The rows that were passed in have changed.")
    _require_same(result, case, range(_N_EXPLAINED), "Plans depend on the columns' order, or do not repeat.")


def takes_odd_cells(case: Case) -> None:
    refused = case.rows[case.result.summary["status"] != "accepted"][:3]
    rows = refused.astype({"job": object, "age": object}).reset_index(drop=True)
    rows.loc[0, "income"], rows.loc[1, "job"], rows.loc[2, "age"] = np.nan, "judge", "many"
    statuses = case.explainer.explain(rows).summary["status"]
    _require((statuses == "invalid_input").tolist() == [False, False, True], "An odd cell is misread.")


def takes_no_refused_rows(case: Case) -> None:
    accepted = case.rows[case.result.summary["status"] == "accepted"]
    for rows in (accepted, accepted[:0]):
        _require(not case.explainer.explain(rows).found.any(), "An accepted row got a plan.")


def keeps_a_requests_rules(case: Case) -> None:
    result = case.explainer.explain(case.rows, rules=Rules(actionable=["income"]))
    acted_on = result.steps.loc[result.steps["kind"] == "action", "feature"]
    _require(set(acted_on) <= {"income"}, "A plan sets a column that the request closed.")


def _random_states() -> bytes:
    torch = sys.modules.get("torch")
    states = random.getstate(), np.random.get_state(), torch and torch.get_rng_state().numpy()  # noqa: NPY002
    return pickle.dumps(states)


def refits_afresh_without_global_randomness(case: Case) -> None:
    _ = case.result  # The first fit may be what imports PyTorch.
    states = _random_states()
    result = case.fitted(case.people[_N_ROWS // 2 :]).fit(case.people).explain(case.rows)
    _require(_random_states() == states, "It uses the global random state. Draw from the batch's `seeds`.")
    _require_same(result, case, range(_N_EXPLAINED), "A second fit, with the same seed, gives other plans.")


CHECKS: tuple[Callable[[Case], None], ...] = (
    finds_plans_that_work,
    treats_each_row_alone,
    matches_columns_by_name,
    takes_odd_cells,
    takes_no_refused_rows,
    keeps_a_requests_rules,
    refits_afresh_without_global_randomness,
)


def check_method(method: Any) -> list[str]:
    """Run the contract that the built-in methods keep, as scikit-learn's `check_estimator` does.

    The method is fitted three or four times on 200 made-up rows, so give it small settings, and have it take
    its columns from the batch. They are the numbers `age`, `income` and `luck`, the category `job` and the
    boolean `owns`. It must propose a plan for at least one row, treat each row alone, take missing and unseen
    cells, give the same plans for the same seed, and leave the global random state as it was.

    Args:
        method: An instance of your own `Method`, or anything else that `Explainer` takes as `method`.

    Returns:
        The names of the checks, all of which passed.

    Raises:
        AssertionError: It lists each check that failed, and why. The first failure is its cause.

    Examples:
        >>> import wayforward as wf
        >>> class Richer(wf.Method):
        ...     def propose(self, rows):
        ...         return rows.X[["income"]] + 30
        >>> wf.check_method(Richer())[:2]
        ['finds_plans_that_work', 'treats_each_row_alone']
    """
    case, failures = Case(method), dict[str, Exception]()
    with warnings.catch_warnings(action="ignore", category=WayforwardWarning):
        for check in CHECKS:
            try:
                check(case)
            except Exception as error:
                failures[check.__name__] = error
                if "result" not in vars(case):  # Every other check would fail in the same way.
                    break
    if failures:
        lines = [f"\n  {name}: {type(error).__name__}: {error}" for name, error in failures.items()]
        told = "".join(lines).replace(": AssertionError:", ":")
        start = f"On a made-up table of {listing(case.people.columns)}, the method breaks the contract:"
        raise AssertionError(start + told) from next(iter(failures.values()))
    return [check.__name__ for check in CHECKS]
