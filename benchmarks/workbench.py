"""How quickly the workbench answers on the demo, in Chromium: `python -m benchmarks.workbench [URL]`."""

import os
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

from playwright.sync_api import Page, sync_playwright

import wayforward as wf
from benchmarks.tables import print_as_they_come

_PEOPLE, _CASES = 20, 10_000
_SETTLED = "!document.querySelector('.working:not(:empty)')"
_PAINTED = "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
# The page's own clock, from the event to each state.
_CHANGE = """async ([id, value]) => {
  const control = document.getElementById(id), started = performance.now();
  const when = async (test) => {
    do await new Promise(requestAnimationFrame); while (!test());
    return performance.now() - started;
  };
  control.value = value;
  control.dispatchEvent(new Event(control.type === "search" ? "input" : "change", { bubbles: true }));
  const has = (selector) => document.querySelector(selector);
  const isSettled = () => !has(".working:not(:empty)");
  return [await when(() => true), await when(() => !has(".stale")), await when(isSettled)];
}"""


@contextmanager
def demo() -> Iterator[str]:
    environment = {name: value for name, value in os.environ.items() if name != "WAYFORWARD_TOKEN"}
    command = [sys.executable, "-m", "wayforward", "demo", "--serve"]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=environment | {"BROWSER": "true"}
    ) as server:
        try:
            assert server.stderr is not None
            yield next(
                found[1] for line in server.stderr if (found := re.search(r"Listening on (\S+)", line))
            )
        finally:
            server.kill()


def _line(what: str, times: list[float]) -> dict[str, Any]:
    return {
        "what": what,
        "times": len(times),
        "median ms": statistics.median(times),
        "slowest ms": max(times),
    }


def _timed(page: Page, act: Callable[[], object]) -> float:
    started = time.perf_counter()
    act()
    page.evaluate(_PAINTED)
    return 1000 * (time.perf_counter() - started)


def measure(page: Page) -> Iterator[dict[str, Any]]:
    cases = wf.datasets.make_loans(_CASES, random_state=1).X.rename_axis("id").to_csv().encode()

    def upload() -> None:
        page.locator("#file").set_input_files({"name": "cases.csv", "mimeType": "text/csv", "buffer": cases})
        page.get_by_text("of 10,000 cases").wait_for()

    yield _line("Open 10,000 cases", [_timed(page, upload)])
    typed = ["r", "re", "ren", "rent", "renting", "renting 4", "renting 42", ""]
    yield _line("Search them", [page.evaluate(_CHANGE, ["search", text])[0] for text in typed])
    heads = page.locator("thead button").all()
    yield _line("Sort them", [_timed(page, partial(head.dispatch_event, "click")) for head in heads[::-1]])
    changes: list[list[float]] = []
    for row in range(_CASES):
        page.get_by_role("link", name="All cases").click()
        if row and not row % 25:
            page.get_by_role("button", name="Next").click()
        page.get_by_role("button", name=str(row), exact=True).click()
        page.locator(".answer").wait_for()
        page.wait_for_function(f"() => {_SETTLED}")
        if page.locator(".plans").count():
            changes += [page.evaluate(_CHANGE, one) for one in (["months", "6"], ["lever-3", "hard"])]
        if len(changes) == 2 * _PEOPLE:
            break
    for place, what in enumerate(
        ("Plans that break a new limit go", "The best new plan", "Its alternatives")
    ):
        yield _line(what, [times[place] for times in changes])


def main() -> None:
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    with (
        nullcontext(sys.argv[1]) if sys.argv[1:] else demo() as url,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program) as browser,
    ):
        page = browser.new_page()
        page.on("dialog", lambda dialog: dialog.accept())  # It asks before it drops the last case's limits.
        page.goto(f"{url}/#cases")
        print_as_they_come(measure(page))


if __name__ == "__main__":
    main()
