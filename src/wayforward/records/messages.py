"""What there is to say of a row, as a code and its arguments. docs/records.md lists them."""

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
