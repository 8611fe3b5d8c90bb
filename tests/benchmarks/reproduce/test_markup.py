import numpy as np
import pytest

from benchmarks.reproduce import markup


@pytest.mark.parametrize(
    ("values", "measure", "expected"),
    [
        ([98, 99, 100], "valid %", "99.0 ±1.0"),
        ([-0.2, -0.4, np.nan], "CES", "-0.300 ±0.141"),
        ([1, 1], "validity", "1.000"),
        ([-0.0001], "CES", "0.000"),
        ([1234.5], "ms a row", "1,234"),
        ([np.nan], "cost", "–"),
    ],
)
def test_a_cell_is_the_mean_and_standard_deviation(values, measure, expected):
    assert markup.cell(values, measure) == expected


def test_a_page_without_the_sections_place_is_refused():
    with pytest.raises(ValueError, match="no comment <!-- b -->"):
        markup.with_section("<!-- a -->\n<!-- end -->", "b", "text")
