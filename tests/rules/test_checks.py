"""The verifier and what-if run the same checks."""

import numpy as np
import pytest

from tests.support.methods import Untrained
from tests.support.problems import random_problem
from wayforward.rules.limits import Ends
from wayforward.tables.table import Table


@pytest.mark.parametrize("seed", range(12))
def test_a_row_is_kept_exactly_where_no_clause_is_broken(seed):
    problem, rng = random_problem(seed, with_graph=False, related=seed % 2), np.random.default_rng(seed)
    limits = problem.fit(Untrained())._fitted.world.limits
    origin = Table(limits.schema, problem.train).values
    values = np.where(rng.random(origin.shape) < 0.3, rng.permutation(origin), origin)
    n_actions = (values != origin).sum(axis=1)
    broken = np.zeros(len(origin), dtype=bool)
    for rule, at, clause, rows in limits.breaches(Ends(origin, values, n_actions=n_actions)):
        assert rule.sentence(limits, at, clause).endswith(".")
        broken |= rows
    assert broken.any() and not broken.all()
    assert limits.kept(origin, values, n_actions=n_actions).tolist() == (~broken).tolist()
