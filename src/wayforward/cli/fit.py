"""`wayforward fit`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from wayforward.cli import options
from wayforward.cli.options import refuse_to_overwrite
from wayforward.cli.terminal import show
from wayforward.errors import WayforwardError


@options.with_file_flags
def fit(
    data: options.Data,
    *,
    model: options.Model,
    out: Annotated[Path, typer.Option(metavar="X.wf", help="Where to save the explainer.")],
    rules: Annotated[
        Path | None, typer.Option(metavar="R", help="A TOML file that says what may change. init drafts one.")
    ] = None,
    target: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="A class that is a yes. May be repeated.")
    ] = None,
    at_least: Annotated[
        str | None,
        typer.Option(metavar="P", help="A yes is a score of P or more: a number, or a context column."),
    ] = None,
    at_most: Annotated[str | None, typer.Option(metavar="P", help="A yes is a score of P or less.")] = None,
    of: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="A class that a cutoff is for. May be repeated.")
    ] = None,
    label: options.Label = None,
    id_column: options.Id = None,
    graph: Annotated[Path | None, typer.Option(metavar="EDGES", help="A CSV file of cause,effect.")] = None,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="auto, exact, ciar, search or relations.")
    ] = "auto",
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**63 - 1, help="The random seed.")] = 0,
    allow_pickle: options.AllowPickle = False,
    trust: options.Trust = None,
    **file_flags: str | None,
) -> None:
    """Learn an explainer for a model, and save it.

    Say what counts as a yes with --target, --at-least or --at-most, or with both of those for a range.
    """
    from wayforward.files.atomic import check_writable
    from wayforward.methods.registry import method_class
    from wayforward.models.files import load_model, model_path

    goal = _goal(target, at_least, at_most, of)
    if method_class(method).is_baseline:
        raise WayforwardError(f"The baseline {method} cannot be saved, so use it from Python.")
    check_writable(out)
    refuse_to_overwrite(out, [data, model_path(model), rules, graph])
    opened = load_model(model, allow_pickle=allow_pickle, trust=trust or ())

    from wayforward.cli.inputs import file_format, read_training
    from wayforward.cli.vocabulary import model_scores, model_vocabulary
    from wayforward.explainer import Explainer
    from wayforward.files.graphs import read_graph

    given = file_format(**file_flags)
    expected, score = model_vocabulary(opened), partial(model_scores, opened, goal)
    table, declared = read_training(
        data, given, labels=label, id_column=id_column, rules=rules, expected=expected, score=score
    )
    causes = None if graph is None else read_graph(graph, columns=list(map(str, table.columns)))
    explainer = Explainer(opened, target=goal, rules=declared, graph=causes, method=method, random_state=seed)
    explainer.fit(table).save(out)
    show(f"Saved the explainer to {out}.")


def _goal(
    target: list[str] | None, at_least: str | None, at_most: str | None, of: list[str] | None
) -> object:
    from wayforward.models.target import with_ends

    low, high = _cutoff(at_least), _cutoff(at_most)
    if bool(target) == (low is not None or high is not None):
        raise WayforwardError(
            "Say what counts as a yes with either --target, or --at-least, --at-most or both."
        )
    if target and of:
        raise WayforwardError("--of goes with --at-least or --at-most. --target already names the class.")
    labels = target or of
    named = labels[0] if labels and len(labels) == 1 else labels or None
    return named if target else with_ends(low, high, named)


def _cutoff(text: str | None) -> float | str | None:
    """What is no number is a column's name."""
    try:
        return None if text is None else float(text)
    except ValueError:
        return text
