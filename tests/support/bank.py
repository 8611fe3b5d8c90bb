"""A small lender whose model other processes can import. It notices the dtypes that it is given."""

import os
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import wayforward as wf

HOLD, RAISE, WARN, BREAK = "hold", "raise", "warn", "break"
"""Notes that make the model wait, refuse the row, warn of it, or answer in the wrong shape."""
FOLDER_VARIABLE = "BANK_FOLDER"
LONG = 2**53 + 1
_JOBS = ["clerk", "nurse", "pilot"]


def applicants(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    income = rng.uniform(0, 10, n_rows).round(1)
    return pd.DataFrame(
        {
            "income": income,
            "savings": (income / 2 + rng.uniform(0, 4, n_rows)).round(1),
            "years.here": rng.integers(0, 12, n_rows),
            "job": pd.Categorical(rng.choice(_JOBS, n_rows), categories=_JOBS[::-1]),
            "branch": rng.choice([LONG, LONG + 1], n_rows),
            "opened": pd.Timestamp("2024-01-01", tz="Europe/Paris") + pd.to_timedelta(np.arange(n_rows), "h"),
            "note": [f"case {number}" for number in range(n_rows)],
        }
    )


def score(rows):
    """A column in the wrong dtype costs every row of the call a point."""
    widened = rows["years.here"].dtype != np.int64 or list(rows["job"].cat.categories) != _JOBS[::-1]
    extras = 0.8 * (rows["job"] == "pilot") + 0.3 * (rows["branch"] == LONG) + rows["opened"].dt.hour / 48
    total = rows["income"] + rows["savings"] / 2 + rows["years.here"].fillna(0) / 4 + extras - widened
    return total.to_numpy(float, na_value=np.nan)


def stricter(rows):
    return score(rows) - 1


RIVALS = [stricter, score]


def temperamental(rows):
    """`score`, which also counts its calls and obeys the notes."""
    folder, notes = Path(os.environ[FOLDER_VARIABLE]), set(rows["note"])
    with (folder / "calls").open("a") as calls:
        print(len(rows), file=calls)
    if HOLD in notes and (folder / "closed").exists():
        (folder / "holding").touch()
        while (folder / "closed").exists():
            time.sleep(0.01)
    if WARN in notes:
        warnings.warn(f"Odd incomes: {rows['income'].tolist()}", stacklevel=1)
    if RAISE in notes:
        raise ValueError(f"Bad incomes: {rows['income'].tolist()}")
    return [rows["income"].tolist()] * (len(rows) + 1) if BREAK in notes else score(rows)


def fit(method, model=score):
    rules = wf.Rules(
        immutable=["branch", "opened", "note"],
        categorical=["branch"],
        increase_only=["years.here"],
        increments={"income": 0.5, "savings": 0.5},
    )
    graph = None if method.joint else wf.CausalModel([("income", "savings")], equations=_EQUATIONS)
    explainer = wf.Explainer(
        model, target=wf.AtLeast(11), rules=rules, graph=graph, method=method, verbose=False
    )
    return explainer.fit(applicants(300))


_EQUATIONS = {"savings": {"coefficients": {"income": 0.5}, "intercept": 2, "sd": 1.2}}


def assert_same_plans(found, result):
    """`found` is one dict a row, as another program gets them."""
    summary = result.summary.reset_index(drop=True)
    got = pd.DataFrame(found)[summary.columns].astype(summary.dtypes)
    pd.testing.assert_frame_equal(got, summary, rtol=1e-9)
    steps = [{"row": row, **step} for row, record in enumerate(found) for step in record["steps"]]
    got = pd.DataFrame(steps, columns=result.steps.columns).astype(result.steps.dtypes)
    pd.testing.assert_frame_equal(got.fillna(np.nan), result.steps.fillna(np.nan), rtol=1e-9)
    assert [record["plan"] is not None for record in found] == result.found.tolist()
