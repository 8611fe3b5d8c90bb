"""A directed acyclic graph as a picture, with causes above their effects."""

import textwrap
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import networkx as nx
import numpy as np

from wayforward.arrays import Floats
from wayforward.networks.plots import BLUE, GREY, INK, ORANGE, axes_for

Edge = tuple[str, str]

# Lengths are in inches.
_LAYER_HEIGHT = 0.8
_LETTER_WIDTH = 0.078
_NODE_GAP = 0.38
_LANE_WIDTH = 0.2
_LINE_LENGTH = 15
_SWEEPS = 8
_PLAIN = {"facecolor": "#e3eefa", "edgecolor": GREY}
_MARKED_STRETCH = (1.5, 1.65)
"""How much wider and taller a graph is drawn, to make room for its edges' labels."""
_KEY_WIDTH, _KEY_LINE = 5.4, 0.17
_SMALL_LETTER, _SMALL_LINE = 0.062, 0.125
_CLEAR_ENDS, _MOST_HIDDEN = 5, 6
"""In points along an edge."""
_CROWDED = 20
"""With more edges, a full label may hide no other line: it would be unclear whose it is."""
_COLOURS = {1: BLUE, -1: ORANGE, 0: GREY}
_DASHES: dict[str, Any] = {"applied": "-", "unclear": (0, (5, 3)), "unknown": (0, (1, 2.5))}
_RING = {"marker": "o", "markersize": 6, "markerfacecolor": "white", "markeredgecolor": INK}


@dataclass(frozen=True)
class Mark:
    """What an edge shows of its effect."""

    labels: tuple[str, ...] = ()
    """From the fullest, which may hide little else, to the shortest, which is drawn if none has room."""
    sign: int = 0
    weight: float = 0.0
    """In standard deviations. The line widens with it, up to 1."""
    line: Literal["applied", "unclear", "unknown"] = "applied"
    stated: bool = False
    disputed: bool = False
    settled: bool = True


@dataclass(frozen=True)
class Layout:
    labels: dict[str, str]
    places: dict[Hashable, tuple[float, float]]
    routes: list[list[Hashable]]
    """Each edge: its cause, a lane in every layer that it passes, and its effect."""
    width: float
    height: float
    marks: Mapping[Edge, Mark]


def lay_out(edges: Sequence[Edge], names: Mapping[str, str], marks: Mapping[Edge, Mark]) -> Layout:
    graph = nx.DiGraph(edges)
    labels = {node: textwrap.fill(names.get(node, node), _LINE_LENGTH, max_lines=3) for node in graph}
    depth = _depths(graph)
    routes: list[list[Hashable]] = [
        [cause, *((cause, effect, at) for at in range(depth[cause] + 1, depth[effect])), effect]
        for cause, effect in edges
    ]
    layers: list[dict[Hashable, float]] = [{} for _ in range(max(depth.values()) + 1)]
    for (cause, _), route in zip(edges, routes, strict=True):
        for at, stop in enumerate(route, start=depth[cause]):
            layers[at][stop] = _width(labels[stop]) if stop in labels else _LANE_WIDTH
    across = _untangled(layers, nx.Graph([pair for route in routes for pair in pairwise(route)]))
    wider, taller = _MARKED_STRETCH if marks else (1, 1)
    places = {
        stop: (across[stop] * wider, -at * _LAYER_HEIGHT * taller)
        for at, layer in enumerate(layers)
        for stop in layer
    }
    width = max(wider * max(sum(layer.values()) for layer in layers), _KEY_WIDTH if marks else 2.0)
    height = ((len(layers) - 1) * taller + 1) * _LAYER_HEIGHT
    if marks:
        height += _KEY_LINE * (len(_key(marks)) + 1)
    return Layout(labels, places, routes, width, height, marks)


def _width(label: str) -> float:
    return _LETTER_WIDTH * max(map(len, label.split("\n"))) + _NODE_GAP


def _depths(graph: Any) -> dict[str, int]:
    """A node with no causes sits just above its first effect."""
    depth = {node: at for at, nodes in enumerate(nx.topological_generations(graph)) for node in nodes}
    roots = [node for node in graph if not depth[node]]
    return depth | {root: min(depth[child] for child in graph[root]) - 1 for root in roots}


def _untangled(layers: list[dict[Hashable, float]], links: Any) -> dict[Hashable, float]:
    """Where each stop lies across its layer. Sweeps sort a layer by its neighbours in the one before."""
    across: dict[Hashable, float] = {}
    for sweep in range(_SWEEPS + 1):
        previous: dict[Hashable, float] = {}
        for layer in layers[:: -1 if sweep % 2 else 1]:
            pulls = {
                stop: np.mean([across[one] for one in links[stop] if one in previous] or across.get(stop, 0))
                for stop in layer
            }
            order = sorted(layer, key=pulls.__getitem__)
            widths = np.array([layer[stop] for stop in order])
            across.update(zip(order, widths.cumsum() - widths / 2 - widths.sum() / 2, strict=True))
            previous = layer
    return across


def draw_graph(edges: Sequence[Edge], names: Mapping[str, str], marks: Mapping[Edge, Mark], ax: Any) -> Any:
    layout = lay_out(edges, names, marks)
    return draw_layout(layout, axes_for(ax, layout.width + 0.2, layout.height), {})


def draw_layout(layout: Layout, ax: Any, styles: Mapping[str, Mapping[str, Any]]) -> Any:
    """`styles` has the box of any node that is not plain."""
    for node, label in layout.labels.items():
        box = {"boxstyle": "round,pad=0.4", **styles.get(node, _PLAIN)}
        centred = {"ha": "center", "va": "center", "fontsize": 9, "color": INK}
        ax.text(*layout.places[node], label, bbox=box, parse_math=False, **centred)
    paths = {(str(route[0]), str(route[-1])): _curve(layout, route) for route in layout.routes}
    for edge, path in paths.items():
        _draw_edge(ax, path, layout.marks.get(edge))
    if layout.marks:
        _draw_labels(ax, paths, layout)
        _draw_key(ax, layout.marks)
    top = _LAYER_HEIGHT / 2
    ax.set(xlim=(-layout.width / 2, layout.width / 2), ylim=(top - layout.height, top))
    ax.set_axis_off()
    return ax


def _curve(layout: Layout, route: list[Hashable]) -> Any:
    """From the foot of the cause's box to the head of the effect's, upright through each lane."""
    from matplotlib.path import Path

    stops = np.array([layout.places[stop] for stop in route])
    for end, neighbour, side in ((0, 1, -1), (-1, -2, 1)):
        label = layout.labels[str(route[end])]
        room = (_width(label) - _NODE_GAP) / 2
        stops[end, 0] += room * np.tanh((stops[neighbour, 0] - stops[end, 0]) / 1.2)
        stops[end, 1] += side * (0.05 + 0.072 * len(label.split("\n")))
    points = [stops[0]]
    for start, end in pairwise(stops):
        bend = np.array([0, (end[1] - start[1]) * 0.55])
        points += [start + bend, end - bend, end]
    return Path(points, [Path.MOVETO, *[Path.CURVE4] * (len(points) - 1)])


def _line(mark: Mark) -> dict[str, Any]:
    width = 0.9 + 3.1 * min(mark.weight, 1)
    return {"color": _COLOURS[mark.sign], "linewidth": width, "linestyle": _DASHES[mark.line]}


def _draw_edge(ax: Any, path: Any, mark: Mark | None) -> None:
    from matplotlib.patches import FancyArrowPatch, PathPatch
    from matplotlib.path import Path

    if mark is None:
        ax.add_patch(FancyArrowPatch(path=path, arrowstyle="-|>", mutation_scale=10, color=GREY, linewidth=1))
        return
    # The head is drawn apart from the line, whose dashes and width would spoil it.
    line, points = _line(mark), path.vertices.copy()
    size = 5 + 1.2 * line["linewidth"]
    points[-2:, 1] += size / 72
    ax.add_patch(PathPatch(Path(points, path.codes), fill=False, **line))
    ax.plot(
        *points[-1] - (0, size / 160), marker="v", markersize=size, markeredgewidth=0, color=line["color"]
    )
    if not mark.settled:
        ax.plot(*points[0] - (0, 0.05), **_RING)


def _draw_labels(ax: Any, paths: Mapping[Edge, Any], layout: Layout) -> None:
    """A label sits on its own line, where it hides least. Disputes choose first, then the largest effects."""
    spots = {edge: _spots(path) for edge, path in paths.items()}
    lines = np.concatenate(list(spots.values()))
    taken = [(*layout.places[node], _width(label) / 2 - 0.1, 0.25) for node, label in layout.labels.items()]
    for edge, mark in sorted(layout.marks.items(), key=lambda pair: (not pair[1].disputed, -pair[1].weight)):
        own, boxes, label = spots[edge][_CLEAR_ENDS:-_CLEAR_ENDS], np.array(taken), ""
        for rank, label in enumerate(mark.labels):
            rows = label.split("\n")
            reach = np.array([_SMALL_LETTER * max(map(len, rows)), _SMALL_LINE * len(rows)]) / 2 + 0.03
            overlaps = _within(own, boxes[:, :2], reach + boxes[:, 2:])
            overlaps += np.abs(own[:, 0]) + reach[0] > layout.width / 2
            hidden = _covered(own, lines, reach) - _covered(own, spots[edge], reach)
            best = np.lexsort([np.abs(np.arange(len(own)) - len(own) / 2), hidden, overlaps])[0]
            if not overlaps[best] and (rank or hidden[best] <= _MOST_HIDDEN * (len(paths) <= _CROWDED)):
                break
        if label:
            taken.append((*own[best], *reach))
            frame = INK if mark.stated else "none"
            box = {"boxstyle": "square,pad=0.2", "facecolor": "white", "edgecolor": frame, "linewidth": 0.6}
            font = {"fontsize": 7.5, "color": _COLOURS[mark.sign] if mark.sign else INK}
            ax.text(*own[best], label, ha="center", va="center", bbox=box, parse_math=False, **font)


def _spots(path: Any) -> Floats:
    """Points along an edge."""
    along = np.linspace(0, 1, 24, endpoint=False)
    return np.concatenate([curve(along) for curve, _ in path.iter_bezier() if curve.degree])


def _within(spots: Floats, others: Floats, reach: Floats) -> Any:
    """For each spot, how many of the others are within reach of it."""
    return (np.abs(spots[:, None] - others) < reach).all(axis=2).sum(axis=1)


def _covered(spots: Floats, points: Floats, reach: Floats) -> Any:
    """As `_within`, for the many points of a crowded graph's lines."""
    from scipy.spatial import KDTree

    return KDTree(points / reach).query_ball_point(spots / reach, 1, p=np.inf, return_length=True)


def _key(marks: Mapping[Edge, Mark]) -> dict[str, dict[str, Any]]:
    """Each line of the key with its sample, for only what the graph has."""
    kinds = {(mark.line, mark.sign) for mark in marks.values()}
    signs = {sign for _, sign in kinds}
    by_level = any(mark.weight and not mark.sign for mark in marks.values())
    lines = [
        ("+ Raises the effect by so much, for one more unit or the level named", Mark(sign=1), 1 in signs),
        ("− Lowers the effect by so much, for one more unit or the level named", Mark(sign=-1), -1 in signs),
        ("Differs by level: the largest is shown, as ≤ where room is short", Mark(), by_level),
        ("Wider for a larger effect in standard deviations, up to 1", Mark(weight=1), True),
        (
            "Cannot be told from zero, so plans do not count on it",
            Mark(line="unclear"),
            ("unclear", 0) in kinds,
        ),
        ("No estimate", Mark(line="unknown"), any(line == "unknown" for line, _ in kinds)),
    ]
    key = {words: _line(sample) for words, sample, needed in lines if needed}
    if any(mark.stated for mark in marks.values()):
        key["Framed where it is stated, not fitted; marked ! where the data disagree"] = _RING | {
            "marker": "s",
            "linestyle": "",
        }
    if not all(mark.settled for mark in marks.values()):
        key["The direction is a guess"] = _line(Mark()) | _RING
    return key | {"± covers the 95% interval; pts are points of a level's probability": {"linestyle": ""}}


def _draw_key(ax: Any, marks: Mapping[Edge, Mark]) -> None:
    from matplotlib.lines import Line2D

    samples = [Line2D([], [], label=words, **style) for words, style in _key(marks).items()]
    ax.legend(
        handles=samples, loc="lower center", fontsize=7.5, frameon=False, handlelength=3, labelcolor=INK
    )
