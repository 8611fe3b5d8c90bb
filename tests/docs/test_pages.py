"""The examples in the README and the manual run as they are written."""

import re
import shlex
import tomllib

import pandas as pd
import pytest

import wayforward as wf
from tests.docs.pages import ROOT, blocks, run
from tests.support.serving import as_json, serving

PAGES = ["README.md", *sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob("docs/**/*.md"))]
LENDER, RESEARCHER = "docs/tutorials/lender.md", "docs/tutorials/researcher.md"


def assert_shown(page, printed):
    """What a page shows was printed, apart from its numbers, which a library's next release may move."""

    def plain(text):
        return " ".join(re.sub(r"\d[\d,.]*", "0", text).split())

    for block in blocks(page, "text"):
        for part in re.split(r"\.\.\.|\n", block):
            assert plain(part) in plain(printed)


def test_the_readme_prints_a_letter(tmp_path):
    assert "We found a way forward" in run("README.md", tmp_path)


@pytest.mark.parametrize(
    "page", [page for page in PAGES[1:] if "/tutorials/" not in page and blocks(page, "python")]
)
def test_a_guide_runs_without_a_warning(page, tmp_path):
    assert "Warning" not in run(page, tmp_path)


@pytest.mark.parametrize("text", [text for page in PAGES for text in blocks(page, "toml")])
def test_rules_in_toml_load(text, tmp_path):
    (tmp_path / "rules.toml").write_text(text, encoding="utf-8")
    rules = wf.Rules.from_toml(tmp_path / "rules.toml")
    assert rules.model_fields_set == set(tomllib.loads(text))


def test_the_lenders_tutorial_ends_with_the_same_plan_in_the_service(dataset, tmp_path):
    dataset("taiwan")  # Skips where the table cannot be had.
    printed = run(LENDER, tmp_path)
    assert_shown(LENDER, printed)
    (command,) = blocks(LENDER, "sh")
    words = [str(tmp_path / word) if "." in word else word for word in shlex.split(command)]
    _, _, saved, _, model, *flags = words
    customer = pd.read_csv(tmp_path / "customers.csv").query("customer == 12936")
    with serving(saved, tmp_path, *flags, model=model) as service:
        (answer,) = service.results(as_json(customer), "letters", reasons=3)
    assert answer["status"] == "found"
    assert answer["letter"] in printed


def test_the_researchers_method_is_short_and_is_compared(dataset, tmp_path):
    dataset("adult")
    (method,) = [block for block in blocks(RESEARCHER, "python") if "(wf.Method)" in block]
    assert len(method.splitlines()) < 40
    assert_shown(RESEARCHER, printed := run(RESEARCHER, tmp_path))
    validities = re.findall(r"^\S.*? +([01]\.\d+)(?: +[\d.]+){3}$", printed, re.M)
    assert len(validities) == 5
    assert min(map(float, validities)) > 0.8


def test_the_readmes_links_lead_somewhere():
    """`make docs` checks those of the manual."""
    links = re.findall(r"\]\(([^)#]+)#?(.*?)\)", (ROOT / "README.md").read_text(encoding="utf-8"))
    assert links
    for path, heading in links:
        assert (ROOT / path).is_file()
        if heading:
            assert f"# {heading.replace('-', ' ')}\n" in (ROOT / path).read_text(encoding="utf-8").lower()
