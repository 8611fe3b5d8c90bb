"""The demo's data, model and explainer, what it prints, and the commands that repeat it."""

import os
import shlex
import shutil
import sys
import textwrap
import webbrowser
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder

from wayforward.cli.terminal import tell
from wayforward.datasets.loans import loans_rules_text, make_loans
from wayforward.explainer import Explainer, fitted_of
from wayforward.files.fitted import rows_to_explain
from wayforward.files.graphs import read_graph, write_graph
from wayforward.files.opening import read_source
from wayforward.files.training import training_table
from wayforward.rules.spec import Rules
from wayforward.service.access import required_token
from wayforward.service.capacity import Capacity

FILES = ("train.csv", "applicants.csv", "model.joblib", "rules.toml", "edges.csv", "loans.wf", "report.html")
_TRAINING, _APPLICANTS, _MODEL, _RULES, _GRAPH, _EXPLAINER, REPORT = FILES
ID = "applicant"
_LABEL, _TARGET = "decision", "approve"
_N_TRAINING, _N_APPLICANTS = 5000, 500
_METHOD = "search"  # A policy would take longer to train than these few rows take to search.
_N_EXAMPLES, _N_FIRST = 3, 40
_WIDTH = 100


def write_inputs(folder: Path) -> None:
    loans = make_loans(_N_TRAINING + _N_APPLICANTS)
    training = loans.X.assign(**{_LABEL: loans.y}).iloc[:_N_TRAINING]
    training.to_csv(folder / _TRAINING, index=False)
    applicants = loans.X.iloc[_N_TRAINING:].set_axis([f"A{n + 1:03}" for n in range(_N_APPLICANTS)])
    applicants.to_csv(folder / _APPLICANTS, index_label=ID)
    (folder / _RULES).write_text(loans_rules_text(), encoding="utf-8")
    write_graph(folder / _GRAPH, loans.edges or [])


def fit(folder: Path) -> tuple[Explainer, pd.DataFrame]:
    """Reads the files back, so that the commands see the same tables and give the same plans."""
    rules = Rules.from_toml(folder / _RULES)
    training = training_table(read_source(folder / _TRAINING), rules)
    labels = training.pop(_LABEL)
    model = _classifier(training).fit(training, labels)
    joblib.dump(model, folder / _MODEL)
    graph = read_graph(folder / _GRAPH)
    explainer = Explainer(model, target=_TARGET, rules=rules, graph=graph, method=_METHOD).fit(training)
    explainer.save(folder / _EXPLAINER)
    applicants = rows_to_explain(read_source(folder / _APPLICANTS), fitted_of(explainer).world.schema)
    return explainer, applicants


def serve(explainer: Explainer, applicants: pd.DataFrame, port: int) -> None:
    from wayforward.service.server import run

    def opened(url: str) -> None:
        tell(f"The workbench is at {url}. Press Ctrl-C to stop it.")
        webbrowser.open(url)

    with TemporaryDirectory(prefix="wayforward-demo-") as folder:
        applicants.to_csv(examples := Path(folder) / _APPLICANTS, index=False)
        token = required_token("127.0.0.1", allow_no_token=False)
        run(
            explainer,
            host="127.0.0.1",
            port=port,
            token=token,
            capacity=Capacity(),
            examples=examples,
            on_start=opened,
        )


def write_report(folder: Path, explainer: Explainer, applicants: pd.DataFrame) -> None:
    named = applicants.set_index(ID)
    explainer.explain(named, n_plans=3, reasons=4).to_html(folder / REPORT, by=named["sex"])


def _classifier(training: pd.DataFrame) -> Pipeline:
    categories = list(training.select_dtypes(exclude="number").columns)
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_pipeline(
        make_column_transformer((encoder, categories), remainder="passthrough"),
        HistGradientBoostingClassifier(max_depth=4, random_state=0),
    )


def commands(folder: Path) -> list[list[str]]:
    """The arguments of `fit` and of `explain` for the files in that folder."""

    def at(name: str) -> str:
        path = str(folder / name)
        return os.path.join(os.curdir, path) if path.startswith("-") else path

    model = ["--model", at(_MODEL), "--allow-pickle"]
    set_up = ["--label", _LABEL, "--target", _TARGET, "--rules", at(_RULES), "--graph", at(_GRAPH)]
    return [
        ["fit", at(_TRAINING), *model, *set_up, "--method", _METHOD, "--out", at(_EXPLAINER)],
        ["explain", at(_EXPLAINER), at(_APPLICANTS), *model, "--id", ID, "--out", at("plans.csv")],
    ]


def examples(explainer: Explainer, applicants: pd.DataFrame) -> str:
    """Plans for some of the first applicants, which need not wait for the rest."""
    result = explainer.explain(applicants.head(_N_FIRST), reasons=2)
    return "\n".join(
        f"\n{_introduction(applicants.iloc[row])}\n{result[row]}" for row in varied_rows(result.steps)
    )


def varied_rows(steps: pd.DataFrame) -> list[int]:
    """The first plan that moves the credit score, and the first few that take other sets of actions."""
    acted_on = steps[steps["kind"] == "action"].groupby("row")["action"].agg(frozenset)
    with_effect = steps.loc[steps["feature"] == "credit_score", "row"].head(1)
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
        serving = shlex.join([*_program(), "demo", "--serve"])
        return (
            f"To try the workbench in your browser:\n\n  {serving}\n\n"
            f"To get a report, keep the files and try each command on them:\n\n  {again}"
        )
    lines = [f"  {shlex.join([*_program(), *arguments])}" for arguments in commands(folder)]
    report = f"Open {folder / REPORT} for a report with alternative plans and an audit."
    return "\n\n".join([report, f"The files are in {folder}. These commands give the same plans:", *lines])


def _program() -> list[str]:
    """How to start this installation, whose virtual environment may not be active."""
    found = shutil.which("wayforward")
    on_path = found is not None and Path(found).parent == Path(sys.executable).parent
    return ["wayforward"] if on_path else [sys.executable, "-m", "wayforward"]
