import re
from typing import get_args

import pytest

from wayforward.records import messages
from wayforward.records.messages import Code, message
from wayforward.records.record import Wording
from wayforward.render.messages import sentences

WORDING = Wording(
    score_name="the score",
    boundary=600,
    aim=None,
    increments={"pay": 100},
    ordinals={"grade": ["C", "B", "A"]},
    names={"pay": "monthly pay"},
    units={"pay": "${}"},
    has_graph=True,
)
SAID = [
    (
        message("blocked", limits=[["ranges", "pay"], ["max_money", None]], each_was_tried=False),
        "There would be a plan without the range for monthly pay (ranges) and the limit on money "
        "(max_money). Lifting fewer of them may be enough.",
    ),
    (message("stuck", by_rules=True), "The rules leave no action open, so no plan exists."),
    (message("stuck", by_rules=False), "No plan exists."),
    (message("exhausted", score=599.96), "ruled out, and the best found reaches the score 599.96."),
    (message("unscored", cause="gave NaN."), "one may exist: on some changed rows the model gave NaN."),
    (message("failed_check", score=612.3), "reached the score 612, but did not pass the final check."),
    (message("unsafe", confidence=0.95, chance=None, proved=True), "No plan exists that is safe enough"),
    (message("out_of_budget", score=480.0), "search budget; the best attempt reached the score 480."),
    (
        message("unknown_cells", features=["pay", "grade"]),
        "and grade, so no plan can change or rely on them.",
    ),
    (message("new_level", feature="grade", level="Z"), "has 'Z' for grade, so it stays as it is."),
    (message("unpriced", features=["pay", "grade"]), "A plan cannot set monthly pay or grade: with one"),
    (message("unmet", condition="pay > 0"), "which the row does not: pay > 0."),
    (
        message("policy", policy="fair", condition="pay > 0", known=True, met=False),
        'policy "fair" (pay > 0) is not met.',
    ),
    (message("cutoff", low=None, high=0.2), "For a yes, the score must be at most 0.2."),
    (message("unknown_causes", feature="pay", features=["a", "b"]), "With a and b missing or unknown, any"),
    (
        message("unsized", features=["pay"]),
        "cannot change monthly pay: the way that its effect goes is known",
    ),
    (message("unclear", feature="pay", features=["a", "b"]), "no clear effect of a or b on monthly pay"),
    (message("beyond_training", feature="pay", value=1200.0, bound=1500.0), "ends at $1,200, below that"),
    (message("stopped", feature="pay", value=7000 / 3, end=2000.0), "monthly pay could end at about $2,333."),
    (message("stopped", feature="grade", value="A", end="B"), "but grade could end at A."),
    (
        message("implied", when="pay", when_rises=False, feature="grade", rises=True, per_unit=2),
        "if monthly pay falls, grade rises by at least 2 levels",
    ),
    (message("verbatim", text="As {it} came."), "As {it} came."),
]


@pytest.mark.parametrize(("one", "words"), SAID, ids=[one.code for one, _ in SAID])
def test_a_message_reads_as_words(one, words):
    assert words in sentences([one], WORDING)[0]


def test_every_code_is_tested_and_documented():
    listed = re.findall(r"^- `(\w+)\((.*?)\)`", messages.__doc__, re.M)
    documented = {code: re.findall(r"\w+", args) for code, args in listed}
    assert documented == {one.code: list(one.args) for one, _ in SAID}
    assert set(documented) == set(get_args(Code))


def test_a_reason_names_the_score_that_a_margin_asked_for():
    said = sentences([message("out_of_budget", score=649.9)], WORDING.model_copy(update={"aim": 650}))
    assert said[0].startswith("No plan that reaches the score 650 was found") and said[0].endswith("649.9.")


def test_notes_that_round_alike_are_said_once():
    notes = [message("stopped", feature="pay", value=7000 / 3 + more, end=2000.0) for more in (0, 1e-3)]
    assert len(sentences(notes, WORDING)) == 1
