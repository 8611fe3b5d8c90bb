"""The Adult, Taiwan and Pima data sets."""

import pandas as pd

from wayforward.datasets.dataset import Dataset
from wayforward.datasets.files import fetch

_ADULT_COLUMNS = [
    "age",
    "workclass",
    "fnlwgt",
    "education",
    "education_num",
    "marital_status",
    "occupation",
    "relationship",
    "race",
    "sex",
    "capital_gain",
    "capital_loss",
    "hours_per_week",
    "native_country",
    "income",
]

_TAIWAN_MONTHS = ["sep", "aug", "jul", "jun", "may", "apr"]
_TAIWAN_COLUMNS = [
    "id",
    "credit_limit",
    "sex",
    "education",
    "marital_status",
    "age",
    *(f"{kind}_{month}" for kind in ("repayment_status", "bill", "payment") for month in _TAIWAN_MONTHS),
    "outcome",
]
# The publisher does not document education 0, 5 and 6 or marital status 0.
_TAIWAN_LEVELS = {
    "sex": {1: "male", 2: "female"},
    "education": {1: "graduate school", 2: "university", 3: "high school", 4: "other"}
    | dict.fromkeys([0, 5, 6], "unknown"),
    "marital_status": {1: "married", 2: "single", 3: "other", 0: "unknown"},
    "outcome": {0: "no default", 1: "default"},
}

_PIMA_ZERO_IS_MISSING = ["glucose", "blood_pressure", "skin_thickness", "insulin", "bmi"]
_PIMA_COLUMNS = ["pregnancies", *_PIMA_ZERO_IS_MISSING, "diabetes_pedigree", "age", "outcome"]


def load_adult(*, drop_missing: bool = True) -> Dataset:
    """US census records, labelled ">50K" or "<=50K" by income (Becker and Kohavi, 1996; CC BY 4.0).

    The rows are those of `adult.data`, then those of `adult.test`: 45,222 complete ones, or all 48,842
    with `drop_missing=False`.
    """
    parts = [_read_adult("adult.data", skip=0), _read_adult("adult.test", skip=1)]
    table = pd.concat(parts, ignore_index=True)
    if drop_missing:
        table = table.dropna(ignore_index=True)
    income = table.pop("income").str.removesuffix(".")  # Only the labels of adult.test end in a full stop.
    return Dataset(table, income, target=">50K")


def _read_adult(name: str, *, skip: int) -> pd.DataFrame:
    return pd.read_csv(fetch(name), names=_ADULT_COLUMNS, skiprows=skip, skipinitialspace=True, na_values="?")


def load_taiwan() -> Dataset:
    """30,000 credit card clients, labelled "no default" or "default" (Yeh, 2009; CC BY 4.0)."""
    table = pd.read_csv(fetch("taiwan-default.csv"), header=0, names=_TAIWAN_COLUMNS).drop(columns="id")
    for column, levels in _TAIWAN_LEVELS.items():
        table[column] = table[column].map(levels)
    outcome = table.pop("outcome")
    return Dataset(table, outcome, target="no default")


def load_pima() -> Dataset:
    """768 health records, labelled "no diabetes" or "diabetes" (Smith et al., 1988).

    Zeros that stand for a missing measurement become NaN. The licence is unclear and UCI has withdrawn
    the file, so it comes from a third party: do not redistribute it.
    """
    table = pd.read_csv(fetch("pima-indians-diabetes.data.csv"), names=_PIMA_COLUMNS)
    for column in _PIMA_ZERO_IS_MISSING:
        table[column] = table[column].mask(table[column] == 0)
    outcome = table.pop("outcome").map({0: "no diabetes", 1: "diabetes"})
    return Dataset(table, outcome, target="no diabetes")
