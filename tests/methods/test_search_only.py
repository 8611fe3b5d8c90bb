import numpy as np
import pandas as pd

from tests.support.building import fit

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(400, 30)).round(2)).add_prefix("x")


def test_a_fast_plan_has_no_step_that_did_not_help():
    def model(rows):
        return rows["x7"] ** 2

    rows = TABLE[model(TABLE) < 2][:20]
    result = fit(model, 2, TABLE, method="search").explain(rows, effort="fast")
    assert result.found.sum() > 5
    assert set(result.steps["feature"]) == {"x7"}
    assert result.summary["queries"].max() <= 30 + 2


def test_with_bare_labels_a_fast_plan_keeps_steps_that_only_work_together():
    def model(rows):
        return 1.0 * ((rows["x1"] > 0) & (rows["x2"] > 0))

    rows = TABLE.query("-1 < x1 < 0 and -1 < x2 < 0")[:10]
    assert fit(model, 1, TABLE, method="search").explain(rows, effort="fast").found.all()
