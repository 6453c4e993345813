"""A small program that starts commands for `deep` and sees to it that none of their processes outlives it.

For each command it forks a warden, which adopts every process that the command leaves behind, however detached.
The warden ends them all when its line to `deep` closes, and the kernel closes that line even after `kill -9`.
It runs as a script with only the standard library, so that a fork costs next to nothing.
"""

import ctypes
import fcntl
import json
import os
import select
import signal
import socket
import stat
import sys
import time
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress

PR_SET_CHILD_SUBREAPER = 36
SECONDS_TO_SETTLE = 0.25
SECONDS_TO_OBEY = 0.5
PLACEHOLDER_MODE = 0o755 | stat.S_ISVTX
LIBC = ctypes.CDLL(None)


def serve(requests: socket.socket) -> None:
    """Each request is two descriptors: the warden's line, and where the command's output goes."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(requests, 1, 2)[1]:
        if os.fork() == 0:
            requests.close()
            os.set_inheritable(descriptors[0], False)
            os.set_inheritable(descriptors[1], False)
            try:
                Warden(socket.socket(fileno=descriptors[0])).watch(descriptors[1])
            finally:
                os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)


class Warden:
    """Reads one order from its line. Answers with the exit code, and whether the command left processes running."""

    def __init__(self, line: socket.socket) -> None:
        self.line = line
        self.leader = 0
        self.exit_code: int | None = None
        self.signals, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup)
        for number in (signal.SIGCHLD, signal.SIGTERM):
            signal.signal(number, lambda *_: None)
        if sys.platform == "linux":
            LIBC.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    def watch(self, output: int) -> None:
        order = json.loads(self.line.makefile("rb").readline())
        with ExitStack() as stack:
            try:
                for path in order["placeholders"]:
                    stack.enter_context(placeholder(path))
                self.spawn(order["argv"], order["cwd"], order["env"], output)
            except (OSError, ValueError) as error:
                os.write(output, f"Cannot start the command: {error}\n".encode(errors="replace"))
                return self.report(126, left_running=False)
            os.close(output)
            stack.callback(self.end_all)
            while self.anyone_left() and self.exit_code is None and self.wait():
                pass
            if self.exit_code is not None and not self.all_gone_within(SECONDS_TO_SETTLE):
                self.report(self.exit_code, left_running=True)
                while self.anyone_left() and self.wait():
                    pass
                return None
        return self.report(self.exit_code, left_running=False)

    def spawn(self, argv: list[str], cwd: str, env: dict[str, str], output: int) -> None:
        os.chdir(cwd)
        streams = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)]
        streams += [(os.POSIX_SPAWN_DUP2, output, stream) for stream in (1, 2)]
        ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
        self.leader = os.posix_spawn(argv[0], argv, env, file_actions=streams, setsid=True, setsigdef=ignored_by_python)

    def report(self, exit_code: int | None, *, left_running: bool) -> None:
        self.line.sendall(json.dumps([exit_code, left_running]).encode())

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
        return sys.platform != "linux" and send(-self.leader, 0)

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
    while True:
        with suppress(FileExistsError):
            os.mkdir(path, PLACEHOLDER_MODE)
        with suppress(FileNotFoundError):
            if not os.lstat(path).st_mode & stat.S_ISVTX:
                yield
                return
            folder = os.open(path, os.O_RDONLY)
            fcntl.flock(folder, fcntl.LOCK_SH)
            if os.fstat(folder).st_nlink:
                break
            os.close(folder)
    try:
        yield
    finally:
        with suppress(OSError):
            fcntl.flock(folder, fcntl.LOCK_UN)
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.listdir(folder):  # The user has moved in, so it is theirs now.
                os.fchmod(folder, os.fstat(folder).st_mode & 0o777)
            else:
                os.rmdir(path)
        os.close(folder)


if __name__ == "__main__":
    serve(socket.socket(fileno=0))
