"""Figures 6 to 8 of "Fast Conditional Intervention in Algorithmic Recourse with Reinforcement Learning"."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import wayforward as wf
from benchmarks.reproduce import contenders, drawing, markup
from benchmarks.reproduce.ciar_tables import entries_for
from benchmarks.reproduce.scores import Record, by_ciar_paper
from benchmarks.reproduce.section import Section, by_data
from benchmarks.reproduce.study import Entry, Study
from wayforward.datasets.hidden_causes import true_log_density

_BAND = 2.5
_DOTS, _ARROWS = 300, 25
_PLANE = ["X2", "X3"]


def _ablation_records(study: Study, entry: Entry) -> list[Record]:
    return [by_ciar_paper(run) for (run,) in study.runs(entry)]


def _ablation_table(study: Study, entries: Sequence[Entry]) -> str:
    measures = ["validity", "CES", "CES median", "proximity (A)"]
    lines = []
    for entry in entries:
        records = _ablation_records(study, entry)
        lines.append([entry.data, entry.contender.label, len(records), *markup.cells(records, measures)])
    return markup.table(["data", "variant", "seeds", *measures], lines)


def _ablation_figure(study: Study, entries: Sequence[Entry]) -> Figure:
    groups = by_data(entries)
    figure, axes = drawing.panels(1, len(groups), width=3.6)
    for ax, (data, own) in zip(axes[0], groups.items(), strict=True):
        neither, *scores = (pd.DataFrame(_ablation_records(study, entry))["CES"] for entry in own)
        etas = [f"{wf.CIAR.paper(**entry.contender.settings).eta:g}" for entry in own[1:]]
        means, spreads = [each.mean() for each in scores], np.nan_to_num([each.std() for each in scores])
        ax.errorbar(etas, means, spreads, color=drawing.DARK[1], marker=".", capsize=3, label="with effects")
        ax.axhline(neither.mean(), color=drawing.DARK[0], linestyle="--", label="no effects, η = 0")
        ax.set(xlabel="η", ylabel="causal edge score")
        drawing.title(ax, data)
    drawing.legend(figure)
    return figure


def true_band(x2: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of X3 given X2, less and plus 2.5 standard deviations, by summing the true density."""
    x3 = np.linspace(-20, 60, 401)
    grid = pd.DataFrame({"X0": 50, "X1": 0, "X2": x2.repeat(len(x3)), "X3": np.tile(x3, len(x2)), "X4": 0})
    weights = np.exp(true_log_density(grid)["X3"].to_numpy()).reshape(len(x2), -1) * (x3[1] - x3[0])
    mean = weights @ x3
    reach = _BAND * np.sqrt(weights @ x3**2 - mean**2)
    return mean - reach, mean + reach


def _patterns(study: Study, entries: Sequence[Entry]) -> Figure:
    figure, axes = drawing.panels(1, len(entries), width=3.2, sharex=True, sharey=True)
    x2 = np.linspace(-1.5, 5.5, 50)
    for ax, entry in zip(axes[0], entries, strict=True):
        run = study.runs(entry)[0][0]
        before, after = run.rows[_PLANE], run.proposals.ends[_PLANE]
        ax.fill_between(x2, *true_band(x2), color="#eef3f7", label="true band")
        drawing.dots(ax, run.job.problem.train[_PLANE].head(1500), "#c9c9c9", "training rows")
        drawing.dots(ax, before.head(_DOTS), drawing.LIGHT[0], "rejected rows")
        drawing.dots(ax, after.head(_DOTS), drawing.DARK[1], "counterfactuals")
        drawing.arrows(ax, before.head(_ARROWS), after.head(_ARROWS))
        ax.set(xlabel="X2", ylabel="X3", ylim=(-8, 24))
        drawing.title(ax, entry.contender.label)
    drawing.legend(figure)
    return figure


def _learning_curves(study: Study, entries: Sequence[Entry]) -> Figure:
    groups = by_data(entries)
    figure, axes = drawing.panels(2, len(groups), width=3.0, sharex="col")
    for (top, bottom), (data, own) in zip(axes.T, groups.items(), strict=True):
        for entry, colour in zip(own, drawing.DARK, strict=False):
            for (run,) in study.runs(entry):
                style = {
                    "color": colour,
                    "linewidth": 1,
                    "label": None if run.job.seed else entry.contender.label,
                }
                top.plot(run.curve["queries"] / 1000, run.curve["found"], **style)
                bottom.plot(run.curve["queries"] / 1000, run.curve["cost"], **style)
        top.set(ylabel="share solved")
        bottom.set(xlabel="queries, thousands", ylabel="mean cost")
        drawing.title(top, data)
    drawing.legend(figure)
    return figure


SECTIONS = {
    "ciar-figure-6": Section(
        partial(entries_for, compared=contenders.ABLATION, data=["synthetic", "sangiovese"]),
        _ablation_table,
        _ablation_figure,
    ),
    "ciar-figure-7": Section(
        partial(
            entries_for,
            compared=[contenders.CIAR_NEITHER, contenders.CIAR_PRINTED, contenders.CIAR],
            data=["synthetic"],
        ),
        figure=_patterns,
    ),
    "ciar-figure-8": Section(
        partial(entries_for, compared=[contenders.CIAR_PRINTED, contenders.CIAR]), figure=_learning_curves
    ),
}
