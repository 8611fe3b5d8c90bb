"""PyTorch modules as models. Imported only when the user's model is one, so torch is loaded already."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from wayforward.errors import ModelError, listing
from wayforward.models.adapters.base import Adapter, Head, Meaning, are_probabilities
from wayforward.models.adapters.columns import inner_order
from wayforward.models.decoder import SMOOTHING, Output, OutputDecoder, WrongShapeError, log_odds
from wayforward.models.target import OneSided, classes_in
from wayforward.tables.columns import training_dtype
from wayforward.tables.schema import Column, Kind, Schema

# Autograd's names for operations, less their "Backward0".
_SHAPING = {"Alias", "Clone", "Reshape", "ReshapeAlias", "Select", "Slice", "Squeeze", "ToCopy", "Unbind"}
_NEUTRAL = _SHAPING | {"Unsqueeze", "UnsafeView", "View", "Div", "Mul", "Neg"}
_LINEAR = {"Addmm", "Addmv", "Linear", "Mm", "Mv"}
_LOGARITHMS = {"Log", "LogSigmoid", "LogSoftmax"}

_ROUNDINGS = 4
_LARGEST_LOGIT = 1e30
_TRACED_ROWS = 256


class ModuleAdapter(Adapter):
    """Passes the table as one tensor. A module declares nothing about its output, so `inspect` finds out."""

    def __init__(self, model: torch.nn.Module, schema: Schema) -> None:
        _check_numeric(schema)
        self.model = model
        self.output = Output.PLAIN
        self.needs_head = True
        named = inner_order(model, schema)
        self._order = named.order if named is not None and named.parts[0] is model else None
        self.rounding = max(self.rounding, _ROUNDINGS * torch.finfo(_placing(model)[1]).eps)

    def inspect(self, frame: pd.DataFrame, target: Any) -> Head:
        rows = _tensor(self.shown(frame))
        with torch.no_grad():
            table = self._forward(rows)
        last, differentiable = self._trace(rows[:: 1 + len(rows) // _TRACED_ROWS])
        width = table.shape[1]
        as_it_is = width == 1 and (not classes_in(target) or not table.is_floating_point())
        meaning = Meaning.PLAIN if as_it_is else _meaning(table.double(), last)
        return Head(width=width, meaning=meaning, differentiable=differentiable)

    def use(self, head: Head) -> None:
        self._head, self.needs_head = head, False
        if head.meaning is not Meaning.PLAIN:
            self.output = Output.PROBABILITIES if head.meaning is Meaning.PROBABILITIES else Output.LOGITS
            self.classes = list(range(max(head.width, 2)))

    def scores(self, frame: pd.DataFrame) -> Any:
        with torch.no_grad():
            return self._read(self._forward(_tensor(self.shown(frame)))).detach().numpy()

    def differentiable(self, decoder: OutputDecoder) -> Callable[[Tensor], Tensor] | None:
        if not self._head.differentiable or decoder.reads_labels:
            return None
        return lambda rows: _through_input_only(
            lambda given: _margin(self._read(self._forward(given)).double(), decoder), rows
        )

    def _forward(self, rows: Tensor) -> Tensor:
        """The module's output on the CPU, one row of it for each row."""
        rows = rows if self._order is None else rows[:, self._order]
        with _evaluating(self.model):
            # A copy, since a module may work in place.
            output = self.model(rows.to(*_placing(self.model), copy=True))
        if not isinstance(output, Tensor):
            raise ModelError(
                f"The module returned a {type(output).__name__}, not a tensor. Wrap it in a function from a "
                "DataFrame to one score a row."
            )
        squeezed = len(rows) == 1 and output.ndim < 2
        if not squeezed and (output.ndim not in (1, 2) or len(output) != len(rows)):
            raise WrongShapeError(tuple(output.shape), len(rows), "one value a row, or one for each class")
        table = output.cpu().reshape(len(rows), -1)
        return table.float() if table.dtype in (torch.float16, torch.bfloat16) else table

    def _read(self, table: Tensor) -> Tensor:
        """The table in the form that `output` promises."""
        if self.output is not Output.LOGITS:
            return table
        table = table.double()
        if table.shape[1] == 1:
            logarithm = self._head.meaning is Meaning.LOG_PROBABILITY
            other = torch.log(-torch.expm1(table)) if logarithm else torch.zeros_like(table)
            table = torch.cat([other, table], dim=1)
        return table.clamp(-_LARGEST_LOGIT, _LARGEST_LOGIT)  # The logarithm of 0 is still an answer.

    def _trace(self, rows: Tensor) -> tuple[str | None, bool]:
        """The operation that gives the output its range, and whether any gradient reaches the input."""
        try:
            with torch.inference_mode(False), torch.enable_grad():
                given = rows.nan_to_num().requires_grad_()
                table = self._forward(given)
                last = _last_operation(table)
                (slope,) = torch.autograd.grad(table[:, -1].sum(), given)
        except (RuntimeError, TypeError, ValueError):
            return None, False  # It detaches, calls NumPy or is quantised, and can still give scores.
        return last, bool(slope.nan_to_num().any())


def _placing(module: torch.nn.Module) -> tuple[torch.device, torch.dtype]:
    tensors = [*chain(module.parameters(), module.buffers())]
    dtype = next((each.dtype for each in tensors if each.is_floating_point()), torch.get_default_dtype())
    return tensors[0].device if tensors else torch.device("cpu"), dtype


def _check_numeric(schema: Schema) -> None:
    rest = (column for feature, column in schema.by_column if feature.kind is not Kind.NUMBER)
    if others := [column.name for column in rest if not _is_numeric(column)]:
        raise ModelError(
            f"A PyTorch module gets the table as one tensor, but these columns are not numbers: "
            f"{listing(others)}. Wrap the module in a function that encodes a DataFrame and returns one "
            "score a row."
        )


def _is_numeric(column: Column) -> bool:
    if column.categories is not None:
        return not any(isinstance(level, str) for level in column.categories)
    return bool(training_dtype(column).kind in "biuf")


def _tensor(frame: pd.DataFrame) -> Tensor:
    # Column by column, since a whole frame with pd.NA in it does not always convert.
    columns = [cells.to_numpy(dtype=np.float64, na_value=np.nan) for _, cells in frame.items()]
    return torch.from_numpy(np.column_stack(columns))


@contextmanager
def _evaluating(module: torch.nn.Module) -> Iterator[None]:
    """Sets the flags one by one: `train()` afterwards would also wake the parts that the user froze."""
    training = [part for part in module.modules() if getattr(part, "training", False)]
    for part in training:
        part.training = False
    try:
        yield
    finally:
        for part in training:
            part.training = True


def _last_operation(output: Tensor) -> str | None:
    """Autograd's record also shows a `torch.sigmoid` in `forward`, which the list of layers would miss."""
    node = output.grad_fn
    while node is not None:
        name = type(node).__name__.partition("Backward")[0]
        sources = [source for source, _ in node.next_functions if source is not None]
        if name not in _NEUTRAL or len(sources) != 1:
            return name
        node = sources[0]
    return None


def _meaning(table: Tensor, last: str | None) -> Meaning:
    """Log-probabilities of several classes need no case of their own, as they are logits too."""
    table = table[~table.isnan().any(dim=1)]
    bounded = bool(((table >= 0) & (table <= 1)).all())
    if table.shape[1] > 1:
        chances = are_probabilities(table.numpy()) or last not in _LINEAR
        return Meaning.PROBABILITIES if bounded and chances else Meaning.LOGITS
    if last in _LOGARITHMS and (table <= 0).all():
        return Meaning.LOG_PROBABILITY
    return Meaning.PROBABILITIES if bounded and last not in _LINEAR else Meaning.LOGITS


def _margin(table: Tensor, decoder: OutputDecoder) -> Tensor:
    """`OutputDecoder.read`'s margin, step for step."""
    cutoff, (column,) = decoder.cutoff, decoder.columns
    assert isinstance(cutoff, OneSided | None)
    if cutoff is not None and decoder.output is Output.PLAIN:
        return cutoff.sign * (table[:, 0] - float(cutoff.value))
    if table.shape[1] == 1:
        table = torch.cat([1 - table, table], dim=1)
    own = table[:, column]
    others = torch.cat([table[:, :column], table[:, column + 1 :]], dim=1)
    logits = decoder.output is Output.LOGITS
    if cutoff is None:
        return own - others.amax(dim=1) if logits else _log(own) - _log(others.amax(dim=1))
    odds = own - others.logsumexp(dim=1) if logits else _log(own) - _log(1 - own)
    return cutoff.sign * (odds - float(log_odds(cutoff.value, smoothed=not logits)))


def _log(probability: Tensor) -> Tensor:
    return torch.log(probability.clamp(0, 1) + SMOOTHING)


def _through_input_only(function: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
    """`function(rows)` with its slope attached, so that no backward pass reaches the module's parameters.

    Fitting has checked that rows do not affect each other, so the gradient of the sum holds each row's own.
    """
    if not (torch.is_grad_enabled() and rows.requires_grad):
        with torch.no_grad():
            return function(rows).to(rows.dtype)
    given = rows.detach().requires_grad_()
    values = function(given)
    (slope,) = torch.autograd.grad(values.sum(), given)
    zero = ((rows - rows.detach()).nan_to_num() * slope.nan_to_num()).sum(dim=1)
    return values.detach().to(rows.dtype) + zero
