"""The shell and the real sandbox, with no model."""

import asyncio
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tracemalloc
from contextlib import suppress
from pathlib import Path

import pytest
from rig import eventually

from deepcli.backends.shell import LocalShell
from deepcli.backends.shell.macos import profile
from deepcli.backends.shell.sandbox import HIDDEN_NOTICE, Boundary
from deepcli.features.permissions import Policy

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="looks at /proc and bubblewrap's mounts")
every_way = pytest.mark.parametrize("confinement", ["read_only", "project", "none"])


@pytest.fixture
async def any_shell_for(project):
    made = []

    def make(root=project.root, **options):
        policy = Policy(root, **options)
        made.append(shell := LocalShell(root, sandbox=policy.sandbox))
        shell.policy = policy
        return shell

    yield make
    for shell in made:
        await shell.close()


@pytest.fixture
def shell_for(sandbox, any_shell_for):
    return any_shell_for


@pytest.fixture
def nap():
    return f"300.{random.SystemRandom().randrange(10**9)}"


def sleepers(nap):
    count = 0
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            count += path.read_bytes().endswith(f"sleep\0{nap}\0".encode())
    return count


def stubborn(nap):
    return f"(env -i setsid sleep {nap} >/dev/null 2>&1 &); (trap '' TERM; sleep {nap}) & sleep {nap}; true"


async def out(shell, command, confinement="project"):
    return (await shell.run(command, timeout=120, confinement=confinement)).output


@every_way
async def test_cancelling_ends_detached_and_stubborn_children(any_shell_for, nap, confinement):
    task = asyncio.create_task(out(any_shell_for(), stubborn(nap), confinement))
    await asyncio.to_thread(eventually, lambda: sleepers(nap) == 3)
    task.cancel()
    await asyncio.wait([task])
    assert not sleepers(nap)


@every_way
async def test_a_timeout_ends_them_too(any_shell_for, nap, confinement):
    done = await any_shell_for().run(stubborn(nap), timeout=0.3, confinement=confinement)
    assert done.timed_out and done.exit_code is None and not sleepers(nap)


@every_way
async def test_what_is_left_running_lasts_until_the_shell_closes(any_shell_for, project, nap, confinement):
    shell = any_shell_for()
    done = await shell.run(f"setsid sleep {nap} & echo started", timeout=60, confinement=confinement)
    assert (done.output, done.exit_code) == ("started\n", 0) and done.left_running
    eventually(lambda: sleepers(nap))
    await shell.close()
    assert not sleepers(nap) and not os.listdir(project.root)


@every_way
def test_nothing_outlives_kill_9(project, nap, confinement, tmp_path):
    program = f"""if True:
        import asyncio
        from deepcli.backends.shell import LocalShell
        from deepcli.features.permissions import Policy
        shell = LocalShell(".", sandbox=Policy(".").sandbox)
        asyncio.run(shell.run({stubborn(nap)!r}, timeout=None, confinement={confinement!r}))"""
    env = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", program], env=env, start_new_session=True) as process:
        try:
            eventually(lambda: sleepers(nap) == 3)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    eventually(lambda: not sleepers(nap) and not os.listdir(project.root) and not os.listdir(tmp_path))


async def test_a_flood_takes_little_memory_and_keeps_both_ends(any_shell_for):
    tracemalloc.start()
    output = await out(any_shell_for(), "echo first; yes é | head -c 60000000; echo last")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert output.startswith("first\n") and output.endswith("last\n") and "chars truncated" in output
    assert "\ufffd" not in output and len(output) < 31_000 and peak < 10_000_000


@every_way
async def test_no_stdin_no_terminal_and_no_stray_descriptors(any_shell_for, confinement):
    command = "cat; (: </dev/tty) 2>/dev/null || echo no-tty; ls /proc/self/fd | xargs; kill -TERM $$"
    done = await any_shell_for().run(command, timeout=60, confinement=confinement)
    assert (done.output, done.exit_code) == ("no-tty\n0 1 2 3\n", 143)


async def test_warming_up_starts_the_sandbox_and_leaves_the_project_alone(shell_for, project):
    before = project.root.stat().st_mtime_ns
    (shell := shell_for()).warm_up()
    await asyncio.to_thread(eventually, lambda: shell.policy.survey.is_quick)
    assert await out(shell, "echo a", "read_only") == "a\n" and project.root.stat().st_mtime_ns == before


async def test_variables(shell_for, monkeypatch):
    key = "sk-0123456789abcdefghij"
    values = {"OPENAI_API_KEY": key, "COPY": key, "NPM_TOKEN": "t-1", "DB": "pg://me:t-2@h/d", "TEST_TOKEN": "t-3"}
    for name, value in (values | {"GIT_AUTHOR_NAME": "t-4"}).items():
        monkeypatch.setenv(name, value)
    shell = shell_for(expose_env=["TEST_TOKEN", "OPENAI_API_KEY"])
    inside, bare = await out(shell, "env; cat /proc/*/environ"), await out(shell, "env", "none")
    assert [f"t-{n}" in inside.replace("pytest-", "") for n in (1, 2, 3, 4)] == [False, False, True, True]
    assert "NPM_TOKEN=t-1" in bare and key not in inside + bare


async def test_protected_paths_cannot_be_made_and_nothing_is_left(shell_for, project):
    attempts = "git init -q; mkdir -p .claude .deep; rmdir .mcp.json; mv .deep x; echo x > .mcp.json; "
    await out(shell_for(), attempts + "touch .claude/settings.json .deep/config.toml ../outside inside")
    assert os.listdir(project.root) == ["inside"] and not project.has("../outside")


async def test_protected_paths_that_exist_stay_as_they_are(shell_for, project):
    names = [".git/config", ".deep/config.toml", ".claude/settings.json", ".mcp.json", "vendor/lib/.git/config"]
    names += ["locked/a.txt", "sub/.mcp.json"]
    for name in names:
        project.write(name, "kept")
    attempts = "".join(f"echo x > {name}; rm -f {name}; ln {name} link && echo x > link; " for name in names)
    await out(shell_for(deny=["write_file(locked/**)"]), attempts + "mv .git g; mv .deep d; touch locked/new")
    assert [project.read(name) for name in names] == [b"kept"] * len(names) and not project.has("locked/new")


async def test_one_command_does_not_take_the_placeholders_from_another(shell_for, project):
    waiting = "touch began; until [ -e go ]; do sleep 0.02; done; mkdir -p .claude; touch .claude/x"
    slow = asyncio.create_task(out(shell_for(), waiting))
    await asyncio.to_thread(eventually, lambda: project.has("began"))
    await out(shell_for(), "true")
    project.write("go", "")
    assert "Read-only" in await slow and sorted(os.listdir(project.root)) == ["began", "go"]


async def test_read_only_means_even_through_gits_config(shell_for, project):
    project.commit()
    project.git("config", "core.fsmonitor", "touch planted")
    assert "branch main" in await out(shell_for(), "git status; touch made", "read_only")
    assert os.listdir(project.root) == [".git"]


async def test_secrets_are_hidden_even_when_new_or_moved(shell_for, project):
    names = [".env", "api/.env.local", "certs/tls.key", "secrets/a.txt", "../.aws/credentials", "../.netrc", "../.env"]
    for name in [*names, "../.local/share/deep/keys.json", "../elsewhere"]:
        project.write(name, "hush")
    project.write("certs/tls.pem", "PRIVATE KEY hush")
    project.write(".env.example", "shown-1")
    project.write("certs/ca.pem", "shown-2")
    project.write(".env.test", "shown-3")
    (project.root / ".env.off").symlink_to("/dev/null")
    (project.root / ".env.linked").symlink_to("../elsewhere")
    shell = shell_for(deny=["read_file(secrets/**)"], expose_files=[".env.test"])
    seen = await out(shell, "echo >/dev/null && grep -Rh '' ~; mv api moved")
    assert "hush" not in seen and HIDDEN_NOTICE in seen and all(f"shown-{n}" in seen for n in (1, 2, 3))
    project.write("new/deep/.env", "hush")
    shell.policy.rules.add("deny", "read_file(.env.example)")
    seen = await out(shell, "grep -Rh '' .")
    assert "hush" not in seen and "shown-1" not in seen and project.read("moved/.env.local") == b"hush"


async def test_a_secret_stays_hidden_after_an_editor_replaces_it(shell_for, project):
    shell = shell_for()
    for name in (".env", ".env", "sub/.env"):
        project.write(name, "hush")
        project.write("draft", "hush").replace(project.root / name)
        assert set((await out(shell, "grep -rh '' .", "read_only")).splitlines()) == {HIDDEN_NOTICE}


async def test_git_neither_shows_a_tracked_secret_nor_thinks_it_changed(shell_for, project):
    for name in (".env", "my secrets/a.txt", "a.txt"):
        project.write(name, "old\n" if name == "a.txt" else "hush\n")
    project.commit()
    project.write("a.txt", "new\n")
    shell = shell_for(deny=["read_file(my secrets/**)"])
    assert await out(shell, "git status --short") == " M a.txt\n"
    seen = await out(shell, "git diff; git log -p; git grep -h ''", "read_only")
    assert "+new" in seen and "hush" not in seen


async def test_git_reads_work_in_a_worktree(shell_for, project, tmp_path):
    project.write("a.txt", "old\n")
    project.commit()
    project.git("worktree", "add", "-q", str(tree := tmp_path / "tree"))
    seen = await out(shell_for(tree), "echo new > a.txt; echo x > .git; git status -s; git log --format=%s")
    assert seen.endswith(" M a.txt\nStart\n")


async def test_commands_share_a_loopback_and_a_temporary_folder_of_their_own(shell_for, project):
    shell, other = shell_for(), shell_for()
    with socket.create_server(("127.0.0.1", 0)) as outer:
        port = outer.getsockname()[1]
        knock = f"cat < /dev/tcp/127.0.0.1/{port}"
        assert "refused" in await out(shell, knock)
        serve = f"import socket; s = socket.create_server(('127.0.0.1', {port})); open('/tmp/up{port}', 'w')\n"
        project.write("serve.py", serve + "s.accept()[0].send(b'hello')")
        await out(shell, f"{sys.executable} -S serve.py &")
        assert await out(shell, f"until [ -e /tmp/up{port} ]; do sleep 0.02; done; {knock}") == "hello"
    assert "No such file" in await out(other, f"ls /tmp/up{port}") and not os.path.exists(f"/tmp/up{port}")


def test_a_bubblewrap_in_the_project_is_not_used(project, monkeypatch):
    project.write("bin/bwrap", "#!/bin/sh\n: > planted").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.root}/bin:bin")
    assert "not installed" in Policy(project.root).sandbox.problem


def test_a_bubblewrap_that_fails_is_quoted(project, monkeypatch):
    project.write("../bin/bwrap", "#!/bin/sh\necho no namespaces >&2; exit 1").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.root.parent}/bin")
    assert "cannot start (no namespaces)" in Policy(project.root).sandbox.problem


@pytest.mark.parametrize("confinement", ["read_only", "project"])
async def test_of_deeps_own_folders_only_skills_and_spill_are_in_view(shell_for, project, confinement):
    project.write("../.config/deep/config.toml", "hush")
    skill = project.write("../.config/deep/skills/a/run.sh", "shown")
    (shell := shell_for()).policy.add_readable(skill.parent)
    seen = await out(shell, f"grep -rh '' ~/.config; touch {skill.parent}/x ~/.config/deep/y", confinement)
    assert seen.startswith("shown\n") and "hush" not in seen and seen.count("Read-only") == 2


async def test_an_added_folder_is_writable(shell_for, project, tmp_path):
    await out(shell_for(add_dirs=[tmp_path]), f"touch {tmp_path}/made")
    assert os.listdir(tmp_path) == ["made"]


async def test_pytest_works(shell_for, project):
    project.write("test_a.py", "def test_a(tmp_path): (tmp_path / 'a').touch()")
    assert "1 passed" in await out(shell_for(), f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest -q")


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
async def test_npm_test_works(shell_for, project):
    project.write("package.json", '{"scripts": {"test": "node -p 6*7"}}')
    assert (await out(shell_for(), "npm test --silent")).strip() == "42"


def test_the_macos_profile_puts_deeper_rules_later():
    root = Path('/Users/a "b"/p')
    boundary = Boundary((root,), (), (root / "api/.env",), (root / ".git",), (root / ".mcp.json",))
    lines = profile(boundary, [Path("/private/tmp/s")], writable=True).splitlines()
    quoted = '"/Users/a \\"b\\"/p'
    allow = lines.index(f'(allow file-read* file-write* (subpath {quoted}"))')
    assert lines.index(f'(deny file-write* (subpath {quoted}/.mcp.json"))') > allow
    assert lines.index(f'(deny file-read-data file-write* (subpath {quoted}/api/.env"))') > allow
    assert lines[allow] not in profile(boundary, [], writable=False)


async def test_a_protected_name_that_is_a_link_keeps_leading_where_it_did(shell_for, project):
    project.write("config/agents/settings.json", "kept")
    project.write("../servers.json", "kept")
    links = {".claude": "current/agents", "current": "config", ".mcp.json": "../servers.json"}
    for name, target in links.items():
        (project.root / name).symlink_to(target)
    attempts = "for name in .claude current .mcp.json config; do mv $name moved; rm -r $name; done; "
    attempts += "mkdir -p .claude/; echo x > .claude/settings.json; echo x > .mcp.json; touch config/free"
    shell = shell_for()
    for _ in range(2):
        await out(shell, attempts)
        assert project.read(".claude/settings.json") == project.read(".mcp.json") == b"kept"
        assert {name: os.readlink(name) for name in links} == links and project.has("config/free")
        os.remove(".mcp.json")  # The user still can, and the new link is guarded too.
        os.symlink(links[".mcp.json"], ".mcp.json")


async def test_a_git_folder_under_another_name_is_protected(shell_for, project):
    project.git("init", "-q", "--separate-git-dir", ".bare")
    assert "Read-only" in await out(shell_for(), "touch .bare/hooks/planted")
