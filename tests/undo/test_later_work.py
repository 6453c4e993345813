"""What the user, or another session, has done is never dropped silently."""

import os

import pytest

from deepcli.errors import DeepError
from deepcli.undo import Choices
from deepcli.undo.preview import outcome, preview

LINES = "".join(f"line {n}\n" for n in range(20))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_edit_elsewhere_in_the_file_is_merged(project, agent, newline):
    text = LINES.replace("\n", newline)
    project.write("a.txt", text)
    agent.turn().write("a.txt", text.replace("line 2" + newline, "agent" + newline))
    both = project.write("a.txt", project.read("a.txt").replace(b"line 15", b"user"))
    both.chmod(0o700)
    assert "merge    a.txt" in preview(agent.timeline.rewind())
    assert project.read("a.txt") == text.replace("line 15", "user").encode()
    assert both.stat().st_mode & 0o777 == 0o700
    agent.timeline.redo()
    assert b"agent" in project.read("a.txt") and b"user" in project.read("a.txt")


def test_an_edit_between_two_calls_stays(project, agent, user):
    project.write("a.txt", LINES)
    agent.turn().sh("sed -i 's/line 3$/first/' a.txt")
    user("sed -i 's/line 10/user/' a.txt; echo mine > b.txt")
    agent.sh("sed -i 's/line 17/second/' a.txt")
    agent.timeline.rewind()
    assert project.read("a.txt").decode() == LINES.replace("line 10", "user") and project.has("b.txt")


@pytest.mark.parametrize(
    ("by_agent", "by_user"),
    [
        ("echo agent > a", "echo user > a"),
        ("echo agent > a", "rm a"),
        ("rm a", "echo user > a"),
        ("rm a", "mkdir a; echo user > a/inner"),
        ("echo agent > new", "echo user >> new"),
        ("printf 'x\\0\\n\\n\\n\\ny' > a", "printf 'x\\0\\n\\n\\n\\nz' > a"),
        ("rm d/f", "rmdir d; echo user > d"),
    ],
)
def test_a_clash_stops_everything_and_force_can_be_redone(project, agent, user, tree, by_agent, by_user):
    user("echo old > a; echo old > other; mkdir d; echo old > d/f")
    start = tree()
    agent.turn().sh(f"{by_agent}; echo agent > other")
    user(by_user)
    theirs = tree()
    with pytest.raises(DeepError, match=r"Nothing was done: (a|new|d) changed since"):
        agent.timeline.rewind()
    assert tree() == theirs and len(agent.timeline.points()) == 2
    agent.timeline.rewind(force=True)
    assert tree() == start
    agent.timeline.redo()
    assert tree() == theirs


def test_nothing_is_restored_through_a_link(project, agent, user, home):
    user("mkdir d ../elsewhere; echo old > d/f")
    agent.turn().sh("rm d/f")
    user("rmdir d; ln -s ../elsewhere d")
    agent.timeline.rewind(force=True)
    assert project.read("d/f") == b"old\n" and os.listdir(home / "elsewhere") == []


def test_a_folder_stays_for_the_users_file_in_it(project, agent, user):
    agent.turn().sh("mkdir -p d/e; touch d/e/agent")
    user("touch d/mine")
    assert "hold other files: d" in preview(agent.timeline.rewind())
    assert os.listdir(project.root / "d") == ["mine"]


def test_a_redo_minds_later_work_too(project, agent, user):
    agent.turn().write("a", "agent\n")
    agent.timeline.rewind()
    user("echo user > a")
    with pytest.raises(DeepError, match="a changed since"):
        agent.timeline.redo()
    assert project.read("a") == b"user\n"


def test_a_redo_of_the_conversation_alone_keeps_the_way_back_to_overwritten_work(project, agent, user):
    agent.turn().write("a", "agent\n")
    user("echo user > a")
    agent.timeline.rewind(force=True)
    agent.timeline.apply(agent.timeline.plan_redo(Choices(files=False)))
    assert len(agent.timeline.points()) == 2 and not project.has("a")
    agent.timeline.redo()
    assert project.read("a") == b"user\n"


def test_a_change_after_the_preview_stops_the_rewind(project, agent, user):
    agent.turn().write("a", "agent\n")
    planned = agent.timeline.plan_rewind()
    user("echo user > a")
    with pytest.raises(DeepError, match="a changed after the preview"):
        agent.timeline.apply(planned)
    assert project.read("a") == b"user\n"


def test_what_an_editor_saved_during_a_command_is_marked_and_can_be_kept_for_good(project, agent, user):
    agent.turn().write("first", "1")
    agent.turn().write("by_tool", "2")
    with agent.calling("command", "make"):
        user("mkdir notes; echo mine > notes/today; touch built")
    text = preview(agent.timeline.plan_rewind())
    assert "notes/today *" in text and "by_tool\n" in text and "editor" in text
    agent.timeline.apply(agent.timeline.plan_rewind(choices=Choices(keep=frozenset(["notes"]))))
    agent.timeline.rewind()
    assert os.listdir(project.root) == ["notes"] and project.has("notes/today")


def test_two_sessions_do_not_undo_each_other(project, agent, workers, user):
    other = workers().turn()
    with agent.turn().calling("command", "slow build"):
        user("touch early")
        other.write("their_edit", "x").sh("touch their_output")
        user("touch late")
    agent.timeline.rewind()
    assert sorted(os.listdir(project.root)) == ["their_edit", "their_output"]
    agent.timeline.redo()
    other.timeline.rewind()
    assert sorted(os.listdir(project.root)) == ["early", "late"]


def test_of_two_commands_at_once_the_one_that_names_a_file_made_it(project, agent, workers, user):
    other = workers().turn()
    with agent.turn().calling("command", "sleep 1; touch ours"), other.calling("command", "touch theirs; sleep 9"):
        user("touch ours theirs unclear")
    assert "unclear *  (another session was running" in preview(other.timeline.plan_rewind())
    agent.timeline.rewind()
    assert sorted(os.listdir(project.root)) == ["theirs", "unclear"]


def test_a_rewind_is_not_taken_for_the_work_of_a_command_elsewhere(project, agent, workers):
    agent.turn().write("a", "x")
    other = workers().turn()
    with other.calling("command", "sleep 9"):
        agent.timeline.rewind()
    assert other.timeline.changes() == []


def test_no_rewind_while_a_call_of_the_conversation_runs(agent, monkeypatch):
    monkeypatch.setattr("deepcli.undo.timeline.SECONDS_FOR_A_CALL_TO_END", 0)
    with agent.turn().calling("command", "sleep 9"), pytest.raises(DeepError, match="still at work"):
        agent.timeline.rewind()


@pytest.mark.parametrize("by_user", ["echo user > a", "mkdir -p a/b; echo user > a/b/c", "ln -s nowhere a"])
def test_what_a_forced_redo_overwrites_comes_back_with_the_next(project, agent, user, tree, by_user):
    agent.turn().write("earlier", "1")
    agent.turn().write("a", "agent\n").write("b", "agent\n")
    agents = tree()
    agent.timeline.rewind()
    user(by_user)
    theirs = tree()
    assert "Another redo" in outcome(agent.timeline.redo(force=True)) and tree() == agents
    agent.timeline.redo()
    assert tree() == theirs | {"b": agents["b"]}
    with pytest.raises(DeepError, match="no rewind"):
        agent.timeline.redo()


def test_a_redo_that_was_planned_before_another_rewind_is_refused(project, agent):
    agent.turn().write("a", "1")
    agent.turn().write("b", "2")
    agent.timeline.rewind()
    planned = agent.timeline.plan_redo()
    agent.timeline.rewind()
    with pytest.raises(DeepError, match="rewound elsewhere"):
        agent.timeline.apply(planned)


def test_a_redo_after_the_conversation_went_on_gives_the_rewound_turns_a_fork(project, agent):
    agent.turn("Rewound.").write("a.deep-restoring", "1")
    agent.timeline.rewind()
    assert os.listdir(project.root) == []
    agent.turn("Later.")
    said = outcome(agent.timeline.redo())
    latest, fork = agent.conversation.log.conversations()
    assert [each.last("turn").data["prompt"] for each in (latest, fork)] == ["Later.", "Rewound."]
    assert fork.id in said and project.has("a.deep-restoring")
