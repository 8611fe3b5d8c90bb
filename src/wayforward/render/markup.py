"""The HTML templates, and what they show of one row and of an audit. Everything is escaped.

A notebook gets fragments with no script, styled only within themselves.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from wayforward.evaluation.audits import MEASURES, Comparison
from wayforward.evaluation.intervals import FEWEST_ROWS
from wayforward.records.record import Record, Wording
from wayforward.render import messages, text
from wayforward.render.audits import findings, shown

STATUS_NAMES = {
    "accepted": "Accepted",
    "found": "Has a plan",
    "impossible": "No possible plan",
    "not_found": "No plan found",
    "invalid_input": "Not assessed",
}
_COMMONEST = 3
_LONGEST_LABEL = 200
_SHOWN = 10


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("wayforward.render"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(status_names=STATUS_NAMES, shown=shown, measures=MEASURES, fewest=FEWEST_ROWS)
    environment.filters.update(grouped="{:,}".format, clipped=_clipped)
    return environment


def parts() -> Any:
    """The macros that the page and the notebook share."""
    return templates().get_template("parts.html").module


def _clipped(label: object, length: int = _LONGEST_LABEL) -> str:
    return whole if len(whole := str(label)) <= length else f"{whole[:length]}…"


@dataclass(frozen=True)
class Entry:
    """What there is to tell one person."""

    status: str
    verdict: str
    passages: list[text.Passage]
    costs: list[float]
    notes: list[str]
    reasons: list[str]


def entry(record: Record, position: int) -> Entry:
    row, wording = record.summary.iloc[position], record.wording
    if row.status == "found":
        steps = record.found.steps_of(position)
        verdict, passages = "", text.plan_passages(steps, row, wording)
    else:
        steps, verdict = record.closest.steps_of(position), text.verdict(record, position, row)
        passages = [text.attempt_passage(record, position)] if steps else []
    costs = [sum(step.cost for step in plan) for plan in text.plans_among(steps)]
    return Entry(
        row.status,
        verdict,
        passages,
        costs,
        messages.notes(record, position),
        messages.main_reasons(record, position),
    )


def audit_section(audit: Comparison, wording: Wording) -> Any:
    commonest: dict[str, list[str]] = {name: [] for name in audit.groups.index}
    for action in audit.actions.groupby("group").head(_COMMONEST).itertuples():
        name = wording.name(action.feature)
        request = f"change {name} {action.change}" if " " in action.change else f"{action.change} {name}"
        request = name.replace("_", " ") if action.change == "take" else request
        commonest[action.group].append(f"{_clipped(request)} ({action.share:.0%})")
    return parts().audit(audit.groups.to_dict("index"), findings(audit), commonest)


def result_html(record: Record) -> str:
    first = record.summary.index[:_SHOWN]
    rows = [(text.row_label(label), entry(record, position)) for position, label in enumerate(first)]
    overview = text.overview(record).splitlines()
    return _cell(parts().preview(overview, rows, len(record.summary)))


def advice_html(record: Record, position: int) -> str:
    told = entry(record, position)
    return _cell(parts().advice(told, text.caveat_for(told.status, record.wording)))


def audit_html(audit: Comparison, wording: Wording) -> str:
    return _cell(audit_section(audit, wording))


def _cell(body: Any) -> str:
    return str(parts().cell(body))
