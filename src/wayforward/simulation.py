"""What if: rows after changes of the user's own choosing."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from wayforward.evaluation.totals import FIGURES, grouping, totals
from wayforward.models.decoder import Scores
from wayforward.models.target_model import TargetModel
from wayforward.pipeline.recheck import score_afresh
from wayforward.records.record import Wording
from wayforward.render.breaches import broken_by_row, notes_by_row
from wayforward.render.cohort import cohort_lines
from wayforward.render.text import row_label
from wayforward.tables.cells import level_text
from wayforward.tables.frames import as_pandas, container_of, in_kind, to_container
from wayforward.tables.schema import Container, Schema
from wayforward.tables.table import Table
from wayforward.world.changes import encode_changes
from wayforward.world.questions import differing, under_policy, unless_it_fails
from wayforward.world.what_if import try_changes, without_formulas_for
from wayforward.world.world import World

_SHOWN = 10
_COHORT = "Each row shows what is likeliest for it. For what to expect of them all, see `totals`."
_INDEPENDENT = "With no causal effects to follow, features were treated as independent."


class Simulation:
    """Rows after some changes, from `Explainer.simulate`, and what the model and the rules say of them.

    Examples:
        >>> import wayforward as wf
        >>> explainer, X = wf.example()
        >>> explainer.simulate(X, {"debt": 0}).totals[["feature", "before", "after"]]
                feature  before  after
        0          debt  4000.0    0.0
        1  credit_score   610.0  650.0
    """

    def __init__(
        self,
        rows: Any,
        summary: pd.DataFrame,
        work_out_totals: Callable[[], pd.DataFrame],
        accepted_before: int,
        wording: Wording,
        container: Container,
        caveat: str,
    ) -> None:
        self.rows = rows
        """Every row after the changes and their effects, in the input's kind of table."""
        self._summary, self._container, self._caveat = summary, container, caveat
        self._work_out_totals, self._accepted_before, self._wording = (
            work_out_totals,
            accepted_before,
            wording,
        )

    @cached_property
    def _totals(self) -> pd.DataFrame:
        return self._work_out_totals()

    @property
    def totals(self) -> Any:
        """What to expect of the cohort: `group`, `feature`, `level`, `before`, `after`, `low` and `high`.

        Each feature that is changed or can follow has its mean, or the share of each level that is not rare,
        over the rows in which it is known. The chance of every move counts, also where `rows` shows none,
        with no rounding and no stops. With Polars or Arrow, groups and levels are text.

        `low` and `high` are a 95% interval for `after`, from the doubt in the effects. It does not cover the
        luck of a small cohort, or a wrong graph. It is missing below a sign that the data contradict, which
        counts as no effect, and in an explainer of format 1.
        """
        if self._container not in ("polars", "arrow"):
            return self._totals.copy()
        return to_container(totals_as_arrow(self).to_pandas(types_mapper=pd.ArrowDtype), self._container)

    @property
    def summary(self) -> Any:
        """One row per input row.

        - `score_before` and `score_after` are the model's.
        - `accepted` says whether the changed row meets the target and the policy, with and without stops. If
            it does only with them, `score_after` is the score without.
        - `broken` has a sentence for each rule, band, budget or policy that the changes break.
        - `notes` has one for each thing that could not be worked out in full, each new level, and each
            derived value outside the training range.
        - `problem` says why the row could not be read or scored, or is empty.
        """
        if self._container not in ("polars", "arrow"):
            return self._summary.copy()
        sentences = pd.ArrowDtype(pa.list_(pa.string()))
        types = {"broken": sentences, "notes": sentences, "problem": pd.ArrowDtype(pa.string())}
        return to_container(self._summary.astype(types), self._container)

    def __getstate__(self) -> dict[str, Any]:
        """Without the function, which would bring the rules and the mechanisms along."""
        return {"_totals": self._totals} | vars(self) | {"_work_out_totals": None}

    def __repr__(self) -> str:
        lines = [_line(row) for row in self._summary.head(_SHOWN).itertuples()]
        if more := len(self._summary) - len(lines):
            lines.append(f"And {more:,} more {'row' if more == 1 else 'rows'}.")
        cohort = _COHORT if len(self._summary) > 1 and not self._caveat else ""
        return "\n".join(filter(None, [*lines, self._caveat, cohort])) if lines else "No rows."


def totals_as_arrow(simulation: Simulation) -> pa.Table:
    """Groups and levels are text, since a column has one type."""
    table = simulation._totals
    texts = {
        name: [None if cell is None else level_text(cell) for cell in table[name].tolist()]
        for name in ("group", "feature", "level")
    }
    columns = {name: pa.array(cells, pa.string()) for name, cells in texts.items()}
    return pa.table(columns | {name: pa.array(table[name], pa.float64()) for name in FIGURES})


def overview(simulation: Simulation, *, by: Sequence[str]) -> str:
    """The totals, the model's answers and the rules that were broken."""
    summary = simulation._summary
    lines = cohort_lines(simulation._totals, summary, simulation._accepted_before, simulation._wording, by=by)
    return "\n".join(filter(None, [*lines, simulation._caveat]))


def _line(row: Any) -> str:
    label = row_label(row.Index)
    if row.problem:
        return f"Row {label} could not be assessed. {row.problem}"
    scores = f"the score goes from {row.score_before:.6g} to {row.score_after:.6g}"
    verdict = f"Row {label}: {scores}, and the answer is {'yes' if row.accepted else 'no'}."
    return "\n  ".join([verdict, *(f"Against the rules: {rule}" for rule in row.broken), *row.notes])


def simulate(
    world: World, target_model: TargetModel, wording: Wording, given: Any, changes: object, by: Any
) -> Simulation:
    schema = world.schema
    table = Table(schema, as_pandas(given, schema.column_names))
    wanted = encode_changes(world.limits, changes, table.frame.index)
    groups, names = grouping(by, table.frame, indexed=container_of(given) == "pandas")
    freed = without_formulas_for(world, wanted)
    state, moves = try_changes(freed, table.values, wanted)
    ends, unstopped = state.values, freed.unstopped(state)
    problems = target_model.without_cutoff(table) | table.problems
    ends[list(problems)] = unstopped[list(problems)] = table.values[list(problems)]
    broken = broken_by_row(world, state, moves)
    notes = notes_by_row(world, table, moves, ends, unstopped, wording)
    for row in problems:
        broken[row], notes[row] = [], []
    rows = np.arange(len(table))
    changed = table.for_user(rows, ends)
    readable = np.delete(rows, list(problems))
    before, after = (
        _scores(target_model, schema, frame, readable, problems) for frame in (table.frame, changed)
    )
    stopped = np.intersect1d(differing(ends, unstopped), np.flatnonzero(after.accepted))
    if len(stopped):
        without = _scores(target_model, schema, table.for_user(rows, unstopped), stopped, problems)
        after.put(stopped, unless_it_fails(after.take(stopped), without.take(stopped)))
    before = under_policy(world.limits, before, table.values, table.values)
    for values in (ends, unstopped):
        after = under_policy(world.limits, after, table.values, values)
    summary = {
        "score_before": before.score,
        "score_after": after.score,
        "accepted": after.accepted,
        "broken": np.fromiter(broken, dtype=object, count=len(rows)),
        "notes": np.fromiter(notes, dtype=object, count=len(rows)),
        "problem": np.array([problems.get(row, "") for row in rows.tolist()], dtype=object),
    }
    moved = np.flatnonzero(((ends != table.values) & ~np.isnan(ends)).any(axis=0))
    columns = {str(schema.columns[index].name) for at in moved for index in schema.features[at].columns}
    return Simulation(
        in_kind(given, rows, changed, columns),
        pd.DataFrame(summary, table.frame.index),
        partial(
            totals,
            world,
            table.values[readable],
            {one.lever: one.values[readable] for one in moves},
            groups[readable],
            names,
        ),
        int(before.accepted.sum()),
        wording,
        container_of(given),
        "" if world.mechanisms or max(wanted, default=0) >= world.n_features else _INDEPENDENT,
    )


def _scores(
    target_model: TargetModel, schema: Schema, frame: pd.DataFrame, rows: Any, problems: dict[int, str]
) -> Scores:
    """Adds the rows that the model does not answer to `problems`."""
    answers, failures = score_afresh(target_model, Table(schema, frame.take(rows)))
    if silent := np.flatnonzero(np.isnan(answers.score)).tolist():
        target_model.check_is_up()
    for at, cause in zip(silent, answers.reasons(silent, failures), strict=True):
        problems.setdefault(int(rows[at]), f"The model {cause}")
    scores = Scores.unanswered(len(frame))
    scores.put(rows, answers)
    return scores
