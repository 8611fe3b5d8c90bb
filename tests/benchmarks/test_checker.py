import numpy as np
import pandas as pd
import pytest

from benchmarks.checker import check

ROW = {
    "age": 30,
    "education_num": 10,
    "hours_per_week": 40,
    "workclass": "public",
    "occupation": "clerk",
    "marital_status": "single",
    "relationship": "alone",
    "race": "a",
    "sex": "f",
    "native_country": "here",
}
# Standard deviations: age 20, education 4, hours 25.
TRAIN = pd.DataFrame(
    [
        ROW | {"age": 20, "education_num": 6, "hours_per_week": 10},
        {
            "age": 60,
            "education_num": 14,
            "hours_per_week": 60,
            "workclass": "private",
            "occupation": "manager",
            "marital_status": "married",
            "relationship": "spouse",
            "race": "b",
            "sex": "m",
            "native_country": "there",
        },
    ]
)


class RejectsClerks:
    def predict(self, rows):
        if not np.isfinite(rows[["age", "education_num", "hours_per_week"]].to_numpy(float)).all():
            raise ValueError("Input contains NaN.")
        return np.where(rows["occupation"] == "clerk", "<=50K", ">50K")


def target_model(changes, start=None):
    row = ROW | (start or {})
    plan = row | {"occupation": "manager"} | changes
    return check(pd.DataFrame([row]), pd.DataFrame([plan]), RejectsClerks(), TRAIN)


def faults(verdict):
    return set(verdict.faults.columns[verdict.faults.any()])


@pytest.mark.parametrize(
    ("changes", "cost"),
    [
        ({}, 1),
        ({"workclass": "private"}, 2),
        ({"age": 60, "hours_per_week": 10}, 1 + 30 / 20 + 30 / 25),
        ({"age": 31, "education_num": 14}, 1 + 1 / 20 + 4 / 4),
    ],
)
def test_a_good_plan_passes_and_is_priced(changes, cost):
    verdict = target_model(changes)
    assert verdict.n_broken == 0
    assert verdict.cost.item() == pytest.approx(cost)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"occupation": "clerk"}, {"rejected"}),
        *(
            ({name: TRAIN.loc[1, name]}, {"immutable"})
            for name in ["race", "sex", "native_country", "marital_status", "relationship"]
        ),
        ({"age": 29}, {"one_way"}),
        ({"education_num": 9}, {"one_way"}),
        ({"education_num": 11}, {"implies"}),
        ({"age": 61}, {"range"}),
        ({"hours_per_week": 9}, {"range"}),
        ({"workclass": "pirate"}, {"level"}),
        ({"hours_per_week": 45.0}, {"dtype"}),
        ({"hours_per_week": 45.5}, {"whole", "dtype"}),
        ({"hours_per_week": np.nan}, {"rejected", "whole", "dtype"}),
        ({"hours_per_week": "many"}, {"rejected", "whole", "dtype"}),
    ],
)
def test_a_broken_plan_is_counted_once_and_its_faults_are_named(changes, expected):
    verdict = target_model(changes)
    assert faults(verdict) == expected
    assert verdict.n_broken == 1


@pytest.mark.parametrize(("hours", "expected"), [(80, set()), (70, set()), (81, {"range"})])
def test_the_range_widens_to_the_rows_own_value(hours, expected):
    assert faults(target_model({"hours_per_week": hours}, start={"hours_per_week": 80})) == expected


def test_an_unseen_level_may_stay():
    assert target_model({}, start={"native_country": "elsewhere"}).n_broken == 0


def test_plans_are_matched_to_rows_by_index():
    rows = pd.DataFrame([ROW | {"age": age} for age in (30, 40, 50)], index=[7, 3, 5])
    plans = rows.loc[[5, 7]].assign(age=45, occupation="manager")
    verdict = check(rows, plans, RejectsClerks(), TRAIN)
    assert verdict.faults["one_way"].to_dict() == {5: True, 7: False}
    assert verdict.cost[7] == pytest.approx(1 + 15 / 20)


def test_no_plans_means_no_faults():
    verdict = check(TRAIN, TRAIN.iloc[:0], RejectsClerks(), TRAIN)
    assert (verdict.n_broken, len(verdict.cost)) == (0, 0)


@pytest.mark.parametrize(
    ("rows", "plans", "message"),
    [
        (TRAIN, TRAIN.drop(columns="sex"), "columns"),
        (TRAIN, TRAIN.set_axis([0, 9]), "index"),
        (TRAIN.set_axis([0, 0]), TRAIN.head(1), "index"),
    ],
)
def test_plans_that_cannot_be_matched_are_refused(rows, plans, message):
    with pytest.raises(ValueError, match=message):
        check(rows, plans, RejectsClerks(), TRAIN)
