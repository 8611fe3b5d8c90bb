"""Tests of the independences that a graph implies.

Given its parents, a feature is unrelated to every feature that it does not cause. Each such pair is tested
by the generalised covariance measure (Shah and Peters): scores of both are regressed on the parents, and
the residuals' products should average zero. That is biased only by what both regressions miss.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.spatial import KDTree
from scipy.special import ndtr
from threadpoolctl import threadpool_limits

from wayforward.arrays import Bools, Floats, Ints
from wayforward.causal.findings import Check
from wayforward.causal.order import topological_order
from wayforward.causal.strays import strays
from wayforward.tables.schema import Feature, Kind, Schema

MOST_CHECKS = 300
_ALPHA = 0.01
"""For all of a graph's checks together. Every fit runs them, and their p-values are only approximate."""
_ROWS = (2_000, 10_000)
_MOST_PAIRS = 10_000
"""The fewest `_ROWS` are drawn for this many pairs. Beyond it, only the most suspect pairs are tested."""
_MOST_CELLS = 2_000_000
_MOST_TERMS = 600
_FEWEST_SPARE_ROWS = 20
_DEGREE = 4
_NEIGHBOURS = 5
_MOST_SCORED_LEVELS = 16
_FEWEST_A_SCORED_LEVEL = 5
_MOST_GIVEN_LEVELS = 100
_DETERMINED = 1e-3
"""With less than this share of its variance left, a score follows from the parents."""


@dataclass(frozen=True)
class _Variable:
    values: Floats
    """Standardised numbers, or a category's levels counted from the commonest. Zero where not `known`."""
    known: Bools
    is_category: bool
    scores: Floats
    """What is tested, one line each: polynomials of a number's rank, or indicators of common levels."""

    @property
    def shares(self) -> Floats:
        """How the scores divide a test's level. Most dependence shows in the lowest degree."""
        weights = np.arange(1.0, len(self.scores) + 1) ** (0 if self.is_category else -2)
        return np.asarray(weights / weights.sum())


@dataclass(frozen=True)
class _Fit:
    """A child's scores, regressed on its parents."""

    rows: Ints
    basis: Floats
    """Orthonormal functions of the parents, one line each."""
    residuals: Floats
    local: Floats
    """The residuals less those of rows with like parents, which removes what the basis missed."""
    shares: Floats


class _Test(NamedTuple):
    first: str
    second: str
    given: tuple[str, ...]
    size: float
    p: float


def check_graph(
    schema: Schema,
    values: Floats,
    edges: Sequence[tuple[int, int]],
    *,
    derived: Mapping[int, Sequence[int]],
    seed: int,
) -> tuple[Check, ...]:
    """One check for each pair that no edge joins: the rejected first, by size, and `MOST_CHECKS` at most.

    A feature that the graph leaves out is tested as having no causes and no effects, which is what plans
    assume of it. A feature in `derived` has only those inputs as parents. A pair has no check where too
    few rows, or too little variation, are left to test it.
    """
    names = [feature.name for feature in schema.features]
    n_rows = int(np.clip(2 * _ROWS[0] * _MOST_PAIRS // len(names) ** 2, *_ROWS))
    n_rows = min(n_rows, _MOST_CELLS // len(names))
    if len(values) > n_rows:
        values = values[np.random.default_rng(seed).choice(len(values), n_rows, replace=False)]
    variables = [_variable(*pair) for pair in zip(schema.features, values.T, strict=True)]
    leading = np.stack([one.scores[:1].sum(axis=0) for one in variables])
    tests, n_passed_over = [], 0
    # One thread sums in the same order everywhere.
    with threadpool_limits(limits=1, user_api="blas"):
        for child, parents, unrelated in _independences(names, edges, derived):
            others = [other for other in unrelated if len(variables[other].scores)]
            fit = _regress(variables[child], [variables[parent] for parent in parents]) if others else None
            if fit is None:
                continue
            suspects = _suspects(fit, leading, others, max(2 * _MOST_PAIRS // len(names), 1))
            n_passed_over += len(others) - len(suspects)
            given = tuple(names[parent] for parent in parents)
            tests += [
                _Test(names[other], names[child], given, size, p)
                for other, size, p in _test_against(fit, variables, suspects)
            ]
    adjusted = _holm(np.array([test.p for test in tests]), len(tests) + n_passed_over)
    sizes, rejected = np.array([test.size for test in tests]), adjusted <= _ALPHA
    return tuple(
        Check(**tests[at]._replace(p=float(adjusted[at]))._asdict(), rejected=bool(rejected[at]))
        for at in np.lexsort((-sizes, ~rejected))[:MOST_CHECKS]
    )


def _independences(
    names: Sequence[str], edges: Sequence[tuple[int, int]], derived: Mapping[int, Sequence[int]]
) -> Iterator[tuple[int, list[int], list[int]]]:
    """Each feature, its parents, and the features that it is unrelated to, given those."""
    links = {edge for edge in edges if edge[1] not in derived}
    links |= {(parent, child) for child, inputs in derived.items() for parent in inputs}
    order = topological_order(len(names), links, names)
    formulas = [node for node in order if node in derived]
    for place, child in enumerate(order):
        if child in derived:
            continue
        parents = sorted(cause for cause, effect in links if effect == child)
        fixed, free = set(parents), set(order[:place])
        for node in formulas:
            if fixed.issuperset(derived[node]):
                fixed.add(node)
            # A derived feature is never the child in a check, so it is tested as soon as its inputs are.
            if free.issuperset(derived[node]):
                free.add(node)
        yield child, parents, sorted(free - fixed)


def _holm(p: Floats, n_tests: int) -> Floats:
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * (n_tests - np.arange(len(p))))
    return np.minimum(adjusted, 1.0)


def _variable(feature: Feature, column: Floats) -> _Variable:
    known = np.isfinite(column) & (feature.kind is not Kind.OPAQUE)
    if feature.kind is Kind.NUMBER:
        known[known] = ~strays(column[known])
    distinct, codes, counts = np.unique(column[known], return_inverse=True, return_counts=True)
    values, is_category = np.zeros(len(column)), feature.kind is Kind.CATEGORY
    if len(distinct) < 2:
        return _Variable(values, known, is_category, np.empty((0, len(column))))
    if is_category:
        values[known] = np.argsort(np.argsort(-counts, kind="stable"))[codes]
        n_scores = min((counts >= _FEWEST_A_SCORED_LEVEL).sum(), _MOST_SCORED_LEVELS)
        lines = _indicators(values[known], 1 if len(distinct) == 2 else n_scores)
    else:
        values[known] = _standardised(column[known] / np.abs(distinct).max())
        lines = _polynomials(column[known], _DEGREE)
    scores = np.zeros((len(lines), len(column)))
    scores[:, known] = _standardised(lines)
    return _Variable(values, known, is_category, scores)


def _standardised(lines: Floats) -> Floats:
    centred = lines - lines.mean(axis=-1, keepdims=True)
    return np.asarray(centred / np.maximum(centred.std(axis=-1, keepdims=True), 1e-12))


def _indicators(codes: Floats, n_levels: int) -> Floats:
    return np.asarray(codes == np.arange(n_levels)[:, None], dtype=np.float64)


def _ranks(values: Floats) -> Floats:
    """From -1 to 1. A tie takes half its usual room, so the few values beside a heap of zeros get theirs."""
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    room = counts / len(values) + 1 / len(counts)
    return np.asarray((np.cumsum(room) - room / 2 - 1)[codes])


def _polynomials(values: Floats, degree: int) -> Floats:
    """Of the rank, from the first degree up."""
    return np.asarray(legvander(_ranks(values), min(degree, len(np.unique(values)) - 1)).T[1:])


def _suspects(fit: _Fit, leading: Floats, others: list[int], most: int) -> list[int]:
    """Those whose first score goes most with the child's first residual."""
    if len(others) <= most:
        return others
    residual = np.zeros(leading.shape[1])
    residual[fit.rows] = fit.residuals[0]
    return [others[at] for at in np.argsort(-np.abs(leading @ residual)[others], kind="stable")[:most]]


def _test_against(
    fit: _Fit, variables: Sequence[_Variable], others: Sequence[int]
) -> Iterator[tuple[int, float, float]]:
    """For each of `others` that can be tested, its size and its p-value."""
    unshrunk = fit.local**2 / np.maximum(1 - (fit.basis**2).sum(axis=0), _DETERMINED)
    widths = {other: len(variables[other].scores) for other in others}
    for _, group in groupby(sorted(widths, key=widths.__getitem__), key=widths.__getitem__):
        batch = list(group)
        known = np.stack([variables[other].known.take(fit.rows) for other in batch])
        theirs = np.stack([variables[other].scores.take(fit.rows, axis=1) for other in batch])
        theirs = _residuals_where(known, theirs, fit.basis)
        spare = known.sum(axis=1) - len(fit.basis)
        z = _z_scores(theirs, fit.local, unshrunk, known)
        shares = np.stack([variables[other].shares for other in batch])[:, :, None] * fit.shares
        p = np.fmin.reduce(2 * ndtr(-z) / shares, axis=(1, 2))
        sizes = _sizes(theirs, fit.residuals, known, spare)
        for at in np.flatnonzero((spare >= _FEWEST_SPARE_ROWS) & ~np.isnan(p)):
            yield batch[at], float(sizes[at]), float(p[at])


def _regress(child: _Variable, parents: Sequence[_Variable]) -> _Fit | None:
    """None where there are too few rows for the parents, or the parents leave nothing of the child."""
    # Lumping a parent's rarest levels together would leave their differences to relate its children.
    usable = [one.known & ~(one.is_category & (one.values >= _MOST_GIVEN_LEVELS)) for one in parents]
    rows = np.flatnonzero(np.all([child.known, *usable], axis=0))
    if not len(child.scores) or len(rows) <= _FEWEST_SPARE_ROWS:
        return None
    basis, scores = np.full((1, len(rows)), len(rows) ** -0.5), child.scores[:, rows]
    if not parents:
        return _Fit(rows, basis, scores, scores, child.shares)
    n_terms = int(np.sqrt(len(rows)) / 3)
    degree = max(n_terms // max(sum(not parent.is_category for parent in parents), 1), n_terms // 3, _DEGREE)
    degree = max(min(degree, min(_MOST_TERMS, len(rows) // 2) // (2 * len(parents))), 1)
    curves = [_curve(parent, rows, degree) for parent in parents]
    if sum(map(len, curves)) > min(_MOST_TERMS, len(rows) - _FEWEST_SPARE_ROWS):
        return None
    basis = _extended(basis, np.vstack(curves))
    targets = scores[:_DEGREE] if child.is_category else child.values[None, rows]
    if len(parents) > 1:
        basis = _extended(basis, _interactions(curves, _residuals(targets, basis), n_terms))
    # Curves of the fitted values catch a link, such as the exponential, around a sum of the parents.
    fits = (targets - _residuals(targets, basis)).round(9)  # Rows with the same parents must tie.
    basis = _extended(basis, np.vstack([_polynomials(fit, max(n_terms // len(fits), 2)) for fit in fits]))
    if not child.is_category and len(scores) == _DEGREE:
        # Scores of the noise depend on the parents far less than those of the child itself.
        noise = _residuals(targets, basis)[0].round(9)
        if noise.var() < _DETERMINED**2:
            return None
        scores = _standardised(_polynomials(noise, _DEGREE))
    residuals = _residuals(scores, basis)
    local = residuals - residuals[:, _neighbours(parents, rows, fits[0])].mean(axis=2)
    return _Fit(rows, basis, residuals, _residuals(local, basis), child.shares)


def _neighbours(parents: Sequence[_Variable], rows: Ints, fit: Floats) -> Ints:
    """For each row, others with the same levels, and with like ranks of the numbers and the fitted value."""
    axes = [2 * one.values[rows] if one.is_category else _ranks(one.values[rows]) for one in parents]
    jitter = 1e-6 * np.random.default_rng(0).random((len(rows), 1))  # Ties must not follow the rows' order.
    points = np.column_stack([*axes, 2 * _ranks(fit)]) + jitter
    return np.asarray(KDTree(points).query(points, range(2, _NEIGHBOURS + 2), eps=1)[1])


def _curve(parent: _Variable, rows: Ints, degree: int) -> Floats:
    values = parent.values[rows]
    if parent.is_category:
        return _indicators(values, int(values.max()) + 1)
    return np.vstack([values, _polynomials(values, degree)])


def _interactions(curves: Sequence[Floats], residuals: Floats, n_terms: int) -> Floats:
    """The products of two parents' terms that explain most of the residuals."""
    leading = [curve[: 2 * _DEGREE] for curve in curves]
    terms = _standardised(np.vstack(leading))
    owners = np.repeat(np.arange(len(leading)), [len(curve) for curve in leading])
    gains = sum(((terms * line) @ terms.T) ** 2 for line in _standardised(residuals))
    gains = gains / (terms**2 @ terms.T**2 + 1)
    first, second = np.nonzero(owners[:, None] < owners)
    best = np.argsort(-gains[first, second], kind="stable")[:n_terms]
    return np.asarray(terms[first[best]] * terms[second[best]])


def _extended(basis: Floats, terms: Floats) -> Floats:
    new = _residuals(terms, basis)
    variances, directions = np.linalg.eigh(new @ new.T)
    kept = variances > 1e-8 * basis.shape[1]
    return np.vstack([basis, (directions[:, kept] / np.sqrt(variances[kept])).T @ new])


def _residuals(lines: Floats, basis: Floats) -> Floats:
    return np.asarray(lines - (lines @ basis.T) @ basis)


def _residuals_where(known: Bools, scores: Floats, basis: Floats) -> Floats:
    """Each variable is regressed on the rows where it is known, and is zero on the others."""
    n_rows = basis.shape[1]
    slopes = (scores.reshape(-1, n_rows) @ basis.T).reshape(*scores.shape[:2], -1)
    whole = (1 + 1e-9) * np.eye(len(basis))
    for at in np.flatnonzero(~known.all(axis=1)):
        lost = basis.compress(~known[at], axis=1)
        slopes[at] = np.linalg.solve(whole - lost @ lost.T, slopes[at].T).T
    residuals = scores - (slopes.reshape(-1, len(basis)) @ basis).reshape(scores.shape)
    residuals *= known[:, None]
    return np.asarray(residuals)


def _z_scores(theirs: Floats, residuals: Floats, unshrunk: Floats, known: Bools) -> Floats:
    """By variable, by its score and by the child's score; NaN where the parents determine either.

    The products' own variance allows for unequal noise. It is too low where two rare things never meet,
    so it is never taken to be below what equal noise would give.
    """
    counts = np.maximum(known.sum(axis=1), 1)[:, None, None]
    squares = theirs**2
    their_variance = squares.sum(axis=2, keepdims=True) / counts
    own_variance = (known @ unshrunk.T)[:, None] / counts
    pooled = their_variance * own_variance
    testable = np.minimum(their_variance, own_variance) > _DETERMINED
    variance = np.where(testable, np.maximum(squares @ unshrunk.T, counts * pooled), np.nan)
    return np.asarray(np.abs(theirs @ residuals.T) / np.sqrt(variance))


def _sizes(theirs: Floats, residuals: Floats, known: Bools, spare: Ints) -> Floats:
    """The first canonical correlation of each variable's residuals with the child's, less chance's share."""
    n_theirs, n_own = theirs.shape[1], len(residuals)
    ridge = _DETERMINED * np.maximum(known.sum(axis=1), 1)[:, None, None]
    own = residuals if known.all() else residuals * known[:, None]
    left = np.linalg.cholesky(theirs @ theirs.mT + ridge * np.eye(n_theirs))
    right = np.linalg.cholesky(own @ residuals.T + ridge * np.eye(n_own))
    whitened = np.linalg.solve(right, np.linalg.solve(left, theirs @ residuals.T).mT)
    unexplained = 1 - np.linalg.svd(whitened, compute_uv=False)[:, 0] ** 2
    adjusted = unexplained * (1 + (n_theirs + n_own - 1) / np.maximum(spare, 1))
    return np.asarray(np.sqrt(np.clip(1 - adjusted, 0, 1)))
