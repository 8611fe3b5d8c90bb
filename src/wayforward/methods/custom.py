"""Methods that users write. They see tables, where the built-in ones see encoded arrays and the world."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from wayforward.arrays import Floats, Ints
from wayforward.errors import RuleError, WayforwardError, listing, quoted
from wayforward.methods import protocol
from wayforward.models.decoder import Scores
from wayforward.rules.limits import Limits
from wayforward.search.cache import QueryCache
from wayforward.search.repair import play_within_rules
from wayforward.search.search import Search
from wayforward.tables.table import Table
from wayforward.world.state import Plans
from wayforward.world.world import World


class Batch:
    """The rows that a `Method` is given, and its way to ask the model about them.

    Attributes:
        X: The rows, as a pandas frame in the training table's columns and dtypes, indexed from 0.
            Missing cells are left in.
        scores: The model's answers for `X`, as `score` gives them.
        actionable: The columns that the rules let a plan set.
        seeds: One for each row, made from the explainer's seed and the row's own values. Draw from
            these, and a row's plan does not depend on its neighbours.

    Examples:
        >>> import wayforward as wf
        >>> class Peek(wf.Method):
        ...     def propose(self, rows):
        ...         no_debt = rows.X.assign(debt=0)
        ...         print(rows.actionable, rows.score(no_debt)["accepted"].tolist())
        ...         return no_debt
        >>> explainer, X = wf.example()
        >>> result = explainer.set_params(method=Peek()).fit(X).explain(X)
        ['income', 'debt'] [True, False]
    """

    def __init__(self, search: Search, rows: Ints) -> None:
        self._search, self._rows = search, rows
        schema, before = search.world.schema, search.before.take(rows)
        self._given = search.cache.table.unchanged(rows)
        self.X: pd.DataFrame = self._given.copy()  # A method may sort or change it in place.
        self.scores: pd.DataFrame = _as_frame(before, np.zeros(len(rows)), self.X.index)
        self.actionable: list[Any] = [
            schema.columns[column].name
            for at in np.flatnonzero(search.world.limits.actionable)
            for column in schema.features[at].columns
        ]
        self.seeds: Ints = (search.keys[rows] >> np.uint64(32)).astype(np.int64)

    def score(self, candidates: pd.DataFrame) -> pd.DataFrame:
        """Play changed rows out as proposals would be, and ask the model where they end, in one call.

        Args:
            candidates: Any number for each row, under that row's index in `X`.

        Returns:
            For each candidate: its `score`, whether it is `accepted`, its `cost`, and its `margin`, which is
                negative short of a yes. One that breaks a rule is not asked about, and has no score.
        """
        search = self._search
        at, ends = self._encoded(candidates, "The candidates")
        rows, scores = self._rows[at], Scores.unanswered(len(at))
        plans = search.world.actions_towards(search.row_bounds, rows, ends)
        state = play_within_rules(search.world, search.row_bounds, rows, plans)
        legal = np.flatnonzero(search.world.acceptable(state, np.arange(len(at))))
        scores.put(legal, search.goal.guide(state, legal))
        return _as_frame(scores, state.cost, candidates.index)

    def _encoded(self, changed: object, subject: str) -> tuple[Ints, Floats]:
        """Each one's position in the batch, and its values. They are NaN where no action is asked for."""
        if not isinstance(changed, pd.DataFrame):
            raise WayforwardError(f"{subject} must be a pandas DataFrame, not {type(changed).__name__}.")
        if (at := self._given.index.get_indexer(changed.index)).min(initial=0) < 0:
            stray = quoted(changed.index.tolist()[at.argmin()])
            raise WayforwardError(f"{subject} must keep the index of `X`, which has no row {stray}.")
        if len(unknown := changed.columns.difference(self._given.columns)):
            raise WayforwardError(f"{subject} have columns that `X` lacks: {listing(unknown.tolist())}.")
        others = self._given.drop(columns=changed.columns).iloc[at].reset_index(drop=True)
        whole = pd.concat([others, changed.reset_index(drop=True)], axis=1)
        table = Table(self._search.world.schema, whole)
        if table.problems:
            raise WayforwardError(f"{subject} cannot be read. {next(iter(table.problems.values()))}")
        for row, levels in table.new_levels.items():
            own = self._search.cache.table.new_levels.get(self._rows[at[row]], {})
            if unseen := levels.items() - own.items():
                name, level = min(unseen)
                raise WayforwardError(
                    f"{subject} set {quoted(name)} to {quoted(level)}, which is no known level."
                )
        origin = self._search.row_bounds.origin[self._rows[at]]
        return at, np.where(table.values == origin, np.nan, table.values)


def _as_frame(scores: Scores, cost: Floats, index: pd.Index) -> pd.DataFrame:
    columns = {"score": scores.score, "accepted": scores.accepted, "cost": cost, "margin": scores.margin}
    return pd.DataFrame(columns, index=index)


class Method(ABC):
    """The base of a method of your own. Pass an instance to `Explainer`, which fits a copy of it.

    A method only proposes. Each proposal is moved to the nearest values that the rules allow, played out
    with the graph's effects, and verified, so it need be neither legal nor good. It sets columns, and so
    takes no named actions. It cannot be saved. Make it a dataclass, and its fields are settings for
    `Explainer.set_params`. `check_method` tests it.

    Attributes:
        refined: If true, the search goes on from each proposal, and plans hold as the rules ask. By default
            a proposal stands alone, as a baseline's does, so that it can be compared: a row gets one bare
            plan.

    Examples:
        >>> import wayforward as wf
        >>> class TowardsTheAccepted(wf.Method):
        ...     def fit(self, train):
        ...         self.means_ = train.X.loc[train.scores["accepted"], train.actionable].mean()
        ...
        ...     def propose(self, rows):
        ...         return rows.X.assign(**self.means_)
        >>> explainer, X = wf.example()
        >>> explainer.set_params(method=TowardsTheAccepted()).fit(X).explain(X).found.tolist()
        [False, True, False]
    """

    refined: ClassVar[bool] = False

    def fit(self, train: Batch) -> None:  # noqa: B027
        """Learn whatever `propose` needs. By default, nothing.

        Args:
            train: Up to 40,000 training rows, accepted and refused.
        """

    @abstractmethod
    def propose(self, rows: Batch) -> pd.DataFrame:
        """Where each row should end.

        Args:
            rows: One or more refused rows.

        Returns:
            At most one changed row for each, under its index in `rows.X`. A cell that is left out, missing,
                infinite or unchanged is not acted on, though it may follow its causes.
        """


class Plugged(protocol.Method):
    """A user's method, as the pipeline drives one."""

    def __init__(self, own: Method) -> None:
        self.own = own
        self.name, self.is_baseline = type(own).__name__, not own.refined  # type: ignore[misc]

    def check_can_use(self, limits: Limits, target: Any) -> None:
        if limits.actions:
            raise RuleError(f"The method {quoted(self.name)} sets columns, and cannot use named actions.")

    def fit(self, task: protocol.Task) -> None:
        search = Search(task.world, QueryCache(task.table, task.target_model), task.scores, task.seed)
        self.own.fit(Batch(search, np.arange(len(task.table))))
        task.progress(1.0)

    def propose(self, search: Search, rows: Ints, draws: Ints) -> Plans:
        """It is asked for its best guess alone. The search has other sources of samples."""
        ends = np.full((len(rows), search.world.n_features), np.nan)
        if len(first := np.flatnonzero(draws == 0)):
            batch, subject = Batch(search, rows[first]), f"The proposals of {self.name}"
            at, values = batch._encoded(self.own.propose(batch), subject)
            if len(np.unique(at)) < len(at):
                raise WayforwardError(f"{subject} repeat a row. Return at most one for each.")
            ends[first[at]] = values
        return search.world.actions_towards(search.row_bounds, rows, ends)

    def search(self, search: Search, rows: Ints, effort: str, proof_limit: int) -> None:
        if self.own.refined:
            super().search(search, rows, effort, proof_limit)
        else:
            self.offer_guess(search, rows)

    def state(self) -> dict[str, Any]:
        raise WayforwardError(f"The method {quoted(self.name)} cannot be saved: a saved file holds no code.")

    def restore(self, state: dict[str, Any], world: World) -> None:
        raise WayforwardError(f"The method {quoted(self.name)} cannot be loaded.")


def as_given(method: Any) -> Any:
    """The user's own object, where the method is theirs."""
    return method.own if isinstance(method, Plugged) else method
