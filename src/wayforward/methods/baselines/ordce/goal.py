"""The user's classifier and target, as a score that the program has to reach."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logit
from sklearn.base import is_classifier
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from wayforward.arrays import Bools, Floats, Ints
from wayforward.errors import ModelError, quoted
from wayforward.methods.baselines.ordce.problem import Problem
from wayforward.methods.baselines.ordce.program import Program, Terms
from wayforward.models.decoder import Output, OutputDecoder
from wayforward.models.target import OneSided

_LEAF = -1
_CERTAIN = 40.0  # Log-odds beyond which a probability rounds to 1.
_TIE = 1e-9
_AGREEMENT = 1e-4  # Wide enough for a model in float32.
_SUPPORTED = (
    "OrdCE writes the model out as constraints, so it takes only scikit-learn's linear classifiers, "
    "decision trees, random forests and MLPClassifiers with one hidden ReLU layer, for two classes"
)


class Scorer(ABC):
    """A classifier's score, signed so that more is nearer a yes."""

    @abstractmethod
    def __call__(self, inputs: Floats) -> Floats: ...

    @abstractmethod
    def require(self, program: Program, problem: Problem, picks: Ints, least: float) -> None:
        """Make the candidates whose `picks` are 1 score at least so much."""


@dataclass(frozen=True)
class Linear(Scorer):
    weights: Floats
    bias: float

    def __call__(self, inputs: Floats) -> Floats:
        return inputs @ self.weights + self.bias

    def require(self, program: Program, problem: Problem, picks: Ints, least: float) -> None:
        own = problem.candidates
        program.require((picks, own.shifts @ self.weights), low=least - float(self(own.base)))


@dataclass(frozen=True)
class Network(Scorer):
    weights: Floats
    """Inputs by hidden units."""
    biases: Floats
    output: Linear

    def __call__(self, inputs: Floats) -> Floats:
        return self.output(np.maximum(inputs @ self.weights + self.biases, 0))

    def require(self, program: Program, problem: Problem, picks: Ints, least: float) -> None:
        own = problem.candidates
        start, gains = own.base @ self.weights + self.biases, own.shifts @ self.weights
        lows, highs = start - problem.most(-gains), start + problem.most(gains)
        # A variable for each input keeps a unit's constraint to a few terms, instead of one a candidate.
        moved = np.flatnonzero(own.shifts.any(axis=0))
        shifts = [_shift(program, picks, own.shifts[:, column]) for column in moved]
        scales = np.abs(own.shifts[:, moved]).max(axis=0)
        live, outputs = np.flatnonzero(highs > 0), []
        for unit in live:
            total = program.variable(lows[unit], highs[unit])
            terms: Terms = (shifts, self.weights[moved, unit] * scales)
            program.require((total, -1), terms, low=-start[unit], high=-start[unit])
            outputs.append(_relu(program, total, lows[unit], highs[unit], self.output.weights[unit] > 0))
        program.require((outputs, self.output.weights[live]), low=least - self.output.bias)


def _shift(program: Program, picks: Ints, shifts: Floats) -> int:
    """An input's shift as a share of its largest, since unscaled columns would upset the solver."""
    variable, own = program.variable(-1, 1), shifts != 0
    program.equate(variable, (picks[own], shifts[own] / np.abs(shifts).max()))
    return variable


def _relu(program: Program, total: int, low: float, high: float, helps: bool) -> int:
    """Only the side that the solver would gain from is bounded, so a unit that harms needs no binary."""
    if low >= 0:
        return total
    output = program.variable(0, high)
    if helps:
        active = program.binary()
        program.require((output, 1), (active, -high), high=0)
        program.require((output, 1), (total, -1), (active, -low), high=-low)
    else:
        program.require((output, 1), (total, -1), low=0)
    return output


class Forest(Scorer):
    """The mean over the trees of one class's probability, times `sign`."""

    def __init__(self, estimators: list[Any], column: int, sign: int) -> None:
        self._trees = [estimator.tree_ for estimator in estimators]
        self._votes = [sign * tree.value[:, 0, column] / tree.value[:, 0].sum(axis=1) for tree in self._trees]

    def __call__(self, inputs: Floats) -> Floats:
        rows = np.ascontiguousarray(inputs, dtype=np.float32)
        votes = (votes[tree.apply(rows)] for tree, votes in zip(self._trees, self._votes, strict=True))
        return np.asarray(sum(votes) / len(self._trees))

    def require(self, program: Program, problem: Problem, picks: Ints, least: float) -> None:
        paths = _Paths(program, problem, picks)
        reached = [
            (flow, votes[leaf])
            for tree, votes in zip(self._trees, self._votes, strict=True)
            for flow, leaf in paths.leaves(tree)
        ]
        flows, scores = zip(*reached, strict=True)
        program.require((flows, scores), low=least * len(self._trees))


@dataclass(frozen=True)
class _Branch:
    node: int
    flow: int
    """The variable that is 1 if the changed row gets here."""
    allowed: dict[int, Bools]
    """For each feature tested so far: which candidates get here, and last, whether staying does."""


class _Paths:
    """Sends one unit of flow down each tree. Branches that no solution reaches are left out."""

    def __init__(self, program: Program, problem: Problem, picks: Ints) -> None:
        self._program, self._problem, self._picks = program, problem, picks
        own = problem.candidates
        self._base = _as_trees_see(own.base)
        self._inputs = {
            int(column): (feature, _as_trees_see(own.base[column] + np.append(own.shifts[at, column], 0)))
            for feature, at in own.groups.items()
            for column in np.flatnonzero(own.shifts[at].any(axis=0))
        }
        self._costs = {feature: np.append(problem.least_costs[at], 0) for feature, at in own.groups.items()}
        self._crossings: dict[tuple[int, bytes], int] = {}
        self._root = program.variable(1, 1)

    def leaves(self, tree: Any) -> Iterator[tuple[int, int]]:
        """The flow and the node of each leaf within reach."""
        waiting = [_Branch(0, self._root, {})]
        while waiting:
            branch = waiting.pop()
            if tree.children_left[branch.node] == _LEAF:
                yield branch.flow, branch.node
            else:
                waiting += self._split(tree, branch)

    def _split(self, tree: Any, branch: _Branch) -> list[_Branch]:
        node = branch.node
        column, threshold = int(tree.feature[node]), tree.threshold[node]
        value = self._base[column]
        stays_left = tree.missing_go_to_left[node] if np.isnan(value) else value <= threshold
        near, far = (tree.children_left[node], tree.children_right[node])[:: 1 if stays_left else -1]
        if column not in self._inputs:
            return [_Branch(near, branch.flow, branch.allowed)]
        feature, values = self._inputs[column]
        crosses = (values <= threshold) != stays_left
        sides = [
            (child, branch.allowed | {feature: side & branch.allowed.get(feature, True)})
            for child, side in ((near, ~crosses), (far, crosses))
        ]
        sides = [(child, allowed) for child, allowed in sides if self._within_reach(allowed)]
        # No solution takes a side that is out of reach, so the other needs no constraint.
        flows = self._fork(branch.flow, feature, crosses) if len(sides) == 2 else [branch.flow] * len(sides)
        return [_Branch(child, flow, allowed) for (child, allowed), flow in zip(sides, flows, strict=True)]

    def _within_reach(self, allowed: dict[int, Bools]) -> bool:
        forced = [self._costs[feature][own] for feature, own in allowed.items() if not own[-1]]
        if len(forced) > self._problem.most_actions or not all(len(costs) for costs in forced):
            return False
        return bool(sum(costs.min() for costs in forced) <= self._problem.ceiling)

    def _fork(self, flow: int, feature: int, crosses: Bools) -> list[int]:
        """The flows to the side that the row is on now, and to the other."""
        program, crossing = self._program, self._crossing(feature, crosses)
        near, far = program.variable(), program.variable()
        program.equate(flow, ([near, far], 1))
        program.require(([near, crossing], 1), high=1)
        program.require((far, 1), (crossing, -1), high=0)
        return [near, far]

    def _crossing(self, feature: int, crosses: Bools) -> int:
        """Shared by all trees, and binary so that the solver can branch on a threshold, not only a value."""
        if (key := (feature, crosses.tobytes())) not in self._crossings:
            self._crossings[key] = self._program.binary()
            picks = self._picks[self._problem.candidates.groups[feature]]
            self._program.equate(self._crossings[key], (picks[crosses[:-1]], 1))
        return self._crossings[key]


def _as_trees_see(values: Floats) -> Floats:
    """scikit-learn rounds inputs to float32, and compares them with float64 thresholds."""
    return values.astype(np.float32).astype(np.float64)


@dataclass(frozen=True)
class Goal:
    scorer: Scorer
    least: float
    ties: bool
    """Whether a score of exactly `least` is a yes."""

    def met(self, scores: Floats) -> Bools:
        return scores >= self.least + (0.0 if self.ties else _TIE)


def read_goal(estimator: Any, decoder: OutputDecoder) -> Goal:
    _check_supported(estimator)
    cutoff, (column,) = decoder.cutoff, decoder.columns
    assert isinstance(cutoff, OneSided | None)
    sign = 1 if cutoff is None else cutoff.sign
    if isinstance(estimator, DecisionTreeClassifier | RandomForestClassifier | ExtraTreesClassifier):
        forest = Forest(getattr(estimator, "estimators_", [estimator]), column, sign)
        return Goal(forest, sign * (0.5 if cutoff is None else cutoff.value), ties=cutoff is not None)
    least = 0.0 if cutoff is None else cutoff.value
    if cutoff is not None and decoder.output is Output.PROBABILITIES:
        least = float(np.clip(logit(least), -_CERTAIN, _CERTAIN))
    scorer = _decision_function(estimator, sign if column == 1 else -sign)
    return Goal(scorer, sign * least, ties=cutoff is not None)


def check_cutoff(goal: Goal, decoder: OutputDecoder, inputs: Floats, scores: Floats) -> None:
    """A cutoff on a probability was read as one on log-odds, which holds only for a logistic link."""
    if (
        not isinstance(decoder.cutoff, OneSided)
        or decoder.output is not Output.PROBABILITIES
        or isinstance(goal.scorer, Forest)
    ):
        return
    if not np.allclose(expit(decoder.cutoff.sign * goal.scorer(inputs)), scores, rtol=0, atol=_AGREEMENT):
        raise ModelError(
            "OrdCE cannot use a cutoff with this model, whose probabilities are not the logistic function "
            "of its decision values. Make a class the target."
        )


def _check_supported(estimator: Any) -> None:
    name = type(estimator).__name__
    others = DecisionTreeClassifier | RandomForestClassifier | ExtraTreesClassifier | MLPClassifier
    if not (isinstance(estimator, others) or _is_linear(estimator)):
        raise ModelError(f"{_SUPPORTED}. This model is a {name}.")
    if len(estimator.classes_) != 2:
        raise ModelError(f"{_SUPPORTED}. This {name} has {len(estimator.classes_)} classes.")
    if isinstance(estimator, MLPClassifier):
        if (n_hidden := len(estimator.coefs_) - 1) != 1:
            raise ModelError(f"{_SUPPORTED}. This {name} has {n_hidden} hidden layers.")
        if estimator.activation != "relu":
            raise ModelError(f"{_SUPPORTED}. This {name} uses {quoted(estimator.activation)}.")


def _is_linear(estimator: Any) -> bool:
    # The base class of the linear classifiers is private, so they are known by their package.
    in_package = any(kind.__module__.startswith("sklearn.linear_model") for kind in type(estimator).__mro__)
    return (in_package or isinstance(estimator, LinearSVC | LinearDiscriminantAnalysis)) and bool(
        is_classifier(estimator)
    )


def _decision_function(estimator: Any, sign: int) -> Scorer:
    if isinstance(estimator, MLPClassifier):
        output = _linear(estimator.coefs_[1], estimator.intercepts_[1], sign)
        return Network(_dense(estimator.coefs_[0]), _dense(estimator.intercepts_[0]), output)
    return _linear(estimator.coef_, estimator.intercept_, sign)


def _linear(weights: Any, bias: Any, sign: int) -> Linear:
    return Linear(sign * _dense(weights).ravel(), sign * _dense(bias).item())


def _dense(array: Any) -> Floats:
    return np.asarray(array.toarray() if hasattr(array, "toarray") else array, dtype=np.float64)
