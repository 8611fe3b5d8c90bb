import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import mahalanobis, pdist

import wayforward as wf
from wayforward.datasets.hidden_causes import true_log_density
from wayforward.evaluation.distances import diameter

# The standard deviations are 5 for a and 10 for b.
TRAIN = pd.DataFrame(
    {
        "a": [-7.0, -1.0, 1.0, 7.0] * 10,
        "b": [-14.0, 2.0, -2.0, 14.0] * 10,
        "job": ["x", "y", "y", "x"] * 10,
    }
)
ROWS = pd.DataFrame({"a": 0.0, "b": [0.0, 1.0, 0.0, 0.0], "job": "x"}, index=[10, 20, 30, 40])
# Row 10 follows b = 2a, row 20 holds b still, row 30 falls short, and row 40 has none.
ENDS = pd.DataFrame({"a": [3.0, 4.0, 1.0], "b": [6.0, 1.0, -2.0], "job": ["x", "y", "x"]}, index=[10, 20, 30])
GRAPH = wf.CausalModel([("a", "b")], equations={"b": {"intercept": 0, "coefficients": {"a": 2}, "sd": 2}})
STEPS = pd.DataFrame(
    [
        (0, 0, "a", "action", 0, 3),
        (0, 0, "b", "effect", 0, 6),
        (0, 1, "b", "action", 0, 9),
        (1, 0, "a", "action", 0, 4),
        (1, 0, "job", "action", np.nan, np.nan),
        (2, 0, "a", "action", 0, 1),
    ],
    columns=["row", "plan", "feature", "kind", "before", "after"],
)
SIZES = ["proximity", "sparsity_numeric", "sparsity_categorical"]
ACTION_SIZES = [f"action_{name}" for name in SIZES]


def score(ends=ENDS, rows=ROWS, **options):
    set_up = {"model": lambda table: table["a"], "target": wf.AtLeast(2), "train": TRAIN}
    return wf.evaluate(rows, ends, **set_up | options)


def test_validity_counts_every_row_and_sizes_only_the_valid():
    scores = score()
    assert scores["validity"] == 0.5
    assert list(scores[SIZES]) == pytest.approx([(3 / 5 + 6 / 10 + 4 / 5) / 2, 1 / 4, 1 / 2])
    assert list(scores[ACTION_SIZES]) == list(scores[SIZES])
    assert scores[["causal_edge_score", "constraint", "relations", "relations_unmoved"]].isna().all()


def test_actions_are_what_the_effects_leave_unexplained():
    # Row 20 would reach b = 9, so holding it at 1 is an action of 8.
    assert list(score(graph=GRAPH)[ACTION_SIZES]) == pytest.approx(
        [(3 / 5 + 4 / 5 + 8 / 10) / 2, 1 / 4, 1 / 2]
    )


def test_stated_actions_come_from_the_best_plan():
    assert list(score(graph=GRAPH, steps=STEPS)[ACTION_SIZES]) == pytest.approx([0.7, 1 / 2, 1 / 2])


def test_edge_score_under_a_known_equation():
    ends = ENDS.assign(a=[3.0, 4.0, 2.0])
    # The residuals go from 0, 1 and 0 to 0, -7 and -6, and the variance is 4.
    scores = score(ends, graph=GRAPH)
    assert scores["causal_edge_score"] == pytest.approx((0 - 48 / 8 - 36 / 8) / 3)
    assert scores["causal_edge_score_median"] == pytest.approx(-36 / 8)


def test_edge_score_averages_given_densities_with_the_graphs():
    def job(parents):
        return pd.DataFrame({"x": 0.8 - parents["a"] / 50, "y": 0.2 + parents["a"] / 50})

    graph = wf.CausalModel([("a", "b"), ("a", "job")], equations={"job": job})
    scores = score(graph=graph, log_density=lambda rows: -rows[["b"]].abs())
    assert scores["causal_edge_score"] == pytest.approx((-6 + np.log(0.74 / 0.8) + np.log(0.28 / 0.8)) / 4)


def test_the_estimated_density_sees_the_gap_between_two_modes():
    data = wf.datasets.make_hidden_causes(2000)
    rows = data.X[(data.X["X3"] > 7) & data.X["X2"].between(1.5, 3)]
    ends = rows.assign(X3=rows["X3"] - 2)
    truth = (true_log_density(ends) - true_log_density(rows))["X3"].mean()
    set_up = {"model": lambda table: 1.0 - table["X3"].isin(rows["X3"]), "train": data.X}
    scores = wf.evaluate(rows, ends, target=wf.AtLeast(1), graph=[("X2", "X3")], **set_up)
    assert truth < -0.5  # A single normal would call this move towards the mean a gain.
    assert scores["causal_edge_score"] == pytest.approx(truth, abs=0.3)


@pytest.mark.parametrize(
    ("rules", "share"),
    [
        ({"immutable": []}, 1),
        ({"immutable": ["job"]}, 0.5),
        ({"decrease_only": ["a"]}, 0),
        ({"increase_only": ["b"]}, 1),  # Only the row that is not valid breaks it.
        ({"implies": [wf.Implies(when=("a", "up"), then=("b", "up"))]}, 0.5),
        ({"indirect": ["b"]}, 0.5),
        ({"max_actions": 2}, 0.5),
    ],
)
def test_constraint_score(rules, share):
    assert score(rules=wf.Rules(**rules), graph=GRAPH)["constraint"] == share


def test_a_derived_column_is_no_action():
    train, rows, ends = (table.assign(c=table["a"] + table["b"]) for table in (TRAIN, ROWS, ENDS))
    scores = score(ends, rows, train=train, rules=wf.Rules(derived={"c": "a + b"}))
    assert list(scores[["constraint", "action_proximity"]]) == pytest.approx([1, 1])


def test_relations_and_their_harmonic_mean():
    rules = wf.Rules(ordinal={"job": ["y", "x"]})
    ends = ENDS.assign(b=[6.0, 1.0, 2.0])
    scores = score(ends, rules=rules, relations=[("a", "b"), ("a", "job", -1)])
    names = ["relation:a~b", "relation:a~job", "relations", "relations_unmoved"]
    assert list(scores[names]) == pytest.approx([2 / 3, 1 / 3, 4 / 9, 3 / 6])
    assert score(ends, relations=[("a", "b", -1)])["relations"] == 0


def test_distances_agree_with_scipy():
    numbers, shifts = TRAIN[["a", "b"]], np.array([[3, 6], [4, 0], [1, -2]])
    scores, inverse = score(), np.linalg.inv(numbers.cov())
    lengths = np.hypot(shifts[:, 0] / 5, shifts[:, 1] / 10)
    assert scores["euclidean"] == pytest.approx(lengths.mean() / np.hypot(2.8, 2.8))
    assert scores["mahalanobis"] == pytest.approx(np.mean([mahalanobis(s, [0, 0], inverse) for s in shifts]))


@pytest.mark.parametrize("width", [1, 3, 40])
def test_the_diameter_is_exact(width):
    points = np.random.default_rng(0).uniform(size=(700, width))
    assert diameter(points) == pytest.approx(pdist(points).max())


@pytest.mark.parametrize(
    "ends",
    [
        ENDS[::-1],
        ENDS[["job", "b", "a"]].assign(outcome=1),
        ENDS.reindex(ROWS.index),
        ENDS.reindex(ROWS.index).reset_index(drop=True),
        ENDS.reindex(ROWS.index).to_numpy(),
        ENDS.assign(b=ENDS["b"] + 1e-7),
    ],
)
def test_the_same_counterfactuals_in_other_forms(ends):
    pd.testing.assert_series_equal(score(ends, graph=GRAPH), score(graph=GRAPH))


def test_steps_place_a_short_table_with_no_index():
    pd.testing.assert_series_equal(score(ENDS.to_numpy(), steps=STEPS), score(steps=STEPS))


@pytest.mark.parametrize("ends", [ENDS[:0], [], ENDS.reindex([40])])
def test_no_counterfactuals_at_all(ends):
    scores = score(ends, graph=GRAPH, rules=wf.Rules(immutable=[]), relations=[("a", "b")])
    assert scores.dropna().to_dict() == {"validity": 0}


def test_the_model_sees_fractions_in_a_column_of_whole_numbers():
    train, rows = TRAIN.astype({"a": int}), ROWS.astype({"a": int})
    scores = score(ENDS.assign(a=[2.4, 1.9, 1.6]), rows, train=train)
    assert list(scores[["validity", "proximity"]]) == pytest.approx([1 / 4, 2.4 / 5 + 6 / 10])


def test_unreadable_cells_add_no_distance_and_may_not_change():
    rows = ROWS.assign(b=[np.nan, 1, 0, 0], job=["x", "unseen", "x", "x"])
    ends = ENDS.assign(b=[np.nan, 9, 0], job=["x", "also unseen", "x"])
    scores = score(ends, rows, graph=GRAPH, rules=wf.Rules(immutable=[]))
    assert list(scores[["constraint", "causal_edge_score", *SIZES]]) == pytest.approx(
        [0.5, 0, 1.1, 0.25, 0.5]
    )


@pytest.mark.parametrize("end", [[], [50]])
def test_rows_already_accepted_are_left_out_of_every_metric(end):
    rows = pd.concat([pd.DataFrame({"a": 5.0, "b": 0.0, "job": "x"}, index=[50]), ROWS])
    ends = pd.concat([rows.loc[end].assign(b=9.0), ENDS])
    options = {"graph": GRAPH, "relations": [("a", "b")], "log_density": lambda rows: -rows[["b"]].abs()}
    pd.testing.assert_series_equal(score(ends, rows, **options), score(**options))


@pytest.mark.parametrize(
    ("rows", "ends"),
    [
        ([3, 2, 0, 1], pd.RangeIndex(4)),
        ([3, 2, 0, 1], [0, 1, 3]),  # Numbered from 0, and then the failures dropped.
        (pd.RangeIndex(4), pd.RangeIndex(3)),  # The failures dropped, and then numbered.
        ([10, 20, 30, 40], [20, 30, 40, 50]),
        ([7, 7, 8, 9], [9, 8, 7, 7]),
        (None, [3, 2, 0, 1]),
    ],
)
def test_a_pairing_in_doubt_is_refused(rows, ends):
    rows = ROWS.to_numpy() if rows is None else ROWS.set_axis(rows)
    with pytest.raises(wf.DataError, match="not clear which counterfactual is whose"):
        score(ROWS[: len(ends)].assign(a=3.0).set_axis(ends), rows)


@pytest.mark.parametrize("index", [pd.RangeIndex(4), [3, 2, 0, 1], [7, 7, 8, 7]])
def test_steps_confirm_the_index_of_a_short_table(index):
    scores = score(ENDS.set_axis(index[:3]), ROWS.set_axis(index), steps=STEPS)
    pd.testing.assert_series_equal(scores, score(steps=STEPS))


def test_a_counterfactual_with_no_score_is_not_valid():
    with pytest.warns(wf.WayforwardWarning, match="returned NaN on 1 of 3 counterfactuals"):
        assert score(model=lambda table: table["a"].mask(table["a"] == 4))["validity"] == 0.25


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        (
            {"ends": ENDS.reset_index(drop=True)},
            wf.DataError,
            "3 counterfactuals cannot be matched to 4 rows",
        ),
        (
            {"ends": ENDS.set_axis([10, 10, 20])},
            wf.DataError,
            "More than one counterfactual has the index 10",
        ),
        ({"ends": ENDS.drop(columns="b")}, wf.DataError, "`counterfactuals` lacks columns .* 'b'"),
        ({"ends": ENDS.assign(a=[1, "many", 2])}, wf.DataError, "Row 20 of `counterfactuals` .* 'many'"),
        ({"ends": None}, wf.DataError, "not a NoneType"),
        ({"target": wf.AtMost(2)}, wf.DataError, "Every row already meets the target"),
        ({"rows": ROWS[:0]}, wf.DataError, "`rows` is empty"),
        ({"rules": {"immutable": []}}, wf.RuleError, "not as a dict"),
        ({"graph": [("a", "c")]}, wf.GraphError, "'c', which is not a column"),
        ({"steps": STEPS.drop(columns="kind")}, wf.DataError, "lacks the columns 'kind'"),
        ({"steps": STEPS.assign(kind="Action")}, wf.DataError, "Did you mean 'action'"),
        ({"steps": STEPS.assign(row=10)}, wf.DataError, "row 10, not a position from 0 to 3"),
        ({"steps": STEPS.assign(feature="c")}, wf.DataError, "'c', which is no column"),
        ({"steps": STEPS.assign(after=np.nan)}, wf.DataError, "'a' without a number"),
        ({"steps": STEPS[:2]}, wf.DataError, "position 1 changes, but `steps` has no action"),
        ({"relations": ("a", "b")}, wf.RuleError, "Each relation is"),
        ({"relations": [("a", "b", 2)]}, wf.RuleError, "Each relation is"),
        ({"relations": [("a", "a")]}, wf.RuleError, "to itself"),
        ({"relations": [("a", "job")]}, wf.RuleError, "neither a number nor an ordinal"),
        ({"relations": [("a", "b"), ("b", "a")]}, wf.RuleError, "more than once"),
        ({"log_density": 1.0}, wf.GraphError, "must be a function"),
        ({"log_density": lambda rows: rows["b"]}, wf.GraphError, "must return a DataFrame"),
        ({"log_density": lambda rows: rows[["job"]]}, wf.GraphError, "must return numbers"),
        ({"log_density": lambda rows: rows["c"]}, wf.GraphError, "raised KeyError"),
    ],
)
def test_bad_input_is_named(options, error, message):
    with pytest.raises(error, match=message):
        score(**options)


def test_a_counterfactual_with_two_jobs_is_not_valid():
    train, rows, ends = (
        pd.get_dummies(table.astype({"job": pd.CategoricalDtype(["x", "y"])}))
        for table in (TRAIN, ROWS, ENDS)
    )
    assert score(ends, rows, train=train)["validity"] == 2 / 4
    assert score(ends.assign(job_x=True), rows, train=train)["validity"] == 1 / 4
