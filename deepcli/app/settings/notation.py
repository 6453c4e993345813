"""Keys and values as they are typed on a command line."""

import json
import re
import tomllib
from typing import Any

from deepcli.app.settings.schema import LISTS, PAIRS, Key, from_text, node_at
from deepcli.errors import UsageError


def parse_key(text: str, *, known: bool = True) -> list[str]:
    """The parts of a dotted key. A part that has a dot in it goes in quotes: `prices."gpt-4.1"`."""
    path = [quoted or bare for quoted, bare in re.findall(r'"([^"]+)"|([^."]+)', text.strip())]
    if not path:
        raise UsageError("Name a key, such as model. `deep config show` lists those in effect.")
    if known:
        node_at(path)
    return path


def parse_value(text: str, path: list[str]) -> Any:
    """What `text` means for the key at `path`. One item will do for a list."""
    node = node_at(path)
    if isinstance(node, Key) and node.kind not in (*LISTS, PAIRS):
        return from_text(text, node.kind)
    if not text.lstrip().startswith(("[", "{")):
        return [text] if isinstance(node, Key) and node.kind in LISTS else text
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except ValueError:
        example = json.dumps(["a", "b"]) if text.lstrip().startswith("[") else '{name = "value"}'
        raise UsageError(f"{text} is not a TOML value such as {example}. Put it in single quotes.") from None
