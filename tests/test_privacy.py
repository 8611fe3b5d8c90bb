"""A marker in one person's cells reaches no saved file, and nobody else's result, report or reply."""

import base64
import re

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import wayforward as wf
from tests.support.building import Spy, assert_same_results, fit
from tests.support.serving import as_json, serving
from wayforward.files.fitted import rows_to_explain, vocabulary_of
from wayforward.files.opening import read_source
from wayforward.render.records import records
from wayforward.result import record_of

pytestmark = pytest.mark.filterwarnings("ignore:These columns look like")
MARKER = "Aaqzx"
FITTED = ["pay", "trade", "town", "email", "remark"]
QUICK = wf.CIAR(max_updates=1, hidden=8, max_queries=1500)


def people():
    """The first is marked. The second has rare levels of their own."""
    rng, numbers = np.random.default_rng(0), range(240)
    frame = pd.DataFrame(
        {
            "pay": rng.integers(0, 8, 240),
            "trade": rng.choice(["baker", "smith"], 240),
            "town": rng.choice(["mill", "port", "vale"], 240),
            **{
                name: [f"{name} of person number {n}" for n in numbers]
                for name in ("email", "remark", "extra")
            },
            "key": [f"key {n}" for n in numbers],
        }
    )
    frame.iloc[0, 1:] = [f"{MARKER} has a {name} of their own" for name in frame.columns[1:]]
    frame.iloc[1, :3] = [0, "cooper", "isle"]
    return frame.astype(dict.fromkeys(["town", "email", "extra", "key"], "category")).set_index("key")


def as_arrow(frame):
    return pa.Table.from_pandas(frame.reset_index(), preserve_index=False)


def as_polars(frame, enums=True):
    listed = frame.reset_index().select_dtypes("category")
    types = {name: pl.Enum(list(listed[name].cat.categories)) if enums else pl.Categorical for name in listed}
    return pl.DataFrame(frame.reset_index().to_dict("list")).cast(types)


KINDS = {
    "pandas": lambda frame: frame,
    "multi": lambda frame: frame.set_index("extra", append=True),
    "backed": lambda frame: as_arrow(frame).to_pandas(types_mapper=pd.ArrowDtype).set_index("key"),
    "arrow": as_arrow,
    "enum": as_polars,
    "polars": lambda frame: as_polars(frame, enums=False),
}


def score(table):
    cells = (
        table.to_pydict() if isinstance(table, pa.Table) else {name: table[name].to_list() for name in FITTED}
    )
    return np.array(cells["pay"]) + 3.0 * (np.array(cells["town"], dtype=object) == "port")


def readable(text):
    """With the Arrow streams in it decoded."""
    return text + "".join(str(base64.b64decode(part)) for part in re.findall(r'"ipc":"([^"]*)"', text))


def everything_in(result):
    rows = records(record_of(result), id_name="id", ids=pa.array(range(len(result))))
    advice = [f"{one} {one.closest} {one._repr_html_()}" for one in result]
    return " ".join(
        [readable(result.to_json()), result.to_html(), str(rows.to_pylist()), str(result), *advice]
    )


@pytest.mark.parametrize("start", [0, 1], ids=["fitted on", "split off"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_marker_is_in_no_file_and_in_nobody_elses_result(kind, start, tmp_path):
    table = KINDS[kind](people())
    train = table.select(FITTED) if kind == "arrow" else table[FITTED]
    explainer = fit(score, 9, train[start:], method=QUICK, graph=[("trade", "pay")], max_change={"pay": 3})
    explainer.save(tmp_path / "a.wf")
    assert MARKER.encode() not in (saved := (tmp_path / "a.wf").read_bytes())
    assert b"person number" not in saved
    for one in (explainer, wf.load(tmp_path / "a.wf", score)):
        result = one.explain(table[1:12], n_plans=2)
        assert result.found.any() and any(advice.closest for advice in result)
        assert MARKER not in (text := everything_in(result))
        assert "number 200" not in text
        again = wf.Result.from_json(result.to_json())
        assert cells_in(again.counterfactuals) == cells_in(result.counterfactuals)
    assert f"{MARKER} has a town" in everything_in(explainer.explain(table[:1]))


def cells_in(table):
    if isinstance(table, pd.DataFrame):
        return table.reset_index().to_dict("records")
    return table.to_pylist() if isinstance(table, pa.Table) else table.to_dicts()


@pytest.mark.parametrize("kind", ["arrow", "enum", "polars"])
def test_a_list_of_labels_in_a_cell_brings_no_others_along(kind):
    table = KINDS[kind](people())
    if kind == "arrow":
        tags = pa.ListArray.from_arrays(np.arange(241, dtype=np.int32), table["extra"].combine_chunks())
        table = table.append_column("tags", tags)
    else:
        table = table.with_columns(tags=pl.concat_list("extra"), about=pl.struct("extra", "remark"))
    result = fit(score, 9, people()[FITTED]).explain(table[1:3])
    assert result.found.all() and MARKER not in readable(result.to_json())


def test_a_level_added_to_a_short_list_brings_only_common_ones_along():
    own = people()[1:2].astype({"town": object}).assign(town=pd.Categorical(["vale"]))
    towns = fit(score, 9, people()[FITTED]).explain(own).counterfactuals["town"]
    assert list(towns.cat.categories) == ["mill", "port", "vale"]


def test_an_ordered_list_of_identifiers_is_no_scale(tmp_path):
    table = people()[FITTED].assign(email=lambda frame: frame["email"].cat.as_ordered())
    fit(score, 9, table, method=QUICK).save(tmp_path / "a.wf")
    assert MARKER.encode() not in (tmp_path / "a.wf").read_bytes()


@pytest.mark.parametrize("start", [0, 1], ids=["fitted on", "split off"])
def test_no_reply_of_the_service_holds_the_marker(start, tmp_path):
    fit(score, 9, people()[FITTED][start:], method=QUICK).save(tmp_path / "a.wf")
    (own,), near = as_json(people()[1:2]), f"{MARKER.lower()} has a town of their own"
    with serving(tmp_path / "a.wf", tmp_path, model="tests.test_privacy:score") as service:
        replies = [
            service.client.get("/v1/schema"),
            service.client.get("/openapi.json"),
            service.post([own, own | {"town": near}, own | {"town": "nowhere"}]),
            service.post([own], rules={"allowed": {"town": [near]}}),
            service.post([own], rules={"require": ["trade != 'nothing'"]}),
            service.post([own], "simulate", changes={"town": near}),
        ]
    assert [reply.is_success for reply in replies] == [True] * 3 + [False] * 3
    assert replies[0].json()["features"][2]["levels"] == ["mill", "port", "vale"]
    assert "isle" in replies[2].json()["results"][0]["plan"]
    assert not any(MARKER in reply.text for reply in replies)


def trained(kind, table):
    truth = score(table) + 2 * (table["town"] == "isle")
    if kind == "codes":
        return lambda frame: frame["pay"] + frame["town"].cat.codes + frame["email"].cat.codes % 2
    if kind == "dummies":
        line = LinearRegression().fit(pd.get_dummies(table[["pay", "town"]]), truth)
        return lambda frame: line.predict(pd.get_dummies(frame[["pay", "town"]]))
    encoded = make_column_transformer((OneHotEncoder(), ["town"]), ("passthrough", ["pay"]))
    trees = xgboost.XGBRegressor(n_estimators=20, colsample_bynode=0.4, enable_categorical=True, n_jobs=1)
    models = {
        "pipeline": make_pipeline(encoded, LinearRegression()),
        "xgboost": trees,
        "wrapped": trees,
        "lightgbm": lightgbm.LGBMRegressor(n_estimators=40, min_child_samples=1, n_jobs=1, verbose=-1),
    }
    model = models[kind].fit(table[["pay", "town", "email"]], truth)
    return (lambda frame: model.predict(frame)) if kind == "wrapped" else model


@pytest.mark.parametrize("kind", ["pipeline", "xgboost", "wrapped", "lightgbm", "codes", "dummies"])
def test_a_loaded_explainer_gives_the_same_plans(kind, tmp_path, recwarn):
    table, model = people()[["pay", "town", "email"]], trained(kind, people())
    explainer = fit(model, 6, table, method=QUICK)
    explainer.save(tmp_path / "a.wf")
    wf.load(tmp_path / "a.wf", model).save(tmp_path / "b.wf")
    loaded, rows = wf.load(tmp_path / "b.wf", model), table[:8].astype({"town": object, "email": object})
    assert_same_results(loaded.explain(rows), result := explainer.explain(rows))
    assert result.summary["score_before"].tolist() == pytest.approx(
        getattr(model, "predict", model)(table[:8]).tolist()
    )
    assert result.found.any()
    assert not [one for one in recwarn if "answers differently" in str(one.message)]
    saved = (tmp_path / "a.wf").read_text(errors="ignore")
    assert re.findall(rf"{MARKER} has a (\w+)", saved) == (["town"] if kind == "dummies" else [])


@pytest.mark.parametrize(
    "ids", [range(1000, 1240), [f" id {n}" for n in range(240)]], ids=["numbers", "padded"]
)
def test_a_file_gives_identifiers_as_they_were_fitted_though_none_is_listed(ids, tmp_path):
    table, spy = people()[FITTED].assign(email=pd.Categorical(ids)), Spy(score)
    fit(spy, 9, table, method=QUICK).save(tmp_path / "a.wf")
    loaded = wf.load(tmp_path / "a.wf", spy)
    table[2:5].to_csv(tmp_path / "rows.csv", index=False)
    schema = loaded._fitted.world.schema
    rows = rows_to_explain(read_source(tmp_path / "rows.csv", expected=vocabulary_of(schema)), schema)
    spy.take_rows()
    loaded.explain(rows)
    assert set(spy.take_rows()["email"]) == set(ids[2:5])
