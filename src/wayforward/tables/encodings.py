"""Working out how a text file is encoded."""

import codecs
import re
from collections.abc import Collection
from itertools import islice
from pathlib import Path

from wayforward.errors import DataError, quoted, warn

# The mark of UTF-32 starts with that of UTF-16, so it goes first.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_LEGACY = (
    "cp1252",
    "cp1250",
    "cp1251",
    "cp1253",
    "cp1254",
    "cp1255",
    "cp1256",
    "cp1257",
    "mac_roman",
    "cp850",
)
_ASIAN = ("cp932", "gb18030", "cp949", "cp950")
_HEAD_BYTES, _BLOCK_BYTES, _SAMPLE_LINES = 4096, 1 << 20, 200
_CONTROLS = re.compile(rb"[\x00-\x08\x0e-\x19]")
# Western words have an accent here and there. Other scripts, misread as Western, are all accents.
_NOT_WESTERN = re.compile(r"[^\x00-\x7f]{4}|[A-Za-z][^\w\s\x00-\x7f‘’“”–—…€£°´®™]+[A-Za-z]|[a-z][³¹ŽŸ]")


def find_encoding(path: Path, *, shown: Path, words: Collection[str] = (), advice: str) -> str:
    """`words` are texts that the file probably holds. `advice` says what to do about a wrong guess."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if unicode := _by_mark(head) or _by_zero_bytes(head):
        return unicode
    if len(_CONTROLS.findall(head)) > max(2, len(head) / 50):
        raise DataError(f"{shown} is not a text file. If it is compressed, unpack it first.")
    if _is_utf8(path):
        return "utf-8"
    lines = _lines_beyond_ascii(path)
    if any(_decoded(line, "utf-8") for _, line in lines):
        line = next((f"line {n}" for n, line in lines if not _decoded(line, "utf-8")), "a later line")
        raise DataError(f"{shown} starts as UTF-8, but {line} is in another encoding. {advice}")
    sample = b"".join(line for _, line in lines)
    if known := _by_words(sample, words):
        return known
    if (guess := _guess(sample)) is None:
        raise DataError(f"Cannot tell how {shown} is encoded. {advice}")
    example = re.search(r"\w*[^\x00-\x7f]+\w*", _decoded(sample, guess))
    warn(
        f"{shown} is not in UTF-8, so it is read as {guess}, which gives "
        f"{quoted(example[0] if example else '')} at line {lines[0][0]}. Is that wrong? {advice}"
    )
    return guess


def _by_mark(head: bytes) -> str | None:
    return next((name for mark, name in _MARKS.items() if head.startswith(mark)), None)


def _by_zero_bytes(head: bytes) -> str | None:
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) < max(2, len(head) / 4) or min(even, odd) > len(head) / 20:
        return None
    return "utf-16-le" if odd > even else "utf-16-be"


def _is_utf8(path: Path) -> bool:
    try:
        with path.open(encoding="utf-8", newline="") as file:
            while file.read(_BLOCK_BYTES):
                pass
    except UnicodeDecodeError:
        return False
    return True


def _lines_beyond_ascii(path: Path) -> list[tuple[int, bytes]]:
    # Latin-1 keeps every byte, and text mode knows every line end.
    with path.open(encoding="latin-1") as file:
        lines = enumerate(iter(lambda: file.readline(_BLOCK_BYTES), ""), start=1)
        found = ((number, line.encode("latin-1")) for number, line in lines if not line.isascii())
        return list(islice(found, _SAMPLE_LINES))


def _decoded(sample: bytes, encoding: str) -> str:
    try:
        return sample.decode(encoding)
    except UnicodeDecodeError:
        return ""


def _by_words(sample: bytes, words: Collection[str]) -> str | None:
    telling = [word.casefold() for word in words if not word.isascii()]
    texts = {name: _decoded(sample, name).casefold() for name in (*_LEGACY, *_ASIAN)}
    hits = {name: sum(word in text for word in telling) for name, text in texts.items()}
    best = max(hits, key=hits.__getitem__)
    return best if hits[best] else None


def _guess(sample: bytes) -> str | None:
    """Statistics cannot tell code pages apart from a few accents, so the commonest goes first."""
    if (western := _decoded(sample, "cp1252")) and not _NOT_WESTERN.search(western):
        return "cp1252"
    from charset_normalizer import from_bytes

    best = from_bytes(sample, cp_isolation=[*_LEGACY, *_ASIAN]).best()
    return best.encoding if best else "cp1252" if western else None
