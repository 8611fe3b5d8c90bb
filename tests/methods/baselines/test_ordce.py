"""OrdCE against enumeration of every set of values in every order, and through the explainer."""

import itertools
import time

import numpy as np
import pandas as pd
import pytest
from scipy.stats import gaussian_kde
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import wayforward as wf
from tests.support.building import SD, actions_of, end_of, fit, linear, row, statuses, uniform_table
from wayforward.errors import ModelError
from wayforward.methods.baselines.ordce.method import OrdCE
from wayforward.methods.baselines.ordce.solving import optimise
from wayforward.pipeline.explain import begin
from wayforward.tables.table import Table

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

NO, YES = np.arange(2)  # `fit` would take a plain int for a cutoff.
EDGES = [("a", "b"), ("b", "c"), ("a", "c")]
MODELS = {
    "linear": lambda: LogisticRegression(),
    "tree": lambda: DecisionTreeClassifier(max_depth=5, random_state=0),
    "forest": lambda: RandomForestClassifier(4, max_depth=4, random_state=0),
    "network": lambda: MLPClassifier([8], solver="lbfgs", alpha=1.0, max_iter=60, random_state=0),
}


def people():
    """Effects of both signs, so that the causal order is not always the cheapest."""
    rng = np.random.default_rng(0)
    a = rng.integers(0, 6, 400)
    b = np.clip(np.rint(0.8 * a + rng.normal(0.5, 1, 400)), 0, 5).astype(int)
    c = np.clip(np.rint(3 - 0.9 * a + 0.7 * b + rng.normal(0, 1, 400)), 0, 5).astype(int)
    table = pd.DataFrame({"a": a, "b": b, "c": c, "job": rng.choice(["x", "y", "z"], 400)})
    return table, (a + 0.7 * b + 1.3 * c + 1.5 * (table["job"] == "z") + rng.normal(0, 1, 400) > 9.5) * 1


def trained(kind):
    columns = make_column_transformer((OneHotEncoder(), ["job"]), remainder=StandardScaler())
    return make_pipeline(columns, MODELS[kind]()).fit(*people())


def searching(explainer, frame):
    fitted = explainer._fitted
    return begin(fitted.world, fitted.target_model, Table(fitted.world.schema, frame), seed=0)[0]


def total_effects(table):
    """In the columns' own units."""
    ab = LinearRegression().fit(table[["a"]], table["b"]).coef_[0]
    ac, bc = LinearRegression().fit(table[["a", "b"]], table["c"]).coef_
    return {("a", "b"): ab, ("b", "c"): bc, ("a", "c"): ac + ab * bc}


def objective(start, steps, effects, sd, gamma):
    total, efforts = 0.0, {}
    for name, value in steps:
        change = 1.0 if name == "job" else value - start[name]
        efforts[name] = change - sum(effects.get((other, name), 0) * done for other, done in efforts.items())
        total += (abs(change) + gamma * abs(efforts[name])) / sd.get(name, 1.0)
    return total


def accepted_ends(model, target):
    ends = pd.DataFrame(itertools.product(range(6), range(6), range(6), "xyz"), columns=[*"abc", "job"])
    if isinstance(target, wf.AtLeast | wf.AtMost):
        keep = target.sign * (model.predict_proba(ends)[:, target.of] - target.value) >= 0
    else:
        keep = model.predict(ends) == target
    return ends[keep].to_dict("records")


def every_plan(start, ends, most):
    for end in ends:
        if len(changes := [(name, end[name]) for name in end if end[name] != start[name]]) <= most:
            yield from itertools.permutations(changes)


def named(features, values):
    return [
        ("job", "xyz"[int(value)]) if feature == 3 else ("abc"[feature], value)
        for feature, value in zip(features, values, strict=True)
        if feature >= 0
    ]


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize(
    ("target", "most", "gamma"),
    [(YES, 4, 1.0), (NO, 2, 0.5), (wf.AtLeast(0.7, of=1), 3, 4.0), (wf.AtMost(0.2, of=0), 2, 1.0)],
)
def test_values_and_order_are_the_best_of_all(kind, target, most, gamma):
    table, model = people()[0], trained(kind)
    explainer = fit(model, target, table, graph=EDGES, method=OrdCE(max_changes=most, gamma=gamma))
    method, search = explainer.method_, searching(explainer, table)
    rows = np.flatnonzero(~search.before.accepted)[:2]
    plans, ends = method.propose(search, rows, 0 * rows), accepted_ends(model, target)
    pricing = total_effects(table), table[[*"abc"]].std(ddof=0).to_dict(), gamma
    for at, start in enumerate(table.iloc[rows].to_dict("records")):
        least = min(objective(start, plan, *pricing) for plan in every_plan(start, ends, most))
        # Also the bare program, so that the greedy start cannot hide a fault in it.
        problem = method.problem(search, rows[at])
        picked = optimise(problem, method.goal_, time.monotonic() + 60)
        bare = named(problem.candidates.features[picked], problem.candidates.values[picked])
        for steps in (named(plans.levers[at], plans.values[at]), bare):
            assert start | dict(steps) in ends
            assert objective(start, steps, *pricing) == pytest.approx(least, rel=2e-4)


def threshold_model(table, weights, least):
    model = LogisticRegression().fit(table, np.arange(len(table)) % 2)
    model.coef_, model.intercept_ = np.array([weights], dtype=float), np.array([0.5 - least])
    return model


def chain(slope):
    rng = np.random.default_rng(0)
    cause = rng.integers(0, 11, 2000)
    return pd.DataFrame({"b": slope * cause + rng.integers(-3, 4, 2000), "a": cause})


@pytest.mark.parametrize(("slope", "order"), [(1, "ab"), (-1, "ba")])
def test_a_cause_goes_first_only_if_it_helps(slope, order):
    table = chain(slope)
    rules = {"max_change": {"a": 2, "b": 2}}
    explainer = fit(
        threshold_model(table, [1, 1], 6), YES, table, graph=[("a", "b")], method=OrdCE(), **rules
    )
    search, rows = searching(explainer, row(b=0, a=2)), np.array([0])
    plans = explainer.method_.propose(search, rows, rows)
    assert "".join(table.columns[plans.levers[0]]) == order
    assert explainer.method_.raw_ends(search, rows).tolist() == [[2, 4]]


def test_raw_ends_leave_descendants_put_but_plans_do_not():
    table = chain(1)
    model = threshold_model(table, [0, 1], 7)
    explainer = fit(model, YES, table, graph=linear(b={"a": 1}), method=OrdCE())
    start = row(b=3, a=2)
    assert explainer.method_.raw_ends(searching(explainer, start), np.array([0])).tolist() == [[3, 7]]
    assert end_of(explainer.explain(start)) == {"b": 8, "a": 7}


def test_without_a_graph_lingam_finds_total_effects():
    noise = np.random.default_rng(0).uniform(-1, 1, (3, 2000))
    b = 2 * noise[0] + noise[1]
    table = pd.DataFrame({"c": noise[2] - 0.5 * b, "a": noise[0], "b": b})
    before = np.random.get_state()  # noqa: NPY002
    found = fit(threshold_model(table, [1, 1, 1], 1), YES, table, method=OrdCE()).method_.interactions_
    np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002
    sd = table.std(ddof=0).to_numpy()
    expected = [[0, 0, 0], [-1, 0, 2], [-0.5, 0, 0]]
    np.testing.assert_allclose(found.matrix * sd / sd[:, None], expected, atol=0.08)
    assert found.order == [1, 2, 0]


@pytest.mark.parametrize("kind", MODELS)
def test_without_an_ordering_cost_plans_cost_what_exhaustive_search_pays(kind):
    table, model = people()[0], trained(kind)
    rules = {"immutable": ["b"], "increase_only": ["a"], "costs": {"c": 2.0}, "max_actions": 2}
    ours = fit(model, YES, table, method=OrdCE(gamma=0.0), **rules).explain(table[:6])
    best = fit(model, YES, table, **rules).explain(table[:6])
    assert ours.found.tolist() == best.found.tolist()
    assert ours.found.sum() >= 3
    np.testing.assert_allclose(ours.summary["cost"][ours.found], best.summary["cost"][best.found], rtol=2e-4)


@pytest.mark.parametrize("time_limit", [10.0, 0.0])
def test_rules_given_to_explain_close_candidates(time_limit):
    model = threshold_model(uniform_table(), [3, 2, 1], 12)
    explainer, start = fit(model, YES, method=OrdCE(time_limit=time_limit)), row(a=0, b=0, c=0)
    assert actions_of(explainer.explain(start)) == [("a", 4)]
    result = explainer.explain(start, rules=wf.Rules(immutable=["a"]))
    assert actions_of(result) == [("b", 6)]
    assert result.summary["cost"].item() == pytest.approx(6 / SD)


def test_a_row_out_of_reach_comes_back_as_it_is():
    explainer = fit(threshold_model(uniform_table(), [1, 1, 1], 20), YES, method=OrdCE(max_changes=1))
    rows = pd.DataFrame({"a": [1, 9], "b": [1, 9], "c": [1, 1]})
    assert statuses(explainer.explain(rows)) == ["not_found", "found"]
    ends = explainer.method_.raw_ends(searching(explainer, rows), np.arange(2))
    assert ends[0].tolist() == [1, 1, 1]
    assert ends[1].sum() == 20


def test_a_tree_routes_a_missing_cell_and_meets_a_cutoff_of_one():
    table = uniform_table("ab").astype(float)
    table = pd.concat([table, table.assign(b=np.nan)], ignore_index=True)
    model = DecisionTreeClassifier(random_state=0).fit(table, table["a"] >= np.where(table["b"].isna(), 8, 4))
    explainer = fit(model, wf.AtLeast(1, of=True), table, method=OrdCE())
    assert actions_of(explainer.explain(row(a=1.0, b=np.nan))) == [("a", 8)]


def test_trees_that_no_change_reaches_still_vote():
    table = uniform_table("ab")
    model = RandomForestClassifier(8, max_depth=1, random_state=0).fit(table, table["a"] + table["b"] > 10)
    explainer, start = fit(model, YES, table, method=OrdCE(), immutable=["b"]), row(a=0, b=8)
    problem = explainer.method_.problem(searching(explainer, start), 0)
    picked = optimise(problem, explainer.method_.goal_, time.monotonic() + 60)
    least = model.predict(pd.DataFrame({"a": range(11), "b": 8})).argmax()
    assert sum(tree.tree_.feature[0] == 1 for tree in model.estimators_) > 1
    assert problem.candidates.values[picked].tolist() == [least]


def test_values_that_an_encoder_refuses_are_left_out():
    table = pd.DataFrame({"months": [1, 4, 9] * 20})
    model = make_pipeline(OneHotEncoder(), LinearSVC()).fit(table, table["months"] == 9)
    assert actions_of(fit(model, True, table, method=OrdCE()).explain(row(months=1))) == [("months", 9)]


def test_the_percentile_distance_follows_a_kernel_density():
    table = uniform_table()
    explainer = fit(threshold_model(table, [1, 1, 1], 20), YES, method=OrdCE(distance="percentile"))
    own = explainer.method_.problem(searching(explainer, row(a=2, b=2, c=2)), 0).candidates
    tails = np.array([gaussian_kde(table["a"]).integrate_box_1d(value, np.inf) for value in range(11)])
    expected = np.abs(np.log2(tails / tails[2]))[own.values.astype(int)]
    np.testing.assert_allclose(own.distances, expected, rtol=0.02)


@pytest.mark.parametrize(
    ("model", "n_classes", "target", "message"),
    [
        (GradientBoostingClassifier(n_estimators=3), 2, YES, "This model is a GradientBoostingClassifier"),
        (LinearRegression(), 2, wf.AtLeast(0.5), "This model is a LinearRegression"),
        (LogisticRegression(), 3, YES, "has 3 classes"),
        (MLPClassifier([3, 3], solver="lbfgs", random_state=0), 2, YES, "has 2 hidden layers"),
        (MLPClassifier([3], "tanh", solver="lbfgs", random_state=0), 2, YES, "uses 'tanh'"),
        (make_pipeline(PCA(), LogisticRegression()), 2, YES, "mixes 'a', 'b', 'c'"),
        (SGDClassifier("modified_huber", alpha=1, random_state=0), 2, wf.AtLeast(0.7, of=1), "logistic"),
    ],
)
def test_other_models_are_refused(model, n_classes, target, message):
    table = uniform_table()
    with pytest.raises(ModelError, match=message):
        fit(model.fit(table, table["a"] * n_classes // 11), target, method=OrdCE())


@pytest.mark.parametrize(
    ("settings", "message"), [({"distance": "l2"}, "no distance 'l2'"), ({"max_changes": 0}, "from 1 up")]
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(wf.WayforwardError, match=message):
        OrdCE(**settings)


def test_a_bare_array_model_and_a_row_with_nothing_open():
    table = uniform_table().to_numpy()
    model = threshold_model(table, [3, -2, -1], 24)
    explainer = fit(model, YES, table, method=OrdCE(), increase_only=[0, 1, 2])
    rows = np.array([[1, 0, 0], [10, 10, 10]])
    assert statuses(explainer.explain(rows)) == ["found", "impossible"]
    ends = explainer.method_.raw_ends(searching(explainer, pd.DataFrame(rows)), np.arange(2))
    assert ends.tolist() == [[8, 0, 0], [10, 10, 10]]
