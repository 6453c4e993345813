from itertools import pairwise

import pytest
from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel

from deepcli.backends import LocalBackend
from deepcli.deps import DeepAgentDeps
from deepcli.events import Notice
from deepcli.features.context_files import (
    ContextFile,
    ContextFiles,
    ContextToolset,
    discover_context_files,
    format_context_prompt,
    load_context_files,
)
from deepcli.testing import Reply


async def instructions(deps, capability=None, **options):
    agent = Agent(TestModel(), deps_type=DeepAgentDeps, capabilities=[capability] if capability else [], **options)
    return (await agent.run("Go.", deps=deps)).all_messages()[0].instructions or ""


def read(path):
    return Reply(calls=[("read_file", {"path": path})])


def test_the_parts_work_alone():
    backend = DeepAgentDeps().backend
    backend.write("/SOUL.md", "soul")
    backend.write("/DEEP.md", "h" * 14_000 + "m" * 6000 + "t" * 6000)
    assert discover_context_files(backend) == ["/DEEP.md", "/SOUL.md"]
    files = load_context_files(backend, ["/DEEP.md", "/missing.md", "/SOUL.md"])
    assert files[1] == ContextFile("SOUL.md", "/SOUL.md", "soul")
    deep = f"## Project Context\n\n### DEEP.md\n\n{'h' * 14_000}\n\n... [6000 chars truncated] ...\n\n{'t' * 6000}"
    assert format_context_prompt(files) == f"{deep}\n\n### SOUL.md\n\nsoul"
    assert format_context_prompt(files, is_subagent=True) == deep


async def test_explicit_paths_and_the_toolset():
    deps, paths = DeepAgentDeps(), ["/project/DEEP.md", "/project/none.md", "/project/SOUL.md"]
    deps.backend.write(paths[0], "deep")
    deps.backend.write(paths[2], "soul")
    deps.backend.write("/AGENTS.md", "not asked for")
    expected = "## Project Context\n\n### DEEP.md\n\ndeep\n\n### SOUL.md\n\nsoul"
    assert await instructions(deps, ContextFiles(paths)) == expected
    assert await instructions(deps, toolsets=[ContextToolset(context_files=paths)]) == expected
    assert await instructions(DeepAgentDeps(), ContextFiles(paths, discovery=True)) == ""


async def test_discovery_goes_from_the_user_down_to_the_current_folder(project, home):
    project.write("../mine/AGENTS.md", "rule-1 @~/notes.md")
    project.write("../notes.md", "rule-2")
    project.write("../DEEP.md", "above the project")
    project.write("AGENTS.md", "rule-3\r\n".encode("utf-16"))
    project.write("CLAUDE.md", "\ufeffrule-3\n\n")
    project.write("CLAUDE.local.md", "rule-4")
    project.write("app/claude.md", "rule-5")
    project.write("app/web/SOUL.md", "rule-6")
    project.write("other/DEEP.md", "elsewhere")
    deps = DeepAgentDeps(LocalBackend(project.root / "app/web", confined=False))
    sent = await instructions(deps, ContextFiles(discovery=True, project_root=project.root, user_dirs=[home / "mine"]))
    assert [word for word in sent.split() if word.startswith("rule")] == [f"rule-{n}" for n in range(1, 7)]
    assert "above" not in sent and "elsewhere" not in sent


async def test_imports_stay_inside_and_reach_no_secret(project, deps):
    notices = []
    deps.listeners.append(notices.append)
    imports = "@../outside.md @~/outside.md @.env @link.md @.git/config"
    project.write("CLAUDE.md", f"See @docs/a.md. {imports} me@code.md `@code.md` @nobody\n```\n@code.md\n```\n")
    project.write("docs/a.md", r"rule-a @b\ c.md")
    project.write("docs/b c.md", "rule-b @a.md @../CLAUDE.md")
    for name in "../outside.md", ".env", "code.md", ".git/config":
        project.write(name, f"hush {name}")
    (project.root / "link.md").symlink_to(".env")
    (project.root / "AGENTS.md").symlink_to("../outside.md")
    for _ in range(2):
        sent = await instructions(deps, ContextFiles(discovery=True))
    assert sent.count("rule-a") == sent.count("rule-b") == sent.count("See") == 1 and "hush" not in sent
    assert Notice("AGENTS.md was left out of the context: it leads outside the project.", "warning") in notices
    assert len(notices) == 5


@pytest.mark.parametrize("share", [False, True])
async def test_a_subagent_gets_only_what_is_meant_for_it(project, deps, share):
    for name in "DEEP.md", "CLAUDE.md", "CLAUDE.local.md", "SOUL.md", "REVIEW.md", "OTHER.md":
        project.write(name, f"<{name}>")
    project.write("AGENTS.md", "<AGENTS.md> @SOUL.md")
    capability = ContextFiles(["OTHER.md"], discovery=True, share_claude_md=share, own_paths=["REVIEW.md"])
    sent = await instructions(deps.for_subagent("child"), capability)
    expected = ["<DEEP.md>", "<AGENTS.md>", *["<CLAUDE.md>"] * share, "<REVIEW.md>"]
    assert [word for word in sent.split() if word.startswith("<")] == expected


async def test_later_context_goes_at_the_end_of_the_history(project):
    project.write("DEEP.md", "rule-root")
    project.write("app/AGENTS.md", "rule-app")
    project.write(".gitignore", "vendor\n")
    project.write("vendor/lib/AGENTS.md", "rule-vendor")
    for name in "app/deep/a.txt", "app/b.txt", "vendor/lib/c.txt":
        project.write(name, "text")
    async with project.session([read("app/deep/a.txt"), read("app/b.txt"), read("vendor/lib/c.txt")]) as (session, ran):
        result = await session.send("Go.")
        project.write("DEEP.md", "rule-edited")
        await session.send("Again.")
    resumed = await project.turn([read("app/b.txt")], resume=result.session_id)
    prompts = [request.prompt for request in ran.requests + resumed.requests]
    assert all(after.startswith(before) for before, after in pairwise(prompts))
    assert [prompt.count("rule-app") for prompt in prompts] == [0, 1, 1, 1, 1, 1, 1]
    assert prompts[-1].count("rule-edited") == 1 and "rule-vendor" not in prompts[-1]


async def test_the_users_own_files_reach_the_model(project):
    project.write("../.config/deep/DEEP.md", "rule-ours @style.md @~/.ssh/config")
    project.write("../.config/deep/style.md", "rule-style")
    project.write("../.claude/CLAUDE.md", "rule-theirs @more.md")
    project.write("../.claude/more.md", "rule-more")
    project.write("../.ssh/config", "hush")
    project.write("AGENTS.md", "@private/a.md")
    project.write("private/a.md", "hush again")
    sent = (await project.turn([], deny=["read_file(private/**)"])).sent
    assert all(f"rule-{name}" in sent for name in ("ours", "style", "theirs", "more")) and "hush" not in sent


async def test_imports_cannot_fill_the_window(project, deps):
    project.write("DEEP.md", " ".join(f"@{n}.md" for n in range(30)) + " @" + "x" * 300)
    for n in range(30):
        project.write(f"{n}.md", f"{n} " * 15_000)
    assert 100_000 < len(await instructions(deps, ContextFiles(discovery=True))) < 105_000


@pytest.mark.parametrize("command", ["cd 'my app' && ls web", 'cat "my app/web/a.txt"', "ls -l 'my app/web';"])
async def test_a_command_brings_the_context_of_the_folders_that_it_names(project, command):
    for folder in "my app", "my app/web", "other":
        project.write(f"{folder}/AGENTS.md", f"rule of {folder}.")
    project.write("my app/web/a.txt", "text")
    ran = await project.turn([Reply(calls=[("execute", {"command": command})])], allow=["execute"], no_sandbox=True)
    before, after = (request.prompt for request in ran.requests)
    assert "rule of" not in before and "rule of other" not in after
    assert after.index("rule of my app.") < after.index("rule of my app/web.")


async def test_a_folder_beside_the_current_one_counts_as_a_subfolder(project):
    project.write("web/a.txt", "text")
    project.write("api/AGENTS.md", "rule-api")
    project.write("api/b.txt", "text")
    project.commit()
    ran = project.run([read("../api/b.txt")], cwd=project.root / "web")
    assert [request.prompt.count("rule-api") for request in ran.requests] == [0, 1]


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
async def test_a_context_file_reads_the_same_however_it_is_saved(project, deps, codec, end):
    project.write("DEEP.md", f"Écrivez “en français”.{end}@logo.png{end}".encode(codec))
    project.write("logo.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    sent = await instructions(deps, ContextFiles(discovery=True))
    assert sent == "## Project Context\n\n### DEEP.md\n\nÉcrivez “en français”.\n@logo.png"


async def test_a_package_with_its_own_config_gets_the_context_of_its_repository(project, home):
    project.write("AGENTS.md", "rule-repository")
    project.write("packages/a/.deep/config.toml", "")
    project.write("../AGENTS.md", "rule-home")
    package = project.root / "packages/a"
    deps, capability = DeepAgentDeps(LocalBackend(package, confined=False)), ContextFiles([], True, package)
    project.git("init", "-q", str(home))
    assert await instructions(deps, capability) == ""
    project.commit()
    assert await instructions(deps, capability) == "## Project Context\n\n### ../../AGENTS.md\n\nrule-repository"
