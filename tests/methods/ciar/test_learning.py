import numpy as np
import pandas as pd
import pytest
import torch

import wayforward as wf
from tests.support.building import Spy, fit, linear, uniform_table
from wayforward.methods.ciar.episodes import Episodes
from wayforward.methods.ciar.experience import gather, group_advantages
from wayforward.methods.ciar.objective import terms
from wayforward.methods.ciar.training import Check, losses_of
from wayforward.pipeline.explain import begin
from wayforward.tables.table import Table

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "strong": RNG.normal(size=600).round(2),
        "weak": RNG.normal(size=600).round(2),
        "harmful": RNG.normal(size=600).round(2),
        "job": RNG.choice(["a", "b", "c"], 600),
    }
)


def model(frame):
    return -3 * frame["strong"] + 0.3 * frame["weak"] - 0.1 * frame["harmful"].abs()


def search_for(explainer, rows):
    fitted = explainer._fitted
    return begin(fitted.world, fitted.target_model, Table(fitted.world.schema, rows), seed=0)[0]


def sampled(explainer, rows, repeats):
    search, policy = search_for(explainer, rows), explainer.method_._policy
    each = np.arange(len(rows)).repeat(repeats)
    keys = np.random.default_rng(1).integers(2**64, size=len(each), dtype=np.uint64)
    episodes = Episodes(
        search.start(each), search.before.margin[each], keys, np.ones(len(each)), np.full(len(each), np.inf)
    )
    return episodes, gather(policy, search.world, search.cache, episodes)


def test_one_greedy_pass_learns_the_cheapest_feature_and_how_far_to_go():
    explainer = fit(model, 1.5, TABLE, method=wf.CIAR(hidden=32), ranges={"strong": (-4, 4)})
    rows = TABLE[model(TABLE) < 1.5]
    result = explainer.explain(rows, effort="fast")
    optimum = (1.5 - model(rows)) / 3 / TABLE["strong"].std()
    assert result.found.mean() >= 0.99  # What `fast` aims for; `balanced` finds the rest.
    assert explainer.explain(rows[~result.found]).found.all()
    assert result.summary["cost"].sum() < 1.25 * optimum.sum()
    curve = explainer.method_.learning_curve_
    assert curve["cost"].iloc[-1] < curve["cost"].iloc[0]


def test_it_learns_to_pick_a_level_and_to_act_through_the_graph():
    table = TABLE.assign(child=2 * TABLE["strong"])

    def needs_both(frame):
        return frame["child"].clip(upper=1) + 5 * (frame["job"] == "c")

    rules = {"indirect": ["child"], "max_actions": 2}
    explainer = fit(
        needs_both,
        6,
        table,
        graph=linear(child={"strong": 2}),
        method=wf.CIAR(max_updates=30, hidden=32),
        **rules,
    )
    result = explainer.explain(table[needs_both(table) < 6], effort="fast")
    assert result.found.mean() > 0.97
    assert set(result.steps.loc[result.steps["kind"] == "action", "feature"]) == {"strong", "job"}


def test_training_stops_when_it_stops_improving():
    explainer = fit(lambda frame: frame["a"], 1, uniform_table("a"), method=wf.CIAR(hidden=16))
    assert explainer.method_.learning_curve_["update"].iloc[-1] < 60


@pytest.mark.parametrize("budget", [10, 3_000, 20_000])
def test_training_keeps_within_its_queries(budget):
    spy = Spy(model)
    fit(spy, 1.5, TABLE, method=wf.CIAR(max_queries=budget, hidden=8))
    # Each row is scored to see what kind of output there is, for itself, and in other company.
    set_up = 3 * len(TABLE) + 2 * 32 + 8 + 16
    assert sum(map(len, spy.frames)) <= budget + set_up


@pytest.mark.parametrize(
    "switches", [{}, {"gumbel_softmax": True}, {"components": 1}, {"eta": 0.0, "effects": False}]
)
def test_the_printed_method_learns_with_each_switch(switches):
    method = wf.CIAR.paper(max_updates=50, hidden=32, learning_rate=0.02, **switches)
    explainer = fit(
        model, 1.5, TABLE, graph=[("weak", "harmful"), ("weak", "job")], method=method, max_actions=1
    )
    assert explainer.explain(TABLE[model(TABLE) < 1.5], effort="fast").found.mean() > 0.6


def test_the_intervention_cost_keeps_the_printed_method_inside_the_band():
    table = TABLE[["weak"]].assign(child=TABLE["weak"] + 0.2 * TABLE["strong"])

    def outside(eta):
        method = wf.CIAR.paper(eta=eta, max_updates=60, hidden=16, learning_rate=0.02)
        explainer = fit(
            lambda frame: frame["child"], 1, table, graph=[("weak", "child")], method=method, max_actions=1
        )
        rows = table[table["child"] < 0]
        search = search_for(explainer, rows)
        plans = explainer.method_.propose(search, np.arange(len(rows)), np.zeros(len(rows), int))
        return np.mean((plans.levers[:, 0] == 1) & (np.abs(plans.values[:, 0] - rows["weak"]) > 0.55))

    assert outside(0.0) > 0.3
    assert outside(1.0) < 0.05


def test_the_printed_reward_is_the_win_less_the_distance_and_minus_five_for_a_broken_rule():
    table = uniform_table("a")
    method = wf.CIAR.paper(max_updates=1, hidden=8, distance_weight=0.1)
    explainer = fit(lambda frame: frame["a"], 8, table, method=method, increase_only=["a"])
    episodes, experience = sampled(explainer, pd.DataFrame({"a": [5]}), 300)
    wanted = np.rint(5 + experience.decisions.drawn * table["a"].std(ddof=0))
    legal = (wanted >= 5) & (wanted <= 10)
    expected = np.where(legal, (wanted >= 8) - 0.1 * (wanted - 5) / table["a"].std(ddof=0), -5)
    assert experience.returns == pytest.approx(expected)
    assert (episodes.state.values[~legal, 0] == 5).all() and 0 < legal.mean() < 1


@pytest.mark.parametrize("gumbel_softmax", [False, True])
def test_draws_follow_the_probabilities_that_training_computes(gumbel_softmax):
    """The mean gradient of the log-probability is zero only if draws come from that very distribution."""
    method = wf.CIAR(max_updates=8, hidden=8, gumbel_softmax=gumbel_softmax)
    explainer = fit(model, 1.5, TABLE, method=method, max_actions=1)
    experience = sampled(explainer, TABLE[model(TABLE) < 1.5][:1], 40_000)[1]
    policy = explainer.method_._policy
    weights = {
        name: torch.tensor(array, dtype=torch.float32, requires_grad=True)
        for name, array in policy.weights.items()
    }
    object.__setattr__(experience.decisions, "observed", experience.decisions.observed.astype(np.float32))
    terms(policy, weights, experience, 2.5).log_probability.mean().backward()
    assert weights["output_bias"].grad.abs().max() < 0.03
    assert weights["feature_bias"].grad.abs().max() < 0.03


def test_a_feature_is_never_drawn_twice_and_a_frozen_one_never():
    explainer = fit(model, 100, TABLE, method=wf.CIAR(max_updates=1, hidden=8), immutable=["weak"])
    plans = sampled(explainer, TABLE[:20], 10)[0].state.plans
    assert (np.sort(plans.levers, axis=1) == [0, 2, 3]).all()


def test_any_win_beats_any_failure_and_a_cheaper_win_beats_a_dearer():
    explainer = fit(model, 1.5, TABLE, method=wf.CIAR(max_updates=1, hidden=8))
    episodes = sampled(explainer, TABLE[model(TABLE) < 1.5][:1], 64)[0]
    advantages, won = group_advantages(episodes, np.zeros(len(episodes.won) // 64, dtype=bool)), episodes.won
    assert advantages[won].min() > advantages[~won].max()
    assert (np.diff(advantages[won][np.argsort(episodes.state.cost[won])]) <= 0).all()


def test_a_bad_setting_is_named():
    with pytest.raises(wf.WayforwardError, match="hidden is a whole number from 1 up, not 0"):
        wf.CIAR(hidden=0)


def test_a_number_with_few_values_is_set_to_just_the_one_that_works():
    table = pd.DataFrame({"years": np.tile(np.arange(16), 20), "noise": np.linspace(0, 1, 320)})
    method = wf.CIAR(max_updates=25, hidden=16)
    explainer = fit(lambda frame: frame["years"], 14, table, method=method, actionable=["years"])
    assert set(explainer.explain(table[:14], effort="fast").counterfactuals["years"]) == {14}


def test_the_policy_knows_what_to_do_without_its_favourite_feature():
    method = wf.CIAR(max_updates=40, hidden=32)
    explainer = fit(lambda frame: frame["strong"] + frame["weak"] / 2, 0, TABLE, method=method)
    rows = TABLE[(TABLE["strong"] + TABLE["weak"] / 2).between(-0.5, 0) & (TABLE["weak"] < 1)]
    result = explainer.explain(rows, effort="fast", rules=wf.Rules(immutable=["strong"]))
    assert result.found.mean() > 0.9  # Trained with no limits, it solves under two thirds.


def test_a_checkpoint_that_mostly_fails_never_wins_by_its_few_cheap_plans():
    early, late = Check(rest=0.3, failed=0.8, cost=1.0), Check(rest=3.1, failed=0.02, cost=3.2)
    first, second = losses_of([early, late])
    assert second < first
