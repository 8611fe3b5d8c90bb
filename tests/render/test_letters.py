import datetime
import re
import tomllib
from functools import cache
from html import unescape
from importlib.resources import files

import numpy as np
import pandas as pd
import pytest
from babel.numbers import parse_decimal

import wayforward as wf
from tests.support.building import fit, row
from tests.support.lending import PEOPLE, SCRIPT, lender
from wayforward.datasets.loans import loans_rules_text, make_loans
from wayforward.render.letters import language
from wayforward.render.letters.language import Language, catalogues
from wayforward.rules.texts import tidied

LOCALES = ["en", "de", "es", "fr"]
DAY = datetime.date(2030, 1, 31)


@cache
def people():
    return lender(max_change={"pay": 5}).explain(PEOPLE, n_plans=2, reasons=2)


@cache
def loans():
    table = make_loans(600).X

    def model(rows):
        return (rows["savings"] - rows["debt"] - rows["loan_amount"]) / rows["income"]

    rules = wf.Rules(**tomllib.loads(loans_rules_text()))
    explainer = wf.Explainer(model, target=wf.AtLeast(-0.3), rules=rules, method="search", verbose=False)
    return explainer.fit(table).explain(table[:25], reasons=4, n_plans=2)


def test_a_letter_has_the_outcome_the_reasons_the_steps_and_what_is_not_promised():
    letter = people()[1].letter()
    for part in (
        "the answer is no",
        "- Monthly pay",
        "Option 1",
        "Raise monthly pay from $4 to $",
        "not an offer",
    ):
        assert part in letter
    assert not re.search(r"score|P\(|graph|deviation|[Cc]ost", letter)


def test_each_status_has_an_honest_letter():
    accepted, _, impossible, unread, _ = (advice.letter() for advice in people())
    assert "the answer is yes" in accepted and "What you can do" not in accepted
    assert "no steps to recommend" in impossible and "Age (not something that we ask" in impossible
    assert "no decision has been made" in unread and "?" not in unread


def test_a_chosen_plan_comes_first():
    first, second = (
        people()[1].letter(template="{{ plans[0].steps[0].text }}", plan=plan) for plan in (0, 1)
    )
    assert first != second
    with pytest.raises(wf.WayforwardError, match="There is no plan 2"):
        people()[1].letter(plan=2)


def test_users_text_stays_text():
    result = lender(names={"pay": "{name} {{ 1 + 1 }} <b>"}).explain(PEOPLE, n_plans=3, reasons=3)
    text, page = result[1].letter(), result[1].letter(html=True)
    assert SCRIPT in text and "{name} {{ 1 + 1 }} <b>" in text
    assert "<script" not in page and "<b>" not in page and SCRIPT in unescape(page)


@pytest.mark.parametrize("locale", [*LOCALES, "de_CH", "en-IN"])
@pytest.mark.parametrize("unit", ["${}", "{:.0%}", "{:,.1f} kg", "months", "EUR", None])
def test_the_value_to_reach_is_read_back_exactly(locale, unit):
    rng, size = np.random.default_rng(0), 1 if unit == "{:.0%}" else 30_000
    table = pd.DataFrame({"x": rng.uniform(0, size, 200)})
    rules = {"increments": {"x": size / 100_000}, "units": {"x": unit} if unit else {}}
    explainer = wf.Explainer(
        lambda rows: rows["x"],
        target=wf.AtLeast(0.612345 * size),
        rules=wf.Rules(**rules),
        method="search",
        verbose=False,
    )
    result = explainer.fit(table).explain(row(x=0.210668 * size))
    line = result[0].letter(locale, "{{ plans[0].steps[0].text }}")
    figures = [one.strip() for one in re.findall(r"\d(?:[\d.,’'\u202f\xa0]*\d)?", line)]
    read = [
        float(parse_decimal(one, locale.replace("-", "_"))) / (100 if size == 1 else 1) for one in figures
    ]
    assert max(read) == pytest.approx(result.steps["after"][0], rel=1e-14)
    assert min(read) == pytest.approx(0.210668 * size, rel=0.01)


@pytest.mark.parametrize(
    ("locale", "value", "unit", "text"),
    [
        ("en", 0.21, "{:.0%}", "21%"),
        ("de", 0.215, "{:.0%}", "21,5 %"),
        ("fr", 35, "{}%", "35 %"),
        ("en", -1250.5, "${} a year", "-$1,250.50 a year"),
        ("de", 12710, "${}", "12.710 $"),
        ("en", 7500, "{} €", "€7,500"),
        ("es", 7500, "EUR", "7.500 €"),
        ("en", 5, "NT${}", "NT$5"),
        ("en", 1, "months", "1 month"),
        ("de", 2, "years", "2 Jahre"),
        ("fr", 1.5, "years", "1,5 an"),
        ("en", 2024, None, "2024"),
    ],
)
def test_numbers_follow_the_locale(locale, value, unit, text):
    assert " ".join(Language(locale).number(value, unit).split()) == text


@pytest.mark.parametrize(
    ("locale", "line", "value", "text"),
    [
        ("en", "Wait {amount} months", 1, "Wait 1 month"),
        ("de", "In {amount} Monaten", 1, "In 1 Monat"),
        ("de", "In {amount} Monaten", 2, "In 2 Monaten"),
        ("es", "Espere {amount}", 3, "Espere 3 meses"),
        ("de", "Zahlen Sie ${amount} ein", 1500, "Zahlen Sie 1.500 $ ein"),
    ],
)
def test_a_saying_has_one_unit_in_the_right_number(locale, line, value, text):
    assert " ".join(Language(locale).filled(line, {"amount": (value, "months")}).split()) == text


def test_a_format_reaches_the_advice_too():
    table = pd.DataFrame({"use": np.linspace(0, 1, 101).round(2)})
    result = fit(lambda rows: -rows["use"], -0.3, table, immutable=[], units={"use": "{:.0%}"}).explain(
        row(use=0.5)
    )
    assert "Lower use from 50% to 30%." in str(result[0])
    with pytest.raises(wf.RuleError, match="a format may be"):
        wf.Rules(units={"use": "{:>99}"})


def test_the_outcome_a_verb_and_a_level_can_be_named():
    words = {
        "outcome": {"yes": {"en": "stays", "de": "bleibt"}, "no": "leaves"},
        "verbs": {"pay": {"up": {"en": "Boost", "de": "steigern"}}},
        "names": {"pay": {"en": "your pay", "de": "Ihr Gehalt"}},
        "levels": {"job": {SCRIPT: "boss"}},
    }
    result = lender(**words).explain(PEOPLE, n_plans=3)
    assert 'To turn the answer into "stays"' in str(result[1]) and 'The answer is "leaves"' in str(result[2])
    assert "Boost your pay from" in result[1].letter() and "“boss”" in result[1].letter()
    assert re.search(r"Ihr Gehalt: auf \$\s\d+ steigern", result[1].letter("de_AT"))
    assert wf.Result.from_json(result.to_json())[1].letter("de") == result[1].letter("de")
    with pytest.raises(wf.RuleError, match="is given in 'en', 'de', and not in 'fr'"):
        result[1].letter("fr")


@pytest.mark.parametrize("locale", LOCALES[1:])
def test_no_english_is_left(locale):
    def words(own):
        return set(re.findall(r"[^\W\d]{3,}", " ".join(one.letter(own, date=DAY) for one in loans()).lower()))

    assert words(locale) & words("en") <= {
        "also",
        "september",
        "permanent",
        "total",
        "offre",
        "note",
        "change",
        "questions",
        "contact",
        "changes",
    }


def test_months_become_dates():
    result = loans()
    at = int(np.flatnonzero(result.summary["months"] > 0)[0])
    later = pd.Timestamp(DAY) + pd.DateOffset(months=int(result.summary["months"].iloc[at]))
    assert f"on or after {later:%B} {later.day}, {later.year}." in result[at].letter(date=DAY)
    assert "January 31, 2030" in result[at].letter(date=DAY)


@pytest.mark.parametrize("locale", ["xx", "it", "", None, "../en"])
def test_an_unknown_locale_is_an_error(locale):
    with pytest.raises(wf.WayforwardError, match="There are letters in"):
        people()[1].letter(locale)


@pytest.mark.parametrize("locale", catalogues())
def test_each_catalogue_is_whole_and_says_who_translated_it(locale):
    path = files("wayforward.render.letters") / "catalogues" / f"{locale}.toml"
    assert language._own_catalogue(path).keys() == catalogues()["en"].keys()
    assert locale == "en" or path.read_text("utf-8").startswith("# Model-translated")


def test_a_language_is_added_with_a_catalogue(tmp_path):
    text = (files("wayforward.render.letters") / "catalogues" / "en.toml").read_text("utf-8")
    (path := tmp_path / "it.toml").write_text(text.replace("Hello,", "Buongiorno,"), "utf-8-sig")
    letter = people()[1].letter("it", catalogue=path, date=DAY)
    assert "Buongiorno," in letter and "31 gennaio 2030" in letter
    for wrong, complaint in (
        (text.replace("\ngreeting", "\nhello"), "lacks 'greeting'"),
        (text.replace("{after}", "{to}"), "must have"),
    ):
        path.write_text(wrong, "utf-8")
        with pytest.raises(wf.WayforwardError, match=complaint):
            people()[1].letter("it", catalogue=path)


@pytest.mark.parametrize(
    ("template", "complaint"),
    [
        ("{{ title.__class__.__mro__ }}", "unsafe"),
        ("{{ plans.clear() }}", "unsafe"),
        ("{% include 'letter.txt' %}", "no loader"),
        ("{{ nothing }}", "'nothing' is undefined"),
        ("\n{% if %}", "line 2"),
        ("absent.txt", "is neither"),
    ],
)
def test_a_template_runs_in_a_sandbox(template, complaint):
    with pytest.raises(wf.WayforwardError, match=complaint):
        people()[1].letter(template=template)


def test_a_template_may_be_a_file(tmp_path):
    (path := tmp_path / "ours.txt").write_text(
        "Bank: {{ reasons | map(attribute='code') | join(',') }}", "utf-8-sig"
    )
    assert people()[1].letter(template=path) == people()[1].letter(template=str(path))
    assert people()[1].letter(template=path).startswith("Bank: ")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("hours-per-week", "hours per week"),
        ("LIMIT_BAL", "limit bal"),
        ("BMI", "BMI"),
        ("NumLateDays", "num late days"),
        ("max_LDL", "max LDL"),
        ("Ihre Schulden", "Ihre Schulden"),
        ("_", "_"),
    ],
)
def test_a_column_with_no_name_is_tidied(name, words):
    assert tidied(name) == words


def test_the_level_that_has_no_dummy_is_translated():
    table = pd.DataFrame({"job_clerk": [0, 1, 0] * 20, "job_chief": [0, 0, 1] * 20})
    result = fit(lambda rows: rows["job_chief"], 1, table, one_hot=[list(table)]).explain(table[:1])
    assert "Job: auf „chief“ ändern (bisher: „Sonstiges“)." in result[0].letter("de")
