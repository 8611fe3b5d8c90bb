import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import wayforward as wf
from tests.support.building import fit, linear, uniform_table
from tests.support.cohorts import explainer_of

CHILDREN = ["cough", "flag", "grade", "days", "pressure"]


def draw(n, seed, smokes=None):
    """Smoking is given by lot. With `smokes`, the same people as they would be with that value."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"sex": rng.choice(["f", "m"], n), "smokes": rng.integers(0, 2, n)})
    X["smokes"] = X.smokes if smokes is None else smokes
    coughs = rng.random(n) < 0.18 + 0.12 * X.smokes
    X["cough"], X["flag"] = np.where(coughs, "yes", "no"), coughs.astype(int)
    X["grade"] = np.array(["low", "mid", "top"])[np.digitize(rng.logistic(size=n) + 0.5 * X.smokes, [-1, 1])]
    X["days"] = (20 + 10 * coughs + rng.normal(0, 2, n)).round().astype(int)
    X["pressure"] = (120 + X.smokes * np.where(X.sex == "m", 10, 0.4) + rng.normal(0, 3, n)).round()
    return X


@pytest.fixture(scope="module")
def trial():
    edges = [("cough", "days"), ("sex", "pressure"), *(("smokes", one) for one in CHILDREN if one != "days")]
    return explainer_of(draw(4000, 0), edges, immutable=["sex"], ordinal={"grade": ["low", "mid", "top"]})


def mean_of(X, line):
    return (X[line.feature] if line.level is None else X[line.feature] == line.level).mean()


def test_totals_count_the_chances_that_rows_do_not_show(trial):
    smokers, truth = draw(30_000, 1, smokes=1), draw(30_000, 1, smokes=0)
    simulation = trial.simulate(smokers, {"smokes": 0})
    totals = simulation.totals
    assert simulation.rows.cough.equals(smokers.cough)
    assert totals.columns.tolist() == ["group", "feature", "level", "before", "after", "low", "high"]
    assert set(totals.feature) == {"smokes", *CHILDREN}
    assert set(totals.group) == {"all"}
    for line in totals.itertuples():
        assert line.before == pytest.approx(mean_of(smokers, line))
        assert abs(line.after - mean_of(truth, line)) <= 0.75 * (line.high - line.low)
        assert line.low <= line.after <= line.high
        assert line.level == "mid" or not line.low <= line.before <= line.high
    assert totals.query("feature == 'grade'").after.sum() == pytest.approx(1)


def test_one_row_expects_its_chance_through_a_category(trial):
    person = draw(50, 1, smokes=1).query("cough == 'yes'").head(1)
    totals = trial.simulate(person, {"smokes": 0}).totals.set_index("feature")
    stays = totals.loc["cough"].query("level == 'yes'").after.item()
    assert stays == pytest.approx(0.6, abs=0.08)
    assert totals.after["days"] == pytest.approx(person.days.item() - 10 * (1 - stays), abs=0.1)


@pytest.mark.parametrize(
    "by", [lambda X: "sex", lambda X: ["sex"], lambda X: X.sex, lambda X: X.sex.tolist()]
)
def test_groups_have_their_own_totals(trial, by):
    smokers = draw(300, 1, smokes=1)
    lines = trial.simulate(smokers, {"smokes": 0}, by=by(smokers)).totals.query("feature == 'pressure'")
    assert lines.group.tolist() == ["f", "m"]
    assert lines.before.tolist() == pytest.approx(smokers.groupby("sex").pressure.mean().tolist())
    assert (lines.after - lines.before).tolist() == pytest.approx([-0.4, -10], abs=0.4)


@pytest.mark.parametrize(
    ("by", "groups"),
    [
        ([10, 9, 10, None], [9, 10, "(missing)"]),
        (["North", "north ", "South", ""], ["(missing)", "North", "South"]),
        (["site", "sex"], ["1, f", "1, m", "2, f"]),
        ("site", [1, 2]),
    ],
)
def test_groups_keep_their_labels_and_need_not_be_features(trial, by, groups):
    rows = draw(4, 1).assign(sex=list("fmff"), site=[1, 1, 2, 2])
    assert trial.simulate(rows, {"smokes": 0}, by=by).totals.group.unique().tolist() == groups


@pytest.mark.parametrize(
    ("by", "error"),
    [("sax", "names 'sax'.*'sex'"), (np.arange(3), "has 3 rows"), (np.arange(1001), "at most 1,000")],
)
def test_a_bad_grouping_is_refused(trial, by, error):
    with pytest.raises(wf.DataError, match=error):
        trial.simulate(draw(1001, 1), {"smokes": 0}, by=by)


def test_unknown_cells_and_unreadable_rows_stay_out(trial):
    rows = draw(3, 1, smokes=1).assign(sex="m", pressure=[130, None, "?"])
    line = trial.simulate(rows, {"smokes": 0}).totals.set_index("feature").loc["pressure"]
    assert [line.before, line.after] == pytest.approx([130, 120], abs=0.5)


def test_no_rows_and_no_changes_give_no_figures(trial):
    assert trial.simulate(draw(5, 1), {}).totals.empty
    assert trial.simulate(draw(5, 1).head(0), {"smokes": 0}).totals.after.isna().all()


def test_totals_come_in_the_kind_of_table_given_and_survive_pickling(trial):
    rows = draw(50, 1)
    expected = trial.simulate(rows, {"smokes": 0}, by="sex").totals
    simulation = pickle.loads(pickle.dumps(trial.simulate(pl.from_pandas(rows), {"smokes": 0}, by="sex")))
    assert isinstance(simulation.totals, pl.DataFrame)
    assert simulation.totals["after"].to_list() == expected.after.tolist()


def test_known_equations_and_formulas_have_no_doubt_and_lose_nothing_to_rounding():
    table = uniform_table().assign(d=lambda X: (X.b >= 5).astype(int))
    explainer = fit(lambda X: X.a, 9, table, graph=linear(b={"a": 0.1}, c={"b": 2}), derived={"d": "b >= 5"})
    totals = explainer.simulate(table.head(1).assign(a=5, b=5, c=5, d=1), {"a": 3}).totals.set_index(
        "feature"
    )
    assert totals.after.to_dict() == pytest.approx({"a": 3, "b": 4.8, "c": 4.6, "d": 0.8}, abs=1e-3)
    assert totals.low.equals(totals.high)


def test_changes_are_taken_in_order():
    explainer = fit(lambda X: X.a, 9, graph=linear(b={"a": 1}))
    rows = uniform_table().head(1).assign(a=2)
    for changes, end in (({"a": 5, "b": 1}, 1), ({"b": 1, "a": 5}, 4)):
        assert explainer.simulate(rows, changes).totals.set_index("feature").after["b"] == end
