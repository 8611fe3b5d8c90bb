"""The cases in examples/, against enumeration: `python -m benchmarks.worked_cases`.

Each case's rules are written out again here in plain pandas, as the list of every legal end state of a row.
A plan is sound only if it is in that list, at its cost, and the model accepts it.
"""

import argparse
import contextlib
import io
import runpy
import tomllib
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

import wayforward as wf
from benchmarks.plain_actions import Plain
from benchmarks.reference import bare
from benchmarks.tables import markdown

EXAMPLES = Path(__file__).parents[1] / "examples"
Example = dict[str, Any]
"""The variables that an example's script leaves behind."""

_BANDS = ["under 100 DM", "100 to 499 DM", "500 to 999 DM", "1000 DM or more"]


def run_example(name: str) -> Example:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        return runpy.run_path(str(EXAMPLES / f"{name}.py")) | {"printed": printed.getvalue()}


def _copies(row: pd.DataFrame, **columns: Any) -> pd.DataFrame:
    return row.iloc[np.zeros(len(columns["cost"]), dtype=int)].reset_index(drop=True).assign(**columns)


def taiwan_ends(example: Example, row: pd.DataFrame) -> pd.DataFrame:
    plans = Plain(tomllib.loads((EXAMPLES / "taiwan_default.toml").read_text())).plans(
        row.to_dict("records")[0]
    )
    ends = pd.DataFrame([end | {"cost": spent[0]} for _, end, spent in plans])
    return ends.astype(row.dtypes.to_dict())


def german_ends(example: Example, row: pd.DataFrame) -> pd.DataFrame:
    old, train = row.iloc[0], example["train"]
    amount, term, savings = old["credit_amount"], old["duration_months"], old["savings"]
    amounts = [
        amount,
        *(a for a in range(0, amount, 50) if 10 * a >= 7 * amount and a >= train["credit_amount"].min()),
    ]
    bands = _BANDS[_BANDS.index(savings) :][:2] if savings in _BANDS else [savings]
    columns = ["credit_amount", "duration_months", "savings"]
    ends = pd.DataFrame(product(amounts, {term, 6, 12, 18, 24, 36, 48, 60}, bands), columns=columns)
    ends = ends[ends["credit_amount"] / ends["duration_months"] <= 1.1 * amount / term].reset_index(drop=True)
    ranks = train["savings"].map({band: rank for rank, band in enumerate(_BANDS)})
    cost = (
        (amount - ends["credit_amount"]) / train["credit_amount"].std(ddof=0)
        + (ends["duration_months"] - term).abs() / train["duration_months"].std(ddof=0)
        + (ends["savings"] != savings) / ranks.std(ddof=0)
    )
    return _copies(row, **ends, cost=cost)


class _Patient:
    """Follows actions through the graph. Only each child's fitted shift and band come from the explainer."""

    def __init__(self, example: Example, row: pd.DataFrame) -> None:
        world = example["explainer"]._fitted.world
        self.names = [feature.name for feature in world.schema.features]
        self.mechanisms = {self.names[child]: mechanism for child, mechanism in world.mechanisms.items()}
        self.train = example["train"].mask(
            example["train"][example["measured"]].eq(0).reindex(columns=self.names, fill_value=False)
        )
        self.start = {
            name: np.nan if cell == 0 and name in example["measured"] else cell
            for name, cell in row.iloc[0].items()
        }

    def _parents(self, child: str, values: dict[str, float]) -> np.ndarray:
        return np.array([[values[self.names[parent]] for parent in self.mechanisms[child].parents]])

    def lose_weight(self, values: dict[str, float], bmi: float) -> dict[str, float]:
        after = values | {"bmi": bmi}
        for child in ("blood_pressure", "skin_thickness", "glucose", "insulin"):
            parents = [self._parents(child, one) for one in (values, after)]
            if not np.isnan(values[child]):
                shift = self.mechanisms[child].counterfactual(np.zeros(1), *parents)[0]
                known, own = self.train[child], self.start[child]
                high = own if child == "blood_pressure" else max(known.max(), own)
                after[child] = float(np.clip(np.rint(values[child] + shift), min(known.min(), own), high))
        return after

    def pressures(self, values: dict[str, float]) -> list[int]:
        if np.isnan(own := self.start["blood_pressure"]):
            return []
        low, high, present = max(own - 15, min(60, own)), own, values["blood_pressure"]
        if not np.isnan(parents := self._parents("blood_pressure", values)).any():
            mean, sd = (
                self.mechanisms["blood_pressure"].mean(parents)[0],
                self.mechanisms["blood_pressure"].sd(parents)[0],
            )
            low, high = max(low, min(mean - 2.5 * sd, present)), min(high, max(mean + 2.5 * sd, present))
        return [one for one in range(int(np.ceil(low)), int(high) + 1) if one != present]


def pima_ends(example: Example, row: pd.DataFrame) -> pd.DataFrame:
    patient = _Patient(example, row)
    start, sd = patient.start, patient.train.std(ddof=0)
    tenths = 0 if np.isnan(start["bmi"]) else round(10 * start["bmi"])
    weights = [one / 10 for one in range(250, tenths) if 10 * one >= 9 * tenths]

    def with_pressure(values: dict[str, float]) -> list[dict[str, float]]:
        costs = {
            one: abs(one - values["blood_pressure"]) / sd["blood_pressure"]
            for one in patient.pressures(values)
        }
        return [
            values | {"blood_pressure": one, "cost": values["cost"] + cost} for one, cost in costs.items()
        ]

    def with_weight(values: dict[str, float]) -> list[dict[str, float]]:
        return [
            patient.lose_weight(values, bmi) | {"cost": values["cost"] + (start["bmi"] - bmi) / sd["bmi"]}
            for bmi in weights
        ]

    begin, ends = start | {"cost": 0.0}, []
    for first, second in ((with_weight, with_pressure), (with_pressure, with_weight)):
        for values in first(begin):
            ends += [values, *second(values)]
    table, own = pd.DataFrame(ends, columns=list(begin), dtype=float), start["blood_pressure"]
    return table[~(table["blood_pressure"] < max(own - 15, min(60, own)))].fillna(0)


CASES: dict[
    str, tuple[Callable[[Example, pd.DataFrame], pd.DataFrame], Callable[[Any, pd.DataFrame], Any]]
] = {
    "taiwan_default": (taiwan_ends, lambda model, rows: model.predict_proba(rows)[:, 1] <= 0.15),
    "german_credit": (german_ends, lambda model, rows: model.predict(rows) == "good"),
    "pima_diabetes": (pima_ends, lambda model, rows: model.predict(rows) == "no diabetes"),
}


def _listed(ends: pd.DataFrame, plan: pd.DataFrame, cost: float | None) -> bool:
    same = np.ones(len(ends), dtype=bool) if cost is None else np.isclose(ends["cost"], cost)
    for name, cell in plan.iloc[0].items():
        same &= (
            np.asarray(ends[name] == cell)
            if isinstance(cell, str)
            else np.isclose(ends[name], cell, rtol=1e-12)
        )
    return bool(same.any())


def measure(name: str, example: Example, result: Any, most_rows: int) -> dict[str, float]:
    (legal_ends, accepts), model, rows = CASES[name], example["model"], example["rows"]
    records = []
    for position in np.flatnonzero(~accepts(model, rows))[:most_rows]:
        row, summary = rows.iloc[[position]], result.summary.iloc[position]
        ends = legal_ends(example, row)
        best = ends["cost"][accepts(model, ends.drop(columns="cost"))].min() if len(ends) else np.nan
        if summary["status"] == "found":
            plan = result.counterfactuals.loc[row.index]
            sound = _listed(ends, plan, summary["cost"]) and accepts(model, plan)[0]
        else:
            closest = result[position].closest
            sound = closest is None or _listed(ends, closest.row, closest.cost)
            is_unsafe = closest is not None and not np.isnan(closest.chance)
            sound = sound and (summary["status"] != "impossible" or np.isnan(best) or is_unsafe)
        records.append((best, summary["cost"], sound, summary["status"] == "impossible"))
    table = pd.DataFrame(records, columns=["best", "cost", "sound", "proved"])
    solvable, found = table[table["best"].notna()], table[table["cost"].notna()]
    return {
        "rejected rows": len(table),
        "no plan exists %": 100 * table["best"].isna().mean(),
        "of those, proved %": 100 * table["proved"][table["best"].isna()].mean(),
        "of the rest, found %": 100 * solvable["cost"].notna().mean(),
        "cost / optimum": found["cost"].sum() / found["best"].sum(),
        "broken": int((~table["sound"].astype(bool)).sum()),
    }


def bare_result(example: Example, method: str) -> wf.Result:
    """The enumeration finds the cheapest plan that only just works, so these are the ones to compare."""
    explainer = clone(example["explainer"])
    rules = bare(_fixing_the_rest(example) if method == "relations" else explainer.rules)
    explainer.set_params(rules=rules, method=method, verbose=False)
    return explainer.fit(example["train"]).explain(example["rows"])


def _fixing_the_rest(example: Example) -> wf.Rules:
    """Learned relations would let every other column follow. With no graph, CIAR leaves them alone."""
    rules = example["explainer"].rules
    rest = [name for name in example["train"] if name not in (*rules.actionable, *rules.derived)]
    return wf.Rules(**rules.model_dump(exclude_unset=True), immutable=rest)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--show", type=int, default=0, help="Also print this many plans of each case.")
    arguments = parser.parse_args()
    records = []
    for name in arguments.only:
        example = run_example(name)
        methods = [
            "ciar",
            *["relations"] * (example["explainer"].graph is None and not example["explainer"].rules.actions),
        ]
        results = {example["explainer"].method_.name: example["result"]} | {
            f"{one}, bare": bare_result(example, one) for one in methods
        }
        for position in np.flatnonzero(example["result"].found)[: arguments.show]:
            print(example["result"][position], end="\n\n")
        for method, result in results.items():
            records.append({"case": name, "method": method, **measure(name, example, result, most_rows=500)})
    print(markdown(pd.DataFrame(records), ["case", "method"]))


if __name__ == "__main__":
    main()
