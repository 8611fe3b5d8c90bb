"""`wayforward simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from wayforward.cli import options
from wayforward.cli.options import refuse_to_overwrite
from wayforward.errors import WayforwardError


@options.with_file_flags
def simulate(
    saved: Annotated[Path, typer.Argument(metavar="X.wf", help="An explainer that fit saved.")],
    rows: Annotated[
        Path, typer.Argument(metavar="ROWS", help="The cohort: CSV, TSV, Excel, Parquet or JSON Lines.")
    ],
    *,
    model: options.Model,
    changes: Annotated[
        list[str],
        typer.Option(
            "--set",
            metavar="COL=VALUE",
            help="Set a column, or take an action, in every row: to a value, by -20%, or to an expression. "
            "May be repeated.",
        ),
    ],
    by: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="Give totals for each group. May be repeated.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the totals too: .csv, .parquet or .jsonl.")
    ] = None,
    rules: Annotated[
        Path | None, typer.Option(metavar="R", help="A TOML file of tighter rules for these rows.")
    ] = None,
    allow_pickle: options.AllowPickle = False,
    trust: options.Trust = None,
    **file_flags: str | None,
) -> None:
    """Say what a change would do to a cohort.

    Prints each expected mean or share, before and after, with a 95% interval.
    """
    from wayforward.files.writing import check_output, write_records
    from wayforward.models.files import load_model, model_path

    if out is not None:
        refuse_to_overwrite(out, [saved, rows, model_path(model), rules])
        check_output(out)
    opened = load_model(model, allow_pickle=allow_pickle, trust=trust or ())

    from wayforward.cli.inputs import file_format, read_changes, read_rules
    from wayforward.cli.terminal import counting_rows, show, tell
    from wayforward.explainer import fitted_of, load
    from wayforward.files.fitted import Rows, vocabulary_of
    from wayforward.files.opening import read_source
    from wayforward.simulation import overview, totals_as_arrow

    given = file_format(**file_flags)
    explainer = load(saved, opened)
    schema = fitted_of(explainer).world.schema
    wanted = read_changes(changes, fitted_of(explainer).world.limits, given.decimal)
    tighter = None if rules is None else read_rules(rules, schema.positions)
    source = read_source(rows, given, expected=vocabulary_of(schema))
    groups = [source.name(name) for name in by or ()]
    source = source.only({*vocabulary_of(schema).names, *groups})
    with counting_rows("Checking", None) as advance:
        reader = Rows(source, schema, advance)
    cohort, problems = reader.whole()
    if cohort.empty:
        first = "".join(f" Line {line}: {problem}" for line, problem in list(problems.items())[:1])
        raise WayforwardError(f"{rows} has no row that can be read.{first}")
    for line, problem in list(problems.items())[:1]:
        tell(
            f"Warning: {len(problems):,} of {reader.count:,} rows cannot be read, and are left out. "
            f"Line {line}: {problem}"
        )
    simulation = explainer.simulate(cohort, wanted, by=cohort[groups] if groups else None, rules=tighter)
    text = overview(simulation, by=groups)
    if out is not None:
        write_records(out, [totals_as_arrow(simulation)])
    show(text)
