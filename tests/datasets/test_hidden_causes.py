import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import wayforward as wf
from wayforward.datasets.hidden_causes import draw_with_hidden_causes, play_actions, true_log_density

DATA, HIDDEN = draw_with_hidden_causes(20_000, random_state=0)


def steps_for(n_rows, *actions):
    records = [
        (row, 0, step, name, "action", *((np.nan, value) if isinstance(value, str) else (value, None)))
        for row in range(n_rows)
        for step, name, value in actions
    ]
    return pd.DataFrame(records, columns=["row", "plan", "step", "feature", "kind", "after", "after_level"])


def test_the_rows_follow_the_equations():
    x0, _, x2, x3, _ = DATA.X.to_numpy(float).T
    u0, u2 = HIDDEN["U0"], HIDDEN["U2"]
    own = x3 - (x2 - 3) ** 2 - u0 - np.where(u2 == 1, -3, 3.5)
    noise = np.column_stack([(x0 - 50) / 15, x2 - 2, u0 - np.sqrt(abs(x2)) - 2, 2 * u2 - 1, own / 0.5])
    assert noise.mean(axis=0) == pytest.approx(np.zeros(5), abs=0.03)
    assert np.cov(noise.T) == pytest.approx(np.eye(5), abs=0.03)
    shares = [DATA.X[name].value_counts(normalize=True, sort=False).tolist() for name in ("X1", "X4")]
    assert shares[0] == pytest.approx([0.3, 0.2, 0.25, 0.25], abs=0.01)
    assert shares[1] == pytest.approx([0.40, 0.39, 0.21], abs=0.015)
    assert DATA.edges == [("X2", "X3"), ("X0", "X4"), ("X1", "X4"), ("X3", "X4")]
    assert DATA.y.mean() == pytest.approx(0.5, abs=0.04)
    assert DATA.y[x3 < 3].mean() > 0.9 > 0.1 > DATA.y[x3 > 8].mean()


def test_the_seed_decides_the_rows():
    make = wf.datasets.make_hidden_causes
    pd.testing.assert_frame_equal(make(20_000).X, DATA.X)
    assert not make(50, random_state=3).X.equals(make(50, random_state=4).X)
    with pytest.raises(wf.DataError, match="n_samples must be a whole number"):
        make(0)


def test_true_densities():
    rows = pd.DataFrame({"X0": 50, "X1": [3, 2, 0], "X2": 4, "X3": [4, 9, -1], "X4": [1, 0, 1]})
    mixture = (norm.pdf(rows["X3"], 2, 1.25**0.5) + norm.pdf(rows["X3"], 8.5, 1.25**0.5)) / 2
    densities = np.exp(true_log_density(rows))
    assert list(densities["X3"]) == pytest.approx(mixture)
    assert list(densities["X4"]) == pytest.approx([0.8 / 1.6, 0.8 / 2.25, 1e-6])


def test_no_action_changes_nothing():
    rows = DATA.X[500:100:-1]
    pd.testing.assert_frame_equal(play_actions(rows, steps_for(0), HIDDEN), rows)


def test_a_row_keeps_its_own_hidden_causes():
    rows = DATA.X[100:200]
    after = play_actions(rows, steps_for(100, (0, "X2", 4.0)), HIDDEN)
    own = rows["X3"] - (rows["X2"] - 3) ** 2 - np.sqrt(rows["X2"].abs())
    assert list(after["X3"]) == pytest.approx(list(own + 1 + 2))


def test_x4_follows_its_new_parents():
    rows = DATA.X[:5000]
    after = play_actions(rows, steps_for(5000, (0, "X0", 50.0), (1, "X1", "3"), (2, "X3", 4.0)), HIDDEN)
    shares = after["X4"].value_counts(normalize=True, sort=False).tolist()
    assert shares == pytest.approx([0.5 / 1.6, 0.8 / 1.6, 0.3 / 1.6], abs=0.02)
    assert (after["X4"] == rows["X4"]).mean() > 0.7  # Fresh noise would keep about 0.36.


@pytest.mark.parametrize(("step_of_x3", "x3"), [(1, 5 + 3 - 5), (2, 5), (3, 5)])
def test_order_matters(step_of_x3, x3):
    steps = steps_for(1, (0, "X2", 1.0), (0, "X4", "2"), (step_of_x3, "X3", 5.0), (2, "X2", 4.0))
    after = play_actions(DATA.X[:1], steps, HIDDEN).iloc[0]
    assert [after["X3"], after["X4"]] == pytest.approx([x3, 2])
