"""Methods by name."""

import copy
import dataclasses
from importlib import import_module
from typing import Any

from wayforward.errors import WayforwardError, quoted, suggestion
from wayforward.methods import custom
from wayforward.methods.custom import as_given
from wayforward.methods.protocol import Method

AUTO = "auto"
"""The method "exact" where its engine can answer, and otherwise "ciar". Fitting decides."""
_METHODS = {
    "ciar": ("wayforward.methods.ciar.method", "CIAR"),
    "exact": ("wayforward.methods.exact", "Exact"),
    "search": ("wayforward.methods.search_only", "SearchOnly"),
    "relations": ("wayforward.methods.relations.method", "LearnedRelations"),
    "fastar": ("wayforward.methods.baselines.fastar", "FastAR"),
    "ordce": ("wayforward.methods.baselines.ordce.method", "OrdCE"),
    "dg-scm": ("wayforward.methods.baselines.dg_scm", "DGSCM"),
    "plain-cf": ("wayforward.methods.baselines.plain_cf", "PlainCF"),
    "plain-cf-k": ("wayforward.methods.baselines.plain_cf", "PlainCFK"),
    "cf-vae": ("wayforward.methods.baselines.vae", "CFVAE"),
    "eb-vae": ("wayforward.methods.baselines.vae", "EBVAE"),
}


class UnknownMethodError(WayforwardError):
    """No method has that name."""


def method_class(name: Any) -> type[Method]:
    name = "ciar" if isinstance(name, str) and name == AUTO else name
    if not isinstance(name, str) or name not in _METHODS:
        raise UnknownMethodError(f"There is no method {quoted(name)}. {suggestion(name, [AUTO, *_METHODS])}")
    module, attribute = _METHODS[name]
    found: type[Method] = getattr(import_module(module), attribute)
    return found


def settings_of(method: Any) -> dict[str, Any]:
    """A configured method's fields. A name has none, nor has a user's method that is no dataclass."""
    own = as_given(method)
    fields = dataclasses.fields(own) if dataclasses.is_dataclass(own) else ()
    return {field.name: getattr(own, field.name) for field in fields if field.init}


def fresh_method(method: Any) -> Method:
    """An unfitted method from a name or a configured one, which is left as it is."""
    if isinstance(method, custom.Method):
        return custom.Plugged(copy.deepcopy(method))
    if isinstance(method, type):
        raise WayforwardError(f"The method {method.__name__} is a class. Pass {method.__name__}().")
    if not isinstance(method, Method) and hasattr(method, "propose"):
        raise WayforwardError(f"The method {type(method).__name__} must be a subclass of wayforward.Method.")
    return type(method)(**settings_of(method)) if isinstance(method, Method) else method_class(method)()
