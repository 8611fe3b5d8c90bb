"""`wayforward explain`."""

from pathlib import Path
from typing import Annotated

import typer

from wayforward.cli import options
from wayforward.cli.options import refuse_to_overwrite
from wayforward.errors import WayforwardError


@options.with_file_flags
def explain(
    saved: Annotated[Path, typer.Argument(metavar="X.wf", help="An explainer that fit saved.")],
    rows: Annotated[
        Path,
        typer.Argument(metavar="ROWS", help="The rows to explain: CSV, TSV, Excel, Parquet or JSON Lines."),
    ],
    *,
    model: options.Model,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a record a row: .csv, .parquet or .jsonl.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a report as one HTML page.")
    ] = None,
    by: Annotated[
        str | None, typer.Option(metavar="COL", help="In the report, compare the groups in this column.")
    ] = None,
    id_column: options.Id = None,
    effort: Annotated[str, typer.Option(metavar="E", help="fast, balanced or thorough.")] = "balanced",
    n_plans: Annotated[int, typer.Option(metavar="N", help="The most plans to give each row.")] = 1,
    margin: Annotated[
        float, typer.Option(metavar="X", help="How far past the cutoff a plan must take the score.")
    ] = 0.0,
    proof_limit: Annotated[
        int | None,
        typer.Option(metavar="N", help="With thorough: the most plans to try, to prove that none works."),
    ] = None,
    rules: Annotated[
        Path | None, typer.Option(metavar="R", help="A TOML file of tighter rules for these rows.")
    ] = None,
    rivals: options.Rivals = None,
    allow_pickle: options.AllowPickle = False,
    trust: options.Trust = None,
    **file_flags: str | None,
) -> None:
    """Give each row a verified plan, or the reason why it has none.

    Prints each row's advice or, with --out or --report, an overview.
    """
    from wayforward.models.files import load_model, load_rivals, model_path, rival_specs

    _check_outputs(
        out, report, by, [saved, rows, rules, *map(model_path, [model, *rival_specs(rivals or ())])]
    )
    opened = load_model(model, allow_pickle=allow_pickle, trust=trust or ())
    others = load_rivals(rivals or (), allow_pickle=allow_pickle, trust=trust or ())

    from wayforward.cli.batch import Batch
    from wayforward.cli.inputs import file_format, read_rules
    from wayforward.explainer import fitted_of, load
    from wayforward.files.fitted import vocabulary_of
    from wayforward.files.opening import read_source

    given = file_format(**file_flags)
    explainer = load(saved, opened)
    schema = fitted_of(explainer).world.schema
    tighter = None if rules is None else read_rules(rules, schema.positions)
    source = read_source(rows, given, expected=vocabulary_of(schema), keep_ids=True)
    asked = {"effort": effort, "n_plans": n_plans, "rules": tighter, "margin": margin}
    asked["rivals"] = fitted_of(explainer).rivals(others)
    if proof_limit is not None:
        asked["proof_limit"] = proof_limit
    batch = Batch(explainer, source, id_column, asked, by)
    if out is None and report is None:
        batch.show_advice()
    else:
        batch.write(out, report)


def _check_outputs(out: Path | None, report: Path | None, by: str | None, inputs: list[Path | None]) -> None:
    from wayforward.files.atomic import check_writable
    from wayforward.files.writing import check_output

    if out is not None:
        refuse_to_overwrite(out, inputs)
        check_output(out)
    if report is not None:
        refuse_to_overwrite(report, inputs, "--report")
        check_writable(report)
        if report.suffix.lower() not in (".html", ".htm"):
            raise WayforwardError(f"--report writes a web page, so end the name {report} in .html.")
    elif by is not None:
        raise WayforwardError("--by groups the rows of a report, so it needs --report.")
