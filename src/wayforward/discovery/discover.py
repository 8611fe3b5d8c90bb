"""The way in: from a table and what the user knows to a draft graph."""

from collections.abc import Iterable
from itertools import combinations
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from wayforward.arrays import Bools, Floats, Ints
from wayforward.discovery.algorithms import ALGORITHMS, Algorithm, choose_algorithm
from wayforward.discovery.bootstrap import Findings, find_edges
from wayforward.discovery.knowledge import Knowledge, Nodes, read_knowledge
from wayforward.discovery.sample import FEWEST_ROWS, Sample, encode, widths
from wayforward.discovery.strays import stray_cells
from wayforward.errors import DataError, joined, listing, quoted, seed_from, warn
from wayforward.rules.defaults import read_columns
from wayforward.rules.spec import Rules, checked_rules
from wayforward.tables.frames import as_pandas
from wayforward.tables.table import Table

_MOST_ROWS = 20_000
_MOST_COLUMNS = 400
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
    verbose: bool = True,
) -> nx.DiGraph:
    """Draft a causal graph from a table. Review it, then give it to `Explainer` as `graph`.

    Args:
        X: The features, without the label.
        rules: They say what kind each column is. An immutable feature gets no changeable parent, and a
            derived one gets its formula's inputs and no other.
        algorithm: "boss", "pc", "lingam" or "dag-gnn". "auto" is "boss", which measures best.
        tiers: Lists of columns, earliest first. No path leads from a later tier to an earlier one.
        forbidden: (cause, effect) pairs to leave out. The opposite direction stays open.
        required: (cause, effect) pairs to include.
        random_state: The seed. With None, one is drawn.
        verbose: Whether to show a progress bar, and to say how long a slow search will take.

    Returns:
        An acyclic graph. Each edge has `stability`, the share of bootstrap rounds that joined its two
        features, and `settled`, whether the data or your knowledge settled its direction.

    Raises:
        DataError: The table has too few rows, or is too wide for the algorithm.
        GraphError: `tiers`, `forbidden`, `required` and the rules contradict each other.
    """
    chosen, rng = choose_algorithm(algorithm), np.random.default_rng(seed_from(random_state))
    frame, rules = as_pandas(X), checked_rules(rules) or Rules()
    schema, guessed = read_columns(frame, rules)
    nodes = Nodes(schema)
    _check_features(len(nodes), chosen)
    knowledge = read_knowledge(nodes, rules, tiers=tiers, forbidden=forbidden, required=required)
    values = _draw_rows(frame, nodes, rng)
    _check_size(len(values), widths(nodes.features, values), nodes)
    stray = stray_cells(nodes.features, values)
    sample = encode(nodes.features, np.where(stray, np.nan, values), rng)
    _warn_of_strays(stray, guessed, nodes)
    _warn_of_uninformative(sample, nodes)
    _warn_of_repeats(sample, nodes, knowledge)
    return _as_graph(find_edges(chosen, sample, knowledge, rng, verbose), nodes)


def _check_features(n_features: int, algorithm: Algorithm) -> None:
    if not n_features:
        raise DataError("The table has no numbers, ordinals or categories to find a graph among.")
    if n_features > algorithm.most_features:
        wider = [quoted(name) for name, other in ALGORITHMS.items() if n_features <= other.most_features]
        raise DataError(
            f"The table has {n_features:,} features, and this algorithm takes at most "
            f"{algorithm.most_features}. Keep those that plans may change and their likely causes and effects"
            + (f", or use the algorithm {joined(wider, 'or')}." if wider else ".")
        )


def _draw_rows(frame: pd.DataFrame, nodes: Nodes, rng: np.random.Generator) -> Floats:
    if len(frame) > _MOST_ROWS:
        frame = frame.take(np.sort(rng.choice(len(frame), _MOST_ROWS, replace=False)))
    return Table(nodes.schema, frame).values[:, nodes.positions]


def _check_size(n_rows: int, columns: Ints, nodes: Nodes) -> None:
    if columns.sum() > _MOST_COLUMNS:
        widest = [nodes.names[node] for node in np.argsort(-columns, kind="stable") if columns[node] > 1]
        raise DataError(
            f"With a column for each level of a category the table is {columns.sum():,} columns wide, and "
            f"finding a graph takes at most {_MOST_COLUMNS}. Merge levels of these, or leave some out: "
            f"{listing(widest)}."
        )
    if n_rows < (needed := max(FEWEST_ROWS, _ROWS_A_COLUMN * int(np.maximum(columns, 1).sum()))):
        raise DataError(
            f"Finding a graph among these {len(nodes)} features takes at least {needed:,} rows, "
            f"and there are {n_rows:,}."
        )


def _warn_of_strays(stray: Bools, guessed: Rules, nodes: Nodes) -> None:
    """Codes that no rule declares are strays too, though reading the table has already taken them out."""
    columns = zip(nodes.names, stray.T, strict=True)
    if names := [name for name, cells in columns if cells.any() or str(name) in guessed.special]:
        warn(f"Cells far from the rest of their column were set aside, as if missing, in {listing(names)}.")


def _warn_of_uninformative(sample: Sample, nodes: Nodes) -> None:
    if names := [nodes.names[node] for node in np.flatnonzero(sample.widths == 0)]:
        warn(f"These columns are constant or have too few values, so no edges were sought: {listing(names)}.")


def _warn_of_repeats(sample: Sample, nodes: Nodes, knowledge: Knowledge) -> None:
    pairs = [
        pair for pair in combinations(np.flatnonzero(sample.widths).tolist(), 2) if not knowledge.kin[pair]
    ]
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
