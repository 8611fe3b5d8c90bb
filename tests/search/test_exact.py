"""The exact engine against brute force, on random rules and a model from each library."""

import os
from functools import cache

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import torch
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, SplineTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import wayforward as wf
from tests.support.methods import Exhaustive
from wayforward.search.exact import engine, masks

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

KINDS = ["rent", "own", "free", "family"]
NUMBERS = ["a", "b", "c", "total", "fixed"]


def _table():
    rng, count = np.random.default_rng(0), 700
    table = pd.DataFrame(
        {
            "a": rng.integers(0, 7, count),
            # Tenths lie on neither side of a threshold for sure, once they are cast to float32.
            "b": np.where(rng.random(count) < 0.1, np.nan, rng.integers(0, 8, count) / 10),
            "c": rng.integers(0, 5, count),
            "kind": pd.Categorical(rng.choice(KINDS, count), KINDS),
            "fixed": np.where(rng.random(count) < 0.1, np.nan, rng.normal(size=count)),
        }
    )
    table["total"] = table["a"] + 2 * table["c"]
    a, b, c, fixed = (table[name].fillna(0.3) for name in ("a", "b", "c", "fixed"))
    points = 0.4 * a + 3 * np.sin(6 * b) * (c > 1) - abs(c - 3) + 1.5 * (table["kind"] == "own") + fixed
    return table, (points + rng.normal(size=count)).to_numpy()


TABLE, POINTS = _table()
GOOD, GRADES = (POINTS > 2.2).astype(int), np.digitize(POINTS, [0, 2.2])


def _behind(last, labels=GOOD, scaler=None):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), scaler or StandardScaler())
    encode = make_column_transformer((numbers, NUMBERS), (OneHotEncoder(), ["kind"]), sparse_threshold=0)
    return make_pipeline(encode, last).fit(TABLE, labels)


def _lightgbm(kind=lightgbm.LGBMClassifier, **options):
    return kind(n_estimators=12, learning_rate=0.4, num_leaves=10, verbose=-1, n_jobs=1, **options)


def _xgboost(**options):
    return xgboost.XGBClassifier(n_estimators=12, max_depth=4, n_jobs=1, enable_categorical=True, **options)


def _catboost(labels, **options):
    model = catboost.CatBoostClassifier(
        15, 0.5, 3, thread_count=1, verbose=0, allow_writing_files=False, **options
    )
    return model.fit(TABLE, labels, cat_features=["kind"])


MODELS = {
    "lightgbm": lambda: (_lightgbm().fit(TABLE, GOOD), 1),
    "lightgbm, the first class": lambda: (_behind(_lightgbm(), 1 - GOOD), 0),
    "lightgbm, grades": lambda: (_lightgbm().fit(TABLE, GRADES), 2),
    "lightgbm, between": lambda: (_lightgbm(lightgbm.LGBMRegressor).fit(TABLE, POINTS), wf.Between(2.0, 3.0)),
    "xgboost": lambda: (_xgboost().fit(TABLE, GOOD), 1),
    "xgboost, scaled": lambda: (_behind(_xgboost()), wf.AtLeast(0.8, of=1)),
    "xgboost, a grade's chance": lambda: (_xgboost().fit(TABLE, GRADES), wf.AtLeast(0.6, of=2)),
    "catboost": lambda: (_catboost(GOOD, max_ctr_complexity=1), 1),
    "catboost, grades": lambda: (_catboost(GRADES, one_hot_max_size=4), 2),
    "histogram": lambda: (HistGradientBoostingClassifier(max_iter=12, learning_rate=0.4).fit(TABLE, GOOD), 1),
    "boosting, binned": lambda: (
        _behind(
            GradientBoostingClassifier(n_estimators=25, random_state=0),
            scaler=KBinsDiscretizer(4, strategy="uniform"),
        ),
        1,
    ),
    "forest with ties": lambda: (_behind(RandomForestClassifier(4, random_state=0)), 1),
    "forest, two grades": lambda: (
        _behind(ExtraTreesClassifier(4, max_depth=7, random_state=0), GRADES),
        [0, 2],
    ),
    "forest, at most": lambda: (
        _behind(RandomForestRegressor(5, max_depth=5, random_state=0), POINTS),
        wf.AtMost(-1),
    ),
    "tree": lambda: (_behind(DecisionTreeClassifier(max_depth=6, random_state=0)), 1),
    "logistic, splines": lambda: (_behind(LogisticRegression(C=30), scaler=SplineTransformer()), 1),
    "logistic, grades": lambda: (_behind(LogisticRegression(), GRADES), 1),
    "ridge, between": lambda: (_behind(Ridge(), POINTS), wf.Between(1.5, 1.7)),
    "network": lambda: (_behind(MLPClassifier(12, learning_rate_init=0.05, max_iter=40, random_state=0)), 1),
    "network, grades": lambda: (
        _behind(MLPClassifier(8, learning_rate_init=0.05, max_iter=40, random_state=0), GRADES),
        2,
    ),
}


@cache
def _model(name):
    return MODELS[name]()


def _random_rules(rng, *, may_derive):
    choices = {
        "increase_only": ["a"],
        "decrease_only": ["c"],
        "ranges": {"b": (0.1, 0.6)},
        "max_change": {"a": (-2, 3)},
        "allowed": {"c": [0, 1, 3, 4]},
        "special": {"a": [3]},
        "transitions": {"kind": {"rent": ["own", "family"], "free": ["rent"]}},
        "ordinal": {"kind": KINDS},
        "implies": [wf.Implies(when=("c", "up"), then=("a", "up"), per_unit=rng.choice([None, 1]))],
        "derived": {"total": "a + 2 * c"},
        "require": [
            str(
                rng.choice(
                    [
                        "a + 10 * b <= 9",
                        "kind != 'own' or c >= 2",
                        "a * c != 6",
                        "abs(a - old.a) + abs(c - old.c) <= 3",
                    ]
                )
            )
        ],
        "policy": {"Enough": str(rng.choice(["a >= 2", "a / (c + 1) < 2.5"]))},
        "costs": {"a": 0.3, "kind": 0.6},
        "max_actions": int(rng.integers(1, 3)),
    }
    rules = {key: value for key, value in choices.items() if rng.random() < 0.3}
    if not may_derive:
        rules.pop("derived", None)
    if "special" in rules:  # A formula may not read a column with codes.
        rules = {key: rules[key] for key in rules.keys() - {"derived", "require", "policy"}}
    immutable = ["fixed"] if "derived" in rules else ["fixed", "total"]
    return wf.Rules(immutable=immutable, increments={"b": 0.1}, overshoot=0, **rules)


def _both(model, target, rules, table=TABLE):
    return [
        wf.Explainer(model, target=target, rules=rules, method=method, verbose=False).fit(table)
        for method in ("exact", Exhaustive())
    ]


def _compare(exact, brute, rows, **request):
    """Returns, for each refused row, whether the engine proved its answer."""
    got, true = (
        exact.explain(rows, **request).summary,
        brute.explain(rows, effort="thorough", **request).summary,
    )
    is_proved = got["optimal"].fillna(False) | (got["status"] == "impossible")
    assert got["status"][is_proved].tolist() == true["status"][is_proved].tolist()
    assert got["cost"][is_proved].tolist() == pytest.approx(true["cost"][is_proved].tolist(), nan_ok=True)
    assert not (got["lower_bound"] > true["cost"] + 1e-9).any()
    return is_proved[got["status"] != "accepted"]


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 3))))
@pytest.mark.parametrize("name", MODELS)
def test_what_is_proved_is_what_brute_force_finds(name, seed, monkeypatch):
    rng, (model, target) = np.random.default_rng([seed, *name.encode()]), _model(name)
    if seed % 2:
        monkeypatch.setattr(masks, "_MOST_SLOTS", 0)
    rules = _random_rules(rng, may_derive=not name.endswith(("binned", "splines")))
    exact, brute = _both(model, target, rules)
    rows = TABLE.sample(12, random_state=rng)
    assert _compare(exact, brute, rows).all()
    request = wf.Rules(immutable=[str(rng.choice(["a", "kind"]))], costs={"b": 2.0})
    assert _compare(exact, brute, rows, rules=request, margin=0.05 * isinstance(target, wf.AtLeast)).all()
    windows = _compare(exact, brute, rows[:6], rules=wf.Rules(overshoot=1.0))
    assert windows.all() or any(rule.per_unit for rule in rules.implies)


def test_a_torch_network_is_read():
    table = TABLE[["a", "c", "total"]]
    with torch.random.fork_rng():
        torch.manual_seed(0)
        module = torch.nn.Sequential(torch.nn.Linear(3, 9), torch.nn.ReLU(), torch.nn.Linear(9, 1))
    cutoff = float(module(torch.tensor(table.to_numpy(np.float32))).detach().quantile(0.9)) + 1e-3
    exact, brute = _both(module, wf.AtLeast(cutoff), wf.Rules(immutable=[], overshoot=0), table)
    assert _compare(exact, brute, table[:20]).all()


@pytest.mark.parametrize("name", ["lightgbm", "network"])
def test_a_search_that_is_cut_short_gives_a_true_bound_and_no_proof(name, monkeypatch):
    exact, brute = _both(
        *_model(name), wf.Rules(immutable=["fixed"], increments={"b": 0.1}, overshoot=0, max_actions=3)
    )
    monkeypatch.setitem(engine.BUDGETS, "balanced", 250)
    assert not _compare(exact, brute, TABLE[:20]).all()
    result = exact.explain(TABLE[:20])
    bounded = np.flatnonzero(
        result.summary["lower_bound"].gt(0) & result.summary["optimal"].eq(False).fillna(False)
    )
    assert "A cheaper plan may exist, but none saves more than" in str(result[int(bounded[0])])
    assert "No cheaper plan" not in str(result[int(bounded[0])])


def test_alternatives_begin_with_the_proved_plan_and_are_no_dearer_than_brute_force_gives():
    exact, brute = _both(*_model("lightgbm"), wf.Rules(immutable=["fixed", "total"], overshoot=0))
    got, true = (one.explain(TABLE[:15], n_plans=2) for one in (exact, brute))
    assert got.summary["optimal"].dropna().all()
    costs = [one.steps.groupby(["row", "plan"])["cost"].sum() for one in (got, true)]
    assert len(costs[0]) > (got.summary["status"] == "found").sum()
    assert costs[0].tolist() == pytest.approx(costs[1].tolist())


@pytest.mark.parametrize("formula", ["debt / income", "debt / (income - 5)", "(debt - 6) * (income - 4)"])
@pytest.mark.parametrize("kind", ["logistic", "network"])
def test_a_derived_column_that_feeds_weights(kind, formula):
    """The second formula has a pole within reach, and the third turns."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: rng.integers(1, 13, 400) for name in ("debt", "income", "years")})
    table = table[table["income"] != 5].pipe(lambda rows: rows.assign(ratio=rows.eval(formula)))
    last = (
        LogisticRegression()
        if kind == "logistic"
        else MLPClassifier(8, learning_rate_init=0.05, random_state=0)
    )
    good = table["years"] / 4 - table["ratio"] / table["ratio"].std() + rng.normal(size=len(table)) > 2
    model = make_pipeline(StandardScaler(), last).fit(table, good)
    exact, brute = _both(model, True, wf.Rules(immutable=[], derived={"ratio": formula}, overshoot=0), table)
    assert _compare(exact, brute, table[:25]).all()
    assert _compare(exact, brute, table[:8], rules=wf.Rules(overshoot=0.6)).all()
