"""Generators with a known causal graph, and loaders for public data sets.

The loaders read the folder named by the environment variable `WAYFORWARD_DATA` if it is set. Otherwise
they download from the publisher into a cache. Either way, each file must match its checksum.
"""

from wayforward.datasets.dataset import Dataset
from wayforward.datasets.hidden_causes import make_hidden_causes
from wayforward.datasets.loaders import (
    load_adult,
    load_german,
    load_pima,
    load_sachs,
    load_sangiovese,
    load_taiwan,
)
from wayforward.datasets.loans import make_loans
from wayforward.datasets.synthetic import make_nonlinear, make_toy

__all__ = [
    "Dataset",
    "load_adult",
    "load_german",
    "load_pima",
    "load_sachs",
    "load_sangiovese",
    "load_taiwan",
    "make_hidden_causes",
    "make_loans",
    "make_nonlinear",
    "make_toy",
]
