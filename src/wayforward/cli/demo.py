"""`wayforward demo`."""

from pathlib import Path
from typing import Annotated

import typer

from wayforward.cli.terminal import show, tell


def demo(
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Keep the inputs, the explainer and a report in this folder."),
    ] = None,
) -> None:
    """Try it on simulated loan applicants."""
    from tempfile import TemporaryDirectory

    from wayforward.cli import demo_folder, demo_loans, demo_text

    if out is not None:
        demo_folder.prepare(out, demo_loans.FILES)
    with TemporaryDirectory(prefix="wayforward-demo-") as name:
        scratch = Path(name)
        tell("Simulating loan applicants, and training a boosted-tree model that approves or denies them.")
        demo_loans.write_inputs(scratch)
        explainer, applicants, result = demo_loans.fit_and_explain(scratch)
        if out is not None:
            demo_loans.write_report(scratch, explainer, applicants)
            demo_folder.keep(scratch, out, demo_loans.FILES)
    show(demo_text.examples(applicants, result))
    show(f"\n{result}\n")
    show(demo_text.next_steps(out))
