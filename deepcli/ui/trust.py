"""Shows what a folder would be trusted with. Nothing in it may hide, so it is written out whole."""

import os

from deepcli.app.settings.trust import Trust
from deepcli.text import spelled_out


def describe(trust: Trust) -> str:
    if not trust.needed:
        return spelled_out(f"{trust.root} has no settings that need trust.")
    changed = set(map(str, trust.changed))
    lines = [f"{trust.root} {'has changed since you trusted it. It ' if changed else ''}has settings that need trust:"]
    source = ""
    for text, setting in trust.needed.items():
        if setting.source != source:
            source = setting.source
            lines.append(f"\n  {os.path.relpath(source, trust.root)}")
        acts = setting.value if source.endswith(".md") else [text]
        lines += (f"    {act}{'   (new or changed)' if text in changed else ''}".replace("\n", r"\n") for act in acts)
    lines.append("\nHooks, MCP servers and checks run as you. Trust a folder only if you trust those who wrote it.")
    return spelled_out("\n".join(lines))
