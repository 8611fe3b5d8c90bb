"""What the graph's picture shows of each edge's effect."""

from collections.abc import Iterable
from dataclasses import replace

from wayforward.causal.findings import Effect
from wayforward.causal.sentences import STATED, Edge, by_edge, figures, lacks_size, step, weight
from wayforward.networks.graph_plot import Mark
from wayforward.tables import numbers
from wayforward.tables.cells import level_text
from wayforward.tables.schema import Level

_LONGEST_LEVEL = 14
_LOPSIDED = 3
_GLYPHS = {1: "+", -1: "−", 0: ""}


def edge_marks(effects: Iterable[Effect]) -> dict[Edge, Mark]:
    """What the graph's picture shows of each edge: its first effect."""
    return {edge: _mark(own[0], several=len(own) > 1) for edge, own in by_edge(effects).items()}


def _mark(effect: Effect, *, several: bool) -> Mark:
    """An edge with several effects, between levels, has no one sign."""
    plain = Mark(stated=effect.source in STATED, disputed=effect.disputed is not None, settled=effect.settled)
    if lacks_size(effect):
        sign = effect.sign
        return replace(
            plain, labels=(_with_levels(effect, f"! {_GLYPHS[sign]}?"),), sign=sign, line="unknown"
        )
    if effect.estimate is None:
        return replace(plain, line="unknown")
    if not effect.applied and effect.source in ("fitted", "sign"):
        return replace(plain, labels=("0",) * plain.stated, line="unclear")
    sign, alarm = (effect.estimate > 0) - (effect.estimate < 0), "! " * plain.disputed
    size, margin, span = _size_and_doubt(effect, effect.estimate)
    unit = " pts" * (effect.effect_level is not None)
    unit += f"\nper {numbers.stated(step(effect), grouped=True)}" * (step(effect) != 1)
    signed = alarm + _GLYPHS[sign] + size
    full = _with_levels(effect, signed + margin + unit + span)
    if several and not plain.disputed:
        return replace(plain, labels=(full, f"≤ {size}{unit}", ""), weight=weight(effect))
    labels = (full, _with_levels(effect, signed + unit), _with_levels(effect, alarm + _GLYPHS[sign]))
    return replace(plain, labels=labels, sign=sign, weight=weight(effect))


def _size_and_doubt(effect: Effect, estimate: float) -> tuple[str, str, str]:
    """The size, then its interval: as a margin, or as a line with both ends if it is lopsided."""
    low, high = (estimate if end is None else end for end in (effect.low, effect.high))
    near, far = sorted((estimate - low, high - estimate))
    size, *ends, margin = figures(effect, abs(estimate), low, high, far)
    if ends and (far > _LOPSIDED * near or (far >= abs(estimate) and low * high > 0)):
        return size, "", f"\n({' to '.join(ends)})".replace("-", _GLYPHS[-1])
    return size, f" ±{margin}" * bool(ends), ""


def _with_levels(effect: Effect, figure: str) -> str:
    def short(level: Level) -> str:
        text = "".join(letter if letter.isprintable() else " " for letter in level_text(level))
        return text if len(text) <= _LONGEST_LEVEL else f"{text[: _LONGEST_LEVEL - 1]}…"

    above = "" if effect.cause_level is None else f"{short(effect.cause_level)}:\n"
    below = "" if effect.effect_level is None else f"\n{short(effect.effect_level)}"
    return f"{above}{figure}{below}"
