"""Results to standard output and messages to standard error, with nothing that a terminal would obey."""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from wayforward.progress import say

# Control characters other than the line feed, and those that reorder or break a line.
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def one_line(text: str) -> str:
    return printable(" ".join(line.strip() for line in text.split("\n")).strip())


def show(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    # Flushing finds a closed pipe here, where Typer ends quietly, and not while Python shuts down.
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def tell(message: str) -> None:
    say(one_line(message))


@contextmanager
def warnings_as_lines() -> Iterator[None]:
    """Show each warning once, without the file and the line of code that Python would add."""
    told: set[str] = set()

    def tell_once(message: Warning | str, *details: object, **named: object) -> None:
        if str(message) not in told:
            told.add(str(message))
            tell(f"Warning: {message}")

    with warnings.catch_warnings():
        warnings.showwarning = tell_once
        yield
