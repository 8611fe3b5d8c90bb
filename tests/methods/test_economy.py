"""What explaining asks of the model. Counts repeat, so they can be tested where times cannot."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import wayforward as wf
from tests.support.building import Spy, fit, row
from tests.support.methods import Stepwise

TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)).round(2), columns=list("abc"))
LABELS = TABLE @ [2, 1, 0.5] > 1.5
ORIGIN = row(a=0.0, b=0.0, c=0.0)


def test_the_final_check_calls_predict_and_scores_nothing_twice():
    class Counting(LogisticRegression):
        def predict_proba(self, rows):
            calls.append("predict_proba")
            return super().predict_proba(rows)

        def predict(self, rows):
            calls.append("predict")
            return super().predict(rows)

    calls = []
    explainer = fit(Counting().fit(TABLE, LABELS), True, TABLE, method=Stepwise([("b", 0.5), ("a", 2)]))
    calls.clear()
    result = explainer.explain(ORIGIN, effort="fast")
    assert calls == ["predict_proba", "predict", "predict_proba", "predict_proba", "predict"]
    assert result.summary[["status", "queries"]].to_numpy().tolist() == [["found", 3]]


def test_a_pipeline_prepares_the_first_look_once():
    spy = Spy(lambda frame: frame)
    model = make_pipeline(FunctionTransformer(spy), "passthrough", LogisticRegression()).fit(TABLE, LABELS)
    explainer = fit(model, True, TABLE, method=Stepwise())
    spy.take_rows()
    accepted = TABLE[model.predict(TABLE)]
    spy.take_rows()
    result = explainer.explain(accepted)
    assert len(spy.frames) == 1
    assert result.summary["score_before"].tolist() == model.predict_proba(accepted)[:, 1].tolist()


@pytest.mark.parametrize("patched", [False, True])
def test_a_pipeline_with_a_predict_of_its_own_is_asked_as_a_whole(patched):
    class Strict(Pipeline):
        def predict(self, rows):
            return self.predict_proba(rows)[:, 1] >= 0.9

    steps = [("scale", StandardScaler()), ("model", LogisticRegression())]
    model = (Pipeline if patched else Strict)(steps).fit(TABLE, LABELS)
    if patched:
        model.predict = Strict.predict.__get__(model)
    summary = fit(model, True, TABLE, method=Stepwise()).explain(TABLE).summary
    assert (summary["status"] == "accepted").tolist() == model.predict(TABLE).tolist()


def test_one_row_takes_few_calls():
    spy = Spy(lambda frame: frame @ [2, 1, 0.5])
    explainer = fit(spy, 1.5, TABLE, method=wf.CIAR(max_updates=15, hidden=16))
    calls = []
    for position in np.flatnonzero(~LABELS)[:11]:
        spy.frames.clear()
        assert explainer.explain(TABLE.iloc[[position]]).found.item()
        calls.append(len(spy.frames))
    assert np.median(calls) <= 12
