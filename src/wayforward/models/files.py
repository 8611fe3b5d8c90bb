"""Opening the model that a command line names: a file, or `module:attribute`."""

import importlib
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wayforward.errors import ModelError, quoted, suggestion
from wayforward.models.failures import described
from wayforward.models.formats import Format, format_of

_REFERENCE = re.compile(r"(?P<module>[\w-]+(\.[\w-]+)*):(?P<attribute>\w+(\.\w+)*)")
_LOADERS = {
    Format.ONNX: "onnx_models",
    Format.XGBOOST: "xgboost_models",
    Format.LIGHTGBM: "lightgbm_models",
    Format.CATBOOST: "catboost_models",
}
_OPTIONAL = ("catboost", "lightgbm", "onnxruntime", "polars", "skops", "xgboost")


def load_model(spec: str, *, allow_pickle: bool, trust: Sequence[str] = ()) -> Any:
    """`trust` names the types that a skops file may hold beyond those that skops trusts."""
    if reference := _reference(spec):
        return _import(reference["module"], reference["attribute"])
    path = Path(spec)
    if not path.is_file():
        raise ModelError(f"There is no model file {spec}. Name a file, or Python code as module:attribute.")
    if path.suffix == ".py":
        raise ModelError(f"{spec} is Python code. Name the model in it as {path.stem}:attribute.")
    try:
        form = format_of(path)
    except OSError as error:
        raise ModelError(f"Cannot read {path}: {error.strerror or error}.") from error
    try:
        return _open(path, form, allow_pickle, trust)
    except ModelError:
        raise
    except Exception as error:
        article = "an" if form in (Format.ONNX, Format.XGBOOST) else "a"
        raise ModelError(f"Cannot open {path} as {article} {form} file: {_cause(error)}") from error


def model_path(name: str) -> Path:
    """The file that holds the model, if it is a file or a module under the current directory."""
    reference = _reference(name)
    return Path(reference["module"].replace(".", os.sep) + ".py" if reference else name)


def _reference(name: str) -> re.Match[str] | None:
    return None if os.path.exists(name) else _REFERENCE.fullmatch(name)


def _open(path: Path, form: Format, allow_pickle: bool, trust: Sequence[str]) -> Any:
    if form is Format.PICKLE:
        return _unpickle(path, allow_pickle)
    if form is Format.TORCH:
        raise ModelError(
            f"{path} is a PyTorch file. Load it in a Python module, and name the network as module:attribute."
        )
    if form is Format.SKOPS:
        from wayforward.models import skops_files

        if trust:
            _search_current_directory()  # A trusted type may be the user's own.
        return skops_files.load(path, trust)
    return importlib.import_module(f"wayforward.models.adapters.{_LOADERS[form]}").load(path)


def _unpickle(path: Path, allowed: bool) -> Any:
    if not allowed:
        raise ModelError(
            f"{path} would be opened as a pickle or joblib file, which can run any code on this computer. "
            "If you trust where it came from, add --allow-pickle."
        )
    import joblib  # It reads plain pickles too.

    _search_current_directory()  # A pickle names the user's own classes by their module.
    return joblib.load(path)


def _import(module: str, attribute: str) -> Any:
    _search_current_directory()
    try:
        found = importlib.import_module(module)
    except (Exception, SystemExit) as error:
        if module.endswith(".py"):
            raise ModelError(f"Name a module without .py, as in {module[:-3]}:{attribute}.") from error
        raise ModelError(f"Cannot import the module {quoted(module)}: {_cause(error)}") from error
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


def _cause(error: BaseException) -> str:
    library = (error.name or "").partition(".")[0] if isinstance(error, ModuleNotFoundError) else None
    if library in _OPTIONAL:
        return f"it needs {library}, which is not installed. Run: pip install {library}"
    return described(error)
