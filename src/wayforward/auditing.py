"""A result's groups, compared."""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from wayforward.errors import WayforwardError, quoted
from wayforward.evaluation.audits import Comparison, compare
from wayforward.evaluation.groups import EVERYONE, GroupCounts, labels_for
from wayforward.records.record import Wording
from wayforward.render.audits import audit_text
from wayforward.render.messages import worded_summary
from wayforward.result import Result, record_of


class Audit:
    """Groups compared, from `audit`. It prints the gaps that chance does not explain. Its tables are pandas
    frames.

    The measures are `unscored`, a share of all rows; `rejected`, a share of those that were scored;
    `with_plan`, `impossible` and `not_found`, shares of the rejected; and `cost`, the mean of the best plans.

    Attributes:
        groups: One row a group, largest first: counts, and each measure with the `_low` and `_high` ends of
            its 95% interval.
        gaps: Each `measure` of each `group` less that of the largest, the `reference`: `gap`, `low`, `high`,
            and `clear` if the interval leaves out zero.
        actions: What best plans ask for, commonest first: `group`, `feature`, `change`, `plans` and `share`.
            A named action is its own feature, with the change `take`.
        no_way_out: The rejected rows with no plan: `row`, `group`, `status` and `reason`.

    Examples:
        >>> import wayforward as wf
        >>> explainer, X = wf.example()
        >>> wf.audit(explainer.explain(X)).no_way_out["status"].tolist()
        ['impossible']
    """

    def __init__(self, comparison: Comparison, wording: Wording, no_way_out: pd.DataFrame) -> None:
        self._comparison, self._wording = comparison, wording
        self.groups = comparison.groups
        self.gaps = comparison.gaps
        self.actions = comparison.actions
        self.no_way_out = no_way_out

    def __repr__(self) -> str:
        return audit_text(self._comparison)

    def _repr_html_(self) -> str:
        from wayforward.render.markup import audit_html

        return audit_html(self._comparison, self._wording)


def audit(result: Result, *, by: Any = None, random_state: int = 0) -> Audit:
    """Compare groups by who cannot be scored, who is rejected, who gets a plan, and what it costs.

    An interval needs 20 rows. A share has the Agresti–Coull interval. A mean cost has a normal one on the log
    scale, in which no group's relative spread is taken to be below the pooled one, since a small group often
    lacks the long tail. A gap combines its two groups' intervals by Newcombe's method. The gaps' intervals
    hold all at once: a permutation test deals the rows out 2,000 times, and widens them until only one deal
    in twenty shows any gap as clear.

    Args:
        result: What `explain` gave, for accepted rows too, since the share rejected counts them.
        by: The group of each row, such as `X["sex"]`. It need not be a feature. With several columns, each
            combination is a group, and there may be 50. Labels that differ only in case, spacing or kind of
            quote or dash are one. Without it, everyone is one group.
        random_state: The seed of the permutation test.

    Examples:
        >>> import wayforward as wf
        >>> explainer, X = wf.example()
        >>> wf.audit(explainer.explain(X), by=["north", "south", "south"]).groups["with_plan"]["south"].item()
        0.5
    """
    if not isinstance(result, Result):
        raise WayforwardError(f"audit takes a result of explain, not a {type(result).__name__}.")
    if not isinstance(random_state, Integral) or int(random_state) < 0:
        raise WayforwardError(f"random_state is a whole number from 0 up, not {quoted(random_state)}.")
    record, counts = record_of(result), GroupCounts()
    labels = [EVERYONE] * len(record.summary) if by is None else labels_for(record, by)
    counts.add(record.summary, record.found.steps, labels, record.wording)
    people = worded_summary(record)[["status", "reason"]].copy()
    people.insert(0, "group", counts.names_of(labels))
    people.insert(0, "row", np.arange(len(people)))
    stuck = people[people["status"].isin(["impossible", "not_found"])]
    return Audit(compare(counts, int(random_state)), record.wording, stuck)
