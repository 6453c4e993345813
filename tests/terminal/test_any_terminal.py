"""Other terminals, signals, and leaving the terminal as it was found."""

import re
import signal
from pathlib import Path

import pytest
from rig import DEEP, MODEL, eventually

from deepcli.testing import Reply, call

RICH_REPLY = Reply("# Title\n\n```python\nimport this\n```\n\nThe `end`.")


def test_a_dumb_terminal_gets_no_escape_sequence(project, terminal):
    t = terminal([call("execute", command="touch made"), RICH_REPLY], TERM="dumb")
    t.send("go onn\x7f")
    t.shows("❯ go on\n", "touch made", "y    Yes")
    t.press("y")
    t.shows("import this", "✓ Done")
    t.send("/rewind")
    t.until(lambda: t.text.count("go on") > 1)
    t.press("\x04")
    t.ends()
    assert project.has("made")
    assert b"\x1b" not in t.raw


def test_no_color_and_nothing_runs_when_idle(terminal):
    t = terminal([RICH_REPLY], "first prompt", NO_COLOR="1", columns=250)
    t.shows("❯ first prompt", "✓ Done")
    styles = {code for codes in re.findall(rb"\x1b\[([\d;]*)m", t.raw) for code in codes.split(b";")}
    assert styles <= {b"0", b"1", b"2", b"3", b"4"}

    status, seen = Path(f"/proc/{t.process.pid}/status"), []
    if status.exists():
        eventually(
            lambda: seen.append(re.findall(r"ctxt_switches.*", status.read_text())) or seen[-75:] == seen[-1:] * 75
        )


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP, "hang up"])
def test_a_signal_ends_the_running_command_and_restores_the_terminal(project, terminal, how):
    command = "trap '' HUP; echo $$ > pid; echo up-$((1+1)); exec sleep 600"
    t = terminal([call("execute", command=command)])
    t.send("go")
    t.shows("y    Yes")
    t.press("y")
    t.shows("up-2")
    if how == "hang up":
        t.hang_up()
        assert t.process.wait(60) in (0, 129)
    else:
        t.process.send_signal(how)
        t.ends(128 + how)
    stat = Path(f"/proc/{int(project.read('pid'))}/stat")
    eventually(lambda: not stat.exists() or " Z " in stat.read_text())


def test_a_signal_while_a_full_screen_view_is_open_restores_the_terminal(terminal):
    t = terminal([], "/agents")
    t.until(lambda: b"\x1b[?1049h" in t.raw and "leave" in t.text)
    t.process.terminate()
    t.ends(128 + signal.SIGTERM)


def test_control_z_gives_the_shell_its_terminal_back(terminal):
    t = terminal(command=["bash", "--norc", "-i"], PS1="shell$ ")
    t.shows("shell$")
    t.send(f"{DEEP} --model {MODEL} --trust")
    t.shows("❯")
    t.press("\x1b[?0uhalf a thou")
    t.until(lambda: t.draft == "half a thou" and b"\x1b[>5u" in t.raw)
    t.press("\x1a")
    t.shows("Stopped")
    assert t.raw.rfind(b"\x1b[>5u") < t.raw.rfind(b"\x1b[<u")
    t.send("fg")
    t.shows("❯ half a thou")
    t.turn("ght")
    assert "half a thought" in t.model.requests[0].prompt


def test_a_session_that_cannot_open_says_why(terminal):
    t = terminal([], "--model", "no-such-provider:model")
    t.ends(2)
    assert "❯" in t.raw.decode()
    assert "no-such-provider" in t.text
