"""The German credit data set, and the meaning of its codes."""

import pandas as pd

from wayforward.datasets.dataset import Dataset
from wayforward.datasets.files import fetch

# The columns in file order. None marks a number.
_COLUMNS: dict[str, dict[str, str] | None] = {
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


def load_german() -> Dataset:
    """1,000 bank credits, labelled "good" or "bad" (Hofmann, 1994; CC BY 4.0).

    Codes such as `A11` are decoded with the publisher's code table.
    """
    table = pd.read_csv(fetch("german.data"), sep=" ", names=[*_COLUMNS, "credit_risk"])
    for column, levels in _COLUMNS.items():
        if levels is not None:
            table[column] = table[column].map(levels)
    risk = table.pop("credit_risk").map({1: "good", 2: "bad"})
    return Dataset(table, risk, target="good")
