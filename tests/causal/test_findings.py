"""The effects that people see, and what they state about them."""

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.building import row
from tests.support.cohorts import effects_of, explainer_of, savers, treated

PATIENT = row(age=60.0, drug=1, pressure=160.0)
DRUG = ("drug", "pressure")


def clinic(X=None, *, verbose=False, **stated):
    graph = wf.CausalModel([("age", "pressure")])
    graph.add_edge(*DRUG, **stated)
    X = treated() if X is None else X
    return explainer_of(
        X, graph, target=wf.AtMost(145), immutable=["age"], indirect=["pressure"], verbose=verbose
    )


def stops_the_drug(explainer):
    return len(explainer.explain(treated().query("drug == 1")).steps.query("feature == 'drug'"))


def test_effects_are_in_own_units_for_a_unit_or_against_the_commonest_level():
    rng, n = np.random.default_rng(0), 3000
    X = pd.DataFrame(
        {"job": rng.choice(["clerk", "cook", "pilot"], n, p=[0.3, 0.5, 0.2]), "cents": rng.normal(0, 1e4, n)}
    )
    X["owns"] = np.where(rng.random(n) < np.where(X.job == "pilot", 0.7, 0.3), "yes", "no")
    X["pay"] = X.job.map({"clerk": 5, "cook": 0, "pilot": 40}) + X.cents / 1000 + rng.normal(0, 3, n)
    effects = explainer_of(X, [("job", "pay"), ("cents", "pay"), ("job", "owns")]).causal_model_.effects
    assert effects.columns.tolist() == [
        "cause",
        "effect",
        "level",
        "estimate",
        "low",
        "high",
        "rows",
        "source",
    ]
    truth = {
        "clerk": 5,
        "pilot": 40,
        None: 0.001,
        ("clerk", "no"): 0,
        ("clerk", "yes"): 0,
        ("pilot", "no"): -0.4,
        ("pilot", "yes"): 0.4,
    }
    assert effects.level.tolist() == list(truth)
    assert ((effects.estimate - list(truth.values())).abs() < effects.high - effects.low).all()
    assert ((effects.low < effects.estimate) & (effects.estimate < effects.high)).all()
    assert ((effects.high - effects.low) < [1, 1, 1e-4, 0.1, 0.1, 0.1, 0.1]).all()
    assert set(effects.rows) == {n}
    assert set(effects.source) == {"fitted"}


def test_intervals_cover_the_truth_at_about_their_level():
    effects = pd.concat(
        effects_of(explainer_of(savers(80, seed), [("income", "savings")])) for seed in range(60)
    )
    assert 0.87 <= ((effects.low <= 2) & (effects.high >= 2)).mean() < 1
    assert (effects.high - effects.low).mean() / 4 == pytest.approx(effects.estimate.std(), rel=0.25)


def test_an_edge_that_plans_cannot_use_says_why():
    X = savers(200).assign(double=lambda X: 2 * X.income)
    with pytest.warns(UserWarning, match="follows only its formula"):
        explainer = explainer_of(
            X,
            [("income", "savings"), ("savings", "double")],
            immutable=["savings"],
            derived={"double": "2 * income"},
        )
    assert effects_of(explainer).source.tolist() == ["immutable", "derived"]


def test_fit_says_the_effects_and_the_checks_that_fail(capsys):
    explainer = clinic(verbose=True)
    said = capsys.readouterr().err
    assert "When drug rises by 1, pressure rises by" in said
    assert "When age" not in said
    assert "age and drug are related" in said
    assert explainer.causal_model_.checks.iloc[0][["first", "second", "rejected"]].tolist() == [
        "age",
        "drug",
        True,
    ]
    assert stops_the_drug(explainer)


@pytest.mark.parametrize("levels", [(0, 1), (False, True), ("no", "yes")])
def test_a_coefficient_stands_and_the_other_edges_are_fitted_around_it(levels, capsys):
    X = treated().assign(drug=lambda X: X.drug.map(dict(enumerate(levels))))
    explainer = clinic(X, coefficient=-9, se=1.5, verbose=True)
    effects = effects_of(explainer)
    assert effects.loc[DRUG][["estimate", "low", "high"]].tolist() == pytest.approx(
        [-9, -11.94, -6.06], abs=0.01
    )
    assert effects.source.tolist() == ["fitted", "coefficient"]
    assert effects.loc["age", "pressure"].estimate == pytest.approx(0.5, abs=0.1)
    assert explainer.simulate(PATIENT.assign(drug=levels[1]), {"drug": levels[0]}).rows.pressure.item() == 169
    assert "In the data it rises by" in capsys.readouterr().err


def test_a_category_takes_a_coefficient_for_one_level_however_it_is_typed():
    X = treated().assign(drug=lambda X: np.where(X.drug, "Statin", np.where(X.index % 2, "none", "placebo")))
    with pytest.raises(wf.GraphError, match="Give as its `level` the one that is meant"):
        clinic(X, coefficient=-9)
    effects = clinic(X, coefficient=-9, level=" statin").causal_model_.effects.query("cause == 'drug'")
    assert effects.set_index("level").estimate["Statin"] == -9
    assert sorted(effects.estimate) == pytest.approx([-9, 0], abs=1.5)


def test_failed_checks_that_no_plan_can_feel_are_named_last(capsys):
    X = treated().assign(height=lambda X: X.age * 2 + X.index % 7)[["age", "height", "drug", "pressure"]]
    explainer = explainer_of(X, [DRUG], immutable=["age", "height"], verbose=True)
    assert set(explainer.causal_model_.checks.iloc[0][["first", "second"]]) == {"age", "height"}
    assert "age and height" not in capsys.readouterr().err.split("In the data")[1]


def test_a_coefficient_ends_the_plans_to_stop_the_drug():
    assert not stops_the_drug(clinic(coefficient=-9))


def test_a_sign_against_the_data_closes_its_cause_and_says_so():
    explainer = clinic(sign="-")
    assert not stops_the_drug(explainer)
    assert "the way that its effect goes is known, but not how far" in str(explainer.explain(PATIENT)[0])
    trial = explainer.simulate(PATIENT, {"drug": 0})
    assert trial.rows.pressure.item() == 160
    assert "known, but not how far" in trial.summary.broken.item()[0]
    assert trial.totals.query("feature == 'pressure'")[["low", "high"]].isna().all(axis=None)


def test_statements_that_the_data_bear_out_change_nothing_and_raise_no_dispute(capsys):
    plain = effects_of(explainer_of(savers(), [("income", "savings")]))
    signed = effects_of(explainer_of(savers(), [("income", "savings", {"sign": "+"})], verbose=True))
    explainer_of(savers(), [("income", "savings", {"coefficient": 2})], verbose=True)
    assert signed.estimate.item() == pytest.approx(plain.estimate.item())
    assert "In the data" not in capsys.readouterr().err


def test_a_sign_holds_where_the_curve_turns_back():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"dose": rng.normal(1, 1, 1500)})
    X["gain"] = X.dose**2 + rng.normal(0, 0.3, 1500)
    explainer = explainer_of(X, [("dose", "gain", {"sign": "+"})])
    ends = explainer.simulate(pd.DataFrame({"dose": [-1.0, 2.0], "gain": [1.0, 4.0]}), {"dose": 0}).rows.gain
    assert ends.tolist() == [1, pytest.approx(0, abs=0.3)]


def test_a_coefficient_into_levels_is_refused():
    X = treated(300).assign(high=lambda X: np.where(X.pressure > 140, "yes", "no"))
    with pytest.raises(wf.GraphError, match="'high' has levels"):
        explainer_of(X, [("drug", "high", {"coefficient": -0.1})])


@pytest.mark.parametrize("stated", [{}, {"sign": "-"}, {"coefficient": -9, "se": 1.5, "settled": False}])
def test_effects_checks_and_doubt_survive_saving(stated, tmp_path):
    explainer = clinic(**stated)
    explainer.save(tmp_path / "x.wf")
    loaded = wf.load(tmp_path / "x.wf", explainer.model)
    for read in (
        lambda one: one.causal_model_.effects,
        lambda one: one.causal_model_.checks,
        lambda one: one.simulate(PATIENT, {"drug": 0}).totals,
        lambda one: one.explain(treated(40)).summary,
    ):
        pd.testing.assert_frame_equal(read(loaded), read(explainer))
    other = [("age", "pressure"), (*DRUG, {"coefficient": -3})]
    with pytest.raises(wf.GraphError, match="differ in the edge 'drug' -> 'pressure'"):
        wf.load(tmp_path / "x.wf", explainer.model, graph=other)


def test_an_edge_added_to_a_fitted_graph_leaves_the_fit_alone():
    explainer = clinic(treated(300))
    graph = explainer.causal_model_
    graph.add_edge(*DRUG, coefficient=-9)
    assert effects_of(explainer).loc[DRUG].estimate > 0
    assert effects_of(explainer_of(treated(300), graph)).loc[DRUG].estimate == -9
