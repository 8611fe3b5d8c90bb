"""A reading of the model answers the search's questions just as the model would."""

import copy

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import wayforward as wf
from tests.search.test_exact import GOOD, MODELS, TABLE, _behind, _lightgbm, _model
from wayforward.explainer import fitted_of
from wayforward.models.structure import scoring
from wayforward.models.structure.bitmasks import quickest
from wayforward.models.target_model import TargetModel
from wayforward.search.cache import QueryCache
from wayforward.tables.table import Table

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

RULES = wf.Rules(immutable=["fixed"], increments={"b": 0.1})
GRAPH = [("a", "total"), ("c", "total")]


def _fit(model, target=1, table=TABLE, **options):
    options = {"rules": RULES, "method": "search", "verbose": False} | options
    return wf.Explainer(model, target=target, **options).fit(table)


def _questions(explainer, frame=TABLE[:200]):
    """Other rows' values, and in some rows a number that is off the grid or out of range."""
    table, rng = Table(fitted_of(explainer).world.schema, frame), np.random.default_rng(0)
    rows = rng.integers(len(table), size=1500)
    others = table.values[rng.integers(len(table), size=len(rows))]
    others[::9, 0] += 5
    others[::7, 1] += 0.013
    own = table.values[rows]
    return table, rows, np.where((rng.random(own.shape) < 0.5) & ~np.isnan(own + others), others, own)


@pytest.fixture
def asked(monkeypatch):
    counts, real = [], TargetModel.score_all

    def counting(self, frames, n_rows, **options):
        counts.append(n_rows)
        return real(self, frames, n_rows, **options)

    monkeypatch.setattr(TargetModel, "score_all", counting)
    return counts


def _both_ways(explainer, *frame):
    (table, rows, values), model = _questions(explainer, *frame), fitted_of(explainer).target_model
    read, true = QueryCache(table, model).score(rows, values), QueryCache(table, model)
    with true.by_the_model():
        true = true.score(rows, values)
    assert read.accepted.tolist() == true.accepted.tolist()
    assert read.score == pytest.approx(true.score, abs=2e-6)
    assert read.margin == pytest.approx(true.margin, abs=1e-3)


@pytest.mark.parametrize("name", MODELS)
def test_its_answers_are_the_models_own(name, asked):
    explainer = _fit(*_model(name))
    _both_ways(explainer)
    # The rows as they stand, the witnesses, near ties, and then every question for the comparison.
    assert (
        sum(asked[asked.index(200) + 2 : -1])
        < (0.3 if name.startswith(("forest", "tree")) else 0.01) * asked[-1]
    )


@pytest.mark.parametrize("name", ["lightgbm", "xgboost, a grade's chance", "histogram", "catboost"])
def test_masks_give_the_very_sums_that_walking_does(name):
    reading = fitted_of(_fit(*_model(name))).target_model.scorer.reading
    inputs = reading.as_read(reading.numbers(TABLE))
    splits = reading.head.nodes[reading.head.nodes["left"] >= 0]
    at = np.resize(np.arange(len(splits)), len(inputs))
    inputs = inputs.copy()
    inputs[np.arange(len(inputs)), splits["column"][at]] = splits["value"][at]
    quick = quickest(reading.head, reading.width)
    assert quick is not reading.head
    assert np.array_equal(quick(inputs), reading.head(inputs))


def test_a_scaled_number_with_many_values_follows_a_line():
    table = TABLE[["a", "c"]].assign(b=np.random.default_rng(0).normal(size=len(TABLE)))
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(table, GOOD)
    explainer = _fit(model, table=table, rules=wf.Rules(immutable=[]))
    assert fitted_of(explainer).target_model.scorer.spellings.by_feature["slope"][2] == pytest.approx(
        1 / table["b"].std(ddof=0)
    )
    _both_ways(explainer, table[["a", "c", "b"]][:200])


def test_rows_in_narrower_floats_are_read_as_they_are_stored():
    _both_ways(_fit(*_model("lightgbm")), TABLE[:200].astype({"b": "float32"}))


def test_a_model_that_was_fitted_again_is_asked_itself():
    model = copy.deepcopy(_model("lightgbm")[0])
    explainer = _fit(model)
    model.fit(TABLE[:300], GOOD[:300])
    _both_ways(explainer)


def test_plans_with_a_graph_and_rivals_are_those_that_the_models_themselves_give(asked, monkeypatch):
    model = _behind(_lightgbm())
    rivals = wf.retrained(model, TABLE, GOOD, n=4)

    def explain():
        explainer = _fit(model, graph=GRAPH)
        prepared = fitted_of(explainer).rivals(rivals)
        asked.clear()
        return explainer.explain(TABLE[:40], rivals=prepared), sum(asked)

    read, few = explain()
    monkeypatch.setattr(scoring, "_MOST_INPUTS_A_FEATURE", 0)
    true, many = explain()
    assert read.found.any()
    assert read.counterfactuals.equals(true.counterfactuals)
    assert read.summary["score_after"].equals(true.summary["score_after"])
    assert few < many / 5  # The rivals that state the chance are still called.


def test_a_wrong_reading_costs_no_plan_and_gives_no_false_one(monkeypatch):
    model, target = _model("xgboost, scaled")
    explainer, real = _fit(model, target), scoring._TableScorer.__call__
    true = explainer.explain(TABLE[:30])

    def too_kind(self, target_model, rows, values):
        scores = real(self, target_model, rows, values)
        scores.accepted[:] = ~np.isnan(scores.score)
        return scores

    monkeypatch.setattr(scoring._TableScorer, "__call__", too_kind)
    result = explainer.explain(TABLE[:30])
    assert result.found.tolist() == true.found.tolist()
    assert (model.predict_proba(result.counterfactuals)[:, 1] >= 0.8).all()
