"""Mechanisms on tables with slips, repeats, gaps and zeros."""

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.building import row, statuses
from tests.support.cohorts import effects_of, explainer_of, savers

EDGE = ("income", "savings")


def moved(explainer, rows, changes, column):
    return explainer.simulate(rows, changes).rows[column] - rows[column]


@pytest.mark.parametrize("column", EDGE)
@pytest.mark.parametrize(("stray", "count"), [(999_999, 1), (-9999, 15), (1500, 15)])
def test_stray_cells_do_not_move_an_effect(column, stray, count):
    X = savers()
    X.loc[: count - 1, column] = stray
    explainer = explainer_of(X, [EDGE])
    effect = effects_of(explainer).loc[EDGE]
    assert [effect.estimate, effect.low, effect.high] == pytest.approx([2, 2, 2], abs=0.06)
    assert effect.rows == len(X) - count
    assert moved(
        explainer, row(income=50.0, savings=90.0), {"income": 55}, "savings"
    ).item() == pytest.approx(10, abs=0.3)


def test_a_stray_cause_does_not_flatten_a_category():
    rng, X = np.random.default_rng(0), savers()
    X["owns"] = np.where(rng.logistic(size=len(X)) < (X.income - 50) / 5, "yes", "no")
    spoiled = X.assign(income=X.income.mask(X.index < 5, 999_999))
    clean, other = (effects_of(explainer_of(rows, [("income", "owns")])).estimate for rows in (X, spoiled))
    assert other.tolist() == pytest.approx(clean.tolist(), rel=0.03)


def test_a_long_tail_and_the_large_effect_of_a_rare_cause_are_not_stray():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"pay": rng.lognormal(0, 1, 2000), "won": (np.arange(2000) < 30).astype(int)})
    X["wealth"] = 3 * X.pay + 500 * X.won + rng.normal(size=2000)
    effects = effects_of(explainer_of(X, [("pay", "wealth"), ("won", "wealth")]))
    assert effects.estimate.tolist() == pytest.approx([3, 500], rel=0.02)
    assert effects.rows.tolist() == [2000, 2000]


@pytest.mark.parametrize("seed", range(4))
def test_parents_that_repeat_each_other_are_named_and_never_flip_a_sign(seed):
    X = savers(300, seed).assign(monthly=lambda X: (X.income / 12).round(2))[["monthly", *EDGE]]
    with pytest.warns(UserWarning, match="'monthly', 'income' all but repeat each other"):
        explainer = explainer_of(X, [EDGE, ("monthly", "savings")], indirect=["savings"])
    poor = X[X.savings < 90].head(5)
    assert (moved(explainer, poor, {"income": 60}, "savings") == 0).all()
    assert "no clear effect of monthly or income on savings" in str(explainer.explain(poor)[0])


@pytest.mark.parametrize("link", ["derived", "edge"])
def test_a_parent_that_drags_its_repeat_along_has_their_joint_effect(link):
    X = savers(300).assign(monthly=lambda X: (X.income / 12).round(2))[["monthly", *EDGE]]
    edges = [EDGE, ("monthly", "savings")] + [("income", "monthly")] * (link == "edge")
    rules = {"derived": {"monthly": "income / 12"}} if link == "derived" else {"indirect": ["monthly"]}
    change = moved(
        explainer_of(X, edges, **rules),
        row(monthly=4.0, income=48.0, savings=96.0),
        {"income": 54},
        "savings",
    )
    assert change.item() == pytest.approx(12, abs=1)


def test_a_parent_with_three_cells_is_set_aside():
    X = savers(400).assign(bonus=lambda X: X.index.where(X.index < 3))[["bonus", *EDGE]]
    with pytest.warns(UserWarning, match="Too few training rows .* 'bonus -> savings'"):
        effects = effects_of(explainer_of(X, [EDGE, ("bonus", "savings")]))
    assert effects.loc[EDGE].rows == 400
    assert effects.loc["bonus", "savings"][["rows", "source"]].tolist() == [3, "too few rows"]
    assert np.isnan(effects.loc["bonus", "savings"].estimate)


def test_a_few_rows_make_no_band():
    X = savers(8)
    explainer = explainer_of(X, [EDGE], immutable=["income"], target=wf.AtLeast(X.savings.max()))
    assert statuses(explainer.explain(X.nsmallest(1, "savings"))) == ["found"]


def test_a_child_that_is_mostly_zero_lands_on_zero_or_on_a_usual_amount():
    rng = np.random.default_rng(0)
    hours = rng.normal(50, 10, 2000).round()
    some = rng.logistic(size=2000) < (hours - 70) / 8
    X = pd.DataFrame({"hours": hours, "gains": some * rng.lognormal(8, 0.5, 2000).round()})
    explainer = explainer_of(X, [("hours", "gains")], target=wf.AtLeast(300))
    none = X[X.gains == 0].head(200)
    ends = pd.concat(explainer.simulate(none, {"hours": hours}).rows.gains for hours in (55, 65, 80))
    assert 0 < (ends > 0).mean() < 1
    assert ends[ends > 0].min() >= X.gains[some].min()


def test_a_small_count_moves_by_its_mean():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"stress": rng.uniform(0, 1, 1500)})
    X["late"] = rng.poisson(2 * X.stress)
    change = moved(explainer_of(X, [("stress", "late")]), row(stress=0.9, late=4), {"stress": 0.4}, "late")
    assert change.item() == -1


@pytest.mark.parametrize("child", ["savings", "band"])
def test_an_unknown_parent_is_averaged_out(child):
    rng, X = np.random.default_rng(0), savers()
    X.insert(0, "region", rng.choice(["north", "south"], len(X)))
    X["band"] = np.where(X.savings > 100, "high", "low")
    explainer = explainer_of(X, [("income", child), ("region", child)])
    rows = pd.DataFrame({"region": ["north", None, "east"], "income": 40.0, "savings": 80.0, "band": "low"})
    ends = explainer.simulate(rows, {"income": 60}).rows[child].tolist()
    assert ends == (["high"] * 3 if child == "band" else pytest.approx([120] * 3, abs=1))


def test_an_effect_that_is_all_noise_is_not_applied_and_breaks_no_rule():
    rng = np.random.default_rng(1)
    X = pd.DataFrame({"weight": rng.normal(70, 12, 1500).round(2), "cigs": rng.integers(0, 40, 1500)})
    explainer = explainer_of(
        X, [("cigs", "weight")], target=wf.AtMost(5), indirect=["weight"], ranges={"weight": (55, 60)}
    )
    rows = X[(X.cigs > 5) & ~X.weight.between(55, 60)].head(40)
    assert explainer.explain(rows).counterfactuals.weight.tolist() == rows.weight.tolist()
    effect = effects_of(explainer).loc["cigs", "weight"]
    assert effect.low < 0 < effect.high


def test_an_effect_that_averages_zero_is_still_applied():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"dose": rng.normal(size=1000)})
    X["harm"] = X.dose**2 + rng.normal(0, 0.5, 1000)
    change = moved(explainer_of(X, [("dose", "harm")]), row(dose=1.5, harm=3.0), {"dose": 0}, "harm")
    assert change.item() == pytest.approx(-2.25, abs=0.3)


def test_an_effect_below_the_last_decimal_leaves_the_cell_alone():
    explainer = explainer_of(savers(), [EDGE], increments={"income": 0.01})
    start = row(income=50.0, savings=90.0)
    assert moved(explainer, start, {"income": 50.01}, "savings").item() == 0
    assert moved(explainer, start, {"income": 50.1}, "savings").item() == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize(
    "child",
    [
        lambda rng, t: rng.poisson(0.12 + 0.2 * t),
        lambda rng, t: np.where(rng.random(len(t)) < 0.02 + 0.06 * t, rng.integers(10, 30, len(t)), 40),
        lambda rng, t: rng.normal(100, 3, len(t)) + 50 * t * (rng.random(len(t)) < 0.03),
    ],
    ids=["a small count", "most work full time", "a few respond"],
)
def test_values_that_only_a_few_have_still_count(child):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.normal(size=3000), "treated": rng.integers(0, 2, 3000)})
    X["y"] = child(rng, X.treated.to_numpy())
    effect = effects_of(explainer_of(X[["y", "treated", "age"]], [("treated", "y"), ("age", "y")])).loc[
        "treated", "y"
    ]
    assert effect.estimate == pytest.approx(X.groupby("treated").y.mean().diff().iloc[1], rel=0.1)


def test_fit_says_how_many_rows_were_stray(capsys):
    X = savers()
    X.loc[:2, "income"] = X.loc[5:6, "savings"] = 1500
    explainer_of(X, [EDGE]).set_params(verbose=True).fit(X)
    assert "left out in fitting the effects: 5 for savings." in "".join(capsys.readouterr())


def test_a_coefficient_is_about_yes_whichever_level_is_listed_first():
    X = savers()
    X["drug"] = pd.Categorical(np.where(X.index % 3, "no", "yes"), ["yes", "no"], ordered=True)
    effect = effects_of(explainer_of(X, [("drug", "savings", {"coefficient": -9})])).iloc[0]
    assert (effect.level, effect.estimate) == ("yes", -9)


def test_a_sign_closes_a_cause_whose_effect_confounding_has_cancelled():
    X = savers().assign(drug=lambda X: X.index % 2)
    explainer = explainer_of(X, [("drug", "savings", {"sign": "-"})], actionable=["drug"])
    assert "not how far" in explainer.explain(X[X.savings < 90].head(1)).summary.reason.item()


def test_the_levels_that_a_coefficient_leaves_open_are_fitted():
    rng = np.random.default_rng(0)
    drug, age = rng.choice(["none", "A", "B"], 3000, p=[0.6, 0.2, 0.2]), rng.normal(size=3000)
    pressure = 130 - 5 * (drug == "A") - 15 * (drug == "B") + 4 * age + rng.normal(0, 8, 3000)
    X = pd.DataFrame({"pressure": pressure, "drug": drug, "age": age})
    graph = [("drug", "pressure", {"coefficient": -5.5, "level": "A"}), ("age", "pressure")]
    effects = effects_of(explainer_of(X, graph))
    stated, other = (effects[effects.level == level].iloc[0] for level in "AB")
    assert (stated.source, stated.low, stated.high) == ("coefficient", -5.5, -5.5)
    assert other.source == "fitted"
    assert -16.5 < other.low < -15 < other.high < -13.5


def test_a_cause_that_alone_decides_who_has_any_gets_a_narrow_interval():
    rng = np.random.default_rng(0)
    card = rng.integers(0, 2, 3000)
    X = pd.DataFrame(
        {"spend": card * rng.lognormal(5, 0.5, 3000), "card": card, "age": rng.normal(size=3000)}
    )
    X.loc[:9, "spend"] = np.nan
    explainer = explainer_of(X, [("card", "spend"), ("age", "spend")])
    effect = effects_of(explainer).loc["card", "spend"]
    assert 150 < effect.low < 168 < effect.high < 185
    total = explainer.simulate(X, {"card": 0}).totals.set_index("feature").loc["spend"]
    assert 0 <= total.low <= total.high < 10
