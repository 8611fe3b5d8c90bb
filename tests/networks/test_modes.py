"""Training neither depends on the caller's PyTorch modes nor changes them for the caller's own code."""

from contextlib import contextmanager
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
import torch

import wayforward as wf
from tests.support.building import assert_same_results, fit
from wayforward.methods.baselines.fastar import FastAR
from wayforward.methods.baselines.plain_cf import PlainCFK
from wayforward.methods.baselines.vae import EBVAE

_RNG = np.random.default_rng(0)
NUMBERS = pd.DataFrame(_RNG.uniform(0, 10, (150, 2)).round(1), columns=["a", "b"])
TABLE = NUMBERS.assign(job=_RNG.choice(["clerk", "nurse", "pilot"], 150))
METHODS = {
    "ciar": wf.CIAR(max_updates=2, hidden=8),
    "relations": wf.LearnedRelations(updates=10, hidden=8),
    "relations as printed": wf.LearnedRelations.paper(updates=10, hidden=8),
    "fastar": FastAR(training_steps=512, environments=16),
    "plain-cf-k": PlainCFK(steps=10),
    "eb-vae": EBVAE(updates=10, tuning_updates=5, batch_size=16, same_way=[("a", "b")]),
}


@contextmanager
def default_dtype(dtype):
    torch.set_default_dtype(dtype)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


@contextmanager
def all_at_once(dtype=torch.float64):
    """The device "meta" stands in for a GPU."""
    with torch.inference_mode(), torch.device("meta"), torch.autocast("cpu"), default_dtype(dtype):
        yield


def modes():
    new = torch.empty(0)
    return (
        new.is_inference(),
        new.device,
        new.dtype,
        torch.is_grad_enabled(),
        torch.is_autocast_enabled("cpu"),
    )


def score(frame):
    return frame["a"] + frame["b"] / 2 + 2 * (frame["job"] == "pilot")


def explained(name):
    return fit(score, 9, TABLE, method=METHODS[name]).explain(TABLE[:12], effort="fast")


usual = cache(explained)


@pytest.mark.parametrize(
    "mode",
    [torch.no_grad, all_at_once, partial(all_at_once, torch.bfloat16)],
    ids=["no_grad", "wide", "narrow"],
)
@pytest.mark.parametrize("name", METHODS)
def test_plans_are_the_same_in_any_mode(name, mode):
    with mode():
        before = modes()
        result = explained(name)
        assert modes() == before
    assert_same_results(result, usual(name))


@pytest.mark.parametrize("name", ["ciar", "plain-cf-k"])
def test_the_model_and_equations_run_in_the_callers_modes(name):
    seen = set()

    def model(frame):
        seen.add(modes())
        return score(frame)

    def equation(parents):
        seen.add(modes())
        return parents["a"] / 2

    with all_at_once():
        fit(
            model,
            9,
            TABLE,
            graph=wf.CausalModel([("a", "b")], equations={"b": equation}),
            method=METHODS[name],
        )
        assert seen == {modes()}


@pytest.mark.parametrize("name", ["relations", "plain-cf-k"])
def test_a_module_that_needs_autocast_gives_its_gradients(name):
    class Mixed(torch.nn.Module):
        def forward(self, rows):
            return rows.float() @ torch.tensor([[1.0], [0.5]], dtype=torch.bfloat16)

    with torch.inference_mode(), torch.autocast("cpu"):
        explainer = fit(Mixed(), 9, NUMBERS, method=METHODS[name])
        ends = explainer.explain(NUMBERS[:12]).counterfactuals
        assert explainer._fitted.target_model.differentiable_margin() is not None
        assert len(ends) and (Mixed()(torch.tensor(ends.to_numpy())) >= 9).all()
