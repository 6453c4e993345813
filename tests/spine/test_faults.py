import asyncio
import io

import pytest
from PIL import Image
from rig import PROTOCOLS

from deepcli import Backoff, DeepAgentDeps, create_deep_agent, events
from deepcli.testing import Reply, ScriptedModel, call

QUICK = {"options": {"backoff": Backoff(initial_delay=0.001)}}
CUT = Reply("Half an answer " * 20, delta_chars=10, cut_after=6)
FAULTS = {
    "rate limit": Reply(status=429, headers={"Retry-After": "0"}),
    "server error": Reply(status=500),
    "overloaded": Reply(status=529),
    "cut stream": CUT,
    "cut call": Reply(calls=[("write_file", {"path": "a.txt", "content": "x" * 500})], cut_after=3),
    "cut cleanly": Reply("Half an answer " * 20, delta_chars=10, cut_after=6, cut_cleanly=True),
    "cut at once": Reply("x", cut_after=0),
    "empty reply": Reply(""),
}


@pytest.mark.parametrize("model", PROTOCOLS)
@pytest.mark.parametrize("fault", FAULTS)
async def test_a_passing_fault_is_retried_visibly_with_the_same_request(project, model, fault):
    async with project.session([call("ls"), *[FAULTS[fault]] * 5, Reply("Whole.")], model=model, **QUICK) as (s, ran):
        result = await s.send("Go.")
        assert (result.exit_code, result.result, result.num_turns) == (0, "Whole.", 2)
        assert [event.attempt for event in ran.of(events.Retrying)] == [2, 3, 4, 5, 6]
        assert len({request.prompt for request in ran.requests[1:]}) == 1
        await s.send("More.")
    assert "Half" not in ran.requests[-1].prompt and not project.has("a.txt")


@pytest.mark.parametrize("fault", FAULTS)
async def test_a_lasting_fault_ends_with_a_message_and_the_conversation_goes_on(project, fault):
    async with project.session([*[FAULTS[fault]] * 8, Reply("Back.")], **QUICK) as (session, ran):
        failed = await session.send("first-wish")
        assert failed.exit_code == 1 and "keeps failing" in failed.result and len(ran.requests) == 8
        assert (await session.send("Again.")).result == "Back."
    assert ran.requests[-1].prompt.count("first-wish") == 1


@pytest.mark.parametrize("model", PROTOCOLS)
@pytest.mark.parametrize(("status", "advice"), [(401, "deep login"), (402, "quota"), (404, "--model")])
async def test_what_waiting_cannot_fix_is_not_retried(project, model, status, advice):
    ran = await project.turn(lambda _: Reply(status=status, error="the-reason"), model=model)
    assert (ran.code, len(ran.requests)) == (1, 1) and advice in ran.out and "the-reason" in ran.out


async def test_a_very_long_wait_is_named_and_not_taken(project):
    ran = await project.turn([Reply(status=429, headers={"Retry-After": "3600"})])
    assert ran.code == 1 and "3600 s" in ran.out


@pytest.mark.parametrize("model", PROTOCOLS)
async def test_a_stream_that_goes_silent_is_asked_again(project, model):
    script = [Reply("Slow " * 9, delta_chars=5, delta_pause=60), Reply("Quick.")]
    ran = await project.turn(script, model=model, stream_timeout=0.5, **QUICK)
    assert ran.code == 0 and "Slow" not in ran.out and ran.of(events.Retrying)


@pytest.mark.parametrize("fault", [Reply(status=503), CUT])
async def test_the_fallback_model_takes_over(project, fault):
    def model(request):
        return Reply("From the other.") if request.protocol == "messages" else fault

    ran = await project.turn(model, fallback_model="anthropic:claude-sonnet-4-6", **QUICK)
    assert ran.out == "From the other."


@pytest.mark.parametrize("model", PROTOCOLS)
async def test_a_refused_image_does_not_spoil_the_conversation(project, model):
    def picky(request):
        if "iVBOR" in request.prompt:
            return Reply(status=400, error="This model does not support image input")
        return Reply("Blind.") if request.tool_results else call("read_file", path="a.png")

    Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "PNG")
    project.write("a.png", picture.getvalue())
    async with project.session(picky, model=model) as (session, ran):
        assert (await session.send("Look.")).result == "Blind."
    later = await project.turn(picky, model=model, resume=session.conversation.id)
    assert later.out == "Blind." and len(later.requests) == 1 and "image" in ran.of(events.Notice)[-1].text


@pytest.mark.parametrize("model", PROTOCOLS)
async def test_broken_calls_never_run_however_many_there_are(project, model):
    cut = [Reply(calls=[("write_file", f'{{"path": "a.txt", "content": "half{n}')]) for n in range(4)]
    odd = [Reply(calls=[("write_file", text)]) for text in ("[]", "null", '{"path": 1}')]
    ran = await project.turn([*cut, *odd, *(call(f"tool{n}") for n in range(4)), Reply("Alive.")], model=model)
    assert ran.out == "Alive." and not project.has("a.txt")


@pytest.mark.parametrize("model", PROTOCOLS)
@pytest.mark.parametrize("arguments", ["", '{"path": "a.txt", "content": "half', '{"path": "a.txt", "content": "half"'])
async def test_a_call_at_the_output_limit_never_runs_and_the_model_is_told_why(project, model, arguments):
    calls = [("write_file", {"path": "whole.txt", "content": "a"}), ("write_file" if arguments else "ls", arguments)]
    ran = await project.turn([Reply(calls=calls, at_limit=True), Reply("Alive.")], model=model)
    assert ran.out == "Alive." and not project.has("a.txt") and "output limit" in ran.results[1]


@pytest.mark.parametrize("model", PROTOCOLS)
async def test_an_answer_at_the_output_limit_is_not_passed_off_as_whole(project, model):
    ran = await project.turn([Reply("The first half", at_limit=True)], model=model)
    assert ran.out == "The first half" and "output limit" in ran.of(events.Notice)[0].text


async def test_a_tools_exception_is_a_result():
    def divide() -> float:
        return 1 / 0

    with ScriptedModel([call("divide"), Reply("Noted.")]) as server:
        result = await create_deep_agent(server.model(), tools=[divide]).run("Go.", deps=DeepAgentDeps())
    assert result.output == "Noted." and "ZeroDivisionError" in server.requests[1].tool_results[0]


async def test_a_wait_can_be_interrupted(project):
    async with project.session([Reply(status=429, headers={"Retry-After": "200"})]) as (session, _):
        session.deps.listeners.append(lambda event: isinstance(event, events.Retrying) and session.cancel())
        assert (await asyncio.wait_for(session.send("Go."), 60)).exit_code == 130
        assert (await session.send("Again.")).result == "done"
