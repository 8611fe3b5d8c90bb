"""The report: one self-contained page, gathered a chunk at a time in bounded memory."""

import base64
import hashlib
import io
import os
import re
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import numpy as np

from wayforward.causal.marks import edge_marks
from wayforward.errors import WayforwardError, joined
from wayforward.evaluation.audits import compare
from wayforward.evaluation.groups import GroupCounts, group_names, labels_for
from wayforward.files.atomic import check_writable, replacing
from wayforward.networks.plots import BLUE, GREY, ORANGE
from wayforward.records.record import Provenance, Record
from wayforward.render.effects import EdgeUse, effects_section
from wayforward.render.markup import audit_section, entry, parts, templates
from wayforward.render.messages import blocking, reasons_in_english
from wayforward.render.text import Tally, caveat, row_label
from wayforward.tables.frames import as_pandas

_MOST_LISTED = 5000
_MOST_LISTED_BYTES = 7_000_000
_MOST_EDGES = 150
_MOST_REASONS = 20
_PIXELS_AN_INCH = 112
_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_BOXES: dict[str, dict[str, object]] = {
    "actionable": {"facecolor": "#e3eefa", "edgecolor": BLUE, "linewidth": 1.6},
    "indirect": {"facecolor": "#fdf0e3", "edgecolor": ORANGE, "linestyle": "--"},
    "immutable": {"facecolor": "#f0f1f3", "edgecolor": GREY, "linewidth": 0.5},
}


class Page:
    """Counts every row, and keeps the first of those that were not accepted."""

    def __init__(self, first: Record, *, id_name: str, by_name: str | None) -> None:
        self._wording, self._provenance = first.wording, first.provenance
        self._id_name, self._by_name = id_name, by_name
        self._tally, self._groups = Tally(), GroupCounts()
        self._use = EdgeUse(self._provenance.effects)
        self._cards: list[Any] = []
        self._last_listed, self._bytes = "", 0
        self._reasons: Counter[tuple[str, bool]] = Counter()
        """By text, and by whether it is a row's first."""
        self._blockers: list[tuple[str, int]] | None = None
        self._levers: list[dict[str, Any]] | None = None

    def add_portfolio(self, blockers: Any, levers: Any) -> None:
        """The explainer's tables of those names, or None."""
        if blockers is not None:
            lines = _lines_of(blockers, "blockers", ["rule", "feature", "freed"])
            self._blockers = blocking(lines, self._wording)
        if levers is not None:
            self._levers = _lines_of(levers, "levers", ["text", "covered", "cost"])

    def add(self, record: Record, ids: Sequence[object], groups: list[str] | None) -> None:
        self._tally.add(record.summary)
        self._use.add(record.found.steps)
        reasons = reasons_in_english(record)
        self._reasons.update(zip(reasons["text"].tolist(), (reasons["rank"] == 0).tolist(), strict=True))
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
                reasons=self._commonest_reasons(),
                blockers=self._blockers,
                levers=self._levers,
                graph=graph_image(provenance, wording.names),
                families=self._families(),
                effects=effects_section(provenance, wording, self._use.plans),
                caveat=caveat(wording),
                cards=self._cards,
                n_listable=counts.total() - counts["accepted"],
                last_listed=self._last_listed,
                script=script,
                script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            )
        )
        return page.encode(errors="replace").decode()  # Half a surrogate pair could not be saved.

    def _commonest_reasons(self) -> list[tuple[str, int, int]]:
        """Each with the rows that it comes first for, and all that have it."""
        counts = self._reasons
        lines = {(text, counts[text, True], counts[text, True] + counts[text, False]) for text, _ in counts}
        return sorted(lines, key=lambda line: (-line[1], -line[2], line[0]))[:_MOST_REASONS]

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


def _lines_of(given: Any, name: str, columns: list[str]) -> list[dict[str, Any]]:
    if not set(columns) <= set(getattr(given, "column_names", getattr(given, "columns", ()))):
        raise WayforwardError(f"{name} takes the table that the explainer's {name} gave.")
    frame = as_pandas(given)[columns].astype(object)
    return list(frame.where(frame.notna(), None).to_dict("records"))


def report_on(
    record: Record, by: Any, path: str | os.PathLike[str] | None, blockers: Any, levers: Any
) -> str:
    if path is not None:
        check_writable(path)
    groups, index = None if by is None else labels_for(record, by), record.summary.index
    by_name = None if by is None else joined(map(record.wording.name, group_names(by) or ["group"]))
    id_name = "row" if any(name is None for name in index.names) else row_label(tuple(index.names))
    page = Page(record, id_name=id_name, by_name=by_name)
    page.add_portfolio(blockers, levers)
    page.add(record, index.tolist(), groups)
    return page.html() if path is None else page.write(path)


@dataclass(frozen=True)
class Image:
    source: str
    width: int


def graph_image(provenance: Provenance, names: Mapping[str, str]) -> Image | None:
    """None if there is no graph, or one too large to read as a picture."""
    if not 0 < len(provenance.edges) <= _MOST_EDGES:
        return None
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    from wayforward.networks.graph_plot import draw_layout, lay_out

    labels = {node: _NOT_IN_XML.sub(" ", names.get(node, node)) for node in provenance.roles}
    layout, svg = lay_out(provenance.edges, labels, edge_marks(provenance.effects)), io.BytesIO()
    # Text stays text, so the browser has the letters that Matplotlib's font lacks.
    settings = {"svg.fonttype": "none", "svg.hashsalt": "wayforward", "text.usetex": False}
    with rc_context(settings), warnings.catch_warnings():  # type: ignore[arg-type, unused-ignore]
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(layout.width, layout.height))
        styles = {node: _BOXES[role] for node, role in provenance.roles.items()}
        draw_layout(layout, figure.add_axes((0, 0, 1, 1)), styles)
        figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
    return Image(source, round(layout.width * _PIXELS_AN_INCH))
