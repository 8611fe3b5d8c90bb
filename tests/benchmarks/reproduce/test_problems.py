import numpy as np
import pytest
import torch

from benchmarks.reproduce import adult, problems


def test_both_forms_of_the_classifier_are_one_function():
    problem = problems.load("toy", 0, 400)
    with torch.no_grad():
        expected = problem.module(torch.tensor(problem.test.to_numpy(np.float32))).softmax(dim=1).numpy()
    assert problem.estimator.predict_proba(problem.test) == pytest.approx(expected, abs=1e-4)


def test_no_seed_tests_on_a_row_that_any_seed_trains_or_validates_on():
    task = problems.source("toy", 400).task
    tested = {row for seed in range(3) for row in problems.split("toy", task, seed, validation=False)[1]}
    seen = {
        row
        for seed in range(3)
        for part in problems.split("toy", task, seed, validation=True)
        for row in part
    }
    assert (len(tested), len(seen), len(tested | seen)) == (40, 360, 400)


def test_adult_has_fastars_features_less_capital_gain_and_tests_on_no_tuning_row(dataset):
    dataset("adult")
    task = problems.source("adult").task
    assert task.X.shape == (45_222, 12)
    assert "capital_gain" not in task.X
    _, test = problems.split("adult", task, 0, validation=False)
    assert len(test) > 4400
    assert not set(test) & set(adult.TUNED_ON)
