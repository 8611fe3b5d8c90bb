"""ONNX Runtime sessions. Imported only when the user's model is one."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pandas as pd

from wayforward.errors import ModelError, quoted
from wayforward.models.adapters.columns import by_position, model_order
from wayforward.models.adapters.undeclared import Undeclared
from wayforward.models.failures import UnusableCellError
from wayforward.tables.cells import level_text, plain
from wayforward.tables.schema import Schema

_FLOATS = {"tensor(float)": "float32", "tensor(double)": "float64", "tensor(float16)": "float16"}
_OTHERS = re.compile(r"tensor\((u?int\d+|bool|string)\)")
_FATAL_ONLY = 4


class OnnxAdapter(Undeclared):
    def __init__(self, model: Any, schema: Schema) -> None:
        self.model = model
        self._inputs = model.get_inputs()
        self._columns = _columns(self._inputs, schema)
        self._one_at_a_time = any(given.shape[:1] == [1] for given in self._inputs)
        outputs = model.get_outputs()
        scores = [each.name for each in outputs if each.type in _FLOATS or each.type.startswith("seq(map")]
        labels = [each.name for each in outputs if _OTHERS.fullmatch(each.type)]
        self._score_name = (scores or labels or [outputs[0].name])[0]
        self._label_name = labels[0] if scores and labels else None
        self.has_labels = self._label_name is not None

    def answer(self, frame: pd.DataFrame) -> Any:
        answer = self._run(self._score_name, frame)
        if isinstance(answer, list):  # One map from label to score for each row.
            return pd.DataFrame(answer, dtype=np.float32)
        return answer.reshape(len(answer), -1)

    def labels(self, frame: pd.DataFrame) -> Any:
        return np.ravel(self._run(self._label_name, frame))

    def _run(self, name: str | None, frame: pd.DataFrame) -> Any:
        frame = self.shown(frame)
        feed = {
            given.name: _tensor(frame.iloc[:, columns], given)
            for given, columns in zip(self._inputs, self._columns, strict=True)
        }
        options = onnxruntime.RunOptions()
        options.log_severity_level = _FATAL_ONLY  # A refused row is reported once, with its result.
        if not self._one_at_a_time:
            return self.model.run([name], feed, options)[0]
        rows = ({key: cells[at : at + 1] for key, cells in feed.items()} for at in range(len(frame)))
        parts = [self.model.run([name], row, options)[0] for row in rows]
        return [part[0] for part in parts] if isinstance(parts[0], list) else np.concatenate(parts)


def _columns(inputs: list[Any], schema: Schema) -> list[list[int]]:
    """The table's columns that each input takes: all of them as a matrix, or one each by name."""
    if unknown := [each for each in inputs if each.type not in _FLOATS and not _OTHERS.fullmatch(each.type)]:
        raise ModelError(f"The ONNX input {quoted(unknown[0].name)} is a {unknown[0].type}, not a table.")
    if len(inputs) > 1:
        return [[at] for at in model_order([each.name for each in inputs], schema, respell=_identifier)]
    width = inputs[0].shape[1] if len(inputs[0].shape) == 2 else None
    return [by_position(width if isinstance(width, int) else len(schema.columns), schema)]


def _identifier(name: str) -> str:
    """As skl2onnx respells a column's name."""
    return re.sub(r"^(?=\d)|[^\w+]", "_", name)


def _tensor(frame: pd.DataFrame, given: Any) -> Any:
    table = np.column_stack([_cells(cells, given.type) for _, cells in frame.items()])
    return table[:, 0] if len(given.shape) == 1 and table.shape[1] == 1 else table


def _cells(cells: pd.Series, kind: str) -> Any:
    if kind == "tensor(string)":
        # A string tensor has no missing value; "nan" is what ONNX Runtime itself makes of one.
        codes, levels = pd.factorize(cells)
        return np.array([*(level_text(plain(level)) for level in levels), "nan"], dtype=object)[codes]
    native = isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "biuf"
    numbers = cells.to_numpy() if native else cells.to_numpy(dtype=object, na_value=np.nan).astype(float)
    if kind in _FLOATS:
        return numbers.astype(_FLOATS[kind])
    with np.errstate(invalid="ignore"):
        whole = numbers.astype(kind.removeprefix("tensor(").removesuffix(")"))
    if (whole != numbers).any():
        raise UnusableCellError(f"the ONNX input for {quoted(cells.name)} takes whole numbers only")
    return whole


def load(source: Path | bytes) -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _FATAL_ONLY
    given = str(source) if isinstance(source, Path) else source
    return onnxruntime.InferenceSession(given, options, providers=["CPUExecutionProvider"])
