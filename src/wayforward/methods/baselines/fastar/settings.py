"""FastAR's settings."""

from dataclasses import dataclass


@dataclass(kw_only=True)
class Settings:
    """The authors' values, except for the amount of training and the rate that makes up for it."""

    training_steps: int = 900_000
    """Moves over all environments, each at most one query. The authors take ten million."""
    environments: int = 256
    """Episodes that are stepped together, so that one call of the model serves them all."""
    rollout: int = 8
    """Moves in each environment between updates."""
    learning_rate: float = 3e-3
    """Falls linearly to 0. The authors' 1e-4 goes with ninety times as many updates."""
    epochs: int = 4
    minibatches: int = 4
    clip: float = 0.2
    discount: float = 0.99
    gae_lambda: float = 0.95
    entropy: float = 0.01
    value_weight: float = 0.5
    gradient_clip: float = 0.5
    width: int = 64
    """Of both hidden layers, in the actor and in the critic."""

    step_size: float = 0.05
    """One move, on a feature whose training range is scaled to [-1, 1]."""
    manifold_weight: float = 0.1
    """What a move pays for each unit of L1 distance from the nearest training row."""
    manifold_rows: int = 1000
    """The size of the sample in which that row is looked for."""
    training_moves: int = 200
    """Where a training episode is cut off, so that hopeless rows do not come to fill every environment."""
    max_moves: int = 50
    """Greedy moves for each row that is explained."""
