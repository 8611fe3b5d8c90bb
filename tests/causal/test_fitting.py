import random

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from tests.causal.tables import Levels, column, draw_levels, fit_child, ordinal, table
from wayforward.causal import training
from wayforward.causal.curves import Encoder, softmax
from wayforward.causal.model import CausalModel
from wayforward.causal.structure import fit_graph
from wayforward.errors import GraphError

N = 3000
GRID = np.linspace(-1.5, 1.5, 13)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("scale", [1e-6, 1.0, 1e9])
def test_linear_child_at_any_scale(rng, scale):
    x = rng.normal(size=N)
    fitted = fit_child(scale * (1000 + 2 * x + rng.normal(0, 0.5, N)), x=(x + 50) / scale)
    parents = column((GRID + 50) / scale)
    assert (fitted.choice.form, fitted.choice.spread) == ("linear", "constant")
    np.testing.assert_allclose(fitted.mean(parents) / scale, 1000 + 2 * GRID, atol=0.05)
    np.testing.assert_allclose(fitted.sd(parents) / scale, 0.5, rtol=0.05)


def test_noise_alone_does_not_buy_a_network():
    for seed in range(12):
        a, b, noise = np.random.default_rng(seed).normal(size=(3, 400))
        choice = fit_child(a - b + noise, a=a, b=b).choice
        assert (choice.form, choice.spread) == ("linear", "constant")


def test_curved_child_gets_a_network_that_levels_off_far_from_the_data(rng):
    x = rng.uniform(-2, 2, N)
    fitted = fit_child(np.sin(2 * x) + rng.normal(0, 0.2, N), x=x)
    assert (fitted.choice.form, fitted.choice.spread) == ("network", "constant")
    assert fitted.choice.log_likelihoods["network"] > fitted.choice.log_likelihoods["linear"] + 0.5
    np.testing.assert_allclose(fitted.mean(column(GRID)), np.sin(2 * GRID), atol=0.05)
    np.testing.assert_allclose(fitted.sd(column(GRID)), 0.2, rtol=0.05)
    assert np.abs(fitted.mean(column([-1e6, -10, 10, 1e6]))).max() < 2


@pytest.mark.parametrize(
    ("true_sd", "form"), [(lambda x: np.exp(0.5 * x), "log-linear"), (lambda x: 0.3 + x**2, "network")]
)
def test_spread_that_depends_on_the_parent(rng, true_sd, form):
    x = rng.uniform(-2, 2, 2 * N)
    fitted = fit_child(x + true_sd(x) * rng.normal(size=2 * N), x=x)
    assert (fitted.choice.form, fitted.choice.spread) == ("linear", form)
    np.testing.assert_allclose(fitted.mean(column(GRID)), GRID, atol=0.1)
    np.testing.assert_allclose(fitted.sd(column(GRID)), true_sd(GRID), rtol=0.12)
    far = fitted.sd(column([-1e9, 1e9]))
    assert ((far > 0.2) & (far < 8)).all()


def test_two_modes_get_their_overall_mean_and_spread(rng):
    """X3 of CIAR eq. 24, whose conditional sd is 3.44 everywhere."""
    x2 = rng.normal(2, 1, 2 * N)
    mode = np.where(rng.random(2 * N) < 0.5, -3.0, 3.5) + rng.normal(0, 0.5, 2 * N)
    fitted = fit_child((x2 - 3) ** 2 + mode + np.sqrt(np.abs(x2)) + rng.normal(2, 1, 2 * N), x2=x2)
    at = GRID + 2
    assert (fitted.choice.form, fitted.choice.spread) == ("network", "constant")
    np.testing.assert_allclose(fitted.mean(column(at)), (at - 3) ** 2 + np.sqrt(at) + 2.25, atol=0.35)
    np.testing.assert_allclose(fitted.sd(column(at)), 3.44, rtol=0.03)


def test_heavy_tailed_parent(rng):
    income, at = rng.lognormal(10, 1.5, N), np.exp([8.0, 10.0, 12.0])
    logarithmic = fit_child(np.log(income) + rng.normal(0, 0.3, N), income=income)
    np.testing.assert_allclose(logarithmic.mean(column(at)), [8, 10, 12], atol=0.12)
    proportional = fit_child(income * rng.normal(1, 0.3, N), income=income)
    np.testing.assert_allclose(proportional.sd(column(at[1:])), 0.3 * at[1:], rtol=0.2)


def test_category_and_ordinal_parents(rng):
    job, grade = rng.integers(3, size=N), rng.integers(4, size=N)
    means, sds = np.array([5.0, -2.0, 1.0]), np.array([0.5, 1.0, 2.0])
    y = means[job] + 0.7 * grade + sds[job] * rng.normal(size=N)
    fitted = fit_child(y, job=Levels(job, ("a", "b", "c", "never")), grade=ordinal(grade, "DCBA"))
    parents = np.array([[0, 3], [1, 3], [2, 3], [3, 3]], dtype=float)
    np.testing.assert_allclose(fitted.mean(parents)[:3], means + 2.1, atol=0.2)
    np.testing.assert_allclose(fitted.sd(parents)[:3], sds, rtol=0.1)
    assert fitted.mean(parents)[3] == pytest.approx(means.mean() + 2.1, abs=0.2)


@pytest.mark.parametrize(("bend", "form"), [(lambda x: x, "linear"), (lambda x: x**2 - 1, "network")])
def test_category_probabilities(rng, bend, form):
    def truth(x):
        return softmax(np.column_stack([0 * x, 1.5 * bend(x), 0.5 - x]))

    x = rng.normal(size=N)
    fitted = fit_child(Levels(draw_levels(truth(x), rng), ("a", "b", "c")), x=x)
    assert fitted.choice.form == form
    np.testing.assert_allclose(fitted.probabilities(column(GRID)), truth(GRID), atol=0.06)


@pytest.mark.parametrize("score", [lambda x: 3 * x, lambda x: 2 * np.exp(x) - 3])
def test_monotone_ordinal_responds_monotonically(rng, score):
    x = rng.uniform(-2, 2, N)
    fitted = fit_child(ordinal(np.digitize(score(x) + rng.normal(size=N), [-2, 0, 1, 3]), "EDCBA"), x=x)
    assert fitted.choice.form.startswith("ordered")
    path = column(np.linspace(-1.5, 6, 200))
    for level in range(5):
        levels = fitted.counterfactual(np.full(200, level), np.zeros((200, 1)), path)
        assert (np.diff(levels) >= 0).all()
        assert levels[-1] == 4


def test_ordinal_that_spreads_out_instead_of_shifting(rng):
    x = rng.normal(size=N)
    fitted = fit_child(ordinal(np.digitize(np.exp(x) * rng.normal(size=N), [-1, 1]), "CBA"), x=x)
    assert not fitted.choice.form.startswith("ordered")
    middle = fitted.probabilities(column([-1.5, 1.5]))[:, 1]
    np.testing.assert_allclose(middle, [1.0, 0.18], atol=0.12)


@pytest.mark.parametrize("make", [Levels, ordinal])
@pytest.mark.parametrize("seen", [[2], [1, 3], [0, 2, 3]])
@pytest.mark.parametrize("n", [6, 300])
def test_levels_that_were_never_seen_have_no_probability(rng, make, seen, n):
    fitted = fit_child(make(np.resize(seen, n), tuple("abcde")), x=rng.normal(size=n))
    probabilities = fitted.probabilities(column(GRID))
    np.testing.assert_allclose(probabilities[:, seen].sum(axis=1), 1)
    assert not np.delete(probabilities, seen, axis=1).any()


def test_a_level_seen_once_may_fall_in_either_part_of_the_split(rng):
    codes = np.concatenate([np.arange(12), np.full(60, 3), np.full(60, 8)])
    fitted = fit_child(ordinal(codes, range(12)), x=rng.normal(size=len(codes)))
    assert (fitted.probabilities(column([0.0])) > 0.002).all()
    assert np.isfinite(list(fitted.choice.log_likelihoods.values())).all()


def test_deterministic_children(rng):
    x = rng.normal(size=500)
    number = fit_child(3 * x + 1, x=x)
    assert number.choice.form == "linear"
    np.testing.assert_allclose(number.mean(column(GRID)), 3 * GRID + 1, atol=1e-9)
    np.testing.assert_allclose(number.sd(column(GRID)), 1e-3 * np.std(3 * x))
    codes = rng.integers(3, size=500)
    label = fit_child(Levels((codes + 1) % 3, tuple("xyz")), x=Levels(codes, tuple("abc")))
    assert label.counterfactual(np.array([1.0, 1.0]), column([0, 0]), column([1, 2])).tolist() == [2, 0]


@pytest.mark.parametrize("n", [1, 2, 3, 10, 150])
@pytest.mark.parametrize("constant", ["child", "parent", "neither"])
def test_tiny_tables_and_constant_columns(rng, n, constant):
    x = np.full(n, 0.1) if constant == "parent" else rng.normal(size=n)
    y = np.full(n, 0.7) if constant == "child" else rng.normal(size=n)
    fitted = fit_child(y, x=x, twin=2 * x)
    parents = np.column_stack([GRID, 2 * GRID])
    assert np.isfinite(fitted.mean(parents)).all()
    assert (fitted.sd(parents) > 0).all()
    if constant != "neither":
        np.testing.assert_allclose(fitted.mean(parents), y.mean(), atol=1e-9)


def test_incomplete_rows_stay_out(rng):
    x = rng.normal(size=90)
    y = 2 * x
    x[:10], y[:10], y[10:30] = np.nan, 1e6, np.nan
    fitted = fit_child(y, x=x)
    assert fitted.choice.rows == 60
    assert fitted.mean(column([1.0])) == pytest.approx(2)


def test_no_complete_rows():
    with pytest.raises(GraphError, match=r"No training row has a value for both 'y' and its parents \('x'\)"):
        fit_child(np.array([1, np.nan]), x=np.array([np.nan, 1]))


def test_a_long_table_is_sampled_throughout():
    x = np.repeat([0.0, 1.0], 30_000)
    fitted = fit_child(1 + 5 * x, x=x)
    assert fitted.choice.rows == 20_000
    assert fitted.mean(column([0, 1])) == pytest.approx([1, 6], abs=1e-9)


def test_fits_repeat_and_leave_global_random_state_alone(rng):
    x = rng.normal(size=400)
    schema, values = table({"x": x, "other": x + rng.normal(size=400), "y": x**2 + rng.normal(size=400)})
    model = CausalModel([("x", "other"), ("x", "y")])

    def global_state():
        return random.getstate(), repr(np.random.get_state())  # noqa: NPY002

    before = global_state()
    both = fit_graph(model, schema, values, seed=3).mechanisms
    alone = fit_graph(model, schema, values, seed=3, skip={1}).mechanisms
    assert global_state() == before
    assert (list(both), list(alone)) == ([1, 2], [2])
    np.testing.assert_array_equal(both[2].mean(column(GRID)), alone[2].mean(column(GRID)))


@pytest.mark.parametrize(
    ("loss", "n_outputs", "n_shared"),
    [
        (training.mean_loss, 1, 0),
        (training.spread_loss, 1, 0),
        (training.softmax_loss, 4, 0),
        (training.ordered_loss, 1, 2),
    ],
)
def test_gradients_match_finite_differences(rng, loss, n_outputs, n_shared):
    schema, parents = table(
        {"x": rng.integers(5, size=60), "job": Levels(rng.integers(3, size=60), tuple("abc"))}
    )
    encoder = Encoder.fit(schema.features, parents, compress=True)
    linear = training.Parameters(training.flat_predictor(encoder, np.zeros(n_outputs)), np.zeros(n_shared))
    start = training.with_network(linear, encoder, 3, rng)
    objective = training.Objective(start, loss, parents, rng.integers(4, size=60).astype(float))
    point = rng.normal(0, 0.4, len(objective.start))
    np.testing.assert_allclose(
        objective(point)[1], approx_fprime(point, lambda v: objective(v)[0]), atol=1e-4
    )
