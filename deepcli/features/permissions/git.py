"""Which of git's commands only read, and whether a repository's own config would make them run something."""

import os
import re
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from deepcli.features.permissions.arguments import split

SHOWS_NAMES = (
    *("status", "ls-files", "ls-tree", "rev-parse", "rev-list", "describe", "shortlog", "merge-base", "name-rev"),
    *("show-ref", "show-branch", "for-each-ref", "count-objects", "check-ignore", "check-attr", "cherry", "version"),
)
_SHOWS_CONTENTS = ("diff", "log", "show", "blame", "grep", "cat-file", "diff-tree", "diff-index", "range-diff")
_READING_VERBS = {"stash": ("list", "show"), "worktree": ("list",), "remote": ("get-url",), "notes": ("list", "show")}
_WRITES_OR_RUNS = "--output --ext-diff --textconv --open-files-in-pager --no-index --help --show-signature"
_HARMLESS_GLOBALS = ("--no-pager", "-P", "--no-optional-locks", "--literal-pathspecs", "--version")
_FILTERS = "--contains --no-contains --merged --no-merged --points-at"
_LISTING = f"-l --list --sort --format --color --no-color --column --no-column -i --ignore-case {_FILTERS}"
_GITLINK_MODE = (0o160000).to_bytes(4)
_NAMES_A_PROGRAM = re.compile(
    r"^(?:local|worktree)\t(?:core\.fsmonitor|diff\.external|diff\..*\.(?:command|textconv)|filter\.|gpg\.|hook\."
    r"|merge\..*\.driver|extensions\.partialclone|remote\..*\.promisor)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class GitCall:
    folder: str
    """What `-C` adds up to."""
    configured: bool
    """It has options before the subcommand that may change what runs, such as `-c`."""
    subcommand: str
    args: Sequence[str]


def git_call(args: Sequence[str]) -> GitCall:
    folder, configured, rest = "", False, iter(args)
    for arg in rest:
        if arg == "-C":
            folder = os.path.join(folder, next(rest, ""))
        elif not arg.startswith("-"):
            return GitCall(folder, configured, arg, list(rest))
        elif arg not in _HARMLESS_GLOBALS:
            configured = True
            if arg in ("-c", "--git-dir", "--work-tree", "--namespace"):
                next(rest, "")
    return GitCall(folder, configured, "version", [])


def only_reads(call: GitCall) -> bool:
    given = split(call.args, "--sort --format")
    given.options = [option for option in given.options if option[0] != "--text"]  # not short for --textconv
    verb = call.args[0] if call.args else ""
    if call.configured or given.has(_WRITES_OR_RUNS) or any(arg.startswith("--output") for arg in call.args):
        return False
    match call.subcommand:
        case "branch" | "tag":
            own = "-a --all -r --remotes -v --verbose --show-current" if call.subcommand == "branch" else "-n"
            return given.only(f"{_LISTING} {own}") and (not given.operands or given.has(f"-l --list {_FILTERS}"))
        case "config":
            asks = "-l --list --get --get-all --get-regexp"
            one_key = len(given.operands) == 1 and "." in given.operands[0]
            known = given.only(f"{asks} --local --global --show-origin --show-scope --name-only")
            return known and (verb in (*asks.split(), "get", "list") or one_key or not given.operands)
        case "remote" if not given.operands:
            return given.only("-v --verbose")
        case "reflog":
            return given.operands[:1] in ([], ["show"], ["HEAD"]) or (verb == "-n" and len(given.operands) == 1)
        case "grep":
            return not given.has("-O")
        case "cat-file":
            return not given.has("--filters")
        case name:
            return name in SHOWS_NAMES or name in _SHOWS_CONTENTS or verb in _READING_VERBS.get(name, ())


def prints_files(call: GitCall) -> bool:
    """Whether its output has lines of files, and not only their names or commits."""
    given = split(call.args)
    if call.subcommand not in (*_SHOWS_CONTENTS, "stash", "reflog"):
        return False
    if given.has("-p -u -U --patch --patch-with-stat --unified --cc --binary --word-diff --color-words"):
        return True
    summarizes = given.has("--stat --numstat --shortstat --name-only --name-status --no-patch --quiet")
    return call.subcommand not in ("log", "stash", "reflog") and not summarizes


def may_run_programs(folder: Path) -> bool:
    """Whether even `git status` in `folder` might start a program that the repository names."""

    def ask(*args: str) -> str:
        done = subprocess.run(["git", *args], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=5)
        return os.fsdecode(done.stdout).strip()

    try:
        paths = ask("rev-parse", "--git-path", "hooks/post-index-change", "--git-path", "index")
        hook, index = (folder / name for name in paths.rpartition("\n")[::2])
        has_submodule = index.is_file() and _GITLINK_MODE in index.read_bytes()  # It has a config of its own.
        settings = ask("config", "--list", "--name-only", "--show-scope")
    except (OSError, subprocess.TimeoutExpired):
        return True
    return bool(_NAMES_A_PROGRAM.search(settings)) or hook.is_file() or has_submodule
