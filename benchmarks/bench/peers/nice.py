"""NICE, which takes no rules."""

import numpy as np
import pandas as pd
from nice import NICE

from benchmarks.bench.peers.problem import Problem, Solver


def prepare(problem: Problem, seed: int, method: str) -> Solver:
    """It draws nothing at random."""
    nice = NICE(
        problem.score_coded,
        problem.coded(problem.train),
        cat_feat=[problem.train.columns.get_loc(name) for name in problem.levels],
        y_train=np.searchsorted(problem.model.classes_, problem.labels),
        optimization=method,
        num_normalization="std",
    )

    def solve(rows: pd.DataFrame, frozen: list[str]) -> pd.DataFrame:
        ends = np.vstack([nice.explain(row[None]) for row in problem.coded(rows)])
        return problem.decoded(ends).set_axis(rows.index)

    return solve
