import numpy as np
import pandas as pd
import pytest
from sklearn.neural_network import MLPClassifier

from benchmarks.bench import figures, plot, report, running, targets
from benchmarks.bench.jobs import OWN, Job, line
from benchmarks.bench.peers.environments import PeerError
from benchmarks.bench.peers.problem import Problem
from benchmarks.bench.peers.retry import retried
from benchmarks.checker import Terms

TRAIN = pd.DataFrame({"age": [20, 30, 40, 60], "schooling": [1, 2, 3, 4]}, index=[8, 6, 4, 2])
TERMS = Terms("yes", list(TRAIN), [], rising=list(TRAIN), implies=[("schooling", "age")])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_problem_comes_back_from_its_files_only_with_the_same_model(tmp_path):
    labels = pd.Series(["no", "no", "yes", "yes"], index=TRAIN.index)
    for seed in (0, 1):
        model = MLPClassifier((2,), max_iter=2, random_state=seed).fit(TRAIN, labels)
        Problem(model, TERMS, TRAIN, labels, TRAIN.head(2)).write(tmp_path / str(seed))
    problem = Problem.read(tmp_path / "1")
    pd.testing.assert_frame_equal(problem.queries, TRAIN.head(2))
    assert (problem.model.predict_proba(TRAIN) == model.predict_proba(TRAIN)).all()
    assert b"numpy.random" not in (tmp_path / "1" / "model.pickle").read_bytes()

    (tmp_path / "0" / "model.pickle").replace(tmp_path / "1" / "model.pickle")
    with pytest.raises(ValueError, match="other scores"):
        Problem.read(tmp_path / "1")


class SchooledOrOld:
    def predict(self, rows):
        return np.where((rows["schooling"] == 4) | (rows["age"] >= 45), "yes", "no")


def test_a_retry_keeps_the_cheaper_way_round_the_rule():
    def solve(rows, frozen):
        return rows.assign(age=45) if "schooling" in frozen else rows.assign(schooling=4)

    rows = pd.DataFrame({"age": [20, 44, 30], "schooling": [3, 1, 3]})
    first = solve(rows, []).assign(age=[20, 44, 33])
    ends = retried(Problem(SchooledOrOld(), TERMS, TRAIN, None, rows), solve, rows, first)
    assert ends.sort_index().to_numpy().tolist() == [[21, 4], [45, 1], [33, 4]]


def test_shares_leave_out_hopeless_rows_and_ratios_leave_out_unusable_plans():
    offered = pd.Series({1: 3.0, 2: np.nan, 3: 1.0, 5: 8.0})
    best = pd.Series({1: 1.0, 2: 1.0, 3: 1.5, 4: np.inf})
    found = figures.line_figures(line("x", pd.Index([1, 2, 3, 4, 5]), offered, 0.002), best, pd.Index([4, 9]))
    expected = {
        "share": 75,
        "no_plan": 1,
        "broken": 1,
        "ratio": 4 / 2.5,
        "under_optimum": 1,
        "milliseconds": 2,
    }
    assert {key: found[key] for key in expected} == expected


@pytest.fixture
def runs():
    rows = [
        ("mlp", OWN, "fast", 0, 0.1),
        ("mlp", OWN, "fast", 1, 0.2),
        ("mlp", OWN, "balanced", 0, 1.0),
        ("mlp", "dice-random", "DiCE random", 0, 300.0),
        ("mlp", "dice-random", "DiCE random, retried", 0, 900.0),
        ("mlp-graph", OWN, "fast", 1, 0.5),
    ]
    table = pd.DataFrame(rows, columns=["task", "tool", "line", "seed", "milliseconds"])
    others = {"share": 100.0, "ratio": 1.1, "queries": 5.0, "lone_calls": 3.0, "batch_calls": 3.0}
    return figures.with_ratios(table.assign(**others))


def test_speed_is_compared_within_a_task_and_the_graph_within_a_seed(runs):
    assert list(runs["against_dice"][:3]) == pytest.approx([3000, 1500, 300])
    assert runs["against_treecf"].isna().all()
    assert runs["slowdown"].dropna().to_dict() == {5: 2.5}


def test_each_figure_stands_beside_its_target(runs):
    table = targets.table(runs[runs["tool"] == OWN])
    assert "| mlp | 2,250 (1,500–3,000); ≥ 1,500 met | 300; ≥ 400 **missed** |" in table
    assert "| mlp-graph | 2.50; ≤ 2 **missed** | –; ≤ 2 not measured |" in table


def test_the_plot_needs_an_optimum(runs, tmp_path):
    assert not plot.draw(runs.assign(ratio=np.nan), tmp_path / "none.png")
    assert plot.draw(runs, tmp_path / "some.png")
    assert [path.name for path in tmp_path.iterdir()] == ["some.png"]


def test_a_tool_that_cannot_be_installed_is_in_the_table_and_is_tried_again(tmp_path, monkeypatch):
    def install(package):
        if package == "nice":
            raise PeerError("could not be installed: a | b")

    monkeypatch.setattr(running, "install", install)
    jobs = [Job("mlp", tool, 0, tmp_path) for tool in ("nice", "dice-random")]
    assert running.install_all(jobs) == jobs[1:]
    assert not jobs[0].done("explain")
    assert r"| NICE | could not be installed: a \| b | – |" in report.render(pd.DataFrame(), jobs)
