"""Message codes as sentences."""

from collections.abc import Iterable, Mapping
from typing import Any, assert_never

import pandas as pd

from wayforward.errors import joined, quoted
from wayforward.records.messages import Message
from wayforward.records.record import TEXT, Record, Wording
from wayforward.rules.kinds import unpriced
from wayforward.rules.spec import implication_text
from wayforward.rules.texts import capitalised, in_english, tidied
from wayforward.tables import numbers

_FEWEST_FOR_A_CHANCE = 10
_SETTLED = {
    "accepted": "The row already meets the target.",
    "found": "The model accepts the row after this plan.",
}
_LIMITS = {
    "increase_only": "the rule that {} may only rise",
    "decrease_only": "the rule that {} may only fall",
    "indirect": "the rule that {} may not be set directly",
    "actionable": "the exclusion of {}",
    "ranges": "the range for {}",
    "max_change": "the limit on how far {} may change",
    "allowed": "the list of values allowed for {}",
    "transitions": "the list of changes allowed for {}",
    "require": "the requirement that {}",
    "implies": "the rule that {}",
    "policy": 'the policy "{}"',
    "max_actions": "the limit on the number of steps",
    "max_money": "the limit on money",
    "max_months": "the limit on months",
    "when": "the condition on who may take the step {}",
    "amount": "the limit on the size of the step {}",
    "band": "the rule that a number must be usual, given its causes",
    "min_probability": "the rule that a level must be usual, given its causes",
    "confidence": "the least chance that a plan must have",
}


def worded_summary(record: Record) -> pd.DataFrame:
    """`Result.summary`."""
    summary = record.summary.copy()
    statuses = enumerate(summary["status"].tolist())
    reasons = [_SETTLED.get(status) or reason(record, row) for row, status in statuses]
    summary.insert(1, "reason", pd.array(reasons, dtype=TEXT))
    return summary


def reason(record: Record, row: int) -> str:
    """For a row that is not accepted and has no plan."""
    return " ".join(sentences(record.reasons[row], record.wording))


def notes(record: Record, row: int) -> list[str]:
    return sentences(record.notes.get(row, ()), record.wording)


def reached(value: float, wording: Wording) -> str:
    """A score after a change, which must not seem to meet a margin that it misses, or the reverse."""
    return numbers.score(value, wording.line_near(value, wording.aim))


def chance(share: float, wording: Wording, subject: str = "this plan") -> str:
    """With what it assumes. So few draws cannot show a certainty, so none is claimed."""
    count = wording.n_judges
    if count and not wording.judges_effects and count < _FEWEST_FOR_A_CHANCE:
        if count == 1:
            return f"Another model was asked about {subject}, and {'accepts' if share else 'rejects'} it."
        return f"Of {count} other models that were asked about {subject}, {round(share * count)} said yes."
    if 0 < count < _FEWEST_FOR_A_CHANCE:
        others = "one other model" if count == 1 else f"{count} other models"
        return (
            f"With {subject}, {int(100 * share + 1e-9)}% of the likely effects gave a yes from this "
            f"model and from {others}, which is too few to put a chance on."
        )
    assumed = []
    if wording.judges_effects:
        source = "the relations in the data are causes" if wording.joint else "the causal graph is right"
        assumed += [source, "effects are alike for everyone"]
    if count:
        assumed.append(f"the model that decides is like the {count} others that were asked")
    size = (
        "over 95%" if share > 0.975 else "under 5%" if share < 0.025 else f"about {int(100 * share + 1e-9)}%"
    )
    return f"With {subject}, the chance of a yes is {size}, if {joined(assumed)}."


def sentences(messages: Iterable[Message], wording: Wording) -> list[str]:
    """Messages that read alike once rounded are said once."""
    return list(dict.fromkeys(_sentence(one, wording) for one in messages))


def _sentence(message: Message, wording: Wording) -> str:
    code, args = message
    feature = args.get("feature", "")
    name, names = wording.name(feature), [wording.name(one) for one in args.get("features", ())]
    best = f"{wording.score_name} {reached(args['score'], wording)}" if "score" in args else ""
    none = "No plan"
    if wording.aim is not None:
        none += f" that reaches {wording.score_name} {numbers.stated(wording.aim, grouped=True)}"
    match code:
        case "stuck":
            return (
                "The rules leave no action open, so no plan exists."
                if args["by_rules"]
                else "No plan exists."
            )
        case "exhausted":
            return f"{none} exists: every legal plan is ruled out, and the best found reaches {best}."
        case "unscored":
            return f"{none} was found, but one may exist: on some changed rows the model {args['cause']}"
        case "failed_check":
            return f"{none} was found: the best attempt reached {best}, but did not pass the final check."
        case "out_of_budget":
            return f"{none} was found within the search budget; the best attempt reached {best}."
        case "unsafe":
            lack = "exists" if args["proved"] else "was found"
            safest = "" if args["chance"] is None else f" {chance(args['chance'], wording, 'the safest')}"
            if safest and args["chance"] >= args["confidence"]:
                safest = f" A second estimate, which has no say in that, is more hopeful.{safest}"
            under = " under the other models given" * wording.has_rivals
            return (
                f"No plan {lack} that is safe enough: the model accepts some changes, but they cannot be "
                f"counted on to work {100 * args['confidence']:g} times in 100{under}.{safest}"
            )
        case "unknown_cells":
            them = "it" if len(names) == 1 else "them"
            return f"The row has no known value for {joined(names)}, so no plan can change or rely on {them}."
        case "new_level":
            return f"No training row has {quoted(args['level'])} for {name}, so it stays as it is."
        case "unpriced":
            return unpriced(joined(names, "or"))
        case "unsized":
            return unsized(joined(names, "or"))
        case "unclear":
            return (
                f"The data show no clear effect of {joined(names, 'or')} on {name}, so no plan counts on one."
            )
        case "unmet":
            return f"A plan must meet this, which the row does not: {args['condition']}."
        case "blocked":
            limits = [limit(rule, feature, wording) for rule, feature in args["limits"]]
            fewer = " Lifting fewer of them may be enough." * (len(limits) > 1 and not args["each_was_tried"])
            return f"There would be a plan without {joined(limits)}.{fewer}"
        case "policy":
            policy = f'the policy "{args["policy"]}" ({args["condition"]})'
            if not args["known"]:
                return f"It is not known whether {policy} is met today, which counts as a no."
            return f"Today {policy} is not met{'; after the plan it is' * args['met']}."
        case "cutoff":
            low, high = (None if end is None else numbers.stated(end) for end in (args["low"], args["high"]))
            reach = (
                f"from {low} to {high}" if low and high else f"at least {low}" if low else f"at most {high}"
            )
            return f"For a yes, {wording.score_name} must be {reach}."
        case "unknown_causes":
            return (
                f"With {' and '.join(names)} missing or unknown, any effect on {name} is an average over "
                "other people, and no check was made that its value is usual."
            )
        case "beyond_training" if args["bound"] is None:
            return f"The value of {name} ends at {args['value']}, which no training row has."
        case "beyond_training":
            shown = numbers.rounded(args["value"], wording.increments[feature], unlike=args["bound"])
            value = f"{'about ' * (shown != args['value'])}{_amount(feature, shown, wording)}"
            side = "below" if args["value"] < args["bound"] else "above"
            return f"The value of {name} ends at {value}, {side} that of every training row."
        case "stopped":
            value = args["value"]
            if feature in wording.increments:
                shown = numbers.rounded(value, wording.increments[feature], unlike=args["end"])
                value = f"about {_amount(feature, shown, wording)}"
            return (
                f"Effects are shown within their limits, but {name} could end at {value}. "
                "The model was asked about that too."
            )
        case "implied":
            size = _amount(feature, args["per_unit"], wording) if args["per_unit"] else ""
            return implication_text(
                (wording.name(args["when"]), args["when_rises"]), (name, args["rises"]), size
            )
        case "verbatim":
            return str(args["text"])
    assert_never(code)


def limit(rule: str, feature: str | None, wording: Wording) -> str:
    """As a noun, with its key."""
    return f"{limit_in_words(rule, feature, wording)} ({rule})"


def limit_in_words(rule: str, feature: str | None, wording: Wording) -> str:
    name = feature or ""
    return _LIMITS[rule].format(
        f'"{tidied(wording.name(name))}"' if name in wording.actions else wording.name(name)
    )


def blocking(lines: Iterable[Mapping[str, Any]], wording: Wording) -> list[tuple[str, int]]:
    """Those lines of `blockers` that free anyone, in words."""
    return [
        (capitalised(limit(one["rule"], one["feature"], wording)), one["freed"])
        for one in lines
        if one["freed"]
    ]


def reasons_in_english(record: Record) -> pd.DataFrame:
    """`Result.reasons`."""
    table = record.shortfalls.copy()
    keys = list(zip(table["code"].tolist(), table["shortfall"].isna().tolist(), strict=True))
    texts = {key: _reason_text(*key, record.wording) for key in set(keys)}
    table.insert(3, "text", pd.array([texts[key] for key in keys], dtype=TEXT))
    return table


def _reason_text(code: str, is_policy: bool, wording: Wording) -> str:
    return capitalised(in_english(wording.reason(code, is_policy=is_policy)))


def main_reasons(record: Record, row: int) -> list[str]:
    """One sentence, if the row has any."""
    parts = [
        _reason_text(one.code, pd.isna(one.shortfall), record.wording).removesuffix(".")
        + " (a policy)" * pd.isna(one.shortfall)
        + " (no plan can change this)" * (not one.changeable)
        for one in record.shortfalls_of(row)
    ]
    return [f"The main {'reason' if len(parts) == 1 else 'reasons'}: {'; '.join(parts)}."] if parts else []


def unsized(names: str) -> str:
    return f"A plan cannot change {names}: the way that its effect goes is known, but not how far."


def _amount(feature: str, size: float, wording: Wording) -> str:
    if feature not in wording.increments:
        return numbers.ranks(size)
    return numbers.amount(size, wording.increments[feature], wording.units.get(feature))
