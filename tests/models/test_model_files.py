"""Each format of model file, told by its contents."""

import pickle
import shlex
import sys
import zipfile

import catboost
import joblib
import numpy as np
import pytest
import skops.io
import xgboost
from sklearn.linear_model import LogisticRegression

import wayforward as wf
from tests.models import zoo
from tests.models.zoo import GOOD, PLAIN, ROWS, TABLE, case, fit
from tests.support.methods import Untrained
from wayforward.models.files import load_model


def natively(name, **options):
    def save(model, folder):
        getattr(model, "booster_", model).save_model(str(folder / name), **options)
        return (folder / name).read_bytes()

    return save


def compressed(model, folder):
    joblib.dump(model, folder / "model", compress=3)
    return (folder / "model").read_bytes()


FILES = {
    "xgboost json": ("xgboost native", natively("model.json")),
    "xgboost ubj": ("xgboost", natively("model.ubj")),
    "xgboost regressor": ("xgboost regressor", natively("model.json")),
    "lightgbm": ("lightgbm native grades", natively("model.txt")),
    "lightgbm windows": ("lightgbm native", lambda m, _: m.model_to_string().replace("\n", "\r\n").encode()),
    "catboost": ("catboost", natively("model.cbm")),
    "catboost json": (
        "catboost regressor",
        natively("model.json", format="json", pool=catboost.Pool(TABLE, GOOD, cat_features=["home"])),
    ),
    "onnx": ("onnx maps", lambda *_: zoo.onnx_bytes(zoo.pipeline(zoo.forest()))),
    "pickle": ("forest", lambda model, _: pickle.dumps(model)),
    "joblib": ("lightgbm", compressed),
}


def written(form, folder, name="model.bin"):
    kind, save = FILES[form]
    (folder / name).write_bytes(save(case(kind).model, folder))
    return folder / name


def check(model, given):
    result = fit(model, given.target, PLAIN, immutable=["age"]).explain(PLAIN.loc[ROWS.index[:4]])
    assert result.found.all()
    assert given.accepts(result.counterfactuals.astype(TABLE.dtypes)).all()


@pytest.mark.parametrize("form", FILES)
def test_a_file_gives_plans_that_the_original_accepts(form, tmp_path):
    model = load_model(str(written(form, tmp_path)), allow_pickle=form in ("pickle", "joblib"))
    check(model, case(FILES[form][0]))


@pytest.mark.parametrize("form", ["xgboost json", "xgboost ubj", "lightgbm", "catboost", "onnx", "pickle"])
def test_a_file_that_is_cut_short(form, tmp_path):
    path = written(form, tmp_path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(wf.ModelError, match=f"(?i)Cannot open .*model.bin as an? {form.split()[0]}"):
        load_model(str(path), allow_pickle=True)


@pytest.mark.parametrize("name", ["model.onnx", "model.skops", "model.json"])
def test_a_pickle_needs_leave_whatever_it_is_called(name, tmp_path):
    with pytest.raises(wf.ModelError, match="add --allow-pickle"):
        load_model(str(written("pickle", tmp_path, name)), allow_pickle=False)


@pytest.mark.parametrize("kind", ["forest", "lightgbm"])
def test_skops_lists_the_flags_that_open_the_file(kind, tmp_path):
    skops.io.dump(case(kind).model, path := tmp_path / "model.bin")
    with pytest.raises(wf.ModelError, match="does not trust") as refusal:
        load_model(str(path), allow_pickle=True)
    words = shlex.split(str(refusal.value).partition("add: ")[2])
    assert (set(words[::2]), words[1::2]) == ({"--trust"}, skops.io.get_untrusted_types(file=path))
    check(load_model(str(path), allow_pickle=False, trust=words[1::2]), case(kind))


def test_skops_opens_trusted_types_unasked(tmp_path):
    model = LogisticRegression().fit(TABLE[["debts"]], GOOD)
    skops.io.dump(model, path := tmp_path / "model.skops")
    assert load_model(str(path), allow_pickle=False).coef_ == model.coef_


def test_an_xgboost_wrapper_still_stops_at_its_best_iteration(tmp_path):
    model = xgboost.XGBClassifier(enable_categorical=True, early_stopping_rounds=3, n_jobs=1)
    model.fit(TABLE, GOOD, eval_set=[(TABLE, 1 - GOOD)], verbose=False).save_model(tmp_path / "model.json")
    loaded = load_model(str(tmp_path / "model.json"), allow_pickle=False)
    assert model.best_iteration == 0
    np.testing.assert_array_equal(loaded.predict_proba(TABLE), model.predict_proba(TABLE))


def test_a_catboost_file_keeps_its_threshold_and_its_link(tmp_path):
    strict = zoo.cat()
    strict.set_probability_threshold(0.1)
    counts = zoo.cat(catboost.CatBoostRegressor, zoo.GRADES, loss_function="Poisson")
    for model, options in ((strict, {"prediction_type": "Class"}), (counts, {})):
        model.save_model(path := str(tmp_path / "model.cbm"))
        loaded = load_model(path, allow_pickle=False)
        np.testing.assert_array_equal(loaded.predict(TABLE, **options), model.predict(TABLE))


@pytest.mark.parametrize(
    ("form", "library", "module"),
    [
        ("onnx", "onnxruntime", "adapters.onnx_models"),
        ("xgboost json", "xgboost", "adapters.xgboost_models"),
        ("lightgbm", "lightgbm", "adapters.lightgbm_models"),
        ("catboost", "catboost", "adapters.catboost_models"),
        (None, "skops", None),
    ],
)
def test_a_missing_library_names_its_install_command(form, library, module, tmp_path, monkeypatch):
    path = written(form, tmp_path) if form else tmp_path / "model.skops"
    path.touch()
    if module:
        monkeypatch.delitem(sys.modules, f"wayforward.models.{module}", raising=False)
        monkeypatch.delattr(f"wayforward.models.{module}", raising=False)
    for name in (library, f"{library}.io"):
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(wf.ModelError, match=f"Run: pip install {library}$"):
        load_model(str(path), allow_pickle=False)


def test_a_pytorch_file_is_named_as_such(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.pt", "w") as archive:
        archive.writestr("model/data.pkl", b"")
    with pytest.raises(wf.ModelError, match=r"is a PyTorch file.*module:attribute"):
        load_model(str(tmp_path / "model.pt"), allow_pickle=True)


def test_so_does_a_ranker(tmp_path):
    groups = np.arange(len(TABLE)) // 20
    model = xgboost.XGBRanker(enable_categorical=True, early_stopping_rounds=3, n_jobs=1)
    model.fit(TABLE, GOOD, qid=groups, eval_set=[(TABLE, 1 - GOOD)], eval_qid=[groups], verbose=False)
    model.save_model(tmp_path / "model.ubj")
    loaded = load_model(str(tmp_path / "model.ubj"), allow_pickle=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    np.testing.assert_array_equal(loaded.predict(TABLE), model.predict(TABLE))


@pytest.mark.parametrize("native", [False, True], ids=["wrapper", "booster"])
@pytest.mark.parametrize(("code", "special"), [(-9999, {}), (77, {"debts": [77]})])
@pytest.mark.parametrize("is_missing", [False, True])
def test_an_xgboost_file_must_say_how_it_reads_a_code(native, code, special, is_missing, tmp_path):
    table = TABLE.assign(debts=TABLE["debts"].mask(((code < 0) == GOOD) & (TABLE.index % 2 == 0), code))
    model, path = zoo.xgb(table=table, missing=code if is_missing else np.nan), tmp_path / "model.json"

    def scores_of_its_file():
        (model.get_booster() if native else model).save_model(path)
        explainer = fit(
            load_model(str(path), allow_pickle=False), 1, table, method=Untrained(), special=special
        )
        return explainer.explain(table, effort="fast").summary["score_before"].tolist()

    with pytest.raises(wf.ModelError, match=rf"'debts' has the code {code}.*set_attr\(missing=\"{code}\"\)"):
        scores_of_its_file()
    model.get_booster().set_attr(missing=str(model.missing))
    assert scores_of_its_file() == pytest.approx(model.predict_proba(table)[:, 1])
