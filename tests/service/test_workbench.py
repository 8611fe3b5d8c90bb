"""The workbench, in headless Chromium against a real service."""

import csv
import io
import re
from contextlib import contextmanager

import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

import wayforward as wf
from tests.support import desk
from tests.support.browser import TOO_WIDE, chromium
from tests.support.desk import PERSON, SCRIPT
from tests.support.serving import serving

MODEL = "tests.support.desk:score"
STEPS = "{% for plan in plans %}{% for step in plan.steps %}{{ step.text }}\n{% endfor %}{% endfor %}"
CASES = desk.TABLE[:60].assign(who=[f"=case {at}" for at in range(60)], sex=["f", "m"] * 30)
CASES.loc[57:, ["savings", "debt"]] = 0, 9500
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture(scope="module")
def explainer():
    return desk.lender()


@pytest.fixture(scope="module")
def saved(explainer, tmp_path_factory):
    explainer.save(path := tmp_path_factory.mktemp("saved") / "x.wf")
    return path


@pytest.fixture(scope="module")
def service(saved, tmp_path_factory):
    with serving(saved, tmp_path_factory.mktemp("service"), "--max-rows", "20", model=MODEL) as running:
        yield running


@contextmanager
def opened(browser, url):
    """No test may open a dialog, raise, break the page's policy, or put anything but a route in a URL."""
    with browser.new_context(viewport={"width": 1300, "height": 900}) as context:
        page, faults, urls = context.new_page(), [], []
        page.on("request", lambda request: urls.append(request.url))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda said: "Failed to load resource" in said.text or faults.append(said.text))
        page.goto(url)
        yield page
        assert not faults
        assert all(
            re.fullmatch(rf"{url}/(workbench/[\w./-]+|v1/\w+(\?kind=\w+(&decimal=.*)?)?)?(#\w+)?", one)
            for one in urls
        )


@pytest.fixture
def page(browser, service):
    with opened(browser, service.url) as own:
        yield own


def assess(page, **cells):
    person = PERSON | cells
    page.get_by_label("Savings").fill(str(person["savings"]))
    page.get_by_label("Debt ($)").fill(str(person["debt"]))
    page.get_by_label(SCRIPT).first.fill(str(person[SCRIPT]))
    page.get_by_label("Job", exact=True).select_option(label=person["job"])
    page.get_by_label("Savings").press("Enter")


def expect_plans(page, explainer, person=PERSON, **rules):
    advice = explainer.explain([person], n_plans=3, rules=wf.Rules(**rules))[0]
    assert advice.status == "found"
    expect(page.locator(".plans:not(.stale) .steps b")).to_have_text(
        advice.letter(template=STEPS).splitlines()
    )
    expect(page.locator(".working")).to_have_count(0)


def check_screen(page):
    for width in (1300, 360):
        page.set_viewport_size({"width": width, "height": 900})
        assert not page.evaluate(TOO_WIDE)
        found = Axe().run(page, options={"iframes": False, "preload": False})
        assert not found.violations_count, found.generate_report()
    page.set_viewport_size({"width": 1300, "height": 900})


def open_file(page, name="cases.csv", contents=None):
    page.get_by_role("link", name="All cases").click()
    contents = CASES.to_csv(index=False, sep=";").encode("utf-16") if contents is None else contents
    page.locator("#file").set_input_files({"name": name, "mimeType": "text/plain", "buffer": contents})


def test_a_typed_case_gets_the_answer_the_reasons_and_the_librarys_plans(page, explainer):
    check_screen(page)
    assess(page)
    expect_plans(page, explainer)
    expect(page.locator(".answer")).to_contain_text(
        re.compile(r"The answer is no.*The score is 0\. A yes needs at least 2")
    )
    assert page.locator(".answer li").count() == len(explainer.explain([PERSON], reasons=4).reasons)
    expect(page.locator(".plan").first).to_contain_text(
        re.compile(r"You can also go up to .*Money\$2,000TimeAt once")
    )
    expect(page.locator(".plans")).to_contain_text(f"Become a {SCRIPT}")
    check_screen(page)
    page.emulate_media(media="print")
    expect(page.get_by_role("button", name="Assess")).to_be_hidden()
    expect(page.locator(".plan").first).to_be_visible()


def test_a_yes_and_a_failed_policy(page):
    assess(page, savings="$5,900", debt=0)
    expect(page.get_by_role("heading", name="The answer is yes")).to_be_visible()
    assess(page, savings=5900, debt=5500, job=SCRIPT)
    expect(page.locator(".answer li")).to_have_text(["Low debt Policy not met"])


def test_the_plans_follow_what_the_person_says_and_each_can_be_undone(page, explainer):
    assess(page)
    expect_plans(page, explainer)
    page.get_by_label("I have at most").fill("$1,000")
    expect_plans(page, explainer, max_money=1000)
    page.get_by_label("I need it by").select_option("4")
    expect_plans(page, explainer, max_money=1000, max_months=4)
    page.get_by_label("Save", exact=True).select_option("hard")
    expect_plans(page, explainer, max_money=1000, max_months=4, costs={"save": 3})
    page.get_by_role("button", name="Can’t do this: Become").first.press("Enter")
    expect_plans(
        page, explainer, max_money=1000, max_months=4, costs={"save": 3}, actionable=["repay", "save"]
    )
    expect(page.get_by_role("heading", name="Ways to a yes")).to_be_focused()
    for _ in range(3):
        page.get_by_role("button", name="Undo").click()
    expect_plans(page, explainer, max_money=1000)
    page.get_by_role("button", name="Clear all").click()
    expect(page.get_by_label("I have at most")).to_have_value("")
    page.get_by_label("I have at most").fill("99999")
    page.get_by_label("I have at most").press("Enter")
    expect_plans(page, explainer)
    page.get_by_label("I have at most").fill("plenty")
    expect(page.get_by_label("I have at most")).to_have_attribute("aria-invalid", "true")


def test_a_limit_that_is_set_just_after_typing_stays(page, explainer):
    assess(page)
    page.get_by_label("I have at most").fill("1000")
    page.get_by_label("I have at most").press("Tab")
    page.get_by_label("I need it by").select_option("4")
    page.wait_for_timeout(700)
    expect(page.get_by_label("I need it by")).to_have_value("4")
    expect_plans(page, explainer, max_money=1000, max_months=4)
    for _ in range(2):
        page.get_by_role("button", name="Undo").click()
    expect(page.get_by_label("I have at most")).to_have_value("")


def test_with_no_plan_it_shows_the_blocker_and_the_closest_attempt(page):
    assess(page)
    page.get_by_label("I need it by").select_option("0")
    page.get_by_label("I have at most").fill("500")
    card = page.get_by_role("region", name=re.compile("No plan"))
    expect(card).to_contain_text(
        re.compile(r"The limit on (money|months).*The closest attempt.*This is not enough.*Repay \$500")
    )
    check_screen(page)


def test_what_if_shows_the_changes_the_score_and_broken_rules(page):
    assess(page)
    for label, typed in (("Repay", "2,500"), (SCRIPT, "+100%")):
        page.get_by_label("Try a change").select_option(label=label)
        page.get_by_role("button", name="Add").click()
        expect(page.locator("input[id^=change-]").last).to_be_focused()
        page.keyboard.type(typed)
    card = page.get_by_role("region", name="What if")
    expect(card).to_contain_text("The answer would be yes. The score goes from 0 to 3.")
    expect(card.get_by_role("row")).to_have_text(["WhatNowThen", "Debt$2,500$0", f"{SCRIPT}12"])
    expect(card).to_contain_text(f"A plan cannot change {SCRIPT}.")
    check_screen(page)


def test_the_letter_is_for_the_chosen_plan_and_language(page, explainer):
    assess(page)
    expect_plans(page, explainer)
    page.get_by_label("Plan 2", exact=True).check()
    page.get_by_label("Language").select_option("de")
    expect(page.frame_locator("iframe").locator("body")).to_contain_text(
        re.compile(rf"Guten Tag.*{re.escape(SCRIPT)}", re.S)
    )
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    wanted = explainer.explain([PERSON], n_plans=3, reasons=4)[0].letter("de", html=True, plan=1)
    assert download.value.path().read_text("utf-8") == wanted
    page.evaluate("document.querySelector('iframe').contentWindow.print = () => (window.printed = true)")
    page.evaluate("window.printed = false")
    page.get_by_role("button", name="Print").click()
    assert page.evaluate("window.printed")
    check_screen(page)
    page.get_by_label("Savings").fill("1")
    expect(page.locator("iframe")).to_have_count(0)


def test_a_bad_cell_is_marked_and_a_reload_loses_nothing(page, explainer):
    assess(page, debt="lots")
    expect(page.get_by_label("Debt ($)")).to_be_focused()
    expect(page.get_by_label("Debt ($)")).to_have_accessible_description(re.compile("'lots', not a number"))
    check_screen(page)
    assess(page)
    page.get_by_label("Repay", exact=True).select_option("closed")
    page.get_by_label("Savings").fill("21")
    page.reload()
    expect(page.get_by_label("Savings")).to_have_value("21")
    expect_plans(page, explainer, actionable=["save", "switch"])
    expect(page.get_by_text("The details have changed")).to_be_visible()


def test_a_late_answer_never_replaces_a_newer_one(page, explainer):
    held = []
    page.route("**/v1/letters", lambda route: held.append(route), times=1)
    with page.expect_request("**/v1/letters"):
        assess(page, savings=5900, debt=0)
    assess(page)
    expect_plans(page, explainer)
    held[0].continue_()
    page.wait_for_timeout(500)
    expect(page.get_by_role("heading", name="The answer is no")).to_be_visible()


def test_a_file_can_be_searched_sorted_and_filtered(page, explainer, service):
    open_file(
        page,
        contents=CASES.astype({"debt": object})
        .replace({"debt": {CASES["debt"][0]: "lots"}})
        .to_csv(index=False)
        .encode(),
    )
    rows = page.locator("tbody th button")
    expect(page.get_by_text("1 to 25 of 60 cases")).to_be_visible()
    expect(page.locator("tbody tr").first).to_contain_text(re.compile("Needs a look.*lots"))
    check_screen(page)
    page.get_by_role("button", name="Savings").click()
    page.get_by_label("Filter by").select_option("job")
    page.get_by_label("Value").select_option(label=SCRIPT)
    expect(rows).to_have_text(
        CASES[CASES["job"] == SCRIPT].sort_values("savings", kind="stable")["who"].tolist()[:25]
    )
    page.get_by_label("Filter by").select_option("")
    at = int(explainer.explain(CASES[10:]).found.argmax()) + 10
    page.get_by_label("Search").fill(f"=CASE {at}")
    page.reload()
    page.get_by_role("button", name=f"=case {at}", exact=True).click()
    expect_plans(page, explainer, CASES[list(PERSON)].iloc[at].to_dict())
    assert "case" not in service.log and "lots" not in service.log


def test_a_ragged_line_gets_no_answer_and_opening_a_case_loses_no_work(browser, service):
    with browser.new_context() as context:
        (page := context.new_page()).goto(service.url)
        open_file(page, contents=CASES[:3].to_csv(index=False).encode() + b"5,900,0,1,cook,Bob,m\n")
        page.get_by_role("row").filter(has_text="Needs a look").get_by_role("button").click()
        expect(page.locator(".problem")).to_contain_text("Line 5 has 7 cells, not 6")
        expect(page.locator(".answer")).to_have_count(0)
        page.get_by_label("Savings").fill("5900")
        page.get_by_role("link", name="All cases").click()
        asked = []
        page.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.dismiss()))
        page.get_by_role("button", name="=case 0").click()
        page.get_by_role("row").filter(has_text="Needs a look").get_by_role("button").click()
        expect(page.get_by_label("Savings")).to_have_value("5900")
        assert len(asked) == 1


def test_derived_details_follow_and_a_restart_drops_the_portfolio(browser, tmp_path):
    for most in (0.4, 0.9):
        desk.ratios(most).save(tmp_path / f"{most}.wf")
    model = "tests.support.desk:ratio"
    with serving(tmp_path / "0.4.wf", tmp_path, model=model) as first, opened(browser, first.url) as page:
        expect(page.get_by_label("Constructor")).to_have_value("")
        open_file(page, contents=b"constructor,income,ratio\n4000,5000,0.8\n")
        page.get_by_role("button", name="Case 1").click()
        expect(page.locator(".answer")).to_contain_text("The score is 0.8")
        page.get_by_label("Constructor").first.fill("1,000")
        page.keyboard.press("Enter")
        expect(page.locator(".answer")).to_contain_text(re.compile(r"is yes.*The score is 0\.2\."))
        page.get_by_label("Try a change").select_option(label="Constructor")
        page.get_by_role("button", name="Add").click()
        for typed, score in (("+500", "0.3"), ("-500", "0.1"), ("2000", "0.4")):
            page.get_by_label("Constructor becomes").fill(typed)
            expect(page.get_by_role("region", name="What if")).to_contain_text(f"from 0.2 to {score}.")
        page.get_by_role("link", name="Portfolio").click()
        page.get_by_role("button", name="Assess 1 case").click()
        expect(page.locator(".tiles .found")).to_be_visible()
        first.process.kill()
        first.process.wait()
        with serving(tmp_path / "0.9.wf", tmp_path, model=model, port=first.url.rpartition(":")[2]):
            page.reload()
            page.get_by_role("button", name="Assess 1 case").click()
            expect(page.locator(".tiles .accepted")).to_be_visible()


def test_a_workbook_opens_and_a_wrong_file_says_why(page):
    CASES.to_excel(book := io.BytesIO(), index=False)
    open_file(page, "Cases.XLSX", book.getvalue())
    expect(page.get_by_text("1 to 25 of 60 cases")).to_be_visible()
    open_file(page, contents=b"savings,job\n1,clerk\n")
    expect(page.locator(".problem")).to_contain_text(
        re.compile("the file lack columns that are needed: 'debt'")
    )
    expect(page.get_by_text("1 to 25 of 60 cases")).to_be_visible()


def test_the_portfolio_is_the_librarys_and_can_be_cancelled(page, explainer):
    open_file(page)
    expect(page.get_by_text("1 to 25 of 60 cases")).to_be_visible()
    page.get_by_role("link", name="Portfolio").click()
    calls = []
    page.route("**/v1/explain", lambda route: calls.append(route) or (len(calls) != 2 and route.continue_()))
    page.get_by_role("button", name="Assess 60 cases").click()
    expect(page.get_by_role("progressbar")).to_have_attribute("value", "20")
    page.get_by_role("button", name="Cancel").click()
    page.reload()
    page.get_by_role("button", name="Go on with the rest").click()
    result = explainer.explain(CASES)
    expect(page.locator(".tiles .found dd")).to_have_text(str(result.found.sum()))
    page.get_by_role("button", name="Try lifting each limit").click()
    freed = explainer.blockers(CASES)["freed"]
    expect(page.get_by_role("region", name="Limits").locator("td")).to_have_text(
        list(map(str, freed[freed > 0]))
    )
    page.get_by_role("button", name="Find shared changes").click()
    expect(page.get_by_role("region", name="Shared changes")).to_contain_text("Repay")
    page.get_by_label("Compare by").select_option("sex")
    shares = wf.audit(result, by=CASES["sex"]).groups["rejected"]
    expect(page.get_by_role("region", name="Groups", exact=True).locator("td:nth-child(3)")).to_have_text(
        [f"{one:.0%}" for one in shares]
    )
    check_screen(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download all plans").click()
    lines = list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))
    assert [line["who"] for line in lines] == [f"'{who}" for who in CASES["who"]]
    assert [bool(line["plan"]) for line in lines] == result.found.tolist()


def test_a_token_is_asked_for_and_a_server_that_stops_loses_nothing(browser, explainer, saved, tmp_path):
    with serving(saved, tmp_path, token="sesame", model=MODEL) as first, opened(browser, first.url) as page:
        page.get_by_label("Access token").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.get_by_text("That token is not the right one.")).to_be_visible()
        assert "Savings" not in page.content()
        check_screen(page)
        page.get_by_label("Access token").fill("sesame")
        page.keyboard.press("Enter")
        expect(page.get_by_label("Savings")).to_be_visible()
        first.process.kill()
        first.process.wait()
        assess(page)
        expect(page.get_by_text("The service is not answering")).to_be_visible()
        with serving(saved, tmp_path, token="sesame", model=MODEL, port=first.url.rpartition(":")[2]):
            expect_plans(page, explainer)
            expect(page.get_by_text("The service is not answering")).to_be_hidden()


def test_forty_columns_with_blanks_dummies_and_a_graph(browser, tmp_path):
    explainer, rows = desk.wide(), desk.WIDE[:40]
    explainer.save(tmp_path / "x.wf")
    at = int((explainer.explain(rows).summary["n_actions"] > 1).argmax())
    with (
        serving(tmp_path / "x.wf", tmp_path, model="tests.support.desk:wide_score") as service,
        opened(browser, service.url) as page,
    ):
        open_file(page, contents=rows.to_csv(index=False).encode())
        check_screen(page)
        page.get_by_role("button", name=f"Case {at + 1}", exact=True).click()
        person = rows.iloc[at].to_dict()
        assert pd.isna(list(person.values())).any()
        expect_plans(page, explainer, person)
        page.get_by_label("X 2: by at most").fill("50")
        page.get_by_label("X 0: by at most").fill("9")
        expect_plans(page, explainer, person, max_change={"x_0": 9})
        expect(page.get_by_text("Chance").first).to_be_visible()
        check_screen(page)


def test_the_pages_need_no_token_but_keep_a_strict_policy(service):
    policy = service.client.get("/").headers["content-security-policy"]
    assert "default-src 'none'" in policy and "unsafe" not in policy and "frame-ancestors 'none'" in policy
    assert service.client.get("/", headers={"Host": "elsewhere.example"}).status_code == 403
    assert service.client.get("/workbench/vendor/README.md").status_code == 404
