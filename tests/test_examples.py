"""Each worked case runs as it is written, and is held against enumeration."""

import re

import pytest

from benchmarks.worked_cases import CASES, bare_result, measure, run_example


@pytest.mark.parametrize("name", CASES)
def test_a_worked_case_prints_sound_and_nearly_cheapest_plans(name, dataset):
    dataset(name.split("_")[0])  # Skips where the table cannot be had.
    example = run_example(name)
    assert "To turn the answer into a yes" in example["printed"]
    assert re.search("This is not enough|but it is not safe enough", example["printed"])
    assert measure(name, example, example["result"], most_rows=50)["broken"] == 0
    figures = measure(name, example, bare_result(example, "search"), most_rows=50)
    assert figures["broken"] == 0
    assert figures["of the rest, found %"] >= 98
    assert figures["cost / optimum"] <= 1.1


def test_a_trials_figure_corrects_the_treated_cohort():
    before, after = re.findall(r"(\d+) plans stop the drug", run_example("treated_cohort")["printed"])
    assert int(before) > int(after) == 0
