"""A session's events, as the protocol's updates."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from acp import schema

from deepcli import events
from deepcli.app.export import fenced
from deepcli.text import plain, shorten

MAX_OUTPUT = 20_000
KINDS: dict[str, schema.ToolKind] = {
    "read_file": "read",
    "ls": "read",
    "write_file": "edit",
    "edit_file": "edit",
    "glob": "search",
    "grep": "search",
    "execute": "execute",
    "task": "think",
    "write_todos": "think",
    "web_fetch": "fetch",
    "web_search": "fetch",
    "exit_plan_mode": "switch_mode",
}


def text_block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(type="text", text=plain(text))


def message(text: str) -> schema.AgentMessageChunk:
    return schema.AgentMessageChunk(session_update="agent_message_chunk", content=text_block(text))


def user_message(text: str) -> schema.UserMessageChunk:
    return schema.UserMessageChunk(session_update="user_message_chunk", content=text_block(text))


def markdown(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(type="content", content=text_block(text))


def verbatim(text: str, language: str = "") -> schema.ContentToolCallContent:
    """Editors draw content as Markdown."""
    return markdown(fenced(plain(text), language))


def call_id(agent: str, id: str) -> str:
    """Two agents' models may hand out the same id."""
    return f"{agent}/{id}" if agent else id


def _diffs(path: Path, hunks: str) -> Iterator[schema.FileEditToolCallContent]:
    for hunk in re.split(r"(?m)^@@.*\n", hunks)[1:]:
        lines = hunk.split("\n")
        old, new = ("".join(f"{line[1:]}\n" for line in lines if line.startswith((" ", sign))) for sign in "-+")
        yield schema.FileEditToolCallContent(type="diff", path=str(path), old_text=old or None, new_text=new)


class Translator:
    """An update to a call replaces what the editor shows of it, so this remembers each open call's output and diffs."""

    def __init__(self, cwd: Path) -> None:
        self.cwd = cwd
        self._output: dict[str, str] = {}
        self._edits: dict[str, list[Any]] = {}
        self._cost: schema.Cost | None = None
        self._context: events.ContextUsed | None = None
        self._gap = ""

    def updates(self, event: events.Event) -> Iterator[Any]:
        match event:
            case events.ToolStarted():
                yield self._started(event)
            case events.ToolOutput() | events.FileEdited() | events.ToolEnded():
                yield self._progress(event)
            case events.Spent(total):
                self._cost = None if total is None else schema.Cost(amount=total / 1e6, currency="USD")
                yield from self._usage()
            case events.Notice(text):
                yield self._aside(text)
            case events.Result():
                for id in list(self._output):
                    yield self._close(id, "failed", None)
                self._gap = ""
            case _ if not event.agent:
                yield from self._of_main_agent(event)
            case _:
                pass

    def _of_main_agent(self, event: events.Event) -> Iterator[Any]:
        match event:
            case events.TextDelta(text):
                self._gap = "\n\n"
                yield message(text)
            case events.ThinkingDelta(text):
                yield schema.AgentThoughtChunk(session_update="agent_thought_chunk", content=text_block(text))
            case events.TodosChanged(todos):
                steps = [schema.PlanEntry(content=plain(t.content), status=t.status, priority="medium") for t in todos]
                yield schema.AgentPlanUpdate(session_update="plan", entries=steps)
            case events.ModeChanged(mode):
                yield schema.CurrentModeUpdate(session_update="current_mode_update", current_mode_id=mode)
            case events.ContextUsed():
                self._context = event
                yield from self._usage()
            case events.Retrying():
                yield self._aside(f"{event.reason.rstrip('.')}. The reply starts again in {event.seconds:.0f} s.")
            case events.Compacted():
                yield self._aside(f"Context went from {event.tokens_before:,} to {event.tokens_after:,} tokens.")
            case _:
                pass

    def _aside(self, text: str) -> schema.AgentMessageChunk:
        gap, self._gap = self._gap, ""
        return message(gap + "".join(f"> {line}\n" for line in text.splitlines()) + "\n")

    def _usage(self) -> Iterator[schema.UsageUpdate]:
        if used := self._context:
            yield schema.UsageUpdate(session_update="usage_update", used=used.tokens, size=used.window, cost=self._cost)

    def _started(self, event: events.ToolStarted) -> schema.ToolCallStart:
        id, path = call_id(event.agent, event.call_id), event.args.get("path")
        self._output[id] = self._gap = ""
        return schema.ToolCallStart(
            session_update="tool_call",
            tool_call_id=id,
            title=plain(" ".join(filter(None, [event.agent and f"{event.agent}:", event.tool, event.subject]))),
            kind=KINDS.get(event.tool, "other"),
            status="in_progress",
            locations=[schema.ToolCallLocation(path=str(self.cwd / path))] if isinstance(path, str) else None,
            raw_input=event.args,
        )

    def _progress(self, event: events.ToolOutput | events.FileEdited | events.ToolEnded) -> schema.ToolCallProgress:
        id = call_id(event.agent, event.call_id)
        match event:
            case events.ToolOutput():
                self._output[id] = (self._output.get(id, "") + event.text)[-MAX_OUTPUT:]
                content: list[Any] = [verbatim(self._output[id])]
            case events.FileEdited():
                content = self._edits[id] = [*self._edits.get(id, ()), *_diffs(self.cwd / event.path, event.diff)]
            case events.ToolEnded():
                shown = None if event.ok and id in self._edits else [verbatim(shorten(event.result, MAX_OUTPUT))]
                return self._close(id, "completed" if event.ok else "failed", shown)
        return schema.ToolCallProgress(session_update="tool_call_update", tool_call_id=id, content=content)

    def _close(self, id: str, status: schema.ToolCallStatus, content: list[Any] | None) -> schema.ToolCallProgress:
        self._output.pop(id, None)
        edits = self._edits.pop(id, None)
        return schema.ToolCallProgress(
            session_update="tool_call_update", tool_call_id=id, status=status, content=content or edits
        )
