"""No value of a flag is dropped."""

import logging
from pathlib import Path

import pandas as pd
import pytest
import typer

from wayforward.cli.app import app
from wayforward.cli.terminal import warnings_as_lines

pytestmark = pytest.mark.usefixtures("folder")

FLAGS = [
    (name, flag)
    for name, command in typer.main.get_command(app).commands.items()
    for flag in command.params
    if flag.param_type_name == "option"
]


def test_a_flag_takes_a_list_or_is_refused_the_second_time(run):
    for command, flag in FLAGS:
        if not flag.multiple:
            name = flag.opts[0]
            ran = run([command, *([name, name] if flag.is_flag else [name, "1", f"{name}=2"])])
            assert (ran.status, ran.err) == (2, f"Error: {name} is given 2 times. Give it once.\n")
    lists = {flag.opts[0] for _, flag in FLAGS if flag.multiple}
    assert lists == {
        "--label",
        "--tier",
        "--forbid",
        "--require",
        "--trust",
        "--set",
        "--by",
        "--rivals",
        "--target",
        "--of",
    }


@pytest.mark.parametrize("data", ["people.csv", "column.parquet", "index.parquet"])
def test_labels_and_the_id_are_left_out(run, data):
    table = pd.read_csv("train.csv", dtype={"branch": str}, keep_default_na=False)
    table = table.assign(later=table["income"] * 2, person=table["income"].rank().astype(int) * 3)
    table.to_csv("people.csv", index=False)
    table.to_parquet("column.parquet")
    table.set_index("person").to_parquet("index.parquet")
    Path("strict.py").write_text("def score(rows):\n    return rows['income'] * (rows.shape[1] == 3)\n")
    left_out = f"{data} --label later --label outcome --id Person"
    drafted = run(f"init {left_out}").out
    assert "income" in drafted and not any(name in drafted for name in ("later", "outcome", "person"))
    assert run(f"discover {left_out} --algorithm pc --out edges.csv").out.startswith("Wrote 0 edges")
    assert run(f"fit {left_out} --model strict:score --at-least 6 --rules rules.toml --out y.wf").status == 0
    assert run("explain y.wf rows.csv --model strict:score --out plans.csv").status == 0
    assert pd.read_csv("plans.csv")["status"][:2].tolist() == ["found", "accepted"]
    assert "Did you mean 'person'?" in run(f"init {data} --id persn").err


def test_a_models_exception_is_one_clean_line(capsys):
    with warnings_as_lines():
        for _ in range(2):
            logging.getLogger("wayforward.model").warning("It raised %s", "KeyError: a\n\x1b[2Jb")
    assert capsys.readouterr().err == "Warning: It raised KeyError: a \\x1b[2Jb\n"
