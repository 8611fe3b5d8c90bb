"""Results to standard output and messages to standard error, with nothing that a terminal would obey."""

import logging
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache

from wayforward.progress import say
from wayforward.service.logs import handled_by, model_log

# Control characters other than the line feed, and those that reorder or break a line.
_CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_MOST_REMEMBERED = 1000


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
def counting_rows(
    description: str, total: int | None, *, shown: bool = True
) -> Iterator[Callable[[int], None]]:
    """Give a function to call with how many more rows are done. Only a terminal shows the bar."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, ProgressColumn, TimeElapsedColumn, TimeRemainingColumn

    console = Console(stderr=True)
    count = "{task.completed:,} rows" if total is None else "{task.completed:,} of {task.total:,} rows"
    left: list[str | ProgressColumn] = [] if total is None else ["so far,", TimeRemainingColumn(), "left"]
    with Progress(
        description,
        BarColumn(),
        count,
        TimeElapsedColumn(),
        *left,
        console=console,
        disable=not (shown and console.is_terminal),
        transient=total is None,
        refresh_per_second=4,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(description, total=total)
        yield lambda rows: bar.advance(task, rows)


class _Warnings(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.tell_once = lru_cache(_MOST_REMEMBERED)(lambda text: tell(f"Warning: {text}"))

    def emit(self, record: logging.LogRecord) -> None:
        self.tell_once(record.getMessage())


@contextmanager
def warnings_as_lines() -> Iterator[None]:
    """Show each warning, and each exception of the model, once and without Python's file and line."""
    handler = _Warnings()
    with warnings.catch_warnings(), handled_by(handler, model_log):
        warnings.showwarning = lambda message, *details, **named: handler.tell_once(str(message))
        yield
