"""Trains or runs one tool inside its own environment. Its one argument is a request in JSON."""

import json
import pickle
import sys
import time
from importlib import import_module
from pathlib import Path
from typing import Any

import cloudpickle
import pandas as pd

from benchmarks.bench.peers.problem import Problem
from benchmarks.bench.peers.retry import retried


def train(tool: Any, problem: Problem, request: dict[str, Any]) -> dict[str, Any]:
    started = time.process_time()
    trained = tool.train(problem, request["seed"], request["steps"])
    seconds = time.process_time() - started
    Path(request["trained"]).write_bytes(cloudpickle.dumps(trained))
    return {"seconds": seconds}


def explain(tool: Any, problem: Problem, request: dict[str, Any]) -> dict[str, Any]:
    started = time.process_time()
    if hasattr(tool, "train"):
        solve = tool.prepare(problem, pickle.loads(Path(request["trained"]).read_bytes()))
    else:
        solve = tool.prepare(problem, request["seed"], request["method"])
    rows = problem.queries.head(request["rows"])
    answer: dict[str, Any] = {"set_up_seconds": time.process_time() - started}
    if request["warm_up"]:
        solve(rows.head(1), problem.terms.immutable)
    started = time.process_time()
    ends = solve(rows, problem.terms.immutable)
    answer["first"] = _offer(ends, time.process_time() - started)
    if request["retry"] and problem.terms.implies:
        ends = retried(problem, solve, rows, ends)
        answer["retried"] = _offer(ends, time.process_time() - started)
    return answer


def _offer(ends: pd.DataFrame, seconds: float) -> dict[str, Any]:
    return {"seconds": seconds, "ends": ends.to_dict("split")}


def main() -> None:
    request = json.loads(sys.argv[1])
    try:
        tool = import_module(f"benchmarks.bench.peers.{request['package']}")
        step = {"train": train, "explain": explain}[request["step"]]
        answer = step(tool, Problem.read(Path(request["problem"])), request)
    except Exception as error:  # Whatever stops a tool belongs in the table.
        answer = {"error": f"{type(error).__name__}: {error}"}
    Path(request["answer"]).write_text(json.dumps(answer))


if __name__ == "__main__":
    main()
