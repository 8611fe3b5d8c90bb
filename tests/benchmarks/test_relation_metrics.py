import pandas as pd
import pytest

from benchmarks.relation_metrics import Relation, mahalanobis, off_curve, relations_kept, share_kept

BEFORE = pd.DataFrame({"a": [1, 1, -2, 1, 1], "b": [0, 0, 0, 0, 0]})
AFTER = pd.DataFrame({"a": [2, 0, -3, 1 + 1e-12, 2], "b": [1, -1, 1, 1, 0]})


@pytest.mark.parametrize(
    ("relation", "share"),
    [
        (Relation("a", "b"), 2 / 5),
        (Relation("a", "b", sign=-1), 1 / 5),
        (Relation("a", "b", by_magnitude=True), 3 / 5),
    ],
)
def test_a_pair_is_kept_only_if_both_move_the_right_way(relation, share):
    assert share_kept(BEFORE, AFTER, relation) == pytest.approx(share)


def test_two_relations_take_the_harmonic_mean():
    relations = [Relation("a", "b"), Relation("a", "b", by_magnitude=True)]
    assert relations_kept(BEFORE, AFTER, relations) == pytest.approx(0.48)
    assert relations_kept(BEFORE, BEFORE, relations) == 0


def test_mahalanobis_is_shorter_along_the_correlation():
    # The variance is 4 along (1, 1) and 1 along (1, -1).
    data = pd.DataFrame({"a": [2, -2, 1, -1, 0], "b": [2, -2, -1, 1, 0]})
    after = pd.DataFrame({"a": [1, 1], "b": [1, -1]})
    assert mahalanobis(0 * after, after, data).tolist() == pytest.approx([2**0.5 / 2, 2**0.5])


def test_off_curve():
    assert off_curve(pd.DataFrame({"x": [-2, 1, 0], "y": [4, 3, -0.5]})).tolist() == [0, 2, 0.5]
