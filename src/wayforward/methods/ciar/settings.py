"""CIAR's settings."""

from dataclasses import dataclass

from wayforward.methods.protocol import check_settings


@dataclass(kw_only=True)
class Settings:
    """`CIAR` describes each."""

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
