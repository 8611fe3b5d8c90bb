import numpy as np
import pytest

import wayforward as wf
from tests.support.building import Spy, actions_of, fit, row, statuses, uniform_table
from tests.support.checking import assert_plans_are_sound, cheapest_cost, references
from tests.support.methods import METHODS, Untrained, Wild
from tests.support.problems import random_problem

pytestmark = pytest.mark.filterwarnings("ignore:Relations learned from")
WIDE = uniform_table("abc", 20)
ORIGIN = row(a=0, b=0, c=0)


@pytest.mark.parametrize("seed", range(740, 746))
def test_on_small_problems_it_finds_the_optimum_or_proves_that_there_is_none(seed):
    problem = random_problem(seed)
    result = problem.fit(Wild()).explain(problem.rows, effort="thorough")
    assert_plans_are_sound(problem, result)
    for reference, (status, cost) in zip(
        references(problem), result.summary[["status", "cost"]].to_numpy(), strict=True
    ):
        if status != "accepted":
            best = cheapest_cost(problem, reference)
            assert (status, cost) == (
                ("impossible", pytest.approx(np.nan, nan_ok=True))
                if best is None
                else ("found", pytest.approx(best))
            )


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_a_proof_is_made_up_to_the_limit(method):
    spy = Spy(lambda frame: frame.sum(axis=1))
    explainer = fit(spy, 61, WIDE, method=method)
    assert statuses(explainer.explain(ORIGIN)) == ["not_found"]
    assert statuses(explainer.explain(ORIGIN, effort="thorough", proof_limit=21**3 - 2)) == ["not_found"]
    spy.take_rows()
    result = explainer.explain(ORIGIN, effort="thorough", proof_limit=21**3 - 1)
    seen = spy.take_rows()
    assert statuses(result) == ["impossible"]
    assert (len(seen), len(seen.drop_duplicates())) == (result.summary["queries"].item(), 21**3)


def test_a_proof_finds_a_needle():
    explainer = fit(lambda frame: 1.0 * (frame == [7, 13, 2]).all(axis=1), 1, WIDE, method=Untrained())
    assert statuses(explainer.explain(ORIGIN)) == ["not_found"]
    assert actions_of(explainer.explain(ORIGIN, effort="thorough")) == [("a", 7), ("b", 13), ("c", 2)]


@pytest.mark.parametrize("limit", [-1, 1e6, None])
def test_the_limit_is_a_whole_number(limit):
    with pytest.raises(wf.WayforwardError, match="proof_limit is a whole number"):
        fit(lambda frame: frame["a"], 5).explain(ORIGIN, effort="thorough", proof_limit=limit)


@pytest.mark.filterwarnings("ignore:The model raised")
def test_questions_that_were_skipped_prove_nothing():
    def model(frame):
        needle = (frame == [19, 7, 13]).all(axis=1)
        if ((frame.sum(axis=1) > 35) & ~needle).any():
            raise ValueError("Out of range.")
        return 1.0 * needle

    table = WIDE[WIDE.sum(axis=1) <= 35]
    result = fit(model, 1, table, method=Untrained()).explain(ORIGIN, effort="thorough", proof_limit=10**400)
    assert statuses(result) in (["found"], ["not_found"])
