"""The causal graph as an image that a page can hold."""

import base64
import io
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass

from wayforward.networks.plots import BLUE, GREY, ORANGE
from wayforward.records.record import Provenance

_MOST_EDGES = 150
_PIXELS_AN_INCH = 112
_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_BOXES: dict[str, dict[str, object]] = {
    "actionable": {"facecolor": "#e3eefa", "edgecolor": BLUE, "linewidth": 1.6},
    "indirect": {"facecolor": "#fdf0e3", "edgecolor": ORANGE, "linestyle": "--"},
    "immutable": {"facecolor": "#f0f1f3", "edgecolor": GREY, "linewidth": 0.5},
}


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
    layout, svg = lay_out(provenance.edges, labels), io.BytesIO()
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
