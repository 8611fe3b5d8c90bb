"""The report: one self-contained page, gathered a chunk at a time in bounded memory."""

import base64
import hashlib
import os
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

import numpy as np

from wayforward.errors import joined
from wayforward.evaluation.audits import compare
from wayforward.evaluation.groups import GroupCounts, group_names, labels_for
from wayforward.files.atomic import check_writable, replacing
from wayforward.records.record import Record
from wayforward.render.graph_image import graph_image
from wayforward.render.markup import audit_section, entry, parts, templates
from wayforward.render.tally import Tally
from wayforward.render.text import caveat, row_label

_MOST_LISTED = 5000
_MOST_LISTED_BYTES = 7_000_000


class Page:
    """Counts every row, and keeps the first of those that were not accepted."""

    def __init__(self, first: Record, *, id_name: str, by_name: str | None) -> None:
        self._wording, self._provenance = first.wording, first.provenance
        self._id_name, self._by_name = id_name, by_name
        self._tally, self._groups = Tally(), GroupCounts()
        self._cards: list[Any] = []
        self._last_listed, self._bytes = "", 0

    def add(self, record: Record, ids: Sequence[object], groups: list[str] | None) -> None:
        self._tally.add(record.summary)
        if groups is not None:
            self._groups.add(record.summary, record.found.steps, groups, record.wording)
        for position in np.flatnonzero(record.summary["status"] != "accepted").tolist():
            if len(self._cards) == _MOST_LISTED or self._bytes > _MOST_LISTED_BYTES:
                break
            title = f"{self._id_name} {row_label(ids[position])}"
            group = "" if groups is None else groups[position]
            card = parts().card(title, group, entry(record, position))
            self._bytes += len(card.encode(errors="replace"))
            if self._bytes <= _MOST_LISTED_BYTES:
                self._cards.append(card)
                self._last_listed = title

    def html(self) -> str:
        provenance, wording, counts = self._provenance, self._wording, self._tally.counts
        script = files("wayforward.render").joinpath("templates", "search.js").read_text(encoding="utf-8")
        audit = None if self._by_name is None else audit_section(compare(self._groups, 0), wording)
        page = (
            templates()
            .get_template("page.html")
            .render(
                provenance=provenance,
                counts=counts,
                overview=self._tally.overview(caveat(wording)).splitlines(),
                by_name=self._by_name,
                audit=audit,
                graph=graph_image(provenance, wording.names),
                families=self._families(),
                caveat=caveat(wording),
                cards=self._cards,
                n_listable=counts.total() - counts["accepted"],
                last_listed=self._last_listed,
                script=script,
                script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            )
        )
        return page.encode(errors="replace").decode()  # Half a surrogate pair could not be saved.

    def _families(self) -> dict[str, str]:
        causes: dict[str, list[str]] = {}
        for cause, effect in self._provenance.edges:
            causes.setdefault(self._wording.name(effect), []).append(self._wording.name(cause))
        return {effect: joined(names) for effect, names in causes.items()}

    def write(self, path: str | os.PathLike[str]) -> str:
        html = self.html()
        with replacing(path) as temporary:
            temporary.write_bytes(html.encode())
        return html


def report_on(record: Record, by: Any, path: str | os.PathLike[str] | None) -> str:
    if path is not None:
        check_writable(path)
    groups, index = None if by is None else labels_for(record, by), record.summary.index
    by_name = None if by is None else joined(map(record.wording.name, group_names(by) or ["group"]))
    id_name = "row" if any(name is None for name in index.names) else row_label(tuple(index.names))
    page = Page(record, id_name=id_name, by_name=by_name)
    page.add(record, index.tolist(), groups)
    return page.html() if path is None else page.write(path)
