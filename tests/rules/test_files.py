"""Rules files: reading them as people save them, and drafting them."""

import re

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from wayforward.rules.draft import draft_rules
from wayforward.rules.files import with_column_names
from wayforward.rules.spec import Rules
from wayforward.tables.sizes import MOST_RULES_BYTES


@pytest.fixture
def load(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "rules.toml").write_bytes(text.encode(encoding))
        return Rules.from_toml(tmp_path / "rules.toml")

    return read


@pytest.mark.filterwarnings("ignore:.*read as cp1252")
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_any_encoding_line_end_and_case(load, encoding):
    assert load('Immutable = ["âge"]\rMax-Actions = 2\r\n', encoding) == Rules(
        immutable=["âge"], max_actions=2
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("band = 2\nimmutable = [“sex”]", "Line 2 has curly quotes"),
        ('immutable = ["sex”]', "Line 1 has curly quotes"),
        ("band\xa0= 2", "no-break"),
        ("band = 2,5", "comma in a number"),
        ("band = 2\nBand = 3", "'band' twice"),
        pytest.param("a = " + "[" * 5000, "too deep", id="deep"),
        pytest.param("band = 2\n" + "k." * 20_000 + "k = 1", "8 dotted parts on line 2", id="long key"),
        pytest.param("[" + "'k' . \"#\" ." * 9_000 + "k]", "8 dotted parts on line 1", id="long header"),
        pytest.param("a = ['''\n''', {" + "k." * 20_000 + "k = 1}]", "parts on line 2", id="long inline key"),
        pytest.param('a = "' + '\\"' * 100_000, "not valid TOML", id="open string"),
        pytest.param("#" * (MOST_RULES_BYTES + 1), "too large for a rules file", id="large"),
    ],
)
def test_a_mistake_is_named(load, text, message):
    with pytest.raises(wf.RuleError, match=message):
        load(text)


@pytest.mark.parametrize("quote", ['"', "'", '"""', "'''"])
def test_dots_in_names_and_comments_are_no_key(load, quote):
    name = ".".join("abcdefghijklmnop")
    rules = load(f'immutable = [{quote}{name}{quote}]  # {name}\ncosts."{name}" = 1.5')
    assert rules == Rules(immutable=[name], costs={name: 1.5})


def test_columns_take_the_tables_spelling():
    def rules(age, amount):
        implies = [wf.Implies(when=(amount, "up"), then=(age, "up"))]
        return Rules(
            increase_only=[age], max_change={amount: "30%"}, ranges={age: (None, 9)}, implies=implies
        )

    keys = rules("AGE ", "Loan Amount").model_dump(exclude_unset=True)
    assert Rules(**with_column_names(keys, ["age", "loan_amount"])) == rules("age", "loan_amount")


def test_a_draft_suggests_what_the_table_shows(load):
    rng = np.random.default_rng(0)
    job = rng.integers(3, size=400)
    table = pd.DataFrame(
        {
            "Age": rng.integers(20, 70, 400),
            "wage": rng.integers(10, 60, 400),
            "x": rng.choice(["Male", "Female"], 400),
            "glucose": np.r_[[0] * 9, rng.integers(60, 200, 391)],
            "months": np.r_[-7, 999, rng.integers(0, 80, 398)],
            "region_code": rng.integers(10, 30, 400),
            "job_a": job == 0,
            "job_b": job == 1,
        }
    )
    draft = draft_rules(table)
    assert load(draft) == Rules(
        immutable=["x"],
        increase_only=["Age"],
        one_hot=[["job_a", "job_b"]],
        categorical=["region_code"],
        special={"glucose": [0], "months": [-7, 999]},
    )
    assert re.search(r"#   Age +number +20 to 69, in steps of 1\n", draft)
    taken = load(re.sub(r'(?m)^( *)# (?=\w+ = |")', r"\1", draft.split("[[actions]]")[0]))
    assert taken.special == {"glucose": (0,), "months": (-7, 999)}
    assert (taken.categorical, taken.ranges["wage"], taken.increments["wage"]) == (
        ("region_code",),
        (10, 59),
        1,
    )


def test_no_name_or_level_escapes_its_place_in_a_draft(load):
    odd = '"\\\nmax_actions = 1\r\x7f\u2028\U000e0001 é'
    draft = draft_rules(
        pd.DataFrame({f"sex {odd}": ["a", "b"], f"grade {odd}": [odd, "b"], f"n.{odd}": [1, 2]})
    )
    assert load(draft) == Rules(immutable=[f"sex {odd}"])
    taken = load(draft.replace('\n# "', '\n"'))
    assert (taken.ordinal, taken.ranges) == ({f"grade {odd}": (odd, "b")}, {f"n.{odd}": (1, 2)})
