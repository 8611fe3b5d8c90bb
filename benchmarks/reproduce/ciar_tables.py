"""Tables 1 and 2 of "Fast Conditional Intervention in Algorithmic Recourse with Reinforcement Learning"."""

from collections.abc import Sequence

from benchmarks.reproduce import contenders, markup, published
from benchmarks.reproduce.contenders import Contender
from benchmarks.reproduce.scores import CIAR_METRICS, MILLISECONDS, by_ciar_paper
from benchmarks.reproduce.section import Section, by_data
from benchmarks.reproduce.study import Entry, Study

DATA = ("synthetic", "sangiovese", "adult")
_MEASURES = [*CIAR_METRICS.values(), MILLISECONDS]
_PUBLISHED_AS = {contenders.CIAR_PRINTED.label: "CIAR", contenders.CIAR_GUMBEL.label: "CIAR-G"}


def entries_for(study: Study, compared: Sequence[Contender], data: Sequence[str] = DATA) -> list[Entry]:
    return [Entry(name, each) for name in data if study.has(name, with_graph=True) for each in compared]


def _table_1_entries(study: Study) -> list[Entry]:
    """The paper runs FastAR on Adult alone."""
    compared = (
        contenders.DG_SCM,
        contenders.ORDCE_PRINTED,
        contenders.FASTAR,
        contenders.CIAR_PRINTED,
        contenders.CIAR,
    )
    entries = entries_for(study, compared)
    return [entry for entry in entries if entry.contender is not contenders.FASTAR or entry.data == "adult"]


def _table_2_entries(study: Study) -> list[Entry]:
    return entries_for(study, [contenders.CIAR_PRINTED, contenders.CIAR_GUMBEL, contenders.CIAR_ONE_GAUSSIAN])


def _published(entry: Entry) -> list[list[object]]:
    name = _PUBLISHED_AS.get(entry.contender.label, entry.contender.label)
    if (entry.data, name) not in published.CIAR:
        return []
    *figures, seconds = published.CIAR[entry.data, name].split()
    n_rows = published.TEST_ROWS[entry.data]
    speed = seconds if seconds == "-" else f"{1000 * float(seconds) / n_rows:,.0f}"
    return [[f"*{name}, published*", markup.NOTHING, *markup.quoted([f"{n_rows:,}", *figures, speed])]]


def _ours(study: Study, entry: Entry) -> list[object]:
    runs = [run for (run,) in study.runs(entry)]
    n_rows = sum(len(run.rows) for run in runs) // len(runs)
    figures = markup.cells([by_ciar_paper(run) for run in runs], _MEASURES)
    return [entry.contender.label, len(runs), f"{n_rows:,}", *figures]


def _beside_published(study: Study, entries: Sequence[Entry]) -> str:
    """One table a data set, without the measures that do not apply to it."""
    parts = []
    for data, own in by_data(entries).items():
        lines = [line for entry in own for line in (*_published(entry), _ours(study, entry))]
        columns = zip([data, "seeds", "rows", *_MEASURES], *lines, strict=True)
        header, *lines = zip(*(each for each in columns if set(each[1:]) != {markup.NOTHING}), strict=True)
        parts.append(markup.table(header, lines))
    return "\n\n".join(parts)


def _on_shared_rows(study: Study, entries: Sequence[Entry]) -> str:
    """Every method on the slowest one's subsample, with the first seed."""
    measures, lines = ["validity", "CES", "constraint", "proximity", "proximity (A)"], []
    for data, own in by_data(entries).items():
        runs = [study.runs(entry)[0][0] for entry in own]
        n_rows = min(len(run.rows) for run in runs)
        for entry, run in zip(own, runs, strict=True):
            figures = markup.cells([by_ciar_paper(run.head(n_rows))], measures)
            lines.append([data, n_rows, entry.contender.label, *figures])
    return markup.table(["data", "rows", "method", *measures], lines)


def _table_1(study: Study, entries: Sequence[Entry]) -> str:
    shared = "Every method on OrdCE's rows, with the first seed:"
    return "\n\n".join([_beside_published(study, entries), shared, _on_shared_rows(study, entries)])


SECTIONS = {
    "ciar-table-1": Section(_table_1_entries, _table_1),
    "ciar-table-2": Section(_table_2_entries, _beside_published),
}
