"""Wide tables: bounded memory, a sign of progress, and a refusal past the stated width."""

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from wayforward.discovery import bootstrap, discover, evidence, orders
from wayforward.discovery.knowledge import Nodes, read_knowledge
from wayforward.discovery.sample import encode
from wayforward.tables.inference import infer_schema
from wayforward.tables.table import Table


def walk(n_features, n_rows=200):
    """Each column is the one before it plus noise."""
    steps = np.random.default_rng(0).normal(size=(n_rows, n_features))
    return pd.DataFrame(steps.cumsum(axis=1)).add_prefix("x")


def encoded(table):
    nodes = Nodes(infer_schema(table, wf.Rules()))
    sample = encode(nodes.features, Table(nodes.schema, table).values, np.random.default_rng(0))
    return sample, read_knowledge(nodes, wf.Rules(), tiers=None, forbidden=None, required=None)


@pytest.fixture
def no_search(monkeypatch):
    monkeypatch.setattr(discover, "encode", lambda *given: pytest.fail("The refusal came late."))


@pytest.mark.parametrize(
    ("algorithm", "n_features", "message"),
    [
        ("auto", 201, r"201 features, .* at most 200\. .* effects\.$"),
        ("pc", 101, "at most 100"),
        ("lingam", 51, "at most 50.* or use the algorithm 'boss', 'pc' or 'dag-gnn'"),
        ("dag-gnn", 101, "at most 100.* or use the algorithm 'boss'"),
    ],
)
def test_too_many_features_are_refused_before_any_work(no_search, algorithm, n_features, message):
    with pytest.raises(wf.DataError, match=message):
        wf.discover_graph(walk(n_features), algorithm=algorithm)


def test_levels_count_towards_the_width(no_search):
    levels = np.random.default_rng(0).choice(list("abcdefghijklmnopqrst"), (1000, 22))
    with pytest.raises(wf.DataError, match=r"418 columns wide, .* at most 400\. Merge levels .*'x0'"):
        wf.discover_graph(pd.DataFrame(levels).add_prefix("x"))


def test_a_search_keeps_a_bounded_number_of_scores_and_finds_the_same(monkeypatch):
    sample, knowledge = encoded(walk(8))
    unbounded = orders.boss(sample, knowledge, np.random.default_rng(0))
    caches, lru_cache = [], orders.lru_cache

    def recording(size):
        return lambda function: caches.append(lru_cache(size)(function)) or caches[-1]

    for module in (evidence, orders):
        monkeypatch.setattr(module, "MOST_REMEMBERED", 64)
        monkeypatch.setattr(module, "lru_cache", recording)
    bounded = orders.boss(sample, knowledge, np.random.default_rng(0))
    assert np.array_equal(bounded.edges, unbounded.edges)
    uses = [cache.cache_info() for cache in caches]
    assert sum(use.currsize for use in uses) <= 4 * 64 < sum(use.misses for use in uses)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_gains_in_bulk_are_the_differences_of_scores():
    table = walk(5)
    for name, n_levels in {"x1": 3, "x3": 4}.items():
        table[name] = pd.qcut(table[name], n_levels, labels=list("abcd")[:n_levels]).astype(str)
    scores = evidence.Evidence(*encoded(table))
    for child, parents in [(0, []), (1, [2]), (2, [1, 4]), (3, [1])]:
        others = sorted(set(range(5)) - {child, *parents})
        expected = [scores.score(child, [*parents, one]) - scores.score(child, parents) for one in others]
        assert scores.gains(child, parents)[others] == pytest.approx(expected)


@pytest.mark.parametrize("verbose", [True, False])
def test_a_terminal_shows_a_bar_and_a_slow_search_says_what_is_left(monkeypatch, capsys, verbose):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setattr(bootstrap, "_LONG_WAIT_SECONDS", -1.0)
    wf.discover_graph(walk(2), verbose=verbose)
    out, err = capsys.readouterr()
    assert out == ""
    if verbose:
        assert "Finding a graph" in err and "100%" in err and err.count("of 21 searches") == 1
    else:
        assert err == ""
