"""Running the jobs that some sections still need, and writing those sections."""

import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from multiprocessing import get_context
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

from benchmarks.reproduce import (
    ciar_figures,
    ciar_tables,
    jobs,
    markup,
    plausibility,
    relation_figures,
    relation_tables,
    true_world_tables,
)
from benchmarks.reproduce.jobs import Job
from benchmarks.reproduce.study import Study

SECTIONS = {
    name: section
    for module in (
        ciar_tables,
        ciar_figures,
        plausibility,
        relation_tables,
        relation_figures,
        true_world_tables,
    )
    for name, section in module.SECTIONS.items()
}


def missing_jobs(study: Study, names: Sequence[str]) -> list[Job]:
    """Each once, however many sections share it, and seed by seed."""
    entries = [entry for name in names for entry in SECTIONS[name].entries(study)]
    needed = {job.name: job for entry in entries for own in study.jobs(entry) for job in own}
    missing = [job for job in needed.values() if not job.path(study.folder).exists()]
    return sorted(missing, key=lambda job: job.seed)


def run_missing(study: Study, names: Sequence[str], workers: int) -> None:
    study.folder.mkdir(parents=True, exist_ok=True)
    missing = missing_jobs(study, names)
    for done, (job, seconds) in enumerate(_finished(missing, study.folder, workers), 1):
        print(f"{done} of {len(missing)}: {job.name}, {seconds:.0f} s", file=sys.stderr, flush=True)


def _finished(missing: Sequence[Job], folder: Path, workers: int) -> Iterator[tuple[Job, float]]:
    if workers == 1:
        yield from ((job, jobs.run(job, folder)) for job in missing)
        return
    pool = ProcessPoolExecutor(workers, get_context("spawn"))
    try:
        running = {pool.submit(jobs.run, job, folder): job for job in missing}
        yield from ((running[done], done.result()) for done in as_completed(running))
    finally:
        pool.shutdown(cancel_futures=True)  # Or an error would wait for every other job.


def render(study: Study, name: str, folder: Path) -> str | None:
    """The section as Markdown, with its figure saved under `folder`. None if it has no finished run."""
    section = SECTIONS[name]
    if not (entries := [entry for entry in section.entries(study) if study.finished(entry)]):
        return None
    parts = [section.table(study, entries)] if section.table else []
    if section.figure:
        _save(section.figure(study, entries), folder / "figures" / f"{name}.png")
        parts.append(f"![{name.replace('-', ' ')}](figures/{name}.png)")
    return "\n\n".join(parts)


def _save(figure: Figure, path: Path) -> None:
    """With a small palette, since the docs keep these files."""
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=90)
    with Image.open(path) as image:
        small = image.convert("RGB").quantize(64, Image.Quantize.FASTOCTREE)
    small.save(path, optimize=True)


def write(study: Study, names: Sequence[str], folder: Path, page: Path | None) -> None:
    """Print each section, and keep it in `folder`, or in its place in `page`."""
    for name in names:
        text = render(study, name, folder if page is None else page.parent)
        if text is None:
            print(f"{name} is left out: it has no data or no finished run.", file=sys.stderr)
            continue
        print(f"## {name}\n\n{text}\n", flush=True)
        if page is None:
            (folder / f"{name}.md").write_text(f"{text}\n", encoding="utf-8")
        else:
            page.write_text(
                markup.with_section(page.read_text(encoding="utf-8"), name, text), encoding="utf-8"
            )
