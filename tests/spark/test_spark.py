"""A real local Spark with two workers. It needs Java, so `make test-spark` runs these, not `make test`."""

import os
import sys
import threading
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark import TaskContext
from pyspark.sql import SparkSession, functions

import wayforward as wf
from tests import test_actions_everywhere as actions
from tests.docs.pages import failed_examples
from tests.support import bank
from tests.support.building import fit, uniform_table
from tests.support.methods import METHODS
from wayforward.spark import explain

PARTITIONS = 5
pytestmark = pytest.mark.filterwarnings("ignore:These columns look like free text")


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",  # Starts sooner.
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "7",
        "spark.sql.session.timeZone": "America/New_York",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
        # Two workers, and two attempts a task.
        with SparkSession.builder.master("local[2,2]").config(map=settings).getOrCreate() as session:
            yield session


@pytest.fixture(scope="module")
def explainer():
    return bank.fit(METHODS[0])


@pytest.fixture(scope="module")
def rows():
    """With ids that a float cannot tell apart."""
    return bank.applicants(60, seed=1).assign(**{"case id": bank.LONG + np.arange(60)})


def spread(spark, rows):
    table = pa.Table.from_pandas(rows.astype({"job": object}), preserve_index=False)
    return spark.createDataFrame(table).repartition(PARTITIONS)


def in_order(plans):
    return sorted(plans.toArrow().to_pylist(), key=lambda record: record["case id"])


def with_model(explainer, model, folder):
    explainer.save(folder / "x.wf")
    return wf.load(folder / "x.wf", model)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"rivals": bank.RIVALS},
        {"effort": "fast", "n_plans": 2, "margin": 0.5, "rules": wf.Rules(immutable=["job"])},
    ],
)
def test_plans_are_those_of_explain(spark, explainer, rows, options):
    """The model's answers depend on its dtypes, on long integers and on the time zone."""
    found = in_order(explain(explainer, spread(spark, rows), id_column="case id", **options))
    expected = explainer.explain(rows, **options)
    assert [record["case id"] for record in found] == rows["case id"].tolist() and expected.found.any()
    bank.assert_same_plans(found, expected)


def test_named_actions_and_context_travel(spark):
    explainer = actions.fitted()
    rows = actions.ROWS.assign(id=range(len(actions.ROWS)))
    found = explain(explainer, spark.createDataFrame(rows), id_column="id").orderBy("id").collect()
    bank.assert_same_plans([one.asDict(recursive=True) for one in found], explainer.explain(rows))


def test_nulls_and_bad_cells_cost_only_their_rows(spark, rows):
    def model(frame):
        assert frame["years.here"].dtype == "Int64" and frame["job"].dtype == "category"
        return (
            frame["income"] + frame["years.here"].fillna(0) / 4 + (frame["branch"] == bank.LONG).fillna(False)
        )

    nullable = {"years.here": "Int64", "branch": "Int64"}
    rules = wf.Rules(immutable=["branch", "opened", "note"], categorical=["branch"])
    explainer = wf.Explainer(model, target=wf.AtLeast(8), rules=rules, method=METHODS[0], verbose=False)
    explainer.fit(bank.applicants(300).astype(nullable))
    rows = rows.astype(nullable | {"case id": "Int64", "savings": str})
    rows.loc[::4, ["years.here", "branch", "job", "opened"]] = None
    rows.loc[5, "savings"], rows.loc[59, "case id"] = "lots", None
    records = explain(explainer, spread(spark, rows), id_column="case id").toArrow().to_pylist()
    by_id = {record["case id"]: record for record in records}
    found = [by_id[None if pd.isna(case) else case] for case in rows["case id"]]
    bank.assert_same_plans(found, explainer.explain(rows))
    assert [at for at, record in enumerate(found) if record["status"] == "invalid_input"] == [5]


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_each_worker_unpacks_the_model_once_and_needs_no_torch(spark, explainer, rows, tmp_path, method):
    class Watched:
        def __call__(self, frame):
            if TaskContext.get() is not None:
                (tmp_path / f"torch-{'torch' in sys.modules}").touch()
            return bank.score(frame)

        def __getstate__(self):
            return "watched"

        def __setstate__(self, state):
            with (tmp_path / "unpacked").open("a") as file:
                print(os.getpid(), file=file)

    watched = (
        with_model(explainer, Watched(), tmp_path) if method is METHODS[0] else bank.fit(method, Watched())
    )
    plans = explain(watched, spread(spark, rows), id_column="case id", effort="fast")
    assert not (tmp_path / "unpacked").exists(), "Nothing runs until the result is used."
    assert "found" in {record["status"] for record in in_order(plans)}
    workers = (tmp_path / "unpacked").read_text().split()
    assert len(workers) == len(set(workers)) < PARTITIONS
    assert [path.name for path in tmp_path.glob("torch-*")] == ["torch-False"]


def test_a_retried_task_gives_each_id_once(spark, explainer, rows, tmp_path):
    def fail_once(batches):
        for number, batch in enumerate(batches):
            if number == 1 and (TaskContext.get().partitionId(), TaskContext.get().attemptNumber()) == (2, 0):
                (tmp_path / "failed").touch()
                raise RuntimeError("Planted, after part of the task's output.")
            yield batch

    plans = explain(explainer, spread(spark, rows), id_column="case id", effort="fast")
    plans.mapInArrow(fail_once, plans.schema).write.parquet(str(tmp_path / "plans"))
    found = in_order(spark.read.parquet(str(tmp_path / "plans")))
    assert (tmp_path / "failed").exists() and [record["case id"] for record in found] == rows[
        "case id"
    ].tolist()
    bank.assert_same_plans(found, explainer.explain(rows, effort="fast"))


def test_the_schema_is_declared_whatever_the_rows(spark, explainer, rows):
    frame = spread(spark, rows.head(3).assign(income=10.0, savings=9.0, status=["a", "b", "c"]))
    plans = explain(explainer, frame, id_column="status")
    assert plans.dtypes[:3] == [("id", "string"), ("status", "string"), ("reason", "string")]
    assert sorted((row.id, row.status, row.plan, row.steps) for row in plans.collect()) == [
        (name, "accepted", None, []) for name in "abc"
    ]
    assert explain(explainer, frame.limit(0), id_column="years.here").collect() == []


IDS = {
    "the hour that comes twice": "timestamp_micros(1699162200000001 + n * 1800000000)",
    "far dates": "make_date(1 + 3333 * n, 12, 31)",
    "far times": "make_timestamp_ntz(1 + 3333 * n, 12, 31, 23, 59, 59.999999)",
    "nested longs": "array(named_struct('k', nullif(9223372036854775807 - n, 9223372036854775807)))",
    "nested times": "map(n, timestamp_seconds(1699162200 + n * 1800))",
    "decimals": "cast(n as decimal(38, 18)) + 10000000000000000000.000000000000000001",
    "NaN and null": "array(double('NaN'), null, double('-0.0'), 0d)[n]",
    "bytes": "unhex(concat('ff000', n))",
    "text that is not UTF-8": "cast(unhex(concat('ff3', n)) as string)",
    "collated text": "collate(repeat('a', n), 'UTF8_LCASE')",
    "long intervals": "make_dt_interval(200000 * n, 0, 0, 0.000001)",
    "variants": "parse_json(concat('[900719925474099', n, ']'))",
    "nulls": "null",
}


@pytest.mark.parametrize("kind", IDS)
def test_an_id_comes_back_exactly(spark, explainer, rows, kind):
    frame = (
        spread(spark, rows.head(4).assign(n=range(4)))
        .coalesce(1)
        .withColumn("key", functions.expr(IDS[kind]))
    )
    plans = explain(explainer, frame, id_column="key", effort="fast")

    def exactly(table):
        """Written out by Spark, with each time's offset, since Python's values would hide a change."""
        texts = table.selectExpr("hex(cast(key as string))", "to_json(struct(key))")
        return sorted(map(repr, texts.collect()))

    assert plans.schema["key"].dataType == frame.schema["key"].dataType
    assert exactly(plans) == exactly(frame)


def test_times_fitted_as_objects_arrive_in_the_sessions_zone(spark):
    def model(frame):
        return frame["a"] + frame["at"].map(lambda moment: moment.hour)

    moments = pd.Series(list(pd.date_range("2024-01-01", periods=66, freq="h")), dtype=object)
    fitted = fit(model, 30, uniform_table("a").assign(at=moments), method=METHODS[0], immutable=["at"])
    frame = spark.sql("select 1 as a, timestamp'2024-06-01 16:00:00Z' as at")
    assert explain(fitted, frame, id_column="a").first().score_before == 1 + 12


def test_mistakes_are_found_before_any_job_runs(spark, explainer, rows, tmp_path):
    frame, lock = spread(spark, rows), threading.Lock()
    unpicklable = with_model(explainer, lambda frame: lock and bank.score(frame), tmp_path)
    for given, table, options, message in [
        (explainer, frame, {"id_column": "caseid"}, "Did you mean 'case id'"),
        (explainer, frame.drop("job"), {}, "lack columns.*'job'"),
        (explainer, frame, {"effort": "quick"}, "no effort 'quick'"),
        (explainer, frame, {"rules": wf.Rules(actionable=["branch"])}, "looser"),
        (
            explainer,
            frame.withColumn("case id", functions.make_ym_interval()),
            {},
            "as interval year to month",
        ),
        (explainer, rows, {}, "Expected a Spark DataFrame"),
        (unpicklable, frame, {}, "cannot be sent"),
    ]:
        with pytest.raises(wf.WayforwardError, match=message):
            explain(given, table, **{"id_column": "case id"} | options)


def test_the_docstrings_example_runs(spark):
    assert failed_examples(explain) == ""
