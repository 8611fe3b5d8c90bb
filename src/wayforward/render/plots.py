"""One row's score, step by step."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from wayforward.errors import WayforwardError, quoted
from wayforward.networks.plots import BLUE, GREY, INK, ORANGE, axes_for
from wayforward.records.messages import Message
from wayforward.records.record import Record, Wording
from wayforward.render import messages, text

_LINE_LENGTH = 56
_INCHES_A_LINE = 0.2
_STYLES: dict[str, dict[str, str]] = {
    "start": {"color": INK},
    "action": {"color": BLUE, "fontweight": "bold"},
    "effect": {"color": ORANGE, "fontstyle": "italic"},
}


@dataclass(frozen=True)
class _Stage:
    """The start, or one step: its sentences with the kind of each, and the score after it."""

    sentences: list[tuple[str, str]]
    score: float


def plot_row(record: Record, position: int, plan: int, ax: Any) -> Any:
    row, wording = record.summary.iloc[position], record.wording
    if row["status"] == "invalid_input":
        raise WayforwardError(f"There is no score to plot. {messages.reason(record, position)}")
    plans = text.plans_among(record.found.steps_of(position)) or [record.closest.steps_of(position)]
    if plan not in range(len(plans)):
        raise WayforwardError(f"This row has no plan {quoted(plan)}: choose from 0 to {len(plans) - 1}.")
    steps = plans[int(plan)]
    stages = [_Stage([("start", "Now")], row["score_before"]), *_stages(steps, wording)]
    middles, ticks, height = _stacked(stages)
    ax = axes_for(ax, 8.4, 1.1 + _INCHES_A_LINE * height, hint=" To choose a plan, use plot(plan=...).")
    _draw_scores(ax, stages, middles, wording)
    _draw_cutoffs(ax, wording, [*record.notes.get(position, ()), *record.reasons.get(position, ())])
    _write_sentences(ax, stages, ticks)
    ax.set_ylim(height, -1.2)
    ax.set_xlabel(wording.score_name, parse_math=False)
    ax.set_title(_title(row["status"], steps, text.is_unsafe(record, position)), fontsize=11, color=INK)
    return ax


def _title(status: str, steps: Sequence[Any], is_unsafe: bool) -> str:
    if is_unsafe:
        return "The safest attempt, which is not safe enough"
    if status in ("found", "accepted"):
        return "The way to a yes" if steps else "Already a yes"
    return "The closest attempt, which is not enough" if steps else "No plan"


def _stages(steps: Sequence[Any], wording: Wording) -> list[_Stage]:
    """Steps with no score of their own share a stage with the next."""
    stages, sentences = [], []
    for number, group in groupby(steps, key=lambda step: step.step):
        changes = list(group)
        for item in text.plan_items(changes, wording, first=number + 1):
            sentences.append(("action", item.number + item.sentence))
            sentences += [("effect", effect) for effect in item.effects]
        if not np.isnan(score := changes[-1].score):
            wrapped = [(kind, textwrap.fill(words, _LINE_LENGTH, max_lines=4)) for kind, words in sentences]
            stages.append(_Stage(wrapped, score))
            sentences = []
    return stages


def _stacked(stages: Sequence[_Stage]) -> tuple[list[float], list[float], float]:
    """In lines of text from the top: the middle of each stage, that of each sentence, and the end."""
    middles, ticks, line = [], [], 0.0
    for stage in stages:
        top = line
        for _, sentence in stage.sentences:
            height = 0.2 + 0.8 * (sentence.count("\n") + 1)
            ticks.append(line + height / 2)
            line += height
        middles.append((top + line) / 2)
        line += 1
    return middles, ticks, line


def _draw_scores(ax: Any, stages: Sequence[_Stage], middles: Sequence[float], wording: Wording) -> None:
    score, above = stages[0].score, middles[0]
    ax.plot([score], [above], "o", color=INK)
    for stage, middle in zip(stages, middles, strict=True):
        ax.plot([score, score], [above, middle], color=GREY, linewidth=0.8)
        ax.barh(middle, stage.score - score, left=score, height=0.9, color=BLUE)
        side = -1 if stage.score < score else 1
        ax.annotate(
            messages.reached(stage.score, wording),
            (stage.score, middle),
            xytext=(7 * side, 0),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            va="center",
            fontsize=9,
            bbox={"facecolor": "white", "edgecolor": "none", "pad": 1},
        )
        score, above = stage.score, middle
    ax.use_sticky_edges = False
    ax.margins(x=0.18)


def _draw_cutoffs(ax: Any, wording: Wording, said: Sequence[Message]) -> None:
    cutoffs = next((list(one.args.values()) for one in said if one.code == "cutoff"), [wording.boundary])
    lines = [
        (name, at)
        for name, own in (("cutoff", cutoffs), ("aim", [wording.aim]))
        for at in own
        if at is not None
    ]
    for name, at in lines:
        ax.axvline(at, color=INK, linestyle="--" if name == "cutoff" else ":", linewidth=1, zorder=0)
        side = "left" if at > min(line for _, line in lines) else "right"
        ax.text(at, -0.6, f" {name} {at:,.12g} ", ha=side, va="center", fontsize=9, color=INK)


def _write_sentences(ax: Any, stages: Sequence[_Stage], ticks: Sequence[float]) -> None:
    sentences = [pair for stage in stages for pair in stage.sentences]
    ax.set_yticks(ticks, [sentence for _, sentence in sentences], fontsize=9, parse_math=False)
    for label, (kind, _) in zip(ax.get_yticklabels(), sentences, strict=True):
        label.set(**_STYLES[kind])
    ax.tick_params(axis="y", length=0)
    ax.spines[["top", "right", "left"]].set_visible(False)
