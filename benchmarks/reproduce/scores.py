"""The metrics of one run, under the names that the tables give them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

import wayforward as wf
from benchmarks.relation_metrics import relations_kept
from benchmarks.reproduce import true_world
from benchmarks.reproduce.study import Run
from wayforward.datasets.hidden_causes import true_log_density

Record = dict[str, float]

CIAR_METRICS = {
    "validity": "validity",
    "causal_edge_score": "CES",
    "causal_edge_score_median": "CES median",
    "constraint": "constraint",
    "proximity": "proximity",
    "action_proximity": "proximity (A)",
    "sparsity_numeric": "sparsity num.",
    "action_sparsity_numeric": "sparsity num. (A)",
    "sparsity_categorical": "sparsity cat.",
    "action_sparsity_categorical": "sparsity cat. (A)",
}
MILLISECONDS = "ms a row"
RELATION_METRICS = ("valid %", "relations kept %", "Euclidean", "Mahalanobis")


def by_ciar_paper(run: Run) -> Record:
    """For every method alike, the actions are whatever the graph's effects leave unexplained."""
    problem = run.job.problem
    source, is_synthetic = problem.source, problem.source.hidden_causes is not None
    metrics = wf.evaluate(
        run.rows,
        run.proposals.ends,
        model=run.job.model,
        target=1,
        train=problem.train,
        rules=problem.rules,
        graph=wf.CausalModel(source.edges, equations=source.equations) if source.edges else None,
        log_density=true_log_density if is_synthetic else None,
    )
    if source.edges is not None:
        metrics["constraint"] = np.nan  # The paper states rules for Adult alone.
    named = {name: metrics[metric] for metric, name in CIAR_METRICS.items()}
    return named | {MILLISECONDS: 1000 * run.proposals.seconds / len(run.rows)}


def by_relations_paper(runs: Sequence[Run]) -> Record:
    """The runs for both targets, pooled. Every measure is over all rows, valid or not."""
    problem, sizes = runs[0].job.problem, [len(run.rows) for run in runs]
    each = [
        wf.evaluate(
            run.rows, run.proposals.ends, model=run.job.model, target=run.job.target, train=problem.train
        )
        for run in runs
    ]
    pooled = pd.DataFrame(each).mul(sizes, axis=0).sum() / sum(sizes)
    after = pd.concat([run.proposals.ends for run in runs])
    # Not `evaluate`'s score, since one of the paper's relations is between magnitudes.
    kept = relations_kept(problem.test.loc[after.index], after, problem.source.task.relations)
    figures = 100 * pooled["validity"], 100 * kept, pooled["euclidean"], pooled["mahalanobis"]
    return dict(zip(RELATION_METRICS, figures, strict=True))


def in_true_world(run: Run) -> Record:
    """The cost is a mean over those who truly get a yes."""
    problem = run.job.problem
    ends, costs = true_world.play(problem, run.rows, run.proposals.steps)
    promised, yes = (_accepts(run, table) for table in (run.proposals.ends, ends))
    return {
        "promised %": 100 * promised.mean(),
        "yes %": 100 * yes.mean(),
        "cost": costs[yes].mean() if yes.any() else np.nan,
        "actions": len(run.proposals.steps) / len(run.rows),
    }


def _accepts(run: Run, rows: pd.DataFrame) -> np.ndarray:
    return run.job.problem.estimator.predict(rows) == run.job.target
