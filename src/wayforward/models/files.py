"""Opening the model that a command line names: a file, or `module:attribute`."""

import importlib
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wayforward.errors import ModelError, quoted, suggestion

_REFERENCE = re.compile(r"(?P<module>[\w-]+(\.[\w-]+)*):(?P<attribute>\w+(\.\w+)*)")


def open_model(name: str, *, allow_pickle: bool) -> Any:
    return load_model(name, allow_pickle=allow_pickle)


def load_model(spec: str, *, allow_pickle: bool, trust: Sequence[str] = ()) -> Any:
    name = spec
    if reference := _reference(name):
        return _import(reference["module"], reference["attribute"])
    path = Path(name)
    if not path.is_file():
        raise ModelError(f"There is no model file {name}. Name a file, or Python code as module:attribute.")
    if path.suffix == ".py":
        raise ModelError(f"{name} is Python code. Name the model in it as {path.stem}:attribute.")
    return _unpickle(path, allow_pickle)


def model_path(name: str) -> Path:
    """The file that holds the model, if it is a file or a module under the current directory."""
    reference = _reference(name)
    return Path(reference["module"].replace(".", os.sep) + ".py" if reference else name)


def _reference(name: str) -> re.Match[str] | None:
    return None if os.path.exists(name) else _REFERENCE.fullmatch(name)


def _unpickle(path: Path, allowed: bool) -> Any:
    if not allowed:
        raise ModelError(
            f"{path} would be opened as a pickle or joblib file, which can run any code on this computer. "
            "If you trust where it came from, add --allow-pickle."
        )
    import joblib  # It reads plain pickles too.

    _search_current_directory()  # A pickle names the user's own classes by their module.
    try:
        return joblib.load(path)
    except Exception as error:
        raise ModelError(f"Cannot open {path} as a pickle or joblib file: {_described(error)}") from error


def _import(module: str, attribute: str) -> Any:
    _search_current_directory()
    try:
        found = importlib.import_module(module)
    except (Exception, SystemExit) as error:
        if module.endswith(".py"):
            raise ModelError(f"Name a module without .py, as in {module[:-3]}:{attribute}.") from error
        raise ModelError(f"Cannot import the module {quoted(module)}: {_described(error)}") from error
    for part in attribute.split("."):
        if not hasattr(found, part):
            public = [name for name in dir(found) if not name.startswith("_")]
            hint = f" {suggestion(part, public)}" if public else ""
            raise ModelError(f"The module {quoted(module)} has no {quoted(attribute)}.{hint}")
        found = getattr(found, part)
    return found


def _search_current_directory() -> None:
    """`python -m` does this by itself, but an installed command does not."""
    if (current := os.getcwd()) not in sys.path:
        sys.path.insert(0, current)


def _described(error: BaseException) -> str:
    first_line = next(iter(str(error).strip().splitlines()), "")
    return f"{type(error).__name__}: {first_line[:300]}" if first_line else type(error).__name__
