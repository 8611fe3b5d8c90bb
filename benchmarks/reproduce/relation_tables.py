"""Tables 2 to 5 of Xiang and Lenskiy, "Realistic Counterfactual Explanations by Learned Relations"."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.reproduce import contenders, markup, problems, published
from benchmarks.reproduce.contenders import Contender
from benchmarks.reproduce.scores import RELATION_METRICS, by_relations_paper
from benchmarks.reproduce.section import Section, by_data
from benchmarks.reproduce.study import Entry, Study

_PUBLISHED_AS = {contenders.RELATIONS_PRINTED.label: "Relations"}


def entries_for(
    study: Study, data: Sequence[str], compared: Sequence[Contender] = contenders.WITHOUT_GRAPH
) -> list[Entry]:
    return [Entry(name, each, targets=(0, 1)) for name in data if study.has(name) for each in compared]


def _lines(study: Study, entry: Entry) -> list[list[object]]:
    records = [by_relations_paper(runs) for runs in study.runs(entry)]
    ours = [entry.contender.label, len(records), *markup.cells(records, RELATION_METRICS)]
    name = _PUBLISHED_AS.get(entry.contender.label, entry.contender.label)
    if (figures := published.RELATIONS.get((entry.data, name))) is None:
        return [ours]
    return [[f"*{name}, published*", markup.NOTHING, *markup.quoted(figures.split())], ours]


def _beside_published(study: Study, entries: Sequence[Entry]) -> str:
    return "\n\n".join(
        markup.table([data, "seeds", *RELATION_METRICS], [line for one in own for line in _lines(study, one)])
        for data, own in by_data(entries).items()
    )


def _example_entries(study: Study) -> list[Entry]:
    """The paper's inputs are real rows with their last digits cut off, so these are the nearest rows."""
    if not study.has("pima"):
        return []
    X = problems.source("pima").task.X
    labels = tuple(
        int((X - list(before)).abs().sum(axis=1).idxmin()) for before, _ in published.PIMA_EXAMPLES
    )
    compared = contenders.RELATIONS_PRINTED, contenders.RELATIONS
    return [Entry("pima", replace(each, most_seeds=1), labels=labels) for each in compared]


def _examples(study: Study, entries: Sequence[Entry]) -> str:
    runs = [study.runs(entry)[0][0] for entry in entries]
    ours = {"Input": runs[0].rows} | {
        entry.contender.label: run.proposals.ends for entry, run in zip(entries, runs, strict=True)
    }
    lines = []
    for at, pair in enumerate(published.PIMA_EXAMPLES):
        for name, figures, answer in zip(("Input", "Counterfactual"), pair, ("yes", "no"), strict=True):
            lines.append([at + 1, f"*{name}, published*", *markup.quoted([*map(str, figures), answer])])
        for name, rows in ours.items():
            answer = np.where(runs[0].job.problem.estimator.predict(rows), "no", "yes")[at]
            lines.append([at + 1, name, *(f"{value:g}" for value in rows.iloc[at]), answer])
    return markup.table(["person", "row", *runs[0].rows, "model says diabetic"], lines)


SECTIONS = {
    "relations-table-2": Section(partial(entries_for, data=["toy", "nonlinear"]), _beside_published),
    "relations-table-3": Section(partial(entries_for, data=["sangiovese"]), _beside_published),
    "relations-table-4": Section(partial(entries_for, data=["pima"]), _beside_published),
    "relations-table-5": Section(_example_entries, _examples),
}
