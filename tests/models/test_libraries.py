"""The habits of each library that would otherwise give wrong answers or none."""

import pickle
import subprocess
import sys

import catboost
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import skl2onnx
import xgboost
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import wayforward as wf
from tests.models import zoo
from tests.models.zoo import GOOD, PLAIN, ROWS, TABLE, case, fit
from tests.support.building import assert_same_results, end_of, row, statuses
from tests.support.methods import METHODS, Untrained

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

NUMERIC = TABLE[["net income", "debts"]]
ARRAY = NUMERIC.to_numpy()


def explain(model, target, rows=ROWS, table=TABLE):
    return fit(model, target, table, immutable=["age"] if "age" in table else []).explain(rows)


def scores(model, target, rows=ROWS, table=TABLE):
    explainer = fit(model, target, table, method=Untrained(), immutable=[])
    return explainer.explain(rows, effort="fast").summary["score_before"].to_numpy()


ON_ARRAYS = {
    "scikit-learn": lambda table: LogisticRegression().fit(table, GOOD),
    "xgboost": lambda table: zoo.xgb(table=table),
    "lightgbm": lambda table: zoo.lgb(labels=GOOD, table=table),
    "catboost": lambda table: zoo.cat(labels=GOOD, table=table, levels=()),
}


@pytest.mark.parametrize("name", ON_ARRAYS)
@pytest.mark.parametrize("trained_on", [ARRAY, pd.DataFrame(ARRAY)], ids=["array", "integer names"])
def test_a_model_without_column_names_takes_them_by_position_and_does_not_warn(name, trained_on):
    model = ON_ARRAYS[name](trained_on)
    expected = model.predict_proba(trained_on)[:5, 1]
    for table in (NUMERIC, pd.DataFrame(ARRAY)):
        assert scores(model, 1, table.head(), table) == pytest.approx(expected)
    with pytest.raises(wf.ModelError, match=r"takes 2 columns, but the training table has 3.*--label"):
        fit(model, 1, NUMERIC.assign(label=GOOD), immutable=[])


@pytest.mark.parametrize(
    "kind", [xgboost.XGBClassifier, lightgbm.LGBMClassifier, catboost.CatBoostClassifier]
)
def test_an_unfitted_booster(kind):
    with pytest.raises(wf.ModelError, match="not fitted"):
        explain(kind(), 1)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_an_svc_is_judged_by_predict_and_not_by_its_probabilities():
    table = pd.DataFrame({"a": np.arange(100)})
    labels = table["a"] + np.random.default_rng(0).normal(0, 25, 100) > 75
    model = SVC(probability=True, random_state=0).fit(table, labels)
    least = np.argmax(model.predict(table))
    assert least != np.argmax(model.predict_proba(table)[:, 1] > 0.5)
    assert end_of(explain(model, True, row(a=0), table)) == {"a": least}


def test_a_model_of_several_labels_is_refused():
    model = DecisionTreeClassifier().fit(NUMERIC, np.column_stack([GOOD, zoo.GRADES]))
    with pytest.raises(wf.ModelError, match="several labels at once"):
        explain(model, 1, NUMERIC, NUMERIC)


def test_a_value_at_a_split_is_judged_as_the_tree_routes_it():
    table = pd.DataFrame({"a": [0.0, 0.2, 0.4, 0.6]})
    model = DecisionTreeClassifier().fit(table, [0, 1, 1, 1])
    result = fit(model, 1, table, increments={"a": 0.1}).explain(row(a=0.0))
    # As a float64, 0.1 is below the threshold; as the float32 that the tree reads, it is the threshold.
    assert (end_of(result), model.predict(row(a=0.1)).item()) == ({"a": 0.2}, 0)


def with_a_boat():
    rows = ROWS.head(2).astype({"home": object})
    rows.iloc[0, 1] = "boat"
    return rows.astype({"home": "category"})


def test_lightgbm_scores_an_unseen_level_as_missing_and_the_plan_keeps_it():
    model, rows = case("lightgbm").model, with_a_boat()
    result = explain(model, "approve", rows)
    assert result.summary["score_before"].tolist() == pytest.approx(model.predict_proba(rows)[:, 0])
    assert result.counterfactuals["home"].iloc[0] == "boat"
    assert model.predict(result.counterfactuals).tolist() == ["approve", "approve"]


def test_xgboost_refuses_only_the_row_with_an_unseen_level():
    result = explain(case("xgboost").model, 1, with_a_boat())
    assert statuses(result) == ["invalid_input", "found"]
    assert "no level 'boat'" in result.summary["reason"].iloc[0]


def test_xgboost_is_not_shown_a_level_that_is_only_listed():
    model, table = case("xgboost").model, TABLE.assign(home=TABLE["home"].cat.add_categories("boat"))
    assert scores(model, 1, table.head(), table) == pytest.approx(model.predict_proba(TABLE.head())[:, 1])


def test_xgboost_that_reads_codes_gets_the_training_list():
    codes = TABLE.assign(home=TABLE["home"].cat.codes).to_numpy()
    data = xgboost.DMatrix(codes, GOOD, feature_names=list(TABLE), feature_types=["q", "c", "q", "q"])
    booster = xgboost.train({"objective": "binary:logistic", "nthread": 1}, data, 5)
    at = int(np.argmax((TABLE["home"] == "own") & (TABLE["net income"] == 8)))
    alone = PLAIN.iloc[[at]].astype({"home": "category"})
    assert scores(booster, 1, alone) == pytest.approx(booster.predict(data)[[at]])
    with pytest.raises(wf.ModelError, match=r"'home' by category codes.*Parquet"):
        explain(booster, 1, table=PLAIN)


def test_xgboost_levels_outside_ascii():
    table = TABLE.assign(home=TABLE["home"].cat.rename_categories(["loué", "propriété", "gratuit"]))
    model = zoo.xgb(table=table)
    assert scores(model, 1, table.head(9), table) == pytest.approx(model.predict_proba(table)[:9, 1])


def test_a_raw_margin_is_shown_as_a_probability():
    booster = case("xgboost native logitraw").model
    expected = 1 / (1 + np.exp(-booster.predict(zoo.matrix(ROWS))))
    assert scores(booster, wf.AtLeast(0.8, of=1)) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("make", [zoo.xgb, zoo.lgb])
def test_integer_and_missing_levels_read_as_plain_columns(make):
    typed = TABLE.assign(debts=pd.Categorical(TABLE["debts"], [4, 3, 2, 1, 0]))
    typed.loc[::7, ["home", "debts"]] = np.nan
    model = make(labels=GOOD, table=typed)
    read = typed.astype({"home": object, "debts": float})
    assert scores(model, 1, read.head(15), read) == pytest.approx(model.predict_proba(typed)[:15, 1])


def test_lightgbm_with_an_ordered_categorical_and_nullable_numbers():
    typed = TABLE.assign(home=TABLE["home"].cat.as_ordered())
    model, read = zoo.lgb(labels=GOOD, table=typed), PLAIN.convert_dtypes()
    assert scores(model, 1, read.head(15), read) == pytest.approx(model.predict_proba(typed)[:15, 1])


def lightgbm_on_codes(before, after):
    """`grade` is an ordered categorical of 1, 2 and 3, between two plain columns."""
    typed = pd.DataFrame(
        {"before": before, "grade": pd.Categorical(zoo.GRADES + 1, ordered=True), "after": after}
    )
    return zoo.lgb(labels=(GOOD + before + after) % 2, table=typed), typed, typed.astype({"grade": int})


@pytest.mark.parametrize("neighbour", [[1, 2, 3], [0, 1, 2], [1, 2], [5, 6]], ids=str)
def test_lightgbm_gives_a_category_list_to_the_column_that_it_belongs_to(neighbour):
    model, typed, read = lightgbm_on_codes(*np.random.default_rng(0).choice(neighbour, (2, len(GOOD))))
    assert scores(model, 1, read.head(30), read) == pytest.approx(model.predict_proba(typed)[:30, 1])


def test_lightgbm_is_refused_where_the_table_does_not_show_whose_list_it_is():
    model, _, read = lightgbm_on_codes(*np.random.default_rng(0).choice([0, 1, 2], (2, len(GOOD))))
    with pytest.raises(wf.ModelError, match=r"does not say which of .*'grade'.*Parquet"):
        scores(model, 1, read, read.clip(1, 2))


@pytest.mark.parametrize("make", [zoo.xgb, zoo.lgb])
def test_a_wrapped_booster_gets_its_own_categories_too(make):
    model = GridSearchCV(make(labels=GOOD), {}, cv=2).fit(TABLE, GOOD)
    read = PLAIN[PLAIN.columns[::-1]]
    assert scores(model, 1, read.head(15), read) == pytest.approx(model.predict_proba(TABLE)[:15, 1])


@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "lightgbm native", "catboost"])
def test_an_explainer_of_a_booster_with_categories_can_be_pickled(name):
    explainer = fit(case(name).model, case(name).target, TABLE, immutable=["age"])
    assert_same_results(pickle.loads(pickle.dumps(explainer)).explain(ROWS), explainer.explain(ROWS))


def test_lightgbm_that_was_trained_on_codes_is_not_given_text():
    model = zoo.lgb(table=TABLE.assign(home=TABLE["home"].cat.codes))
    with pytest.raises(
        wf.ModelError, match="trained with 0 categorical columns, but the training table has 1"
    ):
        explain(model, "approve")


def test_catboost_refuses_only_the_row_with_a_missing_level():
    model = zoo.cat(levels=["home", "debts"])
    rows = ROWS.head(2).assign(debts=[np.nan, 3])
    result = fit(model, "approve", TABLE.astype({"debts": float}), immutable=["age"]).explain(rows)
    assert statuses(result) == ["invalid_input", "found"]
    assert "no missing value in its categorical column 'debts'" in result.summary["reason"].iloc[0]


def test_catboosts_own_threshold_decides():
    model = zoo.cat(labels=GOOD == 1)
    usual = explain(model, True).summary
    model.set_probability_threshold(0.9)
    strict = explain(model, True).summary
    assert usual["score_after"].min() < 0.9 < strict["score_after"].min()
    assert strict["status"].eq("found").all()


@pytest.mark.parametrize("precision", [np.float32, np.float64])
@pytest.mark.parametrize("batch", [None, 1])
def test_onnx_with_one_matrix_input(precision, batch):
    model = LogisticRegression().fit(ARRAY, GOOD)
    graph = skl2onnx.to_onnx(model, ARRAY[:1].astype(precision), options={"zipmap": False})
    if batch:
        graph.graph.input[0].type.tensor_type.shape.dim[0].dim_value = batch
    session = zoo.session_of(graph.SerializeToString())
    expected = model.predict_proba(ARRAY)[:5, 1]
    assert scores(session, 1, NUMERIC.head(), NUMERIC) == pytest.approx(expected, abs=1e-5)
    with pytest.raises(wf.ModelError, match="InferenceSession"):
        explain(graph, 1)


@pytest.mark.parametrize(
    ("table", "model"),
    [
        (ARRAY, lambda rows: rows[:, 0] - rows[:, 1]),
        (ARRAY, lambda rows: rows.iloc[:, 0] - rows.iloc[:, 1]),
        (pl.from_pandas(NUMERIC), lambda rows: rows.select(pl.col("net income") - pl.col("debts"))),
        (pl.from_pandas(NUMERIC), lambda rows: rows.iloc[:, 0] - rows.iloc[:, 1]),
    ],
    ids=["array", "array, then pandas", "polars", "polars, then pandas"],
)
def test_a_function_gets_the_kind_of_table_that_it_takes_also_after_a_reload(table, model, tmp_path):
    explainer = fit(model, wf.AtLeast(12), table, method=METHODS[0], immutable=[])
    explainer.save(tmp_path / "saved.wf")
    for each in (explainer, wf.load(tmp_path / "saved.wf", model)):
        summary = each.explain(table[:8]).summary
        assert list(summary["score_before"]) == list(ARRAY[:8, 0] - ARRAY[:8, 1])
        assert set(summary["status"]) == {"found", "accepted"}


def test_an_estimator_fitted_on_named_columns_takes_an_array():
    model = LogisticRegression().fit(NUMERIC, GOOD)
    summary = fit(model, 1, ARRAY, immutable=[]).explain(ARRAY[:5]).summary
    assert list(summary["score_before"]) == pytest.approx(model.predict_proba(NUMERIC)[:5, 1])


def test_a_functions_class_columns_are_read_by_name():
    given = case("function of a frame")

    def shuffling(rows):
        return given.model(rows).iloc[:, :: 1 if len(rows) == len(TABLE) else -1]

    assert_same_results(explain(shuffling, "yes"), explain(given.model, "yes"))
    with pytest.raises(wf.ModelError, match=r"of= \(--of\): one of 'no', 'yes'"):
        explain(given.model, 0.5)


def test_no_library_is_imported_for_a_model_that_is_not_its_own():
    code = """
import sys
from wayforward.models import files
from wayforward.models.adapters.choice import adapt
from wayforward.tables.schema import Schema
adapt(files.load_model("math:sqrt", allow_pickle=False), Schema(columns=(), features=()))
print(sorted({"xgboost", "lightgbm", "catboost", "torch", "onnxruntime", "skops"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
