"""One suite for every backend. The container's runs where DEEPCLI_TEST_ENGINE names `docker` or `podman`."""

import errno
import os
import signal
import subprocess
import sys

import pytest
from pydantic_ai.workspaces import LocalWorkspaceBackend, ReadOnlyWorkspace, Workspace
from tool_calls import call

from deepcli.backends import Entry, LocalBackend, StateBackend
from deepcli.backends.docker import DockerSandbox
from deepcli.backends.workspace import WorkspaceBackend
from deepcli.deps import DeepAgentDeps

ENGINE = os.environ.get("DEEPCLI_TEST_ENGINE")


class CommandsOnly:
    """A workspace that, like a container, reaches its files only through a shell."""

    ref = None

    def __init__(self, folder):
        local = LocalWorkspaceBackend(folder)
        self.run, self.working_dir = local.run, local.working_dir


@pytest.fixture(params=["state", "local", "workspace", "commands only", "container"])
def backend(request, tmp_path):
    match request.param:
        case "state":
            yield StateBackend()
        case "local":
            yield LocalBackend(tmp_path)
        case "workspace":
            yield WorkspaceBackend(LocalWorkspaceBackend(tmp_path))
        case "commands only":
            yield WorkspaceBackend(CommandsOnly(tmp_path))
        case _:
            if not ENGINE:
                pytest.skip("needs a container engine")
            with DockerSandbox(executable=ENGINE) as sandbox:
                yield sandbox


def test_what_is_written_is_read_back(backend):
    written = backend.write("a b/ü.bin", bytes(range(256)))
    backend.write("a b/note.txt", "\ufeffone\r\ntwo")
    assert written.path == str(backend.root / "a b/ü.bin") == str(backend.resolve("a b/../a b/ü.bin"))
    assert backend.read_bytes(written.path) == bytes(range(256))
    assert backend.read("a b/note.txt") == "one\ntwo"
    assert (backend.stat(written.path).size, backend.stat("a b").kind) == (256, "folder")
    assert backend.list_dir(".") == [Entry("a b", "folder")]
    assert backend.list_dir("a b") == [Entry("note.txt", "file"), Entry("ü.bin", "file")]
    backend.write(written.path, "")
    assert backend.read_bytes(written.path) == b""
    backend.delete(written.path)
    assert not backend.exists(written.path) and backend.exists("a b/note.txt")


def test_failures_are_the_built_in_errors(backend):
    backend.write("folder/file", "x")
    for operation in backend.read, backend.stat, backend.list_dir, backend.delete:
        with pytest.raises(FileNotFoundError):
            operation("missing")
    for operation in backend.read, lambda path: backend.write(path, "x"):
        with pytest.raises(IsADirectoryError):
            operation("folder")
    with pytest.raises(NotADirectoryError):
        backend.write("folder/file/below", "x")
    with pytest.raises((IsADirectoryError, PermissionError)):
        backend.delete("folder")
    assert backend.read("folder/file") == "x"


async def test_the_tools_work_on_it(backend):
    deps = DeepAgentDeps(backend=backend)
    backend.write(".gitignore", "*.log\n")
    backend.write("src/a.log", "size = 2")
    await call(deps, "write_file", path="src/a.py", content="size = 1\n")
    await call(deps, "edit_file", path="src/a.py", old_text="1", new_text="2")
    assert await call(deps, "read_file", path="src/a.py") == "1\tsize = 2"
    assert (await call(deps, "grep", pattern="size")).lstrip("/") == "src/a.py:1:size = 2"
    assert (await call(deps, "glob", pattern="**/a.*")).lstrip("/") == "src/a.py"
    assert await call(deps, "ls", path="src") == "a.py\n[and 1 ignored]"


async def test_commands_see_the_same_files(backend):
    if isinstance(backend, StateBackend):
        assert backend.shell is None
        return
    backend.write("in.txt", "out\n")
    done = await backend.shell.run("echo err >&2; cat in.txt; cp in.txt copy.txt; exit 3", timeout=60)
    assert (done.output, done.exit_code, backend.read("copy.txt")) == ("err\nout\n", 3, "out\n")
    assert (await backend.shell.run("sleep 60", timeout=0.1)).timed_out
    await backend.shell.close()


def test_a_folder_in_memory_lasts_as_long_as_its_files():
    first = StateBackend()
    for path in "a/b/c/one", "a/two":
        first.write(path, "x")
    backend = StateBackend(first.files)
    backend.delete("a/b/c/one")
    assert backend.list_dir("a") == [Entry("two", "file")] and first.exists("a/b/c/one")
    backend.delete("a/two")
    assert backend.list_dir("/") == [] and backend.write("a", "now a file")


def test_a_read_only_workspace_refuses_writes(tmp_path):
    backend = WorkspaceBackend(ReadOnlyWorkspace(Workspace(LocalWorkspaceBackend(tmp_path))))
    with pytest.raises(PermissionError):
        backend.write("a", "x")


def test_a_missing_engine_is_named():
    with DockerSandbox(executable="no-such-engine") as sandbox, pytest.raises(OSError, match="no-such-engine"):
        sandbox.write("a", "x")


def test_a_local_backend_is_confined_to_its_root(tmp_path):
    backend = LocalBackend(tmp_path / "root")
    (tmp_path / "outside").write_text("theirs")
    assert backend.write("/DEEP.md", b"x").path == str(tmp_path / "root/DEEP.md")
    assert not backend.exists(tmp_path / "outside")
    (backend.root / "up").symlink_to("..")
    (backend.root / "dangling").symlink_to("../new")
    for path in "../outside", "/../outside", "up/outside", "dangling", f"{backend.root}/../outside":
        for operation in backend.read, lambda path: backend.write(path, "ours"):
            with pytest.raises(PermissionError):
                operation(path)
    with pytest.raises(PermissionError):
        backend.delete("up/outside")
    backend.delete("up")
    assert sorted(os.listdir(tmp_path)) == ["outside", "root"] and (tmp_path / "outside").read_text() == "theirs"


@pytest.mark.parametrize("content", ["", "short", "much longer than before"])
def test_a_write_keeps_mode_and_links(tmp_path, content):
    for name in "single", "twin":
        (tmp_path / name).write_text("old text")
        (tmp_path / name).chmod(0o751)
        (tmp_path / f"to-{name}").symlink_to(name)
    (tmp_path / "other").hardlink_to(tmp_path / "twin")
    for name in "single", "twin":
        LocalBackend(tmp_path).write(f"to-{name}", content)
        assert (tmp_path / name).stat().st_mode & 0o777 == 0o751 and (tmp_path / f"to-{name}").is_symlink()
    assert [path.read_text() for path in tmp_path.iterdir()] == [content] * 5


@pytest.mark.parametrize("linked", [False, True])
def test_a_full_disk_loses_nothing(tmp_path, monkeypatch, linked):
    (tmp_path / "a").write_text("old")
    if linked:
        (tmp_path / "b").hardlink_to(tmp_path / "a")
    successes = [None] * linked

    def fsync(_):
        if not successes:
            raise OSError(errno.ENOSPC, "No space left on device")
        successes.pop()

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match="No space"):
        LocalBackend(tmp_path).write("a", "new and longer")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"] * (1 + linked)


def test_a_kill_during_a_write_leaves_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    script = (
        "import os, signal; from deepcli.backends import LocalBackend;"
        "os.fsync = lambda _: signal.raise_signal(signal.SIGKILL); LocalBackend('.').write('a', 'new')"
    )
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGKILL
    assert (tmp_path / "a").read_text() == "old"
