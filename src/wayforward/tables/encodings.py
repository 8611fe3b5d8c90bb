"""How a text file is encoded."""

import math
import re
from pathlib import Path

from charset_normalizer import from_bytes

from wayforward.errors import DataError, quoted, warn

_USUAL = ["utf_8", "utf_16", "utf_32", "cp1252"]
_BLOCK_BYTES = 1 << 20


def find_encoding(path: Path, *, shown: Path, advice: str) -> str:
    """`advice` says what to do about a wrong guess."""
    # So set, it asks which encoding fits every byte. Asked which reads best, it misreads some UTF-8.
    match = from_bytes(
        _sample(path),
        cp_isolation=_USUAL,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise DataError(f"{shown} is not a text file in a usual encoding. {advice}")
    if match.encoding == "cp1252" and (word := re.search(r"\w{0,20}[^\x00-\x7f]\w{0,20}", str(match))):
        warn(
            f"{shown} is not in UTF-8, so it is read as cp1252, which gives {quoted(word[0])}. "
            f"Is that wrong? {advice}"
        )
    return match.encoding.replace("_", "-")


def _sample(path: Path) -> bytes:
    """The first block that goes beyond ASCII, run on so that it cuts no character in two."""
    with path.open("rb") as file:
        blocks = iter(lambda: file.read(_BLOCK_BYTES), b"")
        block = next((block for block in blocks if not block.isascii()), b"")
        rest = file.read(_BLOCK_BYTES)
    # Four bytes are a whole number of code units in each encoding.
    whole = re.match(rb"(?:.{4})*?[\x00-\x7f]{4}", rest, re.DOTALL)
    return block + (whole[0] if whole else rest)
