"""Generators with a known causal graph, which need no network, and loaders for public data sets.

No data ships with the package. The loaders read the folder named by the environment variable
`WAYFORWARD_DATA` if it is set, and then never use the network. Otherwise they download into the user's cache,
and replace any damaged copy. Either way, each file must match its checksum, or `DataError` names the file and
the fix. `sources.py` lists the files; downloading is tested against a local server only.

The UCI and bnlearn licences are quoted second-hand: check the publisher's page before you redistribute a
file. In the equations, N(a, b) is normal noise with mean a and standard deviation b.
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
