"""Whether the process behind a running call is alive and, if it was killed, when."""

import fcntl
import math
import secrets
import subprocess
from contextlib import suppress
from pathlib import Path

from deepcli.backends import lifeline

ALIVE = math.inf


class Lease:
    """A locked file, shared with a witness: a shell that waits for this process and its commands to go.

    The witness then writes a line and exits, which frees the lock and leaves the moment of death as the file's time.
    That is what tells the work of a command that was cut off from what the user did afterwards.
    """

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self.path = folder / secrets.token_hex(8)
        with self.path.open("wb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            self._witness = subprocess.Popen(
                ["/bin/sh", "-c", "while read _; do :; done; echo"],
                stdin=lifeline.WATCHED_END,
                stdout=file,
                stderr=subprocess.DEVNULL,
                cwd="/",
                env={},
                start_new_session=True,
            )

    def close(self) -> None:
        with suppress(OSError):
            self.path.write_bytes(b"\n")
        self._witness.kill()
        self._witness.wait()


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
