"""The settings of counterfactuals by learned relations."""

from dataclasses import dataclass

from wayforward.methods.protocol import check_settings


@dataclass(kw_only=True)
class Settings:
    """`LearnedRelations` describes each."""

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
