"""What a request asks of the explainer: checked at once, and answered later for any rows."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa

from wayforward.explainer import Explainer, fitted_of
from wayforward.models.rivals import Rivals
from wayforward.render.records import RECORD, records
from wayforward.result import record_of
from wayforward.rules.spec import Rules
from wayforward.service.bodies import ExplainBody, SimulateBody
from wayforward.service.capacity import work_a_row
from wayforward.service.refusals import RefusalError, blaming
from wayforward.service.rows import respelled_changes
from wayforward.tables.cells import plain
from wayforward.world.what_if import encode_changes

Record = dict[str, Any]

_LONGEST_RULES = 20_000
# These are worked out for every candidate plan, so their length multiplies the work.
_LONGEST_CONDITIONS = 2_000


@dataclass(frozen=True)
class Question:
    key: str
    """Equal for questions that one call can answer."""
    work_a_row: int
    answer: Callable[[pd.DataFrame], list[Record]]
    unreadable: Callable[[str], Record]
    """The record for a row with that problem."""


def explaining(explainer: Explainer, body: ExplainBody, rivals: Rivals | None = None) -> Question:
    with blaming("margin"):
        fitted_of(explainer).target_model.beyond(body.margin)
    asked = body.model_dump(exclude={"rows", "rules"}) | {
        "rules": _rules(explainer, body.rules),
        "rivals": rivals,
    }
    work = work_a_row(body.effort, body.n_plans, body.proof_limit)
    return Question(body.options, work, partial(_plans, explainer, asked), _no_plan)


def _plans(explainer: Explainer, asked: Mapping[str, Any], rows: pd.DataFrame) -> list[Record]:
    result = explainer.explain(rows, **asked)
    table = records(record_of(result), id_name="row", ids=pa.nulls(len(rows)))
    return list(table.select(RECORD.names).to_pylist())


def _no_plan(problem: str) -> Record:
    known = {"status": "invalid_input", "reason": problem, "n_actions": 0, "queries": 0, "steps": []}
    return dict.fromkeys(RECORD.names) | known


def simulating(explainer: Explainer, body: SimulateBody) -> Question:
    schema = fitted_of(explainer).world.schema
    changes = respelled_changes(schema, body.changes)
    with blaming("changes"):
        encode_changes(fitted_of(explainer).world.limits, changes)
    answer = partial(_simulations, explainer, changes, _rules(explainer, body.rules))
    return Question(body.options, 1, answer, _no_simulation)


def _simulations(
    explainer: Explainer, changes: Mapping[str, Any], rules: Rules | None, rows: pd.DataFrame
) -> list[Record]:
    simulation = explainer.simulate(rows, changes, rules=rules)
    pairs = zip(simulation.summary.to_dict("records"), simulation.rows.to_dict("records"), strict=True)
    return [_simulated(summary, after) for summary, after in pairs]


def _simulated(summary: dict[Any, Any], after: Mapping[Any, Any]) -> Record:
    if problem := summary.pop("problem"):
        return _no_simulation(problem)
    cells = {name: _as_json(cell) for name, cell in after.items()}
    return {"status": "simulated", "reason": None, **summary, "after": cells}


def _as_json(cell: Any) -> Any:
    if pd.isna(cell):
        return None
    if isinstance(cell, pd.Timestamp):
        return cell.isoformat()
    return float(cell) if isinstance(cell, Decimal) else plain(cell)


def _no_simulation(problem: str) -> Record:
    return {
        "status": "invalid_input",
        "reason": problem,
        "score_before": None,
        "score_after": None,
        "accepted": False,
        "broken": [],
        "notes": [],
        "after": None,
    }


def _rules(explainer: Explainer, keys: dict[str, Any] | None) -> Rules | None:
    if keys is None:
        return None
    conditions = [keys.get("require"), keys.get("implies"), *filter(None, [keys.get("policy")])]
    for subject, part, most in (
        ("The rules", keys, _LONGEST_RULES),
        ("Together, require, implies and policy", conditions, _LONGEST_CONDITIONS),
    ):
        if len(json.dumps(part, ensure_ascii=False)) > most:
            raise RefusalError(422, f"{subject} may take at most {most:,} characters.", "rules")
    with blaming("rules"):
        rules = Rules(**keys)
        fitted_of(explainer).world_under(rules)
    return rules
