"""Glob patterns as git reads them, turned into regular expressions that cannot backtrack for long."""

import re
from collections.abc import Callable
from itertools import groupby

_TOKEN = re.compile(r"\\.|\[[!^]?+\]?+(?:\[:\w+:\]|[^\]])*\]|.", re.DOTALL)
_CLASS_MEMBER = re.compile(r"\[:(\w+):\]|\\?(.)(?:-\\?(.))?", re.DOTALL)
_NAMED_CLASSES = {
    "digit": "0-9",
    "lower": "a-z",
    "upper": "A-Z",
    "alpha": "a-zA-Z",
    "alnum": "a-zA-Z0-9",
    "space": r"\s",
}
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_MAX_ALTERNATIVES = 256


def translate(pattern: str) -> str:
    """An expression for whole paths. `*`, `?` and `[…]` stay within a name; `**` crosses folders."""
    *folders, name = re.sub(r"(?<![^/])(\*\*/)+", "**/", pattern).split("/")
    above = "".join("(?:[^/]+/)*" if folder == "**" else f"{_name(folder)}/" for folder in folders)
    return above + ("(?s:.+)" if name == "**" else _name(name))


def alternatives(pattern: str) -> list[str]:
    """`*.{js,ts}` as `*.js` and `*.ts`."""
    pending, plain = [pattern], list[str]()
    while pending:
        each = pending.pop()
        if braces := _BRACES.search(each):
            pending += (each[: braces.start()] + choice + each[braces.end() :] for choice in braces[1].split(","))
        else:
            plain.append(each)
        if len(plain) > _MAX_ALTERNATIVES:
            raise ValueError(f"The pattern has more than {_MAX_ALTERNATIVES} alternatives")
    return plain


def split_at_wildcard(pattern: str, exists: Callable[[str], bool]) -> tuple[str, str]:
    """`src/app/**/*.py` as the folder `src/app/` and what to look for in it. A folder named `[id]` is no wildcard."""
    fixed = ""
    for name in pattern.rstrip("/").split("/")[:-1]:
        if "*" in name or (re.search(r"[?\[{\\]", name) and not exists(fixed + name)):
            break
        fixed += f"{name}/"
    return fixed or ".", pattern.removeprefix(fixed)


def _name(pattern: str) -> str:
    if set(pattern) == {"*"}:
        return "[^/]+"
    pieces = [""]
    for is_star, tokens in groupby(_TOKEN.findall(pattern), lambda token: token == "*"):
        if is_star:
            pieces.append("")
        else:
            pieces[-1] = "".join(map(_character, tokens))
    if len(pieces) == 1:
        return pieces[0]
    first, *middle, last = pieces
    return first + "".join(f"(?>[^/]*?{piece})" for piece in middle) + f"[^/]*{last}"


def _character(token: str) -> str:
    if token == "?":
        return "[^/]"
    if len(token) < 3:
        return re.escape(token[-1])
    negated = token[1] in "!^"
    members = "".join(
        _NAMED_CLASSES.get(name, "") if name else re.escape(low) + (f"-{re.escape(high)}" if high > low else "")
        for name, low, high in _CLASS_MEMBER.findall(token[1 + negated : -1])
    )
    return f"[^/{members}]" if negated else f"(?!/)[{members}]" if members else "(?!)"
