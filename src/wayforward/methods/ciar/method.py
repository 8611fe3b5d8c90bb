"""CIAR as a method."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from wayforward.arrays import Ints
from wayforward.methods.ciar.episodes import Episodes, run
from wayforward.methods.ciar.forecast import Forecast
from wayforward.methods.ciar.policy import Policy
from wayforward.methods.ciar.settings import Settings
from wayforward.methods.protocol import Method, Task
from wayforward.search.loop import improve
from wayforward.search.search import Search
from wayforward.world.keys import combine
from wayforward.world.state import Plans
from wayforward.world.world import World

# Later draws stray further from the policy, since the earlier ones have covered what it likes.
_COOLEST = 1.5
_HEAT_PER_DRAW = 0.1
_DRAWS_A_CYCLE = 27
# A policy that was quick to learn, or was asked to be, gets a quick forecast too.
_ANCHORS_AN_UPDATE = 100
_POLICY_SHARE = 0.9


@dataclass(kw_only=True)
class CIAR(Settings, Method):
    """A reinforcement-learned policy that picks a feature, then its value, and acts through the graph.

    The defaults need no tuning.

    Args:
        max_queries: The most rows that training may ask the model to score.
        max_updates: The most batches of episodes. Training stops sooner once it stops improving.
        hidden: Units in each hidden layer, of the policy and of the forecast.
        learning_rate: Adam's peak rate.
        entropy: β, the weight of the entropy bonus at the start. It fades to nothing.
        eta: η, the weight of the intervention cost (eq. 16). Above 0, every number is drawn from the mixture,
            and that cost counts in choosing a checkpoint and in stopping.
        effects: Whether actions reach descendants during training and proposing (eq. 11). Plans are always
            verified with their effects, so without this, "fast" may exceed its budget.
        gumbel_softmax: Give the value head a Gumbel-softmax sample instead of the feature that was drawn.
        components: Gaussians in the mixture for a number.
        as_printed: Use the paper's state, reward and baseline; see `paper`.
        distance_weight: λ in eq. 12. Only with `as_printed`.
        discount: γ. Only with `as_printed`.

    Examples:
        >>> import wayforward as wf
        >>> explainer, X = wf.example()
        >>> explainer.set_params(method=wf.CIAR(max_updates=3, hidden=8)).fit(X).explain(X).found.tolist()
        [False, True, False]
        >>> list(explainer.method_.learning_curve_)
        ['update', 'queries', 'found', 'cost']
        >>> ax = explainer.method_.plot_learning_curve()
    """

    name: ClassVar[str] = "ciar"

    @classmethod
    def paper(
        cls, *, eta: float = 0.1, effects: bool = True, gumbel_softmax: bool = False, **settings: Any
    ) -> Self:
        """The method as printed: a 0/1 reward less the distance, -5 for a broken rule, a learned baseline.

        Nothing is clipped, the policy never sees the model's score, and only the intervention cost keeps
        actions inside their bands. Its plans are bare unless the rules say otherwise.

        Args:
            eta: As for the class.
            effects: As for the class.
            gumbel_softmax: As for the class.
            **settings: Any others. Here `max_updates` is 500 and `entropy` 0.03 by default.

        Examples:
            >>> import wayforward as wf
            >>> wf.CIAR.paper(eta=1.0).max_updates
            500
        """
        printed = {"as_printed": True, "max_updates": 500, "entropy": 0.03, **settings}
        return cls(eta=eta, effects=effects, gumbel_softmax=gumbel_softmax, **printed)

    def _own_world(self, world: World) -> World:
        if self.effects:
            return world
        return World(world.fitted_limits, world.mechanisms, tightened=world.limits, effects=False)

    def fit(self, task: Task) -> None:
        # Only fitting needs PyTorch.
        from wayforward.methods.ciar.forecasting import learn_forecast
        from wayforward.methods.ciar.training import train

        self._policy = Policy(task.world, self)
        first_part = replace(task, progress=lambda done: task.progress(_POLICY_SHARE * done))
        self._curve = train(self._policy, self._own_world(task.world), first_part)
        last = self._curve[-1] if self._curve and not self.as_printed else {"update": 0, "queries": 0}
        self._forecast, self._forecast_queries = learn_forecast(
            task,
            lambda search, rows, draws: self.propose(search, rows, draws * _DRAWS_A_CYCLE),
            hidden=self.hidden,
            most_anchors=_ANCHORS_AN_UPDATE * int(last["update"]),
            most_queries=self.max_queries - int(last["queries"]),
        )
        task.progress(1.0)

    @property
    def learning_curve_(self) -> pd.DataFrame:
        """At each check in training: the update, the queries so far, the share found and their mean cost."""
        return pd.DataFrame(self._curve, columns=["update", "queries", "found", "cost"])

    def plot_learning_curve(self, ax: Any = None) -> Any:
        """Draw `learning_curve_`, and return the Matplotlib axes.

        Args:
            ax: The axes to draw on. By default, new ones.

        Examples:
            >>> import wayforward as wf
            >>> explainer, X = wf.example()
            >>> fitted = explainer.set_params(method=wf.CIAR(max_updates=3, hidden=8)).fit(X).method_
            >>> fitted.plot_learning_curve().figure.savefig("curve.png")
        """
        from wayforward.networks.plots import learning_curve

        return learning_curve(self.learning_curve_, ax)

    def propose(self, search: Search, rows: Ints, draws: Ints) -> Plans:
        world = self._own_world(search.world)
        # With a plan to beat, only a sample's end matters, so its steps are not worth a call each.
        blind = search.solved(rows)
        episodes = Episodes(
            state=world.start(search.row_bounds, rows),
            margin=search.before.margin[rows],
            keys=combine(search.keys[rows], draws),
            heat=np.where(draws == 0, 0.0, _COOLEST + _HEAT_PER_DRAW * (draws % _DRAWS_A_CYCLE)),
            budget=search.best.cost[rows],
            most_queries=search.most_queries,
            confidence=search.goal.confidence,
            blind=blind if blind.any() else None,
        )
        run(self._policy, world, search.cache, episodes)
        return episodes.state.plans

    def refine(self, search: Search, rows: Ints, effort: str) -> None:
        improve(search, rows, self.propose, effort, self._forecast)

    def state(self) -> dict[str, Any]:
        # Training was in float32, so nothing is lost.
        weights = {name: weight.astype(np.float32) for name, weight in self._policy.weights.items()}
        forecast = None if self._forecast is None else self._forecast.state()
        return {"weights": weights, "curve": self._curve, "forecast": forecast}

    def restore(self, state: dict[str, Any], world: World) -> None:
        self._policy = Policy(world, self)
        shapes = self._policy.shapes()
        self._policy.weights = {
            name: state["weights"][name].astype(np.float64).reshape(shapes[name]) for name in shapes
        }
        self._curve = state["curve"]
        forecast = state.get("forecast")
        self._forecast = None if forecast is None else Forecast.from_state(forecast, world)
