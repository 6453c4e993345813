"""The sandbox on Linux: bubblewrap.

The network, which is a loopback and nothing else, belongs to an idle process that lives as long as the conversation, so
that a server started by one command answers the next. A command that may write gets fresh mounts and process ids.
Read-only commands take turns in one set, for as long as nothing that it hides has changed.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path

from deepcli.backends.shell.git import GitView, git_folders
from deepcli.backends.shell.process import BARE_PYTHON, WARDEN, Launch
from deepcli.backends.shell.sandbox import HIDDEN_NOTICE, Boundary, Sandbox

MAX_MOUNTS = 2000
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
        self._nsenter = nsenter
        self.bwrap = (bwrap, *_ISOLATION)

    def enter(self, fixed_links: Sequence[Path] = ()) -> tuple[str, ...]:
        """The start of a command line that runs the rest in this network."""
        if fixed_links:
            return (*BARE_PYTHON, str(WARDEN.with_name("links.py")), self.pid, *map(str, fixed_links), "--")
        return (self._nsenter, "--target", self.pid, "--user", "--net", "--preserve-credentials")

    def close(self) -> str:
        return self.holder.communicate()[1].decode(errors="replace")


class Bubblewrap(Sandbox):
    name = "bubblewrap"
    _home: _Home | None = None

    def try_out(self) -> str:
        if not all(self._programs):
            return "bubblewrap is not installed. Install the packages bubblewrap and util-linux (apt, dnf or pacman)."
        home = self._open()
        if home.pid:
            argv = [*home.enter(), *home.bwrap, "true"]
            trial = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)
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
        home, env = self._open(), launch.env | {"TMPDIR": str(_TMP)}
        stand_ins = tuple(home.git.stand_ins(boundary, env).items())
        bwrap = [*home.bwrap, *_mounts(boundary, home.scratch, cache, env.get("PATH", ""), stand_ins, writable)]
        if writable:
            argv, reserved = [*bwrap, "--chdir", launch.cwd, "--", *launch.argv], [*map(str, boundary.reserved)]
            links = [path for path in boundary.fixed if path.is_symlink()]
            return Launch(argv, launch.cwd, env, reserved, within=home.enter(links), version=[*map(_identity, links)])
        # These mounts need no placeholders, so they can stay for the next command. One is lost if its file is replaced.
        version = (
            [_identity(path) for path in (*boundary.hidden, *chain(*stand_ins))],
            boundary.project[0].stat().st_ino,
        )
        return Launch(launch.argv, launch.cwd, env, within=(*home.enter(), *bwrap, "--as-pid-1", "--"), version=version)

    def close(self) -> None:
        if home := self._home:
            self._home = None
            home.close()

    @cached_property
    def _programs(self) -> tuple[str, str]:
        """Never from the project, where an earlier command could have put its own."""
        folders = (Path(folder).resolve() for folder in os.get_exec_path())
        path = os.pathsep.join(str(folder) for folder in folders if not folder.is_relative_to(self._project))
        return shutil.which("bwrap", path=path) or "", shutil.which("nsenter", path=f"{os.defpath}:{path}") or ""

    def _open(self) -> _Home:
        if self._home is None or self._home.holder.poll() is not None:
            self._home = _Home(*self._programs)
        return self._home


@lru_cache(maxsize=16)
def _mounts(
    boundary: Boundary, scratch: Path, cache: Path, path: str, stand_ins: tuple[tuple[Path, Path], ...], writable: bool
) -> list[str]:
    mounts = {_TMP: ["--bind", f"{scratch}/tmp"]}
    for needed in (*_needed_anywhere(boundary.project[0], path), *boundary.readable):
        if any(needed != cover and needed.is_relative_to(cover) for cover in (_TMP, _RUN, *boundary.hidden)):
            mounts[needed] = ["--ro-bind-try", str(needed)]
    mounts[cache] = ["--bind", str(cache)]
    mounts |= {folder: ["--bind" if writable else "--ro-bind", str(folder)] for folder in boundary.project}
    if writable:
        mounts |= {folder: ["--bind", str(folder)] for folder in boundary.fixed if not folder.is_symlink()}
        guarded = _outermost([*boundary.protected, *boundary.reserved], boundary.project)
        mounts |= {place: ["--ro-bind-try", str(place)] for place in guarded}
    in_view = [place for place in mounts if place != _TMP]
    for secret in _outermost(boundary.hidden, [*boundary.project, *boundary.readable]):
        if not secret.is_relative_to(_TMP) or any(map(secret.is_relative_to, in_view)):
            mounts[secret] = ["--tmpfs"] if secret.is_dir() else ["--ro-bind", f"{scratch}/hidden"]
    mounts |= {place: ["--ro-bind", str(stand_in)] for place, stand_in in stand_ins}
    if len(mounts) > MAX_MOUNTS:
        raise OSError(
            f"The sandbox cannot guard {len(mounts):,} separate paths. The user can name a folder of test keys in "
            "sandbox.expose_files, or hide one whole with a deny rule such as read_file(keys/**)."
        )
    words = [word for place in sorted(mounts) for word in (*mounts[place], str(place))]
    return words + [word for place in mounts if mounts[place] == ["--tmpfs"] for word in ("--remount-ro", str(place))]


def _needed_anywhere(project: Path, path: str) -> list[Path]:
    """What work needs even if it lies in `/tmp` or `/run`: the home folder, the main worktree, the tools."""
    needed = [Path.home().resolve(), *git_folders(project), Path(sys.base_prefix).resolve(), WARDEN]
    for folder in path.split(os.pathsep):
        if folder.startswith(("/tmp/", "/run/")):
            tools = Path(os.path.normpath(folder))
            needed.append(tools.parent if tools.name == "bin" and len(tools.parts) > 3 else tools)
    return needed


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        found = path.lstat()
    except OSError:
        return None
    return found.st_ino, found.st_ctime_ns


def _outermost(paths: Sequence[Path], reopened: Sequence[Path]) -> list[Path]:
    """`paths` less those that another already covers. Every mount costs time."""
    kept: dict[str, Path] = {}
    for path in sorted(set(paths)):
        above = next((parent for parent in path.parents if str(parent) in kept or parent in reopened), None)
        if above is None or above in reopened:
            kept[str(path)] = path
    return list(kept.values())
