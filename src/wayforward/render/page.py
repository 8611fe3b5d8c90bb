"""The report: one self-contained page, gathered a chunk at a time in bounded memory."""

import base64
import hashlib
import os
from collections.abc import Sequence
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import numpy as np

from wayforward.evaluation.audits import Audit, labels_for
from wayforward.evaluation.groups import GroupCounts, group_names
from wayforward.files.atomic import check_writable, replacing
from wayforward.render.graph_image import graph_image
from wayforward.render.markup import audit_section, entry, parts, templates
from wayforward.render.provenance import Provenance
from wayforward.render.rule_text import joined
from wayforward.render.tables import Tables
from wayforward.render.tally import Tally
from wayforward.render.text import Wording, row_label

if TYPE_CHECKING:
    from wayforward.result import Result

_MOST_LISTED = 5000
_MOST_LISTED_BYTES = 7_000_000


class Page:
    """Counts every row, and keeps the first of those that were not accepted."""

    def __init__(
        self, wording: Wording, provenance: Provenance, *, id_name: str, by_name: str | None
    ) -> None:
        self._wording, self._provenance = wording, provenance
        self._id_name, self._by_name = id_name, by_name
        self._tally, self._groups = Tally(), GroupCounts()
        self._cards: list[Any] = []
        self._last_listed, self._bytes = "", 0

    def add(self, tables: Tables, ids: Sequence[object], groups: list[str] | None) -> None:
        self._tally.add(tables.summary)
        if groups is not None:
            self._groups.add(tables.summary, tables.steps, groups, self._wording)
        for position in np.flatnonzero(tables.summary["status"] != "accepted").tolist():
            if len(self._cards) == _MOST_LISTED or self._bytes > _MOST_LISTED_BYTES:
                break
            title = f"{self._id_name} {row_label(ids[position])}"
            group = "" if groups is None else groups[position]
            card = parts().card(title, group, entry(tables, position, self._wording))
            self._bytes += len(card.encode(errors="replace"))
            if self._bytes <= _MOST_LISTED_BYTES:
                self._cards.append(card)
                self._last_listed = title

    def html(self) -> str:
        provenance, wording, counts = self._provenance, self._wording, self._tally.counts
        script = files("wayforward.render").joinpath("templates", "search.js").read_text(encoding="utf-8")
        audit = None if self._by_name is None else audit_section(Audit(self._groups, wording, 0))
        page = (
            templates()
            .get_template("page.html")
            .render(
                provenance=provenance,
                counts=counts,
                overview=self._tally.overview(wording.caveat).splitlines(),
                by_name=self._by_name,
                audit=audit,
                graph=graph_image(provenance, wording.names),
                families=self._families(),
                caveat=wording.caveat,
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


def report_on(result: "Result", by: Any, path: str | os.PathLike[str] | None) -> str:
    if path is not None:
        check_writable(path)
    groups, index = None if by is None else labels_for(result, by), result._tables.summary.index
    by_name = None if by is None else joined(map(result._wording.name, group_names(by) or ["group"]))
    id_name = "row" if any(name is None for name in index.names) else row_label(tuple(index.names))
    page = Page(result._wording, result._provenance, id_name=id_name, by_name=by_name)
    page.add(result._tables, index.tolist(), groups)
    return page.html() if path is None else page.write(path)
