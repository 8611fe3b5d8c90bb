"""The commands, and how a run ends."""

from collections.abc import Sequence
from typing import Annotated

import typer

from wayforward._version import __version__
from wayforward.cli.demo import demo
from wayforward.cli.discover import discover
from wayforward.cli.explain import explain
from wayforward.cli.fit import fit
from wayforward.cli.init import init
from wayforward.cli.serve import serve
from wayforward.cli.signals import Stopped, stopping_cleanly
from wayforward.cli.terminal import show, tell, warnings_as_lines
from wayforward.errors import WayforwardError

_BAD_INPUT = 2

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Usage errors quote what the user typed, which is not markup.
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (demo, init, discover, fit, explain, serve):
    app.command()(command)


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
