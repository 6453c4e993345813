"""Shows the end of a resumed conversation, by turning its log back into events."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from deepcli import events
from deepcli.effects import effect_of
from deepcli.log import Conversation, Entry
from deepcli.text import shorten
from deepcli.ui.repl.lines import counted
from deepcli.ui.repl.transcript import Transcript

_TURNS, _MESSAGES_A_TURN = 3, 20


def replay(conversation: Conversation, transcript: Transcript) -> None:
    entries = conversation.path("turn", "message")
    starts = [n for n, entry in enumerate(entries) if entry.kind == "turn"]
    if not starts:
        return
    last = ", of which these are the last" if len(starts) > _TURNS else ""
    transcript.note(f"Conversation {conversation.id}: {counted(len(starts), 'turn')}{last}")
    for start, end in list(zip(starts, [*starts[1:], len(entries)], strict=True))[-_TURNS:]:
        prompt = shorten(entries[start].data["prompt"], 2_000)
        transcript.echo(prompt)
        transcript.handle(events.TurnStarted(prompt))
        for entry in _first_versions(entries[start + 1 : end], entries[start].time)[-_MESSAGES_A_TURN:]:
            for event in _events(entry.data):
                transcript.handle(event)
        transcript.settle()


def _first_versions(entries: list[Entry], since: float) -> list[Entry]:
    """A rewrite of the history stores older replies again, which must not show twice."""
    kept: list[Entry] = []
    for entry in entries:
        if entry.data["kind"] == "response":
            if (sent := datetime.fromisoformat(entry.data["timestamp"]).timestamp()) <= since:
                continue
            since = sent
        kept.append(entry)
    return kept


def _events(message: dict[str, Any]) -> Iterator[events.Event]:
    for part in message["parts"]:
        match part["part_kind"]:
            case "text":
                yield from (events.TextDelta(shorten(part["content"], 10_000)), events.ReplyEnded())
            case "tool-call":
                args = _arguments(part["args"])
                yield events.ToolStarted(part["tool_call_id"], part["tool_name"], effect_of(None, args).label, args)
            case "tool-return" | "retry-prompt":
                result = part["content"] if isinstance(part["content"], str) else ""
                yield events.ToolEnded(
                    part["tool_call_id"], part["tool_name"], result, part.get("outcome") == "success"
                )
            case _:
                pass


def _arguments(stored: str | dict[str, Any] | None) -> dict[str, Any]:
    with suppress(ValueError, TypeError):  # a call that was cut off is stored too
        return dict(json.loads(stored) if isinstance(stored, str) else stored or {})
    return {}
