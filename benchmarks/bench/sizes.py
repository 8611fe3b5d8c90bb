"""How much of each thing a run does."""

from dataclasses import dataclass, field

from benchmarks.optimum import N_QUERIES


@dataclass(frozen=True)
class Sizes:
    """Counts of rows are taken from the top of a task's queries. None means all, or the tool's default."""

    seeds: int = 3
    rows: int | None = None
    slow_rows: int = 1000
    """For efforts beyond `balanced`."""
    slow_rows_elsewhere: int = 200
    """The same, away from the reference task with no graph."""
    lone_rows: int = 40
    repeats: int = 3
    optimum_rows: int = N_QUERIES
    max_updates: int | None = None
    cfrl_steps: int = 1500
    peer_rows: dict[str, int] = field(
        default_factory=lambda: {
            "dice-random": 100,
            "dice-genetic": 12,
            "nice": 100,
            "treecf-batch": 200,
            "treecf-exact": 50,
            "cfrl": 1000,
        }
    )


QUICK = Sizes(
    seeds=1,
    rows=12,
    slow_rows=4,
    slow_rows_elsewhere=4,
    lone_rows=3,
    repeats=1,
    optimum_rows=12,
    max_updates=3,
    cfrl_steps=30,
    peer_rows=dict.fromkeys(Sizes().peer_rows, 6) | {"dice-genetic": 2},
)
"""Enough to see that everything runs. Its figures mean nothing."""
