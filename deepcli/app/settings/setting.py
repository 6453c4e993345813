"""One value and where it came from. A configuration is a list of these, the weakest first."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, cast

from deepcli.app.settings.schema import LISTS, SCHEMA, Entries, Key, Table


class Setting(NamedTuple):
    key: str
    """Dotted: `model`, `permissions.allow`, `hooks`, `mcp.git`."""
    value: Any
    source: str
    adds: bool = False
    """It is one item of a list. Lists gather their items from every source, so no file can drop another's deny rule."""

    def __str__(self) -> str:
        return f"{self.key} {'+=' if self.adds else '='} {json.dumps(self.value, ensure_ascii=False)}"

    def masked(self) -> "Setting":
        """Without the values of an MCP server's variables and headers, which are often tokens."""
        if not self.key.startswith("mcp."):
            return self
        server = self.value
        hidden = {name: dict.fromkeys(server[name], "…") for name in ("env", "headers") if name in server}
        return self._replace(value=server | hidden)


def flatten(values: dict[str, Any], source: str, table: Table = SCHEMA, prefix: str = "") -> Iterator[Setting]:
    """The settings in a checked table."""
    for name, value in values.items():
        node, key = table[name], prefix + name
        if isinstance(node, dict):
            yield from flatten(value, source, node, f"{key}.")
        elif isinstance(node, Entries) and node.named:
            yield from (Setting(f"{key}.{entry}", fields, source) for entry, fields in value.items())
        elif isinstance(node, Key) and node.kind not in LISTS:
            if key != "version":
                yield Setting(key, value, source)
        else:
            yield from (Setting(key, item, source, adds=True) for item in value)


def in_effect(settings: Iterable[Setting]) -> list[Setting]:
    """`settings` without those that a later one replaces or repeats."""
    return list({str(setting) if setting.adds else setting.key: setting for setting in settings}.values())


def nest(settings: Iterable[Setting]) -> dict[str, Any]:
    """The table that `settings` add up to."""
    values: dict[str, Any] = {}
    for setting in in_effect(settings):
        section, dot, name = setting.key.partition(".")
        table, name = (values.setdefault(section, {}), name) if dot else (values, section)
        table[name] = (*table.get(name, ()), setting.value) if setting.adds else setting.value
    return values


def value_at(table: Any, key: Iterable[str]) -> Any:
    """What is under a key such as `["mcp", "git"]`, or `None`."""
    for name in key:
        table = cast(dict[str, Any], table).get(name) if isinstance(table, dict) else None
    return table
