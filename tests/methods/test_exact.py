"""Which models the exact engine reads, what `auto` does with the others, and what a user is told."""

import os
import pickle
import subprocess
import sys
from functools import cache

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    Normalizer,
    OneHotEncoder,
    PolynomialFeatures,
    StandardScaler,
)
from sklearn.tree import DecisionTreeClassifier

import wayforward as wf
from tests.support import building
from wayforward.methods.ciar.method import CIAR
from wayforward.models.structure import libraries
from wayforward.search.exact import engine

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

_RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(_RNG.integers(-3, 6, (600, 3)), columns=list("abc"))
# A zero counts for much, so that taking it for missing matters.
GOOD = (TABLE.sum(axis=1) + 4 * (TABLE["a"] == 0) + _RNG.normal(size=600) > 7).astype(int).to_numpy()
ROWS = TABLE[GOOD == 0][:20]


@cache
def _trees():
    return lightgbm.LGBMClassifier(n_estimators=15, verbose=-1, n_jobs=1).fit(TABLE, GOOD)


def _xgboost(**options):
    return xgboost.XGBClassifier(**{"n_estimators": 15, "max_depth": 3, "n_jobs": 1} | options)


def _stopped_early():
    model = _xgboost(n_estimators=60, learning_rate=1.0, early_stopping_rounds=8)
    model.fit(TABLE[:300], GOOD[:300], eval_set=[(TABLE[300:], GOOD[300:])], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    return model


def _behind(step, last=None):
    return make_pipeline(step, last or LogisticRegression()).fit(TABLE, GOOD)


def _rare_flag(table):
    return table.assign(flag=(table["a"] == 5) & (table["b"] == -3) & (table["c"] == 4))


def _fit(model, method="exact", table=TABLE, **options):
    return building.fit(model, np.int64(1), table, method=method, **options)


SETTINGS_OUTSIDE_THE_TREES = {
    "missing=0": lambda: _xgboost(missing=0).fit(TABLE, GOOD),
    "sparse input": lambda: _behind(
        make_column_transformer(
            (OneHotEncoder(handle_unknown="ignore"), ["b"]), remainder="passthrough", sparse_threshold=1
        ),
        _xgboost(),
    ),
    "early stopping": _stopped_early,
    "dart": lambda: _xgboost(booster="dart", rate_drop=0.3, random_state=0).fit(TABLE, GOOD),
}


@pytest.mark.parametrize("name", SETTINGS_OUTSIDE_THE_TREES)
def test_a_setting_outside_the_trees_is_read_too(name):
    model = SETTINGS_OUTSIDE_THE_TREES[name]()
    got, true = (_fit(model, method).explain(ROWS).summary for method in ("exact", None))
    assert got["optimal"].all()
    assert got["cost"].tolist() == pytest.approx(true["cost"].tolist())


class Stricter(RandomForestClassifier):
    def predict_proba(self, X):
        return super().predict_proba(X) ** [0.5, 2]


UNREADABLE = {
    "PolynomialFeatures is not known to work column by column": lambda: _behind(PolynomialFeatures()),
    "PCA is not known": lambda: _behind(PCA()),
    "Normalizer is not known": lambda: _behind(Normalizer()),
    "FunctionTransformer is not known": lambda: _behind(FunctionTransformer(_rare_flag)),
    "is a AdaBoostClassifier": lambda: AdaBoostClassifier(n_estimators=5).fit(TABLE, GOOD),
    "is a Stricter": lambda: Stricter(5, random_state=0).fit(TABLE, GOOD),
    "one hidden layer": lambda: MLPClassifier(
        (6, 6), learning_rate_init=0.05, max_iter=20, random_state=0
    ).fit(TABLE, GOOD),
    "leaves are linear": lambda: lightgbm.LGBMClassifier(
        n_estimators=15, verbose=-1, n_jobs=1, linear_tree=True
    ).fit(TABLE, GOOD),
    "zero_as_missing": lambda: lightgbm.LGBMClassifier(
        n_estimators=15, verbose=-1, n_jobs=1, zero_as_missing=True
    ).fit(TABLE, GOOD),
    "is a function": lambda: lambda rows: _trees().predict_proba(rows),
}


@pytest.mark.parametrize("why", UNREADABLE)
def test_exact_refuses_what_it_cannot_read(why):
    with pytest.raises(wf.ModelError, match=f"cannot read the model, since .*{why}"):
        _fit(UNREADABLE[why]())


def test_catboost_that_combines_columns_is_refused():
    model = catboost.CatBoostClassifier(30, depth=4, thread_count=1, verbose=0, allow_writing_files=False)
    with pytest.raises(wf.ModelError, match="max_ctr_complexity=1"):
        _fit(
            model.set_params(max_ctr_complexity=3).fit(TABLE, GOOD, cat_features=["a", "b"]),
            categorical=["a", "b"],
        )


def test_a_misreading_is_caught_at_fit(monkeypatch):
    parse = libraries._xgboost
    monkeypatch.setattr(
        libraries, "_xgboost", lambda *given, **more: parse(*given, **more)._replace(missing=np.nan)
    )
    with pytest.raises(wf.ModelError, match="what was read"):
        _fit(SETTINGS_OUTSIDE_THE_TREES["missing=0"]())


@pytest.mark.parametrize(
    ("options", "method", "said"),
    [
        ({}, "exact", "the model was read"),
        ({"model": lambda rows: _trees().predict_proba(rows)}, "ciar", "since the model is a function."),
        ({"graph": [("a", "b")]}, "ciar", "their order matters"),
    ],
)
def test_auto_says_which_method_it_took_and_why(options, method, said, monkeypatch, capsys):
    monkeypatch.setattr(CIAR, "fit", lambda self, task: None)
    explainer = wf.Explainer(**{"model": _trees(), "target": 1, "rules": wf.Rules(immutable=[])} | options)
    assert explainer.fit(TABLE).method_.name == method
    printed = "".join(capsys.readouterr())
    assert f"Using the method '{method}'" in printed
    assert said in printed


def test_the_proof_is_in_the_advice_the_overview_and_the_report(tmp_path):
    result = _fit(_trees()).explain(ROWS, effort="fast")
    assert result.summary["lower_bound"].tolist() == result.summary["cost"].tolist()
    assert "No cheaper plan meets the rules." in str(result[0])
    assert "Each is proved to be the cheapest under the rules." in str(result)
    result.to_html(tmp_path / "report.html")
    assert "No cheaper plan meets the rules." in (tmp_path / "report.html").read_text("utf-8")


def test_a_search_that_proved_nothing_claims_nothing():
    table = TABLE + _RNG.random(TABLE.shape)
    result = _fit(_trees(), "search", table).explain(table[GOOD == 0][:5] - 2, effort="fast")
    assert result.summary["optimal"].tolist() == [False] * 5
    assert "cheaper plan" not in str(result[0])


def test_a_graph_under_exact_goes_to_the_search_loop():
    summary = _fit(_trees(), graph=building.linear(b={"a": 1})).explain(ROWS).summary
    same = _fit(_trees(), "search", graph=building.linear(b={"a": 1})).explain(ROWS).summary
    pd.testing.assert_frame_equal(summary, same)


def test_the_model_is_read_again_on_load_and_nothing_of_it_is_saved(tmp_path):
    explainer = _fit(_trees())
    expected = explainer.explain(ROWS).summary
    explainer.save(tmp_path / "exact.wf")
    _fit(_trees(), "search").save(tmp_path / "search.wf")
    assert abs((tmp_path / "exact.wf").stat().st_size - (tmp_path / "search.wf").stat().st_size) < 50
    for again in (wf.load(tmp_path / "exact.wf", _trees()), pickle.loads(pickle.dumps(explainer))):
        pd.testing.assert_frame_equal(again.explain(ROWS).summary, expected)
    with pytest.warns(wf.WayforwardWarning, match="cannot read this model"):
        hidden = wf.load(
            tmp_path / "exact.wf",
            type(
                "Wrapper",
                (),
                {
                    "classes_": _trees().classes_,
                    "predict": staticmethod(_trees().predict),
                    "predict_proba": staticmethod(_trees().predict_proba),
                },
            )(),
        )
    assert hidden.explain(ROWS).summary["status"].tolist() == expected["status"].tolist()


def test_plans_are_the_same_on_any_number_of_threads_and_alone(monkeypatch):
    explainer = _fit(_trees(), overshoot=0.5)
    expected = explainer.explain(TABLE).steps
    monkeypatch.setattr(engine, "thread_limit", lambda: 3)
    pd.testing.assert_frame_equal(explainer.explain(TABLE).steps, expected)
    last = expected["row"].iloc[-1]
    assert (
        explainer.explain(TABLE[last : last + 1]).steps["cost"].tolist()
        == expected.loc[expected["row"] == last, "cost"].tolist()
    )


def test_the_thread_limit_is_the_users(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert engine.thread_limit() == 1


def _run(code, **variables):
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=os.environ | variables
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_the_default_neither_trains_nor_imports_torch_for_a_model_that_is_read():
    _fit(_trees()).explain(ROWS)  # The other process then finds the compiled code cached.
    code = """
import sys, numpy as np, pandas as pd, wayforward as wf
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
table = pd.DataFrame(np.random.default_rng(0).integers(0, 9, (99, 2)), columns=["a", "b"])
model = LogisticRegression().fit(table, table.sum(axis=1) > 8)
result = wf.Explainer(model, target=True, verbose=False).fit(table).explain(table)
print(result.summary["optimal"].all(), "torch" in sys.modules)
"""
    assert _run(code) == ["True", "False"]


def test_compiled_code_runs_where_no_cache_can_be_written():
    code = """
import numba.core.caching as caching
caching.CacheImpl._locator_classes = []
from sklearn.tree import DecisionTreeRegressor
from wayforward.models.structure.libraries import parse
import numpy as np
cells = np.array([[0.0], [1.0]])
print(*parse(DecisionTreeRegressor().fit(cells, [3, 4]), cells).head(cells).ravel())
"""
    assert _run(code) == ["3.0", "4.0"]


@pytest.mark.parametrize(
    "step",
    [SimpleImputer(missing_values=0), OneHotEncoder(handle_unknown="ignore", sparse_output=False)],
    ids=["imputer", "encoder"],
)
def test_a_grid_too_fine_to_list_is_not_bisected_through_a_step_that_turns(step):
    table = pd.DataFrame({"x": np.tile([0, 50_000, 250_000, 400_000], 30), "y": np.tile([0, 0, 1], 40)})
    model = make_pipeline(step, DecisionTreeClassifier()).fit(table, 1 * table.eval("x == 50_000 or y == 1"))
    with pytest.raises(wf.ModelError, match="too many values to list"):
        _fit(model, table=table, increments={"x": 1}, actionable=["x"], categorical=[], special={})


@pytest.mark.parametrize("cut", [0.1, 0.3, 0.7])
def test_narrower_floats_than_in_training_get_no_false_proof(cut):
    table = pd.DataFrame({"x": np.tile([tenth / 10 for tenth in range(10) if tenth / 10 != cut], 30)})
    model = make_pipeline(StandardScaler(), DecisionTreeClassifier()).fit(table, 1 * (table["x"] > cut))
    got, true = (
        _fit(model, method, table).explain(table[:1].astype("float32")) for method in ("exact", None)
    )
    assert got.summary["cost"].tolist() == true.summary["cost"].tolist()


def test_a_model_that_was_trained_again_is_not_answered_for_by_its_old_reading():
    model = DecisionTreeClassifier().fit(TABLE, 1 * (TABLE["a"] >= 4))
    explainer = _fit(model)
    model.fit(TABLE, 1 * (TABLE["a"] >= 1))
    with pytest.warns(wf.WayforwardWarning, match="has changed since it was read"):
        assert explainer.explain(building.row(a=-2, b=0, c=0)).steps["after"].tolist() == [1]


def test_a_row_at_a_level_that_no_plan_leads_to_is_proved_too():
    table = (TABLE * 1000).assign(home=np.resize(["own", "rent", "unknown"], len(TABLE)))
    encode = make_column_transformer((OneHotEncoder(), ["home"]), remainder=StandardScaler())
    explainer = _fit(make_pipeline(encode, LogisticRegression()).fit(table, GOOD), table=table)
    assert explainer.explain(table[GOOD == 0][:30]).summary["optimal"].all()
