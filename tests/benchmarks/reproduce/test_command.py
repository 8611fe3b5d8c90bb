import contextlib
import io
import shutil

import pytest

from benchmarks.reproduce import runner
from benchmarks.reproduce.__main__ import main
from benchmarks.reproduce.study import Study

NEED_FILES = [f"relations-{kind}-{n}" for kind, ns in (("table", "345"), ("figure", "5678")) for n in ns]


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """The folder of one tiny run of everything, with no data file in reach."""
    folder = tmp_path_factory.mktemp("reproduction")
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(io.StringIO()):
        patch.setenv("WAYFORWARD_DATA", str(folder))
        main(["--tiny", "--out", str(folder)])
    return folder


def test_a_tiny_run_writes_every_section_that_needs_no_file(tiny):
    written = {path.stem for path in tiny.glob("*.md")}
    assert written == set(runner.SECTIONS) - set(NEED_FILES)
    assert {path.stem for path in tiny.glob("figures/*.png")} == {
        name for name in written if "figure" in name
    }


def test_published_figures_stand_beside_ours(tiny):
    lines = (tiny / "ciar-table-1.md").read_text(encoding="utf-8").splitlines()
    at = next(at for at, line in enumerate(lines) if line.startswith("| *CIAR, published*"))
    assert "| *405* | *0.998* | *-0.186* |" in lines[at]
    assert lines[at].endswith("| *17* |")  # 7 seconds for 405 rows.
    assert lines[at + 1].startswith("| CIAR, paper() | 1 |")


def test_the_true_world_has_ciar_with_each_graph(tiny):
    text = (tiny / "true-world.md").read_text(encoding="utf-8")
    for label in (
        "CIAR, default",
        "CIAR, a third of the edges missing",
        "CIAR, no graph",
        "FastAR",
        "EB-VAE",
    ):
        assert text.count(f"| {label} |") == 3


def test_a_second_call_runs_only_what_is_missing(tiny, tmp_path, capsys):
    shutil.copytree(tiny / "runs", tmp_path / "runs")
    lost = next((tmp_path / "runs").glob("toy-plain-cf-to1-*"))
    lost.unlink()
    main(["--tiny", "--out", str(tmp_path), "--only", "relations-table-2"])
    (progress,) = capsys.readouterr().err.splitlines()
    assert progress.startswith(f"1 of 1: {lost.stem}")
    again, first = (folder / "relations-table-2.md" for folder in (tmp_path, tiny))
    assert again.read_bytes() == first.read_bytes()


def test_so_far_reports_finished_runs_and_starts_none(tiny, tmp_path):
    shutil.copytree(tiny / "runs", tmp_path / "runs", ignore=shutil.ignore_patterns("toy-cf-vae-to0-*"))
    main(["--tiny", "--out", str(tmp_path), "--only", "relations-table-2", "--seeds", "3", "--so-far"])
    text = (tmp_path / "relations-table-2.md").read_text(encoding="utf-8")
    assert "| EB-VAE | 1 |" in text
    assert "CF-VAE" not in text


def test_a_page_gets_the_same_table_and_keeps_its_prose(tiny, tmp_path):
    page = tmp_path / "page.md"
    page.write_text("Before\n<!-- relations-table-2 -->\nstale\n<!-- end -->\nAfter\n", encoding="utf-8")
    main(["--tiny", "--out", str(tiny), "--only", "relations-table-2", "--page", str(page)])
    table = (tiny / "relations-table-2.md").read_text(encoding="utf-8")
    assert (
        page.read_text(encoding="utf-8")
        == f"Before\n<!-- relations-table-2 -->\n{table}<!-- end -->\nAfter\n"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--seeds", "0"], "'0' is not a whole number from 1 up"),
        (["--only", "table-9"], "invalid choice: 'table-9'"),
        (["--page", "absent.md"], "there is no page absent.md"),
    ],
)
def test_bad_arguments_are_named(arguments, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert message in capsys.readouterr().err


def test_the_papers_two_patients_are_real_rows(dataset, tmp_path):
    dataset("pima")
    study = Study(tmp_path, tiny=True, data=("pima",))
    runner.run_missing(study, ["relations-table-5"], 1)
    text = runner.render(study, "relations-table-5", tmp_path)
    assert "| 1 | Input | 1 | 167 | 74 | 17 | 144 | 23.4 | 33 |" in text
    assert "| 2 | Input | 0 | 135 | 94 | 46 | 145 | 40.6 | 26 |" in text
