from itertools import pairwise

import numpy as np
import pytest
import torch

from wayforward.networks.dense import Dense


def random_layers(widths):
    rng = np.random.default_rng(0)
    weights = [rng.normal(size=shape) for shape in pairwise(widths)]
    return weights, [rng.normal(size=width) for width in widths[1:]]


def test_one_layer_is_linear():
    assert Dense([[[2], [-1]]], [[5]])(np.array([[1.0, 10.0]])).tolist() == [[-3.0]]


@pytest.mark.parametrize("activation", ["tanh", "relu"])
def test_agrees_with_torch_before_and_after_a_round_trip(activation):
    weights, biases = random_layers([3, 5, 4, 2])
    x = np.random.default_rng(1).normal(size=(20, 3)) * np.logspace(-2, 4, 20)[:, None]
    expected = torch.from_numpy(x)
    for layer, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
        expected = getattr(torch.nn.functional, activation)(expected) if layer else expected
        expected = expected @ torch.from_numpy(weight) + torch.from_numpy(bias)

    dense = Dense(weights, biases, activation)
    np.testing.assert_allclose(dense(x), expected.numpy(), rtol=1e-9, atol=1e-9)
    np.testing.assert_array_equal(Dense.from_state(dense.state())(x), dense(x))


def test_holds_its_own_contiguous_float64_copy():
    weight = np.ones((2, 3), dtype=np.float32).T
    dense = Dense([weight], [np.zeros(2)])
    weight[:] = 0
    assert dense.weights[0].dtype == np.float64
    assert dense.weights[0].flags.c_contiguous
    assert dense.weights[0].sum() == 6


@pytest.mark.parametrize(
    ("weights", "biases"),
    [
        ([], []),
        ([np.ones((2, 3))], [np.ones(2)]),
        ([np.ones((2, 3)), np.ones((4, 1))], [np.ones(3), np.ones(1)]),
    ],
)
def test_refuses_layers_that_do_not_chain(weights, biases):
    with pytest.raises(ValueError, match="do not form a network"):
        Dense(weights, biases)


def test_refuses_an_unknown_activation():
    with pytest.raises(ValueError, match="'gelu'"):
        Dense(*random_layers([1, 1]), "gelu")
