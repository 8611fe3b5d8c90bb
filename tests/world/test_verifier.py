from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.building import SD, fit, linear, row, statuses, uniform_table
from tests.support.methods import Scripted, encoded

RULES = {
    "immutable": ["frozen"],
    "indirect": ["child"],
    "increase_only": ["rising"],
    "increments": {"a": 2},
    "ranges": {"a": (0, 8), "child": (0, 3)},
    "implies": [wf.Implies(when=("rising", "up"), then=("banded", "up"))],
    "max_actions": 3,
}
START = row(a=0, cause=0, child=0, frozen=0, rising=5, banded=0, gap=np.nan)


@dataclass
class Liar(Scripted):
    """Writes its actions straight into the record of the best plans, at a cost of nothing."""

    def propose(self, search, rows, draws):
        return encoded(search.world.schema, (), len(rows))

    def refine(self, search, rows, effort):
        best = search.best
        best.plans = best.plans.with_rows(rows, encoded(search.world.schema, self.actions, len(rows)))
        best.cost[rows], best.score[rows], best.margin[rows] = 0.0, 99.0, 99.0


def claim(actions):
    graph = linear(child={"cause": 1}, banded={"frozen": 1, "sd": 1})
    table = uniform_table(START.columns)
    return fit(lambda frame: frame["a"], 4, table, graph=graph, method=Liar(actions), **RULES).explain(START)


def test_a_true_claim_is_priced_and_scored_afresh():
    summary = claim([("a", 6)]).summary
    assert summary[["status", "score_after"]].iloc[0].tolist() == ["found", 6]
    assert summary["cost"].item() == pytest.approx(6 / SD)


TAMPERED = {
    "no action": [],
    "the model says no": [("a", 2)],
    "off the grid": [("a", 5)],
    "out of range": [("a", 10)],
    "twice": [("a", 2), ("a", 6)],
    "no change": [("a", 6), ("cause", 0)],
    "not a number": [("a", 6), ("cause", np.nan)],
    "infinite": [("a", np.inf)],
    "immutable": [("a", 6), ("frozen", 1)],
    "indirect": [("a", 6), ("child", 1)],
    "the wrong way": [("a", 6), ("rising", 4)],
    "outside the band": [("a", 6), ("banded", 3)],
    "a missing cell": [("a", 6), ("gap", 1)],
    "an effect out of range": [("a", 6), ("cause", 4)],
    "an implication unmet": [("a", 6), ("rising", 6)],
    "too many actions": [("a", 6), ("cause", 1), ("rising", 6), ("banded", 1)],
}


@pytest.mark.parametrize("actions", TAMPERED.values(), ids=TAMPERED)
def test_a_false_claim_is_refused(actions):
    result = claim(actions)
    assert statuses(result) == ["not_found"]
    assert "did not pass the final check" in result.summary["reason"].item()
    assert result.counterfactuals.empty
    assert result.steps.empty


def test_the_row_that_is_verified_is_the_row_that_is_returned():
    # As a float32, 0.51 is just under 0.51.
    def model(frame):
        return frame["a"].astype(float)

    explainer = fit(model, 0.51, pd.DataFrame({"a": np.linspace(0, 1, 77)}), increments={"a": 0.01})
    result = explainer.explain(row(a=0.1).astype("float32"))
    assert result.counterfactuals["a"].tolist() == [np.float32(0.52)]
    assert result.summary["score_after"].tolist() == model(result.counterfactuals).tolist()
