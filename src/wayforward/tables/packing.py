"""Dtypes that pack their cells, which pandas can hold but hardly change: opened on entry, shut on exit."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from wayforward.tables.cells import plain
from wayforward.tables.schema import Packing

_LABEL_TYPES = (
    pa.types.is_string,
    pa.types.is_large_string,
    pa.types.is_integer,
    pa.types.is_float64,
    pa.types.is_boolean,
)


def packing_of(dtype: Any) -> Packing | None:
    if isinstance(dtype, pd.SparseDtype):
        return Packing(form="sparse", fill=None if pd.isna(dtype.fill_value) else plain(dtype.fill_value))
    if not isinstance(dtype, pd.ArrowDtype):
        return None
    kind = dtype.pyarrow_dtype
    if pa.types.is_decimal(kind):
        return Packing(form="decimal", bits=kind.bit_width, precision=kind.precision, scale=kind.scale)
    if pa.types.is_dictionary(kind) and any(test(kind.value_type) for test in _LABEL_TYPES):
        return Packing(form="dictionary", codes=str(kind.index_type), labels=str(kind.value_type))
    return Packing(form="half") if pa.types.is_float16(kind) else None


def unpacked(column: pd.Series) -> pd.Series:
    """The same cells as a dense column, a categorical, `Decimal` objects or NumPy's float16."""
    packing = packing_of(column.dtype)
    if packing is None:
        return column
    if packing.form == "sparse":
        cells = column.array.to_dense()
    elif packing.form == "dictionary":
        cells = categorical_of(pa.array(column.array))
    else:
        cells = pa.array(column.array).to_numpy(zero_copy_only=False)
    return pd.Series(cells, index=column.index, name=column.name, dtype=cells.dtype)


def categorical_of(cells: Any) -> pd.Categorical:
    """Unlike pandas, Arrow lets a dictionary hold a null, or a label twice."""
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.unify_dictionaries().combine_chunks()
    positions, labels = pd.factorize(np.array(cells.dictionary.to_pylist(), dtype=object))
    codes = np.append(positions, -1)[cells.indices.cast(pa.int64()).fill_null(-1).to_numpy()]
    return pd.Categorical.from_codes(codes, labels.tolist(), ordered=cells.type.ordered)


def packed(cells: Any, packing: Packing | None) -> Any:
    """The reverse of `unpacked`. Cells that the packing cannot hold get a wider one, or none."""
    if packing is None:
        return cells
    if packing.form == "sparse":
        return pd.arrays.SparseArray(cells, fill_value=np.nan if packing.fill is None else packing.fill)
    for kind in (_arrow_type(cells, packing), None):
        try:
            array = pa.array(cells, from_pandas=True)
            return pd.arrays.ArrowExtensionArray(array if kind is None else array.cast(kind))
        except (pa.ArrowException, TypeError):
            continue
    return cells


def _arrow_type(cells: Any, packing: Packing) -> Any:
    if packing.form == "decimal":
        return getattr(pa, f"decimal{packing.bits}")(packing.precision, packing.scale)
    if packing.form == "dictionary":
        codes, labels = pa.type_for_alias(packing.codes), pa.type_for_alias(packing.labels)
        return pa.dictionary(codes, labels, ordered=getattr(cells, "ordered", False))
    return None
