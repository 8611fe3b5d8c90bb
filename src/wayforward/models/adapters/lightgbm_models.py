"""LightGBM's scikit-learn wrappers and its native booster. Imported only when the user's model is one."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import lightgbm
import pandas as pd

from wayforward.errors import listing
from wayforward.models.adapters import boosting
from wayforward.models.adapters.base import Adapter, check_fitted, classes_of
from wayforward.models.adapters.columns import model_order
from wayforward.models.decoder import Output
from wayforward.tables.cells import LevelFinder
from wayforward.tables.schema import Kind, Schema

_PROBABILITIES = ("binary", "cross_entropy", "multiclass", "multiclassova")
_NUMBER = r"-?[\d.]+(?:e[-+]?\d+)?"
_MOST_TIES = 64

Recoding = frozenset[tuple[int, int]]
"""Pairs of a column of the model and a category list, by their positions."""


class LightGBMAdapter(Adapter):
    highest_wins = True

    def __init__(self, model: Any, schema: Schema) -> None:
        check_fitted(model)
        self.model = model
        native = isinstance(model, lightgbm.Booster)
        booster = model if native else model.booster_
        text = booster.model_to_string(num_iteration=1)
        self.to_inputs = _inputs(booster, text, schema)
        width = booster.num_model_per_iteration()
        objective = _entry(r"objective=(\w+)", text)
        if not native:
            self.classes = classes_of(model)
        elif objective in _PROBABILITIES or width > 1:
            self.classes = list(range(max(width, 2)))
        if self.classes is None:
            self.output = Output.PLAIN
        elif objective in ("", "custom"):
            self.output = Output.LOGITS  # With the user's own objective, every method returns margins.
        else:
            self.output, self.decides = Output.PROBABILITIES, not native

    def scores(self, frame: pd.DataFrame) -> Any:
        rows = self.contained(frame)
        if self.output is Output.LOGITS:
            return boosting.as_logits(self.model.predict(rows, raw_score=True))
        return self.model.predict_proba(rows) if self.decides else self.model.predict(rows)

    def labels(self, frame: pd.DataFrame) -> Any:
        return self.model.predict(self.contained(frame))


def _entry(pattern: str, text: str) -> str:
    match = re.search(f"^{pattern}", text, re.MULTILINE)
    return match[1] if match else ""


def _inputs(booster: Any, text: str, schema: Schema) -> boosting.Inputs:
    names, lists = booster.feature_name(), booster.pandas_categorical or []
    order = model_order(names, schema)
    ranges = [_range(info) for info in _entry(r"feature_infos=(.*)", text).split()]
    fits = [
        [_fit(schema, position, seen, levels) for levels in (*lists, None)]
        for position, seen in zip(order, ranges, strict=True)
    ]
    recodings = _likeliest(fits, lists)
    if not recodings:
        n_text = sum(
            boosting.holds_text(schema, at) or boosting.is_categorical(schema.columns[at]) for at in order
        )
        raise boosting.unknown_categories(
            f"The LightGBM model was trained with {len(lists)} categorical columns, but the training table "
            f"has {n_text} of text or categories, and its columns do not hold the model's levels."
        )
    first, *others = _telling(recodings, lists, ranges)
    if others:
        doubted = listing(names[at] for at in sorted({at for at, _ in first ^ others[0]}))
        raise boosting.unknown_categories(
            f"The LightGBM model does not say which of {doubted} it was given as a categorical."
        )
    converters = {at: boosting.AsCategory(lists[own], strict=False) for at, own in recodings[0]}
    return boosting.Inputs(order, names, converters)


def _range(info: str) -> tuple[float, float] | None:
    """The least and the most that training saw of a column: `[0:2]`, or `-1:2:0:1` for declared levels."""
    numbers = [
        float(number) for number in re.findall(_NUMBER, info if "[" in info else info.partition(":")[2])
    ]
    return (min(numbers), max(numbers)) if numbers else None


def _fit(schema: Schema, position: int, seen: tuple[float, float] | None, levels: list[Any] | None) -> float:
    """How well a column goes with a category list, or with none. Minus infinity where it cannot."""
    feature, is_text = boosting.feature_at(schema, position), boosting.holds_text(schema, position)
    if feature.has_dummies:
        values: Sequence[Any] = (0, 1)
    else:
        values = (feature.low, feature.high) if feature.kind is Kind.NUMBER else feature.levels
    if levels is None:
        return -math.inf if is_text else float(bool(values) and seen == (min(values), max(values)))
    codes = [code for code in map(LevelFinder(levels), values) if code >= 0]
    beyond_codes = seen is not None and (seen[0] < 0 or seen[1] >= len(levels))
    if beyond_codes or (values and not codes and not is_text):
        return -math.inf
    typed = boosting.is_categorical(schema.columns[position])
    return 2.0 * typed + (bool(codes) and seen == (min(codes), max(codes)))


def _likeliest(fits: list[list[float]], lists: list[Any]) -> list[Recoding]:
    """The best ways to deal out the lists, which the model keeps in the order of their unnamed columns."""
    best: dict[int, tuple[float, list[Recoding]]] = {0: (0.0, [frozenset()])}  # By the lists dealt so far.
    for at, fit in enumerate(fits):
        ways = [(dealt, total + fit[-1], some) for dealt, (total, some) in best.items()]
        ways += [
            (dealt + 1, total + fit[dealt], [one | {(at, dealt)} for one in some])
            for dealt, (total, some) in best.items()
            if dealt < len(lists)
        ]
        best = {}
        for dealt, total, some in sorted(ways, key=lambda way: -way[1]):
            if total > -math.inf and best.setdefault(dealt, (total, []))[0] == total:
                best[dealt][1].extend(some[:_MOST_TIES])
    return best.get(len(lists), (0.0, []))[1]


def _telling(recodings: list[Recoding], lists: list[Any], ranges: list[Any]) -> list[Recoding]:
    """Those that differ in effect. A list of 0, 1, … recodes nothing, and an unused column has no range."""
    moves = [levels != list(range(len(levels))) for levels in lists]
    effects = (frozenset((at, own) for at, own in one if moves[own] and ranges[at]) for one in recodings)
    return list(dict.fromkeys(effects))


def load(path: Path) -> Any:
    # Read as text, since LightGBM finds its trees by byte offsets, which Windows line ends would shift.
    text = path.read_text(encoding="utf-8")
    if "\nend of trees" not in text:  # LightGBM would end the process.
        raise ValueError("the file is cut short")
    return lightgbm.Booster(model_str=text)
