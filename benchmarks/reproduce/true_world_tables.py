"""The test that neither paper runs: everyone does as a method says, and the true equations answer."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from benchmarks.reproduce import contenders, markup
from benchmarks.reproduce.ciar_tables import entries_for
from benchmarks.reproduce.scores import Record, in_true_world
from benchmarks.reproduce.section import Section, by_data
from benchmarks.reproduce.study import Entry, Study

_DATA = ("synthetic", "toy", "nonlinear", "sangiovese")


def _entries(study: Study) -> list[Entry]:
    """EB-VAE needs a stated relation, and the synthetic data has none."""
    entries = entries_for(study, contenders.IN_TRUE_WORLD, _DATA)
    return [_budgeted(one) for one in entries if (one.data, one.contender.method) != ("synthetic", "eb-vae")]


def _budgeted(entry: Entry) -> Entry:
    """On the synthetic data, no other table shares the runs of the methods that take no graph."""
    if entry.data == "synthetic" and entry.contender in contenders.WITHOUT_GRAPH:
        return replace(entry, contender=replace(entry.contender, most_seeds=1))
    return entry


def _grid(records: dict[tuple[str, str], list[Record]], written: Callable[[list[Record]], str]) -> str:
    """Methods down and data sets across."""
    data, labels = (list(dict.fromkeys(names)) for names in zip(*records, strict=True))
    labels.sort(key=[each.label for each in contenders.IN_TRUE_WORLD].index)
    lines = [
        [
            label,
            *(written(records[name, label]) if (name, label) in records else markup.NOTHING for name in data),
        ]
        for label in labels
    ]
    return markup.table(["method", *data], lines)


def _marked(records: list[Record], measure: str) -> str:
    return markup.cell([record[measure] for record in records], measure) + " †" * (len(records) == 1)


def _shares(records: list[Record]) -> str:
    promised = sum(record["promised %"] for record in records) / len(records)
    return f"{_marked(records, 'yes %')} ({promised:.0f})"


def _costs(records: list[Record]) -> str:
    actions = sum(record["actions"] for record in records) / len(records)
    return f"{_marked(records, 'cost')} ({actions:.1f})"


def _share_at_cost(records: list[Record]) -> str:
    return f"{records[0]['yes %']:.0f}% at {markup.cell([records[0]['cost']], 'cost')}"


def _tables(study: Study, entries: Sequence[Entry]) -> str:
    records, on_shared_rows, counts = {}, {}, set()
    for data, own in by_data(entries).items():
        each = {entry.contender.label: [run for (run,) in study.runs(entry)] for entry in own}
        n_shared = min(len(runs[0].rows) for runs in each.values())
        counts.add(n_shared)
        for label, runs in each.items():
            records[data, label] = [in_true_world(run.head(contenders.TRUE_WORLD_ROWS)) for run in runs]
            on_shared_rows[data, label] = [in_true_world(runs[0].head(n_shared))]
    parts = [
        "The percentage who truly get a yes, and in brackets, who were promised one. † marks one seed.",
        _grid(records, _shares),
        "The mean cost for those who get it, and in brackets, the actions a person:",
        _grid(records, _costs),
        f"Every method on OrdCE's {' to '.join(map(str, sorted({min(counts), max(counts)})))} rows, "
        "with the first seed:",
        _grid(on_shared_rows, _share_at_cost),
    ]
    return "\n\n".join(parts)


SECTIONS = {"true-world": Section(_entries, _tables)}
