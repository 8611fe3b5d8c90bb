"""Running the policy in the world: many episodes at once, one model call a step."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wayforward.arrays import Bools, Floats, Ints, Keys, clipped, rows_of
from wayforward.methods.ciar.policy import Decisions, Policy
from wayforward.search.cache import QueryCache
from wayforward.search.repair import repair
from wayforward.search.search import TIE
from wayforward.world.confidence import Confidence
from wayforward.world.goal import Goal
from wayforward.world.keys import combine
from wayforward.world.questions import under_policy
from wayforward.world.state import State
from wayforward.world.world import Options, World

# A blind episode ends once no more than this share of its budget is left.
_SPENT = 0.1


@dataclass
class Episodes:
    state: State
    margin: Floats
    """The model's margin where each episode now stands."""
    keys: Keys
    heat: Floats
    budget: Floats
    """An episode that would cost this much is given up."""
    horizon: float = math.inf
    """So is one that has taken this many actions."""
    most_queries: float = math.inf
    """So is one whose row has only the query for its final check left."""
    confidence: Confidence | None = None
    """A yes wins only if it has this too."""
    blind: Bools | None = None
    """Which episodes ask the model nothing. They take it that spending their budget would close the gap."""

    def __post_init__(self) -> None:
        self.first_margin = self.margin.copy()
        self.accepted: Bools = np.zeros(len(self.state), dtype=bool)
        self.won: Bools = np.zeros(len(self.state), dtype=bool)
        """Accepted, with every rule kept."""
        self.broke_rule: Bools = np.zeros(len(self.state), dtype=bool)
        """Whether the last step was refused. Only the printed method can take such a step."""


Watcher = Callable[[Ints, Options, Decisions], None]


def advance(
    policy: Policy,
    world: World,
    cache: QueryCache,
    episodes: Episodes,
    at: Ints,
    turn: int,
    watch: Watcher | None = None,
) -> Ints:
    """Take one step in each of those episodes, at one query or two, and return the ones that go on."""
    state = episodes.state
    levers, values = world.owed(state, at)
    # What `implies` asks for is settled once the model says yes, or when it is the last chance.
    settling = ~np.isnan(values) & (episodes.accepted[at] | (state.steps_left(at) == 1))
    choosing = at[~settling]
    options = (
        _unrestricted(world, state, choosing)
        if policy.settings.as_printed
        else world.options(state, choosing)
    )
    if episodes.blind is not None:
        left = (episodes.budget - state.cost)[choosing, None] - TIE
        change = world.least_cost(world.actionable, *np.eye(2)[:, :1])
        options.open[world.is_category[world.actionable] & (change >= left)] = False
    can = np.asarray(options.open.any(axis=1))
    choosing, options = choosing[can], options.take(can)
    chosen, wanted = _choose(policy, world, episodes, choosing, options, turn, watch)
    at = np.concatenate([at[settling], choosing])
    levers, values = (
        np.concatenate([levers[settling], chosen]),
        np.concatenate([values[settling], wanted]),
    )
    moves = ~np.isnan(values)
    world.forgo(state, at[~moves], levers[~moves])
    world.step(state, at[moves], levers[moves], values[moves])
    affordable = state.cost[at] < episodes.budget[at] - TIE
    moved = at[moves & affordable]
    if episodes.blind is not None:
        guessed, moved = moved[episodes.blind[moved]], moved[~episodes.blind[moved]]
        share_left = 1 - state.cost[guessed] / episodes.budget[guessed]
        episodes.margin[guessed] = episodes.first_margin[guessed] * share_left
        episodes.won[guessed] = share_left < _SPENT
    origin, ends = state.origin_and_values(moved)
    scores = under_policy(world.limits, cache.score(state.rows[moved], ends), origin, ends)
    episodes.margin[moved], episodes.accepted[moved] = scores.margin, scores.accepted
    if len(hopeful := moved[scores.accepted]):
        _confirm(world, cache, episodes, hopeful[state.stopped[hopeful] | (episodes.confidence is not None)])
        # What a row owes to `require` from the start is left to the search, which needs no queries for it.
        episodes.won[hopeful] = episodes.accepted[hopeful] & world.acceptable(state, hopeful, mended=False)
    has_room = (state.steps_left(at) > 0) & (state.n_steps[at] < episodes.horizon)
    return at[affordable & ~episodes.won[at] & has_room & _can_ask(cache, episodes, at)]


def _can_ask(cache: QueryCache, episodes: Episodes, at: Ints) -> Bools:
    return cache.queries[episodes.state.rows[at]] + 1 < episodes.most_queries


def _confirm(world: World, cache: QueryCache, episodes: Episodes, at: Ints) -> None:
    """A yes that rests on a stopped effect is none, and nor is one that lacks the confidence."""
    if len(at) and len(at := at[_can_ask(cache, episodes, at)]):
        scores = Goal(world, cache, episodes.confidence).guide(episodes.state, at)
        episodes.margin[at], episodes.accepted[at] = scores.margin, scores.accepted


def run(policy: Policy, world: World, cache: QueryCache, episodes: Episodes) -> None:
    at, turn = np.arange(len(episodes.state)), 0
    while len(at):
        at, turn = advance(policy, world, cache, episodes, at, turn), turn + 1


def _unrestricted(world: World, state: State, at: Ints) -> Options:
    """The paper masks only the levers that are used or immutable, and punishes any other broken rule."""
    options = world.options(state, at)
    is_free = world.free(state, at[:, None], world.actionable[None, :])
    return Options(
        is_free,
        options.first,
        options.last,
        {key: np.ones_like(mask) for key, mask in options.levels.items()},
    )


def _choose(
    policy: Policy,
    world: World,
    episodes: Episodes,
    at: Ints,
    options: Options,
    turn: int,
    watch: Watcher | None,
) -> tuple[Ints, Floats]:
    """Each episode's lever and value. The value is NaN where the step changes nothing."""
    if not len(at):
        return at, np.empty(0)
    state = episodes.state
    observed = policy.observer(world, state, at, options, episodes.margin[at], policy.weights["input"].dtype)
    keys, actionable = (
        combine(episodes.keys[at], turn),
        world.resting(rows_of(state.values, at))[:, world.actionable],
    )
    decisions = policy.decide(world, observed, options, actionable, keys, episodes.heat[at])
    if watch is not None:
        watch(at, options, decisions)
    levers = world.actionable[decisions.choice]
    present, levelled = world.present(state, at, levers), world.has_levels[levers]
    wanted = policy.wanted(world, decisions, present)
    indices = np.rint(world.grid.position(levers, wanted))
    if policy.settings.as_printed:
        values = np.where(levelled, decisions.drawn, world.grid.value(levers, indices))
        permitted = world.permits(state, at, levers, values, banded=False)
        episodes.broke_rule[at] = ~permitted & (values != present)
        return levers, np.where(permitted, values, np.nan)
    each = np.arange(len(at)), decisions.choice
    affordable = world.affordable(state, at, levers, episodes.budget[at] - state.cost[at] - 2 * TIE)
    first, last = options.first[each], options.last[each]
    indices = clipped(clipped(indices, *affordable), first, last)
    # A draw too small to count becomes the least real move, its own way if there is room.
    stays = world.grid.value(levers, indices) == present
    upward = np.where(wanted > present, indices < last, indices == first)
    indices += stays * np.where(upward, 1, -1)
    values = np.where(levelled, decisions.drawn, world.grid.value(levers, indices))
    values = world.nearest(state, at, levers, values) if world.limits.codes or world.has_actions else values
    if world.refuses_ends:
        real = np.flatnonzero(~np.isnan(values))
        values[real] = repair(world, state, at[real], levers[real], values[real])[0]
    return levers, values
