"""A table whose dtypes list only its own rows' labels. One cut from a larger table lists everybody's."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wayforward.tables.cells import level_text
from wayforward.tables.frames import container_of


def with_own_labels(table: Any, public: Mapping[str, Collection[str]]) -> Any:
    """`public` has, by column, the labels that may stay though no row has them."""
    container = container_of(table)
    if container == "pandas":
        frame = table.set_axis(_index(table.index))
        for position, (name, cells) in enumerate(table.items()):
            if isinstance(cells.dtype, pd.CategoricalDtype | pd.ArrowDtype):
                frame.isetitem(position, _pandas(cells.array, public.get(str(name), ())))
        return frame
    if container == "arrow":
        pairs = zip(table.schema.names, table.columns, strict=True)
        columns = [_arrow(cells, public.get(name, ())) for name, cells in pairs]
        return type(table).from_arrays(columns, schema=table.schema)
    if container == "polars":
        return table.with_columns([_polars(cells, public.get(cells.name, ())) for cells in table])
    return table


def _kept(labels: Iterable[Any], used: Iterable[int], public: Collection[str]) -> list[int]:
    """Positions in `labels`, in their order."""
    texts = set(public)
    known = [at for at, label in enumerate(labels) if level_text(label) in texts] if texts else []
    return sorted({*used, *known} - {-1})


def _index(index: pd.Index) -> pd.Index:
    if isinstance(index, pd.MultiIndex):
        return pd.MultiIndex.from_arrays([_index(index.get_level_values(at)) for at in range(index.nlevels)])
    if isinstance(index.dtype, pd.CategoricalDtype | pd.ArrowDtype):
        return pd.Index(_pandas(index.array, ()), name=index.name)
    return index


def _pandas(cells: Any, public: Collection[str]) -> Any:
    if isinstance(cells.dtype, pd.ArrowDtype):
        return pd.arrays.ArrowExtensionArray(_arrow(pa.array(cells), public))
    return cells.set_categories(cells.categories.take(_kept(cells.categories, cells.codes.tolist(), public)))


def _arrow(cells: Any, public: Collection[str]) -> Any:
    if not pa.types.is_dictionary(cells.type):
        return pa.array(cells.to_pylist(), cells.type) if _shares_labels(cells.type) else cells
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.unify_dictionaries().combine_chunks()
    used = cells.indices.drop_null().to_pylist()
    kept = pa.array(_kept(cells.dictionary.to_pylist() if public else (), used, public), cells.indices.type)
    codes = pc.index_in(cells.indices, kept).cast(cells.indices.type)
    labels = pa.array([cells.dictionary[at].as_py() for at in kept.to_pylist()], cells.type.value_type)
    return pa.DictionaryArray.from_arrays(codes, labels, ordered=cells.type.ordered)


def _shares_labels(kind: Any) -> bool:
    """Views point into the larger table's text, and lists and structs can hold them or dictionaries."""
    if pa.types.is_dictionary(kind) or pa.types.is_string_view(kind) or pa.types.is_binary_view(kind):
        return True
    return any(_shares_labels(kind.field(at).type) for at in range(kind.num_fields))


def _polars(cells: Any, public: Collection[str]) -> Any:
    import polars as pl

    if not isinstance(cells.dtype, pl.Enum):
        return cells.cast(_without_enums(cells.dtype))
    labels = cells.dtype.categories
    kept = _kept(labels, cells.to_physical().drop_nulls().to_list(), public)
    return cells.cast(pl.String).cast(pl.Enum([labels[at] for at in kept]))


def _without_enums(dtype: Any) -> Any:
    import polars as pl

    if isinstance(dtype, pl.Struct):
        return pl.Struct({field.name: _without_enums(field.dtype) for field in dtype.fields})
    if isinstance(dtype, pl.List):
        return pl.List(_without_enums(dtype.inner))
    if isinstance(dtype, pl.Array):
        return pl.Array(_without_enums(dtype.inner), dtype.size)
    return pl.String if isinstance(dtype, pl.Enum) else dtype
