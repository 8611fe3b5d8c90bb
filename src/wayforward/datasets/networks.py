"""Data sets that come with a causal graph: Sangiovese and Sachs."""

import json
import re
from typing import Any

import pandas as pd

from wayforward.datasets.dataset import Dataset
from wayforward.datasets.files import fetch, location

_SANGIOVESE_EQUATIONS = "sangiovese-t2a.json"


def load_sangiovese() -> Dataset:
    """11,569 simulated vineyard records, labelled "high" where `GrapeW > 0` and "low" elsewhere.

    The sample is by Mahajan, Tan and Sharma (2019), from the network of Magrini, Di Blasi and Stefanini
    (2017; CC BY-SA 3.0). The true equations are in a file that has no download address. Without it,
    `edges` and `equations` are None and `note` says so.
    """
    table = pd.read_csv(fetch("sangiovese.csv"), index_col=0).reset_index(drop=True)
    label = (table.pop("GrapeW") > 0).map({True: "high", False: "low"})
    path = location(_SANGIOVESE_EQUATIONS)
    if not path.exists():
        note = (
            f"edges and equations are None because {path.name} is not in {path.parent}. "
            "It has no download address; put a copy there to get them."
        )
        return Dataset(table, label, target="high", note=note)
    equations = _sangiovese_equations(list(table.columns))
    edges = [(parent, child) for child, equation in equations.items() for parent in equation["coefficients"]]
    return Dataset(table, label, target="high", edges=edges, equations=equations)


def _sangiovese_equations(features: list[str]) -> dict[str, dict[str, Any]]:
    """In topological order. `GrapeW` has no children, so the others stay true without it."""
    network = json.loads(fetch(_SANGIOVESE_EQUATIONS).read_text(encoding="utf-8"))
    nodes = network["nodes"]
    return {
        name: nodes[name] for name in network["order"] if name in features and nodes[name]["coefficients"]
    }


def load_sachs() -> Dataset:
    """7,466 measurements of 11 signalling molecules, with a 20-edge reference graph and no labels.

    By Sachs et al. (2005), as formatted in Carnegie Mellon's example-causal-datasets (CC0 1.0).
    """
    table = pd.read_csv(fetch("sachs.2005.continuous.txt"), sep="\t")
    graph = fetch("sachs.2005.ground.truth.graph.txt").read_text(encoding="utf-8")
    return Dataset(table, edges=re.findall(r"(\w+) --> (\w+)", graph))
