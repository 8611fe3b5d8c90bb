import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.causal.tables import Levels, column, fit_child, ordinal, table
from tests.support.building import fit, uniform_table
from tests.support.methods import METHODS
from wayforward.causal.model import CausalModel
from wayforward.causal.structure import fit_graph, resolve_edges
from wayforward.errors import GraphError

X = np.linspace(-1, 1, 60)
CODES = np.arange(60) % 2
LABEL = Levels(CODES, ("no", "yes"))


def test_a_full_linear_equation_is_used_as_written_even_without_rows():
    equation = {"intercept": 0.1, "coefficients": {"x": 2}, "sd": 0.5}
    known = fit_child(np.full(60, np.nan), equation, x=X, unused=X)
    parents = np.array([[3.0, 9.0]])
    assert (known.mean(parents)[0], known.sd(parents)[0]) == (6.1, 0.5)
    assert (known.choice.form, known.choice.spread) == ("known linear", "known")


def test_what_an_equation_leaves_out_is_fitted():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 2000)
    known = fit_child(7 + 2 * x + np.exp(x) * rng.normal(size=2000), {"x": 2.0}, x=x)
    means = known.mean(column([0, 1]))
    assert means[0] == pytest.approx(7, abs=0.1)
    assert means[1] - means[0] == pytest.approx(2)
    np.testing.assert_allclose(known.sd(column([-0.5, 0.5])), np.exp([-0.5, 0.5]), rtol=0.1)


def test_an_sd_of_zero_is_floored():
    assert fit_child(X, {"coefficients": {"x": 1}, "sd": 0}, x=X).sd(column([0]))[0] > 0


@pytest.mark.parametrize(
    ("parent", "name", "expected"),
    [
        (ordinal(CODES, [12, 36]), "x", [24, 72]),
        (ordinal(CODES, ["low", "high"]), "x", [0, 2]),
        (Levels(CODES, (True, False)), "x", [2, 0]),
        (Levels(CODES, ("x_a", "x_b"), one_hot=True), "x_a", [2, 0]),
    ],
)
def test_coefficients_on_parents_with_levels(parent, name, expected):
    known = fit_child(X, {"intercept": 0, "coefficients": {name: 2}}, x=parent)
    assert known.mean(column([0, 1])).tolist() == expected


def test_a_function_sees_the_users_names_and_levels():
    frames = []

    def mean(parents):
        frames.append(parents.copy())
        parents[7] *= 0
        return np.zeros(len(parents))

    schema, values = table(
        {7: X, "owns": LABEL, "job": Levels(CODES, ("job_a", "job_b"), one_hot=True), "y": X}
    )
    model = CausalModel([("7", "y"), ("owns", "y"), ("job_b", "y")], equations={"y": mean})
    parents = np.array([[0.5, 1, 0]])
    fit_graph(model, schema, values, seed=0).mechanisms[3].mean(parents)
    assert frames[-1].to_dict("records") == [{7: 0.5, "owns": "yes", "job_a": 1, "job_b": 0}]
    assert parents[0, 0] == 0.5


@pytest.mark.parametrize(
    "function",
    [
        lambda p: np.column_stack([0.5 - p["x"] / 2, 0.5 + p["x"] / 2]),
        lambda p: pd.DataFrame({"yes": 0.5 + p["x"] / 2, "no": 0.5 - p["x"] / 2}),
    ],
)
def test_a_function_gives_level_probabilities(function):
    known = fit_child(LABEL, function, x=X)
    assert known.probabilities(column([0.5])).tolist() == [[0.25, 0.75]]
    assert known.probabilities(np.zeros((0, 1))).shape == (0, 2)


@pytest.mark.parametrize(
    "function",
    [
        lambda p: 3 * p["x"].sort_values(),
        lambda p: 3 * p.iloc[::-1],
        lambda p: pd.concat([3 * part["x"] for _, part in p.groupby(p["x"] > 0)]),
    ],
)
def test_means_are_read_by_their_index(function):
    assert fit_child(X, function, x=X).mean(column([2, -1, 1])).tolist() == [6, -3, 3]


def test_probabilities_are_read_by_their_index():
    known = fit_child(
        LABEL, lambda p: pd.DataFrame({"yes": p["x"].abs(), "no": 1 - p["x"].abs()}).sort_values("yes"), x=X
    )
    assert known.probabilities(column([1, 0.25])).tolist() == [[0, 1], [0.75, 0.25]]


@pytest.mark.parametrize(
    "function",
    [
        lambda p: p["x"] - p["x"].mean(),
        lambda p: 1.7e9 + 1e6 * p["x"] / len(p),
        lambda p: p["x"].clip(upper=p["x"].quantile(0.99)),
        lambda p: p["x"].cummax(),
        lambda p: np.sort(p["x"]),
        lambda p: p["x"].sort_values(ignore_index=True),
        lambda p: p["x"] + np.random.default_rng().normal(size=len(p)),
    ],
)
def test_a_function_whose_answer_depends_on_the_batch_is_refused(function):
    with pytest.raises(GraphError, match=r"function for 'y' gave .* and then .* for {'x': .*other rows"):
        fit_child(X, function, x=X)


def test_float32_rounding_is_no_batch_effect():
    known = fit_child(X, lambda p: p["x"].astype("float32") * (1 + 2e-7 * (len(p) % 2)), x=X)
    assert known.mean(column([0.5]))[0] == pytest.approx(0.5)


def test_a_function_given_to_load_is_checked_too(tmp_path):
    def graph(function):
        return CausalModel([("a", "b")], equations={"b": function})

    def model(frame):
        return frame["b"]

    fit(model, 8, graph=graph(lambda p: p["a"]), method=METHODS[0]).save(tmp_path / "x.wf")
    with pytest.raises(GraphError, match="must not depend on the other rows"):
        wf.load(tmp_path / "x.wf", model, graph=graph(lambda p: p["a"].rank())).explain(uniform_table())


@pytest.mark.parametrize(
    ("child", "function", "message"),
    [
        (X, lambda p: 1.0, r"returned shape \(\) for 60 rows"),
        (X, lambda p: np.ones((len(p), 2)), r"returned shape \(60, 2\)"),
        (X, lambda p: p["x"].where(p["x"] > -1), "returned NaN or infinity for {'x': -1.0}"),
        (X, lambda p: ["many"] * len(p), "must return numbers"),
        (X, lambda p: p["x"].set_axis(p.index + 1), "returned a Series whose index is not that of the rows"),
        (X, lambda p: p["x"].set_axis(p.index // 2), "returned a Series whose index is not that of the rows"),
        (X, lambda p: p["z"], "failed on the columns 'x': KeyError: 'z'"),
        (LABEL, lambda p: p["x"], r"returned shape \(60,\) for 60 rows, instead of \(60, 2\)"),
        (LABEL, lambda p: np.ones((len(p), 2)), "must return probabilities"),
        (LABEL, lambda p: np.tile([1.5, -0.5], (len(p), 1)), "must return probabilities"),
        (LABEL, lambda p: p.assign(no=1), "returned the columns 'x', 'no', not one for each of 'no', 'yes'"),
    ],
)
def test_a_function_that_answers_wrongly(child, function, message):
    with pytest.raises(GraphError, match="The function for 'y' " + message):
        fit_child(child, function, x=X)


@pytest.mark.parametrize(
    ("equations", "message"),
    [
        ([1], "`equations` must map"),
        ({"y": "2 * x"}, "equation for 'y' must be a dict of coefficients or a function"),
        ({"y": {"x": "2"}}, "'x' must be a finite number, not '2'"),
        ({"y": {"x": np.nan}}, "'x' must be a finite number"),
        ({"y": {"coefficients": {}, "sd": -1}}, "'y' has a negative sd"),
        ({"y": {"coefficients": {}, "intercpt": 1}}, "unknown key 'intercpt'. Did you mean 'intercept'"),
        ({"y": {"x": 1, "intercept": 1}}, "names 'intercept'.*Write it as"),
        ({"y": {"other": 1}}, "'y' names 'other', which is not one of its parents"),
        ({"y": {"job": 1}}, "multiplies 'job', which is a category"),
        ({"x": {}}, "equation for 'x', which has no parents"),
        ({"othre": {}}, "Did you mean 'other'"),
        ({"job": {"x": 1}}, "'job' has levels"),
        ({"job_a": len, "job_b": len}, "two equations for 'job'"),
    ],
)
def test_equations_are_checked_without_rows(equations, message):
    schema, _ = table({"x": X, "other": X, "job": Levels(CODES, ("job_a", "job_b"), one_hot=True), "y": X})
    with pytest.raises(GraphError, match=message):
        resolve_edges(CausalModel([("x", "y"), ("job", "y"), ("x", "job")], equations=equations), schema)
