"""A folder from `--add-dir` counts as part of the project, so it is undone with it."""

import subprocess

import pytest
from rig import DEEP, MODEL, eventually

from deepcli.events import Result
from deepcli.testing import call
from deepcli.undo import left_out

AUTO = {"permission_mode": "auto", "no_sandbox": True}


@pytest.fixture
def world(project):
    """The project is two folders down, so that a folder above it can be added."""
    top = project.root
    for name in ("lib/edited", "lib/removed", "lib/.git/HEAD", "lib/node_modules/x", "team/notes", "team/app/own"):
        project.write(name, "old\n")
    project.root = top / "team/app"
    project.monkeypatch.chdir(project.root)
    return top


@pytest.mark.parametrize("watched", [False, True])
@pytest.mark.parametrize("added", [["../../lib", ".."], ["../.."]])
async def test_tools_and_commands_are_undone_there(project, world, tree, monkeypatch, added, watched):
    monkeypatch.setattr("deepcli.undo.scanner.WATCH_ABOVE", -1 if watched else 10**9)
    before = tree(world)
    script = [
        call("read_file", path=str(world / "lib/edited")),
        call("edit_file", path="../../lib/edited", old_text="old", new_text="new"),
        call("write_file", path="../../lib/deep/new", content="x"),
        call("execute", command="sh ../../../change.sh"),
    ]
    (world.parent / "change.sh").write_text("rm ../../lib/removed; echo more | tee -a ../notes own")
    ran = await project.turn(script, add_dirs=added, **AUTO)
    after = tree(world)
    changed = ["../../lib/deep/new", "../../lib/edited", "../../lib/removed", "../notes", "own"]
    assert ran.of(Result)[0].files_changed == changed
    assert "folders are left out: node_modules/\n" in project.deep("rewind", "--yes").err and tree(world) == before
    project.deep("redo", "--yes")
    assert tree(world) == after


async def test_its_git_is_never_written_and_what_was_not_added_is_left_alone(project, world):
    (world.parent / "change.sh").write_text("echo new | tee ../../lib/.git/HEAD ../notes ../../lib/edited")
    ran = await project.turn([call("execute", command="sh ../../../change.sh")], add_dirs=["../../lib"], **AUTO)
    assert ran.of(Result)[0].files_changed == ["../../lib/edited"]
    lost = [name for name in ("", ".git/HEAD", "edited") if left_out(world / "lib" / name, project.root, world / "lib")]
    assert lost == ["", ".git/HEAD"]


async def test_a_first_look_is_not_the_work_of_a_command_in_another_session(project, world, workers):
    other = workers(project.root).turn()
    with other.calling("command", "sleep 9"):
        await project.turn([call("execute", command="touch ../../lib/made")], add_dirs=["../../lib"], **AUTO)
    assert other.timeline.changes() == []


def test_a_command_that_was_killed_there_is_undone(project, world, tree):
    before = tree(world)
    with project.serving([call("execute", command="touch ../../lib/made; sleep 60")]):
        flags = ["-m", MODEL, "--permission-mode", "auto", "--no-sandbox", "--add-dir", "../../lib"]
        with subprocess.Popen([DEEP, "run", *flags, "Go."], stdin=subprocess.DEVNULL) as process:
            eventually((world / "lib/made").exists)
            process.kill()
    project.deep("rewind", "--yes")
    assert tree(world) == before
