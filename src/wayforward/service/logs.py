"""The log. A model's exception or warning may quote a row, so only its type and its place are kept."""

import logging
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("wayforward.service")

_INNERMOST_FRAMES = 8


def log_failure(error: BaseException) -> None:
    frames = traceback.extract_tb(error.__traceback__, limit=-_INNERMOST_FRAMES)
    places = (f"{frame.filename}:{frame.lineno}" for frame in frames)
    log.error("%s (text withheld) at %s", type(error).__name__, " > ".join(places))


@contextmanager
def logging_without_values() -> Iterator[None]:
    told: set[tuple[type[Warning], str, int]] = set()

    def tell_once(message: object, category: type[Warning], filename: str, lineno: int, *_: object) -> None:
        if (category, filename, lineno) not in told:
            told.add((category, filename, lineno))
            log.warning("%s (text withheld) at %s:%d", category.__name__, filename, lineno)

    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    with warnings.catch_warnings():
        # The default filter would remember every distinct text for as long as the service runs.
        warnings.simplefilter("always", append=True)
        warnings.showwarning = tell_once  # type: ignore[assignment]
        try:
            yield
        finally:
            log.removeHandler(handler)
