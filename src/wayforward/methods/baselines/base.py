"""What the baselines share."""

from abc import abstractmethod
from typing import Any, ClassVar

from wayforward.arrays import Floats, Ints
from wayforward.errors import WayforwardError, quoted
from wayforward.methods.protocol import Method, check_settings
from wayforward.search.search import Search
from wayforward.world.state import Plans
from wayforward.world.world import World


class Baseline(Method):
    """A dataclass of settings. Its one proposal a row is verified as it stands, whatever the effort."""

    is_baseline: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_settings(self)

    @abstractmethod
    def raw_ends(self, search: Search, rows: Ints) -> Floats:
        """The encoded counterfactuals as the method itself gives them, which may break rules or not work."""

    def propose(self, search: Search, rows: Ints, draws: Ints) -> Plans:
        """The end states as actions. A method that orders its own actions overrides this."""
        return search.world.actions_towards(search.row_bounds, rows, self.raw_ends(search, rows))

    def search(self, search: Search, rows: Ints, effort: str, proof_limit: int) -> None:
        """It keeps its own query budget. Refining would measure our search, not the baseline."""
        self.offer_guess(search, rows)

    def state(self) -> dict[str, Any]:
        raise WayforwardError(f"The baseline {quoted(self.name)} is for comparison, and cannot be saved.")

    def restore(self, state: dict[str, Any], world: World) -> None:
        raise WayforwardError(f"The baseline {quoted(self.name)} cannot be loaded.")
