"""What is public must stay, and nothing becomes public unnoticed. docs/public.txt lists it.

`python -m tests.test_public` prints the lines as they are now.
"""

import dataclasses
import inspect
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pydantic
import pytest
import typer

import wayforward as wf
from tests.support.lending import PEOPLE, lender
from wayforward.cli.app import app
from wayforward.methods.protocol import Method
from wayforward.service.capacity import Capacity
from wayforward.service.intake import Intake
from wayforward.service.routes import build_app

LISTING = Path(__file__).parents[1] / "docs" / "public.txt"
HAS_SPARK = find_spec("pyspark") is not None
ONLY_RETURNED = (wf.Result, wf.Advice, wf.Attempt, wf.Audit, wf.Simulation, wf.Batch)
INTERNAL = {
    Method: {*dir(Method), *Method.__annotations__},
    wf.AtLeast: {"sign"},
    wf.AtMost: {"sign"},
    pydantic.BaseModel: set(dir(pydantic.BaseModel)),
    Exception: set(dir(Exception)),
}
"""Names without an underscore that docs/reference/public.md says are not public."""


def line(name, parts):
    return f"{name}({', '.join(parts)})"


def signature(name, function):
    by_position, by_name = [], []
    for one in inspect.signature(function).parameters.values():
        if one.kind is one.VAR_KEYWORD:
            by_name.append(f"**{one.name}?")
        elif one.name != "self":
            text = one.name if one.default is one.empty else f"{one.name}?"
            (by_name if one.kind is one.KEYWORD_ONLY else by_position).append(text)
    return line(name, [*by_position, "*", *by_name] if by_name else by_position)


def class_lines(name, kind, instance):
    if issubclass(kind, Exception):
        yield f"{name} is a {kind.__base__.__name__}"
    else:
        yield name if kind in ONLY_RETURNED else signature(name, kind)
    left_out = {member for base, members in INTERNAL.items() if issubclass(kind, base) for member in members}
    if dataclasses.is_dataclass(kind):  # The signature has its fields already.
        left_out |= {field.name for field in dataclasses.fields(kind)}
    for member in dir(kind if instance is None else instance):
        if not member.startswith("_") and member not in left_out:
            value = getattr(kind, member, None)
            is_method = inspect.isfunction(value) or inspect.ismethod(value)
            yield signature(f"{name}.{member}", value) if is_method else f"{name}.{member}"


def module_lines(prefix, module, instances):
    for name in module.__all__:
        path, value = f"{prefix}.{name}", getattr(module, name)
        if inspect.ismodule(value):
            yield from module_lines(path, value, instances)
        elif inspect.isclass(value):
            yield from class_lines(path, value, instances.get(value))
        else:
            yield signature(path, value) if callable(value) else path


def command_lines(name, command):
    by_position, flags = [], ["*"]
    for one in command.params:
        mark = "" if one.required else "?"
        if one.param_type_name == "argument":
            by_position.append(one.name.upper() + mark)
        else:
            flags += [flag + mark for flag in one.opts]
    yield line(name, by_position + flags)
    for word, below in getattr(command, "commands", {}).items():
        yield from command_lines(f"{name} {word}", below)


def route_lines(explainer):
    service = build_app(explainer, Intake(None, None, Capacity()), Capacity(), None)
    document = service.openapi()

    def fields(message):
        if "application/json" not in message["content"]:
            return []
        schema = message["content"]["application/json"]["schema"]
        if "$ref" in schema:
            schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
        return [name if name in schema["required"] else f"{name}?" for name in schema["properties"]]

    yield f"GET {service.openapi_url}"
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route, body = f"{method.upper()} {path}", operation.get("requestBody")
            yield route if body is None else line(route, ["*", *fields(body)])
    for name in ("Explanation", "Simulation"):
        keys = document["components"]["schemas"][name]["properties"]
        yield f"keys of the service's {name}: {', '.join(keys)}"


def a_batch():
    class Keeper(wf.Method):
        def fit(self, train):
            self.train_ = train

        def propose(self, rows):
            return rows.X

    explainer, X = wf.example()
    return explainer.set_params(method=Keeper()).fit(X).method_.train_


def present_lines():
    explainer = lender()
    result = explainer.explain(PEOPLE)
    audit, simulation = wf.audit(result, by=PEOPLE["sex"]), explainer.simulate(PEOPLE, {"pay": 5})
    examples = [explainer, explainer.causal_model_, result, result[1], result[2].closest, audit, simulation]
    examples.append(a_batch())
    yield from module_lines("wf", wf, {type(one): one for one in examples})
    if HAS_SPARK:
        yield from module_lines("wayforward.spark", import_module("wayforward.spark"), {})
    tables = {
        "Result.summary": result.summary,
        "Result.steps": result.steps,
        "Simulation.summary": simulation.summary,
        "Simulation.totals": simulation.totals,
        **{f"CausalModel.{name}": getattr(explainer.causal_model_, name) for name in ("effects", "checks")},
        **{f"Audit.{name}": getattr(audit, name) for name in ("groups", "gaps", "actions", "no_way_out")},
        "Explainer.recheck": explainer.recheck(result, explainer.model),
    }
    for name, table in tables.items():
        yield f"columns of {name}: {', '.join(table.columns)}"
    yield from command_lines("wayforward", typer.main.get_command(app))
    yield from route_lines(explainer)


def parsed(text):
    name, _, inside = text.removesuffix(")").partition("(")
    return name, inside.split(", ") if inside else []


def promises(lines):
    """What callers rely on, one fact at a time. A compatible change only adds facts."""
    for text in lines:
        table, _, columns = text.partition(": ")
        if columns:
            yield from (f"{table} include {column}" for column in columns.split(", "))
            continue
        name, parts = parsed(text)
        yield name
        yield from (f"{name} has {part.rstrip('?')}" for part in parts if part != "*")
        yield from (f"{name} does not need {part[:-1]}" for part in parts if part.endswith("?"))
        by_position = parts[: parts.index("*")] if "*" in parts else parts
        yield from (f"{name} has {part.rstrip('?')} at {at}" for at, part in enumerate(by_position))


def needs(lines):
    for name, parts in map(parsed, lines):
        yield from ((name, part) for part in parts if part[-1] not in "*?")


def breaks(old, new):
    names, needed = set(promises(old)), set(needs(old))
    demands = [f"{name} needs {part}" for name, part in set(needs(new)) - needed if name in names]
    return sorted([*(f"No longer: {fact}" for fact in names - set(promises(new))), *demands])


@pytest.fixture(scope="module")
def listed():
    lines = [text for text in LISTING.read_text().splitlines() if text and not text.startswith("#")]
    return [text for text in lines if HAS_SPARK or not text.startswith("wayforward.spark")]


@pytest.fixture(scope="module")
def present():
    return list(present_lines())


def test_nothing_public_is_removed_or_changed(listed, present):
    assert breaks(listed, present) == []


def test_nothing_is_public_by_accident(listed, present):
    unlisted = sorted(set(promises(present)) - set(promises(listed)))
    assert unlisted == [], "Make these private, or add them to docs/public.txt and support them for good."


@pytest.mark.parametrize(
    ("new", "broken"),
    [
        ("f(a, b?, *, c?, d?)", []),
        ("f(a?, b?, c?)", []),
        ("f(a, b?)", ["No longer: f does not need c", "No longer: f has c"]),
        ("f(a, *, b?, c?)", ["No longer: f has b at 1"]),
        ("f(a, b?, *, c?, d)", ["f needs d"]),
    ],
)
def test_only_an_incompatible_change_is_a_break(new, broken):
    assert breaks(["f(a, b?, *, c?)"], [new]) == broken


if __name__ == "__main__":
    print(*present_lines(), sep="\n")
