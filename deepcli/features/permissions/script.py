"""A command line, parsed into its simple commands and redirections.

Only a plain subset of bash is understood. Anything else is named in `Script.opaque`, and then nothing is proven about
the line, though the commands that can be made out in it still meet the deny rules.
"""

import glob
import os
import re
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import islice, pairwise
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

MAX_MATCHES = 2000
_STRUCTURE = {
    *("program", "list", "pipeline", "compound_statement", "negated_command", "redirected_statement"),
    *("if_statement", "elif_clause", "else_clause", "while_statement", "do_group"),
}
_VARIABLE = r"\$(?:[A-Za-z_]\w*|\{[A-Za-z_]\w*\}|[?!$#@*\d])"
_PIECE = re.compile(
    rf"""'(?P<raw>[^']*)'
    | "(?P<quoted>(?:[^"\\$`]|\\.|{_VARIABLE}|\$(?![({{[\\\w]))*+)"
    | \\(?P<escaped>[^\n])
    | (?P<variable>{_VARIABLE})
    | (?P<bare>[^\s'"\\$`;&|<>()]+|\$$)""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_IN_QUOTES = re.compile(rf'\\[$`"\\\n]|{_VARIABLE}', re.ASCII)
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_ODD_PATTERN = re.compile(r"\[[*?[{~^]|^~[-+\d]|\{(?!\}$|\w+\}[^}]*$|[\w./*-]+(?:,[\w./*-]+)+\})")
"""Globs and braces that `expand` would not read as bash does."""
_BETWEEN_WORDS = re.compile(rb"(?:\\\n)*[ \t](?:[ \t]|\\\n)*")
_UNUSUAL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]|[^ \t]\\\n")
_PUNCTUATION = re.compile(rb"(?:[\sa-z\d;&|!(){}<>-]|\\\n)*+")
_IN_A_SHELL_OF_ITS_OWN = re.compile(rb"(?:\s*\d?>&?\s*[\w/]+)*\s*\|(?!\|)|.*(?<![&<>|])&(?![&>])", re.DOTALL)
"""What follows a command is a pipe, or there is a `&` further on."""
_UNREADABLE = "syntax that could not be read"
_HARMLESS_VARIABLES = ("?", "PATH", "USER", "SHELL", "LANG", "VIRTUAL_ENV")
_NO_FILE = ("/dev/null", "/dev/stdout", "/dev/stderr")


@dataclass(frozen=True)
class Part:
    """One simple command."""

    words: tuple[str, ...]
    """Without their quotes."""
    argv: tuple[str, ...]
    """With `~`, braces and globs expanded too."""
    cwd: Path
    variables: tuple[str, ...] = ()
    """The `NAME=value` words before it."""
    literal: bool = True
    """`argv` is what the program will get: nothing in it depends on a variable."""

    @property
    def program(self) -> str:
        return self.argv[0].rpartition("/")[2]

    def after(self, count: int) -> "Part":
        """The command that a wrapper of `count` words runs."""
        return replace(self, words=self.words[count:] or self.argv[count:], argv=self.argv[count:])


@dataclass
class Script:
    parts: list[Part] = field(default_factory=list[Part])
    reads: list[Path] = field(default_factory=list[Path])
    writes: list[Path] = field(default_factory=list[Path])
    """Where output is redirected to."""
    opaque: str = ""
    text: str = ""


@dataclass
class _Word:
    text: str = ""
    pattern: str = ""
    """As a glob, with what was quoted escaped."""
    literal: bool = True


def parse(command: str, cwd: Path) -> Script:
    reader = _Reader(command.replace("\0", " ").encode(errors="replace"), cwd)
    tree = _parser().parse(reader.source).root_node
    try:
        reader.visit(tree)
    except RecursionError:
        reader.give_up("too many levels")
    if tree.has_error or _UNUSUAL.search(command) or not _PUNCTUATION.fullmatch(reader.unread):
        reader.give_up(_UNREADABLE)
    return replace(reader.script, text=command)


@cache
def _parser() -> "Parser":
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))


class _Reader:
    def __init__(self, source: bytes, cwd: Path) -> None:
        self.source, self.cwd, self.script = source, cwd, Script()
        self.new_folders: set[Path] = set()
        self.unread = bytearray(source)
        """The grammar passes over some things that mean something to bash, such as an escaped space."""

    def give_up(self, what: str) -> None:
        self.script.opaque = self.script.opaque or what

    def visit(self, node: "Node") -> None:
        match node.type:
            case "command":
                self.command(node)
            case "test_command" if re.fullmatch(r"""\[ -[a-z] ("[^"]*"|[^\s"]+) \]""", text := self.text(node)):
                self.add(["test", text[2:4], text[5:-2]])
                self.search(node)
            case "file_redirect":
                self.redirect(node)
            case "subshell":
                before = self.cwd
                self.visit_children(node)
                self.cwd = before
            case "comment":
                if node.start_byte and self.source[node.start_byte - 1] not in b" \t\n":
                    self.give_up(_UNREADABLE)
                self.text(node)
            case kind if kind in _STRUCTURE:
                self.visit_children(node)
            case kind:
                self.give_up(f"a {kind.replace('_', ' ').replace('redirect', '').strip().lower()}")
                self.search(node)

    def visit_children(self, node: "Node") -> None:
        for child in node.children:
            if child.is_named:
                self.visit(child)
            elif child.type in ("{", "!") and not self.source[child.end_byte : child.end_byte + 1].isspace():
                self.give_up(_UNREADABLE)  # To bash, that is the start of a word.

    def search(self, node: "Node") -> None:
        """Make out the commands and redirections in something that is not understood."""
        for child in node.named_children:
            (self.visit if child.type in ("command", "file_redirect") else self.search)(child)

    def command(self, node: "Node") -> None:
        words: list[str] = []
        variables: list[str] = []
        for before, after in pairwise(node.children):
            gap = self.source[before.end_byte : after.start_byte]
            if not _BETWEEN_WORDS.fullmatch(gap) and (gap or not after.type.endswith("redirect")):
                self.give_up(_UNREADABLE)  # Here the grammar and bash part ways.
        for child in node.children:
            if child.type.endswith("redirect") or child.type == "subshell":
                self.visit(child)
            else:
                (variables if child.type == "variable_assignment" else words).append(self.text(child))
                self.search(child)
        before = self.cwd
        self.add(words, variables)
        if self.cwd != before and not self.holds_for_the_rest(node):
            self.give_up("a cd that may not hold for what follows")

    def holds_for_the_rest(self, cd: "Node") -> bool:
        """Whether every later command runs only after this one has, and in the same shell."""
        outer = cd.parent
        while outer and outer.type in ("list", "pipeline", "redirected_statement", "subshell"):
            outer = outer.parent
        before, rest = self.source[: cd.start_byte].rstrip(), self.source[cd.end_byte :].rstrip(b" \t\n&;")
        if not outer or outer.type != "program" or before.endswith(b"|") or _IN_A_SHELL_OF_ITS_OWN.match(rest):
            return False
        return not before.endswith(b"&&") or not re.search(rb"[;\n]|\|\|", rest)

    def add(self, sources: list[str], variables: list[str] | None = None) -> None:
        words = [self.word(source) for source in sources]
        argv = tuple(name for word in words for name in self.expand(word))
        assigned = tuple(self.word(source).text for source in variables or ())
        if not argv:
            return self.give_up("an assignment")
        literal = all(word.literal for word in words)
        self.script.parts.append(Part(tuple(word.text for word in words), argv, self.cwd, assigned, literal))
        target = Path(os.path.normpath(self.cwd / argv[-1]))
        if argv[0] == "mkdir":
            self.new_folders.add(target)
        elif argv[0] in ("cd", "pushd") and (target in self.new_folders or os.path.isdir(target)):
            self.cwd = target
        elif argv == ("cd",):
            self.cwd = Path.home()
        return None

    def redirect(self, node: "Node") -> None:
        self.search(node)
        operator = next((child.type for child in node.children if not child.is_named), "")
        targets = [self.word(self.text(target)) for target in node.children_by_field_name("destination")]
        if len(targets) > 1 or not all(target.literal for target in targets):
            self.give_up("a redirection whose target is not plain")
        for name in self.expand(targets[0]) if targets else ():
            if name.startswith(("/dev/tcp/", "/dev/udp/")):
                self.give_up("a network connection")
            elif name not in _NO_FILE and not (operator in (">&", "<&") and re.fullmatch(r"[0-9]+|-", name)):
                (self.script.reads if operator == "<" else self.script.writes).append(self.cwd / name)

    def word(self, source: str) -> _Word:
        word, position = _Word(), 0
        while position < len(source):
            if not (piece := _PIECE.match(source, position)):
                self.give_up("a substitution" if re.search(r"[$<>]\(|`", source) else "an expansion")
                return _Word(source, glob.escape(source), literal=False)
            position, kind = piece.end(), piece.lastgroup or ""
            text = piece[kind]
            if kind in ("quoted", "variable"):
                text = _IN_QUOTES.sub(lambda found: self.value(found[0], word), text)
            word.literal &= kind != "bare" or not _ODD_PATTERN.search(text)
            word.text += text
            word.pattern += text if kind == "bare" else re.sub(r"[*?[{~]", r"[\g<0>]", text)
        return word

    def value(self, source: str, word: _Word) -> str:
        """What an escape or a variable stands for, where that is known."""
        if source.startswith("\\"):
            return source[1:].strip("\n")
        name = source[1:].strip("{}")
        known = {"HOME": str(Path.home()), "PWD": str(self.cwd)}
        word.literal &= name in known or name in _HARMLESS_VARIABLES
        return known.get(name, source)

    def expand(self, word: _Word) -> list[str]:
        names: list[str] = []
        patterns = [word.pattern]
        while patterns and len(names) + len(patterns) <= MAX_MATCHES:
            pattern = patterns.pop()
            if braces := _BRACES.search(pattern.replace("[{]", "[_]")):
                start, end = pattern[: braces.start()], pattern[braces.end() :]
                patterns += [start + choice + end for choice in reversed(braces[1].split(","))]
                continue
            pattern = os.path.expanduser(pattern)
            unquoted = re.sub(r"\[([*?[{~])\]", r"\1", pattern)
            is_glob = re.search(r"[*?[]", re.sub(r"\[[*?[{~]\]", "", pattern))
            matches = islice(glob.iglob(pattern, root_dir=self.cwd), MAX_MATCHES) if is_glob else ()
            names += sorted(matches) or [unquoted]
        word.literal &= not patterns and len(names) < MAX_MATCHES
        return names

    def text(self, node: "Node") -> str:
        self.unread[node.start_byte : node.end_byte] = b" " * (node.end_byte - node.start_byte)
        return self.source[node.start_byte : node.end_byte].decode(errors="replace")
