"""A commented rules file, drafted from a table."""

import re
import warnings
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from wayforward.arrays import Floats
from wayforward.errors import WayforwardWarning
from wayforward.rules import guesses
from wayforward.rules.defaults import read_columns, rule_name, why_immutable
from wayforward.rules.ratios import exact_ratios, in_expression
from wayforward.rules.spec import Rules
from wayforward.tables.cells import level_text
from wayforward.tables.rarity import with_rare
from wayforward.tables.schema import Feature, Kind
from wayforward.tables.table import Table

_LEVELS_SHOWN, _LONGEST_LEVEL, _WIDEST_NAME, _MOST_RANKS = 4, 24, 32, 20
_NO_TRAITS = "# No name suggests one. List sex, race, origin and the like here, or plans will change them."
_INTRODUCTION = """\
# Rules drafted from {rows:,} rows. They are guesses from names and values, so check each one.
# A line that starts with # has no effect: remove the # to take a suggestion.
# A plan may set any column that no rule limits to any value in its range, in the steps shown."""
_BUDGETS = """\
# Columns that rules may read, but that the model never sees, and limits on the actions below.
# context = []
# max_months = 12"""
_ABOUT_ACTIONS = """\
# Things that people can do. Once there is one, plans are made of these and no longer set columns.
# Rewrite them in your own terms: one may set several columns, take money and months, and have a when."""
_ACTIONS_SHOWN, _FEWEST_ROWS = 3, 50


def draft_rules(table: pd.DataFrame) -> str:
    """Guesses that only make plans more careful are in force. The others are comments."""
    columns = {str(name): cells for name, cells in table.items()}
    special = {name: odd for name, cells in columns.items() if (odd := guesses.special_codes(name, cells))}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", WayforwardWarning)  # The draft says the same, column by column.
        schema, guessed = read_columns(table, Rules(special={n: tuple(odd) for n, odd in special.items()}))
    features = schema.features
    named = {rule_name(schema, at): feature for at, feature in enumerate(features)}
    cells = {name: columns[name] for name in named}
    usable = {name: feature for name, feature in named.items() if feature.kind is not Kind.OPAQUE}
    fixed = {rule_name(schema, at): why for at, why in why_immutable(table, schema).items()}
    free = {name: feature for name, feature in usable.items() if name not in fixed}
    one_way = {name: why for name, feature in free.items() if (why := guesses.why_one_way(feature))}
    codes = {name: why for name, f in free.items() if (why := guesses.why_perhaps_codes(f, cells[name]))}
    numbers = [(name, feature) for name, feature in free.items() if feature.kind is Kind.NUMBER]
    encoded = dict(zip(named, Table(schema, table).values.T, strict=True))
    quantities = {name: encoded[name] for name, one in usable.items() if one.kind is Kind.NUMBER}
    ratios = {name: formula for name, formula in exact_ratios(quantities, named).items() if name not in fixed}
    one_way, codes = (
        {name: why for name, why in own.items() if name not in ratios} for own in (one_way, codes)
    )
    numbers = [(name, feature) for name, feature in numbers if name not in ratios]
    pairs = _two_valued(numbers, encoded)
    sections = [
        _INTRODUCTION.format(rows=len(table)),
        _columns([with_rare(feature, table, ()) for feature in features], cells.values()),
        _list("immutable", "Never change, not even as an effect.", _entries(fixed) or [_NO_TRAITS]),
        _list("increase_only", "May only rise. There is also decrease_only.", _entries(one_way)),
        _list("indirect", "Cannot be acted on, but follow their causes, as a credit score does.", []),
        _list(
            "categorical",
            "Numbers that are really labels. A column cannot be both this and increase_only.",
            _entries(dict.fromkeys(guessed.categorical, "its name says that it is a code"))
            + _comments(_entries({name: why for name, why in codes.items() if name not in one_way})),
        ),
        _list(
            "one_hot",
            "Dummy columns that are one feature. List under categorical any that are no group.",
            [_group(group, named[group[0]]) for group in guessed.one_hot],
        ),
        _list(
            "thermometer",
            "Dummy columns that are one ordinal, lowest first.",
            [f"{_array(group)}," for group in guessed.thermometer],
        ),
        "# The most actions in one plan.\n# max_actions = 3",
        _BUDGETS,
        _table(
            "special",
            "Codes that are not quantities. They count as missing, and no plan ends on one.",
            [_special(name, reasons) for name, reasons in special.items()],
        ),
        _table(
            "ordinal",
            "Categories that have an order. Put the levels in order first, lowest first.",
            [
                f"# {_key(name)} = {_array(feature.levels)}"
                for name, feature in usable.items()
                if guesses.has_order(feature) and len(feature.levels) <= _MOST_RANKS
            ],
        ),
        _table(
            "derived",
            "Columns that are worked out from others, and so must follow them. These are exact ratios.",
            [f"{_key(name)} = {_value(formula)}" for name, formula in ratios.items()],
        ),
        _table(
            "allowed",
            "The only values that a plan may set. These columns have just two.",
            [f"{_key(name)} = {_array(values)}" for name, values in pairs.items()],
        ),
        _table(
            "ranges",
            "The lowest and highest value that a plan may set. These are the data's own.",
            [f"# {_key(name)} = {_array([f.low, f.high])}" for name, f in numbers],
        ),
        _table(
            "increments",
            "An action sets a multiple of this. These are the defaults.",
            [f"# {_key(name)} = {_value(f.increment)}" for name, f in numbers],
        ),
        _actions(
            [(name, f) for name, f in numbers if name not in pairs and f.high - f.low > f.increment], one_way
        ),
    ]
    return "\n\n".join(sections)


def _two_valued(numbers: Iterable[tuple[str, Feature]], values: dict[str, Floats]) -> dict[str, list[float]]:
    """Such as a term of 36 or 60 months, where the steps between are on offer to nobody."""
    return {
        name: [one.low, one.high]
        for name, one in numbers
        if one.high - one.low > one.increment
        and (np.isin(values[name], (one.low, one.high)) | np.isnan(values[name])).all()
        if np.isfinite(values[name]).sum() >= _FEWEST_ROWS
    }


def _actions(numbers: Sequence[tuple[str, Feature]], one_way: Mapping[str, str]) -> str:
    """One for each of a few numbers, and waiting, if some column counts months or years."""
    lines, counters = [], [name for name, _ in numbers if name in one_way and "month" in name.lower()]
    for name, feature in [pair for pair in numbers if pair[0] not in one_way and pair[1].low < pair[1].high][
        :_ACTIONS_SHOWN
    ]:
        column, step, lowers = in_expression(name), feature.increment, guesses.is_better_lower(name)
        room = (
            f"{column} - {_value(feature.low)}".removesuffix(" - 0")
            if lowers
            else f"{_value(feature.high)} - {column}"
        )
        verb, sign = ("lower", "-") if lowers else ("raise", "+")
        said = " ".join(name.replace("{", "(").replace("}", ")").split())
        lines += [
            "",
            "[[actions]]",
            f"name = {_value(f'{verb}_{said}')}",
            f"amount = [{_value(step)}, {_value(room)}]",
            f"step = {_value(step)}",
            f"sets = {{ {_key(name)} = {_value(f'{column} {sign} action.amount')} }}",
            f"cost = {_value('action.amount / ' + _value(float(f'{feature.sd:.2g}')))}",
            f"say = {_value(f'{verb.capitalize()} {said} by {{amount}}')}",
        ]
    if counters:
        lines += ["", "[[actions]]", 'name = "wait"', "amount = [1, 12]", 'months = "action.amount"']
        lines += ['cost = "action.amount / 6"', 'say = "Wait {amount} months"', "", "[each_month]"]
        lines += [f"{_key(name)} = {_value(in_expression(name) + ' + 1')}" for name in counters]
    return "\n".join([_ABOUT_ACTIONS, *(line and f"# {line}" for line in lines)])


def _escaped(text: str) -> str:
    """On one line and with nothing hidden, so that it can end neither a string nor a comment."""
    text = text.replace("\\", "\\\\").replace('"', '\\"')
    return "".join(letter if letter.isprintable() else _code_point(letter) for letter in text)


def _code_point(letter: str) -> str:
    return f"\\u{ord(letter):04X}" if ord(letter) <= 0xFFFF else f"\\U{ord(letter):08X}"


def _value(value: object) -> str:
    if isinstance(value, str):
        return f'"{_escaped(value)}"'
    if isinstance(value, float) and abs(value) < 2**53:
        return np.format_float_positional(value, trim="-")
    return str(value).lower()


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _array(values: Iterable[object]) -> str:
    return f"[{', '.join(map(_value, values))}]"


def _entries(reasons: dict[str, str]) -> list[str]:
    return [f"{_value(name)},  # {reason}" for name, reason in reasons.items()]


def _list(key: str, meaning: str, lines: Sequence[str]) -> str:
    body = "".join(f"\n    {line}" for line in lines) + "\n" * bool(lines)
    return f"# {meaning}\n{key} = [{body}]"


def _table(key: str, meaning: str, lines: Sequence[str]) -> str:
    return "\n".join([f"# {meaning}", f"[{key}]", *lines])


def _comments(lines: Iterable[str]) -> list[str]:
    return [f"# {line}" for line in lines]


def _group(names: Sequence[str], feature: Feature) -> str:
    """A stated group takes a row of zeros for a dropped level, so one with gaps is left for fitting."""
    if len(names) in feature.unseen:
        return f"# {_array(names)},  # fitting groups these, and takes a row of zeros as missing"
    return f"{_array(names)},"


def _special(name: str, reasons: dict[int, str]) -> str:
    return f"{_key(name)} = {_array(sorted(reasons))}  # {'; '.join(dict.fromkeys(reasons.values()))}"


def _columns(features: Sequence[Feature], cells: Iterable[pd.Series]) -> str:
    names = [_escaped(feature.name) for feature in features]
    width = min(max(map(len, names)), _WIDEST_NAME)
    lines = []
    for name, feature, column in zip(names, features, cells, strict=True):
        kind = "frozen" if feature.kind is Kind.OPAQUE else feature.kind
        gaps = f"; {count:,} missing" if (count := int(column.isna().sum())) else ""
        lines.append(f"#   {name:<{width}}  {kind:<8}  {_described(feature)}{gaps}")
    return "\n".join(lines)


def _described(feature: Feature) -> str:
    if feature.kind is Kind.OPAQUE:
        return "an identifier, a date, free text or empty: no plan changes it"
    if feature.kind is Kind.NUMBER:
        return f"{feature.low:.10g} to {feature.high:.10g}, in steps of {_value(feature.increment)}"
    shown = [level_text(level) for level in feature.common_levels[:_LEVELS_SHOWN]]
    short = [text if len(text) <= _LONGEST_LEVEL else text[:_LONGEST_LEVEL] + "..." for text in shown]
    more = len(feature.levels) - len(shown)
    return ", ".join(map(_escaped, short)) + (f" and {more} more" if more else "")
