"""CIAR's settings."""

from dataclasses import dataclass

from wayforward.methods.protocol import check_settings


@dataclass(kw_only=True)
class Settings:
    """
    Attributes:
        max_queries: The most rows that training may ask the model to score.
        max_updates: The most batches of episodes. Training stops sooner once it stops improving.
        hidden: Units in each hidden layer.
        learning_rate: Adam's peak rate.
        entropy: β, the weight of the entropy bonus at the start. It fades to nothing.
        eta: η, the weight of the intervention cost (eq. 16).
        effects: Whether actions reach descendants during training and proposing (eq. 11).
            Plans are always verified with their effects.
        gumbel_softmax: Give the value head a Gumbel-softmax sample instead of the feature that was drawn.
        components: Gaussians in the mixture for a number.
        as_printed: Use the paper's state, reward and baseline; see `CIAR.paper`.
        distance_weight: λ in eq. 12. Only with `as_printed`.
        discount: γ. Only with `as_printed`.
    """

    max_queries: int = 1_800_000
    max_updates: int = 120
    hidden: int = 128
    learning_rate: float = 3e-3
    entropy: float = 0.1
    eta: float = 0.0
    effects: bool = True
    gumbel_softmax: bool = False
    components: int = 2
    as_printed: bool = False
    distance_weight: float = 0.05
    discount: float = 0.95

    def __post_init__(self) -> None:
        check_settings(self)
