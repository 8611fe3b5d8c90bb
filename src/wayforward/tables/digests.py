"""Knowing a label again without keeping it."""

import hashlib
from collections.abc import Collection
from typing import Self

from pydantic import BaseModel, ConfigDict

from wayforward.tables.spelling import folded


def digest(salt: str, text: str, size: int = 4) -> str:
    return hashlib.blake2b(f"{salt}{text}".encode(errors="surrogatepass"), digest_size=size).hexdigest()


def salt_for(texts: Collection[str]) -> str:
    """Not drawn at random, so that the same fit gives the same file."""
    return digest("salt", "\n".join(sorted(texts)), 8)


def _loosely(text: str) -> str:
    """A spreadsheet turns the code 007 into 7."""
    return bare.lstrip("0") if (bare := folded(text)).isdigit() else bare


class Pool(BaseModel):
    """Text levels that so few training rows have that a name would point to a person."""

    model_config = ConfigDict(frozen=True)

    salt: str
    exact: tuple[str, ...]
    loose: tuple[str, ...]

    @classmethod
    def of(cls, texts: Collection[str]) -> Self:
        salt = salt_for(texts)
        return cls(
            salt=salt,
            exact=tuple(sorted(digest(salt, text) for text in texts)),
            loose=tuple(sorted(digest(salt, _loosely(text)) for text in texts)),
        )

    def has(self, text: str) -> bool:
        return digest(self.salt, text) in self.exact

    def resembles(self, text: str) -> bool:
        """Whether it is one of them, but for how it was typed."""
        return digest(self.salt, _loosely(text)) in self.loose
