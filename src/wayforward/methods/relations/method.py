"""Counterfactuals by learned relations, as a method."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from wayforward.arrays import Floats, Ints
from wayforward.causal.model import CausalModel
from wayforward.errors import DataError, warn
from wayforward.methods.protocol import Method, Task
from wayforward.methods.relations.autoencoders import ExactAutoencoder, PrintedAutoencoder, adjacency
from wayforward.methods.relations.embedding import Embedding
from wayforward.methods.relations.joint import joint_plans
from wayforward.methods.relations.modulation import modulation_inputs, offers
from wayforward.methods.relations.scaling import Path, scale_to_cross
from wayforward.methods.relations.settings import Settings
from wayforward.rules.limits import Limits
from wayforward.search.loop import first_plans
from wayforward.search.repair import play_within_rules
from wayforward.search.search import Search, least
from wayforward.search.shrinking import drop
from wayforward.tables.table import Table
from wayforward.world.keys import combine, normals
from wayforward.world.state import Plans, RowBounds
from wayforward.world.world import World

_FEWEST_ROWS = 10
_FEW_ROWS = 100
_MOST_PARENTS = 12
_SCALING_ROUNDS = 24
_DRAWS = np.arange(1, 33)


@dataclass(kw_only=True)
class LearnedRelations(Settings, Method):
    """Learns how the features move together, and changes them together. It takes no causal graph.

    The defaults need no tuning. Fitting needs 10 rows, and warns below 100.

    Args:
        updates: Gradient steps in stage 2. Stage 1 and the stand-in scale with it.
        hidden: Units in each hidden layer of the modulation network and the discriminator.
        heads: Disturbances that the modulation network offers, with a choice among them. A single one has to
            vary smoothly with the row, so it cannot send neighbours to different regions of yes.
        learning_rate: Adam's peak rate in stage 2.
        margin: β, how far past the boundary the hinge stops pulling. With too little, a row near the boundary
            learns no direction.
        hinge_weight: α1. Unless `as_printed`, only the starting value: it adapts until 90% of rows cross.
        distance_weight: The weight of the distance from the row, in eq. 12.
        disturbance_weight: The weight of ‖δ‖², in eq. 12.
        adversarial_weight: α3.
        accord_weight: The weight on a feature that moves against a related one. Not in the paper.
        as_printed: Use the paper's autoencoder, decoding and losses; see `paper`.

    Examples:
        >>> import wayforward as wf
        >>> X, method = wf.datasets.make_toy(300).X, wf.LearnedRelations(updates=24, hidden=8)
        >>> explainer = wf.Explainer(lambda rows: rows["X3"] > 1, target=True, method=method, verbose=False)
        >>> bool(explainer.fit(X).explain(X.head(10)).found.any())
        True
        >>> explainer.method_.adjacency_.shape
        (5, 5)
    """

    name: ClassVar[str] = "relations"
    joint: ClassVar[bool] = True

    @classmethod
    def paper(cls, **settings: Any) -> Self:
        """The method as printed: DAG-GNN's shared networks, eq. 10's decoding and the paper's weights.

        Args:
            **settings: As for the class. Here there are 3,000 updates at a rate of 0.002, one head and a
                margin of 0.9. The hinge and the discriminator weigh 0.5, the distance 1, and accord nothing.

        Examples:
            >>> import wayforward as wf
            >>> wf.LearnedRelations.paper(updates=6000).as_printed
            True
        """
        weights = {
            "hinge_weight": 0.5,
            "distance_weight": 1.0,
            "adversarial_weight": 0.5,
            "accord_weight": 0.0,
        }
        return cls(
            **{
                "as_printed": True,
                "updates": 3000,
                "heads": 1,
                "learning_rate": 2e-3,
                "margin": 0.9,
                **weights,
                **settings,
            }
        )

    def learn_graph(self, table: Table, limits: Limits, seed: int) -> CausalModel | None:
        """Stage 1. Indirect features follow the rest through the edges that this returns."""
        from wayforward.methods.relations import dag_gnn, structure  # Only fitting needs PyTorch.

        if len(table) < _FEWEST_ROWS:
            raise DataError(
                f"Learning relations takes at least {_FEWEST_ROWS} rows, and the table has {len(table)}."
            )
        if len(table) < _FEW_ROWS:
            warn(f"Relations learned from {len(table)} rows are rough. Plans are still verified.")
        embedding, generator = Embedding(table.schema), np.random.default_rng([seed, 1])
        if not embedding.nodes:
            raise DataError(
                "There are no relations to learn: every column is free text, a date or an identifier."
            )
        vectors, positions = embedding.embed(table.values), [node.feature for node in embedding.nodes]
        tiers = np.where(limits.actionable, 1, np.where(limits.mutable, 2, 0))[positions]
        if self.as_printed:
            learned = dag_gnn.fit_autoencoder(
                vectors,
                embedding.owners,
                generator,
                steps_a_round=min(self.updates // 20 + 1, dag_gnn.STEPS_A_ROUND),
            )
        else:
            learned = structure.fit_relations(embedding, vectors, tiers, steps_a_round=self.updates // 12 + 1)
        self._attach(limits, learned)
        self._noise = structure.noise_level(len(table))
        strengths = np.abs(self.adjacency_.to_numpy())
        derived = np.isin(positions, list(limits.formulas))
        # DAG-GNN knows no tiers, so an edge may point away from the feature that follows.
        if self.as_printed:
            strengths = np.maximum(strengths, strengths.T) * (tiers < 2)[:, None]
        strengths[derived] = 0.0  # A formula may itself read a feature that follows.
        edges, names = [], self._names
        for child in np.flatnonzero((tiers == 2) & ~derived):
            parents = np.argsort(-strengths[:, child], kind="stable")[:_MOST_PARENTS]
            edges += [
                (names[parent], names[child])
                for parent in parents
                if strengths[parent, child] > structure.WEAKEST_RELATION
            ]
        return CausalModel(edges) if edges else None

    def _attach(self, limits: Limits, learned: dict[str, Any]) -> None:
        schema, self._labels = limits.schema, limits.names
        embedding = Embedding(schema)
        self._autoencoder = (PrintedAutoencoder if self.as_printed else ExactAutoencoder)(embedding, learned)
        self._names = [schema.features[node.feature].name for node in embedding.nodes]

    @property
    def adjacency_(self) -> pd.DataFrame:
        """The learned edge from each row's feature to each column's, in standard deviations.

        It shows which features are related. Its directions are no causal claim.
        """
        strengths = adjacency(self._autoencoder.embedding, self._autoencoder.state)
        return pd.DataFrame(strengths, index=self._names, columns=self._names, copy=True)

    def plot_adjacency(self, ax: Any = None) -> Any:
        """Draw `adjacency_` as a heat map, and return the Matplotlib axes.

        Args:
            ax: The axes to draw on. By default, new ones.

        Examples:
            >>> import wayforward as wf
            >>> X, method = wf.datasets.make_toy(300).X, wf.LearnedRelations(updates=24, hidden=8)
            >>> explainer = wf.Explainer(lambda x: x["X3"] > 1, target=True, method=method, verbose=False)
            >>> explainer.fit(X).method_.plot_adjacency().figure.savefig("relations.png")
        """
        from wayforward.networks.plots import heat_map

        named = self.adjacency_.rename(index=self._labels, columns=self._labels)
        return heat_map(named, ax, title="Learned relations", rows="from", columns="to")

    def fit(self, task: Task) -> None:
        from wayforward.methods.relations.training import train

        world, row_bounds = task.world, task.world.row_bounds(task.table.values)

        def land(rows: Ints, disturbance: Floats) -> Floats:
            plans = self._path(world, row_bounds, rows, disturbance)(np.arange(len(rows)), np.ones(len(rows)))
            return world.play(row_bounds, rows, plans).values

        self._layers = (
            train(self, self._autoencoder, task, self._free(world), land) if len(world.actionable) else []
        )

    def _free(self, world: World) -> Floats:
        """How freely each entry of the latent code is disturbed: less for a dear feature.

        Only what can be acted on is disturbed at all, so an indirect feature cannot move by itself.
        """
        limits = world.limits  # Where none has a cost yet, a request may still give one.
        ease = (limits.actionable if limits.actionable.any() else limits.settable) / limits.weights
        free: Floats = (ease / ease.max())[self._autoencoder.embedding.features]
        return free.repeat(self._autoencoder.latent_size // len(free))

    def _disturbance(self, search: Search, rows: Ints, draws: Ints) -> Floats:
        """The heads' δ in order of preference. Later draws stray further from them, and reach further."""
        origin, free = search.row_bounds.origin[rows], self._free(search.world)
        inputs = modulation_inputs(
            self._autoencoder.embedding, self, origin, search.before.margin[rows], np.ones(len(rows), bool)
        )
        disturbances, logits = offers(self._layers, self, inputs, free)
        each = np.arange(len(rows))
        disturbance: Floats = disturbances[
            each, np.argsort(-logits, axis=1, kind="stable")[each, draws % self.heads]
        ]
        if (lap := draws // self.heads).any():
            size = np.sqrt((disturbance**2).sum(axis=1) / free.sum()) + 0.3
            noise = normals(combine(search.keys[rows], draws), len(free)) * free
            disturbance = (
                disturbance * (1 + lap % 3 / 2)[:, None]
                + noise * (size * np.sqrt(draws * (lap > 0)) / 3)[:, None]
            )
        return disturbance

    def _path(self, world: World, row_bounds: RowBounds, rows: Ints, disturbance: Floats) -> Path:
        embedding, origin = self._autoencoder.embedding, row_bounds.origin[rows]
        vectors, (low, high) = embedding.embed(origin), embedding.bounds(world, row_bounds, rows)

        def plans_at(at: Ints, scales: Floats) -> Plans:
            decoded = self._autoencoder.decode(
                vectors[at], disturbance[at] * scales[:, None], low[at], high[at]
            )
            return joint_plans(
                world, row_bounds, rows[at], embedding.moved(origin[at], vectors[at], decoded.vectors)
            )

        return plans_at

    def propose(self, search: Search, rows: Ints, draws: Ints) -> Plans:
        path = self._path(search.world, search.row_bounds, rows, self._disturbance(search, rows, draws))
        return path(np.arange(len(rows)), np.ones(len(rows)))

    def refine(self, search: Search, rows: Ints, effort: str) -> None:
        """The changes belong together, so they are scaled together instead of dropped one by one."""
        rounds = len(search.world.actionable) if effort == "fast" else _SCALING_ROUNDS
        self._scale(search, rows, np.zeros(len(rows), dtype=np.int64), rounds)
        if effort == "fast":
            return
        for head in range(1, self.heads) if effort == "thorough" else ():
            self._scale(search, rows, np.full(len(rows), head), _SCALING_ROUNDS)
        if len(unsolved := rows[~search.solved(rows)]):
            self._try_other_directions(search, unsolved)
            _last_resort(search, unsolved[~search.solved(unsolved)])
        drop(search, rows[search.solved(rows)], self._loners())

    def _loners(self) -> Ints:
        """The features that are related to no other, so that dropping their change breaks no relation."""
        related = np.abs(self.adjacency_.to_numpy()) > self._noise
        alone = ~(related.any(axis=0) | related.any(axis=1))
        return np.compress(alone, [node.feature for node in self._autoencoder.embedding.nodes])

    def _scale(self, search: Search, rows: Ints, draws: Ints, rounds: int) -> None:
        path = self._path(search.world, search.row_bounds, rows, self._disturbance(search, rows, draws))
        scale_to_cross(search, rows, path, rounds)

    def _try_other_directions(self, search: Search, rows: Ints) -> None:
        """Scale the least disturbance that works, or else the one that came nearest."""
        each, draws = rows.repeat(len(_DRAWS)), np.tile(_DRAWS, len(rows))
        state = play_within_rules(search.world, search.row_bounds, each, self.propose(search, each, draws))
        legal = np.flatnonzero(search.world.acceptable(state, np.arange(len(each))))
        scores = search.goal.guide(state, legal)
        sizes = np.linalg.norm(self._disturbance(search, each[legal], draws[legal]), axis=1)
        ranking = np.where(
            scores.accepted, -1 / (1 + sizes), np.nan_to_num(-scores.margin, nan=np.inf).clip(0, 1e6)
        )
        chosen = legal[least(each[legal], ranking, np.arange(len(legal)))]
        self._scale(search, each[chosen], draws[chosen], _SCALING_ROUNDS)

    def state(self) -> dict[str, Any]:
        return {"autoencoder": self._autoencoder.state, "modulation": self._layers, "noise": self._noise}

    def restore(self, state: dict[str, Any], world: World) -> None:
        self._attach(world.limits, state["autoencoder"])
        self._layers, self._noise = state["modulation"], state["noise"]


def _last_resort(search: Search, rows: Ints) -> None:
    """Where no disturbance works, any legal plan is better than none. It is then scaled back as a whole."""
    first_plans(search, rows)
    rows = rows[search.solved(rows) & ~search.exhausted[rows]]
    world, origin = search.world, search.row_bounds.origin[rows]
    change = world.play(search.row_bounds, rows, search.best.plans.take(rows)).values - origin

    def plans_at(at: Ints, scales: Floats) -> Plans:
        shares = np.where(world.is_category, 1.0, scales[:, None])
        return joint_plans(world, search.row_bounds, rows[at], origin[at] + shares * change[at])

    scale_to_cross(search, rows, plans_at, _SCALING_ROUNDS)
