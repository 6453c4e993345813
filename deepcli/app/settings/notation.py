"""Keys and values as they are typed on a command line."""

import re
import tomllib
from typing import Any

from deepcli.app.settings.schema import LISTS, PAIRS, Key, from_text, node_at
from deepcli.errors import UsageError


def parse_key(text: str, *, known: bool = True) -> list[str]:
    """The parts of a dotted key. A dot is part of a name within quotes, or between digits: `prices.gpt-4.1`."""
    path = [quoted or bare for quoted, bare in re.findall(r'"([^"]+)"|((?:[^."]|(?<=\d)\.(?=\d))+)', text.strip())]
    if not path:
        raise UsageError("Name a key, such as model. `deep config show` lists those in effect.")
    if known:
        node_at(path)
    return path


def is_one_item(text: str, path: list[str]) -> bool:
    """Whether `path` holds a list, and `text` is just one of its items."""
    node = node_at(path)
    return isinstance(node, Key) and node.kind in LISTS and not text.lstrip().startswith("[")


def parse_value(text: str, path: list[str]) -> Any:
    """What `text` means for the key at `path`."""
    node = node_at(path)
    if is_one_item(text, path):
        return [text]
    if isinstance(node, Key) and node.kind not in (*LISTS, PAIRS):
        return from_text(text, node.kind)
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except ValueError:
        example = '["a", "b"]' if text.lstrip().startswith("[") else '{name = "value"}'
        raise UsageError(f"{text} is not a TOML value such as {example}. Put it in single quotes.") from None
