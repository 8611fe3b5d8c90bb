"""Opening the model that a command line names: a file, known by its contents, or `module:attribute`."""

import importlib
import os
import re
import shlex
import sys
import zipfile
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any

from wayforward.errors import ModelError, quoted, suggestion
from wayforward.models.failures import described


class Format(StrEnum):
    SKOPS = "skops"
    ONNX = "ONNX"
    XGBOOST = "XGBoost"
    LIGHTGBM = "LightGBM"
    CATBOOST = "CatBoost"
    TORCH = "PyTorch"
    PICKLE = "pickle or joblib"


_REFERENCE = re.compile(r"(?P<module>[\w-]+(\.[\w-]+)*):(?P<attribute>\w+(\.\w+)*)")
_OPENINGS = {
    Format.LIGHTGBM: rb"tree\r?\n",
    Format.CATBOOST: rb'CBM1|\s*\{\s*"(ctr_data|features_info|model_info|oblivious_trees)"',
    # JSON, then UBJSON, then the binary format of old releases.
    Format.XGBOOST: rb'\s*\{\s*"(learner|version)"|\{[iUIlL].{1,8}learner|binf',
    # Protocol buffers: the IR version, and the tag of a later field.
    Format.ONNX: rb"\x08[\x01-\x7f][\x12\x1a\x22\x28\x32\x3a\x42]",
    Format.PICKLE: rb"\x80[\x02-\x05]",
}
# Only for a file that shows no sign of any format, so that the right library says what is wrong with it.
_EXTENSIONS = {".skops": Format.SKOPS, ".onnx": Format.ONNX, ".ubj": Format.XGBOOST, ".cbm": Format.CATBOOST}
_LOADERS = {
    Format.ONNX: "onnx_models",
    Format.XGBOOST: "xgboost_models",
    Format.LIGHTGBM: "lightgbm_models",
    Format.CATBOOST: "catboost_models",
}
_OPTIONAL = ("catboost", "lightgbm", "onnxruntime", "polars", "skops", "xgboost")


def format_of(path: Path) -> Format:
    with path.open("rb") as file:
        opening = file.read(256)
    for form, pattern in _OPENINGS.items():
        if re.match(pattern, opening, re.DOTALL):
            return form
    members = _members(path) if opening.startswith(b"PK") else []
    if "schema.json" in members:
        return Format.SKOPS
    if any(member.endswith("/data.pkl") for member in members):
        return Format.TORCH
    return _EXTENSIONS.get(path.suffix.lower(), Format.PICKLE)  # Compressed joblib files have many openings.


def _members(path: Path) -> list[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.namelist()
    except zipfile.BadZipFile:
        return []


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


def rival_specs(specs: Sequence[str]) -> list[str]:
    """With each folder's files in its place, by name. Hidden ones are left out."""
    found = []
    for spec in specs:
        if not (path := Path(spec)).is_dir():
            found.append(spec)
        elif names := sorted(str(one) for one in path.iterdir() if one.is_file() and one.name[0] != "."):
            found += names
        else:
            raise ModelError(f"The folder {spec} has no model files in it.")
    return found


def load_rivals(specs: Sequence[str], *, allow_pickle: bool, trust: Sequence[str] = ()) -> list[Any]:
    opened = (load_model(spec, allow_pickle=allow_pickle, trust=trust) for spec in rival_specs(specs))
    return [model for one in opened for model in (one if isinstance(one, list | tuple) else [one])]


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
        return _open_skops(path, trust)
    return importlib.import_module(f"wayforward.models.adapters.{_LOADERS[form]}").load(path)


def _open_skops(path: Path, trust: Sequence[str]) -> Any:
    """With only the types that skops or the user trusts."""
    import skops.io

    if trust:
        _search_current_directory()  # A trusted type may be the user's own.
    trusted = [name.strip() for entry in trust for name in entry.split(",")]
    if untrusted := [name for name in skops.io.get_untrusted_types(file=path) if name not in trusted]:
        # The names come from the file, and the user will paste them into a shell.
        flags = " ".join(f"--trust {shlex.quote(ascii(name)[1:-1])}" for name in untrusted)
        raise ModelError(
            f"{path} holds types that skops does not trust by default, and opening it can run their code. "
            f"If you expect them in this model, add: {flags}"
        )
    return skops.io.load(path, trusted=trusted)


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
