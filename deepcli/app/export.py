"""A stored conversation, as Markdown, JSON or HTML. Markdown and JSON are made without importing pydantic-ai."""

import json
import os
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from deepcli.app.record import Json, record_of
from deepcli.errors import DeepError
from deepcli.log import Conversation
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
    messages = [message for message in record_of(conversation) if message["kind"] != "turn"]
    exported = {"version": JSON_FORMAT, **summary(conversation), "turns": turns, "messages": messages}
    return json.dumps(exported, indent=2) + "\n"


def as_html(conversation: Conversation) -> str:
    from deepcli.report import render_report

    return render_report(conversation)


def as_markdown(conversation: Conversation, result_limit: int | None = None) -> str:
    title, project = one_line(conversation.title) or "Conversation", code(one_line(conversation.project, 500))
    facts = f"Conversation `{conversation.id}` in {project}, {short_date(conversation.updated)}"
    return f"# {title}\n\n{facts}\n\n{transcript(conversation, result_limit)}\n"


def transcript(conversation: Conversation, result_limit: int | None = None, last_turns: int | None = None) -> str:
    """What was said and done. `result_limit` shortens each tool's result, and with 0 results are left out."""
    record = record_of(conversation)
    starts = [n for n, message in enumerate(record) if message["kind"] == "turn"]
    if last_turns and len(starts) > last_turns:
        record = record[starts[-last_turns] :]
    return plain("\n\n".join(_blocks(record, result_limit)))


def fenced(text: str, language: str = "") -> str:
    """A code block that nothing in `text` can close."""
    fence = "`" * max(3, _longest_backticks(text) + 1)
    return f"{fence}{language}\n{text.rstrip(chr(10))}\n{fence}"


def code(text: str) -> str:
    fence, space = "`" * (_longest_backticks(text) + 1), " " * ("`" in text)
    return f"{fence}{space}{text}{space}{fence}"


def _blocks(record: list[Json], result_limit: int | None) -> Iterator[str]:
    results: dict[str, str] = {}
    blocks: list[tuple[str, str]] = []
    for message in reversed(record):  # backwards, so that each call meets the result that came after it
        if message["kind"] == "turn":
            while blocks and blocks[-1][0] == "User":
                blocks.pop()  # the prompt again, with what was attached to it
            blocks.append(("Turn", message["prompt"]))
        for part in reversed(message.get("parts", ())):
            match part["part_kind"]:
                case "tool-return" | "retry-prompt":
                    results[part["tool_call_id"]] = _text(part["content"])
                case "tool-call":
                    blocks.append(
                        ("Agent", _call(part, results.pop(part["tool_call_id"], "(no result)"), result_limit))
                    )
                case "user-prompt":
                    blocks.append(("User", _text(part["content"])))
                case "text" if part["content"].strip():
                    blocks.append(("Agent", part["content"]))
                case _:
                    pass
    speaker = ""
    for voice, block in reversed(blocks):
        yield block if voice == speaker == "Agent" else f"## {'Agent' if voice == 'Agent' else 'User'}\n\n{block}"
        speaker = voice


def _call(call: Json, result: str, limit: int | None) -> str:
    args = call["args"] if isinstance(call["args"], str) else json.dumps(call["args"], ensure_ascii=False)
    if limit == 0:
        main = _FIRST_TEXT.search(args)
        return code(f"{call['tool_name']} {one_line(main[1] if main else '')}")
    texts = f"{call['tool_name']} {args}", result
    return "\n\n".join(fenced(shorten(text, limit) if limit else text) for text in texts)


def _text(content: Any) -> str:
    match content:
        case str(text) | {"kind": "text-content", "content": str(text)}:
            return text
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
