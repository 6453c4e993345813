"""The commands that print from files which they find by themselves, and so may come upon a secret."""

import os
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path

from deepcli.backends.shell.git import is_tracked
from deepcli.features.permissions import git
from deepcli.features.permissions.arguments import Arguments, split
from deepcli.features.permissions.places import real, within
from deepcli.features.permissions.readers import READERS, looks_at
from deepcli.features.permissions.script import Part

Finds = Callable[[Path], bool]


def finder(part: Part, *, sandboxed: bool) -> Finds | None:
    """Whether `part` may print from a given secret. `None` if it cannot from any."""
    if part.program == "git":
        return _in_git(part, sandboxed=sandboxed)
    if sandboxed or part.program not in READERS:
        return None
    given = split(part.argv[1:], READERS[part.program].valued)
    takes = _names_taken(part, given)
    folders = [real(path) for path in looks_at(part)[1] if os.path.exists(path)] or [real(part.cwd)]
    return takes and (lambda path: path not in folders and within(path, folders) and takes(path.name))


def _names_taken(part: Part, given: Arguments) -> Callable[[str], bool] | None:
    match part.program:
        case "rg" if not given.has("--files"):
            hidden_too = given.has("-. -u -g -t --hidden --unrestricted --glob --iglob")
            return lambda name: hidden_too or not name.startswith(".")
        case "grep" | "egrep" | "fgrep" if given.has("-r -R -d --recursive --dereference-recursive --directories"):
            globs = [] if given.has("--exclude") else given.values("--include")  # Together, their order decides.
            return lambda name: not globs or any("[" in glob or fnmatchcase(name, glob) for glob in globs)
        case "diff" if any(os.path.isdir(part.cwd / name) for name in given.operands):
            return lambda _: True
        case _:
            return None


def _in_git(part: Part, *, sandboxed: bool) -> Finds | None:
    """In the sandbox, git takes a tracked secret for a binary file, and shows it only if it is told to."""
    call = git.git_call(part.argv[1:])
    given = split(call.args)
    if not git.prints_files(call) or (sandboxed and not given.has("-a --text --binary")):
        return None
    named = [real(path) for path in looks_at(part)[1] if os.path.exists(path) and path != part.cwd / call.folder]

    def finds(path: Path) -> bool:
        in_reach = not named or (path not in named and within(path, named))
        return in_reach and (given.has("--untracked") or is_tracked(path))

    return finds
