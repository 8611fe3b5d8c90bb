"""Cost against time, with a panel for each task that the other tools can take."""

from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator

from benchmarks.bench.jobs import EXACT, HOLDING, OWN
from benchmarks.bench.others import PEERS

_TITLES = {"mlp": "Adult, MLP", "trees": "Adult, boosted trees", "taiwan": "Taiwan, LightGBM"}
_STYLES = {
    OWN: ("#0072b2", "o"),
    "dice-random": ("#d55e00", "s"),
    "dice-genetic": ("#e69f00", "D"),
    "nice": ("#cc79a7", "P"),
    "treecf-batch": ("#009e73", "^"),
    "treecf-exact": ("#333333", "v"),
    "cfrl": ("#7f7f7f", "X"),
}
_MOSTLY_USABLE = 95
_LARGEST_LINEAR = 5


def draw(figures: pd.DataFrame, path: Path) -> bool:
    """Whether there was anything to draw."""
    if figures.empty or (shown := figures[figures["task"].isin(_TITLES) & figures["ratio"].notna()]).empty:
        return False
    shown = shown[shown["line"] != HOLDING]  # The other tools' plans are bare.
    points = shown.groupby(["task", "tool", "line"], sort=False)[["milliseconds", "ratio", "share"]].mean()
    panels = points.reset_index().groupby("task", sort=False)
    figure = Figure(figsize=(10, 4), layout="constrained")
    for axes, (task, own) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        _panel(axes, own)
        axes.set_title(_TITLES[task], fontsize=11)
    figure.axes[0].set_ylabel("Cost over the optimum")
    figure.legend(handles=_legend(shown["tool"].unique()), loc="outside lower center", ncols=4, frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)
    return True


def _panel(axes: Axes, points: pd.DataFrame) -> None:
    axes.axhline(1, color="#bbbbbb", linewidth=0.8, zorder=0)
    for tool, own in points.groupby("tool", sort=False):
        colour, marker = _STYLES[tool]
        faces = [colour if share >= _MOSTLY_USABLE else "white" for share in own["share"]]
        efforts = own[own["line"] != EXACT]
        axes.plot(efforts["milliseconds"], efforts["ratio"], color=colour, linewidth=0.8, zorder=1)
        axes.scatter(
            own["milliseconds"], own["ratio"], s=45, marker=marker, facecolors=faces, edgecolors=colour
        )
    for point in points[points["tool"] == OWN].itertuples():
        place, offset = (point.milliseconds, point.ratio), (0, 7 if point.line == "fast" else -14)
        axes.annotate(
            point.line,
            place,
            offset,
            textcoords="offset points",
            ha="center",
            color=_STYLES[OWN][0],
            fontsize=9,
        )
    axes.set(xscale="log", xlabel="CPU milliseconds a row")
    if points["ratio"].max() > _LARGEST_LINEAR:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:,g}")
        axis.set_minor_formatter("")
    axes.margins(0.1)
    axes.spines[["top", "right"]].set_visible(False)


def _legend(tools: list[str]) -> list[Line2D]:
    def entry(label: str, colour: str, marker: str, **style: str) -> Line2D:
        return Line2D([], [], label=label, color=colour, marker=marker, linestyle="", **style)

    named = [entry(PEERS[tool].title if tool in PEERS else tool, *_STYLES[tool]) for tool in tools]
    return [*named, entry(f"Hollow: under {_MOSTLY_USABLE}% usable", "black", "o", markerfacecolor="white")]
