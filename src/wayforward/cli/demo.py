"""`wayforward demo`."""

from pathlib import Path
from typing import Annotated

import typer

from wayforward.cli import options
from wayforward.cli.terminal import show, tell
from wayforward.errors import WayforwardError


def demo(
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep the inputs, the explainer and a report in this folder."),
    ] = None,
    overwrite: options.Overwrite = False,
    serve: Annotated[bool, typer.Option("--serve", help="Then open the workbench in a browser.")] = False,
    port: Annotated[
        int,
        typer.Option(metavar="N", min=0, max=65535, help="With --serve: the port. By default, any free one."),
    ] = 0,
) -> None:
    """Try it on simulated loan applicants."""
    from tempfile import TemporaryDirectory

    from wayforward.cli import demo_loans
    from wayforward.cli.drafts import Drafts

    with (
        TemporaryDirectory(prefix="wayforward-demo-")
        if out is None
        else Drafts("demo", _made(out), demo_loans.FILES, overwrite).writing()
    ) as name:
        scratch = Path(name)
        tell("Simulating loan applicants, and training a boosted-tree model that approves or denies them.")
        demo_loans.write_inputs(scratch)
        explainer, applicants = demo_loans.fit(scratch)
        if out is not None:
            demo_loans.write_report(scratch, explainer, applicants)
    if serve:
        demo_loans.serve(explainer, applicants, port)
        return
    show(demo_loans.examples(explainer, applicants) + "\n")
    show(f"{explainer.explain(applicants)}\n")
    show(demo_loans.next_steps(out))


def _made(folder: Path) -> Path:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise WayforwardError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    return folder
