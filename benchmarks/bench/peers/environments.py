"""A virtual environment for each of the other tools, and calls into it."""

import json
import os
import subprocess
import sys
import tempfile
import venv
from importlib.metadata import version
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[3]
ENVIRONMENTS = ROOT / "benchmarks" / ".peers"
_REQUIREMENTS = Path(__file__).parent / "requirements"
# A pickled model is only sure to load under the release that wrote it.
_MODEL_LIBRARIES = ("scikit-learn", "lightgbm")
_LONGEST_CALL = 4 * 3600


class PeerError(Exception):
    """A tool could not be installed, or failed."""


def install(package: str) -> Path:
    """The environment's Python. Every package is pinned, so pip resolves nothing."""
    folder = ENVIRONMENTS / package
    python, stamp = folder / "bin" / "python", folder / "installed.txt"
    pins = (_REQUIREMENTS / f"{package}.txt").read_text()
    pins += "".join(f"{name}=={version(name)}\n" for name in _MODEL_LIBRARIES)
    if stamp.exists() and stamp.read_text() == pins:
        return python
    print(f"Installing {package}", file=sys.stderr)
    venv.create(folder, symlinks=True)
    (wanted := folder / "wanted.txt").write_text(pins)
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", "--no-compile"]
    _run([*pip, "--requirement", wanted], "could not be installed")
    wanted.replace(stamp)
    return python


def call(package: str, **request: Any) -> dict[str, Any]:
    """The worker's answer. It inherits the harness's limit of one thread."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "answer.json"
        sent = json.dumps(request | {"package": package, "answer": path}, default=str)
        _run([install(package), "-m", "benchmarks.bench.peers.worker", sent], "crashed")
        answer = json.loads(path.read_text())
    if "error" in answer:
        raise PeerError(f"failed with {answer['error']}")
    return answer


def _run(command: list[Any], failure: str) -> None:
    # Installing compiles nothing, so each environment must keep what it compiles on first use.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    try:
        done = subprocess.run(
            command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=_LONGEST_CALL
        )
    except subprocess.TimeoutExpired:
        raise PeerError(f"did not finish in {_LONGEST_CALL:,} s") from None
    if done.returncode:
        last_words = done.stderr.strip().rpartition("\n")[2]
        raise PeerError(f"{failure} (status {done.returncode}): {last_words}")
