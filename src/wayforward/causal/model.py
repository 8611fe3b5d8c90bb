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

    The graph may leave out columns and causes. Repeated edges count once, and any dummy column stands for its
    whole group. An equation takes one of two forms:

    - Linear, for a number: `{"intercept": 0.1, "coefficients": {"a": 2.0}, "sd": 0.5}`, or just `{"a": 2.0}`.
        An intercept or a spread that is left out is fitted, and a parent with no coefficient has no effect. A
        coefficient multiplies a number, a dummy column, a numeric or boolean level, or the rank from 0 of an
        ordinal with text levels.
    - A function from a DataFrame of the parents to the child's mean, or for a child with levels, to one
        column of probabilities a level. A pandas answer is read by its index, and an array in order. It must
        answer for each row by itself. It is not saved, so `load` needs it again.

    Args:
        edges: (cause, effect) pairs of column names, or a `networkx.DiGraph`. A third item, a dict, or a
            networkx edge's attributes, may state what `add_edge` takes. Other attributes are read past.
        equations: A known equation for some children. The others are fitted.

    Raises:
        GraphError: There is a cycle. An unknown column, or one of text, dates or identifiers, raises at
            `fit`.

    Examples:
        >>> import wayforward as wf
        >>> explainer, X = wf.example()
        >>> graph = wf.CausalModel([("debt", "credit_score")], equations={"credit_score": {"debt": -0.02}})
        >>> explainer.set_params(graph=graph).fit(X).causal_model_.effects[["cause", "estimate", "source"]]
          cause  estimate    source
        0  debt     -0.02  equation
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
            cause: A column's name. No and yes, false and true, or off and on count as 0 and 1, and an ordinal
                with text levels as its ranks. Any other category needs `level`.
            effect: Another's. For `sign` or `coefficient`, it must be a number with no known equation.
            sign: "+" or "-". The size is fitted, and a move that the fitted curve would send the other way
                has no effect. Where the data contradict the sign or do not show it, no plan changes that
                cause.
            coefficient: The effect of one unit of the cause, whatever the data say. The child's other edges
                are fitted to what it leaves.
            se: The coefficient's standard error. Without one it is taken as exact.
            level: The level of the cause that is meant, against the commonest other one.
            settled: False if the edge's direction is a guess. No plan then rests on it.

        Examples:
            >>> import wayforward as wf
            >>> graph = wf.CausalModel([("age", "pressure")])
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
        """One row per child: its `parents`, the chosen `form` and `spread`, and the `rows` used.

        `loglik_<candidate>` is each one's mean held-out log-likelihood, or NaN if it was not tried. Means are
        compared under a constant spread, and spreads around the final mean.
        """
        children = self._fitted("summary").children
        chosen = [(r.child, r.parents, r.choice.form, r.choice.spread, r.choice.rows) for r in children]
        scores = pd.DataFrame([report.choice.log_likelihoods for report in children], dtype=float)
        table = pd.DataFrame(chosen, columns=["child", "parents", "form", "spread", "rows"])
        return table.join(scores.rename(columns=lambda name: "loglik_" + name.replace(" ", "_")))

    @property
    def effects(self) -> pd.DataFrame:
        """Each edge's effect with the child's other parents held still, averaged over the training rows.

        - `estimate` is for one more unit of the `cause`, or for its `level` in place of its commonest. It is
            in the units of the `effect`, or in the probability of the effect's `level`. Where both have
            levels, `level` is the pair. Each end lists its 50 commonest levels, and no rare one.
        - `low` and `high` are a 95% interval. It allows for a curve that the fitted form lacks, so it can be
            lopsided, and up to four times as wide as a straight line's. It does not allow for a wrong graph.
        - `rows` are those that the child was fitted on.
        - `source` is `fitted`; `coefficient`, `sign` or `equation` where yours decided it; or why there is no
            figure: `too few rows`, `immutable` or `derived`.

        A unit's effect is the slope over a fifth of the cause's standard deviation, or over one whole unit if
        that is more. A 0/1 column is a number.
        """
        effects = self._findings("effects").effects
        lines = [(e.cause, e.effect, None, e.estimate, e.low, e.high, e.rows, e.source) for e in effects]
        table = pd.DataFrame(lines, columns=["cause", "effect", "level", *_FIGURES, "rows", "source"])
        levels = pd.Series([_level(effect) for effect in effects], dtype=object)
        return table.assign(level=levels).astype(dict.fromkeys(_FIGURES, float) | {"rows": int})

    @property
    def checks(self) -> pd.DataFrame:
        """A test of each independence that the graph implies, with the largest failures first.

        `first` and `second` should be unrelated, `given` some others. `size` is how closely they are related
        all the same, from 0 to 1. `p` is adjusted by Holm's method, and at 0.01 or less, the check is
        `rejected`. A column that the graph leaves out is taken to have no causes and no effects.

        The test is the generalised covariance measure, on 10,000 rows, or 2,000 at 200 columns, without
        missing and stray cells. Past about 140 columns, only each feature's most suspect pairs are tested,
        though `p` allows for all; the table keeps 300. A category is tested on its 16 commonest levels, and
        as a parent, on rows in its 100 commonest. A pair with a constant column, or under 20 rows to spare,
        has no check.
        """
        lines = [check.model_dump() for check in self._findings("checks").checks]
        table = pd.DataFrame(lines, columns=list(Check.model_fields))
        return table.astype({"size": float, "p": float, "rejected": bool})

    def plot(self, ax: Any = None) -> Any:
        """Draw the graph with causes above their effects, and return the Matplotlib axes.

        Once it is fitted, each edge has its effect and the distance to the farther end of its interval, and a
        key explains the marks. A wider line is a larger effect. A dashed one cannot be told from zero, and a
        dotted one has no estimate. A grey one differs by level, and shows the largest. A framed label was
        stated, with `!` if the data disagree. A ring marks a guessed direction. Labels that would overlap
        lose the interval, and then the figure.

        Args:
            ax: The axes to draw on. By default, new ones.

        Examples:
            >>> import wayforward as wf
            >>> explainer, X = wf.example()
            >>> explainer.causal_model_.plot().figure.savefig("graph.png")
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
