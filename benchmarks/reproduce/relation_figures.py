"""Figures 3 to 8 of Xiang and Lenskiy, "Realistic Counterfactual Explanations by Learned Relations"."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from benchmarks.reproduce import contenders, drawing
from benchmarks.reproduce.relation_tables import entries_for
from benchmarks.reproduce.section import Section
from benchmarks.reproduce.study import Entry, Study

_DRAWN = [contenders.PLAIN_CF, contenders.EB_VAE, contenders.RELATIONS_PRINTED, contenders.RELATIONS]
_DOTS, _ARROWS, _EMBEDDED = 250, 8, 120
_PIMA_PLANES = [
    ["glucose", "insulin"],
    ["age", "skin_thickness"],
    ["blood_pressure", "bmi"],
    ["pregnancies", "blood_pressure"],
]


def _classes(data: str) -> tuple[str, str]:
    return ("diabetic", "healthy") if data == "pima" else ("class 0", "class 1")


def _related_pairs(study: Study, entries: Sequence[Entry]) -> Figure:
    """One row of panels a relation. The arrows start from the same rows in every panel."""
    each, names = [study.runs(entry)[0] for entry in entries], _classes(entries[0].data)
    relations = each[0][0].job.problem.source.task.relations
    figure, axes = drawing.panels(len(relations), len(entries), sharex="row", sharey="row")
    for line, relation in zip(axes, relations, strict=True):
        plane = [relation.first, relation.second]
        for ax, entry, runs in zip(line, entries, each, strict=True):
            for run in runs:
                label = 1 - run.job.target
                drawing.dots(ax, run.rows[plane].head(_DOTS), drawing.LIGHT[label], names[label])
            for run in runs:
                label, ends = run.job.target, run.proposals.ends[plane]
                drawing.dots(ax, ends.head(_DOTS), drawing.DARK[label], f"counterfactual for {names[label]}")
            for run in runs:
                drawing.arrows(ax, run.rows[plane].head(_ARROWS), run.proposals.ends[plane].head(_ARROWS))
            ax.set(xlabel=relation.first)
            drawing.title(ax, entry.contender.label)
        line[0].set(ylabel=relation.second)
    drawing.legend(figure)
    return figure


def _embeddings(study: Study, entries: Sequence[Entry]) -> Figure:
    """One t-SNE of the rows and every method's counterfactuals, so that the panels can be compared."""
    each, names = [study.runs(entry)[0] for entry in entries], _classes(entries[0].data)
    train = each[0][0].job.problem.train
    groups = [run.rows.head(_EMBEDDED) for run in each[0]]
    groups += [run.proposals.ends.head(_EMBEDDED) for runs in each for run in runs]
    scaled = ((pd.concat(groups) - train.mean()) / train.std()).to_numpy()
    points = TSNE(perplexity=min(30, len(scaled) // 4), random_state=0).fit_transform(scaled)
    to_0, to_1, *ends = np.split(points, np.cumsum([len(group) for group in groups[:-1]]))
    figure, axes = drawing.panels(1, len(entries), sharex=True, sharey=True)
    for at, (ax, entry) in enumerate(zip(axes[0], entries, strict=True)):
        for label, rows in enumerate((to_1, to_0)):
            drawing.dots(ax, rows, drawing.LIGHT[label], names[label])
        for label in (0, 1):
            drawing.dots(ax, ends[2 * at + label], drawing.DARK[label], f"counterfactual for {names[label]}")
        ax.set(xticks=[], yticks=[])
        drawing.title(ax, entry.contender.label)
    drawing.legend(figure)
    return figure


def _pima_entries(study: Study) -> list[Entry]:
    """The figure needs only the classifier, which comes with the cheapest contender."""
    return entries_for(study, ["pima"], [contenders.PLAIN_CF])


def _pima_pairs(study: Study, entries: Sequence[Entry]) -> Figure:
    problem = study.jobs(entries[0])[0][0].problem
    X = problem.source.task.X
    answers = problem.estimator.predict(X)
    figure, axes = drawing.panels(1, len(_PIMA_PLANES))
    for ax, plane in zip(axes[0], _PIMA_PLANES, strict=True):
        for label in (1, 0):
            name = f"predicted {_classes('pima')[label]}"
            drawing.dots(ax, X.loc[answers == label, plane], drawing.DARK[label], name)
        ax.set(xlabel=plane[0], ylabel=plane[1])
    drawing.legend(figure)
    return figure


def _drawn_on(data: str) -> Callable[[Study], list[Entry]]:
    return partial(entries_for, data=[data], compared=_DRAWN)


SECTIONS = {
    "relations-figure-3": Section(_drawn_on("toy"), figure=_related_pairs),
    "relations-figure-4": Section(_drawn_on("toy"), figure=_embeddings),
    "relations-figure-5": Section(_drawn_on("nonlinear"), figure=_related_pairs),
    "relations-figure-6": Section(_drawn_on("sangiovese"), figure=_related_pairs),
    "relations-figure-7": Section(_pima_entries, figure=_pima_pairs),
    "relations-figure-8": Section(_drawn_on("pima"), figure=_related_pairs),
}
