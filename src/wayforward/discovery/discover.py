"""The way in: from a table and what the user knows to a draft graph."""

from collections.abc import Iterable
from itertools import combinations
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from wayforward.discovery.algorithms import choose_algorithm
from wayforward.discovery.bootstrap import Findings, find_edges
from wayforward.discovery.knowledge import Nodes, read_knowledge
from wayforward.discovery.sample import FEWEST_ROWS, Sample, encode
from wayforward.errors import DataError, listing, seed_from, warn
from wayforward.rules.defaults import read_columns
from wayforward.rules.spec import Rules, checked_rules
from wayforward.tables.frames import as_pandas
from wayforward.tables.table import Table

_MOST_ROWS = 20_000
_ROWS_A_COLUMN = 3


def discover_graph(
    X: Any,
    *,
    rules: Rules | None = None,
    algorithm: str = "auto",
    tiers: Iterable[Iterable[Any]] | None = None,
    forbidden: Iterable[Any] | None = None,
    required: Iterable[Any] | None = None,
    random_state: int | None = 0,
) -> nx.DiGraph:
    """Draft a causal graph from a table. Review it, then give it to `Explainer` as `graph`.

    Args:
        X: The features, without the label.
        rules: They say what kind each column is, and an immutable feature gets no changeable parent.
        algorithm: "boss", "pc", "lingam" or "dag-gnn". "auto" is "boss", which measures best.
        tiers: Lists of columns, earliest first. No path leads from a later tier to an earlier one.
        forbidden: (cause, effect) pairs to leave out. The opposite direction stays open.
        required: (cause, effect) pairs to include.
        random_state: The seed. With None, one is drawn.

    Returns:
        An acyclic graph. Each edge has `stability`, the share of bootstrap rounds that joined its two
        features, and `settled`, whether the data or your knowledge settled its direction.
    """
    chosen, rng = choose_algorithm(algorithm), np.random.default_rng(seed_from(random_state))
    frame, rules = as_pandas(X), checked_rules(rules) or Rules()
    nodes = Nodes(read_columns(frame, rules)[0])
    knowledge = read_knowledge(nodes, rules, tiers=tiers, forbidden=forbidden, required=required)
    sample = _draw_sample(frame, nodes, rng)
    _warn_of_uninformative(sample, nodes)
    _warn_of_repeats(sample, nodes)
    return _as_graph(find_edges(chosen, sample, knowledge, rng), nodes)


def _draw_sample(frame: pd.DataFrame, nodes: Nodes, rng: np.random.Generator) -> Sample:
    if not len(nodes):
        raise DataError("The table has no numbers, ordinals or categories to find a graph among.")
    if len(frame) > _MOST_ROWS:
        frame = frame.take(np.sort(rng.choice(len(frame), _MOST_ROWS, replace=False)))
    sample = encode(nodes.features, Table(nodes.schema, frame).values[:, nodes.positions], rng)
    needed = max(FEWEST_ROWS, _ROWS_A_COLUMN * int(np.maximum(sample.widths, 1).sum()))
    if len(sample) < needed:
        raise DataError(
            f"Finding a graph among these {len(nodes)} features takes at least {needed:,} rows, "
            f"and there are {len(sample):,}."
        )
    return sample


def _warn_of_uninformative(sample: Sample, nodes: Nodes) -> None:
    if names := [nodes.names[node] for node in np.flatnonzero(sample.widths == 0)]:
        warn(f"These columns are constant or have too few values, so no edges were sought: {listing(names)}.")


def _warn_of_repeats(sample: Sample, nodes: Nodes) -> None:
    pairs = combinations(np.flatnonzero(sample.widths).tolist(), 2)
    if repeats := [(nodes.names[a], nodes.names[b]) for a, b in pairs if sample.repeats(a, b)]:
        warn(
            f"In these pairs one column determines the other: {listing(repeats)}. The data cannot say which "
            "of the two an edge belongs to, so it is better to keep only one."
        )


def _as_graph(findings: Findings, nodes: Nodes) -> nx.DiGraph:
    graph = nx.DiGraph()
    graph.add_nodes_from(nodes.names)
    for cause, effect in np.argwhere(findings.edges):
        graph.add_edge(
            nodes.names[cause],
            nodes.names[effect],
            stability=float(findings.stability[cause, effect]),
            settled=bool(findings.settled[cause, effect]),
        )
    return graph
