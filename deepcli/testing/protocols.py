"""A reply as each of the three provider protocols spells it: whole, and as a stream of events."""

import itertools
import json
import time
from dataclasses import dataclass

from deepcli.testing.script import Json, Reply, Request

BYTES_PER_TOKEN = 4
_ids = itertools.count(1)


@dataclass
class Answer:
    """A reply with its ids and usage settled, ready for one of the three encoders."""

    model: str
    pieces: list[str]
    calls: list[tuple[str, str, str]]  # id, name, arguments
    input: int
    cached: int
    output: int
    at_limit: bool

    @property
    def text(self) -> str:
        return "".join(self.pieces)


def _chat(a: Answer) -> tuple[Json, list[Json]]:
    head: Json = {"id": f"chatcmpl-{next(_ids)}", "created": int(time.time()), "model": a.model}
    usage = {
        "prompt_tokens": a.input,
        "completion_tokens": a.output,
        "total_tokens": a.input + a.output,
        "prompt_tokens_details": {"cached_tokens": a.cached},
    }
    calls: list[Json] = [
        {"id": i, "type": "function", "function": {"name": n, "arguments": args}} for i, n, args in a.calls
    ]
    finish = "length" if a.at_limit else "tool_calls" if calls else "stop"

    def chunk(delta: Json, reason: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return head | {"object": "chat.completion.chunk", "choices": [choice]}

    events: list[Json] = [
        chunk({"role": "assistant", "content": ""}),
        *(chunk({"content": p}) for p in a.pieces),
        *(chunk({"tool_calls": [{"index": n} | call]}) for n, call in enumerate(calls)),
        chunk({}, finish),
        {**chunk({}), "choices": [], "usage": usage},
    ]
    message = {"role": "assistant", "content": a.text or None} | ({"tool_calls": calls} if calls else {})
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return head | {"object": "chat.completion", "choices": [choice], "usage": usage}, events


def _responses(a: Answer) -> tuple[Json, list[Json]]:
    head: Json = {
        "id": f"resp_{next(_ids)}",
        "object": "response",
        "created_at": int(time.time()),
        "model": a.model,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }
    events: list[Json] = [{"type": "response.created", "response": head | {"status": "in_progress", "output": []}}]
    output: list[Json] = []
    if a.text:
        part: Json = {"type": "output_text", "text": a.text, "annotations": []}
        item = {
            "id": f"msg_{next(_ids)}",
            "type": "message",
            "role": "assistant",
            "status": "completed",
            "content": [part],
        }
        at = {"item_id": item["id"], "output_index": 0, "content_index": 0}
        events += [
            {
                "type": "response.output_item.added",
                "output_index": 0,
                "item": item | {"status": "in_progress", "content": []},
            },
            {"type": "response.content_part.added", **at, "part": part | {"text": ""}},
            *({"type": "response.output_text.delta", **at, "delta": p, "logprobs": []} for p in a.pieces),
            {"type": "response.output_text.done", **at, "text": a.text, "logprobs": []},
            {"type": "response.content_part.done", **at, "part": part},
            {"type": "response.output_item.done", "output_index": 0, "item": item},
        ]
        output.append(item)
    for id_, name, args in a.calls:
        item = {
            "id": f"fc_{id_}",
            "type": "function_call",
            "call_id": id_,
            "name": name,
            "arguments": args,
            "status": "completed",
        }
        at = {"item_id": item["id"], "output_index": len(output)}
        events += [
            {
                "type": "response.output_item.added",
                "output_index": len(output),
                "item": item | {"arguments": "", "status": "in_progress"},
            },
            {"type": "response.function_call_arguments.delta", **at, "delta": args},
            {"type": "response.function_call_arguments.done", **at, "name": name, "arguments": args},
            {"type": "response.output_item.done", "output_index": len(output), "item": item},
        ]
        output.append(item)
    usage = {
        "input_tokens": a.input,
        "output_tokens": a.output,
        "total_tokens": a.input + a.output,
        "input_tokens_details": {"cached_tokens": a.cached},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    whole = head | {"status": "completed", "output": output, "usage": usage}
    if a.at_limit:
        whole |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    events.append({"type": f"response.{whole['status']}", "response": whole})
    return whole, [event | {"sequence_number": n} for n, event in enumerate(events)]


def _messages(a: Answer) -> tuple[Json, list[Json]]:
    usage = {
        "input_tokens": a.input - a.cached,
        "cache_read_input_tokens": a.cached,
        "cache_creation_input_tokens": 0,
        "output_tokens": a.output,
    }
    head: Json = {
        "id": f"msg_{next(_ids)}",
        "type": "message",
        "role": "assistant",
        "model": a.model,
        "stop_sequence": None,
    }
    blocks: list[tuple[Json, Json, list[Json]]] = []  # whole block, its empty start, its deltas
    if a.text:
        blocks.append(
            ({"type": "text", "text": a.text}, {"text": ""}, [{"type": "text_delta", "text": p} for p in a.pieces])
        )
    for id_, name, args in a.calls:
        try:
            parsed = json.loads(args)
        except ValueError:
            parsed = {}
        blocks.append(
            (
                {"type": "tool_use", "id": id_, "name": name, "input": parsed},
                {"input": {}},
                [{"type": "input_json_delta", "partial_json": args}],
            )
        )
    stop = "max_tokens" if a.at_limit else "tool_use" if a.calls else "end_turn"
    start: Json = head | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    events: list[Json] = [{"type": "message_start", "message": start}]
    for index, (block, empty, deltas) in enumerate(blocks):
        events += [
            {"type": "content_block_start", "index": index, "content_block": block | empty},
            *({"type": "content_block_delta", "index": index, "delta": d} for d in deltas),
            {"type": "content_block_stop", "index": index},
        ]
    events += [
        {
            "type": "message_delta",
            "delta": {"stop_reason": stop, "stop_sequence": None},
            "usage": {"output_tokens": a.output},
        },
        {"type": "message_stop"},
    ]
    return head | {"content": [b for b, _, _ in blocks], "stop_reason": stop, "usage": usage}, events


PROTOCOLS = {
    "completions": ("chat", _chat),
    "responses": ("responses", _responses),
    "messages": ("messages", _messages),
}


def settle(request: Request, reply: Reply) -> Answer:
    step = reply.delta_chars
    pieces = [reply.text[i : i + step] for i in range(0, len(reply.text), step)]
    calls = [
        (f"call_{time.time_ns():x}{next(_ids)}", name, args if isinstance(args, str) else json.dumps(args))
        for name, args in reply.calls
    ]
    written = len(reply.text) + sum(len(args) for _, _, args in calls)
    usage = reply.usage or (len(request.raw) // BYTES_PER_TOKEN, 0, 1 + written // BYTES_PER_TOKEN)
    return Answer(request.body.get("model", ""), pieces, calls, *usage, reply.at_limit)
