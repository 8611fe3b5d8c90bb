"""The cheapest realistic way from a model's no to its yes.

Names load on first use, so that a command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wayforward._version import __version__ as __version__

if TYPE_CHECKING:
    from wayforward import datasets as datasets
    from wayforward.auditing import Audit as Audit
    from wayforward.auditing import audit as audit
    from wayforward.causal.model import CausalModel as CausalModel
    from wayforward.contract import check_method as check_method
    from wayforward.discovery.discover import discover_graph as discover_graph
    from wayforward.errors import DataError as DataError
    from wayforward.errors import GraphError as GraphError
    from wayforward.errors import ModelError as ModelError
    from wayforward.errors import RuleError as RuleError
    from wayforward.errors import SavedFileError as SavedFileError
    from wayforward.errors import WayforwardError as WayforwardError
    from wayforward.errors import WayforwardWarning as WayforwardWarning
    from wayforward.evaluation.scoring import evaluate as evaluate
    from wayforward.examples import example as example
    from wayforward.explainer import Explainer as Explainer
    from wayforward.explainer import load as load
    from wayforward.methods.ciar.method import CIAR as CIAR
    from wayforward.methods.custom import Batch as Batch
    from wayforward.methods.custom import Method as Method
    from wayforward.methods.relations.method import LearnedRelations as LearnedRelations
    from wayforward.models.rivals import retrained as retrained
    from wayforward.models.target import AtLeast as AtLeast
    from wayforward.models.target import AtMost as AtMost
    from wayforward.models.target import Between as Between
    from wayforward.result import Advice as Advice
    from wayforward.result import Attempt as Attempt
    from wayforward.result import Result as Result
    from wayforward.rules.spec import Action as Action
    from wayforward.rules.spec import Implies as Implies
    from wayforward.rules.spec import Rules as Rules
    from wayforward.simulation import Simulation as Simulation

_NAMES = {
    "auditing": "Audit audit",
    "causal.model": "CausalModel",
    "contract": "check_method",
    "discovery.discover": "discover_graph",
    "errors": "DataError GraphError ModelError RuleError SavedFileError WayforwardError WayforwardWarning",
    "evaluation.scoring": "evaluate",
    "examples": "example",
    "explainer": "Explainer load",
    "methods.ciar.method": "CIAR",
    "methods.custom": "Batch Method",
    "methods.relations.method": "LearnedRelations",
    "models.rivals": "retrained",
    "models.target": "AtLeast AtMost Between",
    "result": "Advice Attempt Result",
    "rules.spec": "Action Implies Rules",
    "simulation": "Simulation",
}
_HOMES = {name: home for home, names in _NAMES.items() for name in names.split()}
__all__ = [*_HOMES, "__version__", "datasets"]


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return import_module("wayforward.datasets")
    if name in _HOMES:
        return getattr(import_module(f"wayforward.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'wayforward' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
