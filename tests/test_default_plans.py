"""With only a model and a target, no plan on Adult or German credit is absurd."""

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.support.methods import Untrained
from wayforward.datasets.files import fetch

TRAITS = {
    "adult": ["sex", "race", "native_country", "marital_status", "relationship"],
    "german": ["personal_status_sex", "foreign_worker"],
}


def read(dataset, name, source):
    """A raw file keeps its codes, its spaces and its question marks."""
    table = dataset(name, **({"drop_missing": False} if source == "gaps" else {})).X
    if source == "raw":
        names = [*table.columns, "label"]
        table = pd.read_csv(fetch(f"{name}.data"), sep="," if name == "adult" else " ", names=names)
    return table.drop(columns="label", errors="ignore").head(3000)


def tempting(table):
    """A linear score that gains most from what must not happen."""
    columns = pd.get_dummies(table).astype(float)
    weights = pd.Series(np.random.default_rng(0).normal(size=columns.shape[1]), columns.columns)
    weights /= columns.std().clip(lower=0.5)
    weights[weights.index.str.contains(r"^(?:sex|race|native|personal|foreign|education)")] *= 3
    weights[weights.index.str.contains(r"^(?:workclass|occupation)")] -= 5
    weights[weights.index.str.endswith("?")] = 5
    weights["age"] = -1
    return lambda rows: (
        pd.get_dummies(rows).reindex(columns=weights.index, fill_value=0).astype(float) @ weights
    )


def part(table, name):
    return table.filter(regex=rf"^{name}(_(?!num$)|$)")


@pytest.mark.parametrize("dummies", [None, "all", "drop_first"])
@pytest.mark.parametrize(
    ("name", "source"),
    [("adult", "loader"), ("adult", "gaps"), ("adult", "raw"), ("german", "loader"), ("german", "raw")],
)
def test_no_plan_is_absurd(dataset, name, source, dummies):
    plain = read(dataset, name, source)
    categories = list(plain.select_dtypes(exclude="number"))
    table = pd.get_dummies(plain, drop_first=dummies == "drop_first") if dummies else plain
    model = tempting(table)
    target = wf.AtLeast(float(model(table).quantile(0.6)))
    explainer = wf.Explainer(model, target=target, method=Untrained(), verbose=False).fit(table)
    after = explainer.explain(table.head(80)).counterfactuals
    before = table.loc[after.index]
    assert len(after) >= 8
    for trait in TRAITS[name] + ["education", "education_num"] * (name == "adult"):
        assert part(before, trait).shape[1]
        pd.testing.assert_frame_equal(part(after, trait), part(before, trait))
    assert (after["age"] >= before["age"]).all()
    for category in categories:
        old, new = part(before, category), part(after, category)
        moved = new[(new.astype(str) != old.astype(str)).any(axis=1) & old.notna().all(axis=1)]
        if dummies:
            assert moved.sum(axis=1).isin([1] if dummies == "all" else [0, 1]).all()
            assert not moved.filter(like="?").any(axis=None)
        else:
            assert moved[category].isin(set(plain[category].dropna()) - {" ?"}).all()
