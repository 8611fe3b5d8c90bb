"""What a request asks of the explainer: checked at once, and answered later for any rows."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any
from uuid import uuid4

import pandas as pd
import pyarrow as pa

from wayforward.explainer import Explainer, fitted_of
from wayforward.models.rivals import Rivals
from wayforward.pipeline.recording import wording_for
from wayforward.render.messages import limit_in_words
from wayforward.render.records import RECORD, records
from wayforward.result import Result, record_of
from wayforward.rules.spec import Rules
from wayforward.service.bodies import Body, ExplainBody, LettersBody, LeversBody, PortfolioBody, SimulateBody
from wayforward.service.capacity import WORK_OF_A_PORTFOLIO, work_a_row
from wayforward.service.post import Post
from wayforward.service.refusals import RefusalError, blaming
from wayforward.service.rows import RowReader, as_json, lines_of, respelled_changes
from wayforward.world.changes import encode_changes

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
    unreadable: Callable[[str], Record] | None
    """The record for a row with that problem. None where the answer is about all the rows together."""


def explaining(explainer: Explainer, body: ExplainBody, rivals: Rivals | None = None) -> Question:
    asked = _asked(explainer, body, rivals, ExplainBody)
    work = work_a_row(body.effort, body.n_plans, body.proof_limit, body.reasons)
    return Question(body.options, work, lambda rows: _plans(explainer.explain(rows, **asked)), _no_plan)


def _asked(
    explainer: Explainer, body: PortfolioBody, rivals: Rivals | None, kind: type[Body]
) -> dict[str, Any]:
    """The fields of that kind of body, as the explainer takes them."""
    fitted, asked = (
        fitted_of(explainer),
        {name: getattr(body, name) for name in kind.model_fields.keys() - {"rows"}},
    )
    with blaming("margin"):
        fitted.target_model.beyond(body.margin)
    if asked.get("reference") is not None:
        reader = RowReader(fitted.world.schema.without_context())
        rows = list(map(reader.read, asked["reference"]))
        for problem in (row for row in rows if isinstance(row, str)):
            raise RefusalError(422, f"A row of the reference cannot be read. {problem}", "reference")
        if not rows or not asked["reasons"]:
            raise RefusalError(422, "A reference needs at least one row, and reasons above 0.", "reference")
        asked["reference"] = reader.frame(rows)  # type: ignore[arg-type]
    elif asked.get("reasons"):
        with blaming("reasons"):
            fitted.reference(None, is_needed=True)
    return asked | {"rules": _rules(explainer, body.rules), "rivals": rivals}


def _plans(result: Result) -> list[Record]:
    table = records(record_of(result), id_name="row", ids=pa.nulls(len(result)))
    return list(table.select(RECORD.names).to_pylist())


def _no_plan(problem: str) -> Record:
    known = {
        "status": "invalid_input",
        "reason": problem,
        "n_actions": 0,
        "queries": 0,
        "steps": [],
        "reasons": [],
    }
    return dict.fromkeys(RECORD.names) | known


def writing(explainer: Explainer, body: LettersBody, rivals: Rivals | None, post: Post) -> Question:
    asked, fitted = _asked(explainer, body, rivals, ExplainBody), fitted_of(explainer)
    stationery = post.stationery(body.locale, body.html, body.date, fitted.world_under(asked["rules"]).limits)
    model = fitted.target_model
    cutoff = (
        model.decoder.ends()
        if model.decoder.cutoff
        else [None if model.decoder.reads_labels else model.boundary, None]
    )

    def letters(rows: pd.DataFrame) -> list[Record]:
        found = _plans(result := explainer.explain(rows, **asked))
        record = record_of(result)
        for row, one in enumerate(found):
            has_it = any(step["plan"] == body.plan for step in one["steps"])
            parts = stationery.parts(record, row, body.plan * has_it)
            said = dict([*record.reasons.get(row, ()), *record.notes.get(row, ())])
            one.update(
                letter=stationery.written(parts),
                parts=parts,
                cutoff=[said["cutoff"][end] for end in ("low", "high")] if "cutoff" in said else cutoff,
                blocked_by=[
                    limit_in_words(rule, name, record.wording)
                    for rule, name in said.get("blocked", {}).get("limits", ())
                ],
                closest=stationery.attempt(record, row),
            )
        return found

    work = work_a_row(body.effort, body.n_plans, body.proof_limit, body.reasons)
    unread = dict.fromkeys(("letter", "parts", "cutoff", "closest")) | {"blocked_by": ()}
    return Question(body.options, work, letters, lambda problem: _no_plan(problem) | unread)


def blocking(explainer: Explainer, body: PortfolioBody, rivals: Rivals | None = None) -> Question:
    asked, fitted = _asked(explainer, body, rivals, PortfolioBody), fitted_of(explainer)
    wording = wording_for(fitted, fitted.world_under(asked["rules"]))

    def lines(rows: pd.DataFrame) -> list[Record]:
        found = lines_of(explainer.blockers(rows, **asked))
        return [one | {"text": limit_in_words(one["rule"], one["feature"], wording)} for one in found]

    return Question(uuid4().hex, WORK_OF_A_PORTFOLIO, lines, None)


def levering(explainer: Explainer, body: LeversBody, rivals: Rivals | None = None) -> Question:
    asked = _asked(explainer, body, rivals, LeversBody)
    return Question(
        uuid4().hex, WORK_OF_A_PORTFOLIO, lambda rows: lines_of(explainer.levers(rows, **asked)), None
    )


def simulating(explainer: Explainer, body: SimulateBody) -> Question:
    schema = fitted_of(explainer).world.schema
    changes = respelled_changes(schema, body.changes)
    if sum(len(one) for one in changes.values() if isinstance(one, str)) > _LONGEST_RULES:
        raise RefusalError(422, f"The changes may take at most {_LONGEST_RULES:,} characters.", "changes")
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
    cells = {name: as_json(cell) for name, cell in after.items()}
    return {"status": "simulated", "reason": None, **summary, "after": cells}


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
