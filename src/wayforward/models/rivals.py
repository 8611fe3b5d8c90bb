"""Other models that a plan should hold under too: past versions, or the same one trained again."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from wayforward.arrays import Ints
from wayforward.errors import DataError, ModelError, WayforwardError, listing, quoted, seed_from
from wayforward.models.adapters.columns import ColumnError
from wayforward.models.calibration import give_scorer, rival_for
from wayforward.models.failures import described
from wayforward.models.target_model import TargetModel
from wayforward.tables.frames import as_pandas, collected
from wayforward.tables.schema import Schema

MOST_RIVALS = 200
_MOST_LEVELS = 500


@dataclass(frozen=True)
class Rivals:
    """Checked and calibrated, which is worth doing once for many calls."""

    models: tuple[TargetModel, ...] = ()

    @classmethod
    def of(cls, given: Any, schema: Schema, own: TargetModel, movable: list[int]) -> "Rivals":
        if given is None or isinstance(given, Rivals):
            return given or cls()
        # A forest or a pipeline can be iterated too, over its parts.
        if not isinstance(given, list | tuple | Iterator):
            raise ModelError(
                f"rivals is a list of models, not a {type(given).__name__}. For one, write [model]."
            )
        if len(models := list(given)) > MOST_RIVALS:
            raise ModelError(f"There are {len(models):,} rivals, past the limit of {MOST_RIVALS}.")
        rivals = tuple(_rival(number, model, schema, own) for number, model in enumerate(models, start=1))
        for rival in rivals[::2]:  # The others are asked once for each plan.
            give_scorer(rival, schema, movable)
        return cls(rivals)

    def split(self, confidence: float) -> tuple[tuple[TargetModel, ...], tuple[TargetModel, ...]]:
        """Those that choose plans, and those that state the chance. They alternate, as versions drift."""
        return (self.models[::2], self.models[1::2]) if confidence else ((), self.models)


def _rival(number: int, model: Any, schema: Schema, own: TargetModel) -> TargetModel:
    try:
        return rival_for(model, schema, own)
    except ColumnError as error:  # Its advice is about a training table.
        columns = listing(schema.without_context().column_names)
        raise ModelError(
            f"Rival {number} cannot stand in for the model: it must take the same columns, {columns}."
        ) from error
    except ModelError as error:
        raise ModelError(
            f"Rival {number} cannot stand in for the model: it must take the same columns and give the same "
            f"kind of answer. {error}"
        ) from error


def retrained(model: Any, X: Any, y: Any, *, n: int = 40, random_state: int | None = 0) -> list[Any]:
    """Clones of a scikit-learn model, each fitted with a new seed on rows drawn with replacement.

    As `rivals`, they give a plan's chance of surviving such a retraining. That is cautious for a model that
    only gets more rows, and too bold for wholly new ones. Every sample keeps a row of each class and of each
    level of a category. Repeated rows can keep an estimator from stopping early.

    Args:
        model: An estimator or a pipeline. It is left as it is.
        X: The table that it was trained on.
        y: The labels that it was trained on.
        n: How many clones. Half choose the plans and half state their chance.
        random_state: The seed. With None, one is drawn.

    Examples:
        >>> import wayforward as wf
        >>> from sklearn.tree import DecisionTreeClassifier
        >>> toy = wf.datasets.make_toy(200)
        >>> len(wf.retrained(DecisionTreeClassifier(), toy.X, toy.y, n=4))
        4
    """
    from sklearn.base import clone, is_regressor
    from sklearn.utils import _safe_indexing  # It is public, despite its name.

    if isinstance(n, bool) or not isinstance(n, Integral) or not 1 <= int(n) <= MOST_RIVALS:
        raise WayforwardError(f"n is a whole number from 1 to {MOST_RIVALS}, not {quoted(n)}.")
    if isinstance(model, type):
        raise ModelError(
            f"{model.__name__} is a class. Pass the model itself, as it was set up for training."
        )
    can_clone = all(hasattr(model, name) for name in ("fit", "get_params"))
    parts = [model, *model.get_params().values()] if can_clone else []
    if not can_clone or any(
        type(part).__name__ == "FrozenEstimator" and hasattr(part, "predict") for part in parts
    ):
        raise ModelError(
            f"A {type(model).__name__} cannot be cloned and fitted again as scikit-learn's models can"
            f"{', since it is frozen or holds a frozen model' * can_clone}. "
            "Train some others yourself, and pass the list as rivals."
        )
    X = collected(X)
    seen = list(getattr(model, "feature_names_in_", ()))
    if seen and set(seen) < set(getattr(X, "columns", ())):  # The others are context.
        X = X[seen]
    frame, labels = as_pandas(X), np.asarray(y)
    if labels.shape[:1] != (len(frame),):
        raise DataError(f"X has {len(frame):,} rows, but y has the shape {labels.shape}.")
    levels = [codes for _, column in frame.items() if (codes := _levels(column)) is not None]
    if labels.size == len(frame) and not is_regressor(model):
        levels.append(pd.factorize(labels.ravel(), use_na_sentinel=False)[0])
    rng, clones = np.random.default_rng(seed_from(random_state)), []
    for _ in range(int(n)):
        rows, fresh = _resampled(len(frame), levels, rng), clone(model)
        seeds = [
            name for name in fresh.get_params() if name.split("__")[-1] in ("random_state", "random_seed")
        ]
        fresh.set_params(**{name: int(rng.integers(2**31)) for name in seeds})
        try:
            fresh.fit(_safe_indexing(X, rows), _safe_indexing(y, rows))
        except Exception as error:
            raise ModelError(f"Fitting a clone of the model raised {described(error)}") from error
        clones.append(fresh)
    return clones


def _levels(column: pd.Series) -> Ints | None:
    """Its codes, if an encoder may take it for a category. To keep every identifier would be no sample."""
    codes, seen = pd.factorize(
        column.astype(str) if column.dtype == object else column, use_na_sentinel=False
    )
    rows_a_level = 5 if pd.api.types.is_numeric_dtype(column) else 2
    return codes if len(seen) <= min(_MOST_LEVELS, len(column) // rows_a_level) else None


def _resampled(n_rows: int, levels: list[Ints], rng: np.random.Generator) -> Ints:
    rows = rng.integers(n_rows, size=n_rows)
    for codes in levels:
        absent = np.setdiff1d(codes, codes[rows])
        rows = np.append(rows, [rng.choice(np.flatnonzero(codes == code)) for code in absent]).astype(
            np.int64
        )
    return rows
