"""What is known of programs that do more than read: what they run, what they overwrite, and how to allow them."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path

from deepcli.features.permissions.arguments import split
from deepcli.features.permissions.git import git_call
from deepcli.features.permissions.places import runs_later_by_name
from deepcli.features.permissions.readers import READERS, essence, looks_at
from deepcli.features.permissions.script import Part, Script, parse

_WRAPPERS = {
    **dict.fromkeys(("time", "command", "builtin", "exec", "nohup", "setsid", "stdbuf", "busybox"), ""),
    "env": "-u -C",
    "nice": "-n",
    "timeout": "-s -k",
    "sudo": "-u -g",
    "doas": "-u",
    "xargs": "-n -P -I -d -L -a",
}
"""Programs that run their arguments, with the options of their own that take a value."""
_SHELLS = ("sh", "bash", "zsh", "dash")
_INTERPRETER = re.compile(r"python[\d.]*|node|ruby|perl|php|sh|bash|zsh|dash|source|\.")
_DESTROYERS = ("rm", "unlink", "shred", "truncate", "gzip", "gunzip", "bzip2", "xz")
_COPIERS = ("cp", "mv", "ln", "install", "rsync")
_CHANGERS = ("touch", "mkdir", "rmdir", "chmod", "chown")
_KNOWN = {*READERS, *_WRAPPERS, *_DESTROYERS, *_COPIERS, *_CHANGERS, "git", "dd", "tee"}
_FILE_NAMES = [re.compile(form) for form in (r"""[^\s'"`=(),;<>|&]+""", r"'([^'\n]+)'", r'"([^"\n]+)"')]
_HAS_SUBCOMMANDS = {
    *("git", "npm", "pnpm", "yarn", "bun", "deno", "npx", "cargo", "go", "make", "just", "uv", "uvx", "poetry"),
    *("pip", "pip3", "docker", "kubectl", "gh", "dotnet", "mvn", "gradle", "gradlew", "bundle", "rake", "mix"),
    *("swift", "ruff", "terraform", "apt", "apt-get", "brew", "composer", "pdm", "hatch", "pipenv", "conda"),
}
_ONLY_AS_SEEN = {
    *(*_WRAPPERS, *_DESTROYERS, *_COPIERS, *READERS, "chmod", "chown", "dd", "tee", "eval", "kill", "pkill"),
    *("curl", "wget", "ssh", "scp", "nc"),
}
_FETCHES = re.compile(
    r"(?:curl|wget|ssh|scp|gh|docker|kubectl|sudo|apt|apt-get|brew)\b"
    r"|(?:npm|pnpm|yarn|bun|pip3?|uv|uv pip|python3? -m pip|poetry|cargo|go|bundle)"
    r" (?:i|install|ci|add|sync|get|fetch|update|publish)(?: |$)"
)


@dataclass
class Targets:
    changed: list[Path] = field(default_factory=list[Path])
    lost: list[Path] = field(default_factory=list[Path])
    """Of those, the ones whose contents may be gone afterwards."""


def unfolded(script: Script, depth: int = 8) -> Script:
    """`script` with what its commands run in turn, as far as that can be made out: `sudo rm`, `sh -c '…'`."""
    whole = Script([], [*script.reads], [*script.writes], script.opaque, script.text)
    for part in script.parts:
        whole.parts.append(part)
        for inner in _run_by(part) if depth else ():
            inner = unfolded(inner, depth - 1)
            whole.parts += inner.parts
            whole.reads += inner.reads
            whole.writes += inner.writes
    return whole


def _run_by(part: Part) -> Iterator[Script]:
    args = part.argv[1:]
    if part.program in _WRAPPERS and args[:1] != ("-v",):
        start, valued = 0, _WRAPPERS[part.program].split()
        while start < len(args) and re.match(r"-|\w+=|[\d.]+[smh]?$", args[start]):
            start += 2 if args[start] in valued else 1
        if args[start:]:
            yield Script([Part(args[start:], args[start:], part.cwd, literal=part.literal and part.program != "xargs")])
    elif part.program in _SHELLS and (given := split(args, "-o")).has("-c") and given.operands:
        yield parse(given.operands[0], part.cwd)
    elif part.program == "eval":
        yield parse(" ".join(args), part.cwd)
    elif part.program == "find":
        for start, arg in enumerate(args, 1):
            words = tuple(takewhile(lambda word: word not in (";", "+"), args[start:]))
            if arg in ("-exec", "-execdir", "-ok", "-okdir") and words:
                found = tuple(map(str, looks_at(part)[1])) or (".",)
                argv = tuple(name for word in words for name in (found if word == "{}" else [word]))
                yield Script([Part(words, argv, part.cwd)])


def spellings(part: Part) -> list[tuple[str, ...]]:
    """The ways in which a deny or ask rule might name this command."""
    found = [(*part.variables, *part.words), part.words, (part.program, *part.argv[1:])]
    if part.program == "git":
        call = git_call(part.argv[1:])
        found.append(("git", call.subcommand, *call.args))
    return found


def targets(part: Part) -> Targets:
    """The files that a well-known program is told to change. Where a variable names them, any file may be lost."""
    given = split(part.argv[1:], {"truncate": "-s", "mkdir": "-m"}.get(part.program, "-t --target-directory"))
    paths = [part.cwd / name for name in given.operands]
    unnamed = [] if part.literal else [part.cwd]
    match part.program:
        case name if name in _DESTROYERS:
            return Targets([*map(_entry, paths)], paths + unnamed)
        case name if name in _CHANGERS:
            return Targets(paths)
        case "tee":
            return Targets(paths, [] if given.has("-a --append") else paths)
        case "sed" | "perl" if given.has("-i --in-place"):
            files = [part.cwd / name for name in _edited_in_place(part)]
            return Targets(files, files + unnamed)
        case "dd":
            outputs = [part.cwd / name[3:] for name in given.operands if name.startswith("of=")]
            return Targets(outputs, outputs)
        case "sort":
            outputs = [part.cwd / name for name in split(part.argv[1:], "-o --output").values("-o --output")]
            return Targets(outputs, outputs)
        case name if name in _COPIERS and paths:
            *sources, into = paths + [part.cwd / folder for folder in given.values("-t --target-directory")]
            merges = os.path.isdir(into) and not given.has("--delete -T")
            replaced = [into / source.name for source in sources] if merges else [into]
            changed = replaced + (sources if name == "mv" else [])
            return Targets(changed, changed)
        case "find" if "-delete" in part.argv:
            roots = looks_at(part)[1] or [part.cwd]
            return Targets(roots, _found_by(part, roots))
        case "git":
            return Targets([], _discarded_by_git(part))
        case _:
            return Targets()


def files_left_to_the_unknown(script: Script) -> Iterator[Path]:
    """The files that are named to a program of which nothing is known, be it within its code or a here-document."""
    unknown = [part for part in script.parts if part.program not in _KNOWN or _INTERPRETER.fullmatch(part.program)]
    texts = {(part.cwd, word) for part in unknown for word in part.argv[1:]}
    if script.opaque and (unknown or any("$" in path.name for path in script.writes)):
        texts |= {(part.cwd, script.text) for part in script.parts}
    names = {(cwd, name) for cwd, text in texts for form in _FILE_NAMES for name in form.findall(text)}
    return (cwd / name for cwd, name in sorted(texts | names) if os.path.isfile(os.path.join(cwd, name)))


def _edited_in_place(part: Part) -> list[str]:
    given = split([arg for arg in part.argv[1:] if arg], "-e -f --expression --file")  # BSD's sed has `-i ''`.
    return given.operands if given.has("-e -f --expression --file") and "-ie" not in part.argv else given.operands[1:]


def _entry(path: Path) -> Path:
    """Removing a link changes the folder that it is in, and not what it leads to."""
    return path.parent if os.path.islink(path) and not runs_later_by_name(path.name) else path


def _found_by(find: Part, roots: list[Path]) -> list[Path]:
    """At least the files that a `find` selects."""
    name = find.argv[find.argv.index("-name") + 1 :][:1] if "-name" in find.argv[: find.argv.index("-delete")] else ()
    if not name or not re.fullmatch(r"[^/*]*(?:\*[^/*]*)?", name[0]) or {"-o", "-or", "!", "-not"} & {*find.argv}:
        return roots
    return [path for root in roots for path in (root.rglob(name[0]) if os.path.isdir(root) else [root])]


def _discarded_by_git(part: Part) -> list[Path]:
    call = git_call(part.argv[1:])
    given, folder = split(call.args), part.cwd / call.folder
    named = [folder / name for name in given.operands]
    match call.subcommand:
        case "clean" if not given.has("-n --dry-run"):
            return named or [folder]
        case "reset" if given.has("--hard"):
            return [folder]
        case "rm" | "restore" | "checkout" if not given.has("--cached --staged"):
            return named
        case _:
            return []


def handles_files(part: Part) -> bool:
    """Whether its operands are known to be files. Those of `python -m http.server /` may be anything."""
    known = (*READERS, *_COPIERS, "git", "tar", "zip", "less", "more", "pushd")
    return part.program in known and not _INTERPRETER.fullmatch(part.program)


def cannot_work_in_sandbox(part: Part) -> bool:
    """Said of a command that is not read-only: it needs the network, or `.git`."""
    return part.program == "git" or _FETCHES.match(" ".join([part.program, *part.argv[1:]])) is not None


def narrowest_prefix(part: Part) -> str | None:
    """The words for a rule on this command and its close kin, such as the same test runner on another file."""
    part = essence(part)
    words = part.words[: _words_that_matter(replace(part, argv=part.words))]
    if any("*" in word or "\n" in word for word in words) or (not part.literal and "$" in "".join(words)):
        return None
    return shlex.join([*part.variables, *words])


def _words_that_matter(part: Part) -> int:
    words = part.words
    second = words[1] if len(words) > 1 else "-"
    if _INTERPRETER.fullmatch(part.program):
        if second == "-m" and len(words) > 2:
            return 2 + _words_that_matter(part.after(2))
        return len(words) if second.startswith("-") else 2
    if part.program in _HAS_SUBCOMMANDS:
        if second in ("run", "exec", "pip") and len(words) > 2 and part.program not in ("cargo", "go"):
            return len(words) if words[2].startswith("-") else 2 + _words_that_matter(part.after(2))
        nested = part.program in ("gh", "docker") or second in ("stash", "remote", "worktree", "submodule")
        only_as_seen = second.startswith("-") or second in ("reset", "clean", "checkout", "restore", "config", "branch")
        return len(words) if only_as_seen else 2 + nested
    return len(words) if part.program in _ONLY_AS_SEEN else 1
