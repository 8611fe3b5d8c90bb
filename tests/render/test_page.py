"""The report, in headless Chromium."""

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.browser import TOO_WIDE, chromium
from tests.support.building import fit, uniform_table
from tests.support.lending import PEOPLE, SCRIPT, lender
from tests.support.methods import Scripted
from wayforward.render import page as paging


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    rows = PEOPLE.rename(index={"Eve": SCRIPT + "x" * 150})
    result = lender(names={"pay": "monthly pay", "debt": "<b>借金</b>"}).explain(rows, n_plans=3)
    assert result.to_html(path, by=rows["sex"].mask(rows["age"] == 9, SCRIPT)) == path.read_text(
        encoding="utf-8"
    )
    return path


@pytest.fixture
def page(browser, report):
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.events = []
        page.on("request", lambda request: page.events.append(request.url))
        for event in ("dialog", "pageerror", "console"):  # A load that the page's policy blocks is logged.
            page.on(event, lambda happened: page.events.append(happened))
        page.goto(report.as_uri())
        yield page


def shown(page):
    return [title[:7] for title in page.locator("article:not([hidden]) h3").all_text_contents()]


def test_it_loads_nothing_and_has_every_part(page, report):
    assert [event for event in page.events if not str(event).startswith("data:")] == [report.as_uri()]
    assert page.locator("img").evaluate("image => image.naturalWidth") > 0
    parts = {
        "summary": "not a statement of the reasons",
        "audit": "Audit by sex",
        "graph": "follows monthly pay",
        "rules": "A plan cannot change age.",
        "provenance": f"wayforward {wf.__version__}",
        "plans": "every row that was not accepted, 4 in all",
    }
    assert all(words in page.inner_text(f"#{part}") for part, words in parts.items())
    assert page.locator("article").first.locator(".plan").count() == 3


def test_markup_in_the_data_shows_as_text(page):
    assert (page.locator("script").count(), page.locator("li b").count()) == (1, 0)
    assert f"Change job from clerk to {SCRIPT}." in page.locator("article").first.text_content()
    assert SCRIPT in page.inner_text("#audit")


def test_search_and_the_status_filter(page):
    for query, titles in {
        "BOB": ["who Bob"],
        "male": ["who Bob", "who Di"],
        "male raise": ["who Bob"],
        "([": [],
    }.items():
        page.fill("#search", query)
        assert shown(page) == titles
    assert page.inner_text("#matches") == "Showing 0 of 4 listed rows."
    assert not page.locator("article").first.is_visible()
    page.fill("#search", "")
    page.select_option("#status", "impossible")
    assert shown(page) == ["who Cy"]


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 320, "height": 4000})
    assert not page.evaluate(TOO_WIDE)
    assert page.eval_on_selector_all(
        "article, td", "all => all.every(one => one.scrollWidth <= one.clientWidth)"
    )


def test_it_prints_every_plan_and_no_controls(page):
    page.set_viewport_size({"width": 670, "height": 900})
    page.emulate_media(media="print")
    assert not page.evaluate(TOO_WIDE) and not page.locator("#search").is_visible()
    assert page.locator("#audit thead").is_visible()
    assert page.inner_text("#plans").count("which the model accepts") == 6


def test_100000_rows_stay_small_and_say_which_are_listed():
    explainer = fit(lambda frame: frame["a"], 5, uniform_table("a"), method=Scripted([("a", 5)]))
    rows = pd.DataFrame({"a": np.tile([0, 9], 50_000)})
    html = explainer.explain(rows, effort="fast").to_html(by=rows.index % 3)
    assert len(html.encode()) < 10_000_000 and html.count("<article") == 5000
    assert (
        "first 5,000 of the 50,000 rows that were not accepted, in the order given, up to row 9998." in html
    )


def test_long_plans_end_the_list_sooner(monkeypatch):
    result = lender().explain(PEOPLE, n_plans=3)
    first = result.to_html().split("</article>")[0].split("<article")[1]
    monkeypatch.setattr(paging, "_MOST_LISTED_BYTES", len(first) + 50)
    assert (
        "first 1 of the 4 rows that were not accepted, in the order given, up to who Bob." in result.to_html()
    )


def test_no_rows_and_no_graph_still_make_a_page():
    html = fit(lambda frame: frame["a"], 5).explain(uniform_table()[:0]).to_html(by=[])
    assert "No row needs a plan." in html and "No causal graph was given" in html
