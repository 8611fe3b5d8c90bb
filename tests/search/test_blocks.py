"""Proofs for a black box, where rules that relate columns leave few of all the mixtures."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from tests.support import building

GROUPS, DEPTH = 4, 6
DUMMIES = [[f"g{group}_{rank}" for rank in range(DEPTH)] for group in range(GROUPS)]
NESTED = [f"{names[rank + 1]} <= {names[rank]}" for names in DUMMIES for rank in range(DEPTH - 1)]


def _rows(heights, late, trades):
    cells = {
        name: (heights[:, at] > rank).astype(int)
        for at, names in enumerate(DUMMIES)
        for rank, name in enumerate(names)
    }
    return pd.DataFrame(cells | {"late": late, "trades": trades})


def _table():
    rng = np.random.default_rng(0)
    trades = rng.integers(0, 4, 300)
    return _rows(rng.integers(0, DEPTH + 1, (300, GROUPS)), rng.integers(0, trades + 1), trades).assign(
        age=rng.integers(0, 3, 300)
    )


def _model(rows):
    """Yes at age 2, never at age 0, and at age 1 in one far corner with no slope towards it."""
    heights = np.column_stack([rows[names].sum(axis=1) for names in DUMMIES])
    is_corner = (heights == [5, 1, 6, 2]).all(axis=1) & (rows["late"] == 2) & (rows["trades"] == 2)
    return 1.0 * ((rows["age"] == 2) | ((rows["age"] == 1) & is_corner))


def test_a_row_with_few_legal_states_is_decided_however_large_its_box():
    table = _table()
    explainer = building.fit(
        _model, 1, table, method="search", immutable=["age"], require=[*NESTED, "late <= trades"]
    )
    rows = table.groupby("age").head(1).sort_values("age")[:2]
    result = explainer.explain(rows, effort="thorough")
    assert result.summary["status"].tolist() == ["impossible", "found"]
    assert result.summary["optimal"].iloc[1]


@pytest.mark.parametrize("seed", range(6))
def test_a_proof_by_blocks_finds_what_trying_every_sequence_does(seed):
    rng, table = np.random.default_rng(seed), building.uniform_table("abcd", high=4)
    yeses = set(map(tuple, rng.permutation(list(product(range(5), repeat=4)))[:6].tolist())) | {
        tuple(table.iloc[0])
    }

    def model(rows):
        return np.array([1.0 * (row in yeses) for row in map(tuple, rows.to_numpy().tolist())])

    rules = {
        "require": ["a + b <= 6", "c != d"],
        "max_actions": 2 + seed % 3,
        "increase_only": ["b"] * (seed % 2),
    }
    got, true = (
        building.fit(model, 1, table, method=method, **rules).explain(table[1:9], effort="thorough").summary
        for method in ("search", None)
    )
    assert got["status"].tolist() == true["status"].tolist()
    is_proved = got["optimal"].fillna(False)
    assert got["cost"][is_proved].tolist() == pytest.approx(true["cost"][is_proved].tolist())
