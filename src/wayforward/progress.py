"""Messages and a progress bar on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def say(message: str) -> None:
    # The message may quote a class label, which must not be able to steer the terminal.
    print("".join(c if c.isprintable() else repr(c)[1:-1] for c in message), file=sys.stderr, flush=True)


@contextmanager
def progress_bar(description: str, *, shown: bool = True) -> Iterator[Callable[[float], None]]:
    """Give a function to call with the share that is done. Only a terminal or a notebook shows a bar."""
    if not shown:
        yield lambda done: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = ("{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    visible = console.is_terminal or console.is_jupyter
    with Progress(*columns, console=console, disable=not visible, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=1.0)
        yield lambda done: bar.update(task, completed=done)
        bar.update(task, completed=1.0)
