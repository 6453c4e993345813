"""Running git for a batch."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import anyio

from deepcli.errors import DeepError, UsageError

_NO_PROGRAMS = ("-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "gc.auto=0")
_ELSEWHERE = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


async def git(folder: Path, *args: str | Path, input: bytes | None = None, **variables: str) -> bytes:
    env = {name: value for name, value in os.environ.items() if name not in _ELSEWHERE} | variables
    try:
        done = await anyio.run_process(
            ["git", "--no-optional-locks", "--literal-pathspecs", *_NO_PROGRAMS, "-C", folder, *args],
            input=input,
            env=env | {"GIT_TERMINAL_PROMPT": "0"},
            check=False,
            start_new_session=True,  # Ctrl+C is for the batch, which ends its tasks in order.
        )
    except FileNotFoundError:
        raise UsageError("A batch needs git. Install it, and run this again.") from None
    if done.returncode:
        raise DeepError(f"git {args[0]} failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def names(listing: bytes) -> list[str]:
    """The paths in the output of `-z`."""
    return [name.decode(errors="replace") for name in listing.split(b"\0") if name]


@dataclass(frozen=True)
class Checkout:
    """The user's own, which a batch only reads."""

    top: Path
    commit: str

    @classmethod
    async def around(cls, folder: Path) -> Self:
        try:
            top, commit = os.fsdecode(await git(folder, "rev-parse", "--show-toplevel", "HEAD")).splitlines()
        except UsageError:
            raise
        except DeepError as error:
            reason = str(error).partition("\n")[0]
            raise UsageError(f"A batch starts from a git commit, and {folder} has none ({reason})") from error
        return cls(Path(top).resolve(), commit)

    async def uncommitted(self) -> list[str]:
        return [line[3:] for line in names(await git(self.top, "status", "--porcelain", "-z", "--no-renames"))]

    async def files_in(self, folder: Path) -> list[str]:
        return names(await git(folder, "ls-tree", "-r", "--name-only", "-z", self.commit))
