"""One child, from its rows to its mechanism and the effects that people are shown."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wayforward.arrays import Bools, Floats
from wayforward.causal.averages import RISK, Averages, Contrast
from wayforward.causal.findings import Effect, Source
from wayforward.causal.fitting import fit_mechanism, parts_of
from wayforward.causal.mechanisms import Mechanism, TwoPartMean, TwoPartMechanism, direction
from wayforward.causal.sample import Sample, commonest_first
from wayforward.errors import GraphError
from wayforward.tables.cells import round_significant

MOST_LEVELS = 50
"""Effects are listed for this many of the commonest levels at each end of an edge."""
_DIGITS = 10


@dataclass(frozen=True)
class Family:
    mechanism: Mechanism
    effects: list[Effect]
    tangled: list[int]
    """Features among the parents that repeat each other, so that none of their effects is applied."""


def fit_family(sample: Sample, follows: Bools) -> Family:
    """`follows` is features by features: whether a change in the first can move the second."""
    averages = Averages(sample, fit_mechanism(sample))
    if sample.equation is None:
        mechanism, tangled = _with_unclear(averages, follows)
        mechanism = _with_signs(mechanism, averages)
        return Family(mechanism, list(_effects(mechanism, averages)), [sample.parents[at] for at in tangled])
    try:
        return Family(averages.mechanism, list(_effects(averages.mechanism, averages)), [])
    except GraphError:  # A function need not answer for rows that no plan reaches.
        return Family(averages.mechanism, [], [])


def _with_unclear(averages: Averages, follows: Bools) -> tuple[Any, list[int]]:
    mechanism = averages.mechanism
    if not isinstance(mechanism, TwoPartMechanism):
        unclear, tangled = averages.unclear(follows)
        return replace(mechanism, unclear=unclear), tangled
    parts = zip(parts_of(averages.sample), (mechanism.mean.presence, mechanism.mean.amount), strict=True)
    (presence, first), (amount, second) = (_with_unclear(Averages(*part), follows) for part in parts)
    return replace(mechanism, mean=TwoPartMean(presence, amount)), sorted({*first, *second})


def _with_signs(mechanism: Mechanism, averages: Averages) -> Mechanism:
    sample, places = averages.sample, range(len(mechanism.parents))
    signs = {
        at: one.statement.sign * one.units
        for at, one in sample.corrections.items()
        if one.statement.sign and at not in sample.stated
    }
    if not signs:
        return mechanism
    refuted = [
        at for at, sign in signs.items() if not _bears_out(mechanism, at, sign, averages.contrasts[at])
    ]
    unclear = mechanism.unclear or [np.zeros((1, 1), dtype=bool) for _ in places]
    return replace(
        mechanism,
        signs=tuple(signs.get(at) for at in places),
        unclear=tuple(unclear[at] | (at in refuted) for at in places),
        unsized=tuple(sorted({sample.parents[at] for at in refuted})),
    )


def _bears_out(mechanism: Mechanism, at: int, sign: Floats, contrasts: list[Contrast]) -> bool:
    """Whether the data show the effect that a sign is about, and nowhere clearly its opposite.

    Confounding can cancel an effect as well as reverse it.
    """
    meant = [one for one in contrasts if _way(sign, one)]
    return any(_is_applied(mechanism, at, one) for one in meant) and not any(
        _way(sign, one) * one.estimate.fitted[0] < 0 and one.estimate.is_clear(RISK / len(contrasts))[0]
        for one in meant
    )


def _way(sign: Floats, contrast: Contrast) -> float:
    """Which way a stated sign says that the contrast goes, or 0."""
    start, end = np.array(contrast.levels or (0, 1), dtype=np.float64)[:, None]
    return float(np.sign(direction(sign, start, end)[0]))


def _stated_way(mechanism: Mechanism, at: int, contrast: Contrast) -> int:
    sign = mechanism.signs[at] if mechanism.signs else None
    return 0 if sign is None else int(_way(sign, contrast))


def _effects(mechanism: Mechanism, averages: Averages) -> Iterator[Effect]:
    sample, child = averages.sample, averages.sample.feature
    outputs, scale = [0], sample.child_values.std() if len(sample) else child.sd
    if child.has_levels:
        seen = commonest_first(sample.child_values).tolist() or range(len(child.levels))
        outputs, scale = sorted([code for code in seen if code not in child.rare][:MOST_LEVELS]), 1.0
    alone = replace(sample, corrections={})
    by_data = Averages(alone, fit_mechanism(alone)) if sample.stated else averages
    for at, cause in enumerate(sample.causes):
        unit = 1.0 if cause.has_levels else sample.stand_ins[:, at].std() or cause.sd
        pairs = zip(averages.contrasts[at], by_data.contrasts[at], strict=True)
        named = [pair for pair in pairs if not set(pair[0].levels or ()) & set(cause.rare)]
        for contrast, unstated in sorted(named[:MOST_LEVELS], key=lambda pair: pair[0].levels or ()):
            base, level = (
                (cause.levels[code] for code in contrast.levels) if contrast.levels else (None, None)
            )
            for output in outputs:
                figures, source, disputed = _figures(mechanism, sample, at, contrast, unstated, output)
                estimate, low, high = figures or (None, None, None)
                yield Effect(
                    cause=cause.name,
                    effect=child.name,
                    cause_level=level,
                    base_level=base,
                    effect_level=child.levels[output] if child.has_levels else None,
                    estimate=estimate,
                    low=low,
                    high=high,
                    strength=None if figures is None else abs(figures[0]) * unit / (scale or 1.0),
                    rows=len(sample),
                    source="too few rows" if figures is None else source,
                    applied=figures is not None and _is_applied(mechanism, at, contrast),
                    disputed=disputed,
                    sign=_stated_way(mechanism, at, contrast),
                )


Figures = tuple[float, float, float]
"""An estimate, and the ends of its interval."""


def _figures(
    mechanism: Mechanism, sample: Sample, at: int, contrast: Contrast, unstated: Contrast, output: int
) -> tuple[Figures | None, Source, Figures | None]:
    """The effect as plans take it, where it comes from, and the data's own figures if they are at odds."""
    own, data = (
        np.array([one.fitted, *one.interval()])[:, output] for one in (contrast.estimate, unstated.estimate)
    )
    if not np.isfinite(own).all():
        return None, "fitted", None
    if sample.feature.has_levels:
        own = own.clip(-1, 1) if contrast.levels else own
    if at in sample.stated and not np.isin(contrast.levels or (), sample.open_levels(at)).any():
        room = np.hypot(own[2] - own[0], data[2 if own[0] > data[0] else 1] - data[0])
        return (
            _plain(own),
            "coefficient",
            _plain(data) if abs(own[0] - data[0]) > room * (1 + 1e-6) + 1e-9 else None,
        )
    if not (way := _stated_way(mechanism, at, contrast)):
        return _plain(own), "fitted" if sample.equation is None else "equation", None
    if sample.parents[at] in mechanism.unsized:
        return (0.0, 0.0, 0.0), "sign", _plain(data)
    estimate = way * np.maximum(way * contrast.changes, 0).mean()
    ends = [estimate, *way * np.maximum(way * own[1:], 0)]
    return _plain(np.array([estimate, min(ends), max(ends)])), "sign" if way * own[0] < 0 else "fitted", None


def _plain(figures: Floats) -> Figures:
    estimate, low, high = (round_significant(figures, _DIGITS) + 0.0).tolist()
    return estimate, low, high


def _is_applied(mechanism: Mechanism, at: int, contrast: Contrast) -> bool:
    if mechanism.unclear:
        moves = mechanism.unclear[at]
        if moves[contrast.levels] if moves.size > 1 else moves.all():
            return False
    if isinstance(mechanism, TwoPartMechanism):
        return any(
            _is_applied(part, at, contrast) for part in (mechanism.mean.presence, mechanism.mean.amount)
        )
    return True
