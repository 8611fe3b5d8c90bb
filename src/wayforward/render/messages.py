"""Message codes as sentences."""

from collections.abc import Iterable
from typing import assert_never

import pandas as pd

from wayforward.errors import joined, quoted
from wayforward.records.messages import Message
from wayforward.records.record import TEXT, Record, Wording
from wayforward.rules.kinds import unpriced
from wayforward.rules.spec import implication_text
from wayforward.tables import numbers

_FEWEST_FOR_A_CHANCE = 10
_SETTLED = {
    "accepted": "The row already meets the target.",
    "found": "The model accepts the row after this plan.",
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


def unsized(names: str) -> str:
    return f"A plan cannot change {names}: the way that its effect goes is known, but not how far."


def _amount(feature: str, size: float, wording: Wording) -> str:
    if feature not in wording.increments:
        return numbers.ranks(size)
    return numbers.amount(size, wording.increments[feature], wording.units.get(feature))
