"""A letter's parts through a template, which runs in Jinja's sandbox and is given nothing but text."""

import datetime
import os
from collections.abc import Mapping
from functools import lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, Template, TemplateSyntaxError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from wayforward.errors import WayforwardError, quoted
from wayforward.records.record import Record
from wayforward.render.letters.language import Language
from wayforward.render.letters.parts import Writer
from wayforward.render.text import is_unsafe
from wayforward.rules.limits import Limits

Source = str | os.PathLike[str] | None


class Stationery:
    """What many letters share, checked once."""

    def __init__(
        self,
        locale: object = "en",
        template: Source = None,
        *,
        html: bool = False,
        date: datetime.date | None = None,
        catalogue: Source = None,
    ) -> None:
        if date is not None and not isinstance(date, datetime.date):
            raise WayforwardError(f"date is a datetime.date, not {quoted(date)}.")
        self.html, self._language = html, Language(locale, catalogue)
        self._template, self._date = _compiled(_text_of(template, html), bool(html)), date

    def check(self, limits: Limits) -> None:
        """That all of the user's own words are given in this language, before any row is explained."""
        phrasing, own = limits.phrasing, self._language.own
        for key in ("names", "units", "outcome"):
            for name, text in getattr(phrasing, key).items():
                own(text, f"The rule {key} for {quoted(name)}")
        for key in ("verbs", "levels"):
            for name, texts in getattr(phrasing, key).items():
                for text in texts.values():
                    own(text, f"The rule {key} for {quoted(name)}")
        for code, reason in phrasing.reasons.items():
            own(reason.text, f"The text of the reason {quoted(code)}")
        for action in limits.actions:
            own(action.stated.say or "", f"The saying of {quoted(action.name)}")

    def parts(self, record: Record, position: int, plan: int = 0) -> dict[str, Any]:
        """With no date given, a letter shows one only if its plan counts months from it."""
        steps = record.found.steps_of(position)
        n_plans = steps[-1].plan + 1 if steps else 0
        if isinstance(plan, bool) or plan not in range(max(n_plans, 1)):
            raise WayforwardError(f"There is no plan {quoted(plan)}: this row has {n_plans}, counted from 0.")
        parts = self._writer(record).letter(record, position, plan)
        return parts if self._date or any(step.months > 0 for step in steps) else parts | {"date": ""}

    def attempt(self, record: Record, position: int) -> dict[str, Any] | None:
        """The closest attempt, in the parts of a plan. It is for the officer, and no letter has it."""
        if not (steps := record.closest.steps_of(position)):
            return None
        parts = self._writer(record).plan(steps, 0, 1)
        return parts | {"score": float(steps[-1].score), "is_unsafe": is_unsafe(record, position)}

    def _writer(self, record: Record) -> Writer:
        return Writer(record.wording, self._language, self._date or datetime.date.today())

    def written(self, parts: Mapping[str, Any]) -> str:
        try:
            return self._template.render(parts)
        except Exception as error:  # It is the user's program.
            raise WayforwardError(f"The letter's template failed: {error}") from error


def _text_of(template: Source, html: bool) -> str:
    """Text with no brace in it would be the same letter for everyone, so it is a file's name."""
    if template is None:
        return (
            files("wayforward.render")
            .joinpath("templates", f"letter.{'html' if html else 'txt'}")
            .read_text("utf-8")
        )
    if isinstance(template, str) and "{" in template:
        return template
    try:
        return Path(template).read_text("utf-8-sig")
    except (OSError, ValueError, TypeError) as error:
        raise WayforwardError(
            f"A template is Jinja text, or a file of it in UTF-8. {quoted(template)} is neither: {error}"
        ) from None


@lru_cache(maxsize=16)
def _compiled(text: str, html: bool) -> Template:
    environment = ImmutableSandboxedEnvironment(
        autoescape=html,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    try:
        return environment.from_string(text)
    except TemplateSyntaxError as error:
        raise WayforwardError(
            f"The letter's template has a mistake on line {error.lineno}: {error.message}"
        ) from None
