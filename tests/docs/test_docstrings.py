"""Each public name is in the reference, with its parameters and an example that runs."""

import inspect
import re
from operator import attrgetter

import matplotlib.pyplot as plt
import pytest

import wayforward as wf
from tests.docs.pages import ROOT, failed_examples

LISTING = (ROOT / "docs/public.txt").read_text(encoding="utf-8")
SIGNATURES = dict(re.findall(r"^wf\.([A-Za-z][\w.]*)(?:\((.*)\))?", LISTING, re.M))
OUTER = [name for name in SIGNATURES if "." not in name.removeprefix("datasets.")]
CALLED = [name for name in SIGNATURES if f"\nwf.{name}(" in LISTING]
SHOWN_BY_THEIR_CLASS = {"Batch.score", "Method.fit", "Method.propose"}


def test_each_name_is_on_a_page():
    pages = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("docs/reference/*.md"))
    listed = " ".join(re.findall("<!-- reference: (.*) -->", pages)).split()
    assert sorted(listed) == sorted([*OUTER, "spark.explain"])


@pytest.mark.parametrize("name", CALLED)
def test_each_parameter_is_described(name):
    described = re.findall(r"^    \**(\w+):", inspect.getdoc(attrgetter(name)(wf)), re.M)
    assert set(re.findall(r"\w+", SIGNATURES[name])) <= set(described)


@pytest.mark.parametrize("name", sorted({*OUTER, *CALLED} - SHOWN_BY_THEIR_CLASS))
def test_an_example_runs(name, dataset, tmp_path, monkeypatch):
    if name.startswith("datasets.load_"):
        dataset(name.removeprefix("datasets.load_"))  # Skips where the table cannot be had.
    monkeypatch.chdir(tmp_path)
    assert failed_examples(attrgetter(name)(wf)) == ""
    plt.close("all")
