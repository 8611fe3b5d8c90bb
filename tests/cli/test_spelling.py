"""Fitting from text asks the model about the levels that it was trained on."""

import io
import pickle
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import wayforward as wf
from wayforward.cli.vocabulary import model_scores, model_vocabulary
from wayforward.files.opening import read_source
from wayforward.files.training import training_table

pytestmark = [
    pytest.mark.usefixtures("folder"),
    pytest.mark.filterwarnings("ignore::wayforward.WayforwardWarning"),
]

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "years": RNG.integers(0, 6, 240),
        "job": RNG.choice([" Sales", " sales", " Farming", " ?"], 240),
        "land": RNG.choice([" Peru", " Laos"], 240),
    }
)
Y = (
    X["years"] + X["job"].map({" Sales": 4, " sales": 2, " Farming": 0, " ?": -3}) + (X["land"] == " Peru")
    > 4
)
TEXT = ["job", "land"]
CATEGORIES = X.astype(dict.fromkeys(TEXT, "category"))


def read(model, text, target=None, **rules):
    Path("data.csv").write_text(text)
    source = read_source(Path("data.csv"), expected=model_vocabulary(model))
    target = wf.AtLeast(1) if target is None else target
    return training_table(source, wf.Rules(**rules), partial(model_scores, model, target, wf.Rules(**rules)))


def encoding(*before, **options):
    encode = make_pipeline(*before, OneHotEncoder(**options))
    return make_pipeline(
        make_column_transformer((encode, TEXT), remainder="passthrough"), LogisticRegression()
    )


class Wrapper:
    def __init__(self, inner):
        self.parts = {"inner": [inner]}
        self.classes_ = inner.classes_

    def predict_proba(self, rows):
        return self.parts["inner"][0].predict_proba(rows.astype(dict.fromkeys(TEXT, "category")))


def lightgbm():
    return pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=20, verbose=-1).fit(CATEGORIES, Y)


def xgboost():
    model = pytest.importorskip("xgboost").XGBClassifier(n_estimators=10, enable_categorical=True)
    return model.fit(CATEGORIES, Y)


def catboost():
    options = {"cat_features": TEXT, "one_hot_max_size": 5, "verbose": 0, "allow_writing_files": False}
    return pytest.importorskip("catboost").CatBoostClassifier(40, thread_count=1, **options).fit(X, Y)


REMEMBERING = {
    "calibrated": lambda: CalibratedClassifierCV(encoding(), cv=2).fit(X, Y),
    "search": lambda: GridSearchCV(encoding(), {"logisticregression__C": [1]}, cv=2).fit(X, Y),
    "lightgbm": lightgbm,
    "xgboost": xgboost,
    "wrapped lightgbm": lambda: Wrapper(lightgbm()),
    "a method": lambda: Wrapper(xgboost()).predict_proba,
}


@pytest.mark.parametrize("name", REMEMBERING)
def test_a_trimmed_file_gets_the_levels_that_the_model_remembers(name):
    table = read(REMEMBERING[name](), X.to_csv(index=False).replace(", ", ",").replace("Peru", "PERU"), 1)
    pd.testing.assert_frame_equal(table, X)


@pytest.mark.parametrize("strict", [False, True])
def test_a_model_that_hides_its_levels_is_asked(strict):
    inner = encoding(handle_unknown="error" if strict else "ignore").fit(X, Y)
    typed = X.to_csv(index=False).replace(" Laos", "LAOS ", 3)
    pd.testing.assert_frame_equal(read(lambda rows: inner.predict_proba(rows)[:, 1], typed), X)


@pytest.mark.parametrize("strict", [False, True])
def test_a_model_of_tidy_levels_gets_them_from_an_untidy_file(strict):
    tidy = X.assign(job=X["job"].str.strip().str.title().replace("?", np.nan), land=X["land"].str.strip())
    inner = encoding(handle_unknown="error" if strict else "ignore").fit(tidy, Y)
    pd.testing.assert_frame_equal(
        read(lambda rows: inner.predict_proba(rows)[:, 1], X.to_csv(index=False)), tidy
    )


def test_a_step_before_the_encoder_gets_what_it_was_trained_on():
    model = encoding(SimpleImputer(missing_values=" ?", strategy="most_frequent")).fit(X, Y)
    pd.testing.assert_frame_equal(read(model, X.to_csv(index=False), 1), X)


@pytest.mark.parametrize(
    ("texts", "model", "rules", "cells"),
    [
        (["Vet", "Vet", "vet"], lambda a: a == "vet", {}, ["vet", "vet", "vet"]),
        (["Vet", "Vet", "vet"], lambda a: a == "vet", {"categorical": ["a"]}, ["Vet", "Vet", "vet"]),
        (["Vet ", "Vet", "vet"], lambda a: a.str.strip().str.lower() == "vet", {}, ["Vet", "Vet", "Vet"]),
        ([" Vet", " cook"], lambda a: a == " Vet", {}, [" Vet", " cook"]),
        (["?", "vet"], lambda a: a == "?", {}, ["?", "vet"]),
        (["?", "vet"], lambda a: a.isna(), {}, [None, "vet"]),
        (["?", "vet"], lambda a: a.isna(), {"special": {"a": ["?"]}}, ["?", "vet"]),
        (["None", "none", "vet"], lambda a: a.isna(), {"categorical": ["a"]}, [None, "none", "vet"]),
        (["NA", "EU"], lambda a: a.isna() + 2 * (a == "NA"), {}, ["NA", "EU"]),
        (["007", "010"], lambda a: a == 7, {}, [7, 10]),
        (["007", "010"], lambda a: a == "007", {}, ["007", "010"]),
    ],
)
def test_the_models_scores_settle_a_reading(texts, model, rules, cells):
    text = "a,b\n" + "".join(f"{text},0\n" for text in texts)
    table = read(lambda rows: model(rows["a"]).to_numpy(float), text, **rules)
    assert [None if pd.isna(cell) else cell for cell in table["a"]] == cells


def test_a_clean_file_and_an_unused_id_cost_few_calls():
    calls = []

    def model(rows):
        calls.append(len(rows))
        return rows["n"].to_numpy(float)

    read(model, "job,n\nvet,1\ncook,2\n")
    assert not calls
    table = read(model, "n,who,code\n" + "".join(f"{at}, p{at},0{at}\n" for at in range(700)))
    assert table.iloc[5].tolist() == [5, "p5", "05"] and len(calls) < 100


def test_free_text_whose_spelling_could_not_be_restored_is_refused():
    text = "n,street\n" + "".join(f"{at}, road {at}\n" for at in range(30))
    with pytest.raises(wf.DataError, match=r"needs ' road \d+' in 'street' as typed.*Parquet"):
        read(lambda rows: (rows["street"] == " road 3").to_numpy(float), text)


def test_the_commands_give_the_models_own_verdicts(run):
    Path("model.pkl").write_bytes(pickle.dumps(model := catboost()))
    Path("data.csv").write_text(text := X.to_csv(index=False))
    Path("rules.toml").write_text('immutable = ["job", "land"]')
    flags = "--model model.pkl --allow-pickle"
    ran = run(f"fit data.csv {flags} --target True --rules rules.toml --out new.wf")
    assert ran.status == 0 and " is read as " not in ran.err, ran.err
    assert run(f"explain new.wf data.csv {flags} --effort fast --out plans.csv").status == 0
    expected = model.predict_proba(pd.read_csv(io.StringIO(text)))[:, 1]
    np.testing.assert_allclose(pd.read_csv("plans.csv")["score_before"], expected)
