"""A user's module is called on its own device and in its own dtype, and stays there."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import wayforward as wf
from tests.support.methods import METHODS

ROWS = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (200, 2)), columns=["a", "b"])
GPU = pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no GPU."))


@pytest.mark.parametrize("device", ["cpu", GPU])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_plans_hold_on_the_device_and_the_module_is_left_as_found(method, dtype, device):
    layer = nn.Linear(2, 1)
    layer.load_state_dict({"weight": torch.tensor([[3.0, -2.0]]), "bias": torch.tensor([-1.0])})
    module = nn.Sequential(nn.Dropout(0.5), layer).to(device, dtype).train()
    explainer = wf.Explainer(module, target=1, rules=wf.Rules(immutable=[]), method=method, verbose=False)
    result = explainer.fit(ROWS).explain(ROWS[:30])

    assert module.training
    assert (layer.weight.device.type, layer.weight.dtype, layer.weight.grad) == (device, dtype, None)
    assert set(result.summary["status"]) == {"accepted", "found"}
    assert (layer(torch.tensor(result.counterfactuals.to_numpy()).to(device, dtype)) > 0).all()
