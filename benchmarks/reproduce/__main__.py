"""Rebuild both papers' tables and figures. Finished runs are kept, so a second call resumes."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

import wayforward as wf
from benchmarks.reproduce import problems, runner
from benchmarks.reproduce.study import TINY_DATA, Study


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks.reproduce", description=__doc__)
    names = list(runner.SECTIONS)
    parser.add_argument(
        "--only", nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names)
    )
    parser.add_argument("--seeds", type=_count, default=1)
    parser.add_argument("--workers", type=_count, default=1, help="Runs at a time. Give each a core.")
    parser.add_argument("--out", type=Path, default=Path("reproduction"), help="The folder for everything.")
    parser.add_argument("--page", type=Path, help="Put the tables in this page, and the figures beside it.")
    parser.add_argument("--so-far", action="store_true", help="Run nothing: report the finished runs.")
    parser.add_argument("--validation", action="store_true", help="Score the validation rows, to tune on.")
    parser.add_argument("--tiny", action="store_true", help="Check the harness. The figures mean nothing.")
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    parser = _parser()
    arguments = parser.parse_args(argv)
    if arguments.page is not None and not arguments.page.is_file():
        parser.error(f"there is no page {arguments.page}")
    data = TINY_DATA if arguments.tiny else problems.NAMES
    study = Study(arguments.out / "runs", arguments.seeds, arguments.tiny, data, arguments.validation)
    try:
        if not arguments.so_far:
            runner.run_missing(study, arguments.only, arguments.workers)
        runner.write(study, arguments.only, arguments.out, arguments.page)
    except wf.WayforwardError as error:
        parser.exit(2, f"{error}\n")
    except KeyboardInterrupt:
        sys.exit("Interrupted. Finished runs are kept, and the same command resumes.")


if __name__ == "__main__":
    main()
