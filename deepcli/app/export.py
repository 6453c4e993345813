"""A stored conversation, as Markdown, JSON or HTML. Markdown and JSON are made without importing pydantic-ai."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from deepcli.errors import DeepError
from deepcli.log import Conversation, Entry
from deepcli.text import plain, shorten
from deepcli.undo.preview import one_line

Format = Literal["markdown", "json", "html"]
JSON_FORMAT = 1
_FIRST_TEXT = re.compile(r'^\{\s*"\w+":\s*"((?:[^"\\]|\\.)*)')
_BY_SUFFIX: dict[str, Format] = {".json": "json", ".html": "html", ".htm": "html"}


def summary(conversation: Conversation) -> dict[str, Any]:
    return {
        "id": conversation.id,
        "title": conversation.title,
        "project": conversation.project,
        "updated": _timestamp(conversation.updated),
    }


def summary_line(conversation: Conversation) -> str:
    return f"{conversation.id}  {short_date(conversation.updated)}  {one_line(conversation.title, 70)}"


def short_date(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment):%Y-%m-%d %H:%M}"


def render(conversation: Conversation, format: Format) -> str:
    return {"markdown": as_markdown, "json": as_json, "html": as_html}[format](conversation)


def save(conversation: Conversation, path: Path, format: Format | None = None, *, replace: bool = False) -> None:
    """In the format that the name suggests, unless one is given. Like the log, the file is for the user alone."""
    text = render(conversation, format or _BY_SUFFIX.get(path.suffix.lower(), "markdown"))
    try:
        with open(path, "w" if replace else "x", encoding="utf-8", opener=_private) as file:
            file.write(text)
    except FileExistsError:
        raise DeepError(f"{path} exists already. Choose another name, or add --force to replace it.") from None
    except OSError as error:
        raise DeepError(f"Cannot write {path}: {error.strerror}.") from error


def as_json(conversation: Conversation) -> str:
    """`messages` are pydantic-ai's, all of them: compaction takes nothing out of the log."""
    turns = [{"prompt": turn.data["prompt"], "time": _timestamp(turn.time)} for turn in conversation.path("turn")]
    messages = [entry.data for entry in _record(conversation) if entry.kind != "turn"]
    return (
        json.dumps({"version": JSON_FORMAT, **summary(conversation), "turns": turns, "messages": messages}, indent=2)
        + "\n"
    )


def as_html(conversation: Conversation) -> str:
    from deepcli.report import render_report

    return render_report(conversation)


def as_markdown(conversation: Conversation, result_limit: int | None = None) -> str:
    title, project = one_line(conversation.title) or "Conversation", code(one_line(conversation.project, 500))
    facts = f"Conversation `{conversation.id}` in {project}, {short_date(conversation.updated)}"
    return f"# {title}\n\n{facts}\n\n{transcript(conversation, result_limit)}\n"


def transcript(conversation: Conversation, result_limit: int | None = None, last_turns: int | None = None) -> str:
    """What was said and done. `result_limit` shortens each tool's result, and with 0 results are left out."""
    entries = _record(conversation)
    starts = [n for n, entry in enumerate(entries) if entry.kind == "turn"]
    if last_turns and len(starts) > last_turns:
        entries = entries[starts[-last_turns] :]
    return plain("\n\n".join(_blocks(entries, result_limit)))


def fenced(text: str, language: str = "") -> str:
    """A code block that nothing in `text` can close."""
    fence = "`" * max(3, _longest_backticks(text) + 1)
    return f"{fence}{language}\n{text.rstrip(chr(10))}\n{fence}"


def code(text: str) -> str:
    fence, space = "`" * (_longest_backticks(text) + 1), " " * ("`" in text)
    return f"{fence}{space}{text}{space}{fence}"


def _record(conversation: Conversation) -> list[Entry]:
    """The turns and messages, with any result that no message holds, as after a kill or just before a compaction."""
    record: list[Entry] = []
    loose: list[Entry] = []
    for entry in conversation.path("turn", "message", "retract", "history", "tool_result"):
        if entry.kind == "tool_result":
            loose.append(entry)
        elif entry.kind == "message":
            record.append(entry)
            loose = []
        elif entry.kind == "retract":
            messages = (n for n in reversed(range(len(record))) if record[n].kind == "message")
            for position in list(islice(messages, entry.data)):
                del record[position]
        elif entry.kind == "history":
            record, loose = record + loose, []
        else:
            record.append(entry)
    return record + loose


def _blocks(entries: list[Entry], result_limit: int | None) -> Iterator[str]:
    results: dict[str, Any] = {}
    blocks: list[tuple[str, str]] = []
    for entry in reversed(entries):  # backwards, so that each call meets the result that came after it
        if entry.kind == "turn":
            while blocks and blocks[-1][0] == "User":
                blocks.pop()  # the prompt again, with what was attached to it
            blocks.append(("Turn", entry.data["prompt"]))
            continue
        for part in reversed(entry.data["parts"]):
            if part["part_kind"] in ("tool-return", "retry-prompt"):
                results[part["tool_call_id"]] = part
            blocks += reversed(list(_said(part, results, result_limit)))
    speaker = ""
    for voice, block in reversed(blocks):
        yield block if voice == speaker == "Agent" else f"## {'Agent' if voice == 'Agent' else 'User'}\n\n{block}"
        speaker = voice


def _said(part: dict[str, Any], results: dict[Any, Any], result_limit: int | None) -> Iterable[tuple[str, str]]:
    match part["part_kind"]:
        case "user-prompt":
            yield "User", _text(part["content"])
        case "text" if part["content"].strip():
            yield "Agent", part["content"]
        case "tool-call":
            args = part["args"] if isinstance(part["args"], str) else json.dumps(part["args"], ensure_ascii=False)
            if result_limit == 0:
                yield (
                    "Agent",
                    code(f"{part['tool_name']} {one_line(main[1] if (main := _FIRST_TEXT.search(args)) else '')}"),
                )
                return
            result = (
                _text(results[part["tool_call_id"]]["content"]) if part["tool_call_id"] in results else "(no result)"
            )
            yield "Agent", fenced(f"{part['tool_name']} {shorten(args, result_limit or len(args))}")
            yield "Agent", fenced(shorten(result, result_limit or len(result)))
        case _:
            pass


def _text(content: Any) -> str:
    match content:
        case str():
            return content
        case {"media_type": str(media_type)}:
            return f"[{media_type}]"
        case list():
            return "\n".join(map(_text, content))  # pyright: ignore[reportUnknownArgumentType]
        case _:
            return json.dumps(content, ensure_ascii=False)


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)


def _timestamp(moment: float) -> str:
    return datetime.fromtimestamp(moment).astimezone().isoformat(timespec="seconds")


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
