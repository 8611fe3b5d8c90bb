"""One locale: its catalogue of sentences, and its numbers, units and dates."""

import os
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from babel import Locale, UnknownLocaleError, dates, units
from babel import numbers as babel_numbers

from wayforward.errors import RuleError, WayforwardError, joined, listing, quoted
from wayforward.rules.texts import Text, capitalised
from wayforward.tables.numbers import Unit, places, read_unit

_FIELD = re.compile(r"\{(\w+)\}")
_DIGITS = re.compile(r"[#0][#0,.]*")
_DURATIONS = ("hour", "day", "week", "month", "year")
_CURRENCIES = (
    "USD",
    "EUR",
    "GBP",
    "JPY",
    "CHF",
    "CAD",
    "AUD",
    "MXN",
    "BRL",
    "INR",
    "CNY",
    "TWD",
    "SEK",
    "PLN",
)
"""Not every code, since some are other units too."""
_FORMS = {"zero", "one", "two", "few", "many", "other"}


@cache
def catalogues() -> dict[str, dict[str, Any]]:
    """Those that ship with the package, by language."""
    folder = files("wayforward.render.letters").joinpath("catalogues")
    own = sorted((one for one in folder.iterdir() if one.name.endswith(".toml")), key=lambda one: one.name)
    return {one.name.removesuffix(".toml"): tomllib.loads(one.read_text("utf-8")) for one in own}


def _own_catalogue(path: Path) -> dict[str, Any]:
    """It must have every sentence, since a gap would be filled in another language."""
    try:
        own = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise WayforwardError(f"Cannot read the catalogue {path} as TOML in UTF-8: {error}") from None
    if absent := [key for key in catalogues()["en"] if key not in own]:
        raise WayforwardError(f"The catalogue {path} lacks {listing(absent)}.")
    for key, model in catalogues()["en"].items():
        forms = own[key] if isinstance(own[key], dict) and isinstance(model, dict) else {"other": own[key]}
        if (
            "other" not in forms
            or forms.keys() - _FORMS
            or not all(isinstance(one, str) for one in forms.values())
        ):
            raise WayforwardError(f"In the catalogue {path}, {key} is not written as it is in English.")
        known = {field.lower() for field in _FIELD.findall(str(model))}
        for form, line in forms.items():
            used = {field.lower() for field in _FIELD.findall(line)}
            if used - known or (form == "other" and known - used):
                fields = joined(f"{{{field}}}" for field in sorted(known)) or "nothing in braces"
                raise WayforwardError(
                    f"In the catalogue {path}, {key} must have {fields}, and no other field."
                )
    return own


class Language:
    def __init__(self, locale: object, catalogue: str | os.PathLike[str] | None = None) -> None:
        known = f"There are letters in {listing(catalogues())}"
        try:
            self.locale = Locale.parse(locale.replace("-", "_") if isinstance(locale, str) else locale)  # type: ignore[arg-type]
        except (UnknownLocaleError, ValueError, TypeError):
            raise WayforwardError(
                f"There is no locale {quoted(locale)}. {known}, or with a region, as in 'de_CH'."
            ) from None
        self._keys = [str(self.locale), self.locale.language]
        own = next((catalogues()[key] for key in self._keys if key in catalogues()), None)
        if catalogue is None and own is None:
            raise WayforwardError(
                f"There is no catalogue for {quoted(locale)}. {known}. For others, give a catalogue."
            )
        self._catalogue = own or {} if catalogue is None else _own_catalogue(Path(catalogue))

    def say(self, key: str, count: float | None = None, /, **fields: str) -> str:
        """A field that begins with a capital gets one."""
        line = self._catalogue[key]
        if isinstance(line, dict):
            line = line.get(self.locale.plural_form(count or 0), line["other"])
        if count is not None:
            fields["count"] = self.number(count)
        return _FIELD.sub(
            lambda field: fields[field[1]] if field[1].islower() else capitalised(fields[field[1].lower()]),
            line,
        )

    def own(self, text: Text, subject: str) -> str:
        """The user's words in this language. Those with no language stand in any."""
        if isinstance(text, str):
            return text
        keys = [*self._keys, *(key for key in text if key.partition("_")[0] == self.locale.language)]
        if (key := next((key for key in keys if key in text), None)) is None:
            raise RuleError(
                f"{subject} is given in {listing(text)}, and not in {quoted(self.locale.language)}."
            )
        return text[key]

    def date(self, day: date) -> str:
        return dates.format_date(day, "long", self.locale)

    def number(self, value: float, unit: str | None = None, *, grouped: bool = False) -> str:
        """With every digit that it has."""
        size, form = Decimal(repr(float(value) + 0.0)), read_unit(unit) if unit else Unit("", "")
        size = size.scaleb(2 * form.is_share)
        before, sign, after = self._sign_in(form)
        decimals = max(form.decimals or 0, places(size), 2 * bool(places(size) and sign not in ("", "%")))
        is_grouped = grouped or form.is_grouped or bool(sign) or abs(size) >= 10_000
        pattern = self.locale.decimal_formats[None].pattern.partition(".")[0] if is_grouped else "0"
        digits = babel_numbers.format_decimal(
            abs(size), f"{pattern}.{'0' * decimals}".rstrip("."), self.locale
        )
        minus = babel_numbers.get_minus_sign_symbol(self.locale) * (size < 0)
        if (duration := self._duration(form)) is not None:
            return minus + _DIGITS.sub(digits, self._lasting(duration, round(abs(size), decimals)), 1)
        if sign:
            frames = (
                self.locale.percent_formats[None] if sign == "%" else self.locale.currency_formats["standard"]
            )
            frame = _DIGITS.sub(digits, frames.pattern.partition(";")[0], 1)
            digits = re.sub("¤(?=\\d)", sign + "\xa0" * sign[-1].isalpha(), frame).replace("¤", sign)
        return f"{before}{minus}{digits}{after}"

    def _sign_in(self, form: Unit) -> tuple[str, str, str]:
        """A currency's or the percent sign, which the locale places, between the unit's other words."""
        before, after = form.before, form.after
        if (match := re.search(r"[A-Z]{0,2}(\W) ?$", before)) and unicodedata.category(match[1]) == "Sc":
            return before[: match.start()], match[0].strip(), after
        if (match := re.match(r"\s?([A-Z]{0,2}(\S))", after)) and (
            match[1] == "%" or unicodedata.category(match[2]) == "Sc"
        ):
            return before, match[1], after[match.end() :]
        if (match := re.match(r" ([A-Z]{3})(?![\w/])", after)) and match[1] in _CURRENCIES:
            return before, babel_numbers.get_currency_symbol(match[1], self.locale), after[match.end() :]
        return before, "", after

    def _duration(self, form: Unit) -> str | None:
        word = form.after.strip().removesuffix("s")
        return word if word in _DURATIONS and not form.before else None

    def _lasting(self, duration: str, size: Decimal) -> str:
        """With a digit 0 in the number's place."""
        text = units.format_unit(size, f"duration-{duration}", "long", "0", locale=self.locale)
        return re.sub(r"\d+", "0", text, count=1)

    def filled(self, line: str, figures: Mapping[str, tuple[float, str | None]]) -> str:
        """An action's saying. A figure gets its unit, unless the saying writes one beside it."""

        def figure(match: re.Match[str]) -> str:
            (value, unit), sign, word = (
                figures[match["field"]],
                match["before"] or match["after"],
                match["word"] or "",
            )
            form = read_unit(unit) if unit else Unit("", "")
            if sign:
                beside = (
                    "{:%}"
                    if form.is_share and "%" in sign
                    else f"{match['before'] or ''}{{}}{match['after'] or ''}"
                )
                return self.number(value, beside) + word
            for duration in _DURATIONS:
                one, many = (
                    self._lasting(duration, Decimal(count)).replace("0", "").strip() for count in (1, 3)
                )
                if word.strip() in (one, many, f"{many}n"):  # German's dative.
                    noun = many if word.strip() == one else word.strip()
                    return (
                        self.number(value)
                        + word[0]
                        + (one if self.locale.plural_form(value) == "one" else noun)
                    )
            is_said = word and word.strip() == form.after.strip()
            return self.number(value, None if is_said else unit, grouped=True) + word

        return _SAID.sub(figure, line)


_SIGNS = re.escape("".join(chr(at) for at in range(0x2100) if unicodedata.category(chr(at)) == "Sc"))
_SAID = re.compile(
    rf"(?P<before>[A-Z]{{0,2}}[{_SIGNS}])?\{{(?P<field>amount|money|months)\}}"
    rf"(?P<after>\s?[%{_SIGNS}](?!\{{))?(?P<word>\s[^\W\d]+)?"
)
