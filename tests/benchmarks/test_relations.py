from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from benchmarks import control, relations
from benchmarks.relation_metrics import Relation
from benchmarks.relation_tasks import Task, parabola, splits


@pytest.fixture
def task():
    a, noise = np.random.default_rng(0).normal(size=(2, 300))
    X = pd.DataFrame({"a": a, "b": a + 0.3 * noise}, index=range(1000, 1300))
    return Task(X, (X["a"] > 0).astype(int), 8, (Relation("a", "b"),))


def finds_nothing(model, train, rows, target, rules, seed):
    return relations.Attempt(rows.iloc[:0], 3.0, 1.0)


def changes_nothing(model, train, rows, target, rules, seed):
    return relations.Attempt(rows, 3.0, 1.0)


def test_the_control_stops_just_past_the_boundary():
    train = pd.DataFrame({"a": [2, -2, 1, -1, 0], "b": [2, -2, -1, 1, 0]})  # Variances 2.5, covariance 1.5.
    model = torch.nn.Linear(2, 2)
    model.load_state_dict({"weight": torch.tensor([[0, 0], [1, 0]]), "bias": torch.tensor([0, -1])})
    a, b = control.flip(model, pd.DataFrame({"a": [0], "b": [0]}), 1, train).iloc[0]
    assert 1 < a < 1 + control.STEP * 2.5**0.5
    assert b == pytest.approx(0.6 * a)


def test_the_control_holds_a_feature_that_would_fall():
    covariance, gradient = np.array([[1, 0.6], [0.6, 1]]), np.array([[1.0, 0], [-1, 0], [0, -1]])
    steps = control.direction(gradient, covariance, np.array([False, True]))
    assert steps == pytest.approx(np.array([[1, 0.6], [-0.8, 0], [0, 0]]))


def test_splits_are_8_to_1_to_1_or_folds_that_test_every_row(task):
    ((train, test),) = splits(task, 0)
    assert (len(train), len(test), len({*train, *test})) == (240, 30, 270)
    assert sorted(row for _, test in splits(replace(task, folds=5), 0) for row in test) == list(range(300))


def test_the_protocol_flips_both_classes(task):
    record = relations.flip_both_classes(task, relations.by_control, 0)
    assert (record["valid %"], record["relations kept %"], record["broken"]) == (100, 100, 0)
    assert record["Mahalanobis"] == pytest.approx(0.8, abs=0.25)  # The mean of |a|, for a standard normal.


@pytest.mark.parametrize("method", [finds_nothing, changes_nothing])
def test_a_row_that_stays_is_neither_valid_nor_kept(task, method):
    record = relations.flip_both_classes(task, method, 0)
    assert [record[key] for key in ("valid %", "relations kept %", "fit s", "rows / s")] == [0, 0, 3, 15]


def test_plans_for_trees_are_checked_against_the_trees(task):
    record = relations.with_trees(task, changes_nothing, 0)
    ((_, test),) = splits(task, 0)
    assert (record["found %"], record["broken"]) == (100, (task.y.iloc[test] == 0).sum())
    assert relations.with_trees(task, finds_nothing, 0)["found %"] == 0


def test_covariance_cannot_see_the_parabola():
    task = parabola()
    assert task.X["x"].corr(task.X["y"]) == pytest.approx(0, abs=0.02)
    record = relations.quality(task, task.X.assign(y=task.X["y"] + 1), np.ones(len(task.X), dtype=bool))
    assert (record["off curve before"], record["off curve"]) == pytest.approx((0.08, 1), abs=0.005)


def test_the_report_has_a_table_for_each_set_of_measures():
    runs = [{"data": "toy", "method": "control", "valid %": share} for share in (98.0, 100.0)]
    first, second = relations.report([*runs, {"data": "x", "method": "y", "broken": 0}]).split("\n\n")
    assert first.endswith("| toy | control | 99.00 (98.00–100.00) |")
    assert second.endswith("| x | y | 0 |")
