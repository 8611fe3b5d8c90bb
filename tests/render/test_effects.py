"""Effects in the graph's plot and in the report."""

import base64
import re
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import wayforward as wf
from tests.support.building import fit, linear, uniform_table
from tests.support.lending import SCRIPT
from wayforward.causal.findings import Check, Effect, Findings
from wayforward.causal.model import Report
from wayforward.render.effects import EdgeUse
from wayforward.render.page import Page

ROWS = pd.DataFrame({"a": [0, 1, 9, 2], "b": [0, 1, 9, 2], "c": [0, 1, 9, 2], "d": 5})


def effect(cause, child, estimate=2.0, margin=0.5, **fields):
    ends = {"low": estimate - margin, "high": estimate + margin, "applied": abs(estimate) > margin}
    return Effect(cause=cause, effect=child, estimate=estimate, rows=1234, **ends | fields)


def plotted(effects, *, edges=None, features=None, size=(6, 6)):
    graph = wf.CausalModel(edges or [(one.cause, one.effect) for one in effects])
    nodes = {node: node for edge in graph.edges for node in edge} | (features or {})
    graph._report = Report((), None if not effects else Findings(effects=effects), nodes, {})
    ax = graph.plot(Figure(figsize=size).add_axes((0, 0, 1, 1)))
    ax.figure.draw_without_rendering()
    return ax


def texts(part):
    return [text.get_text() for text in part.texts]


def explained(effects, checks=(), **rules):
    graph = linear(b={"a": 1}, c={"b": 1, "d": 0.01})
    table, keys = uniform_table("abcd"), {"indirect": ["b", "c"], "immutable": []} | rules
    explainer = fit(lambda frame: frame["c"], 6, table, graph=graph, method="search", **keys)
    model = explainer._fitted.causal_model
    model._report = replace(model._report, findings=Findings(effects=effects, checks=checks))
    return explainer.explain(ROWS)


def cells(html, heading):
    return re.findall(rf'<td data-label="{heading}">([^<]*)', html)


def test_sign_size_and_doubt_need_no_colour():
    ax = plotted(
        [
            effect("a", "b", 300, 40, strength=0.1),
            effect("b", "c", -0.5, 0.1, strength=0.8),
            effect("c", "d", 0.1, 0.5, strength=0.9),
            Effect(cause="d", effect="e", source="too few rows"),
        ]
    )
    weak, strong, unclear, unknown = ax.patches
    assert texts(ax)[5:] == ["−0.50 ±0.10", "+300 ±40"]
    assert unclear.get_linewidth() < weak.get_linewidth() < strong.get_linewidth()
    assert len({str(line.get_linestyle()) for line in (weak, unclear, unknown)}) == 3
    key = " ".join(texts(ax.get_legend()))
    assert "told from zero" in key and "guess" not in key


def test_statements_disputes_and_guessed_directions_are_marked():
    ax = plotted(
        [
            effect("a", "b", -9, 0, source="coefficient", disputed=(6, 5, 7)),
            effect("b", "c", 0, 0, source="sign", sign=-1, disputed=(6, 5, 7), settled=False),
        ]
    )
    assert texts(ax)[3:] == ["! −9", "! −?"]
    assert [line.get_marker() for line in ax.lines].count("o") == 1
    assert "The direction is a guess" in texts(ax.get_legend())


def test_dummy_columns_are_one_node_with_their_largest_effect():
    sizes = {"$a_$": 2, "chef": 1}
    effects = [effect("job", "pay", size, cause_level=to, base_level="none") for to, size in sizes.items()]
    ax = plotted(effects, edges=[(level, "pay") for level in sizes], features=dict.fromkeys(sizes, "job"))
    assert texts(ax) == ["job", "pay", "$a_$:\n+2.0 ±0.5"]


def test_a_label_spells_out_a_lopsided_interval_and_names_its_step():
    lopsided = effect("pay", "ill", -3.7e-6, 0, low=-4.1e-6, high=-0.8e-6, strength=0.05, effect_level="yes")
    assert texts(plotted([lopsided]))[2:] == ["−3.7 pts\nper 10,000\n(−4.1 to −0.8)\nyes"]


def test_without_findings_the_graph_is_plain():
    ax = plotted([], edges=[("a", "b")])
    assert texts(ax) == ["a", "b"] and ax.get_legend() is None


def test_labels_of_a_dense_graph_stay_apart():
    ax = plotted([effect(*edge) for edge in combinations("abcdefgh", 2)], size=(5.6, 11))
    boxes = [text.get_window_extent() for text in ax.texts]
    assert len(boxes) == 8 + 28 and not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_a_plan_leans_on_an_edge_within_one_step_of_its_best_plan():
    steps = [
        *[(0, 0, step, *change) for step in (0, 1) for change in (("a", "effect"), ("b", "effect"))],
        *[(1, 0, 0, "a", "action"), (1, 0, 1, "c", "action"), (1, 0, 1, "b", "effect")],
        *[(2, 0, 0, "b", "action"), (2, 0, 0, "a", "effect")],
        *[(2, 1, 0, "a", "action"), (2, 1, 0, "b", "effect")],
    ]
    use = EdgeUse([effect("a", "b"), effect("c", "b", 0.1), effect("d", "b")])
    for _ in range(2):
        use.add(pd.DataFrame(steps, columns=["row", "plan", "step", "feature", "kind"]))
    assert use.plans == {("a", "b"): 2, ("d", "b"): 0}


@pytest.fixture(scope="module")
def result():
    stated = effect("b", "c", 1, 0, source="coefficient", disputed=(3, 2.5, 3.5))
    checks = [
        Check(first="a", second="d", given=(), size=0.9 - at / 100, p=0, rejected=at < 7) for at in range(40)
    ]
    effects = [effect("d", "c", 0.01), effect("a", "b", 1, strength=1), stated]
    return explained(effects, checks, names={"a": SCRIPT}, units={"b": "<i>kg"})


def test_the_report_has_the_effects_their_use_and_the_worst_checks(result):
    html = result.to_html()
    assert cells(html, "Plans") == ["3", "3", "–"] and cells(html, "Rows") == ["1,234"] * 3
    assert [source.strip() for source in cells(html, "Source")] == ["Fitted", "Stated", "Fitted"]
    assert "<b>+1.0 &lt;i&gt;kg</b> (0.5 to 1.5)" in html and "Cannot be told from zero" in html
    assert "a difference of 2.0." in html and "fails 7 of its 40 checks" in html
    assert html.count(" are related (") == 5 and SCRIPT not in html and "<i>" not in html
    assert wf.Result.from_json(result.to_json()).to_html() == html


def test_plans_are_counted_over_every_chunk_listed_or_not(result, monkeypatch):
    monkeypatch.setattr("wayforward.render.page._MOST_LISTED", 1)
    page = Page(result._record, id_name="row", by_name=None)
    for _ in range(3):
        page.add(result._record, range(len(ROWS)), None)
    assert cells(page.html(), "Plans") == ["9", "9", "–"]


def test_a_record_keeps_few_effects_of_an_edge_and_any_level_can_be_drawn():
    levels = [f"<{at}\0\ufffe" for at in range(300)]
    effects = [effect("a", "b", at, cause_level=level, base_level="x") for at, level in enumerate(levels)]
    result = explained(effects)
    assert [one.estimate for one in result._record.provenance.effects] == [299, 298, 297]
    picture = base64.b64decode(re.search(r"svg\+xml;base64,([^\"]*)", result.to_html())[1])
    assert "<299" in "".join(ElementTree.fromstring(picture).itertext())


def test_a_result_without_effects_has_no_such_section():
    old = wf.Result.from_json((Path(__file__).parents[1] / "saved" / "1-result-noted.json").read_bytes())
    for result in (explained([]), old):
        assert "<img" in (html := result.to_html()) and 'id="effects"' not in html


def test_what_a_fit_finds_reaches_the_plot_and_the_page():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.integers(0, 10, 300), "member": rng.random(300) < 0.3})
    table["b"] = (2 * table["a"] + 5 * table["member"] + rng.normal(0, 0.5, 300)).round(1)
    graph = wf.CausalModel([("a", "b")])
    graph.add_edge("member", "b", coefficient=-1, settled=False)
    keys = {"indirect": ["b"], "immutable": ["member"]}
    explainer = fit(lambda frame: frame["b"], 12, table, graph=graph, method="search", **keys)
    ax = explainer.causal_model_.plot(Figure().add_subplot())
    assert "! −1" in " ".join(texts(ax)) and "The direction is a guess" in texts(ax.get_legend())
    result = explainer.explain(table[table["b"] < 10].head(3))
    html = wf.Result.from_json(result.to_json()).to_html()
    assert cells(html, "Plans") == ["3", "0"] and "The stated figure stands." in html
    assert html == result.to_html()
