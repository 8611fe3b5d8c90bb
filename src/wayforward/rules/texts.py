"""The user's own words in the rules. Each is one line, or a table of lines by language."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel

from wayforward.errors import joined
from wayforward.tables.cells import level_text
from wayforward.tables.numbers import read_unit

Text = str | dict[str, str]
SAID = ("amount", "money", "months")
"""What `say` may have in braces."""
WAYS = ("up", "down")
_LOCALE = re.compile(r"[a-z]{2,3}([_-][A-Za-z0-9]{2,8})*")


class Reason(BaseModel):
    features: list[str] = []
    policy: str | None = None
    text: Text


class Phrasing(BaseModel):
    """All those in force. A column goes by its feature's name."""

    names: dict[str, Text] = {}
    units: dict[str, Text] = {}
    verbs: dict[str, dict[str, Text]] = {}
    """By feature, and then by way."""
    levels: dict[str, dict[str, Text]] = {}
    reasons: dict[str, Reason] = {}
    """By code."""
    outcome: dict[str, Text] = {}
    """For "yes" and "no"."""


def in_english(text: Text) -> str:
    """For all but letters. Without English, it is the first language that was given."""
    if isinstance(text, str):
        return text
    return next(
        (line for key, line in text.items() if key.partition("_")[0] == "en"), next(iter(text.values()))
    )


def lines_in(text: Text | None) -> list[str]:
    return [] if text is None else [text] if isinstance(text, str) else [*text.values()]


def phrase(value: Any) -> str:
    if not isinstance(value, str) or not value.strip() or len(value.splitlines()) > 1:
        raise ValueError("expected one line of text")
    return value.strip()


def text(value: Any, *, check: Callable[[Any], str] = phrase) -> Text:
    if not isinstance(value, Mapping):
        return check(value)
    if not value or not all(isinstance(key, str) and _LOCALE.fullmatch(key) for key in value):
        raise ValueError('expected one line of text, or one for each language, as in {"en": ..., "de": ...}')
    return {key.replace("-", "_"): check(line) for key, line in value.items()}


def unit(value: Any) -> Text:
    def checked(line: Any) -> str:
        read_unit(line := phrase(line))
        return str(line)

    return text(value, check=checked)


def saying(value: Any) -> Text:
    def checked(line: Any) -> str:
        for field in re.findall(r"\{[^{}]*\}", line := phrase(line)):
            if field[1:-1] not in SAID:
                raise ValueError(
                    f"{field} stands for nothing; use {joined((f'{{{one}}}' for one in SAID), 'or')}"
                )
        return str(line)

    return text(value, check=checked)


def verb(value: Any) -> dict[str, Text]:
    if isinstance(value, Mapping) and value and value.keys() <= {*WAYS}:
        return {way: text(own) for way, own in value.items()}
    return dict.fromkeys(WAYS, text(value))


def level_names(value: Any) -> dict[str, Text]:
    if not isinstance(value, Mapping):
        raise ValueError("expected a table from each level to its name")
    return {level_text(level): text(own) for level, own in value.items()}


def outcome(value: Any) -> dict[str, Text]:
    if not isinstance(value, Mapping) or value.keys() - {"yes", "no"}:
        raise ValueError(
            'expected a name for yes and one for no, as in {"yes": "Approved", "no": "Declined"}'
        )
    return {answer: text(own) for answer, own in value.items()}


def reason(value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping) or value.keys() not in ({"columns", "text"}, {"policy", "text"}):
        raise ValueError("expected text, with either columns or policy")
    if "policy" in value:
        return {"policy": phrase(value["policy"]), "text": text(value["text"])}
    columns = value["columns"]
    if (
        not isinstance(columns, list | tuple)
        or not columns
        or not all(isinstance(one, str | int) for one in columns)
    ):
        raise ValueError("columns is a list of one or more names")
    return {"columns": list(map(str, columns)), "text": text(value["text"])}


def tidied(name: str) -> str:
    """A column's name as words. A lone word, and an abbreviation among others, keeps its capitals."""
    words = re.split(r"[\s_]+|(?<=\w)[-.](?=[^\W\d])|(?<=[a-z])(?=[A-Z])", name.strip(" _")) or [name]
    if len(words) == 1 or " " in name.strip():
        return " ".join(words) or name
    return " ".join(
        word if word.isupper() and len(word) > 1 and not name.isupper() else word.lower() for word in words
    )


def capitalised(words: str) -> str:
    """Unless a second capital shows that the first word is spelt as it should be."""
    return words if words[1:2].isupper() else words[:1].upper() + words[1:]
