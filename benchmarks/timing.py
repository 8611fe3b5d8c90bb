"""Timing one call."""

import time
from collections.abc import Callable
from typing import Any


def timed(call: Callable[[], Any]) -> tuple[Any, float]:
    """Its result, and its CPU seconds."""
    started = time.process_time()
    return call(), time.process_time() - started
