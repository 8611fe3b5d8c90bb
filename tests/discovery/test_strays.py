"""One stray cell, or one stray row, neither invents nor hides an edge."""

import numpy as np
import pandas as pd
import pytest

import wayforward as wf

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::wayforward.WayforwardWarning")

N_ROWS = 500
CHAIN = {"ab", "bc"}


def skeleton(table, **options):
    return {"".join(sorted(edge)) for edge in wf.discover_graph(table, **options).edges}


def chain(noise=1.0):
    a, b_noise, c_noise = np.random.default_rng(0).uniform(-1, 1, (3, N_ROWS))
    return pd.DataFrame({"a": a, "b": a + noise * b_noise, "c": a + noise * (b_noise + c_noise)})


@pytest.mark.parametrize(
    ("draw", "stray"),
    [
        pytest.param(lambda rng: rng.normal(50, 10, N_ROWS), -999, id="code"),
        pytest.param(lambda rng: rng.normal(50, 10, N_ROWS), 1e12, id="slip"),
        pytest.param(lambda rng: rng.lognormal(size=N_ROWS), 45, id="within a long tail"),
        pytest.param(lambda rng: rng.exponential(size=N_ROWS) * (rng.random(N_ROWS) < 0.1), 77, id="zeros"),
        pytest.param(lambda rng: rng.integers(2, size=N_ROWS), 77, id="flag"),
        pytest.param(lambda rng: np.zeros(N_ROWS), 1, id="constant"),
        pytest.param(lambda rng: rng.choice(["x", "y", "z"], N_ROWS), "oops", id="level"),
    ],
)
def test_a_stray_row_joins_no_columns(draw, stray):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: draw(rng) for name in "abc"})
    table.loc[3] = stray
    assert skeleton(table) == set()


@pytest.mark.parametrize("algorithm", ["boss", "pc", "lingam"])
def test_a_stray_cell_hides_no_edge_and_its_column_is_named(algorithm):
    table = chain()
    table.loc[3, "b"] = 12345.6
    with pytest.warns(wf.WayforwardWarning, match=r"set aside, as if missing, in 'b'\."):
        assert skeleton(table, algorithm=algorithm) == CHAIN


@pytest.mark.parametrize("algorithm", ["boss", "pc", "lingam"])
def test_a_cell_in_range_that_contradicts_a_close_relation_makes_no_edge_around_it(algorithm):
    table = chain(noise=0.03)
    table.loc[table["a"].idxmax(), "b"] = -1.0
    assert skeleton(table, algorithm=algorithm) == CHAIN


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("levels", [(0, 1), ("no", "yes")])
def test_the_large_effect_of_a_rare_cause_is_not_stray(levels):
    rare = np.arange(N_ROWS) % 40 == 0
    table = chain()[["a"]].assign(b=lambda rows: rows["a"] + 100 * rare, c=np.take(levels, rare.astype(int)))
    assert skeleton(table, tiers=[["a", "c"], ["b"]]) == CHAIN


def test_a_declared_code_needs_no_warning(recwarn):
    table = chain()
    table.loc[3, "b"] = -999
    assert skeleton(table, rules=wf.Rules(special={"b": [-999]})) == CHAIN
    assert not recwarn
