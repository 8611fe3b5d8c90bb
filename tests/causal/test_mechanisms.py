import numpy as np
import pandas as pd
import pytest

from tests.causal.tables import Levels, column, draw_levels, fit_child, ordinal, table
from wayforward.causal.curves import softmax
from wayforward.causal.levels import level_at_same_quantile, level_under_gumbel_max
from wayforward.causal.model import CausalModel
from wayforward.causal.order import topological_order
from wayforward.causal.structure import fit_graph, resolve_edges

EDGES = [("a", "b"), ("b", "c"), ("a", "c"), ("c", "d")]
EQUATIONS = {
    "b": {"intercept": 1.0, "coefficients": {"a": 2.0}, "sd": 0.5},
    "c": lambda parents: np.tanh(parents["a"]) * 2 + 0.5 * parents["b"],
    "d": lambda parents: 0.2 * parents["c"] ** 2,
}


def simulate(a, noise):
    b = 1 + 2 * a + noise[0]
    c = np.tanh(a) * 2 + 0.5 * b + noise[1]
    return {"d": 0.2 * c**2 + noise[2], "b": b, "a": a, "c": c}


def counterfactual_table(model, columns, new_a):
    schema, values = table(columns)
    mechanisms = fit_graph(model, schema, values, seed=0).mechanisms
    after = values.copy()
    after[:, schema.positions["a"]] = new_a
    for node in topological_order(4, resolve_edges(model, schema), list(columns)):
        if node in mechanisms:
            parents = list(mechanisms[node].parents)
            after[:, node] = mechanisms[node].counterfactual(
                values[:, node], values[:, parents], after[:, parents]
            )
    return pd.DataFrame(after, columns=list(columns))


@pytest.mark.parametrize(("equations", "tolerance"), [(EQUATIONS, 1e-12), (None, 0.08)])
def test_effects_over_three_hops_match_the_true_equations(equations, tolerance):
    rng = np.random.default_rng(0)
    a, noise = rng.normal(size=3000), rng.normal(0, 0.5, (3, 3000))
    after = counterfactual_table(CausalModel(EDGES, equations=equations), simulate(a, noise), a / 2 + 0.5)
    assert (after - pd.DataFrame(simulate(a / 2 + 0.5, noise))).abs().mean().max() < tolerance


def test_effects_match_dowhy_given_the_same_equations():
    import networkx as nx
    from dowhy import gcm

    class Known(gcm.ml.PredictionModel):
        def __init__(self, function):
            self.function = function

        def fit(self, X, Y):
            pass

        def predict(self, X):
            return self.function(*X.T)[:, None]

        def clone(self):
            return self

    rng = np.random.default_rng(0)
    columns = simulate(rng.normal(size=80), rng.normal(0, 0.5, (3, 80)))
    reference = gcm.InvertibleStructuralCausalModel(nx.DiGraph(EDGES))
    reference.set_causal_mechanism("a", gcm.EmpiricalDistribution())
    means = {"b": lambda a: 1 + 2 * a, "c": lambda a, b: np.tanh(a) * 2 + 0.5 * b, "d": lambda c: 0.2 * c**2}
    for child, mean in means.items():
        reference.set_causal_mechanism(child, gcm.AdditiveNoiseModel(Known(mean)))
    gcm.fit(reference, pd.DataFrame(columns))
    expected = gcm.counterfactual_samples(
        reference, {"a": lambda a: a + 1.5}, observed_data=pd.DataFrame(columns)
    )

    after = counterfactual_table(CausalModel(EDGES, equations=EQUATIONS), columns, columns["a"] + 1.5)
    np.testing.assert_allclose(after, expected[after.columns], atol=1e-9)


@pytest.fixture(scope="module", params=["number", "ordinal", "category"])
def fitted(request):
    rng = np.random.default_rng(0)
    x = rng.normal(size=600)
    y = x**2 + rng.normal(0, 0.3, 600)
    codes = np.digitize(y, [0.5, 1.5])
    child = {"number": y, "ordinal": ordinal(codes, "abcd"), "category": Levels(codes, tuple("abcd"))}
    return fit_child(child[request.param], x=x)


def test_unchanged_parents_give_the_anchor_back_exactly(fitted):
    anchor, before = np.resize([0.0, 1.0, 2.0, 3.0], 40), column(np.linspace(-9, 9, 40))
    now = before.copy()
    now[20:] = 0.0
    after = fitted.counterfactual(anchor, before, now)
    np.testing.assert_array_equal(after[:20], anchor[:20])
    assert (after[20:] != anchor[20:]).any()


def test_a_row_does_not_depend_on_its_batch(fitted):
    rng = np.random.default_rng(1)
    anchor, (before, now) = rng.integers(3, size=9000).astype(float), rng.normal(0, 2, (2, 9000, 1))
    together = fitted.counterfactual(anchor, before, now)
    for row in range(0, 9000, 450):
        alone = fitted.counterfactual(anchor[[row]], before[[row]], now[[row]])
        assert alone[0] == pytest.approx(together[row], abs=1e-10)
    assert fitted.counterfactual(anchor[:0], before[:0], now[:0]).shape == (0,)


def test_a_missing_child_stays_missing(fitted):
    assert np.isnan(fitted.counterfactual(np.array([np.nan]), column([0]), column([2]))).all()


def test_ordinal_keeps_the_midpoint_of_its_interval():
    before, now = np.tile([0.5, 0.3, 0.2], (3, 1)), np.tile([0.2, 0.5, 0.3], (3, 1))
    assert level_at_same_quantile(np.arange(3), before, now).tolist() == [1, 1, 2]
    assert level_at_same_quantile(np.arange(3), now, before).tolist() == [0, 0, 2]


def test_ordinal_at_an_impossible_level_does_not_fall_when_others_rise():
    assert level_at_same_quantile(
        np.array([2]), np.array([[1.0, 0, 0]]), np.array([[0, 1.0, 0]])
    ).tolist() == [2]


@pytest.mark.parametrize("rule", [level_at_same_quantile, level_under_gumbel_max])
def test_equal_probabilities_move_no_level(rule):
    probabilities = np.tile([0.0, 0.7, 0.0, 0.3, 0.0], (5, 1))
    assert rule(np.arange(5), probabilities, probabilities).tolist() == [0, 1, 2, 3, 4]


def simulated_moves(change):
    """For many changes: a level, the rule's answer, and where Gumbel noise sends that level."""
    rng = np.random.default_rng(0)
    noise = rng.gumbel(size=(40_000, 4))
    for _ in range(60):
        logits = rng.normal(size=4)
        before, now = softmax(np.stack([logits, logits + change(rng)]))
        was, becomes = (np.log(before) + noise).argmax(axis=1), (np.log(now) + noise).argmax(axis=1)
        answers = level_under_gumbel_max(np.arange(4), np.tile(before, (4, 1)), np.tile(now, (4, 1)))
        for level, answer in enumerate(answers):
            yield level, answer, np.bincount(becomes[was == level], minlength=4) / (was == level).sum()


def test_category_rule_is_exact_when_one_level_gains():
    cases = simulated_moves(lambda rng: rng.uniform(0, 4) * np.eye(4)[rng.integers(4)])
    clear = [(level, answer, shares) for level, answer, shares in cases if shares.max() > 0.53]
    assert sum(answer != level for level, answer, _ in clear) > 50
    assert all(answer == shares.argmax() for _, answer, shares in clear)


def test_category_leaves_only_a_level_that_it_would_probably_leave():
    """The chance of staying is exact. When several levels gain, sharing the rest by gain is approximate."""
    cases = list(simulated_moves(lambda rng: rng.normal(0, 1.5, 4)))
    chances_of_staying = [shares[level] for level, answer, shares in cases if answer != level]
    assert len(chances_of_staying) > 30
    assert max(chances_of_staying) < 0.52
    agrees = [answer == (shares.argmax() if shares.max() > 0.5 else level) for level, answer, shares in cases]
    assert np.mean(agrees) > 0.9


def test_category_rule_at_its_threshold():
    """With two levels, level 0 stays with probability q₀ / p₀."""
    before, now = np.tile([0.8, 0.2], (2, 1)), np.array([[0.41, 0.59], [0.39, 0.61]])
    assert level_under_gumbel_max(np.array([0, 0]), before, now).tolist() == [0, 1]


def test_fitted_category_effects_beat_standing_still():
    def truth(x):
        return softmax(np.column_stack([0 * x, 2 * x, -2 * x]))

    x = np.random.default_rng(0).normal(size=2000)
    was, becomes = (draw_levels(truth(at), np.random.default_rng(1)) for at in (x, x + 1.5))
    after = fit_child(Levels(was, tuple("abc")), x=x).counterfactual(was, column(x), column(x + 1.5))
    assert np.mean(after == becomes) > np.mean(was == becomes) + 0.15
