"""Where a row's level goes when the levels' probabilities change from `before` to `now`, rows by levels."""

import numpy as np

from wayforward.arrays import Floats, Ints

PROBABILITY_FLOOR = 1e-6
_LEAST_QUANTILE_WIDTH = 1e-9


def level_at_same_quantile(levels: Ints, before: Floats, now: Floats) -> Ints:
    """The level whose interval under `now` holds the midpoint of the row's interval under `before`."""
    # Every level gets a sliver. Otherwise a row at a level of probability 0 has no interval of its
    # own, and would drop to a likelier level even though its parents moved up.
    before, now = before + _LEAST_QUANTILE_WIDTH, now + _LEAST_QUANTILE_WIDTH
    rows = np.arange(len(levels))
    quantile = before.cumsum(axis=1)[rows, levels] - before[rows, levels] / 2
    passed: Ints = (now.cumsum(axis=1)[:, :-1] < quantile[:, None]).sum(axis=1)
    return passed


def level_under_gumbel_max(levels: Ints, before: Floats, now: Floats) -> Ints:
    """The level that gained most, where it is more likely than not; otherwise the row's own.

    Under Gumbel-max noise, level i stays with probability 1 / (pᵢ Σⱼ max(pⱼ/pᵢ, qⱼ/qᵢ)). The rest is
    shared among the other levels in proportion to their gains, max(qⱼ − pⱼ, 0). The first is
    exact; the second is exact if one level gains, and otherwise an approximation.
    """
    before, now = np.maximum(before, PROBABILITY_FLOOR), np.maximum(now, PROBABILITY_FLOOR)
    rows = np.arange(len(levels))
    own_ratio = before[rows, levels] / now[rows, levels]
    stays = 1.0 / np.maximum(before, now * own_ratio[:, None]).sum(axis=1)
    gains = np.maximum(now - before, 0.0)
    gains[rows, levels] = 0.0
    best = gains.argmax(axis=1)
    moves = (1.0 - stays) * gains[rows, best] > 0.5 * gains.sum(axis=1)
    return np.where(moves, best, levels)


def chances_at_same_quantile(levels: Ints, before: Floats, now: Floats) -> Floats:
    """The share of the row's interval under `before` that each level's interval under `now` holds."""
    before, now = before + _LEAST_QUANTILE_WIDTH, now + _LEAST_QUANTILE_WIDTH
    own = np.arange(len(levels))[:, None], levels[:, None]
    below = (1 + (now.cumsum(axis=1)[:, :-1] - before.cumsum(axis=1)[own]) / before[own]).clip(0, 1)
    return np.asarray(np.diff(below, axis=1, prepend=0.0, append=1.0))


def chances_under_gumbel_max(levels: Ints, before: Floats, now: Floats) -> Floats:
    """The exact chance of each level, so that a cohort's shares come out as `now` says.

    With rⱼ = qⱼ/pⱼ and D(t) = Σₖ max(pₖ t, qₖ), level i gives way to j with probability qⱼ ∫ dt / D(t)² from
    rᵢ to rⱼ. D is straight between two neighbouring ratios.
    """
    before, now = np.maximum(before, PROBABILITY_FLOOR), np.maximum(now, PROBABILITY_FLOOR)
    rows, order = np.arange(len(levels)), np.argsort(now / before, axis=1)
    p, q = (np.take_along_axis(side, order, axis=1) for side in (before, now))
    totals = p.cumsum(axis=1) * q / p + (q.sum(axis=1, keepdims=True) - q.cumsum(axis=1))
    integrals = np.zeros(p.shape)
    pieces = np.diff(q / p, axis=1) / (totals[:, 1:] * totals[:, :-1])
    np.put_along_axis(integrals, order[:, 1:], pieces.cumsum(axis=1), axis=1)
    chances: Floats = now * np.maximum(integrals - integrals[rows, levels, None], 0.0)
    chances[rows, levels] = np.maximum(1.0 - chances.sum(axis=1), 0.0)
    return chances
