"""The settings of counterfactuals by learned relations."""

from dataclasses import dataclass

from wayforward.methods.protocol import check_settings


@dataclass(kw_only=True)
class Settings:
    """
    Attributes:
        updates: Gradient steps in stage 2. Stage 1 and the stand-in scale with it.
        hidden: Units in each hidden layer of the modulation network and the discriminator.
        heads: Disturbances that the modulation network offers, with a choice among them. A single one has to
            vary smoothly with the row, so it cannot send neighbours to different regions of yes.
        learning_rate: Adam's peak rate in stage 2.
        margin: β, how far past the boundary the hinge stops pulling.
        hinge_weight: α1. Unless `as_printed`, only the starting value: it adapts until most rows cross.
        distance_weight: The weight of the distance from the row, in eq. 12.
        disturbance_weight: The weight of ‖δ‖², in eq. 12.
        adversarial_weight: α3.
        accord_weight: The weight on a feature that moves against the pull of its relations. Not in the paper.
        as_printed: Use the paper's autoencoder, decoding and losses; see `LearnedRelations.paper`.
    """

    updates: int = 1200
    hidden: int = 64
    heads: int = 4
    learning_rate: float = 5e-3
    margin: float = 0.2
    hinge_weight: float = 4.0
    distance_weight: float = 0.05
    disturbance_weight: float = 1.0
    adversarial_weight: float = 0.1
    accord_weight: float = 80.0
    as_printed: bool = False

    def __post_init__(self) -> None:
        check_settings(self)
