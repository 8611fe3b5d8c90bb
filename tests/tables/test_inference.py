"""What a column is taken for when no rule says."""

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from wayforward.tables.inference import infer_schema
from wayforward.tables.schema import Kind

pytestmark = pytest.mark.filterwarnings("ignore:These columns look like")

DAYS = pd.date_range("2019-01-31", periods=12, freq="45D")
RNG = np.random.default_rng(0)


def feature(cells, **rules):
    return infer_schema(pd.DataFrame({"x": cells}), wf.Rules(**rules)).features[0]


@pytest.mark.parametrize("dtype", [object, "string", "category"])
@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%b-%Y", "%d %B %Y", "%b %d, %Y", "%Y-%m"]
)
def test_dates_as_text_are_dates(form, dtype):
    cells = pd.Series([*DAYS.strftime(form), "never"] * 10, dtype=dtype)
    assert feature(cells).kind is Kind.OPAQUE
    assert feature(cells, categorical=["x"]).kind is Kind.CATEGORY


@pytest.mark.parametrize(
    "levels", [["1-5", "6-10", "11-20"], ["1000-1999", "2000-2999"], ["may", "jun"], ["Mar 1", "married"]]
)
def test_bands_and_months_are_not(levels):
    assert feature(levels * 10).kind is Kind.CATEGORY


@pytest.mark.parametrize(
    ("usual", "strays", "increment"),
    [
        (RNG.integers(0, 11, 300), [10**9], 1),
        (RNG.integers(0, 9000, 60), [-(10**8), 10**7], 10),
        (RNG.normal(5, 2, 9000).round(3), [1e6] * 20, 0.01),
        (np.maximum(RNG.integers(-9000, 900, 900), 0), [10**8], 1),
        (RNG.integers(0, 6, 300), [2.4817], 1),
    ],
)
def test_a_stray_value_does_not_set_the_increment(usual, strays, increment):
    assert feature(usual).increment == feature([*usual, *strays]).increment == increment


def test_a_precision_that_many_rows_have_is_no_stray():
    assert feature([0, 1, 2, 2.5, 3] * 40).increment == 0.1
    assert feature([0] * 2000 + [0.25, 0.5, 0.75]).increment == 0.01
