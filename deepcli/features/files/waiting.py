"""Backends are synchronous, so slow work on one must not hold up the event loop that other runs share."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from deepcli.backends import BackendProtocol, LocalBackend, StateBackend

T = TypeVar("T")


def is_nearby(backend: BackendProtocol) -> bool:
    return isinstance(backend, LocalBackend | StateBackend)


async def in_thread_if_remote(backend: BackendProtocol, work: Callable[[], T]) -> T:
    """For small work, which on this machine costs less than the hop to a thread."""
    return work() if is_nearby(backend) else await asyncio.to_thread(work)
