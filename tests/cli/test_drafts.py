"""What people edit is replaced only when they ask."""

from pathlib import Path

import pytest

import wayforward as wf
from wayforward.cli.drafts import Drafts

pytestmark = pytest.mark.usefixtures("folder")

COMMANDS = ["init train.csv --out draft", "discover train.csv --algorithm pc --out draft"]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_draft_is_replaced_until_somebody_edits_it(run, command):
    assert [run(f"{command} --label {label}").status for label in ("region", "outcome")] == [0, 0]
    drafted = Path("draft").read_text()
    Path("draft").write_text(edited := f"{drafted}# checked\n")
    ran = run(f"{command} --label outcome")
    assert (ran.status, ran.out, Path("draft").read_text()) == (2, "", edited)
    assert "'draft'" in ran.err and "--overwrite" in ran.err
    assert run(f"{command} --label outcome --overwrite").status == 0
    assert Path("draft").read_text() == drafted


def test_init_writes_what_it_prints_and_never_over_its_data(run):
    printed, data = run("init train.csv").out, Path("train.csv").read_text()
    assert run("init train.csv --out new.toml").status == 0 and Path("new.toml").read_text() == printed
    assert run("init train.csv --out train.csv --overwrite").status == 2
    assert Path("train.csv").read_text() == data


def test_an_edit_made_during_the_work_is_kept():
    drafts = Drafts("demo", Path(), ["a", "b"])
    with pytest.raises(wf.WayforwardError, match="changed since: 'b'"), drafts.writing() as scratch:
        for path in (scratch / "a", scratch / "b"):
            path.write_text("draft")
        Path("b").write_text("mine")
    assert Path("b").read_text() == "mine" and not Path("a").exists()
