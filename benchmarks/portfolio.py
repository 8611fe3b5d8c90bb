"""Reasons, blockers and levers: `python -m benchmarks.portfolio reasons|blockers|levers`.

`reasons` needs `pip install shap`.
"""

import argparse
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.model_selection import train_test_split

import wayforward as wf
from benchmarks import exact, reference
from benchmarks.tables import print_as_they_come
from benchmarks.timing import timed

Record = dict[str, Any]
_EXAMPLES = Path(__file__).parent.parent / "examples"
_MOST_VALUES = 400


def _lightgbm(data: Any) -> tuple[Any, pd.DataFrame, pd.DataFrame]:
    """On the codes of categories, since shap has no exact values for LightGBM's own."""
    table = data.X.apply(
        lambda cells: cells if cells.dtype.kind in "iuf" else cells.astype("category").cat.codes
    )
    train, test, labels, _ = train_test_split(table, data.y == data.target, test_size=0.2, random_state=0)
    return LGBMClassifier(random_state=0, verbose=-1, n_jobs=1).fit(train, labels), train, test


def reasons() -> Iterator[Record]:
    """Against 100 accepted rows. The time is for the default reference, over `balanced` on a black box."""
    import shap

    for name, data in (("adult", wf.datasets.load_adult()), ("taiwan", wf.datasets.load_taiwan())):
        model, train, test = _lightgbm(data)
        rows, others = test[~model.predict(test)][:500], train[model.predict(train)][:100]
        theirs = shap.TreeExplainer(model, others, feature_perturbation="interventional").shap_values(rows)
        black_box = 0.0
        for kind, given in (("in a function", lambda X, own=model: own.predict_proba(X)), ("read", model)):
            explainer = wf.Explainer(
                given, target=1, rules=wf.Rules(immutable=[]), method="search", verbose=False
            )
            explainer.fit(train).explain(rows[:5], reasons=4)
            black_box = black_box or timed(partial(explainer.explain, rows))[1]
            frozen = partial(explainer.explain, rows, rules=wf.Rules(actionable=[]))
            first = frozen(reasons=4, reference=others).reasons.query("rank == 0")
            added = timed(partial(frozen, reasons=4))[1] - timed(frozen)[1]
            agrees = first["code"].to_numpy() == rows.columns[theirs.argmin(axis=1)][first["row"]]
            yield {
                "data": name,
                "model": kind,
                "top reason agrees %": 100 * agrees.sum() / len(rows),
                "ms a row": 1000 * added / len(rows),
                "balanced, ms a row": 1000 * black_box / len(rows),
            }


def _without(rules: wf.Rules, rule: str, feature: str | None) -> wf.Rules:
    keys = rules.model_dump(exclude_unset=True)
    if rule == "actionable":
        keys[rule] = [*keys[rule], feature]
    elif isinstance(keys[rule], dict):
        keys[rule].pop(feature)
    else:
        keys[rule] = [entry for entry in keys[rule] if entry != feature]
    return wf.Rules(**keys)


def blockers() -> Iterator[Record]:
    """The worked case of German credit, against a refit without each rule."""
    data, rules = wf.datasets.load_german(), wf.Rules.from_toml(_EXAMPLES / "german_credit.toml")
    table = data.X.astype(dict.fromkeys(data.X.select_dtypes(exclude="number"), "category"))
    train, rows, labels, _ = train_test_split(table, data.y, test_size=0.4, random_state=0)
    model = LGBMClassifier(class_weight="balanced", random_state=0, verbose=-1, n_jobs=1).fit(train, labels)
    for kind, given in (("read", model), ("in a function", lambda X: model.predict_proba(X))):
        method, target = ("auto", "good") if given is model else ("search", 1)

        def fit(
            own: wf.Rules, given: Any = given, method: str = method, target: Any = target
        ) -> wf.Explainer:
            return wf.Explainer(given, target=target, rules=own, method=method, verbose=False).fit(train)

        explainer = fit(rules)
        stuck = rows[explainer.explain(rows).summary["status"].isin(["impossible", "not_found"])]
        found, seconds = timed(partial(explainer.blockers, rows))
        refits, longer = timed(
            lambda fit=fit, found=found, stuck=stuck: np.array(
                [
                    fit(_without(rules, one.rule, one.feature)).explain(stuck).found.sum()
                    for one in found.itertuples()
                ]
            )
        )
        yield {
            "data": "german",
            "model": kind,
            "no plan": len(stuck),
            "limits": len(found),
            "freed": found["freed"].sum(),
            "by refits": refits.sum(),
            "greatest gap": np.abs(found["freed"] - refits).max(),
            "s": seconds,
            "refits, s": longer,
        }


def _single_changes(case: exact.Case) -> Iterator[tuple[str, pd.Series]]:
    """Each level, each value or 400 quantiles and even steps, and as many shifts."""
    for name in case.rows.columns.drop(list(case.rules.immutable)):
        cells, seen = case.rows[name], case.train[name]
        if cells.dtype.kind not in "iuf":
            yield from ((name, pd.Series(level, cells.index)) for level in seen.unique())
            continue
        shares = np.linspace(0, 1, _MOST_VALUES // 2)
        values = np.unique(
            np.rint([*seen.quantile(shares), *(seen.min() + shares * np.ptp(seen))]).astype(int)
        )
        yield from ((name, 0 * cells + value) for value in values)
        yield from ((name, cells + way * (value - values[0])) for value in values for way in (1, -1))


def _covered(case: exact.Case, name: str, new: pd.Series) -> np.ndarray:
    """By the task's rules and the model alone. A year of age goes with more education."""
    rows, rules, old = (
        case.rows.assign(**{name: new.astype(case.rows[name].dtype)}),
        case.rules,
        case.rows[name],
    )
    is_legal = pd.Series(True, rows.index)
    if new.dtype.kind in "iuf":
        low, high = rules.ranges.get(name, (case.train[name].min(), case.train[name].max()))
        is_legal = new.between(np.minimum(low, old), np.maximum(high, old))
        is_legal &= (new >= old) | (name not in rules.increase_only)
        is_legal &= (new <= old) | (name not in rules.decrease_only)
    for rule in (rule for rule in rules.implies if rule.when[0] == name):
        rows[rule.then[0]] += 1
        is_legal &= rows[rule.then[0]] <= case.train[rule.then[0]].max()
    return np.asarray(is_legal & (case.model.predict(rows) == case.target))


def _best_three(sets: np.ndarray) -> int:
    sets = np.unique(sets[sets.any(axis=1)], axis=0).astype(np.float32)
    sets = sets[((sets @ sets.T == sets.sum(axis=1, keepdims=True)).sum(axis=1)) == 1]
    pairs = (np.maximum(first, second) for first, second in combinations(sets, 2))
    return int(max((both.sum() + (sets @ (1 - both)).max() for both in pairs), default=sets.sum()))


def levers() -> Iterator[Record]:
    for name in ("mlp", "trees", "taiwan"):
        case = exact.load(name)
        explainer = case.fit("exact")
        found, seconds = timed(partial(explainer.levers, case.rows))
        plans = explainer.explain(case.rows, rules=reference.holding()).summary
        yield {
            "task": name,
            "rows": len(case.rows),
            "covered": found["covered"].sum(),
            "by brute force": _best_three(np.array([_covered(case, *one) for one in _single_changes(case)])),
            "mean cost": np.average(found["cost"], weights=found["covered"]),
            "own plans' cost": plans["cost"].mean(),
            "s": seconds,
        }


def main() -> None:
    parts = {part.__name__: part for part in (reasons, blockers, levers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    with warnings.catch_warnings(action="ignore"):
        print_as_they_come(parts[parser.parse_args().part]())


if __name__ == "__main__":
    main()
