"""Shows the end of a resumed conversation, by turning its log back into events."""

import json
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any

from deepcli import events
from deepcli.effects import effect_of
from deepcli.log import Conversation, Entry
from deepcli.text import counted, shorten
from deepcli.ui.repl.transcript import Transcript

_TURNS, _REPLIES_A_TURN = 3, 10


def replay(conversation: Conversation, transcript: Transcript) -> None:
    entries = conversation.path("turn", "message", "tool_result", "edited", "ended")
    starts = [n for n, entry in enumerate(entries) if entry.kind == "turn"]
    if not starts:
        return
    last = ", of which these are the last" if len(starts) > _TURNS else ""
    transcript.note(f"Conversation {conversation.id}: {counted(len(starts), 'turn')}{last}")
    for start, end in list(zip(starts, [*starts[1:], len(entries)], strict=True))[-_TURNS:]:
        _replay_turn(_first_versions(entries[start:end]), transcript)


def _replay_turn(entries: list[Entry], transcript: Transcript) -> None:
    prompt = shorten(entries[0].data["prompt"], 2_000)
    transcript.echo(prompt)
    transcript.handle(events.TurnStarted(prompt))
    replies = [n for n, entry in enumerate(entries) if _is_reply(entry)]
    if (skipped := len(replies) - _REPLIES_A_TURN) > 0:
        transcript.note(f"{counted(skipped, 'earlier step')} not shown")
        entries = entries[replies[skipped] :]
    for entry in entries:
        for event in _events(entry):
            transcript.handle(event)
    transcript.settle()


def _is_reply(entry: Entry) -> bool:
    return entry.kind == "message" and entry.data["kind"] == "response"


def _first_versions(turn: list[Entry]) -> list[Entry]:
    """What the user saw. A rewrite of the history retracts older replies and stores them again: they show once."""
    kept: list[Entry] = []
    since = turn[0].time
    for entry in turn:
        if _is_reply(entry):
            if (sent := datetime.fromisoformat(entry.data["timestamp"]).timestamp()) <= since:
                continue
            since = sent
        kept.append(entry)
    return kept


def _events(entry: Entry) -> Iterator[events.Event]:
    data = entry.data
    match entry.kind:
        case "message" | "tool_result":  # a result is in both, unless a crash or a compaction came between
            yield from (event for part in data["parts"] for event in _events_of_part(part))
        case "edited":
            edit = (data[name] for name in ("call_id", "path", "diff", "added", "removed"))
            yield events.FileEdited(*edit, agent=data["agent"])
        case "ended":
            shown = ("result", "exit_code", "files_changed", "lines_added", "lines_removed", "cost_microcents")
            yield events.Result(**{name: data[name] for name in shown}, duration_ms=data["duration_ms"])
        case _:
            pass


def _events_of_part(part: dict[str, Any]) -> Iterator[events.Event]:
    match part["part_kind"]:
        case "text":
            yield from (events.TextDelta(shorten(part["content"], 10_000)), events.ReplyEnded())
        case "tool-call":
            args = _arguments(part["args"])
            subject = args.get("pattern") or args.get("path") or effect_of(None, args).label
            yield events.ToolStarted(part["tool_call_id"], part["tool_name"], str(subject), args)
        case "tool-return" | "retry-prompt":
            result = part["content"] if isinstance(part["content"], str) else ""
            yield events.ToolEnded(part["tool_call_id"], part["tool_name"], result, part.get("outcome") == "success")
        case _:
            pass


def _arguments(stored: str | dict[str, Any] | None) -> dict[str, Any]:
    with suppress(ValueError, TypeError):  # a call that was cut off is stored too
        return dict(json.loads(stored) if isinstance(stored, str) else stored or {})
    return {}
