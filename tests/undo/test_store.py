"""What is saved, what is left out, and how the store stays small."""

import os
import sqlite3
import time

import pytest

from deepcli.errors import DeepError
from deepcli.undo import CheckpointStore, left_out, limits, pruning
from deepcli.undo.git import git_head
from deepcli.undo.preview import preview


def blobs(agent):
    return agent.journal.db.value("SELECT count(*) FROM blobs")


def test_a_nested_repository_comes_back_whole_and_ours_is_untouched(project, agent, user, tree):
    project.write("a", "a")
    project.commit()
    user("git init -q lib; cd lib; echo x > x; git add x; git -c user.name=t -c user.email=t@example.com commit -qm x")
    before, ours = tree(), tree(project.root / ".git")
    agent.turn().sh("rm -rf lib")
    agent.timeline.rewind()
    assert tree() == before and tree(project.root / ".git") == ours


def test_hard_links_stay_linked(project, agent, user):
    user("echo old > a; mkdir d; ln a d/b")
    agent.turn().write("a", "new").sh("echo more >> d/b")
    agent.timeline.rewind()
    assert project.read("d/b") == b"old\n" and (project.root / "a").samefile(project.root / "d/b")


def test_a_write_that_keeps_size_and_time_is_seen(project, agent, user):
    user("echo old > a; touch -d 2020-01-01 a")
    agent.turn().sh("echo new > a; touch -d 2020-01-01 a")
    agent.timeline.rewind()
    assert project.read("a") == b"old\n"


def test_a_pipe_is_never_opened(project, agent, user):
    user("mkfifo pipe")
    agent.turn().sh("mkfifo another; touch a")
    assert [change.path for change in agent.timeline.changes()] == ["a"]


def test_more_changes_than_the_kernel_can_report_are_all_found(project, agent):
    agent.turn()
    with agent.calling("command", "flood"):
        for n in range(9000):
            os.close(os.open(project.root / f"noise{n % 2}", os.O_CREAT | os.O_WRONLY))
            os.utime(project.root / f"noise{n % 2}")
        project.write("last", "x")
    assert "last" in [change.path for change in agent.timeline.changes()]


def test_large_files_and_dependencies_are_left_out_and_named(project, agent, user, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 100)
    user("mkdir -p node_modules/x target; touch node_modules/x/i.js target/CACHEDIR.TAG; seq 99 > big; seq 99 > gone")
    agent.turn().sh("seq 200 > big; rm gone node_modules/x/i.js; touch target/out small; mkdir .venv; touch .venv/x")
    text = preview(agent.timeline.rewind())
    assert ".venv, big, gone" in text and "node_modules/, target/" in text
    assert sorted(os.listdir(project.root)) == [".venv", "big", "node_modules", "target"]


def test_a_tools_edit_in_a_dependency_folder_is_undone(project, agent, user):
    user("mkdir -p node_modules/x; echo old > node_modules/x/i.js")
    with agent.turn().calling("command", "a parallel call"):
        agent.write("node_modules/x/i.js", "new")
    agent.timeline.rewind()
    assert project.read("node_modules/x/i.js") == b"old\n"


def test_what_a_cache_folder_held_is_not_taken_for_new_when_its_tag_goes(project, agent, user):
    user("mkdir -p target/sub; touch target/CACHEDIR.TAG target/sub/precious")
    agent.turn().sh("rm target/CACHEDIR.TAG")
    agent.timeline.rewind()
    assert project.has("target/sub/precious")


def test_left_out_names_what_a_deletion_would_lose(project, workers, user, home, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    monkeypatch.setattr(limits, "MAX_TREE_BYTES", 700)
    user("mkdir data fine node_modules; seq 999 | tee data/big > node_modules/big; seq 140 | tee m > n; touch fine/x")
    workers().turn().sh("true")
    lost = {
        name
        for name in ("data", "data/big", "fine", "node_modules", "node_modules/big", "m", "n", "absent", ".")
        if left_out(project.root / name, project.root)
    }
    assert lost == {"data", "data/big", "n", "."}
    assert left_out(project.root / "fine", home)


def test_the_home_folder_is_never_snapshotted_but_a_tools_write_there_is_undone(project, workers, home):
    project.write("private", "x")
    agent = workers(home).turn().sh("touch made").write("note", "new")
    assert blobs(agent) == 1
    agent.timeline.rewind()
    assert not (home / "note").exists()


def test_a_data_folder_inside_the_project_is_not_snapshotted(project, workers, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(project.root / "data"))
    agent = workers().turn().sh("touch a")
    assert [change.path for change in agent.timeline.changes()] == ["a"]


def test_equal_contents_are_stored_once(project, agent):
    project.write("a", os.urandom(1000))
    agent.turn().sh("cp a b; cp a c").sh("mv a d")
    assert blobs(agent) == 1


def test_the_oldest_versions_go_when_the_history_is_too_large(project, workers, monkeypatch):
    monkeypatch.setattr(limits, "MAX_HISTORY_BYTES", 250_000)
    agent, versions = workers(), [os.urandom(100_000) for _ in range(8)]
    for version in versions:
        agent.turn().write("a", version)
    assert pruning.has_grown(agent.journal.db)
    pruning.prune(agent.journal.db)
    agent.journal.db.run("PRAGMA wal_checkpoint(TRUNCATE)")
    assert agent.journal.db.path.stat().st_size < 450_000
    with pytest.raises(DeepError, match="no longer stored"):
        agent.timeline.rewind("1")
    agent.timeline.rewind("7")
    assert project.read("a") == versions[5]


def test_old_calls_and_unused_projects_are_pruned_at_the_start(project, workers, home, monkeypatch):
    for name in ("idle", "busy"):
        (home / name).mkdir()
    idle, busy, agent = (
        workers(root).turn().write("a", "1").write("a", "2") for root in (home / "idle", home / "busy", project.root)
    )
    idle.store.close()
    later = time.time() + 31 * pruning.DAY
    monkeypatch.setattr(time, "time", lambda: later)
    agent.store.warm_up(project.root)
    assert blobs(agent) == 1 and busy.journal.folder.exists() and not idle.journal.folder.exists()


def test_a_newer_store_is_refused_unharmed(project, workers):
    agent = workers().turn().write("a", "x")
    agent.store.close()
    db = sqlite3.connect(path := agent.journal.db.path)
    db.execute("PRAGMA user_version = 99")
    db.close()
    before = path.read_bytes()
    assert "newer deep" in project.deep("rewind", "--yes", code=1).err
    assert path.read_bytes() == before and project.has("a")


def test_only_the_user_can_read_the_store(project):
    store = CheckpointStore.of_user()
    assert store.journal(project.root).folder.stat().st_mode & 0o077 == 0
    store.close()


def test_head_is_read_as_git_reads_it(project, home):
    assert git_head(project.root) is None
    project.commit()
    for step in (["status"], ["pack-refs", "--all"], ["checkout", "-q", "--detach"]):
        project.git(*step)
        assert git_head(project.root) == project.git("rev-parse", "HEAD").strip()
    project.git("worktree", "add", "-q", "-b", "side", str(home / "side"))
    project.git("-C", str(home / "side"), "commit", "-q", "--allow-empty", "-m", "Side")
    assert git_head(home / "side") == project.git("rev-parse", "side").strip()
