import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from wayforward.datasets import make_nonlinear, make_toy


def assert_noise(noise, means, sds):
    table = np.column_stack(noise)
    assert table.mean(axis=0) == pytest.approx(means, abs=0.03)
    assert table.std(axis=0) == pytest.approx(sds, rel=0.02)
    assert np.corrcoef(table.T) == pytest.approx(np.eye(5), abs=0.03)


def test_toy_follows_its_equations():
    toy = make_toy()
    x1, x2, x3, x4, x5 = toy.X.to_numpy().T
    assert_noise([x1, x2, x3 - 2 * x1 + x2, x4 + 2 * x3, x5 - np.sin(x3)], [0] * 5, [0.5] * 5)
    assert toy.edges == [("X1", "X3"), ("X2", "X3"), ("X3", "X4"), ("X3", "X5")]
    assert toy.y.mean() == pytest.approx(0.12, abs=0.01)


@pytest.mark.parametrize(("as_printed", "one", "share"), [(False, 1, 0.13), (True, 0, 0.09)])
def test_nonlinear_follows_its_equations(as_printed, one, share):
    data = make_nonlinear(as_printed=as_printed)
    x1, x2, x3, x4, x5 = data.X.to_numpy().T
    noise = [x1, x2 - x1**2, x3 - np.sin(-2 * x1), x4, x5 - 1 / (one + np.exp(-1.5 * x4)) - 2]
    assert_noise(noise, [2, 0, 0, 1, 0], [0.5, 0.25, 1, 1, 1])
    assert data.edges == [("X1", "X2"), ("X1", "X3"), ("X4", "X5")]
    assert data.y.mean() == pytest.approx(share, abs=0.01)


@pytest.mark.parametrize("make", [make_toy, make_nonlinear])
def test_the_seed_decides_the_rows(make):
    data = make(50, random_state=3)
    assert (list(data.X), len(data.X), data.target) == (["X1", "X2", "X3", "X4", "X5"], 50, 1)
    pd.testing.assert_frame_equal(data.X, make(50, random_state=3).X)
    assert not data.X.equals(make(50, random_state=4).X)
    with pytest.raises(wf.DataError, match="n_samples must be a whole number of at least 1, not 0"):
        make(0)
