"""Options and checks that several commands share."""

import csv
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from wayforward.errors import WayforwardError, quoted

Data = Annotated[
    Path, typer.Argument(metavar="DATA", help="Training rows: CSV, TSV, Excel, Parquet or JSON Lines.")
]
Label = Annotated[
    list[str] | None, typer.Option(metavar="COL", help="A label column to leave out. May be repeated.")
]
Id = Annotated[str | None, typer.Option("--id", metavar="COL", help="The column that identifies a row.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace what is at --out even if somebody wrote or edited it.")
]
Model = Annotated[
    str,
    typer.Option(
        "--model",
        metavar="M",
        help="A skops or ONNX file; an XGBoost, LightGBM or CatBoost model file; a pickle or joblib file; "
        "or module:attribute.",
    ),
]
Trust = Annotated[
    list[str] | None, typer.Option(metavar="TYPE", help="A type that a skops file may use. May be repeated.")
]
AllowPickle = Annotated[
    bool, typer.Option("--allow-pickle", help="Open a pickle or joblib model, which can run any code.")
]
Names = Annotated[
    str | None, typer.Option(metavar="A,B,...", help="The columns' names, for a file with no header.")
]
Separator = Annotated[
    str | None, typer.Option(metavar="CHAR", help="What separates cells: a character, tab or space.")
]
Decimal = Annotated[str | None, typer.Option(metavar="MARK", help="The decimal mark: point or comma.")]
Encoding = Annotated[str | None, typer.Option(metavar="NAME", help="The text encoding, such as cp1252.")]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")]


def split_names(text: str, option: str) -> list[str]:
    """Read as a line of CSV, so that a name with a comma in it can be quoted."""
    try:
        return next(csv.reader([text], skipinitialspace=True, strict=True))
    except csv.Error:
        raise WayforwardError(f"{option} takes names with commas between them, not {quoted(text)}.") from None


def refuse_to_overwrite(out: Path, inputs: Iterable[Path | None], option: str = "--out") -> None:
    for path in filter(None, inputs):
        if out.exists() and path.exists() and out.samefile(path):
            raise WayforwardError(f"{option} {out} would overwrite the input {path}. Choose another name.")
