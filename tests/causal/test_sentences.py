import pytest

from wayforward.causal.findings import Check, Effect, Findings
from wayforward.causal.sentences import by_edge, figures, step, what_was_found

NAMES = {"bp": "systolic pressure"}
UNITS = {"bp": "mmHg", "pay": "${}", "age": "years"}


def effect(cause, child, estimate, margin, **fields):
    ends = {"low": estimate - margin, "high": estimate + margin, "applied": abs(estimate) > margin}
    return Effect(cause=cause, effect=child, estimate=estimate, **ends | fields)


def told(*effects, checks=(), movable=None):
    movable = [one.cause for one in effects] if movable is None else movable
    findings = Findings(effects=effects, checks=checks)
    return [line.strip() for line in what_was_found(findings, movable=movable, names=NAMES, units=UNITS)]


@pytest.mark.parametrize(
    ("found", "sentence"),
    [
        (
            effect("walks", "bp", -0.4213, 0.12),
            "When walks rises by 1, systolic pressure falls by 0.42 mmHg (0.30 to 0.54).",
        ),
        (effect("age", "pay", 381.4, 32), "When age rises by 1, pay rises by $380 ($350 to $410)."),
        (
            effect("pay", "home", 3.1e-5, 1e-5, effect_level="own flat", strength=0.1),
            'When pay rises by $1,000, the chance that home is "own flat" rises by 3.1 points (2.1 to 4.1).',
        ),
        (
            effect("smokes", "bp", -2.25, 0, cause_level=False, base_level=True, source="coefficient"),
            "When smokes is False instead of True, systolic pressure falls by 2.25 mmHg, as stated.",
        ),
        (
            effect("a", "b", 2, 0.5, settled=False),
            "When a rises by 1, b rises by 2.0 (1.5 to 2.5), if the edge runs this way.",
        ),
    ],
)
def test_an_effect_is_one_sentence(found, sentence):
    assert told(found)[1:] == [sentence]


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ((21_345, 19_011, 23_679), ["21,000", "19,000", "24,000"]),
        ((0.18213, 0.1799, 0.1843), ["0.182", "0.180", "0.184"]),
        ((2.00000001, 2.0, 2.00000002), ["2.000", "2.000", "2.000"]),
        ((-0.0001, -0.5, 0.5), ["0.00", "-0.50", "0.50"]),
        ((0, None, None), ["0"]),
    ],
)
def test_digits_follow_the_interval(given, shown):
    assert figures(Effect(cause="a", effect="b"), *given) == shown


def test_an_edge_between_categories_tells_its_largest_effect_that_plans_count_on():
    sizes = {"flat": (0.05, 0.01), "house": (-0.2, 0.05), "boat": (0.4, 0.6)}
    levels = {"cause_level": "chef", "base_level": "clerk"}
    lines = told(*(effect("job", "home", *size, effect_level=to, **levels) for to, size in sizes.items()))
    assert lines[1:] == [
        "When job is chef instead of clerk, the chance that home is house falls by 20 points (15 to 25)."
    ]


def test_one_of_two_levels_tells_all():
    no, yes = (effect("a", "ill", size, 0.01, effect_level=to) for size, to in ((0.1, "no"), (-0.1, "yes")))
    assert by_edge([no, yes]) == {("a", "ill"): [yes]}


def test_the_strongest_come_first_and_the_rest_are_counted():
    many = [effect(f"x{at}", "y", 100 - at, 1, strength=at / 100) for at in range(50)]
    noise = [effect(f"z{at}", "bp", 1, 2) for at in range(50)]
    lines = told(*many, *noise, movable={one.cause for one in many + noise} - {"x49", "z0"})
    assert len(lines) == 11 and lines[1].startswith("When x48 ")
    assert lines[-2] == "And 41 more, in causal_model_.effects and in the report."
    assert "cannot tell from zero: z1 on systolic pressure, z2" in lines[-1] and "and 44 more." in lines[-1]


def test_each_reason_for_no_effect_is_its_own():
    lines = told(
        Effect(cause="a", effect="y", estimate=0.1),
        Effect(cause="b", effect="y", source="too few rows"),
        Effect(cause="c", effect="age", source="immutable"),
    )
    assert [line.split(", ")[1] for line in lines] == [
        "which the data cannot tell from zero: a on y.",
        "which have too few rows to fit: b on y.",
    ]


def test_a_dispute_is_told_with_its_size_and_many_are_counted():
    stated = {"source": "coefficient", "disputed": (6.1, 4.9, 7.3)}
    lines = told(*(effect(f"drug{at}", "bp", -9, 3, **stated) for at in range(30)), movable=[])
    assert len(lines) == 6 and "drug5 on systolic pressure" in lines[-1] and "20 more" in lines[-1]
    assert lines[0] == (
        "The graph states that when drug0 rises by 1, systolic pressure falls by 9 mmHg. In the data it "
        "rises by 6.1 mmHg (4.9 to 7.3), a difference of 15.1 mmHg. The stated figure stands."
    )


def test_a_sign_against_the_data_closes_its_cause():
    (line,) = told(effect("drug", "bp", 0, 0, source="sign", sign=-1, disputed=(6, 5, 7)))
    assert "systolic pressure falls. In the data it rises by 6.0 mmHg" in line
    assert "no plan changes drug until the edge has a coefficient" in line


def test_the_worst_checks_are_named():
    sizes = {"salt": 0.314, "pay": 0.2, "rent": 0.2, "debt": 0.2, "job": 0.01}
    checks = [
        Check(first=first, second="bp", given=("age",), size=size, p=0, rejected=size > 0.1)
        for first, size in sizes.items()
    ]
    verdict, worst, *others = told(checks=checks)
    assert "fails 4 of its 5 checks" in verdict and verdict.endswith("The worst:") and len(others) == 2
    assert (
        "salt and systolic pressure are related (0.31 on a scale of 0 to 1), even allowing for age" in worst
    )
    assert told(checks=checks[-1:]) == []


@pytest.mark.parametrize(
    ("estimate", "sd", "level", "rise"),
    [(0.3, 0.05, "yes", 1), (1e-6, 23_000, "yes", 10_000), (4, 0.03, "yes", 0.01), (4, 0.03, None, 1)],
)
def test_a_step_suits_its_cause(estimate, sd, level, rise):
    assert step(effect("a", "b", estimate, 0, strength=estimate * sd, effect_level=level)) == rise
