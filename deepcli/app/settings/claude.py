"""Claude Code's files, read as they are. Unknown keys are ignored, and a broken entry is named and skipped."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, cast

from deepcli.app.settings.schema import (
    HOOK,
    HOOK_EVENTS,
    MCP_SERVER,
    SCHEMA,
    Key,
    Node,
    check,
    from_text,
    node_at,
    one_of,
)
from deepcli.app.settings.setting import Setting
from deepcli.app.store import MAX_BYTES, read_text
from deepcli.errors import UsageError

MODES = {
    "plan": "plan",
    "default": "ask",
    "dontAsk": "ask",
    "acceptEdits": "edit",
    "auto": "auto",
    "bypassPermissions": "auto",
}
_DENY_RULES = re.compile(r'deny(?!"\s*:\s*\[\s*\])')
LISTS = {name: f"permissions.{name}" for name in ("allow", "ask", "deny")} | {"additionalDirectories": "add_dirs"}


def claude_dir() -> Path:
    """The user-level twin of a project's `.claude/`."""
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


class ClaudeFiles:
    """Turns those files into settings, and gathers in `warnings` what had to be skipped."""

    def __init__(self, warnings: list[str]) -> None:
        self.warnings = warnings
        self._servers_off: list[Any] = []
        self._hooks_off = False

    def of_user(self, root: Path) -> Iterator[Setting]:
        yield from self._settings(claude_dir() / "settings.json")
        yield from self._server_file(Path.home() / ".mcp.json")
        state_file = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"
        state = self._optional(state_file, 50 * MAX_BYTES)
        yield from self._servers(state, state_file)
        yield from self._servers(_table(_table(state.get("projects")).get(str(root))), state_file)

    def of_project(self, folder: Path) -> Iterator[Setting]:
        yield from self._settings(folder / ".claude" / "settings.json", folder / ".claude" / "settings.local.json")
        yield from self._server_file(folder / ".mcp.json")

    def _settings(self, *paths: Path) -> Iterator[Setting]:
        """`disableAllHooks` reaches these files and later ones, so a project cannot switch off the user's hooks."""
        documents = {path: self._document(path) for path in paths}
        for document in documents.values():
            self._hooks_off = document.get("disableAllHooks", self._hooks_off)
            self._servers_off += _items(document.get("disabledMcpjsonServers"))
        for path, document in documents.items():
            yield from self._permissions(document.get("permissions") or {}, path)
            if not self._hooks_off:
                yield from self._hooks(document, path)

    def _document(self, path: Path) -> dict[str, Any]:
        text = read_text(path)
        try:
            return _parse(text, path)
        except UsageError as error:
            if _DENY_RULES.search(text):
                raise UsageError(f"{error} Its deny rules cannot be read, so deep does not start.") from None
            self._skip(error)
            return {}

    def _permissions(self, given: Any, path: Path) -> Iterator[Setting]:
        permissions = _table(given)
        try:
            denials: Any = {"deny": permissions.get("deny") or []} if permissions else given
            check(denials, SCHEMA["permissions"], "permissions")
        except UsageError as error:
            raise UsageError(f"{path}: {error}") from None
        for theirs, ours in LISTS.items():
            for item in _items(permissions.get(theirs)):
                if self._fits([item], node_at(ours.split(".")), f"permissions.{theirs}", path):
                    yield Setting(ours, item, str(path), adds=True)
        if written := permissions.get("defaultMode"):
            mode = from_text(str(written), kind := one_of(*MODES))
            if self._fits(mode, Key(kind, ""), "permissions.defaultMode", path):
                yield Setting("permission_mode", MODES[mode], str(path))

    def _hooks(self, document: dict[str, Any], path: Path) -> Iterator[Setting]:
        for event, groups in self._section(document, "hooks", path).items():
            for group in map(_table, _items(groups)):
                for theirs in map(_table, _items(group.get("hooks")) or [{}]):
                    kind = theirs.get("type", "command")
                    if event not in HOOK_EVENTS or kind != "command":
                        self._skip(f"{path}: deep does not run {kind} hooks on {event}.")
                        continue
                    hook = _known(_in_our_words(theirs) | {"event": event, "matcher": group.get("matcher")}, HOOK)
                    if self._fits(hook, HOOK, f"hooks.{event}", path):
                        yield Setting("hooks", hook | {"claude_names": True}, str(path), adds=True)

    def _server_file(self, path: Path) -> Iterator[Setting]:
        # While a command runs, the sandbox holds the place of an absent file with an empty folder.
        servers = self._servers({} if path.is_dir() else self._optional(path), path)
        return (server for server in servers if server.key.removeprefix("mcp.") not in self._servers_off)

    def _servers(self, document: dict[str, Any], path: Path) -> Iterator[Setting]:
        for name, theirs in self._section(document, "mcpServers", path).items():
            server = _known(_table(theirs), ("command", "args", "env", "url", "headers", "oauth"))
            if _table(theirs).get("type") == "sse":
                server["sse"] = True
            if "oauth" in server:
                server["oauth"] = server["oauth"] is not False
            if self._fits(server, MCP_SERVER, f"mcpServers.{name}", path):
                yield Setting(f"mcp.{name}", server, str(path))

    def _optional(self, path: Path, limit: int = MAX_BYTES) -> dict[str, Any]:
        """A file that holds no rules, so that deep can start without it."""
        try:
            return _parse(read_text(path, limit), path)
        except UsageError as error:
            self._skip(error)
            return {}

    def _section(self, document: dict[str, Any], name: str, path: Path) -> dict[str, Any]:
        if not isinstance(document.get(name) or {}, dict):
            self._skip(f"{path}: {name} must be a JSON object.")
        return _table(document.get(name))

    def _fits(self, value: Any, node: Node, name: str, path: Path) -> bool:
        try:
            check(value, node, name)
        except UsageError as error:
            self._skip(f"{path}: {error}")
            return False
        return True

    def _skip(self, problem: object) -> None:
        self.warnings.append(f"{problem} It was skipped.")


def _in_our_words(hook: dict[str, Any]) -> dict[str, Any]:
    """With `args`, a hook is a program and its arguments, which no shell may split."""
    command = hook.get("command")
    if isinstance(command, str) and isinstance(hook.get("args"), list):
        line = shlex.join(map(str, [command, *hook["args"]]))
        command = line.replace("${CLAUDE_PROJECT_DIR}", """'"$CLAUDE_PROJECT_DIR"'""")
    return hook | {"command": command, "background": hook.get("async"), "condition": hook.get("if")}


def _parse(text: str, path: Path) -> dict[str, Any]:
    try:
        document = json.loads(text.rstrip() or "{}")
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from None
    except (RecursionError, ValueError):
        raise UsageError(f"{path}: not valid JSON.") from None
    if not isinstance(document, dict):
        raise UsageError(f"{path}, line 1: not a JSON object.")
    return cast(dict[str, Any], document)


def _table(value: Any) -> dict[str, Any]:
    return cast(dict[str, Any], value) if isinstance(value, dict) else {}


def _items(value: Any) -> list[Any]:
    """A list as it is, and a lone value as a list of one."""
    return cast(list[Any], value) if isinstance(value, list) else [value] if value else []


def _known(table: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    return {key: table[key] for key in keys if table.get(key) is not None}
