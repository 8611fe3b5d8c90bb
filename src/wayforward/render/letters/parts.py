"""What a letter says, as plain text in lists and dicts. `Advice.letter` lists them for templates."""

import math
from collections.abc import Sequence
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from wayforward.errors import quoted
from wayforward.records.record import Record, Wording
from wayforward.render.actions import is_named
from wayforward.render.letters.language import Language
from wayforward.render.text import is_unsafe, plans_among
from wayforward.rules.spec import MONEY
from wayforward.rules.texts import capitalised, tidied
from wayforward.tables import numbers
from wayforward.tables.inference import NO_DUMMY
from wayforward.tables.noise import as_meant

_ESTIMATED_DIGITS = 3


class Writer:
    """`day` is the letter's date, from which a plan's months are counted."""

    def __init__(self, wording: Wording, language: Language, day: date) -> None:
        self._wording, self._phrasing, self._language, self._day = wording, wording.phrasing, language, day
        self._say = language.say

    def letter(self, record: Record, position: int, first: int = 0) -> dict[str, Any]:
        """With the plan `first` ahead of the others."""
        say, status = self._say, str(record.summary["status"].iloc[position])
        plans = plans_among(record.found.steps_of(position))
        plans = [*plans[first : first + 1], *plans[:first], *plans[first + 1 :]]
        answer = {"accepted": "yes", "invalid_input": "unread"}.get(status, "no")
        is_without = status in ("impossible", "not_found")
        lack = "unsafe" if is_without and is_unsafe(record, position) else status
        limits = ["limit_no_promise", "limit_as_it_is"] if plans else ["limit_may_change"] * is_without
        is_estimated = any(self._is_estimate(step, plan) for plan in plans for step in plan)
        return {
            "locale": str(self._language.locale).replace("_", "-"),
            "status": status,
            "date": self._language.date(self._day),
            "title": say("title"),
            "greeting": say("greeting"),
            "outcome": self._outcome(answer),
            "headings": {part: say(f"heading_{part}") for part in ("reasons", "plans", "limits")},
            "reasons": [self.reason(one) for one in record.shortfalls_of(position)],
            "plans": [self.plan(plan, rank, len(plans)) for rank, plan in enumerate(plans)],
            "introduction": self._introduction(len(plans)) if plans else say(lack) if is_without else "",
            "limits": [say(key) for key in [*limits, *["limit_estimates"] * is_estimated]],
            "contact": say("contact"),
            "closing": say("closing"),
        }

    def _outcome(self, answer: str) -> str:
        if (own := self._phrasing.outcome.get(answer)) is None:
            return self._say(f"outcome_{answer}")
        return self._say("outcome_named", outcome=self._language.own(own, "The rule outcome"))

    def _introduction(self, n_plans: int) -> str:
        ways = self._say("ways", n_plans)
        if (own := self._phrasing.outcome.get("yes")) is None:
            return f"{ways} {self._say('would_be_yes')}"
        return f"{ways} {self._say('would_be_named', outcome=self._language.own(own, 'The rule outcome'))}"

    def reason(self, one: Any) -> dict[str, Any]:
        text = self._wording.reason(one.code, is_policy=pd.isna(one.shortfall))
        words = capitalised(self._language.own(text, f"The text of the reason {quoted(one.code)}"))
        is_named = pd.notna(one.shortfall) or one.code in self._phrasing.reasons
        return {
            "code": one.code,
            "text": words if is_named else self._say("policy", name=words),
            "changeable": bool(one.changeable),
            "note": "" if one.changeable else self._say("unchangeable"),
        }

    def plan(self, steps: Sequence[Any], rank: int, n_plans: int) -> dict[str, Any]:
        items: list[dict[str, Any]] = []
        for step in steps:
            if step.kind == "action":
                action = step
                items.append(
                    {
                        "when": self._when(step),
                        "text": self._request(step),
                        "notes": self._notes(step, steps),
                        "effects": [],
                        "lever": step.action if is_named(step) else step.feature,
                        "month": int(np.nan_to_num(step.month)),
                        "months": int(np.nan_to_num(step.months)),
                    }
                )
            elif not is_named(action) or step.feature not in self._wording.actions[action.action].history:
                items[-1]["effects"].append(self._effect(step, self._is_estimate(step, steps)))
        money, months = np.nansum([(step.money, step.months) for step in steps], axis=0).round(2).tolist()
        return {
            "heading": self._say("option", rank + 1) if n_plans > 1 else "",
            "order": "" if len(items) == 1 else self._say("together" if self._wording.joint else "in_order"),
            "steps": items,
            "totals": self._totals(money, months),
            "money": self._money(money) if money else "",
            "spent": money,
            "months": int(months),
            "chance": None if pd.isna(steps[-1].chance) else float(steps[-1].chance),
        }

    def name(self, key: str) -> str:
        return self._language.own(self._phrasing.names.get(key, tidied(key)), f"The name of {quoted(key)}")

    def _unit(self, key: str) -> str | None:
        unit = self._phrasing.units.get(key)
        return None if unit is None else self._language.own(unit, f"The unit of {quoted(key)}")

    def _level(self, feature: str, level: str) -> str:
        if (own := self._phrasing.levels.get(feature, {}).get(level)) is not None:
            level = self._language.own(own, f"The level {quoted(level)} of {quoted(feature)}")
        elif level.lower() in ("true", "false"):
            level = self._say(level.lower())
        elif level == NO_DUMMY:
            level = self._say("none")
        elif level.startswith(f"{feature}_"):  # A dummy column's name.
            level = level.removeprefix(f"{feature}_").replace("_", " ")
        return self._say("level", level=" ".join(level.split()))

    def _value(self, feature: str, value: float) -> str:
        return self._language.number(
            value, self._unit(feature), grouped=self._wording.increments[feature] >= 10
        )

    def _span(self, step: Any, *, is_estimate: bool = False) -> dict[str, str]:
        """A value to reach keeps every digit. Only where the person stands, and what follows, is rounded."""
        name = self.name(step.feature)
        if pd.isna(step.after):
            old, new = (self._level(step.feature, one) for one in (step.before_level, step.after_level))
            return {"name": name, "before": old, "after": new}
        after = (
            step.after if step.kind == "action" else self._rounded(step, step.after, step.before, is_estimate)
        )
        before = self._rounded(step, step.before, after, False)
        return {
            "name": name,
            "before": self._value(step.feature, before),
            "after": self._value(step.feature, after),
        }

    def _rounded(self, step: Any, value: float, unlike: float, is_estimate: bool) -> float:
        form, value = numbers.read_unit(self._unit(step.feature) or "{}"), as_meant(value)
        scale = -math.floor(math.log10(abs(value) or 1)) - 1
        decimals = scale + _ESTIMATED_DIGITS
        if form.decimals is not None:
            decimals = min(form.decimals + 2 * form.is_share, decimals if is_estimate else 20)
        elif not is_estimate:
            decimals = max(decimals, 2 * (round(value, 2) == value), 0)
        while decimals < 17 and (round(value, decimals) - unlike) * (value - unlike) <= 0:
            decimals += 1
        return round(value, decimals)

    def _is_estimate(self, step: Any, steps: Sequence[Any]) -> bool:
        if step.kind == "action" or step.feature in self._wording.derived:
            return False
        actions = [one.action for one in steps if one.step == step.step and is_named(one)]
        return not any(step.feature in self._wording.actions[name].sets for name in actions)

    def _effect(self, step: Any, is_estimate: bool) -> str:
        key = "effect" if not is_estimate else "effect_likely" if pd.isna(step.after) else "effect_about"
        return self._say(key, **self._span(step, is_estimate=is_estimate))

    def _request(self, step: Any) -> str:
        if is_named(step):
            return self._said(step)
        direction = self._wording.direction(step)
        own = self._phrasing.verbs.get(step.feature, {}).get("down" if direction < 0 else "up")
        if own is not None:
            verb = self._language.own(own, f"The verb for {quoted(step.feature)}")
        else:
            verb = self._say("change" if pd.isna(step.after) else "raise" if direction > 0 else "lower")
        return self._say("step", verb=verb, **self._span(step))

    def _amount_unit(self, action: str) -> str | None:
        saying = self._wording.actions[action]
        own, *others = map(self._unit, saying.like or [action])
        said = self._language.own(saying.says or "", f"The saying of {quoted(action)}")
        beside = numbers.unit_beside(said, "{amount}")
        return next(filter(None, [own, beside, "months" * saying.counts_months, *others]), None)

    def _money_unit(self) -> str | None:
        return self._unit(MONEY) or self._wording.units.get(MONEY)

    def _said(self, step: Any) -> str:
        saying, unit = self._wording.actions[step.action], self._amount_unit(step.action)
        if saying.says is None:
            name = self.name(step.action)
            if not saying.has_amount:
                return self._say("action", name=name)
            return self._say(
                "action_amount", name=name, amount=self._language.number(step.amount, unit, grouped=True)
            )
        figures = {
            "amount": (step.amount, unit),
            "money": (round(step.money, 2), self._money_unit()),
            "months": (step.months, None),
        }
        line = self._language.filled(
            self._language.own(saying.says, f"The saying of {quoted(step.action)}"), figures
        )
        return line if line.endswith((".", "!")) else self._say("action", name=line)

    def _notes(self, step: Any, plan: Sequence[Any]) -> list[str]:
        """A safe range claims no more than was checked."""
        notes, wording = [self._say("required")] if step.because else [], self._wording
        asked = step.amount if is_named(step) else step.after
        if pd.isna(step.safe_until) or step.safe_until == asked:
            return notes + [self._say("no_further")] * bool(step.is_narrowed)
        if is_named(step):
            size, unit = wording.actions[step.action].step, self._amount_unit(step.action)
            end, steps = (self._language.number(one, unit, grouped=True) for one in (step.safe_until, size))
            has_gaps = size != 1
        else:
            size, has_gaps = wording.grids.get(step.feature) or 0.0, step.feature in wording.grids
            end, steps = self._value(step.feature, step.safe_until), self._value(step.feature, size)
        way = "up" if step.safe_until > asked else "down"
        if step.is_sampled or wording.joint or (has_gaps and not size):
            notes.append(self._say(f"tried_{way}", end=end))
        else:
            notes.append(
                self._say(f"safe_{way}_in_steps", end=end, step=steps)
                if has_gaps
                else self._say(f"safe_{way}", end=end)
            )
        asks = (one.args for other in plan for one in other.because or () if one.code == "implied")
        in_step = wording.joint or any(one["when"] == step.feature and one["per_unit"] for one in asks)
        return notes + [self._say("in_step")] * in_step + [self._say("no_further")] * bool(step.is_narrowed)

    def _later(self, months: float) -> str:
        return self._language.date((pd.Timestamp(self._day) + pd.DateOffset(months=int(months))).date())

    def _when(self, step: Any) -> str:
        if not self._wording.has_time:
            return ""
        if not step.month:
            return self._say("from_now" if step.months else "now")
        return self._say("from_later" if step.months else "later", step.month, date=self._later(step.month))

    def _money(self, size: float) -> str:
        return self._language.number(size, self._money_unit(), grouped=True)

    def _totals(self, money: float, months: float) -> list[str]:
        totals = [self._say("money" if money > 0 else "money_in", money=self._money(abs(money)))] * bool(
            money
        )
        return [
            *totals,
            self._say("again_later", months, date=self._later(months)) if months else self._say("again"),
        ]
