"""Plans under uncertain effects, and their chance."""

import re

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.building import actions_of, assert_same_results, fit, row, statuses
from wayforward.world.confidence import lower_bound

EDGE = ("dose", "score")


def trial(n=300, seed=0, noise=4.0):
    """A dose adds 2 to the score."""
    rng = np.random.default_rng(seed)
    dose = rng.uniform(0, 10, n).round(1)
    return pd.DataFrame({"dose": dose, "score": (2 * dose + rng.normal(0, noise, n)).round(2)})


def fitted(X, model=lambda frame: frame.score, cutoff=12, graph=(EDGE,), method="search", **rules):
    rules = wf.Rules(**{"indirect": ["score"], "immutable": [], "overshoot": 0} | rules)
    return wf.Explainer(
        model, target=wf.AtLeast(cutoff), rules=rules, graph=list(graph), method=method, verbose=False
    ).fit(X)


@pytest.fixture(scope="module")
def explainer():
    return fitted(trial())


def test_over_many_training_tables_the_defaults_truly_work_and_bare_plans_are_a_toss():
    start, works, chances = row(dose=2.0, score=2.0), {0: [], 0.95: []}, []
    for seed in range(30):
        bare = fitted(trial(90, seed), confidence=0)
        for level, outcomes in works.items():
            result = bare.explain(start, rules=wf.Rules(confidence=level))
            outcomes += [2 + 2 * (dose - 2) >= 12 for dose in result.counterfactuals.dose]
        chances.append(result.summary.chance.item())
    assert 0.25 < np.mean(works[0]) < 0.75
    assert len(works[0.95]) == 30
    assert np.mean(works[0.95]) >= 0.85
    assert 0.9 < np.mean(chances) < 0.99


def test_a_higher_confidence_costs_more_and_changes_nobodys_answer_today(explainer):
    X = pd.DataFrame({"dose": [2.0, 2.0], "score": [2.0, 12.0]})
    results = [explainer.explain(X, rules=wf.Rules(confidence=level)) for level in (0.95, 0.995)]
    bare = fitted(trial(), confidence=0).explain(X)
    assert bare.summary.cost[0] < results[0].summary.cost[0] < results[1].summary.cost[0]
    assert all(statuses(result) == ["found", "accepted"] for result in (bare, *results))
    assert bare.summary.chance.isna().all()
    with pytest.raises(wf.RuleError, match="confidence is looser"):
        explainer.explain(X, rules=wf.Rules(confidence=0.9))


def test_the_advice_says_what_its_chance_assumes(explainer):
    said = str(explainer.explain(row(dose=2.0, score=2.0))[0])
    assert re.search(
        r"chance of a yes is (about|over) \d\d%, if the causal graph is right and effects are alike", said
    )


def test_someone_with_no_plan_that_holds_is_shown_the_safest():
    X, start = trial(), row(dose=2.0, score=2.0)
    least = fitted(X, confidence=0).explain(start).counterfactuals.dose.item()
    result = fitted(X, ranges={"dose": (0, least + 0.1)}).explain(start)
    closest = result[0].closest
    assert statuses(result) == ["impossible"]
    assert closest.row.dose.item() == pytest.approx(least + 0.1)
    assert closest.score >= 12
    assert 0.3 < closest.chance < 0.95
    assert "No plan exists that is safe enough" in str(result[0])
    assert "the safest way found" in str(closest)
    assert np.isnan(result.summary.chance.item())
    again = wf.Result.from_json(result.to_json())
    assert (str(again[0]), str(again[0].closest)) == (str(result[0]), str(closest))


def test_the_search_changes_the_plan_and_not_only_its_size():
    """A rare drug's effect is the better buy on paper, but is hardly known."""
    rng, X = np.random.default_rng(1), trial(600, noise=1.0)
    X["drug"] = np.where(X.index < 12, rng.uniform(0, 10, 600).round(1), 0)
    X["score"] += (2 * X.drug).round(2)
    graph = [EDGE, ("drug", "score", {"coefficient": 2, "se": 1.5})]
    options = {"graph": graph, "costs": {"drug": 0.8 * X.drug.std() / X.dose.std()}}
    start = row(dose=2.0, drug=0.0, score=4.0)
    bare, safe = (
        fitted(X, confidence=level, **options).explain(start).counterfactuals for level in (0, 0.95)
    )
    assert bare.drug.item() > 3 > 1 > safe.drug.item()


@pytest.mark.parametrize("settled", [True, False])
def test_no_plan_rests_on_a_guessed_direction(settled, tmp_path):
    explainer = fitted(trial(), graph=[(*EDGE, {"settled": settled})])
    explainer.save(tmp_path / "x.wf")
    result = wf.load(tmp_path / "x.wf", explainer.model).explain(row(dose=2.0, score=2.0))
    assert result.found.item() == settled
    assert settled or result[0].closest.chance == pytest.approx(0.5, abs=0.1)


def test_a_guessed_edge_may_also_do_harm_the_other_way(tmp_path):
    def model(frame):
        return frame.score - frame.dose

    def raised(settled):
        graph = [(*EDGE, {"settled": settled})]
        fitted(trial(noise=1.0), model, 4, graph, indirect=["dose"], band=50).save(tmp_path / "x.wf")
        return (
            wf.load(tmp_path / "x.wf", model).explain(row(dose=2.0, score=4.0)).counterfactuals.score.item()
        )

    with pytest.warns(wf.WayforwardWarning, match="no causes"):
        assert [raised(True), raised(False)] == pytest.approx([6, 8], abs=0.4)


def test_whether_a_category_moves_is_part_of_the_doubt():
    rng = np.random.default_rng(0)
    dose = rng.uniform(0, 10, 3000).round(1)
    X = pd.DataFrame({"dose": dose, "well": np.where(rng.logistic(size=3000) < dose - 4, "yes", "no")})
    options = {"model": lambda frame: 1.0 * (frame.well == "yes"), "cutoff": 1, "graph": [("dose", "well")]}
    bare, safe = (
        fitted(X, indirect=["well"], confidence=level, **options).explain(row(dose=0.0, well="no"))
        for level in (0, 0.95)
    )
    truly = [1 / (1 + np.exp(4 - result.counterfactuals.dose.item())) for result in (bare, safe)]
    assert truly[0] == pytest.approx(0.5, abs=0.06)
    assert 0.92 < truly[1] < 0.995
    assert safe.summary.chance.item() == pytest.approx(truly[1], abs=0.04)


def test_a_row_gets_the_same_alone_as_among_others():
    X = trial().assign(other=np.arange(300) % 17)
    explainer = fitted(X, lambda frame: frame.score + 2 * np.sin(frame.other), overshoot=0.5)
    rows = X[X.score < 9].head(6)
    together = explainer.explain(rows, n_plans=2).summary
    alone = pd.concat(explainer.explain(rows.iloc[[at]], n_plans=2).summary for at in (1, 4))
    pd.testing.assert_frame_equal(together.iloc[[1, 4]], alone, rtol=1e-9)


def test_ciar_is_rewarded_for_plans_that_hold(tmp_path):
    X = trial()
    explainer = fitted(X, method=wf.CIAR(max_updates=5, hidden=16, max_queries=40_000))
    explainer.save(tmp_path / "x.wf")
    rows = X[X.score.between(4, 10) & (X.dose < 4)].head(10)
    result = explainer.explain(rows)
    assert result.found.all()
    assert result.summary.chance.mean() > 0.85
    assert explainer.method_.learning_curve_.queries.max() <= 40_000
    assert_same_results(wf.load(tmp_path / "x.wf", explainer.model).explain(rows), result)


def test_both_are_off_as_the_papers_have_it():
    X = trial()
    rules = wf.Rules(indirect=["score"], immutable=[])
    explainer = wf.Explainer(
        lambda frame: frame.score,
        target=wf.AtLeast(12),
        rules=rules,
        graph=[EDGE],
        method=wf.CIAR.paper(max_updates=1, hidden=8),
        verbose=False,
    )
    result = explainer.fit(X).explain(row(dose=2.0, score=2.0))
    assert result.found.all()
    assert result.summary.chance.isna().all()
    assert result.steps.safe_until.isna().all()


@pytest.mark.parametrize("bad", [1, 95, -0.1, np.nan, "95%", True, None])
def test_a_confidence_is_a_share(bad):
    with pytest.raises(wf.RuleError, match="The rule confidence cannot be"):
        wf.Rules(confidence=bad)


@pytest.mark.parametrize(("level", "count"), [(0.8, 20), (0.95, 20), (0.99, 100)])
def test_a_fresh_draw_passes_the_lower_bound_as_often_as_asked(level, count):
    draws = np.random.default_rng(0).normal(size=(40_000, 1 + count))
    passed = np.mean(draws[:, 0] > lower_bound(draws[:, 1:], level, count))
    assert passed == pytest.approx(level, abs=(1 - level) / 4)


def test_a_lucky_draw_is_no_risk():
    margins = np.array([[0.1] * 14 + [9.0] * 6])
    assert lower_bound(margins, 0.95, 20) == pytest.approx(0.1)


@pytest.mark.parametrize("order", ["abu", "bau"])
def test_a_proof_tries_both_orders_where_a_reversed_edge_would_link_two_actions(order):
    rng = np.random.default_rng(0)
    u = rng.integers(0, 21, 2000)
    table = pd.DataFrame({"a": u + rng.integers(-3, 4, 2000), "b": u + rng.integers(-3, 4, 2000), "u": u})
    graph = wf.CausalModel([("u", "a")])
    graph.add_edge("u", "b", settled=False)

    def model(frame):
        return 1.0 * ((frame["a"] == 12) & (frame["b"] >= 13))

    explainer = fit(model, 1, table[list(order)], graph=graph, actionable=["a", "b"], confidence=0.95)
    assert actions_of(explainer.explain(row(a=9, b=9, u=10))) == [("b", 13), ("a", 12)]
