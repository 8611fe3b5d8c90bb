"""A saved explainer is one safetensors file, whose metadata has the key `wayforward`.

Its value is a JSON object of up to 100 MB. `format` is 2, and a release reads every format up to its own.
`written_by` is the release. `contents` is the explainer, as JSON text. `sha256` is the digest of `contents`
in UTF-8, followed by each array's bytes in the order of their names; it catches accidents, and is no
signature. The keys of `contents` are:

- `schema`: the kind of training table, each column's dtype and whether it is context, and each feature's
    kind, levels, rare levels, range, scale and increment.
- `rules`, `target` and `seed`, as given; and `guessed`, the rules that fitting added. Loading never guesses.
- `calibration`: where the model's own decision lies among its scores. `fingerprint`: its scores on 16 made-up
    rows.
- `summaries`: each column's summary of the reference for reasons.
- `graph` and `mechanisms`: the edges with their corrections, linear equations, effects and checks; and what
    was fitted for each child, with its ensemble. `has_ensemble` is false if it was first saved in format 1.
- `method`: its `name`, `settings` and learned `state`. "auto" is saved as the method that it took, and
    "exact" keeps nothing of the model. A policy's weights assume that the column levers come first, in the
    table's order, and then the named actions in the order of the rules.

`{"$array": "3", "is_array": null}` stands for the tensor called `3`, and `{"$float": "nan", "is_float":
null}` for a number that JSON lacks: `nan`, `inf` or `-inf`.

Format 1 lacks `guessed`, `summaries`, a feature's `rare` and `pool`, and a column's `public`, `salt` and
`labels`. So it names every level, and its plans may lead to any. It has no ensemble, so every fitted effect
is applied, an unknown parent stands at its mean or at each level in turn, `totals` has no intervals, and
`effects` and `checks` raise. Its plans are bare: a request may add `overshoot`, but not `confidence`. Saving
it again changes none of this: fit again.
"""

import hashlib
import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from wayforward._version import __version__
from wayforward.causal import saving
from wayforward.causal.findings import Findings
from wayforward.causal.model import CausalModel
from wayforward.causal.structure import fitted_copy
from wayforward.errors import GraphError, ModelError, SavedFileError, quoted, warn
from wayforward.files.atomic import replacing
from wayforward.methods.registry import UnknownMethodError, method_class, settings_of
from wayforward.models.calibration import give_scorer, reopen
from wayforward.models.fingerprint import same_fingerprint
from wayforward.models.hiding import schema_to_save
from wayforward.models.target import Cutoff, classes_in, ends_of, with_ends
from wayforward.models.target_model import Calibration
from wayforward.pipeline.fit import Fitted
from wayforward.reasons.reference import Summaries
from wayforward.rules.defaults import in_force, with_bare_plans
from wayforward.rules.kinds import bind
from wayforward.rules.spec import Rules
from wayforward.tables.cells import plain
from wayforward.tables.schema import Schema
from wayforward.tables.sizes import MOST_SAVED_BYTES, check_size
from wayforward.world.world import World

FORMAT_VERSION = 2
_MOST_HEADER_BYTES = 99_000_000
"""safetensors reads no header past 100 MB, and its list of arrays takes a little of that."""
_KEY = "wayforward"
_ARRAY = "$array"
_FLOAT = "$float"


def write(fitted: Fitted, path: str | os.PathLike[str]) -> None:
    rules = fitted.rules.model_dump(exclude_unset=True)
    if "transitions" in rules:  # JSON would turn a level that is a number into text.
        rules["transitions"] = {name: list(table.items()) for name, table in rules["transitions"].items()}
    graph, schema = fitted.causal_model, schema_to_save(fitted.target_model, fitted.world.schema)
    contents = {
        "schema": schema.model_dump(),
        "rules": rules,
        "guessed": fitted.guessed.model_dump(exclude_unset=True),
        "target": _target_state(fitted.target),
        "seed": fitted.seed,
        "has_ensemble": fitted.has_ensemble,
        "calibration": fitted.target_model.calibration.model_dump(),
        "fingerprint": fitted.fingerprint,
        "summaries": None if fitted.summaries is None else vars(fitted.summaries),
        "graph": None if graph is None else saving.graph_state(graph),
        "mechanisms": saving.mechanisms_state(fitted.world.mechanisms),
        "method": {
            "name": fitted.method.name,
            "settings": settings_of(fitted.method),
            "state": fitted.method.state(),
        },
    }
    arrays: dict[str, Any] = {}
    text = json.dumps(_without_arrays(contents, arrays), allow_nan=False)
    header = {
        "format": FORMAT_VERSION,
        "written_by": __version__,
        "sha256": _digest(text, arrays),
        "contents": text,
    }
    metadata = {_KEY: json.dumps(header)}
    if len(json.dumps(metadata)) > _MOST_HEADER_BYTES:
        largest = max(schema.columns, key=lambda column: len(column.model_dump_json()))
        raise SavedFileError(
            f"Cannot save {path}: the explainer's description is past the limit of 100 MB. "
            f"The column with the longest list of categories is {quoted(largest.name)}."
        )
    with replacing(path) as temporary:
        temporary.write_bytes(save(arrays, metadata=metadata))


def read(path: str | os.PathLike[str], model: Any, graph: CausalModel | None) -> Fitted:
    contents = _open(Path(path))
    try:
        fitted = _restore(contents, model, graph)
    except (GraphError, ModelError):
        raise
    except UnknownMethodError as error:
        raise SavedFileError(f"{path} needs a method that this release lacks. {error}") from error
    except (KeyError, TypeError, ValueError, IndexError, AttributeError) as error:
        raise SavedFileError(f"{path} is damaged: its contents do not describe an explainer.") from error
    if fitted.loaded_with is not None:
        warn(
            f"This model answers differently from the one that {path} was fitted with. Plans are still "
            "verified against it, but may be fewer or dearer; fit again for the best ones."
        )
    return fitted


def _open(path: Path) -> Any:
    if not path.is_file():
        raise SavedFileError(f"There is no file {path}.")
    check_size(path, MOST_SAVED_BYTES, "a saved explainer", error=SavedFileError)
    try:
        with safe_open(path, framework="numpy") as file:
            header = json.loads((file.metadata() or {})[_KEY])
            # First, since a later format may have changed anything else.
            _check_version(path, int(header["format"]))
            text, digest = header["contents"], header["sha256"]
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except SavedFileError:
        raise
    except OSError as error:
        raise SavedFileError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        with path.open("rb") as raw:
            ours = f'"{_KEY}"'.encode() in raw.read(64)
        problem = "is cut short or damaged" if ours else "is not a saved wayforward explainer"
        raise SavedFileError(f"{path} {problem}.") from error
    if not isinstance(text, str) or digest != _digest(text, arrays):
        raise SavedFileError(f"{path} is damaged: its checksum does not match.")
    return json.loads(text, object_hook=lambda entry: _with_arrays(entry, arrays))


def _check_version(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise SavedFileError(
            f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade wayforward."
        )


def _restore(contents: Mapping[str, Any], model: Any, given: CausalModel | None) -> Fitted:
    schema = Schema.model_validate(contents["schema"])
    keys = dict(contents["rules"])
    if "transitions" in keys:
        keys["transitions"] = {name: dict(pairs) for name, pairs in keys["transitions"].items()}
    rules, target = Rules(**keys), _target(contents["target"])
    guessed = Rules(**contents["guessed"]) if "guessed" in contents else with_bare_plans(Rules())
    if contents["graph"] is None and given is not None:
        raise GraphError("This explainer was fitted without a graph. Fit again to use one.")
    graph = None if contents["graph"] is None else saving.restore_graph(contents["graph"], schema, given)
    mechanisms = saving.restore_mechanisms(contents["mechanisms"], schema, given)
    found = None if graph is None else contents["graph"].get("findings")
    findings = None if found is None else Findings.model_validate(found)
    world = World(bind(in_force(rules, guessed), schema), mechanisms)
    method = method_class(contents["method"]["name"])(**contents["method"]["settings"])
    method.restore(contents["method"]["state"], world)
    names, fingerprint = world.limits.names, contents["fingerprint"]
    calibration = Calibration.model_validate(contents["calibration"])
    target_model, present = reopen(model, schema, target, calibration, fingerprint)
    method.reopen(world, target_model)
    give_scorer(target_model, schema, world.movable)
    return Fitted(
        rules=rules,
        guessed=guessed,
        target=target,
        seed=contents["seed"],
        world=world,
        target_model=target_model,
        method=method,
        causal_model=None if graph is None else fitted_copy(graph, schema, mechanisms, names, findings),
        fingerprint=fingerprint,
        summaries=Summaries(**contents["summaries"]) if contents.get("summaries") else None,
        loaded_with=None if same_fingerprint(fingerprint, present) else present,
        has_ensemble=contents.get("has_ensemble", False),
    )


def _target_state(target: Any) -> dict[str, Any]:
    named, labels = target.of if isinstance(target, Cutoff) else target, list(map(plain, classes_in(target)))
    kept = None if named is None else labels[0] if np.isscalar(named) else labels
    if not isinstance(target, Cutoff):
        return {"label": kept}
    ends = zip(("at_least", "at_most"), ends_of(target), strict=True)
    return {side: end if isinstance(end, str) else float(end) for side, end in ends if end is not None} | {
        "of": kept
    }


def _target(state: Mapping[str, Any]) -> Any:
    if "label" in state:
        return state["label"]
    return with_ends(state.get("at_least"), state.get("at_most"), state["of"])


def _without_arrays(value: Any, arrays: dict[str, Any]) -> Any:
    """The value as strict JSON: each array moves to `arrays`, and a marker stands for it or for a NaN."""
    if isinstance(value, np.ndarray):
        arrays[name := str(len(arrays))] = np.array(value, order="C")
        return {_ARRAY: name, "is_array": None}
    if isinstance(value, Mapping):
        return {key: _without_arrays(entry, arrays) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [_without_arrays(entry, arrays) for entry in value]
    value = value.item() if isinstance(value, np.generic) else value
    return (
        {_FLOAT: str(value), "is_float": None}
        if isinstance(value, float) and not math.isfinite(value)
        else value
    )


def _with_arrays(entry: dict[str, Any], arrays: Mapping[str, Any]) -> Any:
    # The null keeps a column that happens to be called "$array" from being taken for a marker.
    if entry.keys() == {_ARRAY, "is_array"} and entry["is_array"] is None:
        return arrays[entry[_ARRAY]]
    if entry.keys() == {_FLOAT, "is_float"} and entry["is_float"] is None:
        return float(entry[_FLOAT])
    return entry


def _digest(text: str, arrays: Mapping[str, Any]) -> str:
    digest = hashlib.sha256(text.encode())
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
    return digest.hexdigest()
