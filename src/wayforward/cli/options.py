"""Options and checks that several commands share."""

import csv
from collections.abc import Callable, Iterable
from inspect import Parameter, Signature, signature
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
Rivals = Annotated[
    list[str] | None,
    typer.Option(
        "--rivals",
        metavar="M",
        help="Other models that plans must hold under: one as for --model, a file with a list of them, or a "
        "folder of such files. May be repeated.",
    ),
]
Locale = Annotated[
    str | None, typer.Option(metavar="L", help="The letters' language: en, de, es or fr, or as in de_CH.")
]
Template = Annotated[Path | None, typer.Option(metavar="FILE", help="Your own Jinja template for letters.")]
Catalogue = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The letters' sentences, for another language.")
]
Trust = Annotated[
    list[str] | None, typer.Option(metavar="TYPE", help="A type that a skops file may use. May be repeated.")
]
AllowPickle = Annotated[
    bool, typer.Option("--allow-pickle", help="Open a pickle or joblib model, which can run any code.")
]
_FILE_FLAGS = {
    "names": ("A,B,...", "The columns' names, for a file with no header."),
    "separator": ("CHAR", "What separates cells: a character, tab or space."),
    "decimal": ("MARK", "The decimal mark: point or comma."),
    "encoding": ("NAME", "The text encoding, such as cp1252."),
    "sheet": ("NAME", "The sheet of a workbook."),
}


def with_file_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the flags that say how a file is written, in place of the command's `**file_flags`."""
    *parameters, _ = signature(command).parameters.values()
    for name, (metavar, text) in _FILE_FLAGS.items():
        kind = Annotated[str | None, typer.Option(metavar=metavar, help=text)]
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind))
    vars(command)["__signature__"] = Signature(parameters)
    return command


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
