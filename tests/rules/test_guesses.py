"""What fitting decides where no rule is stated."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import wayforward as wf
from tests.support.building import BARE, actions_of, fit, row, statuses
from tests.support.methods import Untrained
from wayforward.methods import registry
from wayforward.rules.draft import draft_rules
from wayforward.rules.dummies import find_groups

N = 240


def table(**choices):
    rng = np.random.default_rng(3)
    return pd.DataFrame({name: rng.choice(list(values), N) for name, values in choices.items()})


def guessed(frame, graph=None, **rules):
    explainer = wf.Explainer(
        lambda rows: np.zeros(len(rows)),
        target=wf.AtLeast(1),
        rules=wf.Rules(**rules),
        graph=graph,
        method=Untrained(),
        verbose=False,
    )
    return explainer.fit(frame)._fitted.guessed


def default(model, cutoff, frame, **rules):
    return fit(model, cutoff, frame, **{"max_actions": 3, **rules})


def drafted(frame, folder):
    (folder / "rules.toml").write_text(draft_rules(frame))
    return wf.Rules.from_toml(folder / "rules.toml")


PEOPLE = table(Age=range(20, 31), gender="fm", hours=range(11))
PERSON = row(Age=25, gender="f", hours=0)


def biased(rows):
    return rows["hours"] + 20 * (rows["gender"] == "m") + 4 * (25 - rows["Age"])


@pytest.mark.parametrize(
    ("rules", "actions"),
    [
        ({}, [("hours", 8)]),
        ({"ranges": {"Age": (18, 40)}}, [("hours", 8)]),
        ({"max_change": {"Age": 3}}, [("hours", 8)]),
        ({"max_change": {"Age": (-3, 0)}}, [("Age", 23)]),
        ({"decrease_only": ["Age"]}, [("Age", 23)]),
        ({"immutable": []}, [("Age", 23)]),
        ({"actionable": ["gender"]}, [("gender", "m")]),
        ({"costs": {"gender": 2}}, [("gender", "m")]),
        ({"allowed": {"gender": ["m"]}}, [("gender", "m")]),
    ],
)
def test_traits_stay_and_age_only_rises_unless_a_rule_says_otherwise(rules, actions):
    assert actions_of(default(biased, 8, PEOPLE, **rules).explain(PERSON)) == actions


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("countryOfResidence", "ab"),
        ("NumberOfKids", range(4)),
        ("maritalstatus", "ab"),
        ("personal status", "ab"),
        ("x", [" male single", " female divorced"]),
        ("x", ["White", "Black", "Asian"]),
        ("highest_education", ["school", "college"]),
        ("opened", [20190131, 20200229, 20211201]),
        ("shop_id", range(9)),
    ],
)
def test_what_is_guessed_immutable(name, values, tmp_path):
    frame = table(**{name: values}, colour=["white", "black"], price=[20190000, 20200050, 20211500])
    assert guessed(frame).immutable == drafted(frame, tmp_path).immutable == (name,)


def test_twins_are_frozen_unless_something_keeps_them_in_step():
    frame = table(rank=range(6), pay=range(6)).assign(
        double=lambda rows: 2 * rows["rank"], serial=np.arange(N) / 7, other=np.arange(N)[::-1] / 3
    )
    assert guessed(frame).immutable == ("rank", "double")
    assert guessed(frame, derived={"double": "2 * rank"}).immutable == ()
    assert guessed(frame, graph=[("rank", "double")]).immutable == ()


def test_guesses_are_saved_apart_and_may_be_repeated(tmp_path, monkeypatch):
    monkeypatch.setitem(registry._METHODS, Untrained.name, (Untrained.__module__, "Untrained"))
    frame = pd.get_dummies(table(Age=range(20, 31), gender="fm", hours=range(11), car="abc", home="abc"))
    cars = [["car_a", "car_b", "car_c"]]

    def model(rows):
        return rows["hours"] + 20 * rows["gender_m"] + 4 * (25 - rows["Age"])

    first = default(model, 8, frame, one_hot=cars, method=Untrained())
    first.save(tmp_path / "x.wf")
    loaded = wf.load(tmp_path / "x.wf", model)
    assert loaded.rules == first.rules == wf.Rules(max_actions=3, one_hot=cars, **BARE)
    start = frame[frame["gender_f"]].head(1).assign(Age=25, hours=0)
    for rules in (None, first.rules, first._fitted.guessed, first._fitted.world.limits.stated):
        result = loaded.explain(start, rules=rules)
        assert actions_of(result) == [("hours", 8)]
    assert {"A plan cannot change gender.", "A plan cannot lower Age."} <= set(
        result._record.provenance.rules
    )


def test_fitting_says_in_one_line_what_it_guessed(capsys):
    frame = table(
        Age=range(20, 31),
        gender="fm",
        hours=range(11),
        car="ab?",
        zip_code=[10, 20, 70],
        late=[-999, *range(9)],
    )
    frame = pd.get_dummies(frame, columns=["car"])
    wf.Explainer(biased, target=wf.AtLeast(8), method=Untrained()).fit(frame)
    assert capsys.readouterr().err.strip().splitlines()[1:] == [
        "Guessed where no rule was stated. immutable: gender; increase_only: Age; one_hot: car; "
        "categorical: zip_code; special: late = -999; never moved to: car = car_?."
    ]


LEVELS = table(
    job=["clerk", "self_employed", "self_made man", "x.y"],
    job_type=["full", "part", "zero-hours"],
    job_changed=[False, True],
    job_years=range(9),
    home=["own"] * 30 + ["rent", "squat"],
)


@pytest.mark.parametrize("drop_first", [False, True])
@pytest.mark.parametrize("separator", ["_", "=", "__"])
@pytest.mark.parametrize("dtype", [bool, "uint8", float, "boolean", "Int8", "bool[pyarrow]", "Sparse[int]"])
def test_dummies_are_found(dtype, separator, drop_first):
    parts = [
        pd.get_dummies(LEVELS[[name]], prefix_sep=separator, drop_first=drop_first).astype(dtype)
        for name in ("job", "job_type", "home")
    ]
    frame = pd.concat([LEVELS[["job_changed", "job_years"]], *parts], axis=1)
    assert find_groups(frame) == [tuple(part.columns) for part in parts]


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table, lambda frame: frame.to_numpy(float)])
def test_dummies_are_found_in_any_table(convert):
    frame = pd.get_dummies(LEVELS[["job_years", "job", "job_type"]])
    assert list(map(len, guessed(convert(frame)).one_hot)) == [4, 3]


def test_flags_that_miss_each_other_by_chance_are_no_group():
    few = pd.DataFrame({"owns_car": [1, 0, 0, 0, 0, 0], "owns_boat": [0, 0, 1, 0, 0, 0]})
    assert find_groups(few) == []
    assert find_groups(table(owns_car=[0, 1], owns_boat=[0, 1], owns_dog=[0, 1])) == []


HOMES = pd.get_dummies(table(home=["flat", "house", "tent"]), dtype=int)
TENT = row(home_flat=0, home_house=0, home_tent=1)


def roofs(rows):
    return rows["home_flat"] + 2 * rows["home_house"]


@pytest.mark.parametrize(
    ("rules", "two_homes"),
    [
        ({"immutable": []}, False),
        ({"increase_only": ["home_house"]}, False),
        ({"costs": {"home_flat": 1, "home_house": 5}}, False),
        ({"one_hot": []}, True),
        ({"categorical": list(HOMES)}, True),
    ],
)
def test_no_plan_ends_with_two_levels_unless_they_are_said_to_be_no_group(rules, two_homes):
    assert default(roofs, 3, HOMES, **rules).explain(TENT).found[0] == two_homes
    ends = default(roofs, 2, HOMES, **rules).explain(TENT).counterfactuals
    assert ends.to_numpy().tolist() == [[0, 1, int(two_homes)]]


@pytest.mark.parametrize(("drop_first", "found"), [(False, False), (True, True)])
def test_a_row_of_zeros_is_missing_where_no_level_was_dropped(drop_first, found, tmp_path):
    frame = pd.get_dummies(table(car=["a", "b", "c", None], home="xyz"), drop_first=drop_first)

    def carless(rows):
        return 1 - rows.filter(like="car_").sum(axis=1)

    for rules in ({}, drafted(frame, tmp_path).model_dump(exclude_unset=True)):
        assert default(carless, 1, frame, **rules).explain(frame[frame["car_b"]][:1]).found[0] == found


@pytest.mark.parametrize("level", [" ?", "Unknown", "missing", "nan", "unknown or none"])
def test_no_plan_leads_to_an_unknown_level_unless_a_rule_lists_it(level):
    frame = table(work=["a", "b", level])

    def model(rows):
        return 1.0 * (rows["work"] == level) + 2 * (rows["work"] == "b")

    only_unknown = {"require": ["work != 'b'"]}
    assert not default(model, 1, frame, **only_unknown).explain(row(work="a")).found[0]
    assert default(model, 1, frame, allowed={"work": [level]}).explain(row(work="a")).found[0]
    assert statuses(default(model, 2, frame).explain(row(work=level))) == ["found"]


CODES = table(
    arrears=[-999, *range(9)],
    enquiries=[-8, -7, *range(12)],
    miles=[*range(30), 9999],
    change=range(-2, 12),
    debt=[0] * 20 + list(range(500, 600)),
    loanType=[1, 5, 9],
    branch_visits=range(5),
    rooms=range(1, 5),
)


def test_fitting_takes_only_sure_codes():
    sure = {"arrears": [-999], "enquiries": [-8, -7], "miles": [9999]}
    assert guessed(CODES) == wf.Rules(categorical=["loanType"], special=sure)
    assert guessed(CODES, categorical=[], special={}) == wf.Rules()
    rules = {"ranges": {"arrears": (-999, 5)}, "allowed": {"miles": [9999]}, "require": ["loanType < 7"]}
    assert guessed(CODES, **rules) == wf.Rules(special={"enquiries": [-8, -7]})


def test_a_draft_puts_codes_in_force_and_fitting_accepts_it(tmp_path):
    frame = CODES.assign(age_code=np.arange(N) % 5, account_code=np.arange(N) * 7)
    rules = drafted(frame, tmp_path)
    assert rules.special == {"arrears": (-999,), "enquiries": (-8, -7), "miles": (9999,), "change": (-2, -1)}
    assert (rules.categorical, rules.immutable) == (("loanType", "age_code"), ("age_code", "account_code"))
    assert '# "rooms",  # only 4 different values' in draft_rules(frame)
    assert guessed(frame, **rules.model_dump(exclude_unset=True)) == wf.Rules()
