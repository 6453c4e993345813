"""Changing settings on disk, safely beside other writers."""

import codecs
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, cast

from deepcli.app.config import Config
from deepcli.app.settings.schema import VERSION, check, node_at
from deepcli.app.settings.setting import value_at
from deepcli.app.settings.sources import STORED_RULES, parse_toml
from deepcli.app.store import read_text, writing

RuleList = Literal["allow", "ask", "deny"]


def set_value(file: Path, key: Sequence[str], value: Any, *, extend: bool = False) -> None:
    """Set a key such as `["mcp", "git"]` in a `config.toml`, or with `None` remove it. Comments and layout stay.

    With `extend`, the items of `value` join those that the file's list has.
    """
    import tomli_w
    import tomlkit

    if value is not None:
        check(value, node_at(key), ".".join(key))
    with writing(file) as save:
        text = read_text(file)
        values = parse_toml(text, file)
        if extend and value and isinstance(items := value_at(values, key), list):
            value = [*cast(list[Any], items), *(item for item in value if item not in items)]
        document = tomlkit.parse(text) if text.strip() else {"version": VERSION}
        _put(document, key, value)
        text = tomlkit.dumps(document) if text.strip() else tomli_w.dumps(document)
        # Only the entry that was touched must be whole, so that a file with two mistakes can be mended key by key.
        if len(key) > 2 and (entry := value_at(parse_toml(text, file), key[:2])) is not None:
            check(entry, node_at(key[:2]), ".".join(key[:2]))
        save(_like(file, text))


def _put(table: Any, key: Sequence[str], value: Any) -> None:
    name, *rest = key
    if rest and isinstance(table.get(name), dict):
        _put(table[name], rest, value)
    elif value is not None:
        for inner in reversed(rest):
            value = {inner: value}
        table[name] = value
    elif not rest:
        table.pop(name, None)


def _like(file: Path, text: str) -> bytes:
    """`text` in UTF-8, with the line ends and the BOM that `file` has."""
    before = file.read_bytes() if file.exists() else b""
    text = text.replace("\n", "\r\n") if b"\r" in before else text
    return text.encode("utf-8-sig" if before.startswith(codecs.BOM_UTF8) else "utf-8")


def store_rule(config: Config, list_name: RuleList, rule: str) -> None:
    """Keep a rule for this project, with the user and not in the repository."""
    with STORED_RULES.edit() as projects:
        rules = projects.setdefault(str(config.root), {}).setdefault(list_name, [])
        if rule not in rules:
            rules.append(rule)


def remove_rule(config: Config, list_name: RuleList, rule: str) -> bool:
    """Forget a rule that `store_rule` kept. False if it is not one of those."""
    with STORED_RULES.edit() as projects:
        rules = projects.get(str(config.root), {}).get(list_name, [])
        if stored := rule in rules:
            rules.remove(rule)
    return stored
