"""Subagents from Markdown files: ours in `.deep/agents`, and Claude Code's in `.claude/agents`, unchanged."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from deepcli.app.config import Config
from deepcli.app.extensions.places import sources
from deepcli.errors import UsageError
from deepcli.extension_files.claude_names import spellings
from deepcli.extension_files.discovery import Report
from deepcli.extension_files.front_matter import (
    BrokenFile,
    Fields,
    flag_of,
    read_document,
    read_text,
    text_of,
    words_of,
)
from deepcli.features.subagents.config import BUILT_IN, CHOICES, SubAgentConfig, check_name

_TOOLS = (
    *("execute", "read_file", "write_file", "edit_file", "ls", "glob", "grep"),
    *("write_todos", "task", "load_skill", "web_fetch", "web_search"),
)
_OUR_NAME = {spelling.lower(): tool for tool in _TOOLS for spelling in (tool, *spellings(tool))}


@dataclass(frozen=True)
class AgentFile:
    path: Path
    config: SubAgentConfig
    skills: list[str]
    """The names of those whose text it starts with."""
    has_hooks: bool
    trusted: bool = True


def load_agents(config: Config, report: Report) -> list[AgentFile]:
    """By name. The project's win over the user's, and ours over Claude Code's."""
    found: dict[str, AgentFile] = {}
    for folder in sources(config, "agents"):
        for path, file in folder.read(folder.markdown_files(), read_agent, report):
            first = found.setdefault(name := file.config["name"], replace(file, trusted=folder.trusted))
            if first.path != path and first.path.is_relative_to(folder.path):
                report(f"Skipped {path}: {first.path.name} has the name {name!r} too.")
            elif first.path == path and file.has_hooks:
                report(f"{path}: deep does not run a subagent's own hooks. Put them in the settings.")
    return [found[name] for name in sorted(found)]


def overview(files: Iterable[AgentFile]) -> list[dict[str, Any]]:
    """All that `task` can start, built in or not. `tools` is `None` for all of them."""
    agents = [*((each, "built in") for each in BUILT_IN), *((file.config, str(file.path)) for file in files)]
    rows = {
        each["name"]: {
            "name": each["name"],
            "description": each["description"],
            "model": each.get("model", "inherit"),
            "tools": each.get("tools"),
            "source": source,
        }
        for each, source in agents
    }
    return list(rows.values())


def read_agent(path: Path) -> AgentFile:
    """Raises `BrokenFile`. Keys that mean nothing here are ignored."""
    written, body = read_document(path)
    fields = {_snake_case(key): value for key, value in written.items()}
    if not (description := text_of(fields, "description")):
        raise BrokenFile(path, 1, "a subagent needs front matter with a `description`")
    config: Any = {"name": path.stem, "description": description, "instructions": body or description}
    for key in ("name", *(key for key in fields if key != "name")):
        try:
            config.update(_setting(fields, key) if text_of(fields, key) else {})
            check_name(config["name"])
        except UsageError as error:
            raise BrokenFile(path, _line_of(path, key), str(error).rstrip(".")) from None
    return AgentFile(path, config, words_of(fields, "skills"), bool(fields.get("hooks")))


def _setting(fields: Fields, key: str) -> dict[str, Any]:
    text = text_of(fields, key)
    match key:
        case "name" | "model":
            return {key: text}
        case "tools" | "disallowed_tools":
            return {key: list(_tool_patterns(words_of(fields, key)))}
        case "permission_mode" if text.lower() == "plan":  # A file can tighten the mode, and never loosen it.
            return {"read_only": True}
        case "read_only" if flag_of(fields, key, default=False):
            return {key: True}
        case "background" if flag_of(fields, key, default=False):
            return {"preferred_mode": "async"}
        case "can_ask_questions" | "typically_needs_context":
            return {key: flag_of(fields, key, default=False)}
        case "preferred_mode" | "typical_complexity":
            if text.lower() not in CHOICES[key]:
                raise UsageError(f"{key} must be one of {', '.join(CHOICES[key])}, not {text!r}")
            return {key: text.lower()}
        case "max_turns" | "max_questions" | "max_retries":
            if not re.fullmatch(r"[0-9]{1,9}", text):
                raise UsageError(f"{key} must be a whole number, not {text!r}")
            return {key: int(text)}
        case _:
            return {}


def _tool_patterns(names: list[str]) -> Iterator[str]:
    """Our names for `names`. `Bash(git:*)` stands for its tool, and `mcp__git` for all the tools of that server."""
    for written in names:
        name = written.partition("(")[0].strip("\"' ")
        yield _OUR_NAME.get(name.lower(), name)
        if name.startswith("mcp__") and name.count("__") == 1:
            yield f"{name}__*"


def _snake_case(key: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", key).lower()


def _line_of(path: Path, key: str) -> int:
    keys = (_snake_case(line.partition(":")[0].strip()) for line in read_text(path).splitlines())
    return next((number for number, each in enumerate(keys, 1) if each == key), 1)
