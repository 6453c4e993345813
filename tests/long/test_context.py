import random
import re
from dataclasses import replace
from itertools import pairwise

import pytest
from pydantic_ai.messages import ModelRequest, ModelResponse, TextPart
from rig import MODEL, PROTOCOLS

from deepcli import DeepAgentDeps, create_deep_agent
from deepcli.errors import DeepError
from deepcli.events import Compacted, Notice, Result, Retrying
from deepcli.features.context import create_summarization_processor, summary
from deepcli.features.context.transcript import fit
from deepcli.features.tokens import text_tokens
from deepcli.questions import Decision, PlanDecision
from deepcli.testing import Reply, call

WISH = 'Never touch "the-vault",\n  and café stays.'
SENT_WISH = 'Never touch \\"the-vault\\",\\n  and café stays.'


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(summary, "BACKOFF", replace(summary.BACKOFF, initial_delay=0))


def reads(project, count, *, talk=0, lines=100):
    for n in range(count):
        project.write(f"{n}.txt", f"marker-{n}-here\n" + f"line of file {n}, with some more words\n" * lines)
    return [Reply(f"Point {n} is worth keeping. " * talk, [("read_file", {"path": f"{n}.txt"})]) for n in range(count)]


def model(steps, summary=Reply("A summary.")):  # noqa: B008
    steps = iter(steps)
    return lambda request: next(steps, Reply("Finished.")) if request.tools else summary


def methods(ran):
    return [event.method for event in ran.of(Compacted)]


def refusals(ran):
    return sum(bool(request.refused) for request in ran.requests)


async def test_old_results_are_masked_in_rare_batches_and_can_be_found_again(project):
    search = [call("load_tools", name="history-search"), call("search_history", query="MARKER-2-here")]
    ran = await project.turn(model([*reads(project, 24), *search]), context_window=20_000, window=20_000)
    assert (ran.out, refusals(ran), set(methods(ran))) == ("Finished.", 0, {"masked"})
    assert "marker-2-here" not in ran.requests[-2].prompt and "marker-2-here" in ran.results[-1]
    breaks = sum(not after.prompt.startswith(before.prompt) for before, after in pairwise(ran.requests[:25]))
    assert breaks == len(methods(ran)) <= 2


@pytest.mark.parametrize("name", PROTOCOLS)
async def test_what_matters_survives_every_summary(project, name):
    project.write(
        ".deep/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidy.\n---\n" + "Fold the-napkins. " * 30
    )
    project.write(".deep/memory/MEMORY.md", "- Deploy on-tuesdays.\n")
    todo = {"content": "Mend the-parser", "status": "pending", "active_form": "Mending"}
    first = [
        call("write_todos", todos=[todo]),
        call("load_skill", name="tidy"),
        call("write_file", path="made.md", content="x"),
    ]
    script = model([*first, *reads(project, 16, talk=120)])
    ran = await project.turn(script, WISH, model=name, context_window=12_000, window=12_000)
    assert (ran.out, refusals(ran)) == ("Finished.", 0) and methods(ran).count("summarised") >= 2
    last = ran.requests[-1].prompt
    assert all(text in last for text in ("the-parser", "the-napkins", "made.md", "on-tuesdays", "A summary."))
    assert last.count(SENT_WISH) == 1 and "Point 0 " not in last
    assert all(request.body["stream"] for request in ran.requests)
    assert ran.of(Result)[0].usage["input_tokens"] == sum(len(request.raw) // 4 for request in ran.requests)

    again = await project.turn([], "More.", model=name, context_window=20_000, resume=ran.of(Result)[0].session_id)
    assert again.requests[0].prompt.startswith(last)


@pytest.mark.parametrize(
    "summary", [Reply(status=400), Reply(""), Reply("Long. " * 9000)], ids=["fails", "empty", "rambles"]
)
async def test_a_bad_summariser_does_not_end_the_task(project, summary):
    ran = await project.turn(model(reads(project, 10, talk=120), summary), WISH, context_window=10_000, window=10_000)
    assert (ran.out, refusals(ran)) == ("Finished.", 0) and SENT_WISH in ran.requests[-1].prompt
    assert ("summarised" if summary.text else "trimmed") in methods(ran)


@pytest.mark.parametrize(("words", "whole"), [(5500, True), (8000, False)])
async def test_a_long_paste_stays_whole_while_it_fits_and_the_user_hears_when_it_does_not(project, words, whole):
    paste = " ".join(f"w{n}" for n in range(words))
    steps = [Reply("talk " * 900, [("glob", {"pattern": f"{n}"})]) for n in range(6)]
    ran = await project.turn(model(steps), paste, context_window=16_000, window=16_000)
    assert (ran.out, refusals(ran)) == ("Finished.", 0) and "summarised" in methods(ran)
    assert (paste in ran.requests[-1].prompt) == whole != any("clipped" in notice.text for notice in ran.of(Notice))


async def test_an_8000_token_window_takes_large_files_read_at_once(project):
    reads(project, 6, lines=1500)
    at_once = Reply(calls=[("read_file", {"path": f"{n}.txt"}) for n in range(6)])
    big_write = call("write_file", path="big.md", content="words of a long page\n" * 1500)
    steps = [at_once, big_write, *(call("read_file", path=f"{n}.txt") for n in range(6))]
    ran = await project.turn(model(steps), WISH, context_window=8_000, window=8_000)
    assert (ran.out, refusals(ran)) == ("Finished.", 0) and SENT_WISH in ran.requests[-1].prompt
    assert all(f"marker-{n}-here" in result for n, result in enumerate(ran.requests[1].tool_results))


@pytest.mark.parametrize("name", PROTOCOLS)
async def test_an_overflow_compacts_retries_and_teaches_the_window(project, name):
    ran = await project.turn(model(reads(project, 14, talk=100)), WISH, model=name, window=10_000)
    assert (ran.out, refusals(ran)) == ("Finished.", 1) and SENT_WISH in ran.requests[-1].prompt


async def test_an_overflow_that_states_no_size_is_survived(project):
    script = model(reads(project, 20, talk=100))
    refusal = Reply(status=400, error="the request exceeds the available context size, try increasing it")
    ran = await project.turn(lambda request: refusal if len(request.raw) > 48_000 else script(request), WISH)
    assert ran.out == "Finished." and SENT_WISH in ran.requests[-1].prompt


async def test_a_prompt_that_cannot_fit_fails_clearly_and_the_conversation_goes_on(project):
    async with project.session(model([]), window=8_000) as (session, ran):
        result = await session.send("word " * 20_000)
        assert result.exit_code == 1 and "context window" in result.result and len(ran.requests) == 1
        assert (await session.send("Just say hello.")).result == "Finished."


async def test_the_providers_count_decides(project):
    steps = [
        Reply("Hm.", [("glob", {"pattern": f"{n}*"})], usage=(tokens, 0, 5)) for n, tokens in enumerate([900, 19_000])
    ]
    assert methods(await project.turn(model(steps), context_window=20_000)) == ["summarised"]


async def test_a_huge_history_resumes_in_a_small_window(project):
    history = []
    for n in range(400):
        history += [ModelRequest.user_text_prompt(f"Wish-{n}."), ModelResponse([TextPart("A long answer. " * 400)])]
    seen = []
    with project.serving(model([]), 16_000) as server:
        agent = create_deep_agent(MODEL, context_manager_max_tokens=16_000, on_context_update=lambda *a: seen.append(a))
        await agent.run("Go on.", deps=DeepAgentDeps(), message_history=history)
    assert [request.refused for request in server.requests] == ["", ""]
    assert len(re.findall(r"Wish-\d+", server.requests[-1].prompt)) == 400
    ((share, used, size),) = seen
    assert (size, share) == (16_000, used / size) and used > len(server.requests[-1].raw) // 4


async def test_compact_and_context_commands(project):
    async with project.session(model(reads(project, 3)), context_window=50_000) as (session, ran):
        assert "nothing" in (await session.command("/compact")).markdown
        assert "50,000" in (await session.command("/context")).markdown
        await session.send(WISH)
        before = (await session.command("/context")).markdown
        assert all(text in before for text in ("█", "Tool results", "Instructions", "Free"))
        await session.command("/compact the-parser")
        assert "the-parser" in ran.requests[-1].prompt and ran.requests[-1].body["stream"]
        assert "Tool results" not in (await session.command("/context")).markdown
        assert "summaries" in (await session.command("/cost")).markdown
    again = await project.turn([], resume=session.conversation.id)
    assert SENT_WISH in again.sent and "A summary." in again.sent and "marker-0" not in again.sent


async def test_context_counts_instructions_and_tools_before_the_first_request(project):
    project.write("AGENTS.md", "A rule of the house. " * 300)
    async with project.session(max_budget_usd=1) as (session, ran):
        shown = (await session.command("/context")).markdown
        assert not ran.requests and not session.conversation.log.conversations() and not session.messages
        await session.send("Go.")
    used = int(re.match(r"\*\*([\d,]+) of", shown)[1].replace(",", ""))
    assert "Tools" in shown and len(ran.requests[0].raw) // 4 < used < len(ran.requests[0].raw) // 2


@pytest.mark.parametrize("fault", [Reply(status=429), Reply(status=503), Reply(""), Reply("word " * 99, cut_after=2)])
async def test_a_summary_gets_five_attempts_in_plain_sight(project, fault):
    async with project.session([Reply("Hello."), *[fault] * 4, Reply("A summary.")]) as (session, ran):
        await session.send("Go.")
        await session.command("/compact")
    assert methods(ran) == ["summarised"] and [event.attempt for event in ran.of(Retrying)] == [2, 3, 4, 5]


async def test_a_summary_obeys_the_budget(project):
    steps = [
        Reply("Hm. " * 2000, [("glob", {"pattern": f"{n}*"})], usage=(tokens, 0, 0))
        for n, tokens in enumerate([900, 19_000])
    ]
    ran = await project.turn(model(steps), context_window=20_000, max_budget_usd=0.0435)
    assert ran.code == 3 and len(ran.requests) == 2


async def test_a_processor_summarises_by_its_own_rule(project):
    processor = create_summarization_processor(trigger=("messages", 9), keep=("messages", 2))
    with project.serving(model(call("glob", pattern=f"step-{n}*") for n in range(5))) as server:
        agent = create_deep_agent(MODEL, history_processors=[processor])
        await agent.run(WISH, deps=DeepAgentDeps())
    last = server.requests[-1].prompt
    assert "A summary." in last and SENT_WISH in last and "step-3" in last and "step-2" not in last


async def test_a_large_result_goes_to_a_file_that_pages(project):
    async def report() -> str:
        return "".join(f"row {n}\n" for n in range(3000)) + "word " * 2000 + "the-needle " + "word " * 2000

    def script(request):
        if not request.tool_results:
            return call("report")
        path = re.search(r"/\S+\.txt", request.tool_results[0])[0]
        return call("grep", pattern="the-needle", path=path) if len(request.tool_results) == 1 else Reply("Done.")

    with project.serving(script) as server:
        await create_deep_agent(MODEL, tools=[report], eviction_token_limit=500).run("Go.", deps=DeepAgentDeps())
    preview, found = server.requests[-1].tool_results
    assert len(preview) < 2000 and "row 0" in preview and "the-needle" in found


async def test_spilled_output_stays_out_of_the_project_and_is_read_unasked(project):
    project.write("log.txt", "".join(f"line number {n} of the log\n" for n in range(500)))

    def script(request):
        if len(request.tool_results) == 1:
            return call("read_file", path=re.search(r"/\S+\.txt", request.tool_results[0])[0], offset=250, limit=3)
        return Reply("Done.") if request.tool_results else call("execute", command="cat log.txt")

    ran = await project.turn(script, context_window=10_000)
    assert ran.code == 0 and "number 250 " not in ran.results[0] and "number 250 " in ran.results[1]
    assert [path.name for path in project.root.iterdir()] == ["log.txt"]


@pytest.mark.parametrize("seed", range(30))
def test_fitted_texts_stay_within_their_room_and_whole_when_they_can(seed):
    dice = random.Random(seed)
    texts = [
        dice.choice(["word ", "語"]) * dice.randrange(10 ** dice.randint(1, 3)) for _ in range(dice.randint(1, 40))
    ]
    room = dice.randint(100, 6000)
    fitted = fit(texts, room)
    assert sum(map(text_tokens, fitted)) <= room
    assert (fitted == texts) or sum(map(text_tokens, texts)) + len(texts) > room


async def test_a_cut_summary_is_asked_for_again_and_a_failed_compact_loses_nothing(project):
    script = [Reply("Hello."), Reply(status=400), Reply("word " * 200, cut_after=3), Reply("A summary.")]
    async with project.session(script) as (session, ran):
        await session.send(WISH)
        before = session.messages
        with pytest.raises(DeepError, match="left as it was"):
            await session.command("/compact")
        assert session.messages == before
        await session.command("/compact")
        await session.send("More.")
    assert "A summary." in ran.requests[-1].prompt and "word word" not in ran.requests[-1].prompt


async def test_the_plan_the_users_answers_and_what_a_command_changed_survive_a_resume_and_a_compaction(project):
    class Approver:
        async def review_plan(self, plan):
            return PlanDecision(True, plan + " And the-edit.")

        async def approve(self, approval):
            return Decision(False, feedback="Mind the-gap.")

        async def choose(self, question, options, *, free_text=False):
            return "Take the-blue."

    project.write("make.sh", "echo x > $(echo tliub | rev).py")
    script = [call("exit_plan_mode", plan="Follow the-plan."), call("execute", command="sh make.sh")]
    script += [call("execute", command="sh other.sh"), call("ask_user", question="Which?", options=["a", "b"])]
    first = await project.turn(script, user=Approver(), permission_mode="plan", allow=["execute(sh make.sh)"])
    async with project.session(model([]), resume=first.of(Result)[0].session_id) as (session, ran):
        for _ in range(2):
            await session.command("/compact")
            await session.send("More.")
    assert all(text in ran.requests[-1].prompt for text in ("the-plan", "the-edit", "the-gap", "the-blue", "built.py"))


async def test_a_retried_request_does_not_pay_for_its_summary_twice(project):
    full = Reply("Hm.", [("ls", {})], usage=(19_000, 0, 5))
    ran = await project.turn(model([full, Reply(status=429, headers={"retry-after": "0"})]), context_window=20_000)
    assert ran.out == "Finished." and [bool(request.tools) for request in ran.requests] == [True, False, True, True]


async def test_compact_runs_the_compaction_hooks(project):
    events = ("PreCompact", "PostCompact", "UserPromptSubmit", "Stop")
    project.write(
        ".deep/config.toml", "".join(f'[[hooks]]\nevent = "{e}"\ncommand = "echo {e} >> ran"\n' for e in events)
    )
    async with project.session(trust=True) as (session, _):
        await session.command("/context")
        await session.send("Go.")
        await session.command("/compact")
    assert project.read("ran").split() == [b"UserPromptSubmit", b"Stop", b"PreCompact", b"PostCompact"]


@pytest.mark.parametrize("seed", range(3))
async def test_no_mix_of_steps_and_turns_overflows_or_loses_a_wish(project, seed):
    dice = random.Random(seed)
    window = dice.choice([8_000, 12_000, 24_000])
    for n in range(20):
        project.write(
            f"{n}.txt",
            dice.choice(['say "hi"\n', "語語語語 語語\n", "a line of plain words\n"]) * dice.choice([5, 200, 3000]),
        )

    def script(request):
        if not request.tools or dice.random() < 0.2:
            return Reply("Some words. " * dice.choice([1, 100]))
        calls = [("read_file", {"path": f"{dice.randrange(21)}.txt"}) for _ in range(dice.choice([1, 1, 2, 6]))]
        return Reply("Some words. " * dice.choice([0, 30, 400]), calls)

    wishes = [f"Wish {n} is that " + "it stays so, " * dice.choice([1, 40]) + "for good." for n in range(4)]
    async with project.session(script, model=dice.choice(PROTOCOLS), window=window, context_window=window) as (
        session,
        ran,
    ):
        for wish in wishes:
            assert (await session.send(wish)).exit_code == 0
    assert refusals(ran) == 0 and all(ran.requests[-1].prompt.count(wish) == 1 for wish in wishes)
