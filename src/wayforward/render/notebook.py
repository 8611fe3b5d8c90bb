"""Results in a notebook: fragments with no script, styled only within themselves."""

from typing import Any

from wayforward.evaluation.audits import Comparison
from wayforward.records.record import Record, Wording
from wayforward.render import text
from wayforward.render.markup import audit_section, entry, parts

_SHOWN = 10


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
