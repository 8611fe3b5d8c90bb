"""How often an audit shows a gap that is not there, and one that is: `python -m benchmarks.audits`.

Outcomes are drawn directly, so no model is fitted. The last group is the one that differs.
"""

import argparse
from dataclasses import dataclass

import numpy as np
import pandas as pd

from wayforward.evaluation.audits import Comparison, compare
from wayforward.evaluation.groups import GroupCounts

MANY = (1000, *[60] * 20)
FEW = (1000, 200, 200)


@dataclass(frozen=True)
class Setting:
    """Of all rows 1% are unscored, 60% of the rest are rejected, and 90% of those get a log-normal cost."""

    sizes: tuple[int, ...]
    skew: float = 1.2
    """The standard deviation of the log cost."""
    last_skew: float | None = None
    last_cost: float = 1.0
    last_rejected: float = 0.6
    last_unscored: float = 0.01

    @property
    def true_gaps(self) -> list[str]:
        gaps = {
            "cost": self.last_cost - 1,
            "rejected": self.last_rejected - 0.6,
            "unscored": self.last_unscored - 0.01,
        }
        return [measure for measure, gap in gaps.items() if gap]


SETTINGS = {
    "two groups of 500, mild skew": Setting((500, 500), skew=0.3),
    "20 small groups": Setting(MANY),
    "20 small groups, extreme skew": Setting(MANY, skew=2),
    "same mean cost, more spread": Setting(FEW, skew=0.5, last_skew=1.2),
    "75% rejected": Setting(FEW, last_rejected=0.75),
    "10% unscored": Setting(FEW, last_unscored=0.1),
    "twice the cost": Setting(FEW, last_cost=2),
    "half the cost": Setting(FEW, last_cost=0.5),
    "20 small groups, 90% rejected": Setting(MANY, last_rejected=0.9),
    "20 small groups, three times the cost": Setting(MANY, last_cost=3),
}


def draw_audit(setting: Setting, seed: int) -> Comparison:
    rng = np.random.default_rng([seed, 1])
    group = np.repeat(np.arange(len(setting.sizes)), setting.sizes)
    last, (unscored, rejected, stuck) = group == group[-1], rng.random((3, len(group)))
    conditions = {
        "invalid_input": unscored < np.where(last, setting.last_unscored, 0.01),
        "accepted": rejected > np.where(last, setting.last_rejected, 0.6),
        "impossible": stuck < 0.08,
        "not_found": stuck < 0.1,
    }
    status = np.select(list(conditions.values()), list(conditions), "found")
    skew = np.where(last, setting.last_skew or setting.skew, setting.skew)
    cost = rng.lognormal(-(skew**2) / 2, skew) * np.where(last, setting.last_cost, 1)
    counts, steps = GroupCounts(), pd.DataFrame(columns=["plan", "kind"])
    counts.add(pd.DataFrame({"status": status, "cost": cost}), steps, group.astype(str).tolist(), None)
    return compare(counts, seed)


def rates(setting: Setting, n_audits: int) -> dict[str, float]:
    alarms = found = 0
    for seed in range(n_audits):
        clear = draw_audit(setting, seed).gaps.query("clear")
        true = clear["measure"].isin(setting.true_gaps) & (clear["group"] == str(len(setting.sizes) - 1))
        alarms, found = alarms + (~true).any(), found + true.any()
    return {"false alarm": alarms / n_audits} | ({"gap shown": found / n_audits} if setting.true_gaps else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--audits", type=int, default=100)
    n_audits = parser.parse_args().audits
    for name, setting in SETTINGS.items():
        print(
            name,
            *(f"{what} {rate:.1%}" for what, rate in rates(setting, n_audits).items()),
            sep=" | ",
            flush=True,
        )


if __name__ == "__main__":
    main()
