import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import wayforward as wf
from tests.support.building import BARE, assert_same_results, fit, linear, row, uniform_table
from tests.support.methods import METHODS, Untrained
from tests.support.problems import random_problem
from wayforward.methods import registry
from wayforward.tables.sizes import MOST_SAVED_BYTES

pytestmark = pytest.mark.filterwarnings("error::wayforward.errors.WayforwardWarning")

TABLE = uniform_table().assign(c=np.random.default_rng(0).normal(size=66))


def model(frame):
    return frame["a"] + frame["b"]


@pytest.fixture(autouse=True)
def untrained_can_be_saved(monkeypatch):
    monkeypatch.setitem(registry._METHODS, Untrained.name, (Untrained.__module__, "Untrained"))


@pytest.fixture(scope="module")
def explainer():
    return fit(model, 15, TABLE, graph=linear(b={"a": 0.5}), method=METHODS[0])


@pytest.fixture
def path(explainer, tmp_path):
    explainer.save(tmp_path / "mine.wf")
    return tmp_path / "mine.wf"


def header_of(path):
    with safe_open(path, framework="numpy") as file:
        return json.loads(file.metadata()["wayforward"])


@pytest.mark.parametrize("seed", range(800, 808))
def test_random_rules_and_graphs_survive_two_round_trips(seed, tmp_path):
    problem = random_problem(seed)
    first = again = problem.fit(Untrained())
    for _ in range(2):
        again.save(tmp_path / "saved.wf")
        again = wf.load(tmp_path / "saved.wf", problem.model, graph=problem.graph)
    assert (again.rules, again.target) == (first.rules, first.target)
    assert_same_results(again.explain(problem.rows), first.explain(problem.rows))


def test_levels_and_limits_keep_their_types(tmp_path):
    table = uniform_table("ab").assign(code=[1, 2, 3] * 22, owns=[True, False] * 33, **{"$array": 1})
    rules = {
        "categorical": ["code"],
        "transitions": {"code": {1: [2]}, "owns": {True: []}},
        "max_change": {"a": ("-30%", None), "b": "10%"},
        "allowed": {"b": [2, 4]},
        "costs": {"$array": 2},
    }
    fit(model, wf.AtMost(3), table, method=Untrained(), **rules).save(tmp_path / "saved.wf")
    loaded = wf.load(tmp_path / "saved.wf", model)
    assert (loaded.rules, loaded.target) == (wf.Rules(**rules, **BARE), wf.AtMost(3))


def test_a_linear_equation_is_saved(explainer, path):
    assert_same_results(wf.load(path, model).explain(TABLE[:9]), explainer.explain(TABLE[:9]))


def test_a_function_equation_is_passed_again(tmp_path):
    graph = wf.CausalModel([("a", "b")], equations={"b": lambda parents: 2 * parents["a"]})
    fit(model, 9, TABLE, graph=graph, method=Untrained(), actionable=["a"]).save(tmp_path / "saved.wf")
    with pytest.raises(wf.GraphError, match="'b' is a Python function"):
        wf.load(tmp_path / "saved.wf", model)
    result = wf.load(tmp_path / "saved.wf", model, graph=graph).explain(row(a=0, b=0, c=0.0))
    pd.testing.assert_frame_equal(result.counterfactuals, row(a=3, b=6, c=0.0))


def test_another_graph_is_refused(path):
    with pytest.raises(wf.GraphError, match="differ in the edge"):
        wf.load(path, model, graph=[("a", "c")])


def refuse(constant):
    raise AssertionError(f"{constant} is not JSON.")


def test_the_file_is_json_and_arrays_with_no_model_and_no_training_rows(path):
    header, arrays = header_of(path), load_file(path)
    contents = json.loads(header["contents"], parse_constant=refuse)
    assert (header["format"], header["written_by"]) == (2, wf.__version__)
    assert set(contents) == {
        "schema",
        "rules",
        "guessed",
        "has_ensemble",
        "target",
        "seed",
        "calibration",
        "fingerprint",
        "summaries",
        "graph",
        "mechanisms",
        "method",
    }
    assert all(array.dtype.kind in "biuf" for array in arrays.values())
    raw = path.read_bytes()
    for cell in sorted(TABLE["c"])[1:-1]:  # The two ends are the training range.
        assert repr(cell).encode() not in raw
        assert np.float64(cell).tobytes() not in raw


def test_numbers_that_json_lacks_are_kept(tmp_path, monkeypatch):
    restored = []
    monkeypatch.setattr(Untrained, "state", lambda self: {"costs": [np.nan, -np.inf]})
    monkeypatch.setattr(Untrained, "restore", lambda self, state, world: restored.extend(state["costs"]))
    fit(model, 9, method=Untrained()).save(tmp_path / "saved.wf")
    assert json.loads(header_of(tmp_path / "saved.wf")["contents"], parse_constant=refuse)
    wf.load(tmp_path / "saved.wf", model)
    np.testing.assert_array_equal(restored, [np.nan, -np.inf])


def test_loading_and_explaining_need_no_torch(path):
    script = (
        "import sys, pandas, wayforward as wf\n"
        "explainer = wf.load(sys.argv[1], lambda frame: frame['a'] + frame['b'])\n"
        "found = explainer.explain(pandas.DataFrame({'a': [0], 'b': 0, 'c': 0.0})).found\n"
        "print(found.all(), 'torch' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["True", "False"]


def test_the_search_method_needs_no_torch_from_first_to_last(tmp_path):
    script = (
        "import sys, pandas, wayforward as wf\n"
        "model, table = lambda rows: rows.sum(axis=1), pandas.DataFrame({'a': range(9), 'b': range(9)})\n"
        "options = {'target': wf.AtLeast(9), 'graph': [('a', 'b')], 'method': 'search', 'verbose': False}\n"
        "wf.Explainer(model, **options).fit(table).save(sys.argv[1])\n"
        "found = wf.load(sys.argv[1], model).explain(table[:3], effort='thorough').found\n"
        "print(found.all(), 'torch' in sys.modules)"
    )
    command = [sys.executable, "-c", script, tmp_path / "saved.wf"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.split() == [
        "True",
        "False",
    ]


def test_training_without_torch_names_the_way_out(monkeypatch):
    monkeypatch.delitem(sys.modules, "wayforward.methods.ciar.training", raising=False)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(wf.WayforwardError, match=r"'ciar' trains with PyTorch, .* 'search'"):
        fit(model, 9, method="ciar")


def test_a_failed_save_keeps_the_old_file(explainer, path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    path.write_bytes(b"old")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(wf.WayforwardError, match=r"mine\.wf: No space left"):
        explainer.save(path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (b"old", [path])


@pytest.mark.parametrize("length", [50, 1000, -1])
def test_a_truncated_file_is_refused_by_name(path, length):
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(wf.SavedFileError, match=r"mine\.wf is cut short"):
        wf.load(path, model)


def test_a_changed_byte_is_noticed(path):
    raw = path.read_bytes()
    path.write_bytes(raw[:-1] + bytes([raw[-1] ^ 1]))
    with pytest.raises(wf.SavedFileError, match=r"mine\.wf is damaged"):
        wf.load(path, model)


@pytest.mark.parametrize("contents", [b"", b"a,b\n1,2\n", pickle.dumps({"a": 1}), None])
def test_a_foreign_file_is_refused_by_name(path, contents):
    if contents is None:
        save_file({"weight": np.zeros(3)}, path)
    else:
        path.write_bytes(contents)
    with pytest.raises(wf.SavedFileError, match=r"mine\.wf is not a saved wayforward explainer"):
        wf.load(path, model)


def test_a_missing_file_is_refused_by_name(tmp_path):
    with pytest.raises(wf.SavedFileError, match=r"no file .*absent\.wf"):
        wf.load(tmp_path / "absent.wf", model)


def test_a_later_format_asks_for_an_upgrade_whatever_else_it_changed(path):
    save_file({}, path, metadata={"wayforward": json.dumps({"format": 3})})
    with pytest.raises(wf.SavedFileError, match=r"mine\.wf has format 3.*Upgrade"):
        wf.load(path, model)


def test_a_method_that_this_release_lacks_is_named(tmp_path, monkeypatch):
    fit(model, 9, method=Untrained()).save(tmp_path / "saved.wf")
    monkeypatch.delitem(registry._METHODS, Untrained.name)
    with pytest.raises(wf.SavedFileError, match="no method 'untrained'"):
        wf.load(tmp_path / "saved.wf", model)


def test_another_model_warns_and_plans_are_verified_against_it(path):
    def stricter(frame):
        return model(frame) - 2

    with pytest.warns(wf.WayforwardWarning, match="answers differently"):
        result = wf.load(path, stricter).explain(TABLE[:9])
    assert result.found.any()
    assert (stricter(result.counterfactuals) >= 15).all()


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.wf").open("wb") as file:
        file.truncate(MOST_SAVED_BYTES + 1)
    with pytest.raises(wf.SavedFileError, match=r"huge\.wf is too large .* the limit is 1024 MiB"):
        wf.load(tmp_path / "huge.wf", model)


def test_the_kind_of_training_table_is_saved(tmp_path):
    def first_column(array):
        return array[:, 0]

    fit(first_column, 5, TABLE.to_numpy(), method=Untrained()).save(tmp_path / "array.wf")
    ends = wf.load(tmp_path / "array.wf", first_column).explain(np.zeros(3)).counterfactuals
    assert ends.tolist() == [[5, 0, 0]]


def test_a_description_past_the_limit_is_refused_by_its_cause_and_the_old_file_stays(path):
    notes = pd.Categorical(["x"] * 66, ["x", *(str(digit) * 10**7 for digit in range(10))], ordered=True)
    explainer, old = fit(model, 9, TABLE.assign(note=notes), method=Untrained()), path.read_bytes()
    with pytest.raises(wf.SavedFileError, match=r"limit of 100 MB.*'note'"):
        explainer.save(path)
    assert path.read_bytes() == old
