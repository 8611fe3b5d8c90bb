"""The report's section on effects: their sizes, how many plans lean on each, and the graph's checks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wayforward.causal.findings import Effect
from wayforward.causal.sentences import Edge, Phrases, by_edge, figures, lacks_size, leading, verdict, weight
from wayforward.records.record import Provenance, Wording
from wayforward.render.provenance import MOST_OF_AN_EDGE

_MOST_LINES = 500
_MOST_TOLD = 3
_SOURCES = {
    "fitted": "Fitted",
    "sign": "Stated sign",
    "coefficient": "Stated",
    "equation": "Known equation",
    "too few rows": "Too few rows",
    "immutable": "Never changes",
    "derived": "Formula",
}
_DOUBTS = {"fitted": "Cannot be told from zero", "sign": "The data do not show it"}


class EdgeUse:
    """For each edge that plans count on, how many rows' best plans lean on it."""

    def __init__(self, effects: Iterable[Effect]) -> None:
        self.plans = {(one.cause, one.effect): 0 for one in effects if one.applied and one.estimate != 0}

    def add(self, steps: pd.DataFrame) -> None:
        """Count more rows of `Result.steps`."""
        steps = steps.loc[steps["plan"] == 0, ["row", "step", "feature", "kind"]]
        if not self.plans or steps.empty:
            return
        longest = int(steps["step"].max()) + 1
        moments = steps["row"].to_numpy() * longest + steps["step"].to_numpy()
        follows, places = (steps["kind"] == "effect").to_numpy(), steps.groupby("feature").indices
        for cause, effect in self.plans:
            if cause in places and effect in places:
                followed = places[effect][follows[places[effect]]]
                both = np.intersect1d(moments[places[cause]], moments[followed])
                self.plans[cause, effect] += len(np.unique(both // longest))


@dataclass(frozen=True)
class Figure:
    size: str
    interval: str
    contrast: str


@dataclass(frozen=True)
class Line:
    """One edge in the table."""

    cause: str
    effect: str
    settled: bool
    figures: list[Figure]
    rows: int
    source: str
    remark: str
    plans: int | None
    """None where no plan counts on the edge."""


@dataclass(frozen=True)
class Section:
    sentences: dict[str, list[str]]
    """By heading."""
    verdict: str
    """Empty where the graph had no checks."""
    failures: list[str]
    lines: list[Line]
    n_left_out: int
    most_of_an_edge: int = MOST_OF_AN_EDGE


def effects_section(provenance: Provenance, wording: Wording, plans: Mapping[Edge, int]) -> Section | None:
    """The edges that most plans lean on come first. None where nothing was found out about a graph."""
    if not provenance.effects:
        return None
    words, edges = Phrases(wording.names, wording.units), by_edge(provenance.effects)
    order = sorted(edges, key=lambda edge: (-plans.get(edge, -1), -weight(edges[edge][0])))
    used = [leading(edges[edge]) for edge in order if plans.get(edge)]
    sentences = {
        "What plans lean on most": [words.sentence(one) for one in used if one.estimate][:_MOST_TOLD],
        "Where the data disagree": [words.dispute(own[0]) for own in edges.values() if own[0].disputed],
    }
    lines = [_line(edges[edge], words, plans.get(edge)) for edge in order[:_MOST_LINES]]
    failures = list(map(words.failure, provenance.failed_checks))
    checked = verdict(provenance.n_failed_checks, provenance.n_checks, len(failures))
    return Section(sentences, checked * bool(provenance.n_checks), failures, lines, len(order) - len(lines))


def _line(effects: list[Effect], words: Phrases, plans: int | None) -> Line:
    first = effects[0]
    doubt = _DOUBTS.get(first.source, "") * (not first.applied)
    sized = [one for one in effects if one.estimate is not None and not lacks_size(one)]
    return Line(
        cause=words.name(first.cause),
        effect=words.name(first.effect),
        settled=first.settled,
        figures=[_figure(effect, words) for effect in sized],
        rows=first.rows,
        source=_SOURCES[first.source],
        remark="The data disagree" if first.disputed else doubt,
        plans=plans,
    )


def _figure(effect: Effect, words: Phrases) -> Figure:
    estimate = effect.estimate or 0.0
    size, *ends = figures(effect, estimate, effect.low, effect.high)
    of = "" if effect.effect_level is None else f"in {words.outcome(effect)}, "
    unused = "" if effect.applied else "; not applied"
    signed = "+" * (estimate > 0) + words.amount(effect, size)
    return Figure(signed, words.interval(effect, ends).strip(), of + words.condition(effect) + unused)
