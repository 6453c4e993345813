"""Turns, as the user sees them in a terminal."""

import re
import threading

from rig import eventually

from deepcli.testing import Reply, call

AUTO = ("--permission-mode", "auto", "--no-sandbox")
ESCAPE, CONTROL_C, CONTROL_D, CONTROL_O = "\x1b", "\x03", "\x04", "\x0f"
TODOS = [
    {"content": "Mend the parser", "status": "in_progress", "active_form": "Mending the parser"},
    {"content": "Run the tests", "status": "pending", "active_form": "Running the tests"},
]


def until_file(name):
    return f"until [ -e {name} ]; do sleep 0.05; done"


def test_a_turn_shows_its_work_live_and_is_there_again_on_resume(project, terminal):
    project.write("a.py", "one = 1\ntwo = 3\n")
    t = terminal(
        [
            Reply(calls=[("write_todos", {"todos": TODOS}), ("read_file", {"path": "a.py"})], usage=(100_000, 0, 0)),
            Reply(calls=[("edit_file", {"path": "a.py", "old_text": "3", "new_text": "2"})], usage=(0, 0, 0)),
            Reply(calls=[("execute", {"command": f"seq 101 130; {until_file('go')}"})], usage=(100_000, 0, 0)),
            Reply("<think>All **green**.</think>It is **mended**.", delta_chars=7, usage=(100_000, 0, 0)),
        ],
        *AUTO,
        rows=40,
    )
    t.send("mend it")
    t.shows("Mending the parser", "○ Run the tests", "● Read a.py", "2 - two = 3", "2 + two = 2", "│ 130")
    t.shows("auto mode · gpt-4.1 · $0.40 · 10% context")
    project.write("go", "")
    t.shows("It is mended.", "✓ Done")
    assert re.search(r"Done · \d files? changed \+1 -1 · \$0.60 · [\d.]+s", t.text)
    assert "101" not in t.lines
    t.press(CONTROL_O * 2)
    t.until(lambda: "∴ All green." in t.lines and "101" in t.lines)
    t.press(CONTROL_D)
    t.ends()
    assert "It is mended." in t.text
    assert "context" not in t.text

    again = terminal([], "--resume", re.search(r"--resume (\w+)", t.text)[1], rows=40)
    again.shows("❯ mend it", "● Edit a.py", "2 + two = 2", "It is mended.", "✓ Done")
    again.shows("▸ Mend the parser", "$0.60", "10% context")


def test_enter_steers_and_escape_interrupts(project, terminal):
    t = terminal(
        [call("execute", command=f"echo first-$((1+1)); {until_file('go')}"), call("execute", command="sleep 600")],
        *AUTO,
    )
    t.send("begin")
    t.shows("first-2")
    t.send("the other way")
    t.shows("↳ the other way")
    project.write("go", "")
    t.shows("❯ the other way", "Run sleep 600")
    assert "the other way" in t.model.requests[1].prompt
    t.send("never sent")
    t.shows("↳ never sent")
    t.press(ESCAPE)
    t.shows("Interrupted")
    t.until(lambda: t.draft == "never sent")
    t.turn()
    assert "first-2" in t.model.requests[-1].prompt
    assert t.model.requests[-1].prompt.count("never sent") == 1


def test_what_is_sent_during_the_last_reply_is_not_lost_and_control_c_interrupts(terminal):
    release, never = threading.Event(), threading.Event()

    def script(request):
        (never if "third" in request.prompt else release).wait(60)
        return Reply("Saw the second." if "second" in request.prompt else "Saw the first.")

    t = terminal(script)
    t.send("first")
    eventually(lambda: t.model.requests)
    t.send("second")
    t.shows("↳ second")
    release.set()
    t.shows("Saw the second.", "✓ Done")
    t.send("third")
    eventually(lambda: "third" in t.model.requests[-1].prompt)
    t.press(CONTROL_C)
    t.shows("Interrupted")
    never.set()
    t.press(f"x{CONTROL_C}{CONTROL_C}")
    t.ends()


def test_a_long_answer_is_in_the_scrollback_once_on_a_small_screen(terminal):
    parts = [f"Part {n} has 漢字 and is long enough to wrap.\n\n```python\nf({n})\n```\n\n" for n in range(60)]
    giant = " ".join(f"w{n}w" for n in range(1_500))
    t = terminal([Reply("".join(parts) + giant, delta_chars=40, delta_pause=0.005)], columns=40, rows=10)
    t.turn("go")
    lines, text = t.lines, t.text
    assert all(text.count(f"Part {n} has") == lines.count(f"f({n})") == 1 for n in range(60))
    assert re.findall(r"w\d+w", text) == giant.split()
    assert "interrupt" not in text


def test_no_control_sequence_from_a_model_a_file_or_a_command_arrives(project, terminal):
    loud = "a\x1b]0;OWNED\x07b\x1b[2Jc\x1b]52;c;eA==\x1b\\d\x9b5ne\x1bcf"
    project.write("loud.txt", loud)
    calls = [("read_file", {"path": "loud.txt"}), ("execute", {"command": "cat loud.txt"}), ("ls", {"path": loud})]
    calls.append(("write_file", {"path": "new.txt", "content": loud}))
    t = terminal([Reply(loud, calls, delta_chars=1), Reply(f"```\n{loud}\n```\n&#27;[2J")], *AUTO)
    t.turn("go")
    t.press(CONTROL_O)
    t.paste(loud)
    t.turn()
    assert not re.search(rb"\x1b\]|\x1b\[2J|\xc2\x9b|\x1bc", t.raw)


def test_failures_are_told_and_the_conversation_goes_on(terminal):
    t = terminal(
        [Reply(status=429, headers={"retry-after": "2"}), Reply("Through."), Reply(status=400, error="No good")]
    )
    t.send("go")
    t.shows("Retrying in")
    t.shows("Through.", "✓ Done")
    t.send("again")
    t.shows("✗ Failed", "No good")
    t.turn("once more")


def test_commands(project, terminal):
    editor = project.write("editor", '#!/bin/sh\necho edited >> "$1"\n')
    editor.chmod(0o755)
    t = terminal([call("write_file", path="made.txt", content="x"), Reply("Made it.")], VISUAL=str(editor), rows=50)
    t.send("/hlep")
    t.shows("Did you mean /help?")
    t.send("/hel")
    t.shows("/rewind", "/export")
    t.send("/model")
    t.shows("anthropic:claude-opus", "openai:")
    t.send("!echo from-$((6*7))")
    t.shows("\nfrom-42")
    t.turn("make it")
    assert "from-42" in t.model.requests[0].prompt
    t.send("/copy")
    t.until(lambda: b"\x1b]52;c;TWFkZSBpdC4=\a" in t.raw)
    t.send("/memory edit")
    t.until(lambda: project.has(".deep/memory/MEMORY.md") and b"edited" in project.read(".deep/memory/MEMORY.md"))
    t.until(lambda: t.is_raw)
    t.press("\x1b[Z")
    t.shows("plan mode")
    t.press(ESCAPE * 2)
    t.until(lambda: b"\x1b[?1049h" in t.raw and "made.txt" in t.text)
    t.press(ESCAPE)
    t.until(lambda: b"\x1b[?1049l" in t.raw)
    t.until(lambda: b"plan" in t.raw.rpartition(b"\x1b[?1049l")[2])
    t.resize(44)
    t.shows("plan · gpt-4.1")
    t.send("/rewind 1")
    t.shows("▸ y  Go ahead")
    t.press("wait")
    t.until(lambda: "▸ y" not in t.text)  # an Enter after these letters must not go ahead
    t.press("\x15y")
    t.until(lambda: t.draft == "make it")
    assert not project.has("made.txt")
    t.send("\x15/exit")
    t.ends()
