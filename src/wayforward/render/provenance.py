"""A result's provenance, with its rules as sentences."""

import hashlib

from wayforward._version import __version__
from wayforward.causal.findings import Findings
from wayforward.causal.sentences import by_edge, failures
from wayforward.causal.structure import findings_of
from wayforward.models.fingerprint import Fingerprint
from wayforward.pipeline.fit import Fitted
from wayforward.pipeline.request import Request
from wayforward.records.record import Provenance, Role
from wayforward.rules import kinds
from wayforward.rules.limits import Limits
from wayforward.tables.rarity import public_labels

MOST_OF_AN_EDGE = 3
_MOST_CHECKS = 5


def describe(fitted: Fitted, limits: Limits, request: Request) -> Provenance:
    """`limits` include the request's own rules."""
    schema = limits.schema
    given = [] if fitted.causal_model is None else fitted.causal_model.edges
    edges = dict.fromkeys(
        (schema.positions[str(cause)], schema.positions[str(effect)]) for cause, effect in given
    )
    names = [feature.name for feature in schema.features]
    banded = any(limits.actionable[child] for child in fitted.world.mechanisms)
    findings = findings_of(fitted.causal_model) or Findings()
    failed = failures(findings.checks, {names[at] for at in fitted.world.movable})
    return Provenance(
        version=__version__,
        seed=fitted.seed,
        model=type(fitted.target_model.adapter.model).__name__,
        fingerprint=_digest(fitted.loaded_with or fitted.fingerprint),
        method=fitted.method.name,
        goal=fitted.target_model.decoder.goal,
        effort=request.effort,
        n_plans=int(request.n_plans),
        margin=float(request.margin),
        n_rivals=len(request.rivals.models),
        rules=kinds.describe(
            limits, banded=banded, doubted=bool(fitted.world.mechanisms or request.rivals.models)
        ),
        edges=[(names[cause], names[effect]) for cause, effect in edges],
        roles={names[at]: _role(limits, at) for edge in edges for at in edge},
        effects=[effect for own in by_edge(findings.effects).values() for effect in own[:MOST_OF_AN_EDGE]],
        failed_checks=failed[:_MOST_CHECKS],
        n_failed_checks=len(failed),
        n_checks=len(findings.checks),
        public=public_labels(schema),
    )


def _role(limits: Limits, at: int) -> Role:
    return (
        "actionable"
        if limits.actionable[at] or limits.written[at]
        else "indirect"
        if limits.mutable[at]
        else "immutable"
    )


def _digest(fingerprint: Fingerprint) -> str:
    """Of five digits a score, since the last ones may differ from machine to machine."""
    scores = " ".join("none" if score is None else f"{score:.4e}" for score in fingerprint)
    return hashlib.sha256(scores.encode()).hexdigest()[:16]
