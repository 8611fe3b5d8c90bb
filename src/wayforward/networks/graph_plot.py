"""A directed acyclic graph as a picture, with causes above their effects."""

import textwrap
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import networkx as nx
import numpy as np

from wayforward.networks.plots import GREY, INK, axes_for

# Lengths are in inches.
_LAYER_HEIGHT = 0.8
_LETTER_WIDTH = 0.078
_NODE_GAP = 0.38
_LANE_WIDTH = 0.2
_LINE_LENGTH = 15
_SWEEPS = 8
_PLAIN = {"facecolor": "#e3eefa", "edgecolor": GREY}


@dataclass(frozen=True)
class Layout:
    labels: dict[str, str]
    places: dict[Hashable, tuple[float, float]]
    routes: list[list[Hashable]]
    """Each edge: its cause, a lane in every layer that it passes, and its effect."""
    width: float
    height: float


def lay_out(edges: Sequence[tuple[str, str]], names: Mapping[str, str]) -> Layout:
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
    places = {stop: (across[stop], -at * _LAYER_HEIGHT) for at, layer in enumerate(layers) for stop in layer}
    width = max(sum(layer.values()) for layer in layers)
    return Layout(labels, places, routes, max(width, 2.0), len(layers) * _LAYER_HEIGHT)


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


def draw_graph(edges: Sequence[tuple[str, str]], names: Mapping[str, str], ax: Any) -> Any:
    layout = lay_out(edges, names)
    return draw_layout(layout, axes_for(ax, layout.width + 0.2, layout.height), {})


def draw_layout(layout: Layout, ax: Any, styles: Mapping[str, Mapping[str, Any]]) -> Any:
    """`styles` has the box of any node that is not plain."""
    from matplotlib.patches import FancyArrowPatch

    for node, label in layout.labels.items():
        box = {"boxstyle": "round,pad=0.4", **styles.get(node, _PLAIN)}
        centred = {"ha": "center", "va": "center", "fontsize": 9, "color": INK}
        ax.text(*layout.places[node], label, bbox=box, parse_math=False, **centred)
    for route in layout.routes:
        path = _curve(layout, route)
        ax.add_patch(FancyArrowPatch(path=path, arrowstyle="-|>", mutation_scale=10, color=GREY, linewidth=1))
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
