"""The text of a skill or a Markdown command, and how arguments go into it."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from deepcli.extension_files.front_matter import Fields, read_document, text_of, words_of

_INLINE_COMMAND = re.compile(r"^```![ \t]*\n((?:(?!```).*\n)*+)```[ \t]*$|(?<!\S)!`([^`\n]+)`", re.MULTILINE)
_COUNTS_FROM_ZERO = re.compile(r"(?<!\\)\$0(?!\w|[.,]\d)")
_CUT = "\0"  # no text file holds it


@dataclass(frozen=True)
class Template:
    fields: Fields
    body: str
    folder: Path

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(*read_document(path), path.parent)

    @property
    def summary(self) -> str:
        """The description or, without one, the first line."""
        described = f"{text_of(self.fields, 'description')} {text_of(self.fields, 'when_to_use')}".strip()
        return described or self.body.partition("\n")[0].lstrip("# ")

    @property
    def commands(self) -> list[str]:
        """What it asks to have run and replaced by the output: each !`command` and ```! block."""
        return [block.strip() or line for block, line in _INLINE_COMMAND.findall(self.body)]

    @property
    def allowed_tools(self) -> list[str]:
        return words_of(self.fields, "allowed-tools")

    def pieces(self, arguments: str, variables: Mapping[str, str]) -> list[str]:
        """Text and commands by turns, filled in. It is cut first, so that an argument cannot add a command."""
        text = _INLINE_COMMAND.sub(lambda match: f"{_CUT}{(match[1] or match[2] or '').strip()}{_CUT}", self.body)
        return self._with_arguments(fill_variables(text, variables), arguments.replace(_CUT, "")).split(_CUT)

    def _with_arguments(self, text: str, arguments: str) -> str:
        """Fill in `$ARGUMENTS`, `$1` and named arguments. If the text uses none, they go at its end."""
        words, names = _split(arguments), words_of(self.fields, "arguments")
        # Claude Code has counted both from `$1` and from `$0`, and files of both kinds are in use.
        first = 0 if _COUNTS_FROM_ZERO.search(text) else 1
        values = dict.fromkeys(names, "") | dict(zip(names, words, strict=False)) | {"ARGUMENTS": arguments}
        for n, word in enumerate(words):
            values |= {f"ARGUMENTS[{n}]": word, str(n + first): word}
        named = "|".join(rf"{re.escape(name)}\b" for name in ["ARGUMENTS", *names])
        placeholder = re.compile(rf"((?<!\\)\\)?\$(ARGUMENTS\[\d+\]|\d(?!\w|[.,]\d)|{named})")
        used = any(name in values and not escape for escape, name in placeholder.findall(text))
        text = placeholder.sub(lambda match: f"${match[2]}" if match[1] else values.get(match[2], match[0]), text)
        return text if used or not arguments else f"{text}\n\nARGUMENTS: {arguments}"


def fill_variables(text: str, variables: Mapping[str, str]) -> str:
    """Fill in each `${CLAUDE_NAME}` or `${DEEP_NAME}` whose `NAME` is among `variables`."""
    return re.sub(r"\$\{(?:CLAUDE|DEEP)_(\w+)\}", lambda match: variables.get(match[1], match[0]), text)


def _split(arguments: str) -> list[str]:
    """Quotes group words, but a backslash is text, as in a regular expression."""
    words = shlex.shlex(arguments, posix=True)
    words.whitespace_split, words.commenters, words.escape = True, "", ""
    try:
        return list(words)
    except ValueError:  # an apostrophe in a sentence
        return arguments.split()
