"""`wayforward init`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from wayforward.cli import options
from wayforward.cli.terminal import printable, show


@options.with_file_flags
def init(
    data: options.Data,
    *,
    out: Annotated[
        Path | None, typer.Option(metavar="R", help="Where to write the rules. Without it, they are printed.")
    ] = None,
    overwrite: options.Overwrite = False,
    label: options.Label = None,
    id_column: options.Id = None,
    **file_flags: str | None,
) -> None:
    """Draft a commented rules file to edit, from the data.

    Save it with: wayforward init DATA --out rules.toml
    """
    from wayforward.cli.drafts import Drafts
    from wayforward.cli.inputs import file_format, read_training
    from wayforward.rules.draft import draft_rules

    given = file_format(**file_flags)

    def drafted() -> str:
        return draft_rules(read_training(data, given, labels=label, id_column=id_column)[0])

    if out is None:
        _print(drafted())
        return
    options.refuse_to_overwrite(out, [data])
    with Drafts.of_file("init", out, overwrite=overwrite).writing() as scratch:
        (scratch / out.name).write_text(f"{printable(drafted())}\n", encoding="utf-8")
    show(f"Wrote the rules to {out}.")


def _print(rules: str) -> None:
    if hasattr(sys.stdout, "reconfigure") and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")  # TOML is UTF-8, whatever the locale is.
    show(rules)
