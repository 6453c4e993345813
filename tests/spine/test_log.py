import random
import sqlite3

import pytest
from pydantic_ai import ModelRequest, ModelResponse, TextPart, UserPromptPart

from deepcli import DeepError, Log, load_history
from deepcli.events import ToolEnded
from deepcli.history import Transcript
from deepcli.testing import Reply, call


@pytest.mark.parametrize("seed", range(20))
def test_any_head_gives_back_the_history_of_that_moment(seed):
    chance, conversation = random.Random(seed), Log().start("/project")
    transcript, messages, moments = Transcript(conversation), [], []

    def message():
        text = f'{chance.random()} é\0\n"😀'
        rules = chance.choice([None, "Be brief.", "Be brief.", "Be bold."])
        return chance.choice(
            [ModelRequest([UserPromptPart(text)], instructions=rules), ModelResponse([TextPart(text)])]
        )

    for _ in range(60):
        step = chance.choice(["add"] * 5 + ["replace", "cut", "rewind"])
        if step == "rewind" and moments:
            head, messages = chance.choice(moments)
            conversation.move_head(head)
            transcript = Transcript(conversation)
        elif step == "replace" and messages:
            index = chance.randrange(len(messages))
            messages = [*messages[:index], message(), *messages[index + 1 :]]
        else:
            messages = messages[: -chance.randint(1, 3)] if step == "cut" else [*messages, message()]
        transcript.sync(messages)
        moments.append((conversation.head, messages))
        assert load_history(conversation) == messages


async def test_a_kill_after_any_entry_leaves_a_conversation_that_goes_on(project):
    project.write("a.txt", "first-result")
    both = Reply(calls=[("read_file", {"path": "a.txt"}), ("ls", {})])
    async with project.session([both, call("nothing"), call("read_file", path="missing")]) as (session, _):
        await session.send("the-wish")
    log = session.conversation.log
    kinds = log.query("SELECT id, kind, data FROM entries ORDER BY id")
    for head, _, _ in kinds:
        fork = session.conversation.fork()
        fork.move_head(head)
        ran = await project.turn([], resume=fork.id)
        stored = "".join(data for id, kind, data in kinds if id <= head and kind != "turn")
        assert ran.code == 0 and all((text in ran.sent) == (text in stored) for text in ("the-wish", "first-result"))


async def test_a_full_disk_ends_the_turn_plainly_and_runs_nothing_unrecorded(project):
    def model(request):
        if not request.tool_results:
            return call("write_file", path="a.txt", content="a")
        log.query(f"PRAGMA max_page_count = {log.query('PRAGMA page_count')[0][0]}")
        return call("write_file", path="b.txt", content="b" * 50_000)

    async with project.session(model) as (session, _):
        log = session.conversation.log
        result = await session.send("the-wish")
    assert result.exit_code == 1 and "free space" in result.result and not project.has("b.txt")
    ran = await project.turn([Reply("Back.")], resume=session.conversation.id)
    assert ran.out == "Back." and len(ran.results) == 1


async def test_text_that_is_not_unicode_is_stored_and_sent(project):
    def odd() -> str:
        return "caf\udce9"

    ran = await project.turn([call("odd"), Reply("Fine \ud83d\ude00", delta_chars=1)], options={"tools": [odd]})
    assert ran.out == "Fine 😀" and "caf" in ran.results[0]


def test_a_newer_log_is_refused_unharmed(tmp_path):
    path = tmp_path / "log.db"
    with sqlite3.connect(path) as db:
        db.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    with pytest.raises(DeepError, match="newer"):
        Log(path)
    assert path.read_bytes() == before


def test_a_conversation_is_found_by_its_start_or_its_words_but_not_by_nothing():
    log = Log()
    log.start("/project", id="abc").append("turn", {"prompt": "Zähle Äpfel"})
    assert log.open("ab").id == log.conversations(containing="äPFEL")[0].id == "abc"
    with pytest.raises(DeepError, match="No conversation"):
        log.open("")


async def test_a_result_is_stored_before_anyone_hears_of_it(project):
    stored = []
    async with project.session([call("ls"), call("read_file", path="missing")]) as (session, _):
        session.deps.listeners.append(
            lambda event: (
                isinstance(event, ToolEnded) and stored.append(len(session.conversation.entries("tool_result")))
            )
        )
        await session.send("Go.")
    assert stored == [1, 2]
