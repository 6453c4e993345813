"""Text from files, commands and models, made safe to show and small enough to send."""

import json
import re
from collections.abc import Iterable
from difflib import get_close_matches

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_UNSEEN = re.compile(rf"{_CONTROL.pattern}|[\u061c\u200b-\u200f\u2028\u2029\u2060\ufeff]")


def plain(text: str) -> str:
    """`text` without anything that a terminal would act on. Newlines and tabs stay."""
    return _CONTROL.sub("", _ESCAPE.sub("", text))


def spelled_out(text: str) -> str:
    """`text` with control and invisible characters written as escapes, for approvals, where nothing may hide."""
    return _UNSEEN.sub(lambda match: ascii(match[0])[1:-1], text)


def decode(data: bytes) -> str:
    """The text of a file that a person saved: UTF-8, -16 or -32, with or without a BOM, with any line ends."""
    return data.decode(json.detect_encoding(data), "replace").replace("\r\n", "\n")


def encodable(text: str) -> str:
    """`text` with the halves of split characters joined or replaced. One lone half would fail every later request."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def shorten(text: str, limit: int, head_share: float = 0.7) -> str:
    """At most `limit` characters of `text`, from its start and its end, around a note of how many are missing."""
    if len(text) <= limit:
        return text
    head = round(limit * head_share)
    return f"{text[:head]}\n\n... [{len(text) - limit} chars truncated] ...\n\n{text[len(text) - limit + head :]}"


def did_you_mean(word: str, names: Iterable[str]) -> str:
    """A sentence that offers the nearest of `names`, with a space before it, or nothing if none is near."""
    return "".join(f" Did you mean {name}?" for name in get_close_matches(word.lower(), list(names), 1, 0.5))


def dollars(microcents: int | None) -> str:
    """A cost for people: two decimals, or four below a cent."""
    if microcents is None:
        return "$?"
    return f"${microcents / 1e6:.{4 if 0 < microcents < 10_000 else 2}f}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
