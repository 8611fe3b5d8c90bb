"""The log. It has the text of a model's exceptions, which callers never get, and otherwise no values."""

import logging
import traceback
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from wayforward.errors import ModelError

log = logging.getLogger("wayforward.service")
model_log = logging.getLogger("wayforward.model")

_INNERMOST_FRAMES = 8


def log_failure(error: BaseException) -> None:
    frames = traceback.extract_tb(error.__traceback__, limit=-_INNERMOST_FRAMES)
    places = (f"{frame.filename}:{frame.lineno}" for frame in frames)
    text = error if isinstance(error, ModelError) else "text withheld"
    log.error("%s (%s) at %s", type(error).__name__, text, " > ".join(places))


class _OneLine(logging.Formatter):
    """A caller's cell, quoted by the model, must not forge a line or steer a terminal."""

    def format(self, record: logging.LogRecord) -> str:
        return "".join(c if c.isprintable() else repr(c)[1:-1] for c in super().format(record))


@contextmanager
def handled_by(
    handler: logging.Handler, logger: logging.Logger, level: int = logging.WARNING
) -> Iterator[None]:
    """Send the logger's records to this handler alone."""
    handlers, old_level, propagate = logger.handlers, logger.level, logger.propagate
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(level)
    try:
        yield
    finally:
        logger.handlers, logger.propagate = handlers, propagate
        logger.setLevel(old_level)


@contextmanager
def keeping_log() -> Iterator[None]:
    told: set[tuple[type[Warning], str, int]] = set()

    def tell_once(message: object, category: type[Warning], filename: str, lineno: int, *_: object) -> None:
        if (category, filename, lineno) not in told:
            told.add((category, filename, lineno))
            log.warning("%s (text withheld) at %s:%d", category.__name__, filename, lineno)

    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine("%(asctime)s %(levelname)s %(message)s"))
    with handled_by(handler, log, logging.INFO), handled_by(handler, model_log), warnings.catch_warnings():
        # The default filter would remember every distinct text for as long as the service runs.
        warnings.simplefilter("always", append=True)
        warnings.showwarning = tell_once  # type: ignore[assignment]
        yield
