"""Makes a site of pages that are written to be read in the repository.

A comment, which the repository's pages hide, asks for generated text. A link to a file outside the manual
gets a page that shows the file.
"""

import posixpath
import re
from pathlib import Path

import typer.main
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

from wayforward.cli.app import app

ROOT = Path(__file__).parents[1]
_LINK = re.compile(r"(?<=\]\()(?![a-z]+:)[^)#\s]+")


def _in_site(path: str) -> str:
    """Where the site has this file of the repository."""
    if path.startswith("docs/") or path == "CHANGELOG.md":
        return path.removeprefix("docs/")
    return f"source/{path}.md"


def _target(link: str, page: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(page), link))


def _relinked(text: str, page: str) -> str:
    folder = posixpath.dirname(_in_site(page)) or "."
    return _LINK.sub(lambda link: posixpath.relpath(_in_site(_target(link[0], page)), folder), text)


def _shown(path: str) -> str:
    text, kind = (ROOT / path).read_text(encoding="utf-8"), Path(path).suffix[1:]
    return f"---\nsearch: {{exclude: true}}\n---\n# {path}\n\n```{kind}\n{text}\n```\n"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    pages = [f"docs/{page.src_uri}" for page in files.documentation_pages()]
    texts = {page: (ROOT / page).read_text(encoding="utf-8") for page in [*pages, "CHANGELOG.md"]}
    for path in sorted({_target(link, page) for page, text in texts.items() for link in _LINK.findall(text)}):
        if _in_site(path).startswith("source/"):
            unlisted = InclusionLevel.NOT_IN_NAV
            files.append(File.generated(config, _in_site(path), content=_shown(path), inclusion=unlisted))
    files.append(File.generated(config, "CHANGELOG.md", content=texts["CHANGELOG.md"]))
    return files


def _reference(name: str) -> str:
    """A name, with the members that are listed as public."""
    listing = (ROOT / "docs/public.txt").read_text(encoding="utf-8")
    members = "|".join(re.findall(rf"^wf\.{name}\.(\w+)", listing, re.M))
    options = f"heading: {name}, toc_label: {name}, filters: ['^({members})$']"
    return f"::: wayforward.{name}\n    options: {{{options}}}\n"


def _text(module: str) -> str:
    options = "members: false, show_root_heading: false, show_root_toc_entry: false"
    return f"::: wayforward.{module}\n    options: {{{options}}}\n"


def _commands() -> str:
    sections = []
    for name, command in typer.main.get_command(app).commands.items():
        context = command.make_context(f"wayforward {name}", [], resilient_parsing=True)
        sections.append(f"## {name}\n\n```text\n{command.get_help(context)}\n```\n")
    return "\n".join(sections)


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    path = page.file.src_uri
    if path.startswith("source/"):
        return markdown
    markdown = _relinked(markdown, path if path == "CHANGELOG.md" else f"docs/{path}")
    markdown = re.sub(
        "<!-- reference: (.*) -->", lambda m: "\n".join(map(_reference, m[1].split())), markdown
    )
    markdown = re.sub("<!-- text: (.*) -->", lambda m: _text(m[1]), markdown)
    return re.sub("<!-- commands -->", lambda _: _commands(), markdown)
