"""Models whose answers cannot be read as they stand are refused, at fit and again at load."""

import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import zscore
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import OneClassSVM

import wayforward as wf
from tests.models import zoo
from tests.models.test_contract import GOOD, GRADES, TABLE, points
from tests.models.zoo import fit
from tests.support.building import assert_same_results, statuses
from tests.support.methods import Untrained
from wayforward.methods import registry

pytestmark = pytest.mark.filterwarnings("error::wayforward.errors.WayforwardWarning")

LOGISTIC = LogisticRegression().fit(TABLE, GOOD)
GAPS = TABLE.assign(debt=TABLE["debt"].mask(np.arange(300) % 60 == 7))
GAPS.iloc[0] = 0
TWO_LABELS = np.column_stack([GOOD, TABLE["years"] > 3])


@pytest.fixture(autouse=True)
def untrained_can_be_saved(monkeypatch):
    monkeypatch.setitem(registry._METHODS, Untrained.name, (Untrained.__module__, "Untrained"))


def quick(model, target, table=TABLE):
    return fit(model, target, table, method=Untrained(), immutable=["years"])


IN_COMPANY = {
    "ranks": lambda rows: 20 * points(rows).rank(pct=True),
    "a median for gaps": lambda rows: points(rows.fillna(rows.median()).fillna(0)),
    "codes made afresh": lambda rows: points(rows.fillna(0)) + rows["years"].astype("category").cat.codes,
    "beside one extreme score": lambda rows: (
        points(rows.fillna(0)) - rows["years"].mean() - 1e6 * (rows.fillna(0).sum(axis=1) == 0)
    ),
    "sorted": lambda rows: points(rows.fillna(0)).sort_values(),
    "grouped": lambda rows: pd.concat([points(part) for _, part in rows.fillna(0).groupby("years")]),
    "a running mean": lambda rows: points(rows.fillna(0)).ewm(alpha=0.9).mean(),
}


@pytest.mark.filterwarnings("ignore:The model returned NaN")
@pytest.mark.parametrize("name", IN_COMPANY)
def test_a_score_that_depends_on_the_batch_is_refused(name):
    with pytest.raises(wf.ModelError, match="depends on the other rows in its batch"):
        quick(IN_COMPANY[name], wf.AtLeast(7), GAPS)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_so_is_a_quota_and_a_step_that_scales_by_the_batch():
    def quota(rows):
        return np.where(points(rows) > points(rows).median(), "yes", "no")

    with pytest.raises(wf.ModelError, match="a yes in one batch and a no in another"):
        quick(quota, "yes")
    with pytest.raises(wf.ModelError, match="depends on the other rows"):
        quick(make_pipeline(FunctionTransformer(zscore), LogisticRegression()).fit(TABLE, GOOD), 1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_rounding_that_varies_with_the_batch_is_let_pass(dtype):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network = torch.nn.Sequential(torch.nn.Linear(3, 300), torch.nn.Tanh(), torch.nn.Linear(300, 1))
    middle = network(torch.tensor(TABLE.to_numpy("f"))).median().item()
    assert quick(network.to(dtype), wf.AtLeast(middle)).explain(TABLE[:10]).found.any()


class Backwards:
    classes_ = (1, 0)
    predict, predict_proba = LOGISTIC.predict, LOGISTIC.predict_proba


@pytest.mark.parametrize("target", [1, wf.AtLeast(0.7, of=1), wf.AtMost(0.2, of=0)], ids=str)
def test_a_score_that_contradicts_the_label_is_refused(target):
    with pytest.raises(wf.ModelError, match=r"scores contradict its labels.*lambda rows: model.predict"):
        quick(Backwards(), target)


class Worded(BaseEstimator):
    """Lists no classes, and has its columns in the opposite order to its labels."""

    def predict_proba(self, rows):
        return LOGISTIC.predict_proba(rows)

    def predict(self, rows):
        return np.where(LOGISTIC.predict(rows), "approve", "deny")


class Referring(Worded):
    def predict(self, rows):
        return np.array(["deny", "refer", "approve"])[np.digitize(self.predict_proba(rows)[:, 1], [0.3, 0.7])]


@pytest.mark.parametrize("target", ["approve", wf.AtLeast(0.5, of="approve"), wf.AtLeast(0.5, of=1)], ids=str)
def test_columns_are_tied_to_labels_by_the_models_answers(target):
    summary = quick(Worded(), target).explain(TABLE[:20]).summary
    assert summary["score_before"].tolist() == pytest.approx(LOGISTIC.predict_proba(TABLE[:20])[:, 1])
    assert (summary["status"] == "accepted").tolist() == LOGISTIC.predict(TABLE[:20]).tolist()


def test_with_more_labels_than_columns_only_the_labels_are_read():
    result = quick(Referring(), "approve").explain(TABLE[:20])
    assert set(statuses(result)) == {"accepted", "found"}
    assert set(Referring().predict(result.counterfactuals)) == {"approve"}
    with pytest.raises(wf.ModelError, match=r"never answers 'aprove'.*Did you mean 'approve'"):
        quick(Referring(), "aprove")


SEVERAL = {
    "one against the rest": lambda: OneVsRestClassifier(LogisticRegression()).fit(TABLE, TWO_LABELS),
    "catboost": lambda: zoo.cat(labels=TWO_LABELS, table=TABLE, levels=(), loss_function="MultiLogloss"),
    "xgboost booster": lambda: zoo.xgb(labels=TWO_LABELS, table=TABLE).get_booster(),
    "regression": lambda: LinearRegression().fit(TABLE, TWO_LABELS * 5),
}


@pytest.mark.parametrize("name", SEVERAL)
def test_several_labels_are_refused_with_the_wrapper_that_picks_one(name):
    with pytest.raises(wf.ModelError, match=r"several labels at once.*lambda rows: model.predict"):
        quick(SEVERAL[name](), 1)


def linear(weights, biases, *after):
    layer = torch.nn.Linear(3, len(biases))
    layer.load_state_dict({"weight": torch.tensor(weights), "bias": torch.tensor(biases)})
    return torch.nn.Sequential(layer, *after)


def test_separate_chances_need_a_cutoff():
    network = linear([[1.0, 0, 0], [0, -1, 0], [0, 0, 1]], [-4.5, 4.5, -4.5], torch.nn.Sigmoid())
    with pytest.raises(wf.ModelError, match=r"do not sum to 1.*wf.AtLeast\(0.5, of=1\)"):
        quick(network, 1)
    result = quick(network, wf.AtLeast(0.5, of=1)).explain(TABLE[:20])
    assert result.found.tolist() == (TABLE["debt"][:20] > 4).tolist()


class Scorecard(Worded):
    def score(self, rows):
        return 500 + 20 * points(rows)


@pytest.mark.parametrize("target", [wf.AtLeast(650), wf.AtLeast(650, of="approve")], ids=str)
def test_a_cutoff_on_a_scorecards_points_says_to_pass_its_method(target):
    with pytest.raises(wf.ModelError, match=r"pass model\.score as the model"):
        quick(Scorecard(), target)
    with pytest.raises(wf.ModelError) as refusal:
        quick(LOGISTIC, wf.AtLeast(650, of=target.of and 1))
    assert "model.score" not in str(refusal.value)
    assert quick(Scorecard().score, wf.AtLeast(650)).explain(TABLE[:9]).found.any()


def test_a_column_that_the_model_drops_may_be_left_out_and_no_other():
    whole = TABLE.assign(number=np.arange(300))[["number", *TABLE]]
    steps = make_column_transformer((StandardScaler(), [1, 2, 3])), LogisticRegression()
    model = GridSearchCV(make_pipeline(*steps), {}, cv=2).fit(whole, GOOD)
    summary = quick(model, 1, TABLE[TABLE.columns[::-1]]).explain(TABLE[:9]).summary
    assert summary["score_before"].tolist() == pytest.approx(model.predict_proba(whole[:9])[:, 1])
    with pytest.raises(wf.ModelError, match=r"lacks columns that the model was fitted on: 'number', 'pay'"):
        quick(model, 1, TABLE[["debt", "years"]])


class Picking:
    """Takes the table's own order, and picks the columns of its model by position."""

    def __init__(self, finish):
        self.model, self.finish = zoo.lgb(labels=GOOD, table=TABLE.iloc[:, [2, 0, 1]]), finish

    def predict(self, rows):
        return self.finish(self.model.predict_proba(rows.iloc[:, [2, 0, 1]])[:, 1], rows)


def test_a_wrapper_that_rearranges_the_columns_itself_gets_them_as_they_are():
    model = Picking(lambda chance, _: (chance > 0.7).astype(int))
    result = quick(model, 1).explain(TABLE[:40])
    assert (result.summary["status"] == "accepted").tolist() == model.predict(TABLE[:40]).tolist()
    assert result.found.any() and model.predict(result.counterfactuals).all()


def test_one_whose_answers_do_not_show_that_is_refused():
    with pytest.raises(wf.ModelError, match=r"depends on the order.*'years', 'pay', 'debt'.*lambda rows"):
        quick(Picking(lambda chance, rows: chance + rows["years"] / 9), wf.AtLeast(1))


def test_a_detector_saved_when_its_label_was_its_score_keeps_that_meaning(tmp_path):
    detector = OneClassSVM(nu=0.4).fit(TABLE)
    explainer = quick(lambda rows: detector.predict(rows), wf.AtLeast(1))
    explainer._fitted.target_model.calibration.head = None  # As in format 1.
    explainer.save(tmp_path / "saved.wf")
    assert_same_results(
        wf.load(tmp_path / "saved.wf", detector).explain(TABLE[:9]), explainer.explain(TABLE[:9])
    )


def at_threshold(threshold):
    return FixedThresholdClassifier(FrozenEstimator(LOGISTIC), threshold=threshold).fit(TABLE, GOOD)


def reopened(old, new, target, path):
    quick(old, target).save(path / "saved.wf")
    return wf.load(path / "saved.wf", new)


def assert_as_good_as_a_fresh_fit(loaded, target):
    ours, fresh = (each.explain(TABLE[:60]).summary for each in (loaded, quick(loaded.model, target)))
    pd.testing.assert_frame_equal(*(each[["status", "cost", "score_before"]] for each in (ours, fresh)))


@pytest.mark.parametrize(("old", "new"), [(0.5, 0.1), (0.1, 0.5), (0.9, 0.85), (0.2, 0.97)])
def test_the_same_scores_under_another_threshold_are_judged_by_it(old, new, tmp_path):
    assert_as_good_as_a_fresh_fit(reopened(at_threshold(old), at_threshold(new), 1, tmp_path), 1)


@pytest.mark.parametrize("model", [LOGISTIC, at_threshold(0.8), Worded()], ids=["plain", "tuned", "worded"])
def test_the_same_model_gives_the_same_result_after_loading(model, tmp_path):
    target = "approve" if isinstance(model, Worded) else 1
    loaded = reopened(model, model, target, tmp_path)
    assert_same_results(loaded.explain(TABLE[:60]), quick(model, target).explain(TABLE[:60]))


WEIGHTS = [[2, -1, 0.5]], [-7.2]
SUCCESSORS = {
    "logits, then chances": (linear(*WEIGHTS), linear(*WEIGHTS, torch.nn.Sigmoid())),
    "chances, then logits": (linear(*WEIGHTS, torch.nn.Sigmoid()), linear(*WEIGHTS)),
    "chances, then labels": (LOGISTIC.predict_proba, LOGISTIC.predict),
    "two classes, then three": (
        LOGISTIC.predict_proba,
        LogisticRegression().fit(TABLE, (GRADES + 1) % 3).predict_proba,
    ),
}


@pytest.mark.parametrize("name", SUCCESSORS)
def test_another_models_output_is_read_afresh(name, tmp_path):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This model answers differently")
        assert_as_good_as_a_fresh_fit(reopened(*SUCCESSORS[name], 1, tmp_path), 1)


def broken(rows):
    raise OSError("no route")


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (lambda rows: points(rows).rank(pct=True).round(), "depends on the other rows"),
        (Worded().predict, "never answers 1 on rows like the fitted ones"),
        (Backwards(), "contradict its labels"),
        (broken, "cannot score rows like.*OSError: no route"),
    ],
)
def test_a_model_given_to_load_is_checked_as_at_fit(new, message, tmp_path):
    with pytest.raises(wf.ModelError, match=message):
        reopened(LOGISTIC, new, 1, tmp_path)


def test_a_model_that_takes_only_real_rows_still_loads(tmp_path):
    table = TABLE.assign(customer=[f"c{number}" for number in range(300)])

    def model(rows):
        return points(rows) + pd.Series(0, table["customer"]).loc[rows["customer"]].to_numpy()

    with pytest.warns(wf.WayforwardWarning, match="identifiers"):
        explainer = quick(model, wf.AtLeast(7), table)
    explainer.save(tmp_path / "saved.wf")
    assert_same_results(
        wf.load(tmp_path / "saved.wf", model).explain(table[:9]), explainer.explain(table[:9])
    )
