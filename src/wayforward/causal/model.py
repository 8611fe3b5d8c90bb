"""The causal graph as the user gives it and reads it back."""

from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import pandas as pd

from wayforward.causal.equations import Equation, parse_equation
from wayforward.causal.mechanisms import Choice
from wayforward.causal.order import topological_order
from wayforward.errors import GraphError, quoted

Name = int | str


@dataclass(frozen=True)
class ChildReport:
    child: str
    parents: tuple[str, ...]
    choice: Choice

    def __str__(self) -> str:
        spread = f" mean, {self.choice.spread} spread" if self.choice.spread else ""
        family = f"{self.child} <- {', '.join(self.parents)}"
        return f"{family}: {self.choice.form}{spread} ({self.choice.rows:,} rows)"


class CausalModel:
    """Which features cause which, and any equations that are already known.

    Args:
        edges: (cause, effect) pairs of column names, or a `networkx.DiGraph`.
        equations: A known equation for some children; the others are fitted. Each is either a linear
            equation, `{"intercept": 0.1, "coefficients": {"a": 2.0}, "sd": 0.5}` or just `{"a": 2.0}`,
            or a function from a DataFrame of the parents to the child's mean. For a child with levels,
            the function returns one column of probabilities per level. An intercept or a spread that is
            left out is fitted.
    """

    def __init__(
        self,
        edges: Iterable[Any],
        *,
        equations: Mapping[Any, Mapping[Any, Any] | Callable[[pd.DataFrame], Any]] | None = None,
    ) -> None:
        self._edges = _read_edges(edges)
        self._equations = _read_equations(equations)
        self._reports: tuple[ChildReport, ...] | None = None
        self._names: dict[str, str] = {}
        _refuse_cycles(self._edges)

    @property
    def edges(self) -> list[tuple[Name, Name]]:
        """The (cause, effect) pairs, in the order given and without repeats."""
        return list(self._edges)

    @property
    def summary(self) -> pd.DataFrame:
        """One row per child: what was chosen, and each candidate's mean held-out log-likelihood."""
        if self._reports is None:
            raise GraphError(
                "This causal model is not fitted. Read `explainer.causal_model_.summary` instead."
            )
        chosen = [(r.child, r.parents, r.choice.form, r.choice.spread, r.choice.rows) for r in self._reports]
        scores = pd.DataFrame([report.choice.log_likelihoods for report in self._reports], dtype=float)
        table = pd.DataFrame(chosen, columns=["child", "parents", "form", "spread", "rows"])
        return table.join(scores.rename(columns=lambda name: "loglik_" + name.replace(" ", "_")))

    def plot(self, ax: Any = None) -> Any:
        """Draw the graph with causes above their effects, and return the Matplotlib axes."""
        from wayforward.networks.graph_plot import draw_graph

        if not self._edges:
            raise GraphError("This graph has no edges to draw.")
        return draw_graph([(str(cause), str(effect)) for cause, effect in self._edges], self._names, ax)

    def __repr__(self) -> str:
        known = f", {_counted(len(self._equations), 'known equation')}" if self._equations else ""
        fitted = "not fitted" if self._reports is None else "fitted"
        return f"<CausalModel: {_counted(len(self._edges), 'edge')}{known}, {fitted}>"

    def __str__(self) -> str:
        lines = self._reports or [f"{cause} -> {effect}" for cause, effect in self._edges]
        return "\n  ".join([repr(self), *map(str, lines)])


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _read_edges(edges: Any) -> tuple[tuple[Name, Name], ...]:
    if hasattr(edges, "is_directed"):  # A networkx graph, recognised without importing networkx.
        if not edges.is_directed():
            raise GraphError(
                "The graph is undirected. Give a networkx.DiGraph, with edges from cause to effect."
            )
        edges = edges.edges()
    if isinstance(edges, str | bytes | pd.DataFrame) or not isinstance(edges, Iterable):
        raise GraphError(
            f"A graph must be (cause, effect) pairs or a networkx.DiGraph, not a {type(edges).__name__}."
        )
    distinct: dict[tuple[str, str], tuple[Name, Name]] = {}
    for cause, effect in map(_read_edge, edges):
        distinct.setdefault((str(cause), str(effect)), (cause, effect))
    return tuple(distinct.values())


def _read_edge(edge: object) -> tuple[Name, Name]:
    ends = (
        list(edge) if isinstance(edge, Iterable) and not isinstance(edge, str | bytes | Set | Mapping) else []
    )
    if len(ends) != 2:
        raise GraphError(f"Each edge must be a (cause, effect) pair, not {quoted(edge)}.")
    cause, effect = (int(e) if isinstance(e, Integral) and not isinstance(e, bool) else str(e) for e in ends)
    if str(cause) == str(effect):
        raise GraphError(f"The graph has an edge from {quoted(cause)} to itself.")
    return cause, effect


def _read_equations(equations: object) -> dict[str, Equation]:
    if equations is None:
        return {}
    if not isinstance(equations, Mapping):
        raise GraphError(f"`equations` must map each child's name to its equation, not {quoted(equations)}.")
    return {str(child): parse_equation(str(child), written) for child, written in equations.items()}


def _refuse_cycles(edges: tuple[tuple[Name, Name], ...]) -> None:
    names = list(dict.fromkeys(str(name) for edge in edges for name in edge))
    node = {name: index for index, name in enumerate(names)}
    topological_order(len(names), [(node[str(cause)], node[str(effect)]) for cause, effect in edges], names)
