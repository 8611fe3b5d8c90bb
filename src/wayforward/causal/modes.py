"""The shape of a number's noise. A hidden cause can leave its conditional mean between two modes."""

import warnings
from dataclasses import replace

import numpy as np

from wayforward.arrays import Floats
from wayforward.causal.mechanisms import Mechanism, NumberMechanism

NORMAL = np.array([[1.0], [0.0], [1.0]])
"""A mixture of normals, over conditional standard deviations: a row each of weights, means and spreads."""
_MOST_RESIDUALS = 5_000
_MOST_COMPONENTS = 3
_RESIDUALS_A_COMPONENT = 30
_ADDED_VARIANCE = 1e-3
_MOST_Z = 1e3


def fitted_modes(residuals: Floats) -> Floats:
    """Sized by BIC. No component stands for only a few rows."""
    from sklearn.exceptions import ConvergenceWarning  # It is slow to load.
    from sklearn.mixture import GaussianMixture

    sample = np.random.default_rng(0).permutation(residuals[np.isfinite(residuals)])[:_MOST_RESIDUALS, None]
    if not (most := min(_MOST_COMPONENTS, len(sample) // _RESIDUALS_A_COMPONENT)):
        return NORMAL
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # That one loses on BIC.
        mixtures = [
            GaussianMixture(size, reg_covar=_ADDED_VARIANCE, random_state=0).fit(sample)
            for size in range(1, most + 1)
        ]
    best = min(
        (one for one in mixtures if one.weights_.min() * len(sample) >= _RESIDUALS_A_COMPONENT - 1),
        key=lambda one: one.bic(sample),
    )
    return np.array([best.weights_, best.means_.ravel(), np.sqrt(best.covariances_.ravel())])


def log_density(modes: Floats, z: Floats) -> Floats:
    weights, means, spreads = modes
    parts = np.log(weights / spreads / np.sqrt(2 * np.pi)) - ((z[:, None] - means) / spreads) ** 2 / 2
    return np.asarray(np.logaddexp.reduce(parts, axis=1))


def with_modes(mechanism: Mechanism, values: Floats) -> Mechanism:
    """For a fitted number whose noise in these rows is not one normal."""
    if not isinstance(mechanism, NumberMechanism) or mechanism.choice.form.startswith("known"):
        return mechanism
    values = values[:: 1 + len(values) // _MOST_RESIDUALS]
    values = values[~np.isnan(values[:, [mechanism.child, *mechanism.parents]]).any(axis=1)]
    if not len(values) or not mechanism.banded:
        return mechanism
    modes = fitted_modes(_standardised(mechanism, values[:, mechanism.parents], values[:, mechanism.child]))
    return replace(mechanism, modes=modes) if modes.shape[1] > 1 else mechanism


def surprise(mechanism: NumberMechanism, parents: Floats, values: Floats) -> Floats:
    """CIAR's eq. 6, less its least value for these parents. Under normal noise that is z² / 2."""
    modes = NORMAL if mechanism.modes is None else mechanism.modes
    peak = log_density(modes, modes[1]).max()
    return np.asarray(np.maximum(peak - log_density(modes, _standardised(mechanism, parents, values)), 0))


def _standardised(mechanism: NumberMechanism, parents: Floats, values: Floats) -> Floats:
    gap = values - mechanism.mean(parents)
    with np.errstate(all="ignore"):
        return np.asarray(np.where(gap == 0, 0.0, gap / mechanism.sd(parents)).clip(-_MOST_Z, _MOST_Z))
