"""A result holds messages, and words them when it is read. Each is a code and its arguments.

`"reasons": [[2, [["exhausted", {"score": 14.0}]]]]` gives one for the row at position 2. The codes are:

- `stuck(by_rules)`: no action is open. Unless `by_rules`, the next messages say why.
- `exhausted(score)`: every legal plan is ruled out, and this is the best score found.
- `unscored(cause)`: the model failed on some changed rows.
- `failed_check(score)`: the best attempt did not pass the verifier.
- `out_of_budget(score)`: the search ended without a plan.
- `unsafe(confidence, chance, proved)`: the model accepts the closest attempt, whose chance this is, but no
    plan has the confidence.
- `unknown_cells(features)`: missing or special cells that no plan can change or rely on.
- `new_level(feature, level)`: a level that no training row has.
- `unpriced(features)`: constant in training, so closed until `costs` gives a price.
- `unsized(features)`: closed, since the data do not show the stated sign of an effect and no coefficient
    gives its size.
- `unclear(feature, features)`: the data show no clear effect of these causes on `feature`, so no plan counts
    on one.
- `unmet(condition)`: a `require` that the row starts in breach of.
- `blocked(limits, each_was_tried)`: without these limits, each a rule and its feature, the row would have a
    plan.
- `policy(policy, condition, known, met)`: a policy that the row fails today or, unless `known`, that is
    unknown. With `met`, its plans clear it.
- `cutoff(low, high)`: the scores that are a yes, for a range or a row's own cutoff. An open end is `null`.
- `unknown_causes(feature, features)`: these causes are unknown, so any effect on `feature` is an average over
    other people.
- `beyond_training(feature, value, bound)`: a formula's value ends past this end of the training range or,
    with no `bound`, at a level that no training row has.
- `stopped(feature, value, end)`: an effect was stopped at `end`, and could reach `value`.
- `implied(when, when_rises, feature, rises, per_unit)`: the `implies` rule that required an action.
- `verbatim(text)`: why a row could not be read or scored, or a sentence from format 1.
"""

from typing import Any, Literal, NamedTuple

Code = Literal[
    "stuck",
    "exhausted",
    "unscored",
    "failed_check",
    "out_of_budget",
    "unsafe",
    "unknown_cells",
    "new_level",
    "unpriced",
    "unsized",
    "unclear",
    "unmet",
    "blocked",
    "policy",
    "cutoff",
    "unknown_causes",
    "beyond_training",
    "stopped",
    "implied",
    "verbatim",
]


class Message(NamedTuple):
    code: Code
    args: dict[str, Any]
    """Values that JSON can hold. A feature goes by its own name, and a level by its text."""


def message(code: Code, **args: Any) -> Message:
    return Message(code, args)


def verbatim(text: str) -> list[Message]:
    """For what arrives in words, such as the fault in a cell or the model's own error."""
    return [message("verbatim", text=text)]
