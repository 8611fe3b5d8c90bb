"""The doubt in a fitted curve, as other curves that the same rows could have given.

Each member adds a correction to the fitted curve: a spline of one of two sizes, with products of up to four
numbers, refitted to a wild bootstrap of the residuals. A bootstrap of the chosen form alone could not show
that the form is wrong. Levels get the same on their log-odds.

Where the spread clearly varies, each member has its own, and rescales a row's noise by it. No table can say
whether an action on the child counts as noise, so it does for half the members.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np

from wayforward.arrays import Bools, Floats, Ints
from wayforward.causal.curves import Encoder, sigmoid
from wayforward.tables.hashing import distinct_rows
from wayforward.tables.schema import Feature, Kind

N_MEMBERS = 60
FITTED, EVERY = slice(1), slice(None)
Members = slice | Ints
"""A run of members for all rows, or one for each. Number 0 is the fitted curve, and `N_MEMBERS` follow."""

_KNOTS = {2000: 7, 300: 5, 100: 3}
"""For each number among the parents, by the rows that it takes. The smaller spline has every other knot."""
_ROWS_A_COLUMN = 8
_MOST_MULTIPLIED = 4
_PRODUCT_REACH = 3.0
_SLOPE_PRIOR_SD, _BEND_PRIOR_SD, _INTERCEPT_PRIOR_SD = 3.0, 1.0, 10.0
_NEWTON_STEPS = 3
_UNSEEN_HITS = 1.0
_TREND_RISK = 0.01
_MOST_PRODUCTS = 1e10
"""Bounds the work on a child with many levels, which is then resampled from fewer rows."""
_LARGEST_LOGIT = 30.0


@dataclass(frozen=True, eq=False)
class Basis:
    """Columns for a correction: a constant, the parents, a hinge at each knot, and products of pairs."""

    encoder: Encoder
    hinged: Ints
    knots: Floats
    """For each hinge, the encoder's input and where it bends."""
    pairs: Ints

    @classmethod
    def fit(cls, features: Sequence[Feature], parents: Floats, straight: Sequence[int] = ()) -> Self:
        """The parents in `straight` get no bends, and one column for each level if they have any."""
        kinds = [
            feature.model_copy(update={"kind": Kind.CATEGORY})
            if at in straight and feature.has_levels
            else feature
            for at, feature in enumerate(features)
        ]
        encoder = Encoder.fit(kinds, parents, compress=False)
        inputs = encoder(parents)
        numbers = [
            own.start for at, own in enumerate(encoder.spans) if not (encoder.widths[at] or at in straight)
        ]
        n_knots = next((count for rows, count in _KNOTS.items() if len(parents) >= rows), 0)
        pairs = list(combinations(numbers, 2)) if n_knots and len(numbers) <= _MOST_MULTIPLIED else []
        room = len(parents) // _ROWS_A_COLUMN - encoder.n_inputs - len(pairs)
        shares = np.linspace(0.05, 0.95, n_knots := np.clip(room // max(len(numbers), 1), 0, n_knots))
        hinges = [
            (at, knot)
            for at in numbers
            for knot in np.unique(np.quantile(inputs[:, at], shares if n_knots > 1 else shares * 0 + 0.5))
            if inputs[:, at].min() < knot < inputs[:, at].max()
        ]
        hinged, knots = np.array(hinges).reshape(-1, 2).T
        return cls(encoder, hinged.astype(np.int64), knots.copy(), np.array(pairs, np.int64).reshape(-1, 2))

    def __call__(self, parents: Floats) -> Floats:
        inputs = self.encoder(parents)
        # Each hinge opens towards the nearer tail, so that it is zero for most rows.
        hinges = np.maximum((inputs[:, self.hinged] - self.knots) * np.where(self.knots < 0, -1, 1), 0.0)
        products = inputs[:, self.pairs].clip(-_PRODUCT_REACH, _PRODUCT_REACH).prod(axis=2)
        return np.hstack([np.ones((len(parents), 1)), inputs, hinges, products])

    @property
    def prior_sds(self) -> Floats:
        counts = 1, self.encoder.n_inputs, len(self.knots) + len(self.pairs)
        return np.repeat([_INTERCEPT_PRIOR_SD, _SLOPE_PRIOR_SD, _BEND_PRIOR_SD], counts)

    def sizes(self) -> Iterator[tuple[slice, Bools]]:
        """For each size of spline, its members and its columns. They alternate, so any run has both."""
        columns = np.ones(len(self.prior_sds), dtype=bool)
        yield slice(1, None, 2), columns.copy()
        place = np.arange(len(self.hinged)) - self.hinged.searchsorted(self.hinged)
        columns[1 + self.encoder.n_inputs + np.flatnonzero(place % 2 == 0)] = False
        yield slice(2, None, 2), columns


@dataclass(frozen=True, eq=False)
class Ensemble:
    basis: Basis
    weights: Floats
    """The basis's columns by members by outputs."""

    def __call__(self, parents: Floats, members: Members) -> Floats:
        """Rows by members by outputs: what each member adds to a mean, a log spread or a level's log-odds."""
        if isinstance(members, slice):
            return np.tensordot(self.basis(parents), self.weights[:, members], axes=1)
        (first, inverse), low = distinct_rows(parents), members.min(initial=N_MEMBERS)
        return self(parents[first], slice(low, members.max(initial=0) + 1))[inverse, members - low, None]


def of_mean(
    basis: Basis,
    parents: Floats,
    residuals: Floats,
    stated: Mapping[int, Floats],
    *,
    scale: float,
    least_sd: float,
    rng: np.random.Generator,
) -> Ensemble:
    """A wild bootstrap.

    For each parent with a coefficient, `stated` has its inputs by independent errors, in standard errors.
    """
    columns, weights = basis(parents), _blank(basis, 1)
    free = np.ones(len(weights), dtype=bool)
    for at, errors in stated.items():
        own, draws = basis.encoder.spans[at], _centred(rng.normal(size=(errors.shape[1], N_MEMBERS)))
        unit = 1.0 if basis.encoder.widths[at] else basis.encoder.scale[at]
        weights[1:][own, 1:, 0] = errors * unit / scale @ (draws / draws.std(axis=1, ddof=1, keepdims=True))
        free[1:][own] = False
    for members, kept in basis.sizes():
        kept &= free
        own_columns, priors = columns[:, kept], basis.prior_sds[kept]
        variance = max(np.sum(residuals**2) / max(len(parents) - kept.sum(), 1), least_sd**2) / scale**2
        inverse = np.linalg.inv(own_columns.T @ own_columns / variance + np.diag(priors**-2.0))
        solver = inverse @ own_columns.T / variance
        leverage = np.einsum("ij,ji->i", own_columns, solver).clip(0, 1)
        left = residuals / scale - own_columns @ (solver @ residuals / scale)
        # A row pulls the fit towards itself, which hides that share of its noise.
        noise = np.sqrt(left**2 + leverage * variance)[:, None] * rng.normal(size=(len(left), N_MEMBERS // 2))
        spread = _centred(solver @ noise + inverse @ _prior_noise(priors, rng))
        targets = residuals[:, None] / scale - columns @ weights[:, members, 0]
        weights[kept, members, 0] = solver @ targets + spread
    return Ensemble(basis, weights * scale)


def of_probabilities(
    basis: Basis, parents: Floats, levels: Ints, probabilities: Floats, rng: np.random.Generator
) -> Ensemble:
    """Each level against the rest, refitted to noise with the covariance of levels drawn again.

    Real draws would not do: one hit of a level that is all but impossible sends a member off the scale.
    """
    weights = _blank(basis, probabilities.shape[1])
    rows = slice(max(int(_MOST_PRODUCTS / (weights.shape[0] ** 2 * weights.shape[2])), 1000))
    columns, levels, probabilities = basis(parents[rows]), levels[rows], probabilities[rows]
    for members, kept in basis.sizes():
        own_columns, priors = columns[:, kept], np.minimum(basis.prior_sds[kept], _SLOPE_PRIOR_SD)
        left, owed = np.ones(len(levels)), np.zeros((len(levels), N_MEMBERS // 2))
        for level, chances in enumerate(probabilities.T):
            if chances.any():
                centre, inverse = _logistic(own_columns, levels == level, logit(chances), priors)
                share = chances / np.maximum(left, chances + np.finfo(float).tiny)
                reach = np.sqrt(3 * chances * (1 - share))
                noise = owed * share[:, None] + reach[:, None] * rng.uniform(-1, 1, owed.shape)
                spread = _centred(inverse @ (own_columns.T @ noise + _prior_noise(priors, rng)))
                weights[kept, members, level] = centre[:, None] + spread
                left, owed = left - chances, owed - noise
    return Ensemble(basis, weights)


def _logistic(columns: Floats, hits: Bools, offsets: Floats, priors: Floats) -> tuple[Floats, Floats]:
    """The likeliest correction to some log-odds, and the inverse of the curvature there."""
    centre = np.zeros(len(priors))
    for _ in range(_NEWTON_STEPS):
        chances = sigmoid(offsets + columns @ centre)
        # Rows with never a hit give no curvature, yet they rule out all but a small chance.
        information = np.maximum(chances * (1 - chances), _UNSEEN_HITS / len(chances))
        inverse = np.linalg.inv((columns.T * information) @ columns + np.diag(priors**-2.0))
        step = inverse @ (columns.T @ (hits - chances) - centre / priors**2)
        # A full step from a probability near 0 can overshoot without bound.
        centre = centre + step / max(1.0, np.abs(columns @ step).max() / 2)
    return centre, np.asarray(inverse, dtype=np.float64)


def of_log_spread(
    basis: Basis, parents: Floats, standardised: Floats, rng: np.random.Generator, *, varies: bool
) -> Ensemble | None:
    """Straight in the parents, from residuals in units of the fitted spread.

    None unless that `varies`, or all the rows show a trend that the held-out ones were too few to prove.
    """
    weights, straight = _blank(basis, 1), slice(1 + basis.encoder.n_inputs)
    columns, priors = basis(parents)[:, straight], np.full(straight.stop, _BEND_PRIOR_SD)
    if not varies and not _has_trend(columns, np.abs(standardised)):
        return None
    inverse, centre = np.linalg.inv(2 * columns.T @ columns + np.diag(priors**-2.0)), np.zeros(len(priors))
    for _ in range(2 * _NEWTON_STEPS):
        excess = standardised**2 * np.exp(-2 * columns @ centre) - 1
        step = inverse @ (columns.T @ excess - centre / priors**2)
        centre = centre + step / max(1.0, 2 * np.abs(columns @ step).max())
    noise = excess[:, None] * rng.normal(size=(len(parents), N_MEMBERS))
    weights[straight, 1:, 0] = centre[:, None] + _centred(inverse @ columns.T @ noise)
    return Ensemble(basis, weights)


def _has_trend(columns: Floats, sizes: Floats) -> bool:
    """Glejser's test. The first column is a constant."""
    from scipy.special import chdtrc

    slopes, _, rank, _ = np.linalg.lstsq(columns, sizes, rcond=None)
    if rank < 2 or not sizes.var():
        return False
    return bool(chdtrc(rank - 1, len(sizes) * (columns @ slopes).var() / sizes.var()) < _TREND_RISK)


def logit(chances: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        odds = np.log(chances) - np.log1p(-np.minimum(chances, 1.0))
    return np.asarray(odds.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT))


def _blank(basis: Basis, n_outputs: int) -> Floats:
    return np.zeros((len(basis.prior_sds), 1 + N_MEMBERS, n_outputs))


def _prior_noise(prior_sds: Floats, rng: np.random.Generator) -> Floats:
    """Without it, members would agree on all that the rows say nothing about, such as a repeated parent."""
    return rng.normal(size=(len(prior_sds), N_MEMBERS // 2)) / prior_sds[:, None]


def _centred(draws: Floats) -> Floats:
    return np.asarray(draws - draws.mean(axis=-1, keepdims=True))
