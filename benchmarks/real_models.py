"""Other tables and model libraries, with the defaults: `python -m benchmarks.real_models`.

Only personal traits are frozen. Each plan is checked here, through the library's own `predict`.
"""

import argparse
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import wayforward as wf
from benchmarks import reference
from benchmarks.tables import markdown


@dataclass(frozen=True, eq=False)
class Case:
    model: Any
    target: Any
    train: pd.DataFrame
    test: pd.DataFrame
    rules: wf.Rules


def _trained(model: Any, X: pd.DataFrame, y: Any, target: Any, immutable: list[str]) -> Case:
    train, test, labels, _ = train_test_split(X, y, test_size=0.2, random_state=0)
    return Case(model.fit(train, labels), target, train, test, wf.Rules(immutable=immutable))


def _text_columns(X: pd.DataFrame) -> list[str]:
    return list(X.select_dtypes(exclude="number"))


def german() -> Case:
    data = wf.datasets.load_german()
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
        remainder="passthrough",
    )
    model = make_pipeline(encoder, RandomForestClassifier(random_state=0))
    return _trained(
        model, data.X, data.y, data.target, ["age", "personal_status_sex", "dependents", "foreign_worker"]
    )


def taiwan() -> Case:
    from lightgbm import LGBMClassifier

    data = wf.datasets.load_taiwan()
    X = data.X.astype(dict.fromkeys(_text_columns(data.X), "category"))
    defaulted = (data.y != data.target).astype(int)
    return _trained(
        LGBMClassifier(random_state=0, verbose=-1), X, defaulted, 0, ["age", "sex", "marital_status"]
    )


def adult() -> Case:
    """Missing values stay in, as the file's "?": CatBoost refuses NaN in a categorical column."""
    from catboost import CatBoostClassifier

    data = wf.datasets.load_adult(drop_missing=False)
    X = data.X.drop(columns=["fnlwgt", "education"]).fillna("?")
    model = CatBoostClassifier(
        200, cat_features=_text_columns(X), random_seed=0, verbose=0, allow_writing_files=False
    )
    case = _trained(model, X, data.y, data.target, [])
    special = {name: ["?"] for name in _text_columns(X) if (X[name] == "?").any()}
    rules = wf.Rules(immutable=["age", *reference.IMMUTABLE], special=special)
    return Case(case.model, case.target, case.train, case.test, rules)


def wide() -> Case:
    """100 correlated features of which 60 are actionable, and a label that depends on most of them."""
    generator = np.random.default_rng(0)
    values = generator.normal(size=(20_000, 10)) @ generator.normal(0, 0.3, (10, 100))
    values += generator.normal(size=values.shape)
    worth = np.tanh(values) @ generator.laplace(size=100) + values[:, 0] * values[:, 50]
    X = pd.DataFrame(values.round(2)).add_prefix("x")
    for name in X.columns[::10]:
        X[name] = pd.qcut(X[name], 5, labels=list("ABCDE")).cat.as_unordered()
    labels = (worth + generator.normal(size=len(X)) > np.quantile(worth, 0.6)).astype(int)
    return _trained(HistGradientBoostingClassifier(random_state=0), X, labels, 1, list(X.columns[60:]))


def reference_trees() -> Case:
    """What the wide table's fitting time is compared with."""
    task = reference.load_task()
    return Case(
        reference.train_model("trees", task), reference.TARGET, task.X_train, task.X_test, reference.rules()
    )


CASES: dict[str, Callable[[], Case]] = {
    "german-forest": german,
    "taiwan-lightgbm": taiwan,
    "adult-catboost": adult,
    "wide-trees": wide,
    "reference-trees": reference_trees,
}


def count_invalid(case: Case, before: pd.DataFrame, after: pd.DataFrame) -> int:
    """Plans that the model rejects, that touch a frozen or missing cell, or that leave the training range."""
    invalid = np.ravel(case.model.predict(after)) != case.target
    for name in before:
        old, new, known = before[name], after[name], case.train[name]
        changed = (old.astype(object) != new.astype(object)) & ~(old.isna() & new.isna())
        codes = case.rules.special.get(name, ())
        frozen = old.isna() | old.isin(codes) | new.isin(codes) | (name in case.rules.immutable)
        if pd.api.types.is_numeric_dtype(known):
            inside = new.between(np.minimum(old, known.min()), np.maximum(old, known.max()))
        else:
            inside = new.isin(known.unique())
        invalid |= (changed & (frozen | ~inside)).to_numpy() | (old.dtype != new.dtype)
    return int(invalid.sum())


def measure(name: str, case: Case, seed: int) -> dict[str, Any]:
    rows = case.test[np.ravel(case.model.predict(case.test)) != case.target]
    explainer = wf.Explainer(
        case.model, target=case.target, rules=case.rules, method="ciar", random_state=seed, verbose=False
    )
    started = time.process_time()
    explainer.fit(case.train)
    seconds = time.process_time() - started
    result = explainer.explain(rows)
    return {
        "case": name,
        "rejected rows": len(rows),
        "found %": 100 * result.found.mean(),
        "invalid": count_invalid(case, rows[result.found], result.counterfactuals),
        "actions": result.summary["n_actions"][result.found].mean(),
        "queries": result.summary["queries"].mean(),
        "fit CPU s": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    records = []
    for name in arguments.only:
        case = CASES[name]()
        for seed in range(arguments.seeds):
            records.append(measure(name, case, seed))
            print(records[-1], file=sys.stderr, flush=True)
    print(markdown(pd.DataFrame(records), ["case"]))


if __name__ == "__main__":
    main()
