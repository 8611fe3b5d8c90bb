"""Results in a notebook: fragments with no script, styled only within themselves."""

from typing import Any

from wayforward.evaluation.audits import Audit
from wayforward.render import text
from wayforward.render.markup import audit_section, entry, parts
from wayforward.render.tables import Tables

_SHOWN = 10


def result_html(tables: Tables, wording: text.Wording) -> str:
    first = tables.summary.index[:_SHOWN]
    rows = [(text.row_label(label), entry(tables, position, wording)) for position, label in enumerate(first)]
    overview = text.overview(tables.summary, wording).splitlines()
    return _cell(parts().preview(overview, rows, len(tables.summary)))


def advice_html(tables: Tables, position: int, wording: text.Wording) -> str:
    told = entry(tables, position, wording)
    return _cell(parts().advice(told, "" if told.status in ("accepted", "invalid_input") else wording.caveat))


def audit_html(audit: Audit) -> str:
    return _cell(audit_section(audit))


def _cell(body: Any) -> str:
    return str(parts().cell(body))
