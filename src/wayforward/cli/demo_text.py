"""What the demo prints."""

import shlex
import shutil
import sys
import textwrap
from pathlib import Path

import pandas as pd

from wayforward.cli.demo_loans import ID, REPORT, commands
from wayforward.result import Result

_N_EXAMPLES = 3
_WIDTH = 100


def examples(applicants: pd.DataFrame, result: Result) -> str:
    return "\n".join(
        f"\n{_introduction(applicants.iloc[row])}\n{result[row]}" for row in varied_rows(result.steps)
    )


def varied_rows(steps: pd.DataFrame) -> list[int]:
    """The first plan with an effect, and the first few that act on other sets of features."""
    acted_on = steps[steps["kind"] == "action"].groupby("row")["feature"].agg(frozenset)
    with_effect = steps.loc[steps["kind"] == "effect", "row"].head(1)
    first_of_kind: dict[frozenset[str], int] = {}
    for row in [*with_effect, *acted_on.index]:
        first_of_kind.setdefault(acted_on[row], int(row))
    return list(first_of_kind.values())[:_N_EXAMPLES]


def _introduction(person: pd.Series) -> str:
    return textwrap.fill(
        f"Applicant {person[ID]} is {person['age']}, earns ${person['income']:,} a year "
        f"({person['employment']}), has a credit score of {person['credit_score']}, and was denied "
        f"${person['loan_amount']:,} over {person['months']} months.",
        _WIDTH,
    )


def next_steps(folder: Path | None) -> str:
    if folder is None:
        again = shlex.join([*_program(), "demo", "--out", "loans"])
        return f"To get a report, keep the files and try each command on them:\n\n  {again}"
    lines = [f"  {shlex.join([*_program(), *arguments])}" for arguments in commands(folder)]
    report = f"Open {folder / REPORT} for a report with alternative plans and an audit."
    return "\n\n".join([report, f"The files are in {folder}. These commands give the same plans:", *lines])


def _program() -> list[str]:
    """How to start this installation, whose virtual environment may not be active."""
    found = shutil.which("wayforward")
    on_path = found is not None and Path(found).parent == Path(sys.executable).parent
    return ["wayforward"] if on_path else [sys.executable, "-m", "wayforward"]
