import numpy as np
import pytest

from tests.causal.tables import Levels, draw_levels, ordinal, table
from wayforward.causal import checks
from wayforward.causal.checks import MOST_CHECKS, check_graph
from wayforward.tables.schema import Kind

pytestmark = pytest.mark.filterwarnings("error")
FORK = ["ax", "ay"]


def checked(columns, edges, derived=None, seed=0):
    """An edge is any pair of names, such as "ax"."""
    schema, values = table(columns)
    at = schema.positions
    inputs = {at[name]: [at[one] for one in names] for name, names in (derived or {}).items()}
    return check_graph(schema, values, [(at[a], at[b]) for a, b in edges], derived=inputs, seed=seed)


def rejected(found):
    return ["".join(sorted([check.first, check.second])) for check in found if check.rejected]


def category(codes):
    return Levels(codes, tuple(range(int(np.nanmax(codes)) + 1)))


def linear(rng, a, u, v):
    return {"a": a, "x": a + u, "y": v - 2 * a}


def curved(rng, a, u, v):
    return {"a": a, "x": a**2 + 0.2 * u, "y": np.cos(2 * a) + 0.2 * v}


def unequal_noise(rng, a, u, v):
    return {"a": a, "x": a + np.exp(0.7 * a) * u, "y": a + np.exp(0.7 * a) * v}


def mostly_zero(rng, a, u, v):
    return {"a": a, "x": np.maximum(a + u - 1, 0), "y": np.maximum(a + v - 1, 0)}


def with_levels(rng, a, u, v):
    grades = ordinal(np.digitize(a + u, [-1, 0, 1]), "abcd")
    return {"a": a, "x": grades, "y": category(np.array([2, 0, 1])[np.digitize(a + v, [-0.5, 0.5])])}


def many_levels(rng, a, u, v):
    codes, means = rng.integers(40, size=len(a)), 2 * rng.normal(size=40)
    return {"a": category(codes), "x": means[codes] + u, "y": means[codes] + v}


def damaged(rng, a, u, v):
    def spoiled(column):
        luck = rng.random(len(column))
        return np.select([luck < 0.1, luck > 0.99], [np.nan, 9999.0], column)

    return {name: spoiled(column) for name, column in linear(rng, a, u, v).items()}


def fork(make, seed, shared=0.0, n=600):
    rng = np.random.default_rng(seed)
    a, u, v = rng.normal(size=(3, n))
    return make(rng, a, u, shared * u + np.sqrt(1 - shared**2) * v)


KINDS = [linear, curved, unequal_noise, mostly_zero, with_levels, many_levels, damaged]


@pytest.mark.parametrize("make", KINDS)
def test_a_true_graph_is_seldom_rejected(make):
    draws = [checked(fork(make, seed), FORK) for seed in range(30)]
    assert all(len(found) == 1 for found in draws)
    assert sum(found[0].rejected for found in draws) <= 3


@pytest.mark.parametrize("make", KINDS)
def test_a_missing_link_is_found(make):
    assert sum(rejected(checked(fork(make, seed, shared=0.7), FORK)) == ["xy"] for seed in range(10)) >= 9


@pytest.mark.parametrize("make", [linear, damaged])
def test_a_size_is_like_a_partial_correlation(make):
    (check,) = checked(fork(make, 0, shared=0.5, n=5000), FORK)
    assert (check.first, check.second, check.given) == ("x", "y", ("a",))
    assert check.size == pytest.approx(0.5, abs=0.05)


def test_an_interaction_of_parents_relates_no_children():
    def draw(seed):
        a, b, u, v = np.random.default_rng(seed).normal(size=(4, 1000))
        return checked({"a": a, "b": b, "x": a * b + u / 3, "y": a * b + v / 3}, [*FORK, "bx", "by"])

    assert sum(bool(rejected(draw(seed))) for seed in range(20)) <= 2


def test_dependence_with_no_correlation_is_found():
    a, u, v = np.random.default_rng(0).normal(size=(3, 1000))
    assert {"ax", "ay"} <= set(rejected(checked({"a": a, "x": a**2 + u, "y": a * v}, [])))


def test_two_categories_with_many_levels_are_compared():
    rng = np.random.default_rng(0)
    a = rng.integers(30, size=3000)
    b = draw_levels(rng.dirichlet(np.full(25, 0.3), 30)[a] + 1e-9, rng)
    assert rejected(checked({"a": category(a), "b": category(b), "c": category(b[::-1])}, [])) == ["ab"]


def test_the_largest_failure_comes_first_and_features_in_no_edge_count():
    a, u, v, w, z = np.random.default_rng(0).normal(size=(5, 2000))
    found = checked({"a": a, "b": a + u, "p": v, "q": 0.3 * v + w, "r": 2 * a + z}, ["ab"])
    assert rejected(found) == ["ar", "pq"]
    assert [check.rejected for check in found] == [True] * 2 + [False] * 7
    assert [check.size for check in found[2:]] == sorted((check.size for check in found[2:]), reverse=True)


def test_the_number_of_checks_is_allowed_for():
    found = checked(dict(enumerate(np.random.default_rng(0).normal(size=(60, 300)))), [])
    assert len(found) == MOST_CHECKS
    assert not rejected(found)


def test_a_collider_is_not_conditioned_on():
    a, b, u = np.random.default_rng(0).normal(size=(3, 1000))
    (check,) = checked({"a": a, "b": b, "c": a + b + u}, ["ac", "bc"])
    assert (check.given, check.rejected) == ((), False)
    assert rejected(checked({"a": a, "b": b, "c": a + b + u}, ["ac", "cb"])) == ["ab"]


def test_a_derived_feature_follows_its_inputs():
    a, b, u = np.random.default_rng(0).lognormal(0, 0.5, size=(3, 1000))
    columns = {"a": a, "b": b, "d": a / b, "y": a / b + u}
    assert not rejected(checked(columns, ["dy"], {"d": "ab"}))
    assert not rejected(checked(columns, ["dy", "yd"], {"d": "ab"}))
    assert "dy" in rejected(checked(columns, ["ay"], {"d": "ab"}))
    assert [check.first + check.second for check in checked(columns, ["ay", "by"], {"d": "ab"})] == ["ab"]


def test_what_cannot_be_tested_has_no_check():
    a, b = np.random.default_rng(0).normal(size=(2, 200))
    idle = {"one": np.ones(200), "none": np.full(200, np.nan), "id": Levels(a * np.nan, (), Kind.OPAQUE)}
    assert len(checked({"a": a, "b": b, **idle}, [("one", "a")])) == 1
    assert checked({"a": a, "x": 2 * a, "y": b}, FORK) == ()
    assert checked({"a": np.where(a > 0, a, np.nan), "b": np.where(a > 0, np.nan, b)}, []) == ()
    assert checked({"a": a, "b": b}, ["ab"]) == checked({"a": a}, []) == ()


@pytest.mark.parametrize("n", [1, 2, 10, 21, 25, 40])
@pytest.mark.parametrize("make", KINDS)
def test_a_tiny_table_rejects_nothing(make, n):
    assert not rejected(checked(fork(make, 0, n=n), FORK))


@pytest.mark.parametrize(("scale", "shift"), [(1e-100, 0), (1e100, 0), (1, 1e9)])
def test_units_do_not_matter(scale, shift):
    columns = fork(curved, 0, shared=0.4)
    (check,) = checked({name: scale * column + shift for name, column in columns.items()}, FORK)
    assert check.size == pytest.approx(checked(columns, FORK)[0].size, abs=0.01)


def test_a_long_table_is_sampled_by_the_seed():
    columns = fork(linear, 0, shared=0.2, n=30_000)
    assert checked(columns, FORK) == checked(columns, FORK) != checked(columns, FORK, seed=1)


def test_a_wide_table_has_its_suspect_pairs_tested_and_all_allowed_for(monkeypatch):
    columns = dict(zip("abcdefghijklmnopqrst", np.random.default_rng(0).normal(size=(20, 500)), strict=True))
    columns["s"] = columns["s"] + 0.4 * columns["k"]
    whole = checked(columns, [])
    monkeypatch.setattr(checks, "_MOST_PAIRS", 20)
    screened = checked(columns, [])
    assert len(screened) < 40 < len(whole)
    assert rejected(screened) == rejected(whole) == ["ks"]
    assert screened[0].p == pytest.approx(whole[0].p, rel=1e-6, abs=0)
