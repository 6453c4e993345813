"""Rules: `tool` or `tool(pattern)`, in our spelling or in Claude Code's."""

import glob
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from deepcli.errors import UsageError

COMMAND_TOOLS = ("execute", "unsandboxed")
READ_TOOLS = ("read_file", "ls", "glob", "grep")
WRITE_TOOLS = ("write_file", "edit_file")
_BUILT_IN = (*COMMAND_TOOLS, *READ_TOOLS, *WRITE_TOOLS, "web_fetch", "web_search", "task", "load_skill", "remember")
_CLAUDE_TOOLS = {
    "Bash": ("execute",),
    "Read": ("read_file",),
    "LS": ("ls",),
    "Glob": ("glob",),
    "Grep": ("grep",),
    "Write": ("write_file",),
    "Edit": WRITE_TOOLS,
    "MultiEdit": WRITE_TOOLS,
    "WebFetch": ("web_fetch",),
    "WebSearch": ("web_search",),
    "Task": ("task",),
    "Agent": ("task",),
    "Skill": ("load_skill",),
    "TodoWrite": ("write_todos",),
}
_FORM = re.compile(r"([\w.*-]+)\s*(?:\((.*)\))?", re.DOTALL)
_GLOB_PIECE = re.compile(r"\*\*/|\*\*|\*|\?|\[!?[^\]]+\]|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


@dataclass(frozen=True)
class Rule:
    text: str
    tools: tuple[str, ...]
    pattern: str = ""
    """Empty for every call of the tool."""
    words: tuple[str, ...] = ()
    """Of a rule on a command."""
    whole: bool = False
    """The words are the whole command, as in Claude Code's `Bash(npm test)`, and not just its first ones."""

    def names(self, tool: str) -> bool:
        """`mcp__SERVER` names all the tools of that server."""
        return any(
            fnmatchcase(tool, name) or (name.startswith("mcp__") and tool.startswith(f"{name}__"))
            for name in self.tools
        )

    def covers_command(self, words: Sequence[str]) -> bool:
        if tuple(words if self.whole else words[: len(self.words)]) == self.words:
            return True
        if not any("*" in word for word in self.words):
            return False
        pattern = ".*".join(map(re.escape, " ".join(self.words).split("*"))) + ("" if self.whole else "(?: .*)?")
        return re.fullmatch(pattern, " ".join(words), re.DOTALL) is not None

    def catches_command(self, words: Sequence[str]) -> bool:
        """The wider reading, for deny and ask rules: options count wherever they stand."""
        options = {word for word in self.words if word.startswith("-")}
        wanted = [word for word in self.words if word not in options]
        operands = [word for word in words if not word.startswith("-")]
        in_any_order = not self.whole and operands[: len(wanted)] == wanted and _letters(options) <= _letters(words)
        return in_any_order or self.covers_command(words)

    def covers_path(self, path: Path, root: Path) -> bool:
        return not self.pattern or path_regex(self.pattern, root).fullmatch(str(path)) is not None

    def covers_name(self, name: str) -> bool:
        """A host, a subagent, a skill."""
        return not self.pattern or fnmatchcase(name.lower(), self.pattern.lower())


def parse_rule(text: str) -> Rule:
    text = text.strip()
    if not (form := _FORM.fullmatch(text)):
        raise UsageError(f"{text!r} is not a rule. Write tool or tool(pattern), such as 'execute(git status)'.")
    name, pattern = form[1], (form[2] or "").strip()
    tools = _CLAUDE_TOOLS.get(name, (name,))
    if name not in (*_BUILT_IN, *_CLAUDE_TOOLS) and (meant := _misspelt(name)):
        raise UsageError(f"The rule {text!r} names no tool. Did you mean {meant}?")
    if form[2] is not None and not pattern:
        raise UsageError(f"The rule {text!r} has an empty pattern. For every call of the tool, write {name!r}.")
    if (second := re.search(r"\)[\s,]*(\w+)\(", pattern)) and second[1] in (*_BUILT_IN, *_CLAUDE_TOOLS):
        raise UsageError(f"{text!r} holds several rules. Give each by itself.")
    if pattern == "*":
        return Rule(text, tools)
    if tools[0] in COMMAND_TOOLS:
        first_words = re.sub(r"[: ]\*$", "", pattern)
        try:
            words = tuple(shlex.split(first_words))
        except ValueError as error:
            raise UsageError(f"The command in the rule {text!r} cannot be read: {error}.") from None
        return Rule(text, tools, pattern, words, whole=name == "Bash" and bool(words) and first_words == pattern)
    if tools[0] in (*READ_TOOLS, *WRITE_TOOLS):
        if name in _CLAUDE_TOOLS and pattern.startswith("/"):  # There, `/x` starts at the project and `//x` at `/`.
            pattern = pattern[1:] if pattern.startswith("//") else f".{pattern}"
        try:
            re.compile(_translate(pattern))
        except re.error as error:
            raise UsageError(f"The glob in the rule {text!r} cannot be read: {error.msg}.") from None
    return Rule(text, tools, pattern.removeprefix("domain:"))


def path_rule(tool: str, path: Path, root: Path) -> str:
    """The rule for this one file or folder."""
    name = f"./{path.relative_to(root)}" if path.is_relative_to(root) else str(path)
    return f"{tool}({glob.escape(name)})"


def anchored(pattern: str, root: Path) -> tuple[Path, str]:
    """A path glob as the real folder that it starts in, and the rest.

    As in `.gitignore`, a name with no slash in it matches at any depth of the project.
    """
    pattern = os.path.expanduser(pattern)
    if "/" not in pattern.rstrip("/") and pattern.strip("./"):
        return root, f"**/{pattern.rstrip('/')}"
    parts = Path(pattern).parts
    fixed = next((index for index, part in enumerate(parts) if re.search(r"[*?[]", part)), len(parts))
    return Path(os.path.realpath(root.joinpath(*parts[:fixed]))), "/".join(parts[fixed:])


@cache
def path_regex(pattern: str, root: Path) -> re.Pattern[str]:
    """Matches the absolute paths that `pattern` names, and everything in the folders that it names."""
    start, rest = anchored(pattern, root)
    rest = "" if rest == "**" else rest.removesuffix("/**")
    below = f"/{_translate(rest)}" if rest else ""
    return re.compile(f"{re.escape(str(start).rstrip('/'))}{below}(?:/.*)?", re.DOTALL)


def _translate(pattern: str) -> str:
    def piece(text: str) -> str:
        if len(text) > 2 and text.startswith("["):
            return "[" + re.sub(r"^!", "^", re.sub(r"([\\[^])", r"\\\1", text[1:-1])) + "]"
        return _WILDCARDS.get(text) or re.escape(text)

    return "".join(map(piece, _GLOB_PIECE.findall(pattern)))


def _letters(words: Sequence[str] | set[str]) -> set[str]:
    """The options among `words`, with `-rf` as `r` and `f`."""
    options = [word for word in words if word.startswith("-")]
    return {name for word in options for name in ([word.partition("=")[0]] if word.startswith("--") else word[1:])}


def _misspelt(name: str) -> str | None:
    """Any name may be a tool of the user's, but a deny rule with a slip in it must not pass in silence."""
    known = {tool.lower(): tool for tool in (*_CLAUDE_TOOLS, *_BUILT_IN)} | {"shell": "execute"}
    return (
        None if "*" in name else next((known[near] for near in get_close_matches(name.lower(), known, 1, 0.85)), None)
    )
