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
    target: Annotated[str | None, typer.Option(metavar="LABEL", help="The class that is a yes.")] = None,
    at_least: Annotated[
        float | None, typer.Option(metavar="P", help="A yes is a score of P or more.")
    ] = None,
    at_most: Annotated[float | None, typer.Option(metavar="P", help="A yes is a score of P or less.")] = None,
    of: Annotated[str | None, typer.Option(metavar="LABEL", help="The class that a cutoff is for.")] = None,
    label: options.Label = None,
    id_column: options.Id = None,
    graph: Annotated[Path | None, typer.Option(metavar="EDGES", help="A CSV file of cause,effect.")] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="ciar, search or relations.")] = "ciar",
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**63 - 1, help="The random seed.")] = 0,
    allow_pickle: options.AllowPickle = False,
    trust: options.Trust = None,
    **file_flags: str | None,
) -> None:
    """Learn an explainer for a model, and save it.

    Say what counts as a yes with one of --target, --at-least and --at-most.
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


def _goal(target: str | None, at_least: float | None, at_most: float | None, of: str | None) -> object:
    from wayforward.models.target import AtLeast, AtMost

    if sum(given is not None for given in (target, at_least, at_most)) != 1:
        raise WayforwardError(
            "Say what counts as a yes with exactly one of --target, --at-least and --at-most."
        )
    if at_least is not None:
        return AtLeast(at_least, of=of)
    if at_most is not None:
        return AtMost(at_most, of=of)
    if of is not None:
        raise WayforwardError("--of goes with --at-least or --at-most. --target already names the class.")
    return target
