"""`wayforward explain`."""

from pathlib import Path
from typing import Annotated

import typer

from wayforward.cli.options import AllowPickle, Model, refuse_to_overwrite


def explain(
    saved: Annotated[Path, typer.Argument(metavar="X.wf", help="An explainer that fit saved.")],
    rows: Annotated[Path, typer.Argument(metavar="ROWS", help="The rows to explain, as CSV or Parquet.")],
    *,
    model: Model,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a record a row: .csv, .parquet or .jsonl.")
    ] = None,
    id_column: Annotated[
        str | None, typer.Option("--id", metavar="COL", help="The column that identifies a row.")
    ] = None,
    effort: Annotated[str, typer.Option(metavar="E", help="fast or balanced.")] = "balanced",
    rules: Annotated[
        Path | None, typer.Option(metavar="R", help="A TOML file of tighter rules for these rows.")
    ] = None,
    allow_pickle: AllowPickle = False,
) -> None:
    """Give each row a verified plan, or the reason why it has none.

    Prints each row's advice or, with --out, an overview.
    """
    from wayforward.models.files import model_path, open_model
    from wayforward.tables.writing import check_output

    if out is not None:
        refuse_to_overwrite(out, [saved, rows, model_path(model), rules])
        check_output(out)
    opened = open_model(model, allow_pickle=allow_pickle)

    from wayforward.cli.batch import Batch
    from wayforward.explainer import load
    from wayforward.rules.spec import Rules
    from wayforward.tables.reading import read_source

    tighter = None if rules is None else Rules.from_toml(rules)
    explainer = load(saved, opened)
    batch = Batch(explainer, read_source(rows, keep_ids=True), id_column, effort=effort, rules=tighter)
    if out is None:
        batch.show_advice()
    else:
        batch.write(out)
