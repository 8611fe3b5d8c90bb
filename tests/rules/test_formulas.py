import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import wayforward as wf
from tests.support.building import BARE, actions_of, end_of, fit, follow, linear, row, statuses, uniform_table
from tests.support.methods import METHODS, MustNotTrain, Scripted

BASE = uniform_table("ab").assign(b=lambda table: table["b"] + 1)
RATIO = BASE.assign(ratio=BASE["a"] / BASE["b"])
DERIVED = {"ratio": "a / b"}


def test_a_derived_column_is_recomputed_exactly_after_each_action_and_is_free():
    result = follow(row(a=1, b=2, ratio=0.5), [("a", 5), ("b", 3)], RATIO, derived=DERIVED)
    effects = result.steps[result.steps["feature"] == "ratio"]
    assert effects[["kind", "after", "cost"]].to_numpy().tolist() == [
        ["effect", 2.5, 0],
        ["effect", 5 / 3, 0],
    ]
    assert "ratio rises from 0.5 to 2.5." in str(result[0])
    assert "ratio falls from 2.5 to about 1.667." in str(result[0])


def test_it_is_never_clipped_to_the_training_range_but_a_stated_range_refuses():
    table = RATIO[RATIO["ratio"].between(0, 3) | (RATIO["b"] > 5)].reset_index(drop=True)
    start, actions = row(a=1, b=1, ratio=1.0), [("a", 9)]
    assert end_of(follow(start, actions, table, derived=DERIVED))["ratio"] == 9
    assert end_of(follow(start, actions, table, derived=DERIVED, ranges={"ratio": (0, 4)}))["ratio"] == 4


def test_the_rows_own_rounding_offset_is_kept():
    table = RATIO.assign(ratio=RATIO["ratio"].round(2), c=BASE["a"] % 3)
    start = row(a=1, b=3, ratio=0.33, c=0)
    assert end_of(follow(start, [("c", 1)], table, derived=DERIVED))["ratio"] == 0.33
    assert end_of(follow(start, [("a", 2)], table, derived=DERIVED))["ratio"] == pytest.approx(0.33 + 1 / 3)


def test_float32_storage_is_no_offset():
    table = RATIO.assign(a=RATIO["a"] * 100, ratio=(RATIO["ratio"] * 100).astype("float32"))
    start = row(a=1000, b=3, ratio=1000 / 3).astype(table.dtypes)
    assert end_of(follow(start, [("a", 3)], table, derived=DERIVED, increments={"a": 1}))["ratio"] == 1


@pytest.mark.parametrize(("limit", "b"), [("1 / 3", 9), ("0.33333333", 10)])
def test_a_float32_cell_is_judged_by_its_formula_and_not_by_its_last_bit(limit, b):
    table = RATIO.astype({"ratio": "float32"})
    explainer = fit(lambda frame: frame["a"], 3, table, derived=DERIVED, require=[f"ratio <= {limit}"])
    end = end_of(explainer.explain(row(a=0, b=9, ratio=0).astype(table.dtypes)))
    assert (end["a"], end["b"]) == (3, b)  # In float32, 3 / 9 is just over a third.


def test_a_half_float_is_judged_as_it_will_be_stored():
    table = BASE.eval("ratio = a / b").astype({"ratio": "float16"})
    explainer = fit(lambda frame: frame["a"], 5, table, derived=DERIVED, require=["ratio <= 0.7143"])
    end = end_of(explainer.explain(row(a=0, b=7, ratio=0).astype(table.dtypes)))
    assert (end["a"], end["b"]) == (5, 8)  # 5 / 7 is 0.71429, which a half float holds as 0.7144.


def test_a_decimal_column_holds_its_formula_to_its_own_places():
    cents = pd.ArrowDtype(pa.decimal128(9, 2))
    table = RATIO.assign(ratio=pd.array(pa.array(RATIO["ratio"].round(2)).cast(cents.pyarrow_dtype), cents))
    start = table[(table["a"] == 0) & (table["b"] != 3)][:1]
    result = follow(start, [("a", 2), ("b", 3)], table, derived=DERIVED)
    assert str(end_of(result)["ratio"]) == "0.67"


@pytest.mark.parametrize("b", [1, 0.5])
def test_floats_that_were_whole_in_training_are_rounded_only_if_the_row_was(b):
    table = BASE.eval("total = a + b").eval("third = a / 3").round().astype(float)
    start, derived = row(a=1.5, b=b, total=1.5 + b, third=0.0), {"total": "a + b", "third": "a / 3"}
    assert end_of(follow(start, [("b", 2)], table, derived=derived))["total"] == 3.5
    assert end_of(follow(start, [("a", 8)], table, derived=derived))["third"] == 2


@pytest.mark.parametrize("dtype", ["uint8", "UInt8"])
def test_a_step_that_outgrows_a_derived_column_is_scored_in_a_wider_dtype(dtype):
    table = BASE.query("a >= b").eval("gap = a - b").astype({"gap": dtype})
    method = Scripted([("b", 5), ("a", 10)])
    explainer = fit(
        lambda frame: frame["gap"].astype(float), 5, table, method=method, derived={"gap": "a - b"}
    )
    result = explainer.explain(row(a=3, b=3, gap=0).astype(table.dtypes))
    np.testing.assert_array_equal(result.steps["score"], [-2, -2, 5, 5])
    assert result.counterfactuals["gap"].dtype == dtype


def test_formulas_run_in_dependency_order_and_can_be_causes():
    table = uniform_table(["share", "balance", "payment", "risk"]).assign(share=lambda t: t["balance"] / 10)
    derived = {"share": "balance / 10", "balance": "old.balance - (payment - old.payment)"}
    start = row(share=0.8, balance=8, payment=1, risk=9)
    result = follow(start, [("payment", 4)], table, derived=derived, graph=linear(risk={"share": 10}))
    assert end_of(result) == {"share": 0.5, "balance": 5, "payment": 4, "risk": 6}


def test_a_flag_and_a_whole_column_keep_their_dtypes():
    table = BASE.assign(high=BASE["a"] > 6, third=(BASE["a"] / 3).round().astype("int8"))
    start = table[table["a"] == 3][:1]
    result = follow(start, [("a", 8)], table, derived={"high": "a > 6", "third": "a / 3"})
    assert (end_of(result)["high"], end_of(result)["third"]) == (True, 3)
    pd.testing.assert_series_equal(result.counterfactuals.dtypes, table.dtypes)


def test_a_plan_cannot_make_a_formula_unknown_or_leave_it_stale():
    rules = {"derived": DERIVED, "ranges": {"b": (0, 11)}}
    assert end_of(follow(row(a=1, b=2, ratio=0.5), [("b", 0)], RATIO, **rules))["b"] == 1
    assert statuses(follow(row(a=1, b=np.nan, ratio=0.5), [("a", 3)], RATIO, **rules)) != ["found"]
    assert np.isnan(end_of(follow(row(a=1, b=np.nan, ratio=np.nan), [("a", 3)], RATIO, **rules))["ratio"])


def test_a_formula_that_most_rows_contradict_is_refused():
    with pytest.raises(wf.RuleError, match=r"'ratio', 'b / a', does not match 57 of 66 training rows"):
        fit(lambda frame: frame["a"], 5, RATIO, derived={"ratio": "b / a"})


def test_zeros_do_not_vouch_for_a_formula():
    table = BASE.assign(a=BASE["a"].where(BASE["a"] > 8, 0)).eval("ratio = 100 * a / b")
    with pytest.raises(wf.RuleError, match="does not match 12 of 66"):
        fit(lambda frame: frame["a"], 5, table, derived=DERIVED)


def test_a_few_rows_that_differ_from_a_formula_are_reported():
    table = RATIO.assign(ratio=RATIO["ratio"] + (RATIO.index < 3))
    with pytest.warns(wf.WayforwardWarning, match="does not match 3 of 66 training rows"):
        fit(lambda frame: frame["a"], 5, table, derived=DERIVED)


@pytest.mark.parametrize(
    ("rules", "error", "message"),
    [
        ({"derived": {"a": "b", "b": "a"}}, wf.RuleError, "depend on themselves"),
        ({"derived": {"a": "a + 1"}}, wf.RuleError, "write old.name"),
        ({"derived": DERIVED, "immutable": ["ratio"]}, wf.RuleError, "both derived and immutable"),
        ({"derived": {"ratoi": "a / b"}}, wf.RuleError, "Did you mean 'ratio'"),
        ({"derived": {"ratio": "a /"}}, wf.RuleError, "derived for 'ratio' has a mistake. At character"),
        ({"derived": {"ratio": "a / 0"}}, wf.RuleError, "unknown in every training row"),
        ({"derived": DERIVED, "graph": [("ratio", "a")]}, wf.GraphError, "cycle"),
        ({"require": ["old.a > 1"]}, wf.RuleError, "reads nothing that a plan could change"),
        ({"require": "a > 1"}, wf.RuleError, "expected a list"),
    ],
)
def test_mistakes_are_named_before_training(rules, error, message):
    with pytest.raises(error, match=message):
        fit(lambda frame: frame["a"], 5, RATIO, method=MustNotTrain(), **rules)


def cheapest(start, require, cutoff=8, **rules):
    explainer = fit(lambda frame: frame["a"], cutoff, uniform_table("ab"), require=require, **rules)
    return explainer.explain(start)


def test_require_holds_at_the_end_even_where_no_order_keeps_it_on_the_way():
    assert end_of(cheapest(row(a=5, b=5), ["a + b == old.a + old.b"])) == {"a": 8, "b": 2}


def test_require_can_prove_that_no_plan_exists():
    assert statuses(cheapest(row(a=5, b=5), ["a <= 1.5 * old.a"])) == ["impossible"]


def test_a_row_in_breach_must_meet_the_condition_too():
    assert end_of(cheapest(row(a=5, b=2), ["a <= b"])) == {"a": 8, "b": 8}
    assert end_of(cheapest(row(a=5, b=2), ["b >= 9"])) == {"a": 8, "b": 9}
    assert statuses(cheapest(row(a=5, b=2), ["a <= 6 and b >= 9"])) == ["impossible"]
    assert statuses(cheapest(row(a=9, b=2), ["b >= 9"])) == ["accepted"]


def test_an_allowance_for_a_row_in_breach_can_be_written_out():
    assert end_of(cheapest(row(a=5, b=7), ["b <= max(3, old.b)"])) == {"a": 8, "b": 7}


@pytest.mark.parametrize(
    "condition", ["not (a > 6 or b < 9)", "b == 99 or (a <= 6 and b >= 9)", "b != old.b and b > 10 or a <= 2"]
)
def test_no_comparison_hides_behind_another(condition):
    assert statuses(cheapest(row(a=5, b=2), [condition])) == ["impossible"]


def test_a_row_in_breach_may_leave_one_alternative_by_meeting_another():
    assert end_of(cheapest(row(a=5, b=2), ["a <= 2 or b >= 9"])) == {"a": 8, "b": 9}


@pytest.mark.parametrize("condition", ["a <= b", "b <= 20", "b >= old.b + 1", "b <= min(5, old.b)"])
def test_a_condition_that_cannot_be_checked_is_not_met_and_the_blank_is_named(condition):
    result = cheapest(row(a=5, b=np.nan), [condition])
    assert statuses(result) == ["impossible"]
    assert "no known value for b" in str(result[0]) and condition in str(result[0])


@pytest.mark.parametrize(("condition", "end"), [("a <= b or a >= 9", 9), ("b <= max(3, old.b)", 8)])
def test_unless_it_holds_whatever_the_blank_is(condition, end):
    assert end_of(cheapest(row(a=5, b=np.nan), [condition]))["a"] == end


def test_a_request_can_add_conditions_but_not_formulas():
    explainer = fit(lambda frame: frame["a"] + frame["b"], 8, uniform_table("ab"), require=["a <= 2"])
    assert end_of(explainer.explain(row(a=0, b=0), rules=wf.Rules(require=["b <= 6"]))) == {"a": 2, "b": 6}
    with pytest.raises(wf.RuleError, match="derived changes how the table is read"):
        explainer.explain(row(a=0, b=0), rules=wf.Rules(derived={"a": "b"}))


@pytest.mark.parametrize(
    "method",
    [wf.CIAR(max_updates=20, hidden=32), wf.LearnedRelations(updates=300, hidden=16)],
    ids=lambda method: method.name,
)
def test_methods_learn_to_work_inside_the_rules(method):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 3)).round(2), columns=list("abc")).eval("total = a + b")
    rules = {"derived": {"total": "a + b"}, "require": ["total <= old.total"]}
    explainer = fit(lambda frame: frame["a"], 1, table, method=method, **rules)
    rows = table.query("0 < a < 1 and b > -1")
    result = explainer.explain(rows, effort="fast")
    assert result.found.mean() > 0.9
    ends = result.counterfactuals
    assert (ends["a"] + ends["b"] <= rows["total"][result.found] + 1e-12).all()
    assert ends["total"].tolist() == pytest.approx((ends["a"] + ends["b"]).tolist())


@pytest.mark.filterwarnings("ignore:Relations learned from")
@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_formulas_and_conditions_are_saved_as_text(method, tmp_path):
    rules = {"derived": DERIVED, "require": ["b >= old.b"]}
    explainer = fit(lambda frame: frame["ratio"], 2, RATIO, method=method, **rules)
    explainer.save(tmp_path / "saved.wf")
    loaded = wf.load(tmp_path / "saved.wf", explainer.model)
    assert loaded.rules == wf.Rules(**rules, **BARE)
    assert actions_of(loaded.explain(row(a=1, b=4, ratio=0.25))) == [("a", 8)]


@pytest.mark.parametrize(
    ("actions", "note"),
    [
        ([("a", 10), ("b", 3)], "The value of ratio ends at about 3.3333, above that of every training row."),
        ([("a", 0)], "The value of ratio ends at 0, below that of every training row."),
        ([("a", 10), ("b", 4)], None),
    ],
)
def test_advice_names_a_derived_value_that_ends_outside_the_training_range(actions, note):
    table = pd.DataFrame({"a": [1, 5, 10, 4], "b": [2, 2, 10, 3]}).eval("ratio = a / b")
    advice = str(follow(row(a=2, b=2, ratio=1.0), actions, table, derived=DERIVED, ranges={"a": (0, 10)})[0])
    assert [line for line in advice.splitlines() if "training" in line] == ([note] if note else [])
