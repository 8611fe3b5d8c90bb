import numpy as np
import pytest
import torch
from scipy import integrate, stats

from wayforward.methods.ciar.objective import Mixture, band_cost, level_cost

WEIGHTS, MEANS, SDS = np.array([0.3, 0.7]), np.array([-1.0, 0.5]), np.array([0.4, 0.9])


def mixture(n_steps=1):
    parameters = torch.tensor(np.concatenate([np.log(WEIGHTS), MEANS, np.log(SDS)])).repeat(n_steps, 1)
    return Mixture(parameters.requires_grad_(), 2), parameters


def density(x):
    return sum(
        weight * stats.norm(mean, sd).pdf(x) for weight, mean, sd in zip(WEIGHTS, MEANS, SDS, strict=True)
    )


def test_the_mixture_density_is_the_weighted_sum_of_two_gaussians():
    points = np.array([-2.0, -1.0, 0.0, 3.0])
    found = mixture(4)[0].log_density(torch.tensor(points)).exp()
    assert found.tolist() == pytest.approx(density(points))


def test_the_entropy_bound_lies_a_little_below_the_true_entropy():
    entropy = integrate.quad(lambda x: -density(x) * np.log(density(x)), -8, 8)[0]
    assert entropy - 0.2 < mixture()[0].entropy_bound().item() < entropy


def test_a_resampled_value_is_the_drawn_one_and_carries_a_gradient():
    spread, parameters = mixture()
    again = spread.resample(torch.tensor([1.4]))[0, 1]
    again.backward()
    assert again.item() == pytest.approx(1.4)
    assert parameters.grad[0].tolist() == pytest.approx([0, 0, 0, 1, 0, 0.9])


def test_a_number_costs_nothing_inside_its_band_and_the_squared_excess_outside():
    assert band_cost(torch.tensor([0.0, -2.5, 3.0, -4.5]), 2.5).tolist() == [0, 0, 0.25, 4]


def test_a_level_costs_the_squared_divergence_from_its_conditional_distribution():
    conditional, policy = [0.7, 0.3, 0.0], [0.2, 0.5, 0.3]
    found = level_cost(torch.tensor([conditional, policy, [0, 0, 0]]), torch.tensor([policy] * 3).log())
    assert found.tolist() == pytest.approx([stats.entropy(conditional, policy) ** 2, 0, 0], abs=1e-6)
