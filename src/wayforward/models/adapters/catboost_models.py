"""CatBoost's classifier, regressor and general model. Imported only when the user's model is one."""

from pathlib import Path
from typing import Any

import catboost
import numpy as np
import pandas as pd

from wayforward.errors import quoted
from wayforward.models.adapters import boosting
from wayforward.models.adapters.base import Adapter, classes_of, not_fitted
from wayforward.models.adapters.columns import model_order
from wayforward.models.decoder import Output
from wayforward.models.failures import UnusableCellError
from wayforward.tables.schema import Schema


class CatBoostAdapter(Adapter):
    def __init__(self, model: Any, schema: Schema) -> None:
        if not model.is_fitted():
            raise not_fitted(model)
        self.model = model
        self.classes = classes_of(model)
        self.decides = self.classes is not None
        self.output = Output.PROBABILITIES if self.decides else Output.PLAIN
        converters: dict[int, boosting.Converter] = dict.fromkeys(model.get_cat_feature_indices(), _levels)
        for at in (*model.get_text_feature_indices(), *model.get_embedding_feature_indices()):
            converters[at] = pd.Series
        names = model.feature_names_
        self.to_inputs = boosting.Inputs(model_order(names, schema), names, converters)

    def scores(self, frame: pd.DataFrame) -> Any:
        options = {"prediction_type": "Probability"} if self.decides else {}
        return self.model.predict(self.contained(frame), **options)

    def labels(self, frame: pd.DataFrame) -> Any:
        return self.model.predict(self.contained(frame), prediction_type="Class")


def _levels(cells: pd.Series) -> pd.Series:
    """CatBoost takes strings and integers only, and a gap elsewhere in a file makes floats of integers."""
    if cells.isna().any():
        raise UnusableCellError(
            f"CatBoost takes no missing value in its categorical column {quoted(cells.name)}"
        )
    if cells.dtype.kind == "f" and (cells % 1 == 0).all():
        return cells.astype(np.int64)
    return cells


def load(path: Path) -> Any:
    with path.open("rb") as file:
        form = "cbm" if file.read(4) == b"CBM1" else "json"
    general = catboost.CatBoost().load_model(str(path), format=form)
    if classes_of(general) is not None:
        return general
    # Only the regressor undoes the logarithm of a Poisson or Tweedie loss.
    return catboost.CatBoostRegressor().load_model(str(path), format=form)
