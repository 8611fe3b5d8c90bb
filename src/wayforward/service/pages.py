"""The workbench's own files. They hold no data, so they need no token."""

import base64
import hashlib
import re
from collections.abc import Iterator
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import PurePosixPath

from starlette.responses import Response

_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_NOTHING_ELSE = "default-src 'none'; base-uri 'none'; form-action 'none'"
_LETTER = f"{_NOTHING_ELSE}; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'"
"""A letter brings its own styles, and may run nothing."""
_HEADERS = {
    "Cache-Control": "no-cache",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}


def pages() -> dict[str, Response]:
    """By path. No path that a caller gives reaches the disk."""
    found = dict(_files(files("wayforward.service") / "workbench", "/workbench"))
    found["/"] = found.pop("/workbench/index.html")
    import_map = re.findall(rb'<script type="importmap">(.*?)</script>', found["/"])[0]
    digest = base64.b64encode(hashlib.sha256(import_map).digest()).decode()
    own = "; ".join(f"{kind}-src 'self'" for kind in ("style", "img", "connect", "frame"))
    policy = f"{_NOTHING_ELSE}; script-src 'self' 'sha256-{digest}'; {own}; frame-ancestors 'none'"
    return {
        path: Response(
            contents,
            media_type=_TYPES[PurePosixPath(path).suffix or ".html"],
            headers=_HEADERS
            | {"Content-Security-Policy": _LETTER if path.endswith("letter.html") else policy},
        )
        for path, contents in found.items()
    }


def _files(folder: Traversable, path: str) -> Iterator[tuple[str, bytes]]:
    for one in folder.iterdir():
        if one.is_dir():
            yield from _files(one, f"{path}/{one.name}")
        elif PurePosixPath(one.name).suffix in _TYPES:
            yield f"{path}/{one.name}", one.read_bytes()
