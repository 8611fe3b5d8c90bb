"""Opening a skops file, with only the types that skops or the user trusts."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import skops.io

from wayforward.errors import ModelError


def load(path: Path, trust: Sequence[str]) -> Any:
    trusted = [name.strip() for entry in trust for name in entry.split(",")]
    if untrusted := [name for name in skops.io.get_untrusted_types(file=path) if name not in trusted]:
        # The names come from the file, and the user will paste them into a shell.
        flags = " ".join(f"--trust {shlex.quote(ascii(name)[1:-1])}" for name in untrusted)
        raise ModelError(
            f"{path} holds types that skops does not trust by default, and opening it can run their code. "
            f"If you expect them in this model, add: {flags}"
        )
    return skops.io.load(path, trusted=trusted)
