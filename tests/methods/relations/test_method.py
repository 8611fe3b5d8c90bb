import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

import wayforward as wf
from benchmarks.reproduce.proposals import raw
from tests.support.building import Spy, actions_of, assert_same_results, fit
from wayforward.methods.relations import dag_gnn

RNG = np.random.default_rng(0)
A = RNG.normal(size=1500)
TABLE = pd.DataFrame({"a": A, "b": 2 * A + 0.5 * RNG.normal(size=1500), "c": RNG.normal(size=1500)}).round(2)
ROWS = TABLE[TABLE["a"].between(-1, 0) & (TABLE["b"].abs() < 3)][:60]


def small(**settings):
    return wf.LearnedRelations(**{"updates": 120, "hidden": 16, **settings})


def needs_a(frame):
    return frame["a"]


def changes(result, rows=ROWS):
    assert result.found.all()
    return result.counterfactuals - rows


@pytest.fixture(scope="module")
def explainer():
    return fit(needs_a, 1, TABLE, method=small(updates=400))


def test_a_related_feature_moves_along_though_the_model_ignores_it(explainer):
    result = explainer.explain(ROWS)
    change = changes(result)
    assert (change["b"] / change["a"]).between(1.6, 2.4).all()
    assert (change["c"].abs() < 0.2 * change["a"]).all()
    assert result.summary["score_after"].between(1, 1.02).all()


def test_the_text_and_the_steps_show_one_joint_change(explainer):
    result = explainer.explain(ROWS[:1])
    assert "changes together:\n  - Raise " in str(result[0])
    assert "independent" not in str(result[0])
    assert set(result.steps["step"]) == {0}
    assert set(result.steps["score"]) == set(result.summary["score_after"])


def test_the_adjacency_can_be_read_and_plotted(explainer):
    pytest.importorskip("matplotlib").use("Agg")
    edges = explainer.method_.adjacency_
    assert max(edges.loc["a", "b"], edges.loc["b", "a"]) == pytest.approx(0.97, abs=0.02)
    axes = explainer.method_.plot_adjacency()
    assert [label.get_text() for label in axes.get_xticklabels()] == ["a", "b", "c"]
    assert (axes.images[0].get_array() == edges.to_numpy()).all()


def test_free_features_make_up_for_frozen_and_one_way_ones():
    explainer = fit(
        lambda f: f["a"] - f["b"] + f["c"], 2, TABLE, method=small(), immutable=["a"], increase_only=["b"]
    )
    rows = ROWS[ROWS.eval("a - b + c < 2 and a - b > 0")]
    change = changes(explainer.explain(rows, effort="fast"), rows)
    assert (change["a"] == 0).all() and (change["b"] >= 0).all() and (change["c"] > 0).all()


def test_an_indirect_feature_follows_free_of_cost_and_survives_a_reload(tmp_path):
    explainer = fit(lambda frame: frame["b"], 2, TABLE, method=small(), indirect=["b"])
    result = explainer.explain(ROWS)
    change, own = changes(result), result.steps[result.steps["feature"] == "b"]
    assert (change["b"] / change["a"]).tolist() == pytest.approx([2] * len(ROWS), abs=0.05)
    assert set(zip(own["kind"], own["cost"], strict=True)) == {("effect", 0)}
    assert "- As a result, b rises" in str(result[0])
    explainer.save(tmp_path / "saved.wf")
    assert_same_results(wf.load(tmp_path / "saved.wf", explainer.model).explain(ROWS), result)


def test_max_actions_keeps_the_largest_changes_and_rescales():
    explainer = fit(lambda frame: frame["a"] + 0.2 * frame["c"], 1, TABLE, method=small())
    result = explainer.explain(ROWS, rules=wf.Rules(max_actions=2))
    assert (changes(result)["c"] == 0).all()
    assert result.summary["score_after"].between(1, 1.02).all()


def test_an_implication_is_met_within_the_joint_change():
    rule = wf.Implies(when=("a", "up"), then=("c", "up"), per_unit=0.5)
    rows = ROWS[ROWS["c"] < 1]
    change = changes(fit(needs_a, 1, TABLE, method=small(), implies=[rule]).explain(rows), rows)
    assert (change["c"] >= 0.5 * change["a"] - 1e-9).all()


def test_categories_ordinals_and_whole_numbers_reach_a_third_class_of_boosted_trees():
    grade = pd.Categorical.from_codes(np.digitize(A, [-1, 0, 1]), list("DCBA"), ordered=True)
    table = pd.DataFrame(
        {
            "grade": grade,
            "years": np.rint(10 + 3 * A).astype(int),
            "job": pd.Categorical(RNG.choice(list("xyz"), 1500)),
        }
    )
    labels = np.where(table["years"] < 12, "low", np.where(table["job"] == "z", "top", "middle"))
    model = HistGradientBoostingClassifier(max_iter=15, random_state=0).fit(table, labels)
    rows = table[labels != "top"][:80]
    result = fit(model, "top", table, method=small(updates=250)).explain(rows, effort="fast")
    assert result.found.mean() > 0.9
    assert set(model.predict(result.counterfactuals)) == {"top"}
    pd.testing.assert_series_equal(result.counterfactuals.dtypes, table.dtypes)
    far = result.counterfactuals[rows["years"][result.found] < 8]
    assert (far["grade"] > rows.loc[far.index, "grade"]).all()


def test_a_torch_model_gives_its_gradients_and_other_models_are_asked_where_plans_land():
    class Counting(torch.nn.Module):
        rows = 0

        def forward(self, x):
            self.rows += len(x) * (not x.requires_grad)
            return 4 * (x[:, 0] - 1)

    module, spy = Counting(), Spy(needs_a)
    assert changes(fit(module, wf.AtLeast(0.5, of=1), TABLE, method=small()).explain(ROWS))["b"].min() > 1
    fit(spy, 1, TABLE, method=small())
    assert module.rows < 2.5 * len(TABLE) + 30 * len(ROWS)
    assert sum(map(len, spy.frames)) > len(TABLE) + 2000


def test_the_printed_method_gives_verified_plans_and_reloads(tmp_path):
    explainer = fit(needs_a, 1, TABLE, method=wf.LearnedRelations.paper(updates=200), immutable=["c"])
    result = explainer.explain(ROWS)
    assert (changes(result)["c"] == 0).all() and (result.counterfactuals["a"] >= 1).all()
    explainer.save(tmp_path / "saved.wf")
    assert_same_results(wf.load(tmp_path / "saved.wf", needs_a).explain(ROWS), result)


def test_a_duplicated_column_moves_with_its_twin_and_a_constant_one_stays():
    table = TABLE.assign(twin=TABLE["a"], constant=7)
    rows = table.loc[ROWS.index]
    change = changes(fit(needs_a, 1, table, method=small()).explain(rows), rows)
    assert (change["twin"] - change["a"]).abs().max() < 0.05
    assert (change["constant"] == 0).all()


def test_training_that_diverges_still_gives_sound_plans():
    result = fit(needs_a, 1, TABLE, method=small(updates=20, learning_rate=1e12)).explain(ROWS[:5])
    assert result.found.all() and np.isfinite(result.counterfactuals.to_numpy()).all()
    assert all(np.isfinite(value) for _, value in actions_of(result))


def test_a_graph_is_refused():
    with pytest.raises(wf.GraphError, match="learns its own relations and takes no graph"):
        fit(needs_a, 1, TABLE, method="relations", graph=[("a", "b")])


def test_too_few_rows_are_refused_and_few_are_warned_of():
    with pytest.raises(wf.DataError, match="at least 10 rows, and the table has 5"):
        fit(needs_a, 1, TABLE[:5], method="relations")
    with pytest.warns(wf.WayforwardWarning, match="from 20 rows are rough"):
        fit(needs_a, 1, TABLE[:20], method=small(updates=2))


@pytest.mark.filterwarnings("ignore::wayforward.WayforwardWarning")
def test_a_table_with_nothing_to_relate_is_refused():
    table = pd.DataFrame({"day": pd.date_range("2020", periods=100)})
    with pytest.raises(wf.DataError, match="no relations to learn"):
        fit(lambda frame: frame["day"].dt.day, 15, table, method=wf.LearnedRelations())


def test_the_printed_autoencoder_finds_a_strong_relation():
    standard = ((TABLE - TABLE.mean()) / TABLE.std()).to_numpy()
    learned = dag_gnn.fit_autoencoder(standard, np.arange(3), np.random.default_rng(0), steps_a_round=150)
    assert (learned["adjacency"] + learned["adjacency"].T)[0, 1] == pytest.approx(0.97, abs=0.1)


def test_the_printed_weights_make_raw_proposals_cross():
    model = LogisticRegression().fit(TABLE, TABLE["a"] > 0)
    method = wf.LearnedRelations.paper(updates=600)
    explainer = wf.Explainer(model, target=True, method=method, verbose=False).fit(TABLE)
    assert model.predict(raw(explainer, ROWS[~model.predict(ROWS)]).ends).mean() > 0.9
