"""Approvals, plans and multiple choice in a terminal."""

import sys
import threading

from rig import MODEL, eventually

from deepcli.testing import Reply, call


def answer(t, keys, *, to):
    """Wait for the choices under the text `to`, and press `keys`."""
    t.until(lambda: to in t.text and "tab  " in t.text.rpartition(to)[2])
    t.press(keys)


def test_each_answer_to_an_approval(project, terminal):
    names = ["yes", "no", "escape", "why", "stray", "always", "unasked"]
    t = terminal([call("execute", command=f"touch file-{name}") for name in names], rows=50)
    t.send("go")
    answer(t, "\ry", to="touch file-yes")
    answer(t, "n", to="touch file-no")
    answer(t, "\x1b", to="touch file-escape")
    answer(t, "\tactually, use mkdir\r", to="touch file-why")
    answer(t, "please say yes\r", to="touch file-stray")
    answer(t, "\x1b[B\x1b[B\r", to="touch file-always")
    t.shows("✓ Done")
    assert [name for name in names if project.has(f"file-{name}")] == ["yes", "always", "unasked"]
    results = t.model.requests[-1].tool_results
    assert "actually, use mkdir" in results[3]
    assert "please say yes" in results[4]


def test_keys_typed_before_an_approval_stay_in_the_draft_and_it_shows_everything(project, terminal):
    typed = threading.Event()
    command = "touch made " + " ".join(f"argument{n}" for n in range(200)) + "\n\x1b[8m\u202ehidden"
    content = "".join(f"line {n}\n" for n in range(80))
    replies = iter([call("execute", command=command), call("write_file", path="a.txt", content=content), Reply("Set.")])
    t = terminal(lambda _: typed.wait(60) and next(replies), "--permission-mode", "ask", columns=60, rows=20)
    t.send("go")
    eventually(lambda: t.model.requests)
    t.press("yay")
    t.until(lambda: t.draft == "yay")
    typed.set()
    t.shows("y    Yes")
    assert not project.has("made")
    whole = command.translate({0x0A: "↵", 0x1B: "\\x1b", 0x202E: "\\u202e", 0x20: None})
    assert whole in "".join(t.text.split())
    t.press("n")
    answer(t, "y", to="80 + line 79")
    t.shows("✓ Done")
    assert all(t.lines.count(f"{n + 1:>4} + line {n}") == 1 for n in range(80))
    assert (project.read("a.txt").decode(), project.has("made"), t.draft) == (content, False, "yay")


def test_a_plan_can_be_sent_back_edited_and_approved(project, terminal):
    script = [call("exit_plan_mode", plan=f"1. The {which} step") for which in ("wrong", "right")]
    t = terminal(
        [*script, call("write_file", path="a.txt", content="a")],
        "--permission-mode",
        "plan",
        VISUAL="sed -i s/right/best/",
    )
    t.send("plan it")
    answer(t, "\ttoo vague\r", to="1. The wrong step")
    answer(t, "e", to="1. The right step")
    answer(t, "y", to="1. The best step")
    t.shows("Plan not approved. too vague", "Plan approved.", "✓ Done", "edit mode")
    assert "too vague" in t.model.requests[-1].tool_results[0]
    assert "The best step" in t.model.requests[-1].tool_results[1]
    assert project.has("a.txt")


def test_multiple_choice_and_the_bell_after_a_long_wait(terminal):
    script = [call("ask_user", question=f"Question {n}?", options=["Red", "Green"]) for n in range(4)]
    hasty = "import deepcli.cli as c, deepcli.ui.repl.terminal.display as d; d._LONG_WAIT_SECONDS = 0; c.main()"
    t = terminal(script, command=[sys.executable, "-c", hasty, "--model", MODEL])
    t.send("ask me")
    answer(t, "2", to="Question 0?")
    assert b"\a" in t.raw
    answer(t, "\r", to="Question 1?")
    answer(t, "Blue, number 1\r", to="Question 2?")
    answer(t, "\x1b", to="Question 3?")
    t.shows("✓ Done")
    *answers, declined = t.model.requests[-1].tool_results
    assert answers == ["Green", "Red", "Blue, number 1"]
    assert "no answer" in declined
