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

    The draft does not depend on the columns' units or the names of levels. The algorithms are:

    - "boss": a search over causal orders, restarted up to 30 times, by a Gaussian likelihood less twice BIC's
        penalty. Colliders settle directions. It takes 200 features, and 20 bootstrap rounds.
    - "pc": causal-learn's PC, with likelihood-ratio tests at 0.01 given up to three others. Colliders settle
        directions. 100 features, and 10 rounds.
    - "lingam": DirectLiNGAM orders the features on up to 5,000 rows, and BOSS's score picks the edges. It
        assumes noise that is not Gaussian. 50 features, and 10 rounds.
    - "dag-gnn": the weights above 0.3 in that autoencoder, with your knowledge applied afterwards. It settles
        nothing, and takes minutes. 100 features, and 3 rounds.

    Above 20 features, rounds fall to as few as five. The first three see only linear relations, so they miss
    y = x² across zero; take logarithms of very skewed columns. All take 400 columns at most, counting a
    category's levels but the first, and sample 20,000 rows. They need 30 rows, and three for each column.

    - A category or a one-hot group is one node, and an ordinal is its ranks. Levels with under 10 rows, or
        beyond the 20 commonest, are pooled. DirectLiNGAM and DAG-GNN see the scoring of the levels that the
        other features predict best.
    - Missing and special cells are drawn from regressions, with noise. BOSS and PC ask more evidence of a
        pair that is seldom seen together.
    - Text, dates and identifiers get no node. A column that varies in under five rows, or has under 30
        values, gets only its required edges. These warn, as does a column that determines another.
    - A number far past its column's tail, about 5.5 standard deviations if it is normal, counts as missing,
        with a warning, unless such cells crowd into a rare level or one end of another feature. A row that
        could decide an edge alone counts for less, unless five stand out as far. Neither guard finds a
        frequent code near the real values: declare it under `special`.

    Args:
        X: The features, without the label.
        rules: They say what kind each column is. An immutable feature gets only immutable parents. A derived
            one gets its formula's inputs and no other, and no path leads back to them.
        algorithm: One of those above. "auto" is "boss", which measures best.
        tiers: Lists of columns, earliest first. No path leads from a later tier to an earlier one. Columns in
            no tier are free.
        forbidden: (cause, effect) pairs to leave out. The opposite direction stays open.
        required: (cause, effect) pairs to include.
        random_state: The seed. With None, one is drawn.
        verbose: Whether to show a progress bar, and to say how long a slow search will take.

    Returns:
        An acyclic `networkx.DiGraph`. Each edge has `stability`, the share of bootstrap rounds that joined
            its two features. It is `settled` if your knowledge rules out the other direction, or the
            algorithm had evidence for this one in the whole sample and in 80% of the rounds that joined the
            pair.

    Raises:
        DataError: The table has too few rows, or is too wide for the algorithm.
        GraphError: `tiers`, `forbidden`, `required` and the rules contradict each other.

    Examples:
        >>> import wayforward as wf
        >>> graph = wf.discover_graph(wf.datasets.make_toy(2000).X, tiers=[["X1"], ["X3"]], verbose=False)
        >>> graph.edges["X1", "X3"]
        {'stability': 1.0, 'settled': True}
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
