"""`deep sessions` and /export."""

import json

import pytest
from pydantic_ai import ModelMessagesTypeAdapter

from deepcli.errors import DeepError
from deepcli.testing import Reply, call


@pytest.fixture
async def two(project):
    project.write("a.md", "```\nfenced \x1b[31mresult\n```\n")
    await project.turn([call("read_file", path="a.md"), Reply("About Äpfel.")], prompt="Read the notes.")
    await project.turn([Reply("Pears.")], prompt="Name a fruit.")
    return [session["id"] for session in project.deep("sessions", "list", "--json").json]


def test_list_and_search(project, two, home):
    assert [line.split()[0] for line in project.deep("sessions", "list").out.splitlines()] == two
    assert [found["title"] for found in project.deep("sessions", "list", "--json", "ABOUT", "Äpfel").json] == [
        "Read the notes."
    ]
    assert project.deep("sessions", "list", cwd=home).out == ""
    assert two[0] in project.deep("sessions", "list", "--all", "--search", "pears", cwd=home).out


def test_markdown_has_each_thing_once_and_no_control_sequence(project, two):
    text = project.deep("sessions", "export", two[1][:5]).out
    assert text.count("## User\n\nRead the notes.") == text.count("## User") == text.count("fenced") == 1
    assert "````" in text and "\x1b" not in text and text.endswith("About Äpfel.\n")
    assert "Pears." in project.deep("sessions", "show").out


def test_json_holds_pydantic_ai_messages_and_no_file_is_replaced_unasked(project, two):
    project.deep("sessions", "export", two[1], "-o", "out.json")
    exported = json.loads(project.read("out.json"))
    kinds = [message.kind for message in ModelMessagesTypeAdapter.validate_python(exported["messages"])]
    assert exported["version"] == 1 and kinds == ["request", "response", "request", "response"]
    assert "exists already" in project.deep("sessions", "export", "-o", "out.json", code=1).err


def test_delete_erases_the_conversation_and_its_old_versions(project, workers):
    agent = workers().turn().write("a", "secret").write("a", "public")
    assert "No conversation starts" in project.deep("sessions", "delete", "zzz", code=2).err
    project.deep("sessions", "delete", agent.conversation.id)
    assert project.deep("sessions", "list", "--json").json == []
    assert agent.journal.db.value("SELECT count(*) FROM blobs") == 1


async def test_slash_export_keeps_what_compaction_dropped(project):
    async with project.session([Reply("early-answer"), Reply("late-answer")]) as (session, _):
        await session.send("One.")
        session.replace_history([])
        await session.send("Two.")
        await session.command("/export talk.md")
        with pytest.raises(DeepError, match="exists already"):
            await session.command("/export talk.md")
    assert b"early-answer" in project.read("talk.md") and b"late-answer" in project.read("talk.md")


async def test_an_export_has_each_step_once_through_compactions_and_resumes(project):
    def reading(n, **more):
        project.write(f"{n}.txt", f"content-{n}\n" + "more words\n" * 200)
        return Reply(f"remark-{n}", [("read_file", {"path": f"{n}.txt"})], **more)

    steps = iter([reading(0), reading(1, usage=(19_000, 0, 5)), reading(2), Reply("Done.")])
    resume = None
    for prompt in ("wish-a", "wish-b"):  # the first stops just after its compaction
        options = {"context_window": 20_000, "resume": resume, "max_turns": 3}
        async with project.session(lambda r: next(steps) if r.tools else Reply("Summary."), **options) as (session, _):
            await session.send(prompt)
            session.note(f"note-on-{prompt}")
            resume = session.conversation.id
    markdown, exported = project.deep("sessions", "export").out, project.deep("sessions", "export", "-f", "json")
    said = [f"{what}-{n}" for what in ("remark", "content") for n in range(3)] + ["note-on-wish-a", "note-on-wish-b"]
    assert [(markdown.count(text), exported.out.count(text)) for text in said] == [(1, 1)] * len(said)
    assert "text-content" not in markdown and "\\u0000" not in exported.out
    ModelMessagesTypeAdapter.validate_python(exported.json["messages"])
