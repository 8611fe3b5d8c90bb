"""A million rows on local Spark: `python -m benchmarks.spark`.

One task fails part of the way through, and is retried. Times are by the clock. Exits with 1 on a miss.
"""

import argparse
import os
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import SparkSession

import wayforward as wf
from benchmarks import deployed, reference
from benchmarks.scale import enlarged
from wayforward.files.writing import write_records
from wayforward.render.records import records
from wayforward.result import record_of
from wayforward.spark import explain

ROWS_A_BATCH = 10_000
"""Spark's default."""


class FailingOnce(wf.Explainer):
    """Raises on the second batch of the second partition, at the first attempt only."""

    def __init__(self, explainer: wf.Explainer, witness: Path) -> None:
        vars(self).update(vars(explainer))
        self._witness, self._batches = witness, 0

    def explain(self, X: Any, **options: Any) -> wf.Result:
        task = TaskContext.get()
        if task is not None and (task.partitionId(), task.attemptNumber()) == (1, 0):
            self._batches += 1
            if self._batches == 2:
                self._witness.touch()
                raise RuntimeError("This failure is planted.")
        return super().explain(X, **options)


def session(folder: Path, given: argparse.Namespace) -> SparkSession:
    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    batch = max(1, min(ROWS_A_BATCH, given.rows // given.partitions // 2))
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "FATAL",  # The planted failure would fill the screen. A real one still raises.
        "spark.sql.execution.arrow.maxRecordsPerBatch": str(batch),
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
    }
    return SparkSession.builder.master(f"local[{given.workers},2]").config(map=settings).getOrCreate()


def on_spark(folder: Path, explainer: wf.Explainer, given: argparse.Namespace) -> float:
    """The seconds from reading to writing. Starting the session is left out; starting its workers is not."""
    with session(folder, given) as spark:
        started = time.perf_counter()
        rows = spark.read.parquet(str(folder / "rows.parquet")).repartition(given.partitions)
        plans = explain(FailingOnce(explainer, folder / "failed"), rows, id_column="id", effort=given.effort)
        plans.write.parquet(str(folder / "spark"))
        return time.perf_counter() - started


def in_one_process(folder: Path, explainer: wf.Explainer, rows: pd.DataFrame, effort: str) -> float:
    """The same work: batches of rows to records, written as Parquet."""

    def batch(start: int) -> pa.Table:
        part = rows.iloc[start : start + ROWS_A_BATCH]
        result = explainer.explain(part, effort=effort)
        return records(record_of(result), id_name="id", ids=pa.array(part["id"]))

    explainer.explain(rows.head(5), effort=effort)  # Lazy imports are not part of explaining.
    started = time.perf_counter()
    write_records(folder / "single.parquet", map(batch, range(0, len(rows), ROWS_A_BATCH)))
    return time.perf_counter() - started


def verdicts(folder: Path, n_rows: int) -> dict[str, bool]:
    ids = np.sort(pd.read_parquet(folder / "spark", columns=["id"])["id"])
    columns = ["id", "status", "plan", "cost"]
    single = pd.read_parquet(folder / "single.parquet", columns=columns)
    shared = pd.read_parquet(folder / "spark", columns=columns, filters=[("id", "<", len(single))])
    shared = shared.sort_values("id", ignore_index=True)
    same = shared.drop(columns="cost").equals(single.drop(columns="cost")) and np.allclose(
        shared["cost"], single["cost"], rtol=1e-9, equal_nan=True
    )
    return {
        "A task failed after part of its rows": (folder / "failed").exists(),
        f"Each of the {n_rows:,} ids appears exactly once": np.array_equal(ids, np.arange(n_rows)),
        f"The same statuses, plans and costs on the {len(single):,} rows that both explained": same,
    }


def measure(folder: Path, given: argparse.Namespace) -> dict[str, bool]:
    explainer = wf.load(*deployed.saved_explainer(given.saved, folder))
    rows = enlarged(reference.load_task().X_test, given.rows).assign(id=np.arange(given.rows))
    rows.to_parquet(folder / "rows.parquet")
    rows = rows.head(given.single_rows)
    print("| run | rows | s | rows / s |\n| --- | --- | --- | --- |")
    print_line("one process", len(rows), in_one_process(folder, explainer, rows, given.effort))
    print_line(f"Spark, {given.workers} workers", given.rows, on_spark(folder, explainer, given))
    return verdicts(folder, given.rows)


def print_line(name: str, n_rows: int, seconds: float) -> None:
    print(f"| {name} | {n_rows:,} | {seconds:.1f} | {n_rows / seconds:,.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    deployed.add_saved_option(parser)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--single-rows", type=int, default=200_000, help="How many one process explains.")
    parser.add_argument("--partitions", type=int, default=20)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--effort", default="fast")
    deployed.run(measure, parser.parse_args())


if __name__ == "__main__":
    main()
