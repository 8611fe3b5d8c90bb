"""Shortfalls against closed forms and against every mixture."""

from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, PoissonRegressor

import wayforward as wf
from tests.search.test_exact import GOOD, MODELS, TABLE, _model
from tests.support.building import fit, row, uniform_table

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

NUMBERS = TABLE[["a", "c", "total", "fixed"]].fillna(0.5)
FROZEN = wf.Rules(actionable=[])


def _fit(model, target=1, table=TABLE, **rules):
    rules = wf.Rules(**{"immutable": []} | rules)
    return wf.Explainer(model, target=target, rules=rules, method="search", verbose=False).fit(table)


def _wide(result, columns):
    table = result.reasons.pivot(index="row", columns="code", values="shortfall")
    return table.reindex(columns=columns).fillna(0.0)


def _by_definition(level, one, reference):
    count, values = len(one), dict.fromkeys(one.index, 0.0)
    subsets = [own for size in range(count + 1) for own in combinations(one.index, size)]
    mixed = pd.concat(reference.assign(**{name: one[name] for name in own}) for own in subsets)
    means = level(mixed.astype(reference.dtypes)).reshape(len(subsets), -1).mean(axis=1)
    worth = dict(zip(map(frozenset, subsets), means, strict=True))
    for own in worth:
        for name in set(one.index) - own:
            values[name] += (worth[own | {name}] - worth[own]) / (count * comb(count - 1, len(own)))
    return pd.Series(values)


@pytest.mark.parametrize("is_read", [True, False])
def test_a_logistic_regression_has_the_closed_form(is_read):
    model = LogisticRegression().fit(NUMBERS, GOOD)
    explainer = _fit(model if is_read else lambda rows: model.predict_proba(rows), table=NUMBERS)
    reference = NUMBERS[GOOD == 1]
    got = _wide(
        explainer.explain(NUMBERS[:60], rules=FROZEN, reasons=9, reference=reference), NUMBERS.columns
    )
    true = ((reference.mean() - NUMBERS.iloc[got.index]) * model.coef_[0]).clip(lower=0)
    assert len(got) == (model.predict(NUMBERS[:60]) == 0).sum()
    assert got.to_numpy() == pytest.approx(true.to_numpy(), abs=1e-6)


@pytest.mark.parametrize("name", [name for name in MODELS if name not in ("forest, two grades",)])
def test_a_model_that_was_read_has_the_values_of_the_definition(name):
    (model, target), reference = _model(name), TABLE[100:107]
    result = _fit(model, target).explain(TABLE[:12], rules=FROZEN, reasons=9, reference=reference)
    got = _wide(result, TABLE.columns)

    def level(rows):
        if not hasattr(model, "predict_proba"):
            return model.predict(rows)
        chance = model.predict_proba(rows)[:, getattr(target, "of", target)].astype(float)
        return chance if name.startswith(("forest", "tree")) else np.log(chance / (1 - chance))

    assert len(got)
    for at in got.index[:3]:
        high = getattr(
            target, "high", getattr(target, "value", None) if isinstance(target, wf.AtMost) else None
        )
        sign = 1 if high is not None and result.summary["score_before"].iloc[at] > high else -1
        true = (sign * _by_definition(level, TABLE.iloc[at], reference)).clip(lower=0)
        assert got.loc[at].tolist() == pytest.approx(true.tolist(), abs=2e-4)


def test_a_black_box_is_sampled_the_same_way_in_any_batch():
    model = _model("lightgbm")[0]
    asked = {"rules": FROZEN, "reasons": 2, "reference": TABLE[GOOD == 1][:40]}
    read, wrapped = (_fit(one) for one in (model, lambda rows: model.predict_proba(rows)))
    true, got = (one.explain(TABLE[:150], **asked).reasons.query("rank == 0") for one in (read, wrapped))
    assert (true["code"].to_numpy() == got["code"].to_numpy()).mean() >= 0.9
    last = got.iloc[-1]
    assert wrapped.explain(TABLE.iloc[[last["row"]]], **asked).reasons["shortfall"][0] == pytest.approx(
        last["shortfall"]
    )


def _score(rows):
    return 3 * rows["a"] + 2 * rows["b"] - rows["c"]


def test_policies_come_first_then_the_greatest_and_only_what_counts_against():
    reasons = {"R7": {"columns": ["b", "c"], "text": "Too little b, or too much c"}}
    explainer = fit(_score, 30, immutable=["a"], policy={"some_b": "b >= 2"}, reasons=reasons)
    rows = pd.concat([row(a=1, b=1, c=5), row(a=10, b=10, c=0), row(a=10, b=1, c=0), row(a=2, b=9, c=0)])
    result = explainer.explain(rows, reasons=4, reference=row(a=8, b=5, c=4))
    assert result.reasons.fillna(0).to_numpy().tolist() == [
        [0, 0, "some_b", "Some b", 0, True],
        [0, 1, "a", "A", pytest.approx(21), False],
        [0, 2, "R7", "Too little b, or too much c", pytest.approx(9), True],
        [2, 0, "some_b", "Some b", 0, True],
        [3, 0, "a", "A", pytest.approx(18), False],
    ]
    assert str(result[0]).startswith("The main reasons: Some b (a policy); A (no plan can change this); Too")
    assert "Too little b, or too much c" in result.to_html()
    assert wf.Result.from_json(result.to_json()).reasons.equals(result.reasons)
    assert explainer.explain(rows, reasons=1).reasons["rank"].max() == 0
    assert explainer.explain(rows).reasons.empty


def test_the_default_reference_is_just_past_the_cutoff_and_is_saved(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).uniform(0, 10, (3000, 3)).round(2), columns=[*"abc"])
    explainer, person = _fit(_score, wf.AtLeast(25), table), row(a=1.0, b=1.0, c=10.0)
    reasons = explainer.explain(person, reasons=3).reasons
    assert 25 <= _score(person)[0] + reasons["shortfall"].sum() <= 26
    explainer.save(tmp_path / "x.wf")
    assert wf.load(tmp_path / "x.wf", _score).explain(person, reasons=3).reasons.equals(reasons)


def test_a_blank_can_be_a_reason_and_context_and_dates_cannot():
    table = uniform_table().assign(cutoff=20.0, day=pd.date_range("2020-01-01", periods=66))

    def model(rows):
        return _score(rows.fillna({"b": -9})) + rows["day"].dt.day % 2

    with pytest.warns(wf.WayforwardWarning, match="free text"):
        explainer = _fit(model, wf.AtLeast("cutoff"), table, context=["cutoff"])
    person = table[:1].assign(a=10, b=np.nan, c=0, cutoff=25.0)
    reasons = explainer.explain(person, reasons=4).reasons
    assert reasons[["code", "changeable"]].to_numpy().tolist() == [["b", False]]
    own = explainer.explain(person, reasons=4, reference=table[:1].assign(b=1).drop(columns="cutoff")).reasons
    assert own["shortfall"][0] == pytest.approx(20)


@pytest.mark.parametrize(
    ("asked", "complaint"),
    [
        ({"reasons": -1}, "reasons is a whole number"),
        ({"reasons": True}, "reasons is a whole number"),
        ({"reference": row(a=1, b=1, c=1)}, "Ask for some"),
        ({"reasons": 2, "reference": row(a=1, b=1)}, "The reference cannot be used. The rows lack"),
        ({"reasons": 2, "reference": row(a=1, b=1, c=1)[:0]}, "It has 0 rows"),
        ({"reasons": 2, "reference": row(a=1, b="?", c=1)}, "Row 0 of the reference"),
    ],
)
def test_mistakes_are_named(asked, complaint):
    with pytest.raises(wf.WayforwardError, match=complaint):
        fit(_score, 30).explain(row(a=1, b=1, c=1), **asked)


@pytest.mark.parametrize(
    ("reasons", "complaint"),
    [
        ({"R": {"columns": ["d"], "text": "t"}}, "no column"),
        ({"R": {"columns": ["a"]}}, "expected text"),
        ({"R": {"policy": "p", "text": "t"}}, "no policy"),
        ({"R": {"columns": ["a"], "text": "t"}, "S": {"columns": ["a"], "text": "t"}}, "under two reasons"),
        ({"b": {"columns": ["a"], "text": "t"}}, "has the name of a column"),
    ],
)
def test_mistakes_in_a_lenders_codes_are_named(reasons, complaint):
    with pytest.raises(wf.RuleError, match=complaint):
        fit(_score, 30, immutable=[], reasons=reasons)


def test_a_reason_is_changeable_only_if_a_plan_may_move_it_the_right_way():
    explainer = fit(_score, 30, increase_only=["c"], max_change={"b": 0})
    reasons = explainer.explain(row(a=1, b=1, c=9), reasons=3, reference=row(a=9, b=9, c=1)).reasons
    assert dict(zip(reasons["code"], reasons["changeable"], strict=True)) == {
        "a": True,
        "b": False,
        "c": False,
    }


def test_a_row_that_falls_short_on_nothing_is_told_of_its_own_cutoff():
    explainer = fit(_score, wf.AtLeast("bar"), uniform_table().assign(bar=20), immutable=[], context=["bar"])
    reasons = explainer.explain(row(a=10, b=10, c=0, bar=60), reasons=2).reasons
    assert reasons[["code", "shortfall"]].to_numpy().tolist() == [["bar", 10]]


def test_shortfalls_add_up_in_the_plain_score_under_a_log_link():
    model = PoissonRegressor().fit(NUMBERS[["a", "c"]], NUMBERS["total"])
    person, reference = row(a=0, c=0), row(a=6, c=4)
    reasons = (
        _fit(model, wf.AtLeast(9), NUMBERS[["a", "c"]])
        .explain(person, reasons=2, reference=reference)
        .reasons
    )
    assert reasons["shortfall"].sum() == pytest.approx(model.predict(reference)[0] - model.predict(person)[0])
