"""`wayforward explain`."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wayforward.cli import options
from wayforward.cli.options import refuse_to_overwrite
from wayforward.errors import WayforwardError

if TYPE_CHECKING:
    from wayforward.cli.letters import Letters

_REASONS_IN_A_LETTER = 4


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
    reasons: Annotated[
        int | None,
        typer.Option(metavar="N", help="The most reasons to give for a refusal. With --letters, 4."),
    ] = None,
    reference: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The rows that reasons are measured against.")
    ] = None,
    letters: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a letter for each row that is not accepted.")
    ] = None,
    locale: options.Locale = None,
    html: Annotated[bool, typer.Option("--html", help="Write the letters as pages to print.")] = False,
    template: options.Template = None,
    catalogue: options.Catalogue = None,
    date: Annotated[
        datetime | None, typer.Option(metavar="Y-M-D", formats=["%Y-%m-%d"], help="The letters' date.")
    ] = None,
    blockers: Annotated[
        bool, typer.Option("--blockers", help="Say which limits leave rows with no plan.")
    ] = False,
    levers: Annotated[
        int | None, typer.Option(metavar="K", help="Say which K shared changes free the most rows.")
    ] = None,
    allow_pickle: options.AllowPickle = False,
    trust: options.Trust = None,
    **file_flags: str | None,
) -> None:
    """Give each row a verified plan, or the reason why it has none.

    Prints each row's advice or, with --out, --report, --letters, --blockers or --levers, an overview.
    """
    from wayforward.models.files import load_model, load_rivals, model_path, rival_specs

    _check_outputs(
        out,
        report,
        by,
        [
            saved,
            rows,
            rules,
            reference,
            template,
            catalogue,
            *map(model_path, [model, *rival_specs(rivals or ())]),
        ],
    )
    style = {"locale": locale, "html": html, "template": template, "catalogue": catalogue, "date": date}
    folder = _letters(letters, {name: value for name, value in style.items() if value})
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
    asked["reasons"] = _REASONS_IN_A_LETTER * (folder is not None) if reasons is None else reasons
    if reference is not None:
        asked["reference"] = _whole(reference, given, schema.without_context())
    if proof_limit is not None:
        asked["proof_limit"] = proof_limit
    batch = Batch(explainer, source, id_column, asked, by)
    if out or report or folder or blockers or levers is not None:
        batch.write(out, report, folder, batch.portfolio(blockers, levers))
    else:
        batch.show_advice()


def _letters(folder: Path | None, style: dict[str, Any]) -> "Letters | None":
    if folder is None:
        if style:
            raise WayforwardError(f"--{next(iter(style))} is for letters, so it needs --letters.")
        return None
    from wayforward.cli.letters import Letters
    from wayforward.render.letters.letter import Stationery

    return Letters(folder, Stationery(**style))


def _whole(path: Path, given: Any, schema: Any) -> Any:
    from wayforward.files.fitted import Rows, vocabulary_of
    from wayforward.files.opening import read_source

    rows, problems = Rows(read_source(path, given, expected=vocabulary_of(schema)), schema).whole()
    for line, problem in problems.items():
        raise WayforwardError(f"Line {line} of the reference {path} cannot be read. {problem}")
    return rows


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
