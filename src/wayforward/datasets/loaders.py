"""The public data sets: Adult, Taiwan, Pima and German, and with a causal graph, Sangiovese and Sachs."""

import json
import re
from typing import Any

import pandas as pd

from wayforward.datasets.dataset import Dataset
from wayforward.datasets.files import fetch, location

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
# German credit's columns in file order, and the meaning of their codes. None marks a number.
_GERMAN_COLUMNS: dict[str, dict[str, str] | None] = {
    "checking_account": {
        "A11": "overdrawn",
        "A12": "under 200 DM",
        "A13": "200 DM or more",
        "A14": "no account",
    },
    "duration_months": None,
    "credit_history": {
        "A30": "no credits or all repaid",
        "A31": "all repaid at this bank",
        "A32": "paid on time so far",
        "A33": "late in the past",
        "A34": "critical or credits elsewhere",
    },
    "purpose": {
        "A40": "new car",
        "A41": "used car",
        "A42": "furniture or equipment",
        "A43": "radio or television",
        "A44": "appliances",
        "A45": "repairs",
        "A46": "education",
        "A48": "retraining",
        "A49": "business",
        "A410": "other",
    },
    "credit_amount": None,
    "savings": {
        "A61": "under 100 DM",
        "A62": "100 to 499 DM",
        "A63": "500 to 999 DM",
        "A64": "1000 DM or more",
        "A65": "unknown or no account",
    },
    "employment_duration": {
        "A71": "unemployed",
        "A72": "under 1 year",
        "A73": "1 to 3 years",
        "A74": "4 to 6 years",
        "A75": "7 years or more",
    },
    "installment_rate": None,
    "personal_status_sex": {
        "A91": "male, divorced or separated",
        "A92": "female, divorced, separated or married",
        "A93": "male, single",
        "A94": "male, married or widowed",
    },
    "other_debtors": {"A101": "none", "A102": "co-applicant", "A103": "guarantor"},
    "residence_duration": None,
    "property": {
        "A121": "real estate",
        "A122": "building society savings or life insurance",
        "A123": "car or other",
        "A124": "unknown or none",
    },
    "age": None,
    "other_installment_plans": {"A141": "bank", "A142": "stores", "A143": "none"},
    "housing": {"A151": "rent", "A152": "own", "A153": "free"},
    "existing_credits": None,
    "job": {
        "A171": "unemployed or unskilled non-resident",
        "A172": "unskilled resident",
        "A173": "skilled",
        "A174": "manager, self-employed or highly qualified",
    },
    "dependents": None,
    "telephone": {"A191": "no", "A192": "yes"},
    "foreign_worker": {"A201": "yes", "A202": "no"},
}
_SANGIOVESE_EQUATIONS = "sangiovese-t2a.json"


def load_adult(*, drop_missing: bool = True) -> Dataset:
    """US census records, labelled ">50K" or "<=50K" by income.

    By Becker and Kohavi (1996), from the UCI Machine Learning Repository; CC BY 4.0. The rows are those of
    `adult.data`, then `adult.test`. `education` and `education_num` say the same thing, so keep one. `fnlwgt`
    is a survey weight, which nobody can change.

    Args:
        drop_missing: Whether to keep only complete rows. Otherwise there are 48,842, with NaN for `?`.

    Examples:
        >>> import wayforward as wf
        >>> wf.datasets.load_adult()
        <Dataset: 45,222 rows, 14 features, target '>50K'>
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
    """Credit card clients, labelled "no default" or "default".

    By Yeh (2009), UCI, doi:10.24432/C55S3H; CC BY 4.0. The monthly columns run from September back to April
    2005. Undocumented codes of `education` (345 rows) and `marital_status` (54) become "unknown". Repayment
    statuses stay numbers, including the undocumented -2 and 0. Bills can be negative. The ID is dropped.

    Examples:
        >>> import wayforward as wf
        >>> wf.datasets.load_taiwan()
        <Dataset: 30,000 rows, 23 features, target 'no default'>
    """
    table = pd.read_csv(fetch("taiwan-default.csv"), header=0, names=_TAIWAN_COLUMNS).drop(columns="id")
    for column, levels in _TAIWAN_LEVELS.items():
        table[column] = table[column].map(levels)
    outcome = table.pop("outcome")
    return Dataset(table, outcome, target="no default")


def load_pima() -> Dataset:
    """Health records of women from one Native American community, labelled "no diabetes" or "diabetes".

    From the US National Institute of Diabetes and Digestive and Kidney Diseases; Smith et al. (1988). The
    licence is unclear and UCI has withdrawn the file, reportedly over permissions, so it comes from a third
    party: do not redistribute it. Zeros that stand for a missing measurement become NaN, which leaves 392
    complete rows.

    Examples:
        >>> import wayforward as wf
        >>> wf.datasets.load_pima()
        <Dataset: 768 rows, 8 features, target 'no diabetes'>
    """
    table = pd.read_csv(fetch("pima-indians-diabetes.data.csv"), names=_PIMA_COLUMNS)
    for column in _PIMA_ZERO_IS_MISSING:
        table[column] = table[column].mask(table[column] == 0)
    outcome = table.pop("outcome").map({0: "no diabetes", 1: "diabetes"})
    return Dataset(table, outcome, target="no diabetes")


def load_german() -> Dataset:
    """Bank credits, labelled "good" or "bad".

    By Hofmann (1994), UCI, doi:10.24432/C5NC77; CC BY 4.0. Codes such as `A11` are decoded with the
    publisher's table into unordered strings; give an order with `ordinal`. `personal_status_sex` mixes sex
    with marital status.

    Examples:
        >>> import wayforward as wf
        >>> wf.datasets.load_german()
        <Dataset: 1,000 rows, 20 features, target 'good'>
    """
    table = pd.read_csv(fetch("german.data"), sep=" ", names=[*_GERMAN_COLUMNS, "credit_risk"])
    for column, levels in _GERMAN_COLUMNS.items():
        if levels is not None:
            table[column] = table[column].map(levels)
    risk = table.pop("credit_risk").map({1: "good", 2: "bad"})
    return Dataset(table, risk, target="good")


def load_sangiovese() -> Dataset:
    """Simulated vineyard records, labelled "high" where `GrapeW > 0`, which is then removed, and "low"
    elsewhere.

    The sample is by Mahajan, Tan and Sharma (2019), with no stated licence, under one treatment and not in
    physical units. The network is by Magrini, Di Blasi and Stefanini (2017), doi:10.1515/bile-2017-0002,
    through the bnlearn repository; CC BY-SA 3.0. Its 42 edges and true equations, one for each feature but
    the root `SproutN`, are in `sangiovese-t2a.json`, which has no download address. Unless that lies beside
    `sangiovese.csv`, `edges` and `equations` are None and `note` says so.

    Examples:
        >>> import wayforward as wf
        >>> wf.datasets.load_sangiovese().X.shape
        (11569, 13)
    """
    table = pd.read_csv(fetch("sangiovese.csv"), index_col=0).reset_index(drop=True)
    label = (table.pop("GrapeW") > 0).map({True: "high", False: "low"})
    path = location(_SANGIOVESE_EQUATIONS)
    if not path.exists():
        note = (
            f"edges and equations are None because {path.name} is not in {path.parent}. "
            "It has no download address; put a copy there to get them."
        )
        return Dataset(table, label, target="high", note=note)
    equations = _sangiovese_equations(list(table.columns))
    edges = [(parent, child) for child, equation in equations.items() for parent in equation["coefficients"]]
    return Dataset(table, label, target="high", edges=edges, equations=equations)


def _sangiovese_equations(features: list[str]) -> dict[str, dict[str, Any]]:
    """In topological order. `GrapeW` has no children, so the others stay true without it."""
    network = json.loads(fetch(_SANGIOVESE_EQUATIONS).read_text(encoding="utf-8"))
    nodes = network["nodes"]
    return {
        name: nodes[name] for name in network["order"] if name in features and nodes[name]["coefficients"]
    }


def load_sachs() -> Dataset:
    """Measurements of signalling molecules, with a reference graph and no labels.

    By Sachs et al. (2005), Science 308, as formatted in Carnegie Mellon's example-causal-datasets; CC0 1.0.
    They are strongly skewed, so take logarithms, and they pool experiments with different interventions.
    Figures for the 17-edge graph or the 853-row subset are not comparable.

    Examples:
        >>> import wayforward as wf
        >>> wf.datasets.load_sachs()
        <Dataset: 7,466 rows, 11 features, 20 edges>
    """
    table = pd.read_csv(fetch("sachs.2005.continuous.txt"), sep="\t")
    graph = fetch("sachs.2005.ground.truth.graph.txt").read_text(encoding="utf-8")
    return Dataset(table, edges=re.findall(r"(\w+) --> (\w+)", graph))
