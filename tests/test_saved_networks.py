"""What the networks in a released file compute. Its plans alone would survive weights in the wrong places."""

import json

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from tests.test_saved_formats import FOLDER, model
from wayforward.pipeline.explain import begin
from wayforward.tables.table import Table
from wayforward.world.keys import combine, hash_rows

RECORDED = FOLDER / "1-ciar-networks.json"
EACH = np.arange(24)
ROWS = pd.DataFrame(
    {
        "age": 20 + EACH * 7 % 40,
        "debt": 15 + EACH * 31 % 85,
        "score": 30 + EACH * 5 % 17,
        "grade": np.array(["C", "B"])[EACH % 2],
        "job": np.array(["none", "casual"])[EACH // 2 % 2],
    }
).eval("burden = debt / age")


def outputs(explainer):
    """The policy's first action in eight draws for each row, and the forecast's heights for three rows."""
    fitted, forecast = explainer._fitted, explainer.method_._forecast
    search, _ = begin(fitted.world, fitted.target_model, Table(fitted.world.schema, ROWS), seed=0)
    search.keys = combine(hash_rows(search.row_bounds.origin), 0)  # The seeds of that release.
    plans = explainer.method_.propose(search, EACH.repeat(8), np.tile(np.arange(8), len(EACH)))
    inputs = forecast.value_grid.inputs(fitted.world, search.row_bounds.origin[:3], search.before.margin[:3])
    return {
        "features": plans.levers[:, 0].tolist(),
        "values": np.nan_to_num(plans.values[:, 0]).tolist(),
        "heights": forecast.network(inputs).ravel().round(6).tolist(),
    }


def as_recorded(explainer):
    found, recorded = outputs(explainer), json.loads(RECORDED.read_text())
    return all(found[key] == pytest.approx(recorded[key], abs=1e-5) for key in recorded)


def test_format_1_computes_what_its_release_did():
    assert as_recorded(wf.load(FOLDER / "1-ciar.wf", model))


def test_the_record_would_notice_any_layer_out_of_order():
    explainer, rng = wf.load(FOLDER / "1-ciar.wf", model), np.random.default_rng(0)
    layers = [*explainer.method_._policy.weights.values(), *explainer.method_._forecast.network.weights]
    for weights in (one for one in layers if one.ndim == 2 and len(np.unique(one)) > 1):
        kept = weights.copy()
        weights[:] = rng.permutation(kept.ravel()).reshape(kept.shape)
        assert not as_recorded(explainer)
        weights[:] = kept
