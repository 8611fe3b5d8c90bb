"""Every method and variant that is compared, with its budget."""

from dataclasses import dataclass, field, replace
from typing import Any

from benchmarks.reproduce.jobs import RAW

PLANS = "plans"
TRUE_WORLD_ROWS = 300


@dataclass(frozen=True)
class Contender:
    """`settings` are those that differ from the method's defaults, or from `paper()`'s."""

    label: str
    method: str
    as_printed: bool = False
    settings: dict[str, Any] = field(default_factory=dict)
    graph: str = "none"
    other_graphs: dict[str, str] = field(default_factory=dict)
    """By data set, where it is not `graph`."""
    plausibility: float = 0.0
    explain: dict[str, dict[str, Any]] = field(default_factory=dict)
    output: str = RAW
    """Which of the job's proposals this one is scored on."""
    most_seeds: int | None = None
    most_rows: dict[str, int] = field(default_factory=dict)
    """By data set: it gets only that many of the rejected test rows, from the first."""

    def but(self, label: str, **settings: Any) -> "Contender":
        return replace(self, label=label, settings=self.settings | settings)


PLAIN_CF = Contender("Plain-CF", "plain-cf")
PLAIN_CF_K = Contender("Plain-CF_K", "plain-cf-k")
CF_VAE = Contender("CF-VAE", "cf-vae")
EB_VAE = Contender("EB-VAE", "eb-vae")
RELATIONS = Contender("Relations, default", "relations", explain={PLANS: {}}, output=PLANS)
RELATIONS_PRINTED = Contender("Relations, paper()", "relations", as_printed=True)

FASTAR = Contender("FastAR", "fastar", graph="true", most_seeds=1)
FASTAR_BRIEF = FASTAR.but("FastAR", training_steps=300_000)
"""For the tables that are all or mostly numbers, which it learns sooner than Adult."""
ORDCE = Contender(
    "OrdCE",
    "ordce",
    graph="true",
    most_seeds=1,
    most_rows={"synthetic": 20, "toy": 20, "nonlinear": 20, "sangiovese": 20, "adult": 100},
)
ORDCE_PRINTED = replace(ORDCE, other_graphs={"synthetic": "none", "adult": "stated"})
"""As in CIAR's appendix B.4: it discovers the synthetic data's graph, and is given the others."""
DG_SCM = Contender(
    "DG-SCM",
    "dg-scm",
    graph="true",
    most_rows={"toy": TRUE_WORLD_ROWS, "nonlinear": TRUE_WORLD_ROWS, "adult": 100},
)

CIAR_PRINTED = Contender(
    "CIAR, paper()", "ciar", as_printed=True, settings={"max_updates": 120}, graph="true"
)
CIAR_GUMBEL = CIAR_PRINTED.but("CIAR, paper(), Gumbel-softmax", gumbel_softmax=True)
CIAR_ONE_GAUSSIAN = CIAR_PRINTED.but("CIAR, paper(), one Gaussian", components=1)
CIAR_NEITHER = CIAR_PRINTED.but("No effects, η = 0", effects=False, eta=0.0)

CIAR = Contender(
    "CIAR, default",
    "ciar",
    graph="true",
    explain={PLANS: {}, "holding": {"holding": True}},
    output=PLANS,
    most_rows={"toy": TRUE_WORLD_ROWS, "nonlinear": TRUE_WORLD_ROWS},
)
CIAR_HOLDING = replace(CIAR, label="CIAR, plans that hold", output="holding")
_PLANS_ONLY = replace(CIAR, explain={PLANS: {}})
CIAR_PARTIAL = replace(_PLANS_ONLY, label="CIAR, a third of the edges missing", graph="partial")
CIAR_NO_GRAPH = replace(_PLANS_ONLY, label="CIAR, no graph", graph="none")

_PLAUSIBLE = [replace(_PLANS_ONLY, label=f"plausibility={w:g}", plausibility=w) for w in (0.5, 1.0, 4.0)]
PLAUSIBLE = (replace(CIAR, label="plausibility=0"), *_PLAUSIBLE)
DRAWN_IN = tuple(
    Contender(
        f"Every value drawn to within {reach} sd",
        "search",
        graph="true",
        plausibility=1.0,
        explain={PLANS: {"within": reach}},
        output=PLANS,
    )
    for reach in (1.2, 0.6)
)
_FULL = replace(CIAR_PRINTED, label="CIAR, paper(), 500 updates", settings={})
FULLY_TRAINED = (
    _FULL,
    _FULL.but("CIAR, paper(), 500 updates, one Gaussian", components=1),
    _PLAUSIBLE[1].but("plausibility=1, one Gaussian", components=1),
)

ABLATION = (
    CIAR_NEITHER,
    CIAR_PRINTED.but("Effects, η = 0", eta=0.0),
    CIAR_PRINTED.but("Effects, η = 0.1"),  # paper()'s own, so these runs are shared.
    CIAR_PRINTED.but("Effects, η = 1", eta=1.0),
)
WITHOUT_GRAPH = (PLAIN_CF, PLAIN_CF_K, CF_VAE, EB_VAE, RELATIONS_PRINTED, RELATIONS)
IN_TRUE_WORLD = (
    *(CIAR, CIAR_HOLDING, CIAR_PARTIAL, CIAR_NO_GRAPH, CIAR_PRINTED),
    *(DG_SCM, ORDCE, FASTAR_BRIEF),
    *(RELATIONS, RELATIONS_PRINTED, PLAIN_CF, PLAIN_CF_K, CF_VAE, EB_VAE),
)

TINY_SETTINGS: dict[str, dict[str, Any]] = {
    "ciar": {"max_updates": 2, "max_queries": 4000, "hidden": 8},
    "relations": {"updates": 4, "hidden": 8},
    "fastar": {"training_steps": 256, "environments": 32, "max_moves": 5},
    "ordce": {"n_values": 5, "max_changes": 1},
    "dg-scm": {"population": 10, "generations": 3},
    "plain-cf": {"steps": 10, "attempts": 1},
    "plain-cf-k": {"steps": 10, "attempts": 1},
    "cf-vae": {"updates": 4},
    "eb-vae": {"updates": 4, "tuning_updates": 2},
}
"""Enough to run every step of the harness, and far too little to learn anything."""
