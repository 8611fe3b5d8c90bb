"""What raises CIAR's causal edge score: `plausibility`, two Gaussians, and two readings that are not ours."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.reproduce import contenders, drawing, markup, published
from benchmarks.reproduce.ciar_tables import entries_for
from benchmarks.reproduce.scores import Record, by_ciar_paper
from benchmarks.reproduce.section import Section, by_data
from benchmarks.reproduce.study import Entry, Run, Study
from benchmarks.reproduce.true_world import linear_means
from wayforward.datasets.hidden_causes import true_log_density

_EMPTY = -4.0
"""Between X3's two modes, its true log-density is under this."""
_MEASURES = ["validity", "CES", "proximity (A)", "in the gap %"]
_BASELINES = (contenders.DG_SCM, contenders.ORDCE_PRINTED, contenders.CIAR_PRINTED)
_AT_MEANS = replace(contenders.CIAR_PRINTED, label="CIAR, paper(), descendants at their means")


def _entries(study: Study) -> list[Entry]:
    compared = [*_BASELINES, *contenders.PLAUSIBLE]
    return [
        *entries_for(study, [*compared, *contenders.FULLY_TRAINED], ["synthetic"]),
        *entries_for(study, [*compared, _AT_MEANS, *contenders.DRAWN_IN], ["sangiovese"]),
    ]


def with_descendants_at_means(run: Run) -> Run:
    """Each feature downstream of an action, unless it was acted on itself, loses its own noise."""
    ends, equations = run.proposals.ends.copy(), run.job.problem.source.equations or {}
    steps = run.proposals.steps
    acted = {name: np.isin(np.arange(len(ends)), steps.loc[steps["feature"] == name, "row"]) for name in ends}
    moved = dict(acted)
    for child, mean in linear_means(equations).items():
        follows = np.any([moved[parent] for parent in equations[child]["coefficients"]], axis=0)
        ends[child] = ends[child].mask(follows & ~acted[child], mean(ends))
        moved[child] = acted[child] | follows
    return replace(run, proposals=replace(run.proposals, ends=ends))


def _record(run: Run) -> Record:
    has_gap = run.job.problem.source.hidden_causes is not None
    in_gap = (true_log_density(run.proposals.ends)["X3"] < _EMPTY).mean() if has_gap else np.nan
    return by_ciar_paper(run) | {"in the gap %": 100 * in_gap}


def _records(study: Study, entry: Entry) -> list[Record]:
    runs = [run for (run,) in study.runs(entry)]
    return [_record(with_descendants_at_means(run) if entry.contender is _AT_MEANS else run) for run in runs]


def _table(study: Study, entries: Sequence[Entry]) -> str:
    lines = [
        [entry.data, entry.contender.label, *markup.cells(_records(study, entry), _MEASURES)]
        for entry in entries
    ]
    return markup.table(["data", "method", *_MEASURES], lines)


def _figure(study: Study, entries: Sequence[Entry]) -> Figure:
    groups = by_data(entries)
    figure, axes = drawing.panels(1, len(groups), width=4.2)
    for ax, (data, own) in zip(axes[0], groups.items(), strict=True):
        means = {entry.contender.label: pd.DataFrame(_records(study, entry)).mean() for entry in own}
        points = pd.DataFrame(means).loc[["proximity (A)", "CES"]]
        curve = points.filter([each.label for each in contenders.PLAUSIBLE])
        ax.plot(*curve.to_numpy(), marker=".", color=drawing.DARK[1], label="plausibility 0, 0.5, 1, 4")
        drawn_in = points.filter([each.label for each in contenders.DRAWN_IN])
        ax.plot(*drawn_in.to_numpy(), ".--", color=drawing.LIGHT[1], label="every value drawn in")
        for each, marker in zip(_BASELINES, "s^D", strict=True):
            ax.plot(*points.filter([each.label]).to_numpy(), marker, color="#777777", label=each.label)
        figures = published.CIAR[data, "CIAR"].split()
        ax.plot(
            float(figures[5]), float(figures[1]), "*", ms=10, color=drawing.DARK[0], label="CIAR, published"
        )
        ax.set(xlabel="action distance", ylabel="causal edge score", xlim=(0, None))
        drawing.title(ax, data)
    drawing.legend(figure, markerscale=1)
    return figure


SECTIONS = {"ciar-figure-plausibility": Section(_entries, _table, _figure)}
