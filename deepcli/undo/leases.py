"""Whether the process behind a running call is alive and, if it was killed, when."""

import fcntl
import math
import secrets
import subprocess
from pathlib import Path

ALIVE = math.inf


class Lease:
    """A locked file, shared with a witness: a shell that waits for this process to go, writes a line and exits.

    The lock lasts until then, and the file's time is the moment of death. That is what tells the work of a command
    that was cut off from what the user did afterwards.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self.path = folder / secrets.token_hex(8)
        with self.path.open("wb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            self._witness = subprocess.Popen(
                ["/bin/sh", "-c", "read _; echo"],
                stdin=subprocess.PIPE,
                stdout=file,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={},
                start_new_session=True,
            )

    def close(self) -> None:
        self._witness.communicate()


def end_of(lease: Path) -> float | None:
    """When the holder went: `ALIVE` if it has not, and `None` if no one saw it, as after a power cut."""
    try:
        with lease.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            return lease.stat().st_mtime if file.read() else None
    except BlockingIOError:
        return ALIVE
    except FileNotFoundError:
        return None
