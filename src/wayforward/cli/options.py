"""Options and checks that several commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from wayforward.errors import WayforwardError

Model = Annotated[
    str, typer.Option("--model", metavar="M", help="A pickle or joblib file, or module:attribute.")
]
AllowPickle = Annotated[
    bool, typer.Option("--allow-pickle", help="Open a pickle or joblib model, which can run any code.")
]


def refuse_to_overwrite(out: Path, inputs: Iterable[Path | None]) -> None:
    for path in filter(None, inputs):
        if out.exists() and path.exists() and out.samefile(path):
            raise WayforwardError(f"--out {out} would overwrite the input {path}. Choose another name.")
