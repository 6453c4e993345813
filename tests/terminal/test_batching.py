import json
import random

import pytest
from pydantic_ai import Agent, PartDeltaEvent
from pydantic_ai.models import infer_model
from pydantic_ai.providers import infer_provider_class
from rig import PROTOCOLS

from deepcli.app.models.batching import batching_client, join_deltas
from deepcli.testing import Reply

TEXT = "".join(f'Line {n}: "漢字" 🙂 \\ data: \n\n' for n in range(300))


def agent(name, client):
    return Agent(infer_model(name, lambda kind: infer_provider_class(kind)(http_client=client)))


@pytest.mark.parametrize("name", PROTOCOLS)
async def test_a_long_reply_arrives_whole_in_fewer_deltas(project, name):
    deltas = []

    async def count(_, stream):
        deltas.extend([event async for event in stream if isinstance(event, PartDeltaEvent)])

    with project.serving([Reply(TEXT, delta_chars=3, usage=(10, 0, 7))]):
        async with batching_client() as client:
            result = await agent(name, client).run("Go.", event_stream_handler=count)
    assert (result.output, result.usage.output_tokens) == (TEXT, 7)
    assert len(deltas) < len(TEXT) / 3 / 5


async def test_a_cut_stream_gives_what_came_and_then_fails(project):
    received = b""
    with project.serving([Reply("x" * 500, delta_chars=1, cut_after=301)]) as server:
        async with batching_client() as client:
            request = client.stream("POST", f"{server.url}/chat/completions", json={"stream": True, "model": "m"})
            with pytest.raises(Exception, match="peer closed"):
                async with request as response:
                    async for chunk in response.aiter_bytes():
                        received += chunk
    events = [json.loads(frame.removeprefix(b"data: ")) for frame in received.split(b"\n\n")[:-1]]
    assert "".join(event["choices"][0]["delta"]["content"] for event in events) == "x" * 300


@pytest.mark.parametrize("seed", range(10))
def test_what_is_not_plain_text_stays_byte_for_byte_wherever_it_is_cut(seed):
    call = {"content": "", "tool_calls": [{"index": 0, "function": {"arguments": "a"}}]}
    events = [{"choices": [{"delta": call}]}] * 3 + [
        {"choices": [{"index": n, "delta": {"content": "a"}}]} for n in (0, 1)
    ]
    stream = (
        b": ping\n\n" * 2 + b"".join(b"data: %s\n\n" % json.dumps(e).encode() for e in events) + b"data: [DONE]\n\n"
    )
    cut = random.Random(seed).randrange(len(stream))
    assert join_deltas(stream[:cut]) + join_deltas(stream[cut:]) == stream
