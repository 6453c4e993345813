"""What is loaded in a thread while the user types: first the settings, then the session, which takes a second."""

import asyncio
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from deepcli.app.startup import settling

if TYPE_CHECKING:
    from deepcli.app.config import Config

T = TypeVar("T")


class Opening(NamedTuple):
    """The session to open."""

    config: "Config"
    resume: str | None = None
    resumable: bool = True
    """Whether the last line says how to go on. The tour's conversation is deleted with its project."""


async def behind_the_prompt(load: Callable[[], T]) -> T:
    interval = sys.getswitchinterval()
    sys.setswitchinterval(interval / 10)  # echoing one key takes the interpreter back from the thread many times
    try:
        with settling():
            return await asyncio.to_thread(load)
    finally:
        sys.setswitchinterval(interval)
