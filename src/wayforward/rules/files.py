"""Rules files as people type and save them."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from wayforward.errors import DataError, RuleError, quoted
from wayforward.tables.encodings import find_encoding
from wayforward.tables.sizes import MOST_RULES_BYTES, check_size
from wayforward.tables.spelling import Spellings

_SAVE_AS_UTF8 = "Save it as UTF-8."
_TYPOGRAPHY = {
    "[“”„‟‘’‚«»]": 'curly quotes; type straight ones (") in their place',
    "[\xa0\u2000-\u200b\u202f\u3000]": "a no-break or other special space; type an ordinary one in its place",
    "[–—−]": "a long dash; type a plain minus (-) in its place",
    r"=\s*[-+]?[0-9]+,[0-9]": "a comma in a number; write it as 1234.5",
}
# Possessive, and content with a string that is never closed, so that no text is scanned twice.
_STRING_OR_COMMENT = re.compile(
    r'''"""(?:[^"\\]|\\[\s\S]|"(?!""))*+"{0,5}|"(?:[^"\\\n]|\\.)*+"?|'''
    r"""'''(?:[^']|'(?!''))*+'{0,5}|'[^'\n]*+'?|#.*"""
)
_MOST_KEY_PARTS = 8
_LONG_KEY = re.compile(r"\.[ \t]*+[\w-]++[ \t]*+" * _MOST_KEY_PARTS)


def read_keys(path: Path, known: Iterable[str]) -> dict[str, Any]:
    """The file's rules, with the `known` keys in any letter case."""
    check_size(path, MOST_RULES_BYTES, "a rules file", error=RuleError)
    text = _text(path)
    _refuse_long_keys(text, path)
    try:
        keys = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise RuleError(f"The rules file {path} is not valid TOML: {error}.{_cause(text, error)}") from None
    except (RecursionError, ValueError):
        raise RuleError(f"The rules file {path} has a list too deep or a number too long to read.") from None
    return _renamed(keys, Spellings(known, names=True), f"The rules file {path}")


def _text(path: Path) -> str:
    try:
        encoding = "utf-8" if path.is_fifo() else find_encoding(path, shown=path, advice=_SAVE_AS_UTF8)
        return path.read_text(encoding=encoding).lstrip("\ufeff")
    except OSError as error:
        raise RuleError(f"Cannot read the rules file {path}: {error.strerror}.") from None
    except UnicodeError:
        raise RuleError(f"The rules file {path} is not valid TOML: it is not text. {_SAVE_AS_UTF8}") from None
    except DataError as error:
        raise RuleError(str(error)) from None


def _refuse_long_keys(text: str, path: Path) -> None:
    """The parser's time and memory grow with the square of a key's parts."""
    masked = _STRING_OR_COMMENT.sub(lambda match: "q" + "\n" * match[0].count("\n"), text)
    if key := _LONG_KEY.search(masked):
        line = masked.count("\n", 0, key.start()) + 1
        raise RuleError(
            f"The rules file {path} has a key of more than {_MOST_KEY_PARTS} dotted parts on line {line}. "
            "Put quotes around a column's name that has dots in it."
        )


def _cause(text: str, error: tomllib.TOMLDecodeError) -> str:
    """What a word processor or a mail program did to the line, which can be hard to see."""
    place = re.search(r"at line ([0-9]+)", str(error))
    lines = text.rstrip().split("\n")
    number = min(int(place[1]), len(lines)) if place else len(lines)
    line = re.sub(r'"[^"]*"|#.*', "", lines[number - 1])
    causes = (cause for pattern, cause in _TYPOGRAPHY.items() if re.search(pattern, line))
    return next((f" Line {number} has {cause}." for cause in causes), "")


def _renamed(entries: Mapping[str, Any], spellings: Spellings, subject: str) -> dict[str, Any]:
    renamed: dict[str, Any] = {}
    for typed, value in entries.items():
        if (key := spellings.respelled(typed)) in renamed:
            raise RuleError(f"{subject} has {quoted(key)} twice, in different spellings.")
        renamed[key] = value
    return renamed


def with_column_names(keys: Mapping[str, Any], columns: Iterable[str]) -> dict[str, Any]:
    """Checked rules, with each column spelled as the table spells it."""
    spellings = Spellings([*columns, *(action["name"] for action in keys.get("actions", ()))], names=True)
    name = spellings.respelled
    respelled = dict(keys)
    for key, value in keys.items():
        if key in ("one_hot", "thermometer"):
            respelled[key] = [list(map(name, group)) for group in value]
        elif key == "implies":
            respelled[key] = [
                rule | {end: (name(rule[end][0]), rule[end][1]) for end in ("when", "then")} for rule in value
            ]
        elif key == "actions":
            respelled[key] = [
                action
                | {
                    part: _renamed(action[part], spellings, f"The action {quoted(action['name'])}")
                    for part in ("sets", "each_month")
                    if part in action
                }
                for action in value
            ]
        elif isinstance(value, Mapping) and key != "policy":
            respelled[key] = _renamed(value, spellings, f"The rule {key}")
        elif isinstance(value, list | tuple) and key != "require":
            respelled[key] = list(map(name, value))
    return respelled
