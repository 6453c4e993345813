"""The text of a skill or a Markdown command, with its arguments, variables and commands filled in."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from deepcli.front_matter import Fields, text_of, words_of

INLINE_COMMAND = re.compile(r"^```![ \t]*\n(?P<block>(?s:.*?))\n```[ \t]*$|(?<!\S)!`(?P<line>[^`\n]+)`", re.MULTILINE)
_FIRST_BY_ZERO = re.compile(r"(?<!\\)\$(?:0(?![\w]|[.,]\d)|ARGUMENTS\[0\])")


@dataclass(frozen=True)
class Template:
    fields: Fields
    body: str
    folder: Path

    @property
    def summary(self) -> str:
        """The description or, without one, the first line."""
        described = f"{text_of(self.fields, 'description')} {text_of(self.fields, 'when_to_use')}".strip()
        return described or self.body.partition("\n")[0].lstrip("# ")

    def with_arguments(self, arguments: str) -> str:
        """The body with `$ARGUMENTS`, `$1` and named arguments filled in. If it uses none, they go at the end."""
        words = _split(arguments)
        names = words_of(self.fields, "arguments")
        # Claude Code has counted both from `$1` and from `$0`, and files of both kinds are in use.
        first = 0 if _FIRST_BY_ZERO.search(self.body) else 1
        values = dict.fromkeys(names, "") | dict(zip(names, words, strict=False)) | {"ARGUMENTS": arguments}
        for n, word in enumerate(words):
            values |= {f"ARGUMENTS[{n}]": word, str(n + first): word}
        used = False

        def fill(match: re.Match[str]) -> str:
            nonlocal used
            if match["escape"] or match["name"] not in values:
                return f"${match['name']}"
            used = True
            return values[match["name"]]

        known = "|".join(
            [r"ARGUMENTS\[\d+\]", r"\d(?!\w|[.,]\d)", *(rf"{re.escape(n)}\b" for n in ["ARGUMENTS", *names])]
        )
        text = re.sub(rf"(?P<escape>(?<!\\)\\)?\$(?P<name>{known})", fill, self.body)
        return text if used or not arguments else f"{text}\n\nARGUMENTS: {arguments}"


def command_in(match: re.Match[str]) -> str:
    return match["block"] or match["line"] or ""


def _split(arguments: str) -> list[str]:
    try:
        return shlex.split(arguments)
    except ValueError:  # an apostrophe in a sentence
        return arguments.split()
