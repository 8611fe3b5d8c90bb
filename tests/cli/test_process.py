"""What only a process of its own can show: imports, signals and pipes."""

import os
import runpy
import signal
import subprocess
import sys

import pandas as pd
import pytest

import wayforward as wf
from tests.support.methods import METHODS

EXPLAIN = ["explain", "x.wf", "rows.csv", "--model", "scoring:score"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")

# Signals its own process once part of the output has been written.
INTERRUPTING = """
import glob, os, signal
from scoring import score as honest
from wayforward.cli import batch

batch._ROWS_A_CHUNK = 1
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits it ignored.

def score(rows):
    if glob.glob(".*.tmp"):
        os.kill(os.getpid(), {number})
    return honest(rows)
"""


def wayforward(*arguments, flags=(), stdout=subprocess.PIPE):
    # -P keeps the current directory off the path, as it is for the installed command.
    command = [sys.executable, "-P", *flags, "-m", "wayforward", *arguments]
    return subprocess.run(command, stdout=stdout, stderr=subprocess.PIPE, text=True, timeout=120)


def imported_packages(*arguments):
    ran = wayforward(*arguments, flags=["-X", "importtime"])
    assert ran.returncode == 0
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in ran.stderr.splitlines()}


def test_version(run):
    assert run("--version").out == f"wayforward {wf.__version__}\n"


def test_help_imports_nothing_heavy():
    assert imported_packages("--help") & {"typer", "numpy", "pandas", "pydantic", "torch"} == {"typer"}


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_explain_never_imports_torch(folder, method):
    """The command loads and explains as Python does, so this holds for both."""
    training = pd.read_csv("train.csv", dtype={"branch": str}, keep_default_na=False).drop(columns="outcome")
    score, rules = runpy.run_path("scoring.py")["score"], wf.Rules.from_toml("rules.toml")
    wf.Explainer(score, target=wf.AtLeast(6.004), rules=rules, method=method).fit(training).save("x.wf")
    assert imported_packages(*EXPLAIN, "--out", "plans.csv") & {"pandas", "torch"} == {"pandas"}
    assert ",found," in (folder / "plans.csv").read_text()


@posix_only
@pytest.mark.parametrize(
    ("number", "name"), [(signal.SIGINT, "plans.csv"), (signal.SIGTERM, "plans.parquet")]
)
def test_an_interruption_keeps_the_old_file_and_leaves_no_other(folder, number, name):
    (folder / "interrupting.py").write_text(INTERRUPTING.format(number=int(number)))
    (folder / name).write_text("old")
    before = {path.name for path in folder.iterdir() if path.is_file()}
    ran = wayforward(*EXPLAIN[:-1], "interrupting:score", "--out", name)
    assert (ran.returncode, ran.stdout, ran.stderr.strip()) == (128 + number, "", "")
    assert (folder / name).read_text() == "old"
    assert {path.name for path in folder.iterdir() if path.is_file()} == before


@posix_only
def test_a_closed_pipe_is_quiet(folder):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as closed:
        ran = wayforward(*EXPLAIN, stdout=closed)
    assert (ran.returncode, ran.stderr) == (1, "")
