"""Keeps the garbage collector from walking, again and again, the objects that imports leave for good."""

import gc
from collections.abc import Generator
from contextlib import contextmanager


@contextmanager
def settling() -> Generator[None]:
    """Collect nothing inside, and never look at what was made there. For a program's start: it is process-wide."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()
