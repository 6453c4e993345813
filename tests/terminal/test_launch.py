"""From the shell to the first prompt."""

import os
import subprocess
import sys

import pytest
from rig import DEEP

from deepcli.cli import SUBCOMMANDS


def test_the_prompt_needs_neither_the_settings_nor_the_transcript():
    code = "import sys, deepcli.cli.interactive, deepcli.ui.repl; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"pydantic", "sqlite3", "markdown_it", "rich.console", "deepcli.events", "deepcli.app.config"}


def test_a_mode_changed_before_the_settings_are_read_counts_from_theirs(terminal):
    t = terminal([], "--permission-mode", "auto")
    t.press("\x1b[Z\x1b[Zgo\r")
    t.shows("✓ Done", "plan mode")
    assert t.text.count("deep 0.") == 1


def test_control_d_before_the_prompt_leaves(terminal):
    t = terminal()
    t.press("\x04")
    t.ends()


def test_wrong_settings_leave_only_their_message(project, terminal):
    project.write(".deep/config.toml", 'modle = "x"')
    t = terminal()
    t.ends(2)
    assert t.text.startswith("deep: ")
    assert "modle" in t.text
    assert b"\x1b[?u" not in t.raw  # the shell would get the terminal's answer


@pytest.mark.parametrize(("words", "meant"), [(["rewnd"], "rewind"), (["session", "list"], "sessions")])
def test_a_mistyped_command_is_not_sent_to_the_model(project, words, meant):
    assert f"Did you mean {meant}?" in project.deep(*words, code=2).err


def test_help_names_every_command_in_plain_text(project):
    shown = project.deep("-h").out
    assert all(f"\n    {name} " in shown for name in SUBCOMMANDS)
    assert shown.isascii()


@pytest.mark.parametrize(
    ("line", "offered"),
    [("deep re", ["rewind", "redo"]), ("deep --perm", ["--permission-mode"]), ("deep mcp a", ["add"])],
)
def test_the_shell_completes_commands_and_flags(line, offered):
    asking = {"_DEEP_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
    assert subprocess.check_output([DEEP], env=os.environ | asking, text=True).split() == offered
