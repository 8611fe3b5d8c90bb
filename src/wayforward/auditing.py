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
    """Groups compared. It prints the gaps that chance does not explain. Its tables are pandas frames."""

    def __init__(self, comparison: Comparison, wording: Wording, no_way_out: pd.DataFrame) -> None:
        self._comparison, self._wording = comparison, wording
        self.groups = comparison.groups
        """One row a group, largest first: counts, and each measure with the ends of its 95% interval."""
        self.gaps = comparison.gaps
        """Each measure less that of the largest group. A gap is `clear` if its interval leaves out zero."""
        self.actions = comparison.actions
        """What each group's best plans ask for, commonest first."""
        self.no_way_out = no_way_out
        """The rejected rows with no plan: `row`, `group`, `status` and `reason`."""

    def __repr__(self) -> str:
        return audit_text(self._comparison)

    def _repr_html_(self) -> str:
        from wayforward.render.markup import audit_html

        return audit_html(self._comparison, self._wording)


def audit(result: Result, *, by: Any = None, random_state: int = 0) -> Audit:
    """Compare groups by who cannot be scored, who is rejected, who gets a plan, and what it costs.

    Args:
        result: What `explain` gave, for accepted rows too, since the share rejected counts them.
        by: The group of each row, such as `X["sex"]`. It need not be a feature. With several columns,
            each combination is a group. Without it, everyone is one group.
        random_state: The seed of the permutation test.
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
