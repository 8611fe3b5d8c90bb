"""Leaving training's PyTorch modes for a call to the user's own code. Needs no PyTorch itself."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

Modes = Callable[[], AbstractContextManager[object]]

_set_aside: ContextVar[Modes | None] = ContextVar("set_aside", default=None)


@contextmanager
def setting_aside(modes: Modes) -> Iterator[None]:
    """Keep `modes` for `callers_modes`. Where training nests, the outermost are the caller's."""
    token = _set_aside.set(_set_aside.get() or modes)
    try:
        yield
    finally:
        _set_aside.reset(token)


def callers_modes() -> AbstractContextManager[object]:
    """A model or an equation may rely on its owner's `no_grad`, autocast or default device."""
    return (_set_aside.get() or nullcontext)()
