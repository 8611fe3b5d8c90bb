"""The meaning of a plan, over random schemas, rules, graphs and models."""

import random
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.building import Spy, assert_same_results, fit, row, statuses
from tests.support.checking import assert_plans_are_sound, cheapest_cost, references
from tests.support.methods import Exhaustive, Stepwise, Untrained, Wild
from tests.support.problems import random_problem
from tests.support.reference import Reference
from wayforward.world.state import NO_ACTION


def random_walk(problem, seed):
    """The world and the reference side by side, after each of a few random legal actions in every row."""
    world, rng = problem.fit(Untrained()).method_.world_, random.Random(seed)
    names, people = [feature.name for feature in world.schema.features], references(problem)
    origin = np.array([[person.origin[name] for name in names] for person in people], dtype=float)
    state = world.start(world.row_bounds(origin), np.arange(len(people)))
    walks = [person.start() for person in people]
    for _ in range(4):
        yield world, state, names, people, walks
        for at, person in enumerate(people):
            tried = [(name, value) for name in names for value in person.grid(name)]
            if legal := [action for action in tried if not person.fault_in_action(walks[at], *action)]:
                name, value = rng.choice(legal)
                walks[at] = person.act(walks[at], name, value)
                world.step(state, np.array([at]), np.array([names.index(name)]), np.array([float(value)]))


@pytest.mark.parametrize("seed", range(36))
def test_the_world_agrees_with_the_reference_at_every_step(seed):
    for world, state, names, people, walks in random_walk(
        random_problem(seed, n_rows=8, related=seed % 2), seed
    ):
        everyone = np.arange(len(people))
        expected = np.array([[walk.values[name] for name in names] for walk in walks], dtype=float)
        np.testing.assert_allclose(state.values, expected, atol=1e-9)
        np.testing.assert_allclose(state.cost, [walk.cost for walk in walks])
        sound = [not person.fault_in_end(walk.values) for person, walk in zip(people, walks, strict=True)]
        assert world.acceptable(state, everyone).tolist() == sound
        tried = [(at, name, value) for at in everyone for name in names for value in people[at].grid(name)]
        at, features, values = map(np.array, zip(*((a, names.index(n), v) for a, n, v in tried), strict=True))
        legal = np.array([not people[a].fault_in_action(walks[a], name, value) for a, name, value in tried])
        assert world.permits(state, at, features, values.astype(float)).tolist() == legal.tolist()
        is_open = [[legal[(at == a) & (features == f)].any() for f in world.actionable] for a in everyone]
        assert world.options(state, everyone).open.tolist() == is_open


def least_enough(person: Reference, walk, name):
    """The smallest legal action on `name` after which the one implication holds."""
    (rule,) = person.rules["implies"]
    sign = 1 if rule.then[1] == "up" else -1
    for value in sorted(person.grid(name), key=lambda value: sign * value):
        onward = sign * (value - (walk.values[name] or 0)) > 0 and not person.fault_in_action(
            walk, name, value
        )
        if onward and person.meets(rule, person.act(walk, name, value).values):
            return value
    return np.nan


def test_what_is_owed_is_the_smallest_action_that_meets_the_implication():
    outcomes = Counter()
    for seed in range(90):
        if len((problem := random_problem(seed, n_rows=8)).rules["implies"]) != 1:
            continue
        (rule,) = problem.rules["implies"]
        for world, state, names, people, walks in random_walk(problem, seed):
            owed = zip(people, walks, *world.owed(state, np.arange(len(people))), strict=True)
            for person, walk, feature, value in owed:
                assert (feature == NO_ACTION) == person.meets(rule, walk.values)
                if feature != NO_ACTION:
                    assert value == pytest.approx(least_enough(person, walk, names[feature]), nan_ok=True), (
                        seed
                    )
                    outcomes["closed" if np.isnan(value) else "open"] += 1
    assert min(outcomes["open"], outcomes["closed"]) > 20


@pytest.mark.parametrize("seed", range(20))
def test_plans_are_sound_however_wild_the_proposals(seed):
    problem = random_problem(100 + seed, related=seed % 2)
    explainer = problem.fit(Wild())
    for effort in ("fast", "balanced"):
        result = explainer.explain(problem.rows, effort=effort)
        assert_plans_are_sound(problem, result)
        accepted = problem.model(problem.rows) >= problem.cutoff
        assert (result.summary["status"] == "accepted").tolist() == accepted.tolist()


@pytest.mark.parametrize("seed", range(10))
def test_a_request_can_refuse_plans_but_never_alters_effects(seed):
    problem, rng = random_problem(200 + seed), random.Random(seed)
    names = list(problem.variables)
    ordered = [name for name in names if problem.variables[name].kind != "category"]
    request = {"immutable": names[-1:], "increase_only": ordered[-2:-1], "costs": {rng.choice(names): 5.0}}
    result = problem.fit(Wild()).explain(problem.rows, rules=wf.Rules(**request))
    assert_plans_are_sound(problem, result, request)


@pytest.mark.parametrize("related", [False, True])
def test_impossible_and_cheapest_agree_with_brute_force(related):
    seen = Counter()
    for seed in range(300, 324):
        problem = random_problem(seed, n_rows=6, most_features=3, related=related)
        exact, usual = (problem.fit(method).explain(problem.rows) for method in (Exhaustive(), Wild()))
        assert_plans_are_sound(problem, exact)
        for at, person in enumerate(references(problem)):
            cost, status = cheapest_cost(problem, person), statuses(exact)[at]
            assert status == {None: "impossible", 0: "accepted"}.get(cost, "found"), seed
            assert exact.summary["cost"].iloc[at] == pytest.approx(
                np.nan if cost is None else cost, nan_ok=True
            )
            assert statuses(usual)[at] in (status, "not_found"), seed
            seen[status] += 1
    assert min(seen["impossible"], seen["found"]) > 20


@pytest.mark.parametrize("seed", range(400, 406))
def test_queries_are_the_rows_that_the_model_saw(seed):
    problem = random_problem(seed)
    spy = Spy(problem.model)
    explainer = problem.fit(Wild(), spy)
    spy.take_rows()
    for effort in ("balanced", "fast"):
        queries = explainer.explain(problem.rows, effort=effort).summary["queries"]
        assert queries.sum() == len(spy.take_rows())
    assert queries.max() <= len(explainer.method_.world_.actionable) + 2


@pytest.mark.parametrize(("mended", "status", "queries"), [("a", "not_found", 3), ("b", "found", 5)])
def test_fast_mends_a_guess_only_within_its_budget(mended, status, queries):
    method = Stepwise([("a", 9), ("b", 9)])
    explainer = fit(lambda frame: frame.sum(axis=1), 14, method=method, require=[f"{mended} <= 5"])
    summary = explainer.explain(row(a=0, b=0, c=0), effort="fast").summary
    assert summary[["status", "queries"]].to_numpy().tolist() == [[status, queries]]


@pytest.mark.parametrize("seed", range(500, 506))
def test_a_plan_depends_on_its_row_alone(seed):
    problem = random_problem(seed, n_rows=6)
    explainer = problem.fit(Wild())
    together = explainer.explain(problem.rows)
    backwards = explainer.explain(problem.rows[::-1])
    alone = [explainer.explain(problem.rows[at : at + 2]) for at in (0, 2, 4)]
    for summary in (backwards.summary[::-1], pd.concat(one.summary for one in alone)):
        pd.testing.assert_frame_equal(summary, together.summary, rtol=1e-9)
    pd.testing.assert_frame_equal(backwards.counterfactuals[::-1], together.counterfactuals, rtol=1e-9)


@pytest.mark.parametrize("seed", [602, 603])
def test_the_chunk_size_changes_nothing(seed, monkeypatch):
    problem = random_problem(seed, n_rows=280)
    explainer = problem.fit(Wild())
    whole = explainer.explain(problem.rows)
    monkeypatch.setattr("wayforward.pipeline.request._CELLS_A_CHUNK", 1)
    monkeypatch.setattr("wayforward.search.proofs._BLOCK", 700)
    chunked = explainer.explain(problem.rows)
    assert whole.found[256:].any()
    assert_same_results(whole, chunked)
    assert [str(advice) for advice in whole][250:] == [str(advice) for advice in chunked][250:]
