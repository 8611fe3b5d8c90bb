import pickle
import tomllib

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import wayforward as wf
from tests.support.building import BARE
from wayforward.datasets import make_loans
from wayforward.datasets.loans import loans_rules_text

LOANS = make_loans()
UNSEEN = make_loans(1000, random_state=1)
RULES = tomllib.loads(loans_rules_text())


@pytest.fixture(scope="module")
def model():
    levels = (OneHotEncoder(sparse_output=False), ["sex", "education", "employment", "housing"])
    encoder = make_column_transformer(levels, remainder="passthrough")
    return make_pipeline(encoder, HistGradientBoostingClassifier(random_state=0)).fit(LOANS.X, LOANS.y)


def test_there_is_every_kind_of_feature():
    X = LOANS.X
    assert X.shape == (5000, 11)
    assert X.notna().all(axis=None)
    assert X["education"].cat.ordered
    assert X["credit_score"].dtype == np.int64
    assert (X["debt"] % 1 != 0).any()
    assert pd.api.types.is_string_dtype(X["employment"])
    assert (X.select_dtypes("number") >= 0).all(axis=None)


def test_the_labels_are_nearly_balanced_and_learnable(model):
    assert (set(LOANS.y), LOANS.target) == ({"approve", "deny"}, "approve")
    assert (LOANS.y == "deny").mean() == pytest.approx(0.45, abs=0.03)
    assert model.score(UNSEEN.X, UNSEEN.y) > 0.85


def test_the_seed_alone_decides_the_rows():
    def global_state():
        return pickle.dumps(np.random.get_state())  # noqa: NPY002

    before = global_state()
    again = make_loans()
    assert global_state() == before
    assert again.X.equals(LOANS.X)
    assert again.y.equals(LOANS.y)
    assert not make_loans(random_state=1).X.equals(LOANS.X)


def test_one_row_has_the_same_dtypes():
    assert make_loans(1).X.dtypes.equals(LOANS.X.dtypes)


@pytest.mark.parametrize(
    "options", [{"n_samples": 0}, {"n_samples": 2.5}, {"n_samples": True}, {"random_state": -1}]
)
def test_a_bad_argument_is_named(options):
    with pytest.raises(wf.DataError, match=f"{next(iter(options))} must be a whole number"):
        make_loans(**options)


def test_the_graph_is_acyclic_and_over_the_columns():
    graph = nx.DiGraph(LOANS.edges)
    assert nx.is_directed_acyclic_graph(graph)
    assert set(graph) <= set(LOANS.X.columns)


@pytest.mark.parametrize("child", ["income", "savings", "debt", "credit_score", "loan_amount", "months"])
def test_a_number_depends_on_its_parents_and_on_no_other_earlier_column(child):
    earlier = list(LOANS.X.loc[:, :child].columns[:-1])
    parents = [cause for cause, effect in LOANS.edges if effect == child]

    def unexplained(columns):
        inputs = pd.get_dummies(LOANS.X.assign(one=1)[["one", *columns]], drop_first=True)
        return 1 - LinearRegression().fit(inputs, LOANS.X[child]).score(inputs, LOANS.X[child])

    assert unexplained(parents) < 1.01 * unexplained(earlier)
    for parent in parents:
        assert unexplained(set(parents) - {parent}) > 1.01 * unexplained(parents)


@pytest.mark.parametrize(
    ("column", "change", "sign"),
    [
        ("income", 10_000, 1),
        ("savings", 4000, 1),
        ("credit_score", 30, 1),
        ("months", 12, 1),
        ("debt", 5000, -1),
        ("loan_amount", 5000, -1),
    ],
)
def test_approval_moves_as_a_lender_would_expect(model, column, change, sign):
    moved = UNSEEN.X.assign(**{column: UNSEEN.X[column] + change})
    gain = (model.predict(moved) == "approve").mean() - (model.predict(UNSEEN.X) == "approve").mean()
    assert sign * gain > 0.02


def test_most_rejected_applicants_have_a_plan_within_the_rules(model):
    assert RULES["ordinal"]["education"] == list(LOANS.X["education"].cat.categories)
    keys = {"target": "approve", "rules": wf.Rules(**RULES, **BARE), "graph": LOANS.edges}
    explainer = wf.Explainer(model, **keys, method="search", verbose=False).fit(LOANS.X)
    result = explainer.explain(UNSEEN.X[model.predict(UNSEEN.X) == "deny"].head(100))
    assert result.found.mean() > 0.75
    assert set(result.steps["action"].dropna()) == {action["name"] for action in RULES["actions"]}
