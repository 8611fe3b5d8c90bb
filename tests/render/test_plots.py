import pytest
from matplotlib.figure import Figure

import wayforward as wf
from tests.support.building import fit, linear, row, uniform_table
from tests.support.lending import PEOPLE, SCRIPT, TABLE, lender, score
from tests.support.methods import Scripted


@pytest.fixture
def ax():
    return Figure().subplots()


def test_bars_climb_to_the_cutoff_and_effects_look_different(ax):
    method, graph = Scripted([("a", 3), ("c", 9)]), linear(b={"a": 1})
    explainer = fit(
        lambda frame: frame.sum(axis=1),
        15,
        uniform_table(),
        graph=graph,
        method=method,
        immutable=[],
        units={"a": "${}^"},
    )
    explainer.explain(row(a=1, b=1, c=1))[0].plot(ax).figure.draw_without_rendering()
    assert [(bar.get_x(), bar.get_x() + bar.get_width()) for bar in ax.patches] == [(3, 3), (3, 7), (7, 15)]
    assert list(ax.lines[-1].get_xdata()) == [15, 15]
    _, action, effect, _ = ax.get_yticklabels()
    assert (action.get_text(), effect.get_text()[:14]) == ("1. Raise a from $1^ to $3^.", "As a result, b")
    assert action.get_color() != effect.get_color() and action.get_style() != effect.get_style()


def test_each_status_and_alternative_has_its_plot_or_says_why_not(ax):
    result = lender().explain(PEOPLE, n_plans=2)
    assert result[0].plot(ax).get_title() == "Already a yes"
    assert "not enough" in result[2].plot(ax).get_title()
    assert result[1].plot(ax, plan=1).get_yticklabels()[1].get_text() in str(result[1]).split("Or instead")[1]
    with pytest.raises(wf.WayforwardError, match="no plan 2"):
        result[1].plot(ax, plan=2)
    with pytest.raises(wf.WayforwardError, match="not a number"):
        result[3].plot(ax)


def test_causes_stand_above_effects(ax):
    edges = [("a", "b"), ("b", "c"), ("a", "c"), ("$d_$", "c")]
    wf.CausalModel(edges).plot(ax).figure.draw_without_rendering()
    heights = {label.get_text(): label.get_position()[1] for label in ax.texts}
    assert len(ax.patches) == 4 and all(heights[cause] > heights[effect] for cause, effect in edges)
    with pytest.raises(wf.GraphError, match="no edges"):
        wf.CausalModel([]).plot(ax)


@pytest.fixture(scope="module")
def named(tmp_path_factory):
    """By method: an explainer whose rules have names, and the same after saving and loading."""
    path, explainers = tmp_path_factory.mktemp("named") / "x.wf", {}
    for method in (wf.CIAR(max_updates=2, hidden=4), wf.LearnedRelations(updates=12, hidden=4)):
        graph = None if method.joint else [("pay", "debt")]
        table = TABLE.loc[TABLE.index.repeat(2)]
        fitted = fit(score, 18, table, graph=graph, method=method, immutable=[], names={"pay": "monthly pay"})
        fitted.save(path)
        explainers[method.name] = fitted, wf.load(path, score)
    return explainers


def test_plots_use_the_names_in_the_rules(named):
    for explainer in named["ciar"]:
        ax = explainer.causal_model_.plot(Figure().subplots())
        assert [label.get_text() for label in ax.texts] == ["monthly pay", "debt"]
        assert explainer.causal_model_.edges == [("pay", "debt")]
    for explainer in named["relations"]:
        ax = explainer.method_.plot_adjacency(Figure().subplots())
        for labels in (ax.get_xticklabels(), ax.get_yticklabels()):
            assert [label.get_text() for label in labels] == ["monthly pay", "debt", "age", "job"]
        assert explainer.method_.adjacency_.index[0] == "pay"


@pytest.mark.parametrize("wrong", [0, 1, "plan.png", Figure(), Figure().subplots(2)])
def test_every_plot_refuses_what_is_no_axes(named, wrong):
    (ciar, _), (relations, _) = named.values()
    for plot in (ciar.causal_model_.plot, ciar.method_.plot_learning_curve, relations.method_.plot_adjacency):
        with pytest.raises(wf.WayforwardError, match="first argument is one Matplotlib Axes, not"):
            plot(wrong)
    with pytest.raises(wf.WayforwardError, match=r"(?s)Matplotlib Axes.*use plot\(plan="):
        ciar.explain(TABLE.head(1))[0].plot(wrong)


def test_the_learning_curve_is_drawn(ax):
    method = fit(score, 18, TABLE, method=wf.CIAR(max_updates=5, hidden=4)).method_
    (line,) = method.plot_learning_curve(ax).lines
    assert list(line.get_ydata()) == method.learning_curve_["found"].tolist() != []
    assert all(tick.is_integer() for tick in ax.get_xticks())


def test_a_notebook_shows_text_as_text():
    result = lender().explain(PEOPLE, n_plans=3)
    for shown in (result, result[1], wf.audit(result, by=[SCRIPT] * 5)):
        assert "&lt;script&gt;" in shown._repr_html_() and "<script" not in shown._repr_html_()
    assert "<li>Raise monthly pay from $4 to $7." in result[1]._repr_html_()
