"""How much the service takes on."""

from dataclasses import dataclass

# Rough times a row, as multiples of `fast`.
_EFFORTS = {"fast": 1, "balanced": 4, "thorough": 100}
_SEARCHES_A_FURTHER_PLAN = 3
_PROOF_STEPS_A_UNIT = 100
_REASONS = 2
WORK_OF_A_PORTFOLIO = 10
_FULL_REQUESTS_WAITING = 10


@dataclass(frozen=True, kw_only=True)
class Capacity:
    max_body_bytes: int = 1_000_000
    max_rows: int = 1_000
    max_work: int = 10_000
    max_queue: int = 256
    max_file_bytes: int = 20_000_000
    max_file_rows: int = 20_000

    @property
    def max_waiting_work(self) -> int:
        """Without this, a queue of heavy requests could mean a wait of many minutes."""
        return _FULL_REQUESTS_WAITING * self.max_work


def work_a_row(effort: str, n_plans: int, proof_limit: int, reasons: int = 0) -> int:
    """Known before any work is done, so that a refusal is quick and no plan is ever cut short."""
    searches = 1 + _SEARCHES_A_FURTHER_PLAN * (n_plans - 1)
    proof = proof_limit // _PROOF_STEPS_A_UNIT if effort == "thorough" else 0
    return _EFFORTS[effort] * searches + proof + _REASONS * bool(reasons)
