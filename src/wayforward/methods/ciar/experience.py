"""Playing a batch of training episodes, and what each step earned."""

from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, TypeVar

import numpy as np

from wayforward.arrays import Bools, Floats, Ints
from wayforward.causal.mechanisms import LevelMechanism, NumberMechanism
from wayforward.methods.ciar.episodes import Episodes, advance
from wayforward.methods.ciar.policy import Decisions, Policy
from wayforward.search.cache import QueryCache
from wayforward.world.state import State
from wayforward.world.world import Options, World

T = TypeVar("T")

_BROKEN_RULE_REWARD = -5.0
_FAILURE = 1.5
_WIDEST_GAP = 4.0
_LIMITED_WEIGHT = 0.7


@dataclass(frozen=True)
class Experience:
    """One entry for each step at which the policy chose."""

    decisions: Decisions
    episode: Ints
    turn: Ints
    reach: Floats
    """The lowest and highest draw that was open."""
    offset: Floats
    """A number's present value less its conditional mean, in conditional standard deviations."""
    stretch: Floats
    """Conditional standard deviations in one training standard deviation. Zero without parents."""
    level_odds: Floats
    """Each level's conditional probability. Zero without parents."""
    returns: Floats
    """Eq. 12, discounted from this step on."""

    def take(self, at: Ints) -> "Experience":
        return _merged([self], lambda parts: parts[0][at])


def _merged(records: list[T], merge: Any) -> T:
    first: Any = records[0]
    if not is_dataclass(first):
        return merge(records)  # type: ignore[no-any-return]
    return type(records[0])(
        *(_merged([getattr(one, part.name) for one in records], merge) for part in fields(first))
    )


def gather(policy: Policy, world: World, cache: QueryCache, episodes: Episodes) -> Experience:
    """Play the episodes to their end. Each must start with an action open."""
    state, settings = episodes.state, policy.settings
    steps: list[Experience] = []
    rewards: list[Floats] = []

    def watch(at: Ints, options: Options, decisions: Decisions) -> None:
        steps.append(_record(policy, world, state, at, options, decisions, len(rewards)))

    at = np.arange(len(state))
    while len(at):
        episodes.broke_rule[:] = False
        used = state.used.sum(axis=1)
        at = advance(policy, world, cache, episodes, at, len(rewards), watch)
        earned = (episodes.won - settings.distance_weight * state.cost) * (state.used.sum(axis=1) > used)
        rewards.append(np.where(episodes.broke_rule, _BROKEN_RULE_REWARD, earned))
    for turn in reversed(range(len(rewards) - 1)):
        rewards[turn] += settings.discount * rewards[turn + 1]
    experience = _merged(steps, np.concatenate)
    return replace(experience, returns=np.array(rewards)[experience.turn, experience.episode])


def _record(
    policy: Policy, world: World, state: State, at: Ints, options: Options, decisions: Decisions, turn: int
) -> Experience:
    features, each = world.actionable[decisions.choice], (np.arange(len(at)), decisions.choice)
    ends = np.column_stack([world.grid.value(features, end[each]) for end in (options.first, options.last)])
    reach = policy.draw_for(
        np.nan_to_num(ends - world.present(state, at, features)[:, None]) / world.sd[features, None]
    )
    offset, stretch, returns = np.zeros((3, len(at)))
    level_odds = np.zeros((len(at), policy.width if policy.settings.eta else 0))
    for child, mechanism in world.mechanisms.items() if policy.settings.eta else ():
        own = np.flatnonzero(features == child)
        parents, known = world.columns.causes(state, at[own], child)
        if not len(own := own[known]):
            continue
        if isinstance(mechanism, NumberMechanism):
            sd = mechanism.sd(parents)
            offset[own] = (state.values[at[own], child] - mechanism.mean(parents)) / sd
            stretch[own] = world.sd[child] / sd
        elif isinstance(mechanism, LevelMechanism):
            probabilities = mechanism.probabilities(parents)
            level_odds[own, : probabilities.shape[1]] = probabilities
    return Experience(decisions, at, np.full(len(at), turn), reach, offset, stretch, level_odds, returns)


def shortfall(episodes: Episodes) -> Floats:
    """How far from a yes each failed episode ended, in typical margins."""
    gap = np.arcsinh(np.nan_to_num(-episodes.margin, nan=np.inf, posinf=np.inf).clip(min=0))
    # A yes that breaks a rule is no use, so it must not look better than a near miss.
    return np.where(episodes.won, 0.0, np.where(episodes.accepted, 0.5, gap.clip(max=_WIDEST_GAP)))


def group_advantages(episodes: Episodes, limited: Bools) -> Floats:
    """Each episode against the others from the same row, which serve as its baseline.

    Any win beats any failure, and costs count in units of the batch's mean, so there is no λ to tune.
    `limited` has an entry for each group: whether its row was given a personal limit.
    """
    won = episodes.won.reshape(len(limited), -1)
    cost = episodes.state.cost.reshape(won.shape)
    relative = np.where(won, cost / (cost[won].mean() if won.any() else 1.0), 0.0)
    failure = relative.max(axis=1, keepdims=True) + _FAILURE + shortfall(episodes).reshape(won.shape)
    loss = np.where(won, relative, failure)
    advantages = loss.mean(axis=1, keepdims=True) - loss
    # A limit often leaves no plan at all, and then a nearer miss only teaches extravagance.
    advantages[limited & ~won.any(axis=1)] = 0.0
    # Limited rows fail more, so they are scaled apart from the others, which they would drown out.
    for groups, weight in ((~limited, 1.0), (limited, _LIMITED_WEIGHT)):
        if groups.any():
            advantages[groups] = weight * _evened(advantages[groups])
    return np.asarray(advantages.ravel())


def _evened(advantages: Floats) -> Floats:
    """Halfway to giving every row the same say, for rows with a failure have by far the widest spread."""
    advantages = advantages / (advantages.std(axis=1, keepdims=True) + advantages.std() + 1e-9)
    return np.asarray(advantages / (advantages.std() + 1e-9))
