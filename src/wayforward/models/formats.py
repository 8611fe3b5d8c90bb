"""Telling a model file's format from its contents, without opening it as a model."""

import re
import zipfile
from enum import StrEnum
from pathlib import Path


class Format(StrEnum):
    SKOPS = "skops"
    ONNX = "ONNX"
    XGBOOST = "XGBoost"
    LIGHTGBM = "LightGBM"
    CATBOOST = "CatBoost"
    TORCH = "PyTorch"
    PICKLE = "pickle or joblib"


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
