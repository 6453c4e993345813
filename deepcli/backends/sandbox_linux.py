"""The sandbox on Linux: bubblewrap.

Each command gets mounts and process ids of its own. The network, which is a loopback and nothing else, belongs to an
idle process that lives as long as the conversation, so that a server started by one command answers the next.
"""

import os
import shutil
import subprocess
import tempfile
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from deepcli.backends.sandbox import HIDDEN_NOTICE, Boundary, Sandbox
from deepcli.backends.sandbox_git import GitView, git_folders
from deepcli.backends.shell_process import Launch

_TMP, _RUN = Path("/tmp"), Path("/run")
_ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--cap-drop", "ALL"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--tmpfs", str(_RUN)),
)
_HOLD = """
"$1" --unshare-user --unshare-net --dev-bind / / /bin/sh -c 'echo $$; read -r _'
chmod -R u+rwX "$2"; rm -rf "$2"
"""


class _Home:
    """The network and the scratch folder. Both go when its standard input closes, as it does however `deep` ends."""

    def __init__(self, bwrap: str, nsenter: str) -> None:
        self.scratch = Path(tempfile.mkdtemp(prefix="deep-sandbox-")).resolve()
        (self.scratch / "tmp").mkdir()
        (self.scratch / "hidden").write_text(f"{HIDDEN_NOTICE}\n")
        self.git = GitView(self.scratch)
        pipe, argv = subprocess.PIPE, ["/bin/sh", "-c", _HOLD, "deep-sandbox", bwrap, str(self.scratch)]
        self.holder = subprocess.Popen(
            argv, stdin=pipe, stdout=pipe, stderr=pipe, cwd="/", env={"PATH": os.defpath}, start_new_session=True
        )
        assert self.holder.stdout
        self.pid = self.holder.stdout.readline().decode().strip()
        self.enter = [nsenter, "--target", self.pid, "--user", "--net", "--preserve-credentials", bwrap, *_ISOLATION]

    def close(self) -> str:
        return self.holder.communicate()[1].decode(errors="replace")


class Bubblewrap(Sandbox):
    name = "bubblewrap"
    _home: _Home | None = None

    @cached_property
    def problem(self) -> str:
        if not all(self._programs):
            return "bubblewrap is not installed. Install the packages bubblewrap and util-linux (apt, dnf or pacman)."
        home = self._open()
        if home.pid:
            trial = subprocess.run([*home.enter, "true"], stdin=subprocess.DEVNULL, capture_output=True, text=True)
            if trial.returncode == 0:
                return ""
            complaint = trial.stderr + home.close()
        else:
            complaint = home.close()
        self._home = None
        return (
            f"bubblewrap cannot start ({complaint.strip()}). It needs unprivileged user namespaces: on Ubuntu, see "
            "the sysctl kernel.apparmor_restrict_unprivileged_userns; in a container, its seccomp profile."
        )

    def is_private(self, path: Path) -> bool:
        return path.is_relative_to(_TMP)

    def wrap(self, launch: Launch, boundary: Boundary, cache: Path, *, writable: bool) -> Launch:
        home = self._open()
        mounts = {_TMP: ["--bind", f"{home.scratch}/tmp"]}
        for path in (*_needed_from_covered_folders(launch, boundary), *boundary.readable):
            if any(path != cover and path.is_relative_to(cover) for cover in (_TMP, _RUN, *boundary.hidden)):
                mounts[path] = ["--ro-bind-try", str(path)]
        mounts[cache] = ["--bind", str(cache)]
        mounts |= {path: ["--bind" if writable else "--ro-bind", str(path)] for path in boundary.project}
        if writable:
            guarded = _outermost([*boundary.protected, *boundary.reserved], boundary.project)
            mounts |= {path: ["--ro-bind", str(path)] for path in guarded}
        for path in _outermost(boundary.hidden, [*boundary.project, *boundary.readable]):
            if any(path.is_relative_to(shown) for shown in mounts if shown != _TMP) or not self.is_private(path):
                mounts[path] = ["--tmpfs"] if path.is_dir() else ["--ro-bind", f"{home.scratch}/hidden"]
        env = launch.env | {"TMPDIR": str(_TMP)}
        mounts |= {path: ["--ro-bind", str(stand_in)] for path, stand_in in home.git.stand_ins(boundary, env).items()}
        argv = [*home.enter]
        for path in sorted(mounts, key=lambda path: len(path.parts)):
            argv += [*mounts[path], str(path)]
        argv += [word for path, how in mounts.items() if how == ["--tmpfs"] for word in ("--remount-ro", str(path))]
        argv += ["--chdir", launch.cwd, "--", *launch.argv]
        return replace(launch, argv=argv, env=env, placeholders=[str(path) for path in boundary.reserved if writable])

    def close(self) -> None:
        if home := self._home:
            self._home = None
            home.close()

    @cached_property
    def _programs(self) -> tuple[str, str]:
        """The system's own, before any on the `PATH`, which may lead into the project."""
        path = os.pathsep.join([os.defpath, *os.get_exec_path()])
        return shutil.which("bwrap", path=path) or "", shutil.which("nsenter", path=path) or ""

    def _open(self) -> _Home:
        if self._home is None or self._home.holder.poll() is not None:
            self._home = _Home(*self._programs)
        return self._home


def _needed_from_covered_folders(launch: Launch, boundary: Boundary) -> list[Path]:
    """What work needs even if it lies in `/tmp` or `/run`: the home folder, the tools, the main worktree."""
    needed = [Path.home().resolve(), *git_folders(boundary.project[0])]
    for folder in launch.env.get("PATH", "").split(os.pathsep):
        if folder.startswith(("/tmp/", "/run/")):
            tools = Path(os.path.normpath(folder))
            needed.append(tools.parent if tools.name == "bin" and len(tools.parts) > 3 else tools)
    return needed


def _outermost(paths: list[Path], reopened: list[Path]) -> list[Path]:
    """`paths` less those that another already covers. Every mount costs time."""
    kept: dict[str, Path] = {}
    for path in sorted(set(paths)):
        above = next((parent for parent in path.parents if str(parent) in kept or parent in reopened), None)
        if above is None or above in reopened:
            kept[str(path)] = path
    return list(kept.values())
