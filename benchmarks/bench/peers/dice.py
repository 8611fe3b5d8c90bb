"""DiCE, which can state frozen columns and each row's ranges, and so one-way rules."""

import random
import signal

import dice_ml
import numpy as np
import pandas as pd
from raiutils.exceptions import UserConfigValidationException

from benchmarks.bench.peers.problem import Problem, Solver

_SECONDS_A_ROW = 5
_WIDE_RANGE = 1000


class _OutOfTime(BaseException):
    """Not an Exception, which a library might swallow."""


def prepare(problem: Problem, seed: int, method: str) -> Solver:
    terms = problem.terms
    labelled = problem.train.assign(label=problem.labels.map(list(problem.model.classes_).index))
    data = dice_ml.Data(dataframe=labelled, continuous_features=terms.numbers, outcome_name="label")
    dice = dice_ml.Dice(data, dice_ml.Model(model=problem.model, backend="sklearn"), method=method)
    # DiCE advises this for wide ranges, which it would otherwise cross in steps of one.
    wide = (problem.limits["high"] - problem.limits["low"]).max() > _WIDE_RANGE
    options = {"posthoc_sparsity_algorithm": "binary"} if wide else {}
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002 (DiCE draws from the global generators.)
    signal.signal(signal.SIGPROF, _give_up)

    def solve_one(row: pd.DataFrame, frozen: list[str]) -> pd.DataFrame:
        spans = {name: list(problem.span(row.iloc[0], name)) for name in terms.numbers if name not in frozen}
        stuck = [name for name, (low, high) in spans.items() if low == high]
        signal.setitimer(signal.ITIMER_PROF, _SECONDS_A_ROW)
        try:
            answer = dice.generate_counterfactuals(
                row,
                total_CFs=1,
                desired_class=problem.wanted,
                features_to_vary=[name for name in row if name not in frozen + stuck],
                permitted_range={name: span for name, span in spans.items() if name not in stuck},
                **options,
            ).cf_examples_list[0]
        except _OutOfTime:
            return row.head(0)
        except UserConfigValidationException as error:
            if "No counterfactuals found" not in str(error):
                raise
            return row.head(0)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
        ends = answer.final_cfs_df if answer.final_cfs_df_sparse is None else answer.final_cfs_df_sparse
        return row.head(0) if ends is None or ends.empty else ends[row.columns].head(1).set_axis(row.index)

    def solve(rows: pd.DataFrame, frozen: list[str]) -> pd.DataFrame:
        ends = pd.concat([solve_one(rows.iloc[[at]], frozen) for at in range(len(rows))])
        return ends.astype(dict.fromkeys(terms.numbers, float))

    return solve


def _give_up(*_: object) -> None:
    raise _OutOfTime
