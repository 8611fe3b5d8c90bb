"""The commands, and how a run ends. A signal to stop becomes an exception, so temporary files are removed."""

import signal
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from wayforward._version import __version__
from wayforward.cli.demo import demo
from wayforward.cli.discover import discover
from wayforward.cli.explain import explain
from wayforward.cli.fit import fit
from wayforward.cli.init import init
from wayforward.cli.serve import serve
from wayforward.cli.simulate import simulate
from wayforward.cli.terminal import show, tell, warnings_as_lines
from wayforward.errors import WayforwardError

# Ctrl-C already raises. Windows has no SIGHUP.
_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_BAD_INPUT = 2


class Stopped(BaseException):
    """Not an `Exception`, or it would pass for a failure of the model that it interrupts."""

    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.exit_status = 128 + number


def _stop(number: int, frame: FrameType | None) -> None:
    raise Stopped(number)


@contextmanager
def stopping_cleanly() -> Iterator[None]:
    # A signal that the caller chose to ignore, as nohup does, stays ignored.
    fatal = [number for number in _SIGNALS if signal.getsignal(number) is signal.SIG_DFL]
    for number in fatal:
        signal.signal(number, _stop)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


class _Command(TyperCommand):
    """Refuses to repeat a flag that takes no list. Typer would keep the last value and drop the others."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and not option.multiple:
                raise WayforwardError(f"{option.opts[-1]} is given {count} times. Give it once.")
        return super().parse_args(ctx, args)


app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Usage errors quote what the user typed, which is not markup.
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo, init, discover, fit, explain, simulate, serve):
    app.command(cls=_Command)(command)


def _show_version(asked: bool) -> None:
    if asked:
        show(f"wayforward {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find the cheapest realistic way from a model's no to its yes."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit with its status."""
    try:
        with stopping_cleanly(), warnings_as_lines():
            app(args=arguments, prog_name="wayforward")
    except (WayforwardError, OSError) as error:
        tell(f"Error: {error}")
        raise SystemExit(_BAD_INPUT) from None
    except Stopped as stop:
        raise SystemExit(stop.exit_status) from None
