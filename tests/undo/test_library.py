"""`include_checkpoints` and its options."""

import pytest
from pydantic_ai.workspaces import LocalWorkspaceBackend
from rig import MODEL

from deepcli.agent import create_deep_agent
from deepcli.backends import LocalBackend, StateBackend
from deepcli.backends.workspace import WorkspaceBackend
from deepcli.deps import DeepAgentDeps
from deepcli.errors import UsageError
from deepcli.features.checkpoints import timeline
from deepcli.history import load_history
from deepcli.testing import Reply, call
from deepcli.undo import CheckpointStore, InMemoryCheckpointStore
from deepcli.undo.preview import preview


def write(path):
    return call("write_file", path=path, content=path)


async def two_turns(project, backend, **options):
    deps = DeepAgentDeps(backend=backend)
    with project.serving([write("/a"), Reply("ok"), write("/d/b"), write("/c"), Reply("ok")]):
        agent = create_deep_agent(MODEL, include_checkpoints=True, **options)
        first = await agent.run("One.", deps=deps)
        timeline(deps).checkpoint("between")
        await agent.run("Two.", deps=deps, message_history=first.all_messages())
    return deps, first


@pytest.mark.parametrize("backend", ["state", "local"])
@pytest.mark.parametrize("store", ["default", "memory", "disk"])
async def test_a_rewind_restores_files_and_messages(project, home, backend, store):
    backend = StateBackend() if backend == "state" else LocalBackend(project.root)
    store = {"default": None, "memory": InMemoryCheckpointStore(), "disk": CheckpointStore(home / "store")}[store]
    deps, first = await two_turns(project, backend, checkpoint_store=store)
    timeline(deps).rewind()
    assert [entry.name for entry in backend.list_dir("/")] == ["a"]
    assert [message.parts for message in load_history(deps.conversation)] == [m.parts for m in first.all_messages()]
    timeline(deps).redo()
    assert backend.read("/d/b") == "/d/b"
    if store:
        store.close()


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ({}, ["1", "1.1", "between", "2", "2.1", "2.2"]),
        ({"checkpoint_frequency": "every_turn"}, ["1", "between", "2"]),
        ({"checkpoint_frequency": "manual_only"}, ["between"]),
        ({"max_checkpoints": 3}, ["2", "2.1", "2.2"]),
        ({"max_checkpoints": 2}, ["2", "2.2"]),
    ],
)
async def test_options_choose_the_points(project, options, names):
    deps, _ = await two_turns(project, StateBackend(), **options)
    assert [point.name for point in timeline(deps).points()] == names
    timeline(deps).rewind(names[0])
    assert not deps.backend.exists("/c") and deps.backend.exists("/a") == (names[0] != "1")


async def test_on_a_workspace_tool_writes_are_undone_and_commands_are_named(project):
    project.write("a", "old")
    deps = DeepAgentDeps(backend=WorkspaceBackend(LocalWorkspaceBackend(project.root)))
    with project.serving([call("read_file", path="a"), write("a"), call("execute", command="touch b")]):
        await create_deep_agent(MODEL, include_checkpoints=True, interrupt_on={"execute": False}).run("Go.", deps=deps)
    assert "remote backend (execute touch b)" in preview(timeline(deps).rewind())
    assert project.read("a") == b"old" and project.has("b")


async def test_users_who_share_a_store_do_not_share_checkpoints(project):
    store = InMemoryCheckpointStore()
    (one, _), (other, _) = [await two_turns(project, StateBackend(), checkpoint_store=store) for _ in range(2)]
    timeline(one).rewind("1")
    assert not one.backend.exists("/a") and other.backend.exists("/c")


def test_wrong_options_are_named():
    with pytest.raises(UsageError, match="every_turn"):
        create_deep_agent(MODEL, include_checkpoints=True, checkpoint_frequency="always")
    with pytest.raises(UsageError, match="include_checkpoints"):
        timeline(DeepAgentDeps())
