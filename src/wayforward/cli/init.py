"""`wayforward init`."""

import sys

from wayforward.cli import options
from wayforward.cli.terminal import show


def init(
    data: options.Data,
    *,
    label: options.Label = None,
    names: options.Names = None,
    separator: options.Separator = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
) -> None:
    """Print a commented rules file to edit, drafted from the data.

    Save it with: wayforward init DATA > rules.toml
    """
    from wayforward.cli.inputs import file_format, read_training
    from wayforward.rules.draft import draft_rules

    table, _ = read_training(data, file_format(names, separator, decimal, encoding, sheet), label=label)
    if hasattr(sys.stdout, "reconfigure") and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")  # TOML is UTF-8, whatever the locale is.
    show(draft_rules(table))
