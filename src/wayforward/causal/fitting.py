"""Chooses and fits one child's mechanism, on up to 20,000 rows.

Candidates are trained on four fifths of the rows and compared by log-likelihood on the rest, simplest first.
The winner is then trained further on all of them. A later candidate must win by two standard errors and by
0.005 nats a row, or by 0.03 to give up an ordinal's order. Under 100 rows, the first is used.

- A number's mean is `linear` or a `network`, and its spread `constant`, `log-linear` or a `network`. The
  spread is at least 0.1% of the child's.
- A category is a `linear` or `network` softmax. An ordinal tries both as an ordered logit first. A level that
  no row shows has probability 0.
- A network is a linear model plus one small tanh layer, and levels off just past the training range.
- A 0/1 child is `two-part`: whether there is any, and how much. So is an amount that is zero in half the
  rows, or in a tenth if the others keep clear of zero, unless it is a small count or has a stated
  coefficient. No effect leads between zero and the lowest 1% of the amounts.

Real tables need three guards:

- Rows with a stray value are left out, and `fit` says how many: about 5.5 standard deviations out in a normal
  column, further in a long tail, and up to 6% of each side. Far values stay where the parents tell who has
  them. Ranges and costs still count them, so declare known codes under `special`.
- A parent that leaves under 30 complete rows is set aside, with a warning.
- Parents that all but repeat each other have their joint effect if one drives the other. Otherwise neither is
  applied, with a warning.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.causal.curves import Constant, FittedMean, FittedProbabilities, FittedSpread
from wayforward.causal.ensemble import Basis, of_log_spread, of_mean, of_probabilities
from wayforward.causal.equations import (
    FunctionCurve,
    LinearEquation,
    LinearMean,
    PartlyStatedMean,
    linear_mean,
)
from wayforward.causal.levels import PROBABILITY_FLOOR
from wayforward.causal.mechanisms import (
    Choice,
    Curve,
    LevelMechanism,
    Mechanism,
    NumberMechanism,
    TwoPartMean,
    TwoPartMechanism,
)
from wayforward.causal.sample import Sample
from wayforward.causal.training import (
    SD_FLOOR,
    Loss,
    Parameters,
    cuts_from_gaps,
    flat_predictor,
    least_squares,
    mean_loss,
    ordered_loss,
    softmax_loss,
    spread_loss,
    train,
    with_network,
)
from wayforward.tables.schema import Kind

_SPARE_ROWS_FOR_A_BAND = 20
_FEWEST_ROWS_TO_COMPARE = 100
_MEAN_UNITS, _SPREAD_UNITS, _LEVEL_UNITS = 12, 8, 12
_ITERATIONS, _FINAL_ITERATIONS = 100, 50

_STANDARD_ERRORS = 2.0
_LEAST_GAIN = 0.005
"""In nats a row: about 1% of the residual variance."""
_LEAST_GAIN_TO_IGNORE_ORDER = 0.03
"""More than a wrong link function costs, so an ordinal with a monotone truth keeps a monotone model."""
_LARGEST_ROW_GAIN = 3.0


@dataclass(frozen=True)
class _Fitted:
    curve: Curve
    form: str
    log_likelihoods: dict[str, float]


def fit_mechanism(sample: Sample) -> Mechanism:
    """With its ensemble, but not yet with what the user said of signs, or with what is unclear."""
    if sample.feature.has_levels:
        return _level_mechanism(sample)
    return _two_part_mechanism(sample) if sample.two_part else _number_mechanism(sample)


def _level_mechanism(sample: Sample) -> LevelMechanism:
    levels, parents, ensemble = _fit_probabilities(sample), sample.parent_values, None
    if sample.equation is None:
        basis, observed = Basis.fit(sample.causes, parents), sample.child_values.astype(np.int64)
        ensemble = of_probabilities(basis, parents, observed, levels.curve(parents), sample.rng)
    return LevelMechanism(
        sample.child,
        sample.parents,
        Choice(levels.form, len(sample), None, levels.log_likelihoods),
        levels.curve,
        sample.feature.kind is Kind.ORDINAL,
        ensemble=ensemble,
        stand_ins=sample.stand_ins,
        banded=ensemble is None or sample.spare_rows >= _SPARE_ROWS_FOR_A_BAND,
    )


def _number_mechanism(sample: Sample) -> NumberMechanism:
    mean = _known_mean(sample) if sample.equation is not None else _corrected_mean(sample)
    spread, ensemble, spread_ensemble = _fit_spread(sample, mean.curve), None, None
    if sample.equation is None:
        parents, rng, scale = sample.parent_values, sample.rng, _scale(sample)
        basis, residuals = (
            Basis.fit(sample.causes, parents, sample.stated),
            sample.child_values - mean.curve(parents),
        )
        errors = {at: _errors(sample, at, _root_mean_square(residuals)) for at in sample.stated}
        ensemble = of_mean(basis, parents, residuals, errors, scale=scale, least_sd=SD_FLOOR * scale, rng=rng)
        if not sample.stated and _root_mean_square(residuals) > SD_FLOOR * scale:
            standardised, varies = residuals / spread.curve(parents), spread.form != "constant"
            spread_ensemble = of_log_spread(basis, parents, standardised, rng, varies=varies)
    return NumberMechanism(
        sample.child,
        sample.parents,
        Choice(mean.form, len(sample), spread.form, mean.log_likelihoods | spread.log_likelihoods),
        mean.curve,
        spread.curve,
        stand_ins=sample.stand_ins,
        banded=spread.form == "known" or sample.spare_rows >= _SPARE_ROWS_FOR_A_BAND,
        ensemble=ensemble,
        spread_ensemble=spread_ensemble,
    )


def parts_of(sample: Sample) -> tuple[Sample, Sample]:
    """Of a two-part child: every row with whether it has any, and the rows that do."""
    features, present = list(sample.schema.features), sample.child_values != 0
    features[sample.child] = sample.feature.model_copy(
        update={"kind": Kind.CATEGORY, "levels": (False, True)}
    )
    schema = sample.schema.model_copy(update={"features": tuple(features)})
    whole = replace(sample, two_part=False, corrections={})
    return replace(whole, schema=schema, child_values=present * 1.0), whole.rows(present)


def _two_part_mechanism(sample: Sample) -> TwoPartMechanism:
    everyone, those_with_some = parts_of(sample)
    mean = TwoPartMean(_level_mechanism(everyone), _number_mechanism(those_with_some))
    spread = _fit_spread(sample, mean)
    return TwoPartMechanism(
        sample.child,
        sample.parents,
        Choice("two-part", len(sample), spread.form, spread.log_likelihoods),
        mean,
        spread.curve,
        float(np.quantile(those_with_some.child_values, 0.01)),
        stand_ins=sample.stand_ins,
        banded=mean.presence.banded,
    )


def _scale(sample: Sample) -> float:
    """The child's standard deviation without its strays, which the schema's includes."""
    values = sample.child_values
    return float(values.std()) if len(values) and np.ptp(values) > 0 else min(sample.feature.sd, 1.0)


def _corrected_mean(sample: Sample) -> _Fitted:
    if not sample.stated:
        return _fit_mean(sample)
    terms = [np.zeros(len(cause.levels) if cause.has_levels else 1) for cause in sample.causes]
    for at in sample.stated:
        terms[at] = sample.corrections[at].units * (sample.corrections[at].statement.coefficient or 0.0)
        if len(levels := sample.open_levels(at)):
            terms[at][levels] = _level_effects(sample, at, levels)
    stated = LinearMean(0.0, terms, [cause.has_levels for cause in sample.causes])
    rest = sample.without_stated(stated(sample.parent_values))
    fitted = _fit_mean(rest) if rest.parents else _Fitted(Constant(rest.child_values.mean()), "linear", {})
    others = tuple(map(sample.parents.index, rest.parents))
    return replace(fitted, curve=PartlyStatedMean(stated, fitted.curve, others))


def _level_effects(sample: Sample, at: int, levels: Ints) -> Floats:
    """Those of the levels that a coefficient leaves open, by the data alone."""
    parents, codes = sample.parent_values, sample.parent_values[:, at].astype(np.int64)
    others = [np.ones(len(sample))]
    if causes := sample.causes[:at] + sample.causes[at + 1 :]:
        others = [Basis.fit(causes, rest := np.delete(parents, at, axis=1))(rest)]
    columns = np.column_stack([codes[:, None] == levels, sample.corrections[at].units[codes], *others])
    return np.asarray(np.linalg.lstsq(columns, sample.child_values, rcond=None)[0][: len(levels)], np.float64)


def _errors(sample: Sample, at: int, noise: float) -> Floats:
    """A coefficient's standard error, then that of each level that it leaves open."""
    correction, levels = sample.corrections[at], sample.open_levels(at)
    errors = np.zeros((len(correction.units), 1 + len(levels)))
    errors[:, 0] = correction.units * (correction.statement.se or 0)
    if len(levels):
        counts = np.bincount(sample.parent_values[:, at].astype(np.int64), minlength=len(errors))
        base = counts[correction.units == 0].max()
        errors[levels, 1 + np.arange(len(levels))] = noise * np.sqrt(1 / counts[levels] + 1 / base)
    return errors


def _known_mean(sample: Sample) -> _Fitted:
    if not isinstance(sample.equation, LinearEquation):
        return _known_function(sample)
    curve = linear_mean(sample.equation, sample.schema, sample.child, sample.parents)
    if sample.equation.intercept is None:
        curve = replace(curve, intercept=float(np.mean(sample.child_values - curve(sample.parent_values))))
    return _Fitted(curve, "known linear", {})


def _known_function(sample: Sample) -> _Fitted:
    assert callable(sample.equation)
    curve = FunctionCurve(sample.equation, sample.schema, sample.child, sample.parents)
    return _Fitted(curve, "known function", {})


def _fit_mean(sample: Sample) -> _Fitted:
    parents, values = sample.parent_values, sample.child_values
    center, scale = float(values.mean()), _scale(sample)
    targets, encoder = (values - center) / scale, sample.encoder(compress=False)
    line = FittedMean(least_squares(encoder, parents, targets), center, scale)
    if len(sample) < _FEWEST_ROWS_TO_COMPARE:
        return _Fitted(line, "linear", {})
    contest = _Contest(sample, targets)

    def log_likelihoods(parameters: Parameters) -> Floats:
        residuals = scale * (targets - parameters.predictor(parents)[:, 0])
        sd = max(_root_mean_square(residuals[contest.training]), SD_FLOOR * scale)
        return _gaussian_log_density(residuals, np.full(len(sample), sd))

    linear = Parameters(least_squares(encoder, parents[contest.training], targets[contest.training]))
    contest.enter("linear", linear, log_likelihoods)
    contest.enter("network", contest.train_network(linear, mean_loss, _MEAN_UNITS), log_likelihoods)
    curve = (
        line if contest.winner == "linear" else FittedMean(contest.finish(mean_loss).predictor, center, scale)
    )
    return _Fitted(curve, contest.winner, contest.scores)


def _fit_spread(sample: Sample, mean: Curve) -> _Fitted:
    floor = SD_FLOOR * _scale(sample)
    if isinstance(sample.equation, LinearEquation) and sample.equation.sd is not None:
        return _Fitted(Constant(sample.equation.sd or floor), "known", {})
    parents = sample.parent_values
    # Residuals are smaller on the rows that a mean was fitted to than on new ones.
    residuals = (sample.child_values - mean(parents)) * np.sqrt(len(sample) / max(sample.spare_rows, 1))
    sd = max(_root_mean_square(residuals), floor)
    if len(sample) < _FEWEST_ROWS_TO_COMPARE or sd == floor:
        return _Fitted(Constant(sd), "constant", {})
    contest = _Contest(sample, np.maximum(residuals**2, floor**2) / sd**2)

    def curve(parameters: Parameters, rows: slice) -> FittedSpread:
        log_sds = np.maximum(parameters.predictor(parents[rows]), np.log(floor / sd))
        return FittedSpread(parameters.predictor, sd, float(log_sds.min()), float(log_sds.max()))

    def log_likelihoods(parameters: Parameters) -> Floats:
        return _gaussian_log_density(residuals, curve(parameters, contest.training)(parents))

    log_sd = 0.5 * np.log(contest.targets[contest.training].mean(keepdims=True))
    constant = Parameters(flat_predictor(sample.encoder(compress=True), log_sd))
    linear = contest.train(constant, spread_loss)
    contest.enter("constant", constant, log_likelihoods)
    contest.enter("log-linear", linear, log_likelihoods)
    contest.enter("network", contest.train_network(linear, spread_loss, _SPREAD_UNITS), log_likelihoods)
    scores = {f"{form.replace('-', ' ')} spread": score for form, score in contest.scores.items()}
    if contest.winner == "constant":
        return _Fitted(Constant(sd), "constant", scores)
    return _Fitted(curve(contest.finish(spread_loss), slice(None)), contest.winner, scores)


def _fit_probabilities(sample: Sample) -> _Fitted:
    if sample.equation is not None:
        return _known_function(sample)
    seen, targets, counts = np.unique(sample.child_values, return_inverse=True, return_counts=True)
    losses = {"linear": softmax_loss}
    if sample.feature.kind is Kind.ORDINAL and len(seen) > 1:
        losses = {"ordered linear": ordered_loss} | losses
    contest = _Contest(sample, targets.astype(np.float64))

    def curve(parameters: Parameters) -> FittedProbabilities:
        ordered = parameters.predictor.n_outputs < len(seen)
        cuts = cuts_from_gaps(parameters.shared) if ordered else None
        levels = [int(level) for level in seen]
        return FittedProbabilities(parameters.predictor, cuts, levels, len(sample.feature.levels))

    def log_likelihoods(parameters: Parameters) -> Floats:
        observed = np.arange(len(sample)), sample.child_values.astype(np.int64)
        return np.log(np.maximum(curve(parameters)(sample.parent_values)[observed], PROBABILITY_FLOOR))

    for form, loss in losses.items():
        start = _marginal_parameters(sample, counts / len(sample), ordered=loss is ordered_loss)
        if len(sample) < _FEWEST_ROWS_TO_COMPARE or len(seen) == 1:
            fitted = train(start, loss, sample.parent_values, contest.targets, iterations=_ITERATIONS)
            return _Fitted(curve(fitted), form, {})
        linear = contest.train(start, loss)
        contest.enter(form, linear, log_likelihoods)
        network = contest.train_network(linear, loss, _LEVEL_UNITS)
        contest.enter(form.replace("linear", "network"), network, log_likelihoods)
    final = contest.finish(ordered_loss if _is_ordered(contest.winner) else softmax_loss)
    return _Fitted(curve(final), contest.winner, contest.scores)


def _marginal_parameters(sample: Sample, shares: Floats, *, ordered: bool) -> Parameters:
    """Parameters that give every row the levels' overall shares."""
    encoder = sample.encoder(compress=False)
    if not ordered:
        return Parameters(flat_predictor(encoder, np.log(shares)))
    below = shares.cumsum()[:-1]
    cuts = np.log(below / (1.0 - below))
    return Parameters(flat_predictor(encoder, -cuts[:1]), np.log(np.diff(cuts)))


def _is_ordered(form: str) -> bool:
    return form.startswith("ordered")


class _Contest:
    """Candidates for one curve, entered simplest first. Each must clearly beat the best so far."""

    def __init__(self, sample: Sample, targets: Floats) -> None:
        self.sample, self.targets = sample, targets
        self.held_out, self.training = slice(len(sample) // 5), slice(len(sample) // 5, None)
        self.winner = ""
        self.scores: dict[str, float] = {}
        self._entries: dict[str, tuple[Parameters, Floats]] = {}

    def train(self, start: Parameters, loss: Loss) -> Parameters:
        parents, targets = self.sample.parent_values[self.training], self.targets[self.training]
        return train(start, loss, parents, targets, iterations=_ITERATIONS)

    def train_network(self, linear: Parameters, loss: Loss, units: int) -> Parameters:
        return self.train(
            with_network(linear, self.sample.encoder(compress=True), units, self.sample.rng), loss
        )

    def enter(
        self, form: str, parameters: Parameters, log_likelihoods: Callable[[Parameters], Floats]
    ) -> None:
        by_row = log_likelihoods(parameters)[self.held_out]
        if not np.isfinite(by_row).all() and self.winner:
            return
        ignores_order = _is_ordered(self.winner) and not _is_ordered(form)
        least_gain = _LEAST_GAIN_TO_IGNORE_ORDER if ignores_order else _LEAST_GAIN
        if not self.winner or _beats_noise(by_row - self._entries[self.winner][1], least_gain):
            self.winner = form
        self._entries[form], self.scores[form] = (parameters, by_row), float(by_row.mean())

    def finish(self, loss: Loss) -> Parameters:
        """The winner, trained further on every row."""
        start = self._entries[self.winner][0]
        return train(start, loss, self.sample.parent_values, self.targets, iterations=_FINAL_ITERATIONS)


def _beats_noise(gains: Floats, least_gain: float) -> bool:
    # With heavy tails a few huge wins inflate the standard error and hide a real gain. Capping wins
    # can only understate the mean, so a capped gain that is still clear counts too.
    return any(
        tried.mean() > max(least_gain, _STANDARD_ERRORS * tried.std() / np.sqrt(len(tried)))
        for tried in (gains, np.minimum(gains, _LARGEST_ROW_GAIN))
    )


def _root_mean_square(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _gaussian_log_density(residuals: Floats, sds: Floats) -> Floats:
    """Minus CIAR eq. 6, with its constant."""
    log_density: Floats = -0.5 * (residuals / sds) ** 2 - np.log(sds) - 0.5 * np.log(2 * np.pi)
    return log_density
