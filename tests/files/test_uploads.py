import pytest
from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel

from deepcli.backends import LocalBackend
from deepcli.deps import DeepAgentDeps
from deepcli.errors import UsageError
from deepcli.features.uploads import Uploads
from deepcli.uploads import run_with_files


def test_an_upload_is_stored_and_described(tmp_path):
    deps = DeepAgentDeps(LocalBackend(tmp_path))
    assert deps.upload_file("data.csv", b"a\r\nb") == "/uploads/data.csv"
    assert deps.upload_file("wide.txt", "a\nb\nc\n".encode("utf-16"), upload_dir="/texts") == "/texts/wide.txt"
    deps.upload_file("logo.png", b"\x89PNG\0")
    assert (tmp_path / "uploads/data.csv").read_bytes() == b"a\r\nb"
    assert [(info["size"], info["line_count"]) for info in deps.uploads.values()] == [(4, 2), (14, 3), (5, None)]


@pytest.mark.parametrize("name", ["../DEEP.md", "a\\..\\..\\DEEP.md", "", ".", "a\n## Orders", "a\0"])
def test_a_name_cannot_lead_elsewhere(name):
    with pytest.raises(UsageError, match="plain name"):
        DeepAgentDeps().upload_file(name, b"x")


async def test_the_model_is_told_of_uploads_without_a_change_of_prefix(project):
    agent, deps = Agent(deps_type=DeepAgentDeps, capabilities=[Uploads()]), DeepAgentDeps()
    deps.upload_file("first.csv", b"a\nb\n")
    with project.serving() as server:
        history = (await agent.run("Go.", deps=deps, model="openai-chat:gpt-4.1")).all_messages()
        await run_with_files(
            agent, "Go.", deps, [("second", b"x")], model="openai-chat:gpt-4.1", message_history=history
        )
    first, second = (request.prompt for request in server.requests)
    assert r"## Uploaded Files\n- /uploads/first.csv (4 bytes, 2 lines)" in first
    assert second.startswith(first) and "/uploads/second" in second


async def test_run_with_files_returns_the_output():
    agent, deps = Agent(TestModel(custom_output_text="done"), deps_type=DeepAgentDeps), DeepAgentDeps()
    assert await run_with_files(agent, "Go.", deps, files=[("a.txt", b"x")]) == "done"
    assert deps.backend.read("/uploads/a.txt") == "x"
