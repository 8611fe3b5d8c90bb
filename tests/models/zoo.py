"""One mixed table with gaps, and a small model of it from each library."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import catboost
import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import skl2onnx
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import wayforward as wf
from tests.support import building


def _table():
    rng, n_rows = np.random.default_rng(0), 240
    table = pd.DataFrame(
        {
            "net income": rng.integers(0, 21, n_rows).astype(float),
            # Not in alphabetical order, so that codes made afresh would be wrong.
            "home": pd.Categorical(rng.choice(["rent", "own", "free"], n_rows), ["rent", "own", "free"]),
            "debts": rng.integers(0, 5, n_rows),
            "age": np.where(rng.random(n_rows) < 0.2, np.nan, 20 + 40 * rng.random(n_rows)),
        }
    )
    return table, (table["net income"] + 8 * (table["home"] == "own") - table["debts"]).to_numpy()


TABLE, POINTS = _table()
GOOD = (POINTS > 11).astype(int)
WORDS = np.where(GOOD, "approve", "deny")
GRADES = np.digitize(POINTS, [6, 14])
NUMBERS = ["net income", "debts", "age"]
ROWS = TABLE[POINTS < 6].head(12)
PLAIN = TABLE.astype({"home": object})
"""As a CSV file gives it."""


@dataclass(frozen=True)
class Case:
    model: Any
    target: Any
    accepts: Any
    """The library's own verdict on a frame in the training table's form."""
    score: Any = None


def fit(model, target, table, **options):
    """Here an integer target is a class label."""
    return building.fit(model, np.int64(target) if type(target) is int else target, table, **options)


def pipeline(last, labels=WORDS):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    encode = make_column_transformer((numbers, NUMBERS), (OneHotEncoder(sparse_output=False), ["home"]))
    return make_pipeline(encode, last).fit(TABLE, labels)


def classifier(model, label):
    def score(rows):
        return model.predict_proba(rows)[:, list(model.classes_).index(label)]

    known = score if hasattr(model, "predict_proba") else None
    return Case(model, label, lambda rows: np.ravel(model.predict(rows)) == label, known)


def scorer(model, predict, cutoff=12, of=None):
    return Case(model, wf.AtLeast(cutoff, of=of), lambda rows: predict(rows) >= cutoff, predict)


def regressor(model):
    return scorer(model, model.predict)


def xgb(kind=xgboost.XGBClassifier, labels=GOOD, table=TABLE, **options):
    options = {"n_estimators": 8, "max_depth": 3, "learning_rate": 0.6, "n_jobs": 1, **options}
    return kind(enable_categorical=True, **options).fit(table, labels)


def matrix(rows, labels=None):
    return xgboost.DMatrix(rows, labels, enable_categorical=True, nthread=1)


def xgb_native(objective, labels, target, accepts, **options):
    booster = xgboost.train({"objective": objective, "nthread": 1, **options}, matrix(TABLE, labels), 8)
    return Case(booster, target, lambda rows: accepts(booster.predict(matrix(rows))))


_LGB = {"verbose": -1, "n_jobs": 1, "learning_rate": 0.5, "min_data_per_group": 5, "cat_smooth": 1}


def lgb(kind=lightgbm.LGBMClassifier, labels=WORDS, table=TABLE, **options):
    return kind(n_estimators=8, **_LGB, **options).fit(table, labels)


def lgb_native(objective, labels, target, accepts, **options):
    booster = lightgbm.train({"objective": objective, **_LGB, **options}, lightgbm.Dataset(TABLE, labels), 8)
    return Case(booster, target, lambda rows: accepts(booster.predict(rows)))


def logistic_loss(labels, margins):
    chance = 1 / (1 + np.exp(-margins))
    return chance - labels, chance * (1 - chance)


def lgb_own_objective():
    model = lgb(labels=GOOD, objective=logistic_loss)
    return Case(model, 1, lambda rows: model.predict(rows, raw_score=True) > 0)


CAT = {
    "iterations": 12,
    "depth": 3,
    "learning_rate": 0.5,
    "one_hot_max_size": 4,
    "thread_count": 1,
    "verbose": 0,
    "allow_writing_files": False,
}


def cat(kind=catboost.CatBoostClassifier, labels=WORDS, table=TABLE, levels=("home",), **options):
    return kind(**CAT, **options).fit(table, labels, cat_features=list(levels))


def cat_general():
    model = catboost.CatBoost({**CAT, "loss_function": "Logloss"}).fit(TABLE, WORDS, cat_features=["home"])
    return Case(model, "approve", lambda rows: model.predict(rows, prediction_type="Class") == "approve")


def onnx_bytes(model, **options):
    example = PLAIN.head(1).astype(dict.fromkeys(NUMBERS, "float32"))
    return skl2onnx.to_onnx(model, example, options=options or None).SerializeToString()


def session_of(contents):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(contents, options)


def run_onnx(session, rows):
    feed = {name.replace(" ", "_"): rows[[name]].to_numpy(np.float32) for name in NUMBERS}
    return np.ravel(session.run(None, feed | {"home": rows[["home"]].to_numpy(object)})[0])


def onnx(last, labels, label, **options):
    session = session_of(onnx_bytes(pipeline(last, labels), **options))
    return Case(session, label, lambda rows: run_onnx(session, rows) == label)


def onnx_regressor():
    session = session_of(onnx_bytes(pipeline(LinearRegression(), POINTS)))
    return scorer(session, lambda rows: run_onnx(session, rows))


def function(wrap, label):
    model = pipeline(LogisticRegression())
    return Case(lambda rows: wrap(model.predict_proba(rows)), label, classifier(model, "approve").accepts)


class Only:
    def __init__(self, model, *names):
        self.__dict__ = {name: getattr(model, name) for name in names}


def only(*names):
    model = pipeline(RidgeClassifier())
    return Case(Only(model, *names), "approve", classifier(model, "approve").accepts)


def forest():
    return RandomForestClassifier(5, max_depth=5, random_state=0)


def is_second(chances):
    return chances > 0.5


def is_third(scores):
    return scores.argmax(axis=1) == 2


MAKERS = {
    "forest": lambda: classifier(pipeline(forest()), "approve"),
    "histogram": lambda: classifier(
        HistGradientBoostingClassifier(max_iter=6, learning_rate=0.5).fit(TABLE, 1 - GOOD), 0
    ),
    "calibrated": lambda: classifier(pipeline(CalibratedClassifierCV(RidgeClassifier(), cv=2)), "approve"),
    "calibrated lightgbm": lambda: classifier(
        CalibratedClassifierCV(lgb(), cv=2).fit(TABLE, WORDS), "approve"
    ),
    "tuned": lambda: classifier(
        pipeline(TunedThresholdClassifierCV(LogisticRegression(C=0.01), cv=2, thresholds=9), GOOD), 1
    ),
    "tuned on decisions": lambda: classifier(
        pipeline(TunedThresholdClassifierCV(RidgeClassifier(), cv=2, thresholds=8), 2 * GOOD - 1), 1
    ),
    "svc": lambda: classifier(pipeline(SVC(), GOOD == 1), True),
    "svc by pairs": lambda: classifier(pipeline(SVC(decision_function_shape="ovo"), GRADES), 2),
    "only decision_function": lambda: only("classes_", "decision_function"),
    "only predict": lambda: only("predict"),
    "regressor": lambda: regressor(pipeline(LinearRegression(), POINTS)),
    "xgboost": lambda: classifier(xgb(), 1),
    "xgboost grades": lambda: classifier(xgb(labels=GRADES), 2),
    "xgboost regressor": lambda: regressor(xgb(xgboost.XGBRegressor, POINTS)),
    "xgboost logitraw": lambda: Case(
        m := xgb(objective="binary:logitraw"), 1, lambda rows: m.predict(rows) == 1
    ),
    "xgboost native": lambda: xgb_native("binary:logistic", GOOD, 1, is_second),
    "xgboost native logitraw": lambda: xgb_native("binary:logitraw", GOOD, 1, lambda margins: margins > 0),
    "xgboost native hinge": lambda: xgb_native("binary:hinge", GOOD, 1, is_second),
    "xgboost native softprob": lambda: xgb_native("multi:softprob", GRADES, 2, is_third, num_class=3),
    "xgboost native softmax": lambda: xgb_native("multi:softmax", GRADES, 2, lambda y: y == 2, num_class=3),
    "xgboost native score": lambda: xgb_native("reg:squarederror", POINTS, wf.AtLeast(12), lambda y: y >= 12),
    "lightgbm": lambda: classifier(lgb(), "approve"),
    "lightgbm regressor": lambda: regressor(lgb(lightgbm.LGBMRegressor, POINTS)),
    "lightgbm own objective": lgb_own_objective,
    "lightgbm native": lambda: lgb_native("binary", 1 - GOOD, 0, lambda chances: chances <= 0.5),
    "lightgbm native grades": lambda: lgb_native("multiclass", GRADES, 2, is_third, num_class=3),
    "lightgbm native score": lambda: lgb_native("regression", POINTS, wf.AtLeast(12), lambda y: y >= 12),
    "catboost": lambda: classifier(cat(), "approve"),
    "catboost grades": lambda: classifier(cat(labels=GRADES), 2),
    "catboost regressor": lambda: regressor(cat(catboost.CatBoostRegressor, POINTS)),
    "catboost general": cat_general,
    "onnx maps": lambda: onnx(forest(), WORDS, "approve"),
    "onnx matrix": lambda: onnx(LogisticRegression(), WORDS, "approve", zipmap=False),
    "onnx grades": lambda: onnx(LogisticRegression(), 10 * GRADES + 10, 30, zipmap=False),
    "onnx regressor": onnx_regressor,
    "function of chances": lambda: function(lambda chances: chances, 0),
    "function of a frame": lambda: function(lambda p: pd.DataFrame(p[:, ::-1], columns=["no", "yes"]), "yes"),
}


@cache
def case(name):
    return MAKERS[name]()
