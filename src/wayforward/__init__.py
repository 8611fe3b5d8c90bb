"""The cheapest realistic way from a model's no to its yes.

Names load on first use, so that a command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wayforward._version import __version__

if TYPE_CHECKING:
    from wayforward import datasets
    from wayforward.auditing import Audit, audit
    from wayforward.causal.model import CausalModel
    from wayforward.discovery.discover import discover_graph
    from wayforward.errors import (
        DataError,
        GraphError,
        ModelError,
        RuleError,
        SavedFileError,
        WayforwardError,
        WayforwardWarning,
    )
    from wayforward.evaluation.scoring import evaluate
    from wayforward.explainer import Explainer, load
    from wayforward.methods.ciar.method import CIAR
    from wayforward.methods.relations.method import LearnedRelations
    from wayforward.models.target import AtLeast, AtMost
    from wayforward.result import Advice, Attempt, Result
    from wayforward.rules.spec import Implies, Rules
    from wayforward.simulation import Simulation

_HOMES = {
    "Advice": "result",
    "AtLeast": "models.target",
    "AtMost": "models.target",
    "Attempt": "result",
    "Audit": "auditing",
    "CIAR": "methods.ciar.method",
    "CausalModel": "causal.model",
    "DataError": "errors",
    "Explainer": "explainer",
    "GraphError": "errors",
    "Implies": "rules.spec",
    "LearnedRelations": "methods.relations.method",
    "ModelError": "errors",
    "Result": "result",
    "RuleError": "errors",
    "Rules": "rules.spec",
    "SavedFileError": "errors",
    "Simulation": "simulation",
    "WayforwardError": "errors",
    "WayforwardWarning": "errors",
    "audit": "auditing",
    "discover_graph": "discovery.discover",
    "evaluate": "evaluation.scoring",
    "load": "explainer",
}
_SUBMODULES = {"datasets"}

__all__ = [
    "CIAR",
    "Advice",
    "AtLeast",
    "AtMost",
    "Attempt",
    "Audit",
    "CausalModel",
    "DataError",
    "Explainer",
    "GraphError",
    "Implies",
    "LearnedRelations",
    "ModelError",
    "Result",
    "RuleError",
    "Rules",
    "SavedFileError",
    "Simulation",
    "WayforwardError",
    "WayforwardWarning",
    "__version__",
    "audit",
    "datasets",
    "discover_graph",
    "evaluate",
    "load",
]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return import_module(f"wayforward.{name}")
    if name in _HOMES:
        return getattr(import_module(f"wayforward.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'wayforward' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
