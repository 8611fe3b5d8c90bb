"""Adult as CIAR's paper has it: FastAR's features and rules, less capital gain."""

import pandas as pd

import wayforward as wf

EDGES = [("education_num", "age")]
TUNED_ON = range(20_000, 20_400)
"""The rows on which FastAR's and DG-SCM's settings were chosen."""


def load() -> tuple[pd.DataFrame, pd.Series]:
    """FastAR's codes for `education` are out of order, so `education_num` stands in for it."""
    adult = wf.datasets.load_adult()
    return adult.X.drop(columns=["capital_gain", "education"]), (adult.y == adult.target).astype(int)


def rules() -> "wf.Rules":
    return wf.Rules(
        immutable=["marital_status", "race", "sex", "native_country"],
        ordinal={"education_num": list(range(1, 17))},
        increase_only=["age", "education_num"],
        implies=[wf.Implies(when=("education_num", "up"), then=("age", "up"), per_unit=2)],
    )
