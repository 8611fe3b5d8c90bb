"""Methods by name."""

import dataclasses
from importlib import import_module
from typing import Any

from wayforward.errors import WayforwardError, quoted, suggestion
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


def settings_of(method: Method) -> dict[str, Any]:
    assert dataclasses.is_dataclass(method)
    return {field.name: getattr(method, field.name) for field in dataclasses.fields(method)}


def fresh_method(method: Any) -> Method:
    """An unfitted method from a name or a configured one, which is left as it is."""
    return type(method)(**settings_of(method)) if isinstance(method, Method) else method_class(method)()
