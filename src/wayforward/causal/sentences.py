"""What fitting found, in words: the lines that `fit` prints, and the phrases of the report."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from wayforward.causal.findings import Check, Effect, Findings
from wayforward.errors import joined
from wayforward.tables import numbers
from wayforward.tables.cells import level_text
from wayforward.tables.schema import Level

Edge = tuple[str, str]
STATED = ("sign", "coefficient", "equation")
_MOST_EFFECTS = 8
_MOST_NAMED = 5
_MOST_DISPUTES = 5
_MOST_FAILURES = 3
_WIDE_SPREAD = 100
_REMARKS = {
    "sign": ", held to the stated sign",
    "coefficient": ", as stated",
    "equation": ", as the known equation has it",
}


def what_was_found(
    findings: Findings, *, movable: Collection[str], names: Mapping[str, str], units: Mapping[str, str]
) -> list[str]:
    """The lines that `fit` prints: two dozen at most. `movable` has the features that plans can change."""
    words, edges = Phrases(names, units), by_edge(findings.effects).values()
    shown = [leading(own) for own in edges if own[0].cause in movable and not lacks_size(own[0])]
    return [
        *_effect_lines(shown, words),
        *_dispute_lines([own[0] for own in edges if own[0].disputed], words),
        *_check_lines(failures(findings.checks, movable), len(findings.checks), words),
    ]


def _effect_lines(effects: list[Effect], words: "Phrases") -> list[str]:
    lines = []
    if usable := sorted((one for one in effects if one.applied and one.estimate), key=weight, reverse=True):
        lines.append("Effects that plans can use, on average, with 95% intervals:")
        lines += [f"  {words.sentence(effect)}" for effect in usable[:_MOST_EFFECTS]]
        if rest := len(usable[_MOST_EFFECTS:]):
            lines.append(f"  And {rest:,} more, in causal_model_.effects and in the report.")
    idle = [one for one in effects if not one.applied and not one.disputed]
    for source, why in (
        ("fitted", "which the data cannot tell from zero"),
        ("too few rows", "which have too few rows to fit"),
    ):
        if named := [words.edge(effect) for effect in idle if effect.source == source]:
            lines.append(f"Plans do not count on these effects, {why}: {_some(named)}.")
    return lines


def _dispute_lines(disputed: list[Effect], words: "Phrases") -> list[str]:
    """A disputed sign comes first, since it closes its cause to plans."""
    disputed = sorted(disputed, key=lambda effect: (lacks_size(effect), weight(effect)), reverse=True)
    lines = list(map(words.dispute, disputed[:_MOST_DISPUTES]))
    if rest := list(map(words.edge, disputed[_MOST_DISPUTES:])):
        lines.append(
            f"The data also disagree with what is stated for {_some(rest)}. The statements stand, and the "
            "report says by how much the data differ."
        )
    return lines


def failures(checks: Iterable[Check], movable: Collection[str]) -> list[Check]:
    """The worst first. One between two features that never change misleads no plan, and so comes last."""
    failed = (check for check in checks if check.rejected)
    return sorted(failed, key=lambda check: check.first not in movable and check.second not in movable)


def _check_lines(failed: Sequence[Check], n_checks: int, words: "Phrases") -> list[str]:
    if not failed:
        return []
    worst = [f"  {words.failure(check)}" for check in failed[:_MOST_FAILURES]]
    return [verdict(len(failed), n_checks, len(worst)), *worst]


def by_edge(effects: Iterable[Effect]) -> dict[Edge, list[Effect]]:
    """Each edge's effects: the worst dispute first, then the largest that plans count on, then the rest."""
    edges: dict[Edge, list[Effect]] = {}
    for effect in effects:
        edges.setdefault((effect.cause, effect.effect), []).append(effect)
    return {edge: _ranked(own) for edge, own in edges.items()}


def _ranked(effects: list[Effect]) -> list[Effect]:
    levels = list(dict.fromkeys(effect.effect_level for effect in effects))
    if len(levels) == 2 and _mirrored(effects):
        effects = [effect for effect in effects if effect.effect_level == levels[1]]
    ranked = sorted(effects, key=_prominence, reverse=True)
    worst = max(ranked, key=_gap)
    return [worst, *(effect for effect in ranked if effect is not worst)]


def _mirrored(effects: list[Effect]) -> bool:
    """What one of only two levels gains, the other loses, so one tells all."""
    sizes = [effect.estimate or 0.0 for effect in effects]
    return abs(sum(sizes)) <= 1e-6 * sum(map(abs, sizes))


def _prominence(effect: Effect) -> tuple[bool, float]:
    return effect.applied, abs(effect.estimate or 0.0)


def leading(effects: list[Effect]) -> Effect:
    """Of one edge's effects, the largest that plans count on, or else the largest."""
    return max(effects, key=_prominence)


def _gap(effect: Effect) -> float:
    return -1.0 if effect.disputed is None else abs(effect.disputed[0] - (effect.estimate or 0.0))


def lacks_size(effect: Effect) -> bool:
    """Whether the data do not show its stated sign, so that nothing says how large it is."""
    return effect.source == "sign" and effect.disputed is not None


def weight(effect: Effect) -> float:
    """Its size in standard deviations, to compare it with others. A yes or no has one of up to a half."""
    return (effect.strength or 0.0) * (1 if effect.effect_level is None else 2)


def step(effect: Effect) -> float:
    """The rise in a number to speak of: 1, unless that barely moves a chance, or moves it past certainty."""
    if effect.effect_level is None or effect.cause_level is not None:
        return 1.0
    if not effect.estimate or not effect.strength:
        return 1.0
    sd = effect.strength / abs(effect.estimate)
    return 10.0 ** math.floor(math.log10(sd)) if sd >= _WIDE_SPREAD or abs(effect.estimate) >= 1 else 1.0


def verdict(n_failed: int, n_checks: int, n_named: int) -> str:
    """It leads up to the `n_named` worst failures."""
    share = f"{n_failed:,}" if 0 < n_failed < n_checks else "all"
    checks = "its one check" if n_checks == 1 else f"{share} of its {n_checks:,} checks"
    if not n_failed:
        return f"The graph passes {checks} against the data."
    return (
        f"The graph fails {checks} against the data, so it may lack an edge or a shared cause"
        f"{'. The worst' * (n_named < n_failed)}:"
    )


@dataclass(frozen=True)
class Phrases:
    """With the rules' names and units."""

    names: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)

    def name(self, feature: str) -> str:
        return self.names.get(feature, feature)

    def edge(self, effect: Effect) -> str:
        return f"{self.name(effect.cause)} on {self.name(effect.effect)}"

    def condition(self, effect: Effect) -> str:
        """As "when pay rises by $100"."""
        cause = self.name(effect.cause)
        if effect.cause_level is not None:
            base = "" if effect.base_level is None else f" instead of {_level(effect.base_level)}"
            return f"when {cause} is {_level(effect.cause_level)}{base}"
        rise, unit = step(effect), self.units.get(effect.cause)
        # Not "1 years".
        in_full = rise != 1 or not any(word.endswith("s") for word in (unit or "").split())
        return f"when {cause} rises by {numbers.amount(rise, rise, unit, in_full=in_full)}"

    def outcome(self, effect: Effect) -> str:
        name = self.name(effect.effect)
        level = effect.effect_level
        return name if level is None else f"the chance that {name} is {_level(level)}"

    def amount(self, effect: Effect, number: str, *, in_full: bool = True) -> str:
        unit = self.units.get(effect.effect) if effect.effect_level is None else "points"
        return numbers.with_unit(number, unit, in_full=in_full)

    def interval(self, effect: Effect, ends: Sequence[str]) -> str:
        shown = " to ".join(self.amount(effect, end, in_full=False) for end in ends)
        return f" ({shown})" if ends else ""

    def sentence(self, effect: Effect) -> str:
        remarks = _REMARKS.get(effect.source, "") + ", if the edge runs this way" * (not effect.settled)
        change = self._change(effect, effect.estimate or 0.0, effect.low, effect.high)
        return f"W{self.condition(effect)[1:]}, {self.outcome(effect)} {change}{remarks}."

    def dispute(self, effect: Effect) -> str:
        assert effect.disputed is not None
        fitted = effect.disputed
        claim = f"The graph states that {self.condition(effect)}, {self.outcome(effect)}"
        data = f"In the data it {self._change(effect, *fitted)}"
        if effect.source == "sign":
            return (
                f"{claim} {'rises' if effect.sign > 0 else 'falls'}. {data}. The stated sign stands, but the "
                f"size is unknown, so no plan changes {self.name(effect.cause)} until the edge has a "
                "coefficient."
            )
        difference = self.amount(effect, figures(effect, *fitted, _gap(effect))[-1])
        return (
            f"{claim} {self._change(effect, effect.estimate or 0.0, None, None)}. {data}, a difference of "
            f"{difference}. The stated figure stands."
        )

    def failure(self, check: Check) -> str:
        given = f", even allowing for {_some(list(map(self.name, check.given)))}" if check.given else ""
        pair = f"{self.name(check.first)} and {self.name(check.second)}"
        return f"In the data, {pair} are related ({check.size:.2f} on a scale of 0 to 1){given}."

    def _change(self, effect: Effect, estimate: float, low: float | None, high: float | None) -> str:
        if not estimate:
            return "does not change"
        if estimate < 0 and low is not None and high is not None:
            low, high = -high, -low
        size, *ends = figures(effect, abs(estimate), low, high)
        verb = "rises" if estimate > 0 else "falls"
        return f"{verb} by {self.amount(effect, size)}{self.interval(effect, ends)}"


def figures(
    effect: Effect, estimate: float, low: float | None, high: float | None, *more: float
) -> list[str]:
    """An estimate, its interval if it has one, and any `more`: for a step, and in points for a probability.

    The estimate has two digits, or up to four where the interval is narrower, and the others its decimals.
    """
    scale = step(effect) * (1 if effect.effect_level is None else 100)
    if low is None or high is None or math.isclose(low, high):
        return [numbers.exact(float(f"{one * scale:.4g}"), grouped=True) for one in (estimate, *more)]
    margin = (high - low) / 2 * scale
    decimals = 1 - math.floor(math.log10(max(abs(estimate) * scale, margin)))
    decimals = min(max(decimals, -math.floor(math.log10(margin))), decimals + 2)
    rounded = (round(one * scale, decimals) + 0.0 for one in (estimate, low, high, *more))
    return [f"{one:,.{max(decimals, 0)}f}" for one in rounded]


def _level(level: Level) -> str:
    return f'"{text}"' if " " in (text := level_text(level)) else text


def _some(parts: list[str]) -> str:
    rest = len(parts[_MOST_NAMED:])
    return joined(parts[:_MOST_NAMED] + [f"{rest:,} more"] * bool(rest))
