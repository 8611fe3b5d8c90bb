"""The statuses of any number of rows, counted a chunk at a time."""

from collections import Counter

import pandas as pd

_MEANINGS = {
    "accepted": "already accepted",
    "found": "with a verified plan",
    "impossible": "with no possible plan",
    "not_found": "with no plan found",
    "invalid_input": "that could not be read or scored",
}


class Tally:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._actions, self._cost = 0, 0.0

    def add(self, summary: pd.DataFrame) -> None:
        """Count more rows of `Result.summary`."""
        self.counts.update(summary["status"].value_counts().to_dict())
        found = summary[summary["status"] == "found"]
        self._actions += int(found["n_actions"].sum())
        self._cost = sum(found["cost"].tolist(), self._cost)

    def overview(self, caveat: str) -> str:
        counts, rows = self.counts, self.counts.total()
        parts = [f"{counts[status]:,} {meaning}" for status, meaning in _MEANINGS.items() if counts[status]]
        lines = [f"{rows:,} {'row' if rows == 1 else 'rows'}{': ' * bool(parts)}{', '.join(parts)}."]
        if found := counts["found"]:
            actions, cost = self._actions / found, self._cost / found
            lines.append(f"A plan has {actions:.1f} actions and costs {cost:.2f} on average.")
        if caveat and (found or counts["impossible"] or counts["not_found"]):
            lines.append(caveat)
        return "\n".join(lines)
