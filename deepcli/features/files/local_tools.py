"""What programs on this machine can tell a search of its own disk."""

import os
import shutil
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

from deepcli.backends.shell.git import git_folders


def installed(program: str, project: Path) -> str | None:
    """The path of `program`, unless it is in the project, where the agent could have written it."""
    path = shutil.which(program)
    return path if path and not Path(path).resolve().is_relative_to(project) else None


@cache
def git_exclude_files(repository: Path, project: Path) -> list[Path]:
    """The user's global ignore file, and then the repository's own, which its worktrees share."""
    global_file = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
    if git := installed("git", project):
        with suppress(OSError, subprocess.SubprocessError):  # it fails if the key is not set
            command = [git, "-C", repository, "config", "--path", "core.excludesFile"]
            chosen = subprocess.run(command, input=b"", capture_output=True, check=True, timeout=5).stdout
            global_file = repository / os.fsdecode(chosen).removesuffix("\n")
    return [global_file, *(folder / "info/exclude" for folder in git_folders(repository)[-1:])]
