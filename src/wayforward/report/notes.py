"""What a person should know about their plan, beyond its steps."""

import numpy as np

from wayforward.plans.verifier import Replay
from wayforward.plans.world import World


def notes_on(world: World, verified: Replay) -> dict[int, list[str]]:
    """Where a plan could reach a feature whose causes are not all known, say what was left out."""
    if not world.mechanisms:
        return {}
    names = [world.limits.names.get(feature.name, feature.name) for feature in world.schema.features]
    origin = verified.path[:, 0]
    changed = (verified.ends != origin) & ~np.isnan(origin)
    notes: dict[int, list[str]] = {}
    for child, mechanism in world.mechanisms.items():
        parents = list(mechanism.parents)
        unknown = np.isnan(origin[:, parents])
        upstream = [child, *np.flatnonzero(world.effects.reaches[:, child])]
        touched = changed[:, upstream].any(axis=1) & ~np.isnan(origin[:, child])
        for at in np.flatnonzero(unknown.any(axis=1) & touched).tolist():
            missing = " and ".join(names[parent] for parent in np.array(parents)[unknown[at]])
            note = (
                f"With {missing} missing or unknown, no effects on {names[child]} were worked out, "
                "and no check was made that its value is usual."
            )
            if note not in (own := notes.setdefault(int(verified.rows[at]), [])):
                own.append(note)
    return notes
