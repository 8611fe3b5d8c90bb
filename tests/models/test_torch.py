import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import wayforward as wf
from wayforward.models.adapters.choice import adapt
from wayforward.models.calibration import calibrate
from wayforward.models.target_model import Calibration, TargetModel
from wayforward.tables.inference import infer_schema

ROWS = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (200, 2)), columns=["a", "b"])
LOGIT = (3 * ROWS["a"] - 2 * ROWS["b"] - 1).to_numpy()


def sigmoid(logit):
    return 1 / (1 + np.exp(-logit))


def linear(weights, biases):
    layer = nn.Linear(2, len(biases))
    layer.load_state_dict({"weight": torch.tensor(weights), "bias": torch.tensor(biases)})
    return layer


def one():
    return linear([[3, -2]], [-1])


def two():
    return linear([[0, 2], [3, 0]], [1, 0])


def three():
    return linear([[0, 0], [1, 0], [0, 1]], [0, 0, 0])


class Then(nn.Module):
    """A last step that is code, not a layer."""

    def __init__(self, layer, step):
        super().__init__()
        self.layer, self.step = layer, step

    def forward(self, rows):
        return self.step(self.layer(rows))


def judged(module, target=1, rows=ROWS):
    target_model = TargetModel(adapt(module, infer_schema(rows, wf.Rules())), target)
    return target_model, calibrate(target_model, rows.take, len(rows))


BINARY = {
    "one logit": one,
    "two logits": two,
    "float64": lambda: one().double(),
    "squeezed": lambda: Then(one(), torch.squeeze),
    "sigmoid": lambda: nn.Sequential(one(), nn.Sigmoid()),
    "sigmoid in code": lambda: Then(one(), lambda logit: logit.sigmoid()[:, 0]),
    "sigmoid in place": lambda: Then(one(), torch.sigmoid_),
    "log sigmoid": lambda: nn.Sequential(one(), nn.LogSigmoid()),
    "softmax": lambda: nn.Sequential(two(), nn.Softmax(1)),
    "log softmax": lambda: nn.Sequential(two(), nn.LogSoftmax(1)),
}


@pytest.mark.parametrize("build", BINARY.values(), ids=BINARY)
def test_every_form_of_one_classifier_reads_the_same(build):
    target_model, scores = judged(build())
    assert scores.score == pytest.approx(sigmoid(LOGIT), abs=1e-6)
    assert np.array_equal(scores.accepted, LOGIT > 0)
    assert (target_model.decoder.score_name, target_model.boundary) == ("P(1)", 0.5)
    assert target_model.score(ROWS.take, 1)[0].score == pytest.approx(scores.score[:1], abs=1e-6)


def test_a_logit_between_0_and_1_is_told_by_its_last_layer():
    _, scores = judged(Then(linear([[0.4, 0]], [0.5]), torch.squeeze))
    assert scores.score == pytest.approx(sigmoid(0.4 * ROWS["a"].to_numpy() + 0.5), abs=1e-6)


def test_the_reading_is_not_decided_again_from_other_rows():
    module = Then(one(), torch.detach)  # This hides its last layer.
    target_model, _ = judged(module)
    saved = Calibration.model_validate_json(target_model.calibration.model_dump_json())
    reloaded = TargetModel(adapt(module, infer_schema(ROWS, wf.Rules())), 1, saved)
    like_a_probability = pd.DataFrame({"a": [0.4], "b": [0.0]})
    assert reloaded.score(like_a_probability.take, 1)[0].score == pytest.approx([sigmoid(0.2)])
    assert reloaded.differentiable_margin() is None


def test_classes_count_from_0():
    _, scores = judged(three(), target=2)
    assert np.array_equal(scores.accepted, ROWS["b"] > ROWS["a"].clip(lower=0))
    with pytest.raises(wf.ModelError, match="no class 3"):
        judged(three(), target=3)
    with pytest.raises(wf.ModelError, match="which class the cutoff is for"):
        judged(three(), target=wf.AtLeast(0.5))


def test_a_single_output_with_a_bare_cutoff_is_a_plain_score():
    _, scores = judged(one(), wf.AtLeast(2))
    assert scores.score == pytest.approx(LOGIT, abs=1e-6)
    assert np.array_equal(scores.accepted, LOGIT >= 2)


def test_whole_numbers_are_labels():
    target_model, scores = judged(Then(two(), lambda logits: logits.argmax(dim=1)))
    assert np.array_equal(scores.accepted, LOGIT > 0)
    assert target_model.differentiable_margin() is None


def test_a_module_that_raises_on_a_row_costs_only_that_row():
    def refusing(logits):
        if (logits > LOGIT.max() - 1e-4).any():
            raise ValueError("too large")
        return logits

    with pytest.warns(Warning, match="too large on 1 of 200"):
        _, scores = judged(Then(one(), refusing))
    assert np.flatnonzero(np.isnan(scores.score)).tolist() == [LOGIT.argmax()]


def test_mistakes_are_named():
    with pytest.raises(wf.ModelError, match=r"not numbers: .b.\. Wrap the module in a function"):
        judged(one(), rows=ROWS.assign(b=["x", "y"] * 100))
    with pytest.raises(wf.ModelError, match="returned a tuple, not a tensor"):
        judged(Then(one(), lambda logit: (logit, logit)))
    with pytest.raises(wf.ModelError, match="cannot score the training table"):
        judged(nn.Linear(3, 1))


@pytest.mark.parametrize("dtype", ["bool", "Int64", "category"])
def test_flags_and_codes_count_as_numbers(dtype):
    flags = np.arange(200) % 2
    _, scores = judged(one(), rows=ROWS.assign(b=pd.Series(flags).astype(dtype)))
    assert scores.score == pytest.approx(sigmoid(3 * ROWS["a"].to_numpy() - 2 * flags - 1), abs=1e-6)


def test_the_module_is_left_as_found():
    module = nn.Sequential(nn.BatchNorm1d(2, eps=1e-12), nn.Dropout(), nn.Dropout().eval(), one())
    module[3].bias.requires_grad_(False)
    module[3].weight.grad = torch.ones(1, 2)
    target_model, scores = judged(module)
    target_model.differentiable_margin()(torch.ones(4, 2, requires_grad=True)).sum().backward()
    assert scores.score == pytest.approx(sigmoid(LOGIT), abs=1e-6)
    assert [part.training for part in module.modules()] == [True, True, True, False, True]
    assert [weights.requires_grad for weights in module.parameters()] == [True, True, True, False]
    assert (module[0].weight.grad, module[3].weight.grad.tolist()) == (None, [[1, 1]])
    assert module[0].num_batches_tracked == 0


@pytest.mark.parametrize("target", [0, 1, wf.AtLeast(0.7, of=1), wf.AtMost(0.2, of=0)], ids=str)
@pytest.mark.parametrize("build", [*BINARY.values(), three], ids=[*BINARY, "three"])
def test_the_differentiable_margin_is_the_one_that_is_reported(build, target):
    target_model, scores = judged(build(), target)
    margin = target_model.differentiable_margin()(torch.tensor(ROWS.to_numpy(np.float32), requires_grad=True))
    assert margin.dtype == torch.float32
    assert margin.detach().numpy() == pytest.approx(scores.margin, abs=1e-4)


@pytest.mark.parametrize(("target", "sign", "cut"), [(1, 1, 0), (0, -1, 0), (wf.AtMost(-2), -1, -2)])
def test_the_slope_survives_far_from_the_boundary(target, sign, cut):
    target_model, _ = judged(one(), target)
    rows = torch.tensor([[0.0, 0.0], [-30.0, 30.0]], requires_grad=True)
    (target_model.differentiable_margin()(rows) * torch.tensor([1, 2])).sum().backward()
    scale = np.median(np.abs(LOGIT - cut)[sign * (LOGIT - cut) < 0])
    assert rows.grad.numpy() == pytest.approx(sign * np.array([[3, -2], [6, -4]]) / scale, rel=1e-4)


def test_other_models_have_no_gradient_and_do_not_load_torch():
    script = """
import sys, pandas as pd, wayforward as wf
from wayforward.models.adapters.choice import adapt
from wayforward.models.target_model import TargetModel
from wayforward.tables.inference import infer_schema
schema = infer_schema(pd.DataFrame({"a": range(50)}), wf.Rules())
print(TargetModel(adapt(lambda rows: rows["a"], schema), 1).differentiable_margin(), "torch" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "None False\n"
