"""What a user can do about `implies`, which none of the other tools can state."""

import pandas as pd

from benchmarks.bench.peers.problem import Problem, Solver
from benchmarks.checker import check


def retried(problem: Problem, solve: Solver, rows: pd.DataFrame, ends: pd.DataFrame) -> pd.DataFrame:
    """Where the rule is broken, ask again with `then` one higher, and with `when` frozen. Keep the better."""
    terms = problem.terms
    ((when, then),) = terms.implies
    broken = rows.loc[ends.index[terms.unmet(rows.loc[ends.index], ends)]]
    if broken.empty:
        return ends
    offers = [solve(broken, [*terms.immutable, when])]
    if len(can_rise := broken[broken[then] < problem.limits.loc[then, "high"]]):
        offers.append(solve(can_rise.assign(**{then: can_rise[then] + 1}), terms.immutable))
    offered = pd.concat(offers)
    verdict = check(rows, offered, problem.model, problem.train, terms)
    faulty = verdict.faults.drop(columns="dtype").any(axis=1)
    ranked = offered.iloc[verdict.cost.mask(faulty, float("inf")).to_numpy().argsort(kind="stable")]
    return pd.concat([ends.drop(broken.index), ranked[~ranked.index.duplicated()]])
