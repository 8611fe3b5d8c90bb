"""`wayforward discover`."""

import csv
from pathlib import Path
from typing import Annotated

import typer

from wayforward.cli.options import refuse_to_overwrite
from wayforward.cli.terminal import one_line, show
from wayforward.errors import WayforwardError, quoted


def discover(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="Training rows, as CSV or Parquet.")],
    *,
    out: Annotated[Path, typer.Option(metavar="EDGES", help="Where to write the graph, as CSV.")],
    label: Annotated[str | None, typer.Option(metavar="COL", help="A label column to leave out.")] = None,
    rules: Annotated[
        Path | None, typer.Option(metavar="R", help="A TOML file that says what may change.")
    ] = None,
    algorithm: Annotated[
        str, typer.Option(metavar="NAME", help="auto, boss, pc, lingam or dag-gnn.")
    ] = "auto",
    tier: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B,...", help="The columns of a tier. Repeat, earliest first."),
    ] = None,
    forbid: Annotated[
        list[str] | None, typer.Option(metavar="CAUSE,EFFECT", help="An edge to leave out. May be repeated.")
    ] = None,
    require: Annotated[
        list[str] | None, typer.Option(metavar="CAUSE,EFFECT", help="An edge to include. May be repeated.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**63 - 1, help="The random seed.")] = 0,
) -> None:
    """Draft a causal graph for fit, and say which of its edges to check."""
    from wayforward.tables.atomic import check_writable

    tiers = [_names(text, "--tier") for text in tier or ()]
    forbidden = [_edge(text, "--forbid") for text in forbid or ()]
    required = [_edge(text, "--require") for text in require or ()]
    check_writable(out)
    refuse_to_overwrite(out, [data, rules])

    from wayforward.causal.files import write_graph
    from wayforward.discovery.discover import discover_graph
    from wayforward.discovery.review import edges_to_check
    from wayforward.rules.spec import Rules
    from wayforward.tables.reading import read_source, training_table

    declared = Rules() if rules is None else Rules.from_toml(rules)
    source = read_source(data)
    graph = discover_graph(
        training_table(source if label is None else source.without(label), declared),
        rules=declared,
        algorithm=algorithm,
        tiers=tiers,
        forbidden=forbidden,
        required=required,
        random_state=seed,
    )
    rows = [
        (*ends, round(found["stability"], 2), found["settled"]) for *ends, found in graph.edges(data=True)
    ]
    write_graph(out, rows, notes=("stability", "settled"))
    _show_review(out, len(rows), edges_to_check(graph))


def _names(text: str, option: str) -> list[str]:
    """Read as a line of CSV, so that a name with a comma in it can be quoted."""
    try:
        return next(csv.reader([text], skipinitialspace=True, strict=True))
    except csv.Error:
        raise WayforwardError(f"{option} takes names with commas between them, not {quoted(text)}.") from None


def _edge(text: str, option: str) -> list[str]:
    if len(ends := _names(text, option)) != 2:
        raise WayforwardError(f"{option} takes CAUSE,EFFECT, not {quoted(text)}.")
    return ends


def _show_review(out: Path, n_edges: int, doubtful: list[str]) -> None:
    show(f"Wrote {n_edges} edge{'' if n_edges == 1 else 's'} to {out}.")
    if doubtful:
        show(f"Check {'this one' if len(doubtful) == 1 else f'these {len(doubtful)}'} first:")
        show("\n".join(f"  {one_line(line)}" for line in doubtful))
    show("This is a draft: a cause that is not in the table can make any edge wrong. Review it before fit.")
