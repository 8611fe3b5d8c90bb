"""Holding a whole result against the reference."""

import pandas as pd
import pytest

from tests.support.building import actions_of
from tests.support.reference import Reference


def references(problem, request=None):
    return [Reference(problem, cells, request) for cells in problem.rows.to_dict("records")]


def assert_plans_are_sound(problem, result, request=None):
    """Every plan is legal, has the right effects, cost and scores, and leaves the other cells alone."""
    summary, ends = result.summary[result.found], result.counterfactuals
    assert summary["score_after"].tolist() == pytest.approx(problem.model(ends).tolist())
    assert (problem.model(ends) >= problem.cutoff).all()
    starts = problem.rows.to_dict("records")
    for position, end in zip(result.found.nonzero()[0], ends.to_dict("records"), strict=True):
        reference = Reference(problem, starts[position], request)
        actions = [(name, reference.number(name, value)) for name, value in actions_of(result, position)]
        walk = reference.follow(actions)
        assert reference.read(end) == pytest.approx(walk.values, abs=1e-9)
        assert accepts(problem, [walk.unstopped]).all()
        assert result.summary["cost"].iloc[position] == pytest.approx(walk.cost)
        assert result.summary["n_actions"].iloc[position] == len(actions)
        for name, cell in starts[position].items():
            if walk.values[name] == reference.origin[name]:
                assert end[name] == cell or (pd.isna(end[name]) and pd.isna(cell))


def accepts(problem, walks):
    cells = {
        name: [one.values[walk.values[name] or 0] if one.has_levels else walk.values[name] for walk in walks]
        for name, one in problem.variables.items()
    }
    # The model reads an unknown level as the first one, and an unknown number as 0.
    return problem.model(pd.DataFrame(cells)) >= problem.cutoff


def cheapest_cost(problem, reference):
    """By brute force; None if no plan exists."""
    if accepts(problem, [reference.start()]).all():
        return 0
    walks = list(reference.every_end())
    accepted = accepts(problem, walks) & accepts(problem, [walk.unstopped for walk in walks])
    return min((walk.cost for walk, yes in zip(walks, accepted, strict=True) if yes), default=None)
