"""What every training loop shares."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from threadpoolctl import threadpool_limits


@contextmanager
def one_thread() -> Iterator[None]:
    """Train on one thread, with gradients on, and put the caller's settings back afterwards.

    The networks are too small to gain from more, idle threads would spin against the model's own, and one
    thread sums in the same order on any machine.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(limits=1, user_api="blas"), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)
