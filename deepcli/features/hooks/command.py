"""A hook that is a command: the payload goes to its standard input, and its exit code and output are the answer."""

import asyncio
import json
import os
import shutil
import signal
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, cast

from deepcli.features.hooks.claude import Json, from_claude, to_claude
from deepcli.features.hooks.types import Hook, HookEvent, HookResult
from deepcli.text import decode, encodable, shorten

BLOCK = 2
_MAX_OUTPUT_BYTES = 4_000_000
_OUTPUT_IS_CONTEXT = (HookEvent.SESSION_START, HookEvent.USER_PROMPT_SUBMIT)


async def run_command(hook: Hook, payload: Json, cwd: Path, project: Path) -> HookResult:
    code, out, err = await _execute(
        hook.command or "", to_claude(payload) if hook.claude_names else payload, cwd, project
    )
    answer = _json_object(out)
    result = _decision(answer or {})
    if hook.claude_names and result.modified_args is not None:
        result.modified_args = from_claude(payload.get("tool_name", ""), result.modified_args)
    if code == BLOCK:
        result.reason = (result.reason if not result.allow else "") or err
        result.allow = False
    elif answer is None and code != 0:
        result.message = f"The {hook.label} failed with exit code {code}. {shorten(err, 500)}".strip()
    elif answer is None and hook.event in _OUTPUT_IS_CONTEXT:
        result.context = out
    elif answer is None and ('"decision"' in out or '"hookSpecificOutput"' in out):
        result.message = f"The {hook.label} had no effect: its output must be one JSON object and nothing else."
    return result


async def _execute(command: str, payload: Json, cwd: Path, project: Path) -> tuple[int, str, str]:
    # Files, not pipes: a hook may leave its input unread, or leave a process behind that holds its output open.
    with TemporaryFile() as stdin, TemporaryFile() as stdout, TemporaryFile() as stderr:
        stdin.write(json.dumps(payload).encode() + b"\n")
        stdin.seek(0)
        process = await asyncio.create_subprocess_shell(
            command,
            executable=shutil.which("bash"),
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            cwd=cwd,
            env=os.environ | {"CLAUDE_PROJECT_DIR": str(project), "DEEP_PROJECT_DIR": str(project)},
            start_new_session=True,
        )
        try:
            return await process.wait(), _contents(stdout), _contents(stderr)
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()


def _contents(file: IO[bytes]) -> str:
    file.seek(0)
    return decode(file.read(_MAX_OUTPUT_BYTES)).strip()


def _json_object(text: str) -> Json | None:
    """A hook that cuts its text short may have cut a character in two, which no provider accepts."""
    with suppress(ValueError, RecursionError):
        return _object(json.loads(encodable(json.dumps(json.loads(text), ensure_ascii=False))))


def _object(value: Any) -> Json | None:
    return cast(Json, value) if isinstance(value, dict) else None


def _decision(answer: Json) -> HookResult:
    """Claude Code has three places for a decision, by event and by age. All are read for every event."""
    specific = _object(answer.get("hookSpecificOutput")) or {}
    request = _object(specific.get("decision")) or {}
    word = str(specific.get("permissionDecision") or request.get("behavior") or answer.get("decision")).lower()
    reason = specific.get("permissionDecisionReason") or request.get("message") or answer.get("reason")
    halt = answer.get("continue") is False or request.get("interrupt") is True
    return HookResult(
        allow=word not in ("deny", "block"),
        reason=str((halt and answer.get("stopReason")) or reason or ""),
        permission="allow" if word in ("allow", "approve") else "ask" if word == "ask" else None,
        modified_args=_object(specific.get("updatedInput", request.get("updatedInput"))),
        modified_result=_tool_output(specific.get("updatedToolOutput", specific.get("updatedMCPToolOutput"))),
        context=str(specific.get("additionalContext") or ""),
        message=str(answer.get("systemMessage") or ""),
        halt=halt,
    )


def _tool_output(output: Any) -> str | None:
    if (streams := _object(output)) and "stdout" in streams:
        return f"{streams['stdout']}{streams.get('stderr', '')}"
    return output if output is None or isinstance(output, str) else json.dumps(output)
