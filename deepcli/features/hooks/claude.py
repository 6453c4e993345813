"""Our tool calls in Claude Code's words, for hooks that were written for it."""

import os
import re
from pathlib import Path
from typing import Any

from deepcli.extension_files.claude_names import TOOL_NAMES, spellings

Json = dict[str, Any]

MODES = {"plan": "plan", "ask": "default", "edit": "acceptEdits", "auto": "auto"}

_ARGUMENTS = {
    "execute": {"background": "run_in_background", "unsandboxed": "dangerouslyDisableSandbox"},
    "read_file": {"path": "file_path"},
    "write_file": {"path": "file_path"},
    "edit_file": {"path": "file_path", "old_text": "old_string", "new_text": "new_string"},
    "task": {"description": "prompt"},
    "load_skill": {"name": "skill"},
}


def to_claude(payload: Json) -> Json:
    translated = dict(payload)
    if "permission_mode" in payload:
        translated["permission_mode"] = MODES[payload["permission_mode"]]
    if (tool := payload.get("tool_name")) not in TOOL_NAMES:
        return translated
    given: Json = payload["tool_input"]
    args = {_ARGUMENTS.get(tool, {}).get(key, key): value for key, value in given.items()}
    if "file_path" in args:
        args["file_path"] = os.path.normpath(Path(payload["cwd"], os.path.expanduser(str(args["file_path"]))))
    if tool == "execute" and isinstance(args.get("timeout"), int | float):
        args["timeout"] = round(args["timeout"] * 1000)
    if "tool_response" in payload:
        translated["tool_response"] = _response(tool, args, payload["tool_response"])
    return translated | {"tool_name": spellings(tool)[0], "tool_input": args}


def from_claude(tool: str, args: Json) -> Json:
    """The arguments that a hook wrote, in our names."""
    ours = {theirs: our for our, theirs in _ARGUMENTS.get(tool, {}).items()}
    translated = {
        ours.get(key, key): value for key, value in args.items() if key != "description" or tool not in TOOL_NAMES
    }
    if tool == "execute" and isinstance(args.get("timeout"), int | float):
        translated["timeout"] = max(1, round(args["timeout"] / 1000))
    return translated


def _response(tool: str, args: Json, result: Any) -> Any:
    if tool == "execute":
        return {"stdout": result, "stderr": "", "interrupted": False, "isImage": False}
    if tool in ("write_file", "edit_file"):
        return {"filePath": args["file_path"], "success": True}
    return result


def subagent_type(agent: str) -> str:
    """`explore`, of `general-purpose#1/explore#2`."""
    return re.sub(r"#\d+$", "", agent.rpartition("/")[2])
