"""Linear models and ReLU networks, as numbers and as constraints."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from wayforward.arrays import Floats, Ints
from wayforward.methods.baselines.ordce.problem import Problem
from wayforward.methods.baselines.ordce.program import Program, Terms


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
