"""The sandbox on macOS: `sandbox-exec`. It has no namespaces, so the loopback is the machine's own."""

import json
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from deepcli.backends.shell.process import Launch
from deepcli.backends.shell.sandbox import Boundary, Sandbox

PROGRAM = "/usr/bin/sandbox-exec"
_BASE = """(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read* ipc-posix-sem ipc-posix-shm pseudo-tty user-preference-read)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.bsd.dirhelper"))
(allow file-write-data file-ioctl (literal "/dev/null" "/dev/zero" "/dev/ptmx" "/dev/dtracehelper") (subpath "/dev/fd"))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote ip "localhost:*"))"""


class Seatbelt(Sandbox):
    name = "sandbox-exec"
    _scratch: tempfile.TemporaryDirectory[str] | None = None

    def try_out(self) -> str:
        try:
            argv = [PROGRAM, "-p", _BASE, "/usr/bin/true"]
            subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            reason = getattr(error, "stderr", b"").decode(errors="replace").strip() or error
            return f"sandbox-exec cannot start ({reason}). It does not work from within another sandbox."
        return ""

    def is_private(self, path: Path) -> bool:
        return False

    def wrap(self, launch: Launch, boundary: Boundary, cache: Path, *, writable: bool) -> Launch:
        self._scratch = self._scratch or tempfile.TemporaryDirectory(prefix="deep-sandbox-", ignore_cleanup_errors=True)
        scratch = Path(self._scratch.name).resolve()
        rules = profile(boundary, [scratch, cache], writable=writable)
        return replace(launch, argv=[PROGRAM, "-p", rules, *launch.argv], env=launch.env | {"TMPDIR": str(scratch)})

    def close(self) -> None:
        if self._scratch:
            self._scratch.cleanup()
            self._scratch = None


def profile(boundary: Boundary, private: list[Path], *, writable: bool) -> str:
    """Of the rules that match, the last one holds: so deeper paths come later."""
    rules = [(path, "allow file-read* file-write*") for path in private]
    rules += [(path, "allow file-read*" + " file-write*" * writable) for path in boundary.project]
    rules += [(path, "allow file-read*") for path in boundary.readable]
    rules += [(path, "deny file-write*") for path in (*boundary.protected, *boundary.reserved)]
    rules += [(path, "deny file-read-data file-write*") for path in boundary.hidden]
    rules.sort(key=lambda rule: len(rule[0].parts))
    lines = [f"({rule} (subpath {_quoted(path)}))" for path, rule in rules]
    # Rules go by name, so a folder above a guarded path must keep its own.
    above = {parent for path in (*boundary.hidden, *boundary.protected) for parent in path.parents}
    lines += [f"(deny file-write-unlink (literal {_quoted(path)}))" for path in sorted({*above, *boundary.fixed})]
    return "\n".join([_BASE, *lines])


def _quoted(path: Path) -> str:
    return json.dumps(str(path), ensure_ascii=False)
