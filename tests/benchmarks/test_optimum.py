from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from benchmarks.checker import check
from benchmarks.optimum import has_plan, optimum

OPEN = {
    "age": range(30, 34),
    "education_num": range(9, 12),
    "hours_per_week": range(38, 42),
    "workclass": ["private", "public"],
    "occupation": ["clerk", "manager", "trader"],
}
FIXED = {"marital_status": "single", "relationship": "alone", "race": "a", "native_country": "here"}


def every_row(**wider):
    values = OPEN | {"sex": ["f", "m"]} | wider
    return pd.DataFrame(product(*values.values()), columns=list(values)).assign(**FIXED)


TRAIN = every_row()


class Scattered:
    """Accepts a few rows in no pattern, so that nothing short of enumeration finds the cheapest."""

    def __init__(self):
        self.accepted = np.random.default_rng(0).random((4, 3, 6, 2, 3, 2)) < 0.02
        self.accepted[3, 2] = False  # A dead end for the oldest and best educated...
        self.accepted[3, 2, 4] = True  # ...except at 42 hours, which is beyond the training range.
        self.calls = 0

    def predict(self, rows):
        self.calls += 1
        numbers = [rows[name] - OPEN[name][0] for name in ("age", "education_num", "hours_per_week")]
        occupation = rows["occupation"].map(OPEN["occupation"].index)
        at = [*numbers, rows["workclass"] == "public", occupation, rows["sex"] == "m"]
        return np.where(self.accepted[tuple(np.asarray(part, dtype=int) for part in at)], ">50K", "<=50K")


@pytest.fixture(scope="module")
def rows():
    rejected = TRAIN[Scattered().predict(TRAIN) != ">50K"].sample(24, random_state=0)
    dead_end = rejected.head(1).assign(age=33, education_num=11)
    beyond_training = dead_end.assign(hours_per_week=43)
    return pd.concat([rejected, dead_end, beyond_training], ignore_index=True)


@pytest.fixture(scope="module")
def naive(rows):
    """Offer every row there is to the checker, and keep the cheapest that it passes."""
    candidates = every_row(hours_per_week=range(38, 44))
    plans = pd.concat([candidates] * len(rows)).set_axis(rows.index.repeat(len(candidates)))
    verdict = check(rows, plans, Scattered(), TRAIN)
    costs = verdict.cost.mask(verdict.faults.any(axis=1), np.inf).groupby(level=0).min()
    assert 3 < np.isfinite(costs).sum() < len(rows)
    return costs


def test_the_optimum_is_that_of_naive_enumeration(rows, naive, tmp_path):
    found = optimum("tiny", Scattered(), rows, TRAIN, cache=tmp_path)
    pd.testing.assert_series_equal(found, naive, check_names=False)


def test_a_plan_exists_where_naive_enumeration_finds_one(rows, naive, tmp_path):
    found = has_plan("tiny", Scattered(), rows, TRAIN, cache=tmp_path)
    pd.testing.assert_series_equal(found, np.isfinite(naive), check_names=False)


@pytest.mark.parametrize("solve", [optimum, has_plan])
def test_encoding_each_value_once_gives_a_pipelines_own_answers(solve, rows, tmp_path):
    numbers = list(TRAIN.select_dtypes("number"))
    encoder = make_column_transformer(
        (StandardScaler(), numbers), remainder=OneHotEncoder(sparse_output=False)
    )
    model = make_pipeline(encoder, DecisionTreeClassifier(random_state=0)).fit(
        TRAIN, Scattered().predict(TRAIN)
    )
    quick = solve("whole", model, rows.tail(8), TRAIN, cache=tmp_path)
    plain = solve("opaque", SimpleNamespace(predict=model.predict), rows.tail(8), TRAIN, cache=tmp_path)
    assert plain.nunique() > 1
    pd.testing.assert_series_equal(quick, plain)


@pytest.mark.parametrize("solve", [optimum, has_plan])
def test_answers_are_cached_by_row_model_and_version(solve, rows, tmp_path, monkeypatch):
    def calls(name, *, retrained=False):
        model = Scattered()
        model.accepted[0, 0, 0] ^= retrained
        answers = solve(name, model, rows.tail(4)[::-1], TRAIN, cache=tmp_path)
        pd.testing.assert_series_equal(answers, first[::-1])
        return model.calls

    first = solve("tiny", Scattered(), rows.tail(4), TRAIN, cache=tmp_path)
    assert calls("tiny") == 1  # The one that recognises the model.
    assert calls("tiny", retrained=True) > 1
    assert calls("other") > 1
    monkeypatch.setattr(sklearn, "__version__", "0.0")
    assert calls("tiny") > 1
