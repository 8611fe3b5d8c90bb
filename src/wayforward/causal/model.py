"""The causal graph as the user gives it and reads it back."""

from collections.abc import Callable, Collection, Iterable, Mapping, Set
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import pandas as pd

from wayforward.causal.equations import Equation, parse_equation
from wayforward.causal.findings import Check, Effect, Findings
from wayforward.causal.mechanisms import Choice
from wayforward.causal.order import topological_order
from wayforward.causal.statements import Statement, merged, read_statement
from wayforward.errors import GraphError, quoted

Name = int | str
Edge = tuple[Name, Name]
_FIGURES = ("estimate", "low", "high")


@dataclass(frozen=True)
class ChildReport:
    child: str
    parents: tuple[str, ...]
    choice: Choice

    def __str__(self) -> str:
        spread = f" mean, {self.choice.spread} spread" if self.choice.spread else ""
        family = f"{self.child} <- {', '.join(self.parents)}"
        return f"{family}: {self.choice.form}{spread} ({self.choice.rows:,} rows)"


@dataclass(frozen=True)
class Report:
    """What a fitted graph can tell of itself."""

    children: tuple[ChildReport, ...]
    findings: Findings | None
    """A saved file of format 1 has none."""
    features: dict[str, str]
    """For each node, its feature's name, which is another for a dummy column."""
    names: dict[str, str]
    """For some nodes, the words that the rules have for them."""


class CausalModel:
    """Which features cause which, and any equations that are already known.

    Args:
        edges: (cause, effect) pairs of column names, or a `networkx.DiGraph`. A third item, a dict, or a
            networkx edge's attributes, may state what `add_edge` takes.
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
        self._report: Report | None = None

    def add_edge(
        self,
        cause: Name,
        effect: Name,
        *,
        sign: str | int | None = None,
        coefficient: float | None = None,
        se: float | None = None,
        level: Any = None,
        settled: bool | None = None,
    ) -> None:
        """Add an edge, or replace what is stated about one. It counts from the next `fit`.

        Args:
            cause: A column's name.
            effect: Another's. For `sign` or `coefficient`, it must be a number.
            sign: "+" or "-": the way that the effect goes when the cause rises, or turns from no to yes.
            coefficient: By how much, for one unit of the cause. It stands whatever the data say.
            se: The coefficient's standard error. Without one it is taken as exact.
            level: For a cause that is a category, the level that is meant, against all its others.
            settled: False if the edge's direction is a guess.

        >>> graph = CausalModel([("age", "pressure")])
        >>> graph.add_edge("drug", "pressure", coefficient=-9, se=1.5)
        >>> graph.edges
        [('age', 'pressure'), ('drug', 'pressure')]
        """
        stated = {"sign": sign, "coefficient": coefficient, "se": se, "level": level, "settled": settled}
        ends, statement = _read_edge((cause, effect, stated))
        ends = next((edge for edge in self._edges if _key(edge) == _key(ends)), ends)
        edges = self._edges | {ends: statement}
        _refuse_cycles(edges)
        self._edges, self._report = edges, None

    @property
    def edges(self) -> list[tuple[Name, Name]]:
        """The (cause, effect) pairs, in the order given and without repeats."""
        return list(self._edges)

    def _fitted(self, wanted: str) -> Report:
        if self._report is None:
            raise GraphError(
                f"This causal model is not fitted. Read `explainer.causal_model_.{wanted}` instead."
            )
        return self._report

    def _findings(self, wanted: str) -> Findings:
        if (findings := self._fitted(wanted).findings) is None:
            raise GraphError(f"This explainer was saved in format 1, which has no {wanted}. Fit it again.")
        return findings

    @property
    def summary(self) -> pd.DataFrame:
        """One row per child: what was chosen, and each candidate's mean held-out log-likelihood."""
        children = self._fitted("summary").children
        chosen = [(r.child, r.parents, r.choice.form, r.choice.spread, r.choice.rows) for r in children]
        scores = pd.DataFrame([report.choice.log_likelihoods for report in children], dtype=float)
        table = pd.DataFrame(chosen, columns=["child", "parents", "form", "spread", "rows"])
        return table.join(scores.rename(columns=lambda name: "loglik_" + name.replace(" ", "_")))

    @property
    def effects(self) -> pd.DataFrame:
        """Each edge's average effect in the columns' own units, with a 95% interval.

        The columns are `cause`, `effect`, `level`, `estimate`, `low`, `high`, `rows` and `source`. An
        estimate is for one more unit of a number, or for a `level` of the cause against its commonest.
        Where the effect has levels, it is the change in the probability of a `level` of the effect. Where
        both have levels, `level` is the pair.
        """
        effects = self._findings("effects").effects
        lines = [(e.cause, e.effect, None, e.estimate, e.low, e.high, e.rows, e.source) for e in effects]
        table = pd.DataFrame(lines, columns=["cause", "effect", "level", *_FIGURES, "rows", "source"])
        levels = pd.Series([_level(effect) for effect in effects], dtype=object)
        return table.assign(level=levels).astype(dict.fromkeys(_FIGURES, float) | {"rows": int})

    @property
    def checks(self) -> pd.DataFrame:
        """A test of each independence that the graph implies, with the largest failures first.

        The columns are `first`, `second`, `given`, `size`, `p` and `rejected`. Where a check is rejected,
        the two columns are related in a way that the graph does not allow for.
        """
        lines = [check.model_dump() for check in self._findings("checks").checks]
        table = pd.DataFrame(lines, columns=list(Check.model_fields))
        return table.astype({"size": float, "p": float, "rejected": bool})

    def plot(self, ax: Any = None) -> Any:
        """Draw the graph with causes above their effects, and return the Matplotlib axes.

        Once it is fitted, each edge shows its effect's sign, size and doubt, and a key says how.
        """
        from wayforward.causal.marks import edge_marks
        from wayforward.networks.graph_plot import draw_graph

        if not self._edges:
            raise GraphError("This graph has no edges to draw.")
        edges, report = [_key(edge) for edge in self._edges], self._report
        if report is None or report.findings is None:
            return draw_graph(edges, {} if report is None else report.names, {}, ax)
        # Effects are between features, so a group of dummy columns is one node.
        edges = list(dict.fromkeys((report.features[one], report.features[other]) for one, other in edges))
        names = {report.features[node]: name for node, name in report.names.items()}
        return draw_graph(edges, names, edge_marks(report.findings.effects), ax)

    def __repr__(self) -> str:
        known = f", {_counted(len(self._equations), 'known equation')}" if self._equations else ""
        fitted = "not fitted" if self._report is None else "fitted"
        return f"<CausalModel: {_counted(len(self._edges), 'edge')}{known}, {fitted}>"

    def __str__(self) -> str:
        children = () if self._report is None else self._report.children
        lines = children or [f"{cause} -> {effect}" for cause, effect in self._edges]
        return "\n  ".join([repr(self), *map(str, lines)])


def _level(effect: Effect) -> object:
    levels = tuple(level for level in (effect.cause_level, effect.effect_level) if level is not None)
    return levels if len(levels) == 2 else next(iter(levels), None)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _key(edge: Edge) -> tuple[str, str]:
    return str(edge[0]), str(edge[1])


def _read_edges(edges: Any) -> dict[Edge, Statement]:
    if hasattr(edges, "is_directed"):  # A networkx graph, recognised without importing networkx.
        if not edges.is_directed():
            raise GraphError(
                "The graph is undirected. Give a networkx.DiGraph, with edges from cause to effect."
            )
        edges = edges.edges(data=True)
    if isinstance(edges, str | bytes | pd.DataFrame) or not isinstance(edges, Iterable):
        raise GraphError(
            f"A graph must be (cause, effect) pairs or a networkx.DiGraph, not a {type(edges).__name__}."
        )
    spelled: dict[tuple[str, str], Edge] = {}
    distinct: dict[Edge, Statement] = {}
    for ends, statement in map(_read_edge, edges):
        edge = spelled.setdefault(_key(ends), ends)
        distinct[edge] = merged(edge, distinct.get(edge, Statement()), statement)
    _refuse_cycles(distinct)
    return distinct


def _read_edge(edge: object) -> tuple[Edge, Statement]:
    ends = (
        list(edge) if isinstance(edge, Iterable) and not isinstance(edge, str | bytes | Set | Mapping) else []
    )
    attributes = ends.pop() if len(ends) == 3 and isinstance(ends[2], Mapping) else {}
    if len(ends) != 2:
        raise GraphError(f"Each edge must be a (cause, effect) pair, not {quoted(edge)}.")
    cause, effect = (int(e) if isinstance(e, Integral) and not isinstance(e, bool) else str(e) for e in ends)
    if str(cause) == str(effect):
        raise GraphError(f"The graph has an edge from {quoted(cause)} to itself.")
    return (cause, effect), read_statement(cause, effect, attributes)


def _read_equations(equations: object) -> dict[str, Equation]:
    if equations is None:
        return {}
    if not isinstance(equations, Mapping):
        raise GraphError(f"`equations` must map each child's name to its equation, not {quoted(equations)}.")
    return {str(child): parse_equation(str(child), written) for child, written in equations.items()}


def _refuse_cycles(edges: Collection[Edge]) -> None:
    names = list(dict.fromkeys(str(name) for edge in edges for name in edge))
    node = {name: index for index, name in enumerate(names)}
    topological_order(len(names), [(node[str(cause)], node[str(effect)]) for cause, effect in edges], names)
