"""Matching names and levels that differ only in how they were typed."""

import re
import unicodedata
from collections.abc import Callable, Iterable

_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))
_PUNCTUATION = str.maketrans("‘’“”–—−", "''\"\"---")


def trimmed(text: str) -> str:
    return text.translate(_INVISIBLE).strip()


def folded(text: str) -> str:
    """Without letter case, extra spaces, or the punctuation that word processors put in."""
    plain = unicodedata.normalize("NFKC", text).translate(_INVISIBLE).translate(_PUNCTUATION)
    return " ".join(plain.casefold().split())


def folded_name(text: str) -> str:
    """In a column's name, "Loan Amount" and "loan_amount" are the same too."""
    return re.sub(r"(?<=\w)[ _-]+(?=\w)", "", folded(text))


class Spellings:
    """Finds the known spelling of a text. The closest match wins, and a tie is no match."""

    def __init__(self, known: Iterable[str], *, names: bool = False) -> None:
        self._folds: list[Callable[[str], str]] = [str, trimmed, folded]
        if names:
            self._folds.append(folded_name)
        self._known: list[dict[str, list[str]]] = [{} for _ in self._folds]
        for text in dict.fromkeys(known):
            for fold, table in zip(self._folds, self._known, strict=True):
                table.setdefault(fold(text), []).append(text)

    def candidates(self, text: str) -> list[str]:
        for fold, table in zip(self._folds, self._known, strict=True):
            if table and (found := table.get(fold(text))):
                return found
        return []

    def find(self, text: str) -> str | None:
        found = self.candidates(text)
        return found[0] if len(found) == 1 else None

    def respelled(self, text: str) -> str:
        found = self.find(text)
        return text if found is None else found
