import shutil

import networkx as nx
import pandas as pd
import pytest

import wayforward as wf
from wayforward.datasets.files import location


@pytest.mark.parametrize(
    ("name", "shape", "favourable"),
    [
        ("adult", (45_222, 14), 11_208),
        ("german", (1000, 20), 700),
        ("taiwan", (30_000, 23), 23_364),
        ("pima", (768, 8), 500),
        ("sangiovese", (11_569, 13), 4756),
    ],
)
def test_published_counts(dataset, name, shape, favourable):
    data = dataset(name)
    assert data.X.shape == shape
    assert data.X.index.equals(pd.RangeIndex(shape[0]))
    assert data.y.index.equals(data.X.index)
    assert data.y.nunique(dropna=False) == 2
    assert (data.y == data.target).sum() == favourable
    assert name == "pima" or data.X.notna().all(axis=None)
    assert name == "sangiovese" or data.X.columns.str.fullmatch("[a-z_]+").all()


def test_adult_drops_incomplete_rows_and_keeps_the_order(dataset):
    everything = dataset("adult", drop_missing=False).X
    assert len(everything) == 48_842
    assert set(everything.columns[everything.isna().any()]) == {"workclass", "occupation", "native_country"}
    pd.testing.assert_frame_equal(everything.dropna(ignore_index=True), dataset("adult").X)
    assert set(everything["sex"]) == {"Female", "Male"}


def test_german_codes_are_decoded(dataset):
    X = dataset("german").X
    levels = X.select_dtypes(exclude="number")
    assert levels.shape[1] == 13
    assert not levels.stack().str.fullmatch(r"A\d+").any()
    assert X["housing"].value_counts().to_dict() == {"own": 713, "rent": 179, "free": 108}
    assert (X["age"].min(), X["age"].max()) == (19, 75)


def test_taiwans_undocumented_codes_are_unknown(dataset):
    X = dataset("taiwan").X
    assert (X[["education", "marital_status"]] == "unknown").sum().tolist() == [345, 54]
    assert X["repayment_status_sep"].between(-2, 8).all()
    assert X["bill_apr"].min() < 0 == X["payment_apr"].min()


def test_pima_zeros_are_missing_only_where_they_are_impossible(dataset):
    X = dataset("pima").X
    missing = {"glucose": 5, "blood_pressure": 35, "skin_thickness": 227, "insulin": 374, "bmi": 11}
    assert X.isna().sum()[lambda counts: counts > 0].to_dict() == missing
    assert X["pregnancies"].min() == 0


def test_sangiovese_follows_its_equations(dataset):
    data = dataset("sangiovese")
    if data.equations is None:
        pytest.skip(data.note)
    assert (len(data.edges), data.note) == (42, None)
    assert set(data.equations) == {child for _, child in data.edges}
    for child, equation in data.equations.items():
        mean = equation["intercept"] + sum(data.X[name] * c for name, c in equation["coefficients"].items())
        residual = (data.X[child] - mean) / equation["sd"]
        assert (residual.mean(), residual.std()) == pytest.approx((0, 1), abs=0.025)


@pytest.fixture
def only_the_sangiovese_table(dataset, tmp_path, monkeypatch):
    dataset("sangiovese")
    shutil.copy(location("sangiovese.csv"), tmp_path)
    monkeypatch.setenv("WAYFORWARD_DATA", str(tmp_path))
    return tmp_path


def test_sangiovese_loads_without_its_equations_and_says_why(only_the_sangiovese_table):
    data = wf.datasets.load_sangiovese()
    assert (len(data.X), data.edges, data.equations) == (11_569, None, None)
    assert f"sangiovese-t2a.json is not in {only_the_sangiovese_table}" in data.note
    assert data.note in repr(data)


def test_damaged_sangiovese_equations_are_refused(only_the_sangiovese_table):
    (only_the_sangiovese_table / "sangiovese-t2a.json").write_text("{}")
    with pytest.raises(wf.DataError, match=r"sangiovese-t2a\.json has the SHA-256 checksum"):
        wf.datasets.load_sangiovese()


def test_sachs_has_a_graph_and_no_labels(dataset):
    data = dataset("sachs")
    graph = nx.DiGraph(data.edges)
    assert (data.X.shape, data.y, data.target) == ((7466, 11), None, None)
    assert (len(graph.edges), set(graph)) == (20, set(data.X.columns))
    assert graph.has_edge("raf", "mek")
    assert nx.is_directed_acyclic_graph(graph)
