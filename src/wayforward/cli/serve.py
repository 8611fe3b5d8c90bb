"""`wayforward serve`."""

from pathlib import Path
from typing import Annotated

import typer

from wayforward.cli import options
from wayforward.service.access import TOKEN_VARIABLE, required_token
from wayforward.service.capacity import Capacity


def serve(
    saved: Annotated[Path, typer.Argument(metavar="X.wf", help="An explainer that fit saved.")],
    *,
    model: options.Model,
    host: Annotated[str, typer.Option(metavar="H", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="The port. With 0, any free one.")
    ] = 8000,
    allow_no_token: Annotated[
        bool,
        typer.Option("--allow-no-token", help=f"Answer beyond loopback although {TOKEN_VARIABLE} is unset."),
    ] = False,
    max_body_bytes: Annotated[
        int, typer.Option(metavar="N", min=1, help="The largest body of a request.")
    ] = Capacity.max_body_bytes,
    max_rows: Annotated[
        int, typer.Option(metavar="N", min=1, help="The most rows in a request.")
    ] = Capacity.max_rows,
    max_work: Annotated[
        int, typer.Option(metavar="N", min=1, help="The most work in a request. One fast row is 1.")
    ] = Capacity.max_work,
    max_queue: Annotated[
        int, typer.Option(metavar="N", min=1, help="The most requests in hand at once.")
    ] = Capacity.max_queue,
    rivals: options.Rivals = None,
    template: options.Template = None,
    catalogue: options.Catalogue = None,
    allow_pickle: options.AllowPickle = False,
    trust: options.Trust = None,
) -> None:
    """Serve the workbench, and answer requests for plans over HTTP.

    With WAYFORWARD_TOKEN set, every route with data needs it as a bearer token.
    """
    token = required_token(host, allow_no_token=allow_no_token)

    from wayforward.explainer import load
    from wayforward.models.files import load_model, load_rivals
    from wayforward.service.post import Post
    from wayforward.service.server import run

    explainer = load(saved, load_model(model, allow_pickle=allow_pickle, trust=trust or ()))
    others = load_rivals(rivals or (), allow_pickle=allow_pickle, trust=trust or ())
    capacity = Capacity(
        max_body_bytes=max_body_bytes, max_rows=max_rows, max_work=max_work, max_queue=max_queue
    )
    run(
        explainer,
        host=host,
        port=port,
        token=token,
        capacity=capacity,
        any_host=allow_no_token,
        rivals=others,
        post=Post(template, catalogue),
    )
