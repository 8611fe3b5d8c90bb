import math
import random

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wayforward as wf
from wayforward.rules.expressions.compiling import compile_condition, compile_number
from wayforward.tables.inference import infer_schema
from wayforward.tables.table import Table

FRAME = pd.DataFrame(
    {
        "a": [1.5, -2.0, 0.0, np.nan],
        "b": [3, 4, 0, 7],
        "net pay (€)": [10, 20, 30, 40],
        "größe": [1, 2, 3, 4],
        "odd`name": [5, 6, 7, 8],
        "job": ["it's", "nurse", None, "nurse"],
        "grade": ["C", "A", "B", "C"],
        "code": [7, 9, 7, 9],
        "owns": [True, False, True, False],
        "city_x": [1, 0, 0, 1],
        "city_y": [0, 1, 1, 0],
    }
)
SCHEMA = infer_schema(
    FRAME, wf.Rules(ordinal={"grade": list("CBA")}, categorical=["code"], one_hot=[["city_x", "city_y"]])
)
OLD = Table(SCHEMA, FRAME).values
NEW = OLD[[1, 0, 3, 2]]
NAN = math.nan


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("  2 + b * 3 - -1", [12, 15, 3, 24]),
        ("-b ** 2", [-9, -16, 0, -49]),
        ("`net pay (€)` / größe +\n `odd``name`", [15, 16, 17, 18]),
        ("old.`net pay (€)` + old.größe", [11, 22, 33, 44]),
        ("max(a, b, 3.5) + min(b, 1)", [4.5, 5, 3.5, NAN]),
        ("a / b", [0.5, -0.5, NAN, NAN]),
        ("log(b) * 0 + a ** 0", [1, 1, NAN, NAN]),
        ("abs(a) * 1e300 * 1e300", [NAN, NAN, 0, NAN]),
        ("job == 'it''s'", [1, 0, NAN, 0]),
        ('job not in ["nurse"]', [1, 0, NAN, 0]),
        ("grade >= 'B'", [0, 1, 1, 0]),
        ("grade + 10 * owns", [10, 2, 11, 0]),
        ("code in (9,) and not owns", [0, 1, 0, 1]),
        ("city_x + 2 * (city == 'city_y')", [1, 2, 2, 1]),
        ("0 < b <= 4", [1, 1, 0, 0]),
        ("a > 0 or b > 5", [1, 0, 0, 1]),
        ("a > 0 and b > 5", [0, 0, 0, NAN]),
        ("a > 0 and b < 5", [1, 0, 0, 0]),
    ],
)
def test_values(text, expected):
    np.testing.assert_array_equal(compile_number(text, SCHEMA)(OLD, OLD), expected)


@pytest.mark.parametrize(
    "text",
    [
        "b" + "+b" * 999,
        "b" + " - 0.1 + b * 3" * 140,
        "b" + " * 1e200 / 7 / 1e200 * 7" * 80,
        "2" + "*b/3" * 300,
        " or ".join(f"b == {n}" for n in range(4, 150)),
        " and ".join(f"b != {n}" for n in range(4, 140)),
        "b < " + " < ".join(map(str, range(4, 300))),
    ],
    ids=lambda text: text[:20],
)
def test_a_long_flat_chain_is_worked_as_python_works_it(text):
    expected = [float(eval(text, {"b": float(b)})) for b in FRAME["b"]]
    assert compile_number(text, SCHEMA)(OLD, OLD).tolist() == expected


def test_an_unknown_spreads_along_a_chain():
    np.testing.assert_array_equal(compile_number("1 / b * 0 + a - a", SCHEMA)(OLD, OLD), [0, 0, NAN, NAN])


def test_old_is_the_original_row():
    assert compile_number("b - old.b", SCHEMA)(OLD, NEW).tolist() == [1, -1, 7, -7]
    assert compile_condition("code == old.code", SCHEMA)(OLD, NEW).tolist() == [0, 0, 0, 0]


@pytest.mark.parametrize(
    ("text", "place", "problem"),
    [
        ("b + grde > 1", 5, "no column 'grde'. Did you mean 'grade'"),
        ("job == 'nurs'", 8, "no level 'nurs'. Did you mean 'nurse'"),
        ("job > 'nurse'", 1, "has no order"),
        ("job + 1 > 0", 1, "is a category"),
        ("'net pay' > 1", 1, "backticks"),
        ("b = 1", 3, "compare with =="),
        ("b + 1", 1, "A condition is needed"),
        ("b > sqrt(2)", 5, "no function 'sqrt'"),
        ("abs(a, b) > 1", 1, "abs takes one value"),
        ("b ** a > 1", 6, "exponent is a plain number"),
        ("9 ** 9 ** 9 > b", 6, "exponent is a plain number"),
        ("b > 1e999", 5, "too large"),
        ("b > `a", 5, "never closed"),
        ("b > 1 # note", 7, "no meaning"),
        ("b ≥ 1", 3, "no meaning"),
        ("b`a` > 1", 1, "operator is missing"),
        ("b.real > 1", 1, "Only arithmetic"),
        ("(lambda: 1)() > b", 1, "Only arithmetic"),
        ("__import__('os') > b", 1, "no function"),
        ("b[0] > 1", 1, "Only arithmetic"),
        ("b % 2 > 0", 1, "Only arithmetic"),
        ("b is None", 6, "Compare with"),
        ("-" * 80 + "b > 1", 60, "more than 60 deep"),
        ("b > 1" + " " * 2000, 2001, "longer than 2,000"),
    ],
)
def test_a_mistake_is_pointed_at(text, place, problem):
    with pytest.raises(wf.RuleError, match=f"At character {place}: .*{problem}") as caught:
        compile_condition(text, SCHEMA)
    shown, mark = str(caught.value).splitlines()[-2:]
    assert shown[len(mark) - 1] == text[place - 1]


def random_number(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(["a", "b", "old.a", "old.b", "2", "0.5", "0"])
    first, second = random_number(rng, depth - 1), random_number(rng, depth - 1)
    forms = ["{} + {}", "{} - {}", "{} * {}", "{} / {}", "({} + {})", "-({})", "({}) ** 2"]
    return rng.choice([*forms, "min({}, {})", "max({}, {})", "abs({})", "log({})"]).format(first, second)


def random_condition(rng, depth):
    if depth == 0 or rng.random() < 0.3:
        sides = [random_number(rng, 2) for _ in range(rng.choice([2, 2, 3]))]
        return f" {rng.choice(['<', '<=', '>', '>=', '==', '!='])} ".join(sides)
    first, second = random_condition(rng, depth - 1), random_condition(rng, depth - 1)
    return rng.choice(["{} and {}", "{} or {}", "not {}", "({} or {})"]).format(first, second)


@pytest.mark.parametrize("seed", range(4))
def test_random_expressions_agree_with_python(seed):
    rng, compared = random.Random(seed), 0
    old, new = np.zeros((2, 6, OLD.shape[1]))
    old[:, :2], new[:, :2] = np.random.default_rng(seed).integers(-6, 7, (2, 6, 2)) / 2
    for _ in range(150):
        is_condition = rng.random() < 0.5
        text = random_condition(rng, 2) if is_condition else random_number(rng, 4)
        term = compile_number(text, SCHEMA)
        found = term(old, new)
        if is_condition:
            assert ((term.shortfall(old, new) == 0) == (found == 1)).all(), text
        for at, value in enumerate(found):
            before = type("Old", (), dict(zip("ab", old[at].tolist(), strict=False)))
            names = {"old": before, "log": math.log, **dict(zip("ab", new[at].tolist(), strict=False))}
            try:
                expected = eval(text, names)
            except (ZeroDivisionError, ValueError):
                assert is_condition or math.isnan(value), text
                continue
            assert value == pytest.approx(float(expected), rel=1e-12), text
            compared += 1
    assert compared > 400


PIECES = [
    *"ab()+-*/<>=!,.`'\"[]{}:@ \n\0é²",
    "old.",
    "**",
    "1e9",
    " and ",
    " not ",
    " in ",
    "min",
    "job",
    "0x",
    "1j",
    "None",
]


@settings(derandomize=True, database=None, deadline=None, max_examples=600)
@given(st.text(max_size=30) | st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_gives_numbers_or_a_rule_error(text):
    try:
        term = compile_number(text, SCHEMA)
    except wf.RuleError as error:
        assert str(error).endswith("^")
    else:
        assert term(OLD, NEW).shape == (4,)


@pytest.mark.parametrize(
    "text",
    [
        "(" * 900 + "b" + ")" * 900,
        "b + (" * 100 + "b" + ")" * 100,
        "not " * 490 + "owns",
        "1 < (" * 50 + "b" + ") < 2" * 50,
    ],
)
def test_deep_or_repeating_text_is_refused_at_once(text):
    with pytest.raises(wf.RuleError, match="At character"):
        compile_number(text, SCHEMA)
