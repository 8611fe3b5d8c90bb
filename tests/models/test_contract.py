"""Every kind of model, bare and wrapped, on shuffled columns: each verdict is the one that its owner gets."""

import pickle
import warnings
from functools import partial

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import skl2onnx
import statsmodels.api as sm
import statsmodels.formula.api as smf
import torch
import xgboost
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, IsolationForest, VotingClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, OneClassSVM
from statsmodels.miscmodels.ordinal_model import OrderedModel

import wayforward as wf
from tests.models import zoo
from tests.models.zoo import Case, fit
from tests.support.building import assert_same_results
from tests.support.methods import Untrained

RNG = np.random.default_rng(1)
TABLE = pd.DataFrame({name: RNG.integers(0, 9, 300).astype(float) for name in ("pay", "debt", "years")})
POINTS = (2 * TABLE["pay"] - TABLE["debt"] + TABLE["years"] / 2).to_numpy()
NOISY = POINTS + RNG.normal(0, 1.5, 300)
GOOD, GRADES = (NOISY > 7).astype(int), np.digitize(NOISY, [3, 9]) + 1
EVERY = pd.MultiIndex.from_product([np.arange(9.0)] * 3, names=TABLE.columns).to_frame(index=False)

CLASSIFIERS = {
    "logistic": LogisticRegression,
    "ridge": RidgeClassifier,
    "svc": SVC,
    "histogram": partial(HistGradientBoostingClassifier, max_iter=8, learning_rate=0.5),
    "xgboost": partial(xgboost.XGBClassifier, n_estimators=8, max_depth=3, n_jobs=1),
    "lightgbm": partial(lightgbm.LGBMClassifier, n_estimators=8, learning_rate=0.5, verbose=-1, n_jobs=1),
    "catboost": partial(catboost.CatBoostClassifier, **zoo.CAT),
}
REGRESSORS = {
    "linear": LinearRegression,
    "xgboost": partial(xgboost.XGBRegressor, n_estimators=8, max_depth=3, n_jobs=1),
    "lightgbm": partial(lightgbm.LGBMRegressor, n_estimators=8, learning_rate=0.5, verbose=-1, n_jobs=1),
    "catboost": partial(catboost.CatBoostRegressor, **zoo.CAT),
}
DETECTORS = {
    "forest": partial(IsolationForest, n_estimators=10, contamination=0.3, random_state=0),
    "svm": partial(OneClassSVM, nu=0.3),
    "neighbours": partial(LocalOutlierFactor, novelty=True, contamination=0.3),
}


class Clipping(TransformerMixin, BaseEstimator):
    """Remembers no names."""

    def fit(self, rows, labels=None):
        self.most_ = 100
        return self

    def transform(self, rows):
        return rows.clip(upper=self.most_)


class Own:
    """A user's class, with no `classes_` and no attribute that ends in an underscore."""

    def __init__(self, model):
        self.parts = {"model": model}

    def fit(self, rows, labels):
        self.parts["model"].fit(rows, labels)
        return self

    def predict(self, rows):
        return self.parts["model"].predict(rows)


class OwnWithScores(Own):
    def predict_proba(self, rows):
        return self.parts["model"].predict_proba(rows)


WRAPPERS = {
    "bare": lambda model: model,
    "pipeline": make_pipeline,
    "pipeline with a step": lambda model: make_pipeline(Clipping(), model),
    "search": lambda model: GridSearchCV(model, {}, cv=2, scoring=any_score),
    "own class": Own,
}
FOR_CLASSIFIERS = WRAPPERS | {
    "calibrated": partial(CalibratedClassifierCV, cv=2),
    "all three": lambda model: WRAPPERS["search"](CalibratedClassifierCV(make_pipeline(model), cv=2)),
    "own class with scores": lambda model: OwnWithScores(CalibratedClassifierCV(model, cv=2)),
}


def any_score(*_):
    return 0


def by_label(model, label):
    return Case(model, label, lambda rows: np.ravel(model.predict(rows)) == label)


def by_cutoff(model, score, cutoff, of=None):
    return Case(model, wf.AtLeast(cutoff, of=of), lambda rows: np.asarray(score(rows)) >= cutoff)


def check(given, *, named=True, pickles=True):
    """The owner calls the model with the columns as they were in training. We get them in another order."""
    table = TABLE[["years", "pay", "debt"]] if named else TABLE
    explainer = fit(given.model, given.target, table, method=Untrained(), immutable=["years"])
    result = explainer.explain(table[:40])
    status = result.summary["status"].to_numpy()
    assert (status == "accepted").tolist() == given.accepts(TABLE[:40]).tolist()
    assert result.found.any() and given.accepts(result.counterfactuals[TABLE.columns]).all()
    have_a_plan = TABLE["years"][:40].isin(EVERY["years"][np.asarray(given.accepts(EVERY))])
    assert (status == "impossible").tolist() == (~have_a_plan).tolist()
    if pickles:
        assert_same_results(pickle.loads(pickle.dumps(explainer)).explain(table[:40]), result)


@pytest.fixture(autouse=True)
def _no_warning_of_ours():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", wf.WayforwardWarning)
        yield


@pytest.mark.parametrize("wrapper", FOR_CLASSIFIERS)
@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_a_classifier(kind, wrapper):
    check(by_label(FOR_CLASSIFIERS[wrapper](CLASSIFIERS[kind]()).fit(TABLE, GOOD), 1))


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("kind", REGRESSORS)
def test_a_regressor(kind, wrapper):
    model = WRAPPERS[wrapper](REGRESSORS[kind]()).fit(TABLE, POINTS)
    check(by_cutoff(model, model.predict, 7.2))


@pytest.mark.parametrize("wrapper", ["bare", "pipeline", "search"])
@pytest.mark.parametrize("kind", DETECTORS)
def test_an_outlier_detector(kind, wrapper):
    model = WRAPPERS[wrapper](DETECTORS[kind]()).fit(TABLE)
    check(by_label(model, 1))
    check(by_cutoff(model, model.decision_function, 0.01))


@pytest.mark.parametrize("wrapper", ["bare", "pipeline", "search"])
def test_a_mixture(wrapper):
    check(by_label(WRAPPERS[wrapper](GaussianMixture(3, random_state=0)).fit(TABLE), 2))


def test_a_vote_among_boosters():
    voters = [(kind, CLASSIFIERS[kind]()) for kind in ("catboost", "lightgbm")]
    check(by_label(VotingClassifier(voters, voting="soft").fit(TABLE, GOOD), 1))


class Averaging:
    """Shows no names, and its answer follows neither of its models alone."""

    def __init__(self, table, pick=lambda rows: rows):
        self.models = [CLASSIFIERS[kind]().fit(table, GOOD) for kind in ("lightgbm", "catboost")]
        self.pick = pick

    def predict_proba(self, rows):
        return np.mean([model.predict_proba(self.pick(rows).to_numpy()) for model in self.models], axis=0)

    def predict(self, rows):
        return self.predict_proba(rows).argmax(axis=1)


def test_a_blend_in_a_class_of_ones_own():
    check(by_label(Averaging(TABLE), 1), pickles=False)


def test_a_blend_that_rearranges_the_columns_itself():
    model = Averaging(TABLE.iloc[:, [2, 0, 1]], lambda rows: rows.iloc[:, [2, 0, 1]])
    check(by_label(model, 1), named=False, pickles=False)


def xgboost_booster():
    booster = xgboost.train({"objective": "binary:logistic", "nthread": 1}, zoo.matrix(TABLE, GOOD), 8)
    return Case(booster, 1, lambda rows: booster.predict(zoo.matrix(rows)) > 0.5)


def lightgbm_booster():
    booster = lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(TABLE, GOOD), 8)
    return Case(booster, 1, lambda rows: booster.predict(rows) > 0.5)


def statistical(model, cutoff):
    result = model.fit(**({} if isinstance(model, sm.OLS) else {"disp": 0}))
    return by_cutoff(result, result.predict, cutoff)


def without_data():
    given = statistical(sm.OLS(POINTS, TABLE), 7.2)
    given.model.summary()  # Names that nobody has asked for go with the data.
    given.model.remove_data()
    return given


def graded(model, label, column):
    result = model.fit(disp=0, method="bfgs")
    return Case(result, label, lambda rows: np.argmax(np.asarray(result.predict(rows)), axis=1) == column)


def bound_method():
    model = CLASSIFIERS["lightgbm"]().fit(TABLE, GOOD)
    return Case(model.predict_proba, 1, by_label(model, 1).accepts)


def partial_call():
    model = CLASSIFIERS["lightgbm"]().fit(TABLE, GOOD)
    score = partial(model.predict, raw_score=True)
    return by_cutoff(score, score, 0.5)


def points(rows):
    return 2 * rows["pay"] - rows["debt"] + rows["years"] / 2


def label_of(rows):
    return np.where(points(rows) > 7, "yes", "no")


def chances(rows):
    chance = 1 / (1 + np.exp(7.2 - points(rows)))
    return pd.DataFrame({"yes": chance, "no": 1 - chance})


class Undisclosed:
    """Counts its columns in the open, and matches their names in private."""

    n_features_in_ = 3

    def predict(self, rows):
        return points(rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(rows, columns=TABLE.columns))


WORDS = pd.Series(np.array(["", "low", "mid", "top"])[GRADES], name="band")
OTHERS = {
    "xgboost booster": xgboost_booster,
    "lightgbm booster": lightgbm_booster,
    "statsmodels": lambda: statistical(sm.OLS(POINTS, TABLE), 7.2),
    "statsmodels with a parameter": lambda: statistical(sm.NegativeBinomial(GRADES**3, TABLE), 12),
    "statsmodels formula": lambda: statistical(
        smf.logit("y ~ pay + debt + years", TABLE.assign(y=GOOD)), 0.6
    ),
    "statsmodels without its data": without_data,
    "multinomial": lambda: graded(smf.mnlogit("y ~ pay + debt + years", TABLE.assign(y=GRADES)), 2, 1),
    "multinomial of words": lambda: graded(sm.MNLogit(WORDS, TABLE), "top", 2),
    "ordered": lambda: graded(OrderedModel(GRADES, TABLE), 3, 2),
    "bound method": bound_method,
    "partial call": partial_call,
    "names in private": lambda: by_cutoff(Undisclosed(), points, 7.2),
    "function of scores": lambda: by_cutoff(points, points, 7.2),
    "function of labels": lambda: Case(label_of, "yes", lambda rows: label_of(rows) == "yes"),
    "function of chances": lambda: Case(chances, "yes", lambda rows: points(rows).to_numpy() > 7.2),
}


@pytest.mark.parametrize("kind", OTHERS)
def test_another_kind(kind):
    check(OTHERS[kind](), pickles="formula" not in kind and kind != "multinomial")


ONNX = {
    "logistic": (LogisticRegression, GOOD, 1),
    "ridge": (RidgeClassifier, GOOD, 1),
    "svc": (SVC, GOOD, 1),
    "svc for the first class": (SVC, GOOD, 0),
    "svc of grades": (SVC, GRADES, 3),
    "one class": (DETECTORS["svm"], None, 1),
}


@pytest.mark.parametrize("maps", [True, False], ids=["maps", "matrix"])
@pytest.mark.parametrize("kind", ONNX)
def test_an_onnx_session(kind, maps):
    make, labels, target = ONNX[kind]
    last = make()
    model = make_pipeline(make_column_transformer((StandardScaler(), list(TABLE))), last).fit(TABLE, labels)
    options = {} if maps or labels is None else {id(last): {"zipmap": False}}
    graph = skl2onnx.to_onnx(model, TABLE[:1].astype("float32"), options=options or None)
    session = zoo.session_of(graph.SerializeToString())

    def accepts(rows):
        return np.ravel(session.run(None, {name: rows[[name]].to_numpy("f") for name in rows})[0]) == target

    check(Case(session, target, accepts), pickles=False)
    table = TABLE[TABLE.columns[::-1]]
    explainer = fit(session, wf.AtLeast(0.6, of=target), table, method=Untrained(), immutable=[])
    if labels is not GRADES:  # There, a class can lead with less and trail with more.
        assert accepts(explainer.explain(table[:20]).counterfactuals).all()


@pytest.mark.parametrize("named", [False, True], ids=["by position", "with names"])
def test_a_torch_module(named):
    module = torch.nn.Linear(3, 1)
    module.load_state_dict({"weight": torch.tensor([[2, -1, 0.5]]), "bias": torch.tensor([-7.2])})
    if named:
        module.feature_names = list(TABLE)
    check(Case(module, 1, lambda rows: points(rows).to_numpy() > 7.2), named=named)
