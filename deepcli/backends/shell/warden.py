"""A small program that runs commands for `deep`, one at a time, and sees that none of their processes outlives it.

It adopts every process that a command leaves behind, however detached, and ends them all when its line to `deep`
closes. The kernel closes that line even after `kill -9`. It runs as a script, with only the standard library.
"""

import ctypes
import fcntl
import json
import os
import select
import signal
import socket
import stat
import subprocess
import sys
import time
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

PR_SET_CHILD_SUBREAPER = 36
CANNOT_START = 126
SECONDS_TO_SETTLE = 0.25
SECONDS_TO_OBEY = 0.5
PLACEHOLDER_MODE = 0o755 | stat.S_ISVTX


class Warden:
    """An order is a descriptor for the output, then a line of JSON. The answer is `[exit code, left running]`."""

    def __init__(self, line: socket.socket) -> None:
        self.line = line
        self.leader = 0
        self.exit_code: int | None = None
        self.signals, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda _number, _frame: None)
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    def serve(self) -> None:
        orders = self.line.makefile("rb")
        while descriptors := socket.recv_fds(self.line, 1, 1)[1]:
            os.set_inheritable(descriptors[0], False)
            if not self.carry_out(json.loads(orders.readline()), descriptors[0]):
                return

    def carry_out(self, order: dict[str, Any], output: int) -> bool:
        """Whether the command ended with all its processes, so that another can follow."""
        self.exit_code = None
        with ExitStack() as stack:
            try:
                for path in order["placeholders"]:
                    stack.enter_context(placeholder(path))
                self.spawn(order["argv"], order["cwd"], order["env"], output)
            except (OSError, ValueError) as error:
                os.write(output, f"Cannot start the command: {error}\n".encode(errors="replace"))
                self.exit_code = CANNOT_START
            else:
                stack.callback(self.end_all)
            os.close(output)
            while self.exit_code is None and self.wait():
                self.anyone_left()
            if self.exit_code is not None and not self.all_gone_within(SECONDS_TO_SETTLE):
                self.report(left_running=True)
                while self.anyone_left() and self.wait():
                    pass
                return False
        self.report(left_running=False)
        return True

    def spawn(self, argv: list[str], cwd: str, env: dict[str, str], output: int) -> None:
        """Not `os.posix_spawn`, which cannot start a session in portable builds of Python, such as conda's."""
        process = subprocess.Popen(
            argv, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
        self.leader, process.returncode = process.pid, 0  # `anyone_left` reaps it, and `Popen` must not

    def report(self, *, left_running: bool) -> None:
        self.line.sendall(json.dumps([self.exit_code, left_running]).encode())

    def wait(self) -> bool:
        """Sleep until a process may have ended. False once `deep` has hung up."""
        ready = select.select([self.signals, self.line], [], [], 1)[0]
        if self.signals in ready:
            os.read(self.signals, 4096)
        return self.line not in ready

    def all_gone_within(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while self.anyone_left():
            if time.monotonic() > deadline:
                return False
            if select.select([self.signals], [], [], 0.01)[0]:
                os.read(self.signals, 4096)
        return True

    def anyone_left(self) -> bool:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self.leader:
                    code = os.waitstatus_to_exitcode(ended[1])
                    self.exit_code = code if code >= 0 else 128 - code
            return True
        return sys.platform != "linux" and self.leader > 0 and send(-self.leader, 0)

    def end_all(self) -> None:
        """Ask first, so that programs can drop their lock files. Then insist, for as long as new processes appear."""
        for number in (signal.SIGTERM, *[signal.SIGKILL] * 10):
            if not self.anyone_left():
                return
            for pid in (*descendants(), -self.leader):
                send(pid, number)
            self.all_gone_within(SECONDS_TO_OBEY)


def send(pid: int, number: int) -> bool:
    try:
        os.kill(pid, number)
    except OSError:
        return False
    return True


def descendants() -> list[int]:
    if sys.platform != "linux":
        return []
    children: dict[int, list[int]] = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as status:
            children.setdefault(int(status.read().rpartition(b")")[2].split()[1]), []).append(int(pid))
    family = [os.getpid()]
    for pid in family:
        family.extend(children.get(pid, []))
    return family[1:]


@contextmanager
def placeholder(path: str) -> Generator[None]:
    """Keep something at `path` for the sandbox to mount over: if nothing is there, an empty folder, which git ignores.

    Its sticky bit tells it from a folder of the user's. Whoever needs it holds a shared lock, and the last removes it.
    """
    if (folder := hold(path)) is None:
        yield
        return
    try:
        yield
    finally:
        with suppress(OSError):
            fcntl.flock(folder, fcntl.LOCK_UN)
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.listdir(folder):  # The user has moved in, so it is theirs now.
                os.fchmod(folder, os.fstat(folder).st_mode & 0o777)
            elif os.fstat(folder).st_nlink:
                os.rmdir(path)
        os.close(folder)


def sweep(path: str) -> None:
    """Remove a placeholder that no one holds, as after a power cut."""
    if os.path.isdir(path) and os.lstat(path).st_mode & stat.S_ISVTX:
        with placeholder(path):
            pass


def hold(path: str) -> int | None:
    """The placeholder, locked. `None` if something else is there, or if no one may create anything there."""
    while os.access(os.path.dirname(path), os.W_OK):
        with suppress(FileExistsError):
            os.mkdir(path, PLACEHOLDER_MODE)
        with suppress(FileNotFoundError):  # Its last holder may remove it at any moment, until we hold it too.
            if not os.lstat(path).st_mode & stat.S_ISVTX:
                return None
            folder = os.open(path, os.O_RDONLY)
            fcntl.flock(folder, fcntl.LOCK_SH)
            if os.fstat(folder).st_nlink:
                return folder
            os.close(folder)
    return None


if __name__ == "__main__":
    Warden(socket.socket(fileno=0)).serve()
