"""`wayforward discover`."""

from pathlib import Path
from typing import Annotated

import typer

from wayforward.cli import options
from wayforward.cli.options import refuse_to_overwrite, split_names
from wayforward.cli.terminal import one_line, show
from wayforward.errors import WayforwardError, quoted


@options.with_file_flags
def discover(
    data: options.Data,
    *,
    out: Annotated[Path, typer.Option(metavar="EDGES", help="Where to write the graph, as CSV.")],
    overwrite: options.Overwrite = False,
    label: options.Label = None,
    id_column: options.Id = None,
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
    **file_flags: str | None,
) -> None:
    """Draft a causal graph for fit, and say which of its edges to check."""
    from wayforward.cli.drafts import Drafts

    tiers = [split_names(text, "--tier") for text in tier or ()]
    forbidden = [_edge(text, "--forbid") for text in forbid or ()]
    required = [_edge(text, "--require") for text in require or ()]
    refuse_to_overwrite(out, [data, rules])
    draft = Drafts.of_file("discover", out, overwrite=overwrite)

    from wayforward.cli.inputs import file_format, read_training
    from wayforward.discovery.bootstrap import edges_to_check
    from wayforward.discovery.discover import discover_graph
    from wayforward.files.graphs import write_graph

    given = file_format(**file_flags)
    table, declared = read_training(data, given, labels=label, id_column=id_column, rules=rules)
    graph = discover_graph(
        table,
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
    with draft.writing() as scratch:
        write_graph(scratch / out.name, rows, notes=("stability", "settled"))
    _show_review(out, len(rows), edges_to_check(graph))


def _edge(text: str, option: str) -> list[str]:
    if len(ends := split_names(text, option)) != 2:
        raise WayforwardError(f"{option} takes CAUSE,EFFECT, not {quoted(text)}.")
    return ends


def _show_review(out: Path, n_edges: int, doubtful: list[str]) -> None:
    show(f"Wrote {n_edges} edge{'' if n_edges == 1 else 's'} to {out}.")
    if doubtful:
        show(f"Check {'this one' if len(doubtful) == 1 else f'these {len(doubtful)}'} first:")
        show("\n".join(f"  {one_line(line)}" for line in doubtful))
    show("This is a draft: a cause that is not in the table can make any edge wrong. Review it before fit.")
