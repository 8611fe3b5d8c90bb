"""Playing a batch of training episodes, and what each step earned."""

from dataclasses import dataclass, fields

import numpy as np

from wayforward.arrays import Bools, Floats, Ints
from wayforward.causal.mechanisms import LevelMechanism, NumberMechanism
from wayforward.methods.ciar.episodes import Episodes, advance
from wayforward.methods.ciar.policy import Decisions, Policy
from wayforward.plans.oracle import Oracle
from wayforward.plans.state import State
from wayforward.plans.world import World

_BROKEN_RULE_REWARD = -5.0
_WIDEST_GAP = 4.0


@dataclass(frozen=True)
class Conditionals:
    """For each step, how its feature is spread given its parents. Steps on other features have zeros."""

    offset: Floats
    """A number's present value less its conditional mean, in conditional standard deviations."""
    stretch: Floats
    """Conditional standard deviations in one training standard deviation."""
    probabilities: Floats


@dataclass(frozen=True)
class Experience:
    decisions: Decisions
    conditionals: Conditionals
    episode: Ints
    """Which episode each step belongs to."""
    returns: Floats
    """Eq. 12, discounted from each step on."""


def gather(policy: Policy, world: World, oracle: Oracle, episodes: Episodes) -> Experience | None:
    """Play the episodes to their end. None if the policy never had a choice."""
    state, settings = episodes.state, policy.settings
    steps: list[tuple[Decisions, Conditionals, Ints, int]] = []
    rewards: list[Floats] = []

    def watch(at: Ints, decisions: Decisions) -> None:
        steps.append((decisions, _conditionals(policy, world, state, at, decisions), at, len(rewards)))

    at = np.arange(len(state))
    while len(at):
        episodes.broke_rule[:] = False
        before = state.used[at].sum(axis=1)
        going_on = advance(policy, world, oracle, episodes, at, len(rewards), watch)
        stepped = at[state.used[at].sum(axis=1) > before]
        reward = np.zeros(len(state))
        reward[stepped] = episodes.won[stepped] - settings.distance_weight * state.cost[stepped]
        rewards.append(np.where(episodes.broke_rule, _BROKEN_RULE_REWARD, reward))
        at = going_on
    if not steps:
        return None
    for turn in reversed(range(len(rewards) - 1)):
        rewards[turn] += settings.discount * rewards[turn + 1]
    return Experience(
        Decisions(
            *(np.concatenate([getattr(step[0], part.name) for step in steps]) for part in fields(Decisions))
        ),
        Conditionals(
            *(
                np.concatenate([getattr(step[1], part.name) for step in steps])
                for part in fields(Conditionals)
            )
        ),
        np.concatenate([at for _, _, at, _ in steps]),
        np.concatenate([rewards[turn][at] for _, _, at, turn in steps]),
    )


def _conditionals(policy: Policy, world: World, state: State, at: Ints, decisions: Decisions) -> Conditionals:
    found = Conditionals(np.zeros(len(at)), np.zeros(len(at)), np.zeros((len(at), policy.width)))
    features = world.actionable[decisions.choice]
    for child, mechanism in world.mechanisms.items() if policy.settings.eta else ():
        own = np.flatnonzero(features == child)
        parents, known = world.causes(state, at[own], child)
        if not len(own := own[known]):
            continue
        if isinstance(mechanism, NumberMechanism):
            sd = mechanism.sd(parents)
            found.offset[own] = (state.values[at[own], child] - mechanism.mean(parents)) / sd
            found.stretch[own] = world.sd[child] / sd
        elif isinstance(mechanism, LevelMechanism):
            probabilities = mechanism.probabilities(parents)
            found.probabilities[own, : probabilities.shape[1]] = probabilities
    return found


def shortfall(episodes: Episodes) -> Floats:
    """How far from a yes each failed episode ended, in typical margins."""
    gap = np.arcsinh(np.nan_to_num(-episodes.margin, nan=np.inf, posinf=np.inf).clip(min=0))
    # A yes that breaks a rule is no use, so it must not look better than a near miss.
    return np.where(episodes.won, 0.0, np.where(episodes.accepted, 0.5, gap.clip(max=_WIDEST_GAP)))


def group_advantages(episodes: Episodes, group_size: int) -> Floats:
    """Each episode against the others from the same row, which serve as its baseline.

    Any win beats any failure, and costs count only against each other, so there is no λ to tune.
    """
    won: Bools = episodes.won.reshape(-1, group_size)
    cost = episodes.state.cost.reshape(won.shape)
    typical = np.where(won, cost, 0).sum(axis=1, keepdims=True) / np.maximum(
        won.sum(axis=1, keepdims=True), 1
    )
    relative = np.where(won, cost / np.maximum(typical, 1e-12), 0)
    dearest = relative.max(axis=1, keepdims=True)
    loss = np.where(won, relative, dearest + 0.3 + shortfall(episodes).reshape(won.shape))
    advantages = (loss.mean(axis=1, keepdims=True) - loss) / (loss.std(axis=1, keepdims=True) + 0.02)
    return np.asarray(advantages.ravel())
