"""One small fitted explainer on disk, and a way to run commands beside it."""

import shlex
import shutil
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import wayforward as wf
from wayforward import explainer
from wayforward.cli import main

SCORING = """
import numpy as np

def score(rows):
    bonus = np.where(rows["region"] == "NA", 1.0, 0.0) + np.where(rows["branch"] == "007", 0.5, 0.0)
    return rows["income"].to_numpy(float) + bonus
"""
RULES = 'immutable = ["region", "branch"]\n[increments]\nincome = 0.01\n'
ROWS = """who,income,region,branch
001,2.0,NA,007
002,9.123456789012345,EU,010
=1+1,lots,EU,010
[red]x\x1b[2J,3.3000000000000003,EU,010
"""


@dataclass
class Ran:
    status: int
    out: str
    err: str


def _exit_status(command):
    arguments = shlex.split(command) if isinstance(command, str) else command
    fresh_method = explainer.fresh_method
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as stop:
        tiny = wf.CIAR(max_updates=10, hidden=16)
        patch.setattr(
            explainer, "fresh_method", lambda given: fresh_method(tiny if given == "ciar" else given)
        )
        patch.setattr(sys, "path", list(sys.path))
        main(arguments)
    sys.modules.pop("scoring", None)
    return stop.value.code


@pytest.fixture
def run(capsys):
    """Run a command in this process, with a tiny CIAR."""
    return lambda command: Ran(_exit_status(command), *capsys.readouterr())


@pytest.fixture(scope="session")
def fitted_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fitted")
    rng = np.random.default_rng(0)
    training = {
        "income": rng.uniform(0, 10, 300),
        "region": rng.choice(["NA", "EU"], 300),
        "branch": rng.choice(["007", "010"], 300),
        "outcome": rng.integers(2, size=300),
    }
    pd.DataFrame(training).to_csv(folder / "train.csv", index=False)
    for name, text in {"scoring.py": SCORING, "rules.toml": RULES, "rows.csv": ROWS}.items():
        (folder / name).write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        fit = "fit train.csv --model scoring:score --rules rules.toml --label outcome --at-least 6.004"
        assert _exit_status(f"{fit} --out x.wf") == 0
    return folder


@pytest.fixture
def folder(fitted_folder, tmp_path, monkeypatch):
    """A copy of the fitted files, as the current directory."""
    shutil.copytree(fitted_folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path
