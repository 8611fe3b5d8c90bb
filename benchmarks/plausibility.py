"""The causal edge score against distance, as `plausibility` grows: `python -m benchmarks.plausibility`."""

import argparse
from collections.abc import Iterator
from typing import Any

import pandas as pd

import wayforward as wf
from benchmarks import reference
from benchmarks.reproduce import problems
from benchmarks.tables import markdown
from wayforward.datasets.hidden_causes import true_log_density

_EMPTY = -4.0
"""Between X3's two modes, its true log-density is under this."""


def runs(options: argparse.Namespace) -> Iterator[dict[str, Any]]:
    for name in options.data:
        for seed in range(options.seeds):
            problem = problems.load(name, seed, validation=options.validation)
            source, rows = problem.source, problem.rows(1)
            for weight in options.weights:
                rules = reference.bare(problem.rules).model_copy(update={"plausibility": weight})
                asked = {
                    "rules": rules,
                    "graph": source.edges,
                    "method": options.method,
                    "random_state": seed,
                }
                result = (
                    wf.Explainer(problem.estimator, target=1, verbose=False, **asked)
                    .fit(problem.train)
                    .explain(rows)
                )
                ends = pd.concat([result.counterfactuals, rows[~result.found]]).loc[rows.index]
                truth = (
                    {"log_density": true_log_density}
                    if name == "synthetic"
                    else {"graph": wf.CausalModel(source.edges, equations=source.equations)}
                )
                scores = wf.evaluate(
                    rows,
                    ends,
                    model=problem.estimator,
                    target=1,
                    train=problem.train,
                    steps=result.steps,
                    **truth,
                )
                line = {
                    "data": name,
                    "weight": weight,
                    "validity": scores["validity"],
                    "CES": scores["causal_edge_score"],
                    "action distance": scores["action_proximity"],
                }
                if name == "synthetic":
                    line["where nobody lives %"] = 100 * (true_log_density(ends)["X3"] < _EMPTY).mean()
                yield line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", default=["sangiovese", "synthetic"])
    parser.add_argument("--weights", nargs="+", type=float, default=[0, 0.5, 1, 4])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--method", default="ciar")
    parser.add_argument(
        "--validation", action="store_true", help="Use the validation rows, to choose settings."
    )
    print(markdown(pd.DataFrame(runs(parser.parse_args())), ["data", "weight"]))


if __name__ == "__main__":
    main()
