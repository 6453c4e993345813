import codecs
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest
from rig import MODEL

from deepcli import DeepAgentDeps, create_deep_agent
from deepcli.backends import LocalBackend
from deepcli.errors import UsageError
from deepcli.events import Notice
from deepcli.features.memory import MAX_CHARS, MemoryFile
from deepcli.testing import Reply, call

MEMORY = ".deep/memory/MEMORY.md"


@pytest.mark.parametrize("model", [MODEL, "anthropic:claude-sonnet-4-6"])
async def test_a_memory_reaches_later_conversations_and_never_breaks_the_cache(project, model):
    script = [
        call("remember", text="Deploy\non-tuesdays."),
        call("remember", text="Be-brief.", scope="user"),
        Reply("Ok."),
    ]
    async with project.session(script, model=model) as (session, ran):
        await session.send("Note these.")
        await session.command("/memory add Use the-tabs.")
        await session.send("Again.")
    resumed = await project.turn([], model=model, resume=session.conversation.id)
    assert all(after.prompt.startswith(before.prompt) for before, after in pairwise(ran.requests + resumed.requests))
    assert project.read(MEMORY) == b"- Deploy on-tuesdays.\n- Use the-tabs.\n"
    later = await project.turn([], model=model)
    assert all(text in later.sent for text in ("on-tuesdays", "Be-brief", "the-tabs"))


async def test_the_memory_command(project):
    async with project.session() as (session, _):
        for line in ("add Use tabs.", "add Use tabs.", "add Use ruff.", "add --user Speak Dutch."):
            await session.command(f"/memory {line}")
        for wrong, said in (("forget use", "Several"), ("forget nothing", "No memory"), ("froget x", "forget\\?")):
            with pytest.raises(UsageError, match=said):
                await session.command(f"/memory {wrong}")
        await session.command("/memory forget RUFF")
        shown = (await session.command("/memory")).markdown
        assert "Dutch" in shown and shown.count("tabs") == 1 and "ruff" not in shown
        assert (await session.command("/memory edit")).path == project.root / MEMORY


@pytest.mark.parametrize(("bom", "codec"), [(b"", "cp1252"), (b"", "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be")])
def test_a_memory_file_stays_in_its_encoding(project, bom, codec):
    file = MemoryFile(LocalBackend(project.root), project.write(MEMORY, bom + "- Naïve.\r\n".encode(codec)))
    file.add("Café.")
    assert project.read(MEMORY) == bom + "- Naïve.\r\n- Café.\r\n".encode(codec) and file.read() == "- Naïve.\n- Café."


async def test_memory_is_bounded(project):
    before = project.write(MEMORY, "- An old fact.\n" * 5000).read_bytes()
    ran = await project.turn([call("remember", text="One more.")])
    assert "Not remembered" in ran.results[0] and project.read(MEMORY) == before
    assert ran.requests[0].prompt.count("An old fact") < MAX_CHARS / 14 and ran.of(Notice)


@pytest.mark.parametrize("link", [MEMORY, ".deep/memory"])
async def test_memory_that_leads_out_of_the_project_is_neither_read_nor_written(project, home, link):
    (outside := home / "elsewhere/MEMORY.md").parent.mkdir()
    outside.write_text("the-secret\n")
    (project.root / link).parent.mkdir(parents=True)
    (project.root / link).symlink_to(outside if link == MEMORY else outside.parent)
    ran = await project.turn([call("remember", text="More.")])
    assert "the-secret" not in ran.sent and outside.read_text() == "the-secret\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (codecs.BOM_UTF8 + b"# Notes\r\n- a", codecs.BOM_UTF8 + b"# Notes\r\n- a\r\n- b\r\n"),
        ("- é\n".encode("utf-16"), "- é\n- b\n".encode("utf-16")),
        (b"- caf\xe9\n", b"- caf\xe9\n- b\n"),
    ],
)
def test_a_file_stays_as_it_was_saved(project, before, after):
    MemoryFile(LocalBackend(project.root), project.write(MEMORY, before)).add("b")
    assert project.read(MEMORY) == after


def test_concurrent_writers_lose_nothing(project):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: MemoryFile(LocalBackend(project.root), project.root / MEMORY).add(str(n)), range(32)))
    assert sorted(project.read(MEMORY).decode().splitlines()) == sorted(f"- {n}" for n in range(32))


async def test_the_library_keeps_memory_in_each_users_backend(project):
    with project.serving([call("remember", text="Likes the-sea.")]) as server:
        agent, deps = create_deep_agent(MODEL, include_memory=True, memory_dir="/notes"), DeepAgentDeps()
        for each in (deps, deps, DeepAgentDeps()):
            await agent.run("Go.", deps=each)
    assert deps.backend.read("/notes/MEMORY.md") == "- Likes the-sea.\n"
    assert ["the-sea" in request.prompt for request in server.requests[-2:]] == [True, False]


async def test_plan_mode_remembers_nothing_and_a_rewind_forgets(project):
    await project.turn([call("remember", text="A fact.")], permission_mode="plan")
    assert not project.has(".deep")
    await project.turn([call("remember", text="A fact.")])
    assert project.has(MEMORY)
    project.deep("rewind", "--yes")
    assert not project.has(".deep")
