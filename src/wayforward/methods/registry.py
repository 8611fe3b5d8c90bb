"""Methods by name."""

import dataclasses
from pkgutil import resolve_name
from typing import Any

from wayforward.errors import WayforwardError, quoted, suggestion
from wayforward.methods.protocol import Method

_METHODS = {
    "ciar": "ciar.method:CIAR",
    "search": "search_only:SearchOnly",
    "relations": "relations.method:LearnedRelations",
    "fastar": "baselines.fastar:FastAR",
    "ordce": "baselines.ordce.method:OrdCE",
    "dg-scm": "baselines.dg_scm:DGSCM",
    "plain-cf": "baselines.plain_cf:PlainCF",
    "plain-cf-k": "baselines.plain_cf:PlainCFK",
    "cf-vae": "baselines.vae:CFVAE",
    "eb-vae": "baselines.vae:EBVAE",
}


class UnknownMethodError(WayforwardError):
    """No method has that name."""


def method_class(name: Any) -> type[Method]:
    if not isinstance(name, str) or name not in _METHODS:
        raise UnknownMethodError(f"There is no method {quoted(name)}. {suggestion(name, _METHODS)}")
    found: type[Method] = resolve_name(f"wayforward.methods.{_METHODS[name]}")
    return found


def settings_of(method: Method) -> dict[str, Any]:
    assert dataclasses.is_dataclass(method)
    return {field.name: getattr(method, field.name) for field in dataclasses.fields(method)}


def fresh_method(method: Any) -> Method:
    """An unfitted method from a name or a configured one, which is left as it is."""
    return type(method)(**settings_of(method)) if isinstance(method, Method) else method_class(method)()
