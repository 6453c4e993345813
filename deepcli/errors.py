"""Failures that users are meant to read. Each message names the cause and the way out."""

from typing import ClassVar, Literal


class DeepError(Exception):
    """The work failed: a provider, the disk, a refused rewind."""

    exit_code: ClassVar[int] = 1


class UsageError(DeepError):
    """Wrong flags or configuration, or a missing key."""

    exit_code = 2


class Stopped(DeepError):
    """A limit ended the run. What was done is kept, and the conversation can go on."""

    exit_code = 3

    def __init__(self, message: str, limit: Literal["budget", "turns", "loop"]) -> None:
        super().__init__(message)
        self.limit = limit
