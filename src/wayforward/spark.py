"""Plans for a Spark DataFrame."""

import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa

from wayforward.errors import DataError, ModelError, quoted, suggestion
from wayforward.explainer import Explainer, fitted_of
from wayforward.files.decoder import mapped, moment_reader, zone_of
from wayforward.models.failures import described
from wayforward.pipeline.request import PROOF_LIMIT
from wayforward.reasons.shortfalls import MOST_REFERENCES
from wayforward.render.records import RECORD, id_name_in_records, records
from wayforward.result import record_of
from wayforward.rules.spec import Rules
from wayforward.tables.columns import training_dtype
from wayforward.tables.schema import Kind, Schema

try:
    from pyspark import cloudpickle
    from pyspark.sql import Column, DataFrame, functions, types
    from pyspark.sql.pandas.types import from_arrow_schema
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("wayforward.spark needs PySpark. Run: pip install pyspark") from error

__all__ = ["explain"]

Restore = Callable[[pa.Array], pd.Series]

_ID = "id"
_WITH_OFFSET = "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX"
_MOMENTS = (types.DateType, types.TimestampType, types.TimestampNTZType)


def explain(
    explainer: Explainer,
    dataframe: DataFrame,
    *,
    id_column: str,
    effort: str = "balanced",
    n_plans: int = 1,
    rules: Rules | None = None,
    margin: float = 0.0,
    proof_limit: int = PROOF_LIMIT,
    rivals: Any = None,
    reasons: int = 0,
    reference: Any = None,
) -> DataFrame:
    """Give every row of a Spark DataFrame the plan that `Explainer.explain` gives it.

    The options and the columns are checked at once. The result is lazy, and each action explains the rows
    again, so write or cache it. A row that cannot be read or scored is `invalid_input`, and does not fail its
    task. Partitions, batches and retries change no plan.

    The explainer, the model and any rivals go out as one broadcast, so they must survive `cloudpickle`, and
    Spark Connect is not supported. The model gets the dtypes that it was trained on. Whole numbers that
    cannot hold a null become floats in the calls that include one, longs keep every digit, and where training
    had no time zone, a timestamp is read in `spark.sql.session.timeZone`.

    Args:
        explainer: Fitted or loaded, on the driver.
        dataframe: Has the fitted columns, in any order. Only those and the id go to Python.
        id_column: Copied to the result, in its own type. Year-month and calendar intervals are refused.
        effort: As for `Explainer.explain`, like the rest.
        n_plans: The most plans for each row.
        rules: Tighter rules for these rows.
        margin: How far past the cutoff.
        proof_limit: The most plans to try for a proof.
        rivals: Other models that plans must hold under.
        reasons: The most reasons for each refusal.
        reference: The rows that reasons are measured against. It may be a Spark DataFrame.

    Returns:
        One record for each row: its id, the columns of `Result.summary`, `plan`, `steps` and `reasons`.

    Examples:
        >>> import wayforward as wf
        >>> explainer, X = wf.example()
        >>> from pyspark.sql import SparkSession
        >>> from wayforward.spark import explain
        >>> rows = SparkSession.builder.getOrCreate().createDataFrame(X.reset_index())
        >>> [record.status for record in explain(explainer, rows, id_column="index").collect()]
        ['accepted', 'found', 'impossible']
    """
    asked: dict[str, Any] = {
        "effort": effort,
        "n_plans": n_plans,
        "rules": rules,
        "margin": margin,
        "proof_limit": proof_limit,
        "reasons": reasons,
        "reference": reference.limit(MOST_REFERENCES + 1).toPandas()
        if isinstance(reference, DataFrame)
        else reference,
    }
    _check(explainer, dataframe, id_column, asked)
    prepared = fitted_of(explainer).rivals(rivals)
    inputs = _inputs(fitted_of(explainer).world.schema, dataframe)
    ids = _named(id_column)
    # Numbered, since Spark stumbles on a name with a dot, and the id may be a feature too.
    narrow = dataframe.select(ids.alias(_ID), *(sent.alias(f"c{at}") for at, (sent, _) in enumerate(inputs)))
    shared = dataframe.sparkSession.sparkContext.broadcast(_Parcel((explainer, prepared)))
    work = partial(_explain_batches, shared, [restore for _, restore in inputs], asked)
    try:
        plans = narrow.mapInArrow(work, types.StructType([narrow.schema[_ID], *from_arrow_schema(RECORD)]))
    except NotImplementedError as error:
        raise DataError(
            f"Spark cannot send the id column {quoted(id_column)} to Python as "
            f"{narrow.schema[_ID].dataType.simpleString()}. Cast it to a string."
        ) from error
    return plans.withColumnRenamed(_ID, id_name_in_records(id_column))


def _check(explainer: Explainer, dataframe: DataFrame, id_column: str, asked: Mapping[str, Any]) -> None:
    if not isinstance(dataframe, DataFrame):
        raise DataError(f"Expected a Spark DataFrame, not a {type(dataframe).__module__} object.")
    names = dataframe.columns
    if id_column not in names:
        raise DataError(f"There is no id column {quoted(id_column)}. {suggestion(id_column, names)}")
    if names.count(id_column) > 1:
        raise DataError(f"The rows have more than one column called {quoted(id_column)}.")
    explainer.explain(pd.DataFrame(columns=names), **asked)


def _inputs(schema: Schema, dataframe: DataFrame) -> list[tuple[Column, Restore]]:
    """How each fitted column is sent, and how it is then restored.

    The fitted schema restores most dtypes by itself. But one null turns a batch's long integers into floats,
    which drop digits, and only Spark knows its session's time zone.
    """
    inputs: list[tuple[Column, Restore]] = []
    for feature, column in schema.by_column:
        cells, given = _named(str(column.name)), dataframe.schema[str(column.name)].dataType
        dtype = training_dtype(column)
        if given == types.LongType() and feature.kind is not Kind.NUMBER:
            inputs.append((cells, _integers))
        elif isinstance(given, _MOMENTS) and feature.kind is Kind.OPAQUE and dtype.kind == "M":
            zoned = given == types.TimestampType() and zone_of(dtype) is not None
            text = functions.date_format(cells, _WITH_OFFSET) if zoned else cells.cast("string")
            inputs.append((text, partial(_moments, moment_reader(dtype))))
        elif given == types.TimestampType():
            inputs.append((cells.cast(types.TimestampNTZType()), _cells))
        else:
            inputs.append((cells, _cells))
    return inputs


def _named(name: str) -> Column:
    return functions.col("`" + name.replace("`", "``") + "`")


def _cells(cells: pa.Array) -> pd.Series:
    return cells.to_pandas(maps_as_pydicts="strict")


def _integers(cells: pa.Array) -> pd.Series:
    return cells.to_pandas(types_mapper=lambda _: pd.Int64Dtype())


def _moments(read: Callable[[Any], Any], text: pa.Array) -> pd.Series:
    return mapped(text.to_pandas(), read=read)


class _Parcel:
    """Unpickles as its contents. A broadcast uses plain pickle, which refuses a lambda as the model."""

    def __init__(self, contents: object) -> None:
        try:
            self._pickled = cloudpickle.dumps(contents)
        except Exception as error:
            raise ModelError(
                f"The model cannot be sent to Spark's workers, since pickling raised {described(error)}. "
                "Pass a function that opens the model on first use, from a module that the workers have."
            ) from error

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (self._pickled,)


def _explain_batches(
    shared: Any,
    restores: Sequence[Restore],
    asked: Mapping[str, Any],
    batches: Iterable[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    """The ids stay in the buffers that Spark sent, since every conversion loses some type's values."""
    explainer, rivals = shared.value  # Each worker process unpickles them once, and keeps them.
    for batch in batches:
        columns = zip(explainer.feature_names_in_, batch.drop_columns(_ID).columns, restores, strict=True)
        rows = pd.DataFrame({name: restore(cells) for name, cells, restore in columns})
        result = explainer.explain(rows, rivals=rivals, **asked)
        plans = records(record_of(result), id_name=_ID, ids=pa.nulls(len(rows)))
        table = pa.Table.from_batches([batch.select([_ID])])
        for name in RECORD.names:
            table = table.append_column(name, plans[name])
        yield from table.to_batches()
