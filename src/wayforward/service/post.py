"""The letters that one service writes. Its operator gives the template and the catalogue; a caller cannot."""

import datetime
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from wayforward.errors import RuleError
from wayforward.render.letters.language import catalogues
from wayforward.render.letters.letter import Stationery
from wayforward.rules.limits import Limits
from wayforward.service.refusals import RefusalError, blaming


@dataclass(frozen=True)
class Post:
    template: Path | None = None
    catalogue: Path | None = None
    """It is for the language that its name gives, as in it.toml."""

    @property
    def forms(self) -> list[str]:
        if self.template is None:
            return ["text", "html"]
        return ["html" if self.template.suffix.lower() in (".html", ".htm") else "text"]

    def locales(self, limits: Limits) -> list[str]:
        """Those that the rules have all their words in, with English first. A faulty file is raised here."""
        found = []
        for locale in dict.fromkeys(
            ["en", *catalogues(), *([self.catalogue.stem] if self.catalogue else [])]
        ):
            with suppress(RuleError):
                self._stationery(locale, self.forms[0] == "html", None).check(limits)
                found.append(locale.replace("_", "-"))
        return found

    def stationery(self, locale: str, html: bool, date: datetime.date | None, limits: Limits) -> Stationery:
        if ("html" if html else "text") not in self.forms:
            raise RefusalError(422, f"This service's template writes only {self.forms[0]}.", "html")
        with blaming("locale"):
            (stationery := self._stationery(locale, html, date)).check(limits)
        return stationery

    def _stationery(self, locale: str, html: bool, date: datetime.date | None) -> Stationery:
        own = locale.replace("-", "_")
        is_its = self.catalogue is not None and self.catalogue.stem in (own, own.partition("_")[0])
        return Stationery(
            locale, self.template, html=html, date=date, catalogue=self.catalogue if is_its else None
        )
