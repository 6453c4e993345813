import os

import pytest
from prompt_toolkit.keys import Keys

from deepcli.paths import data_dir
from deepcli.ui.repl.input.draft import Draft
from deepcli.ui.repl.input.fuzzy import FuzzyIndex
from deepcli.ui.repl.terminal.keyboard import Keyboard


@pytest.mark.parametrize(
    ("sent", "keys"),
    [
        ("\x1b[13;2u", [Keys.ControlJ]),
        ("\x1b[27;2;13~", [Keys.ControlJ]),
        ("\x1b[13;129u", [Keys.ControlM]),
        ("\x1b[57414u", [Keys.ControlM]),
        ("\x1b[27u", [Keys.Escape]),
        ("\x1b[99;5u", [Keys.ControlC]),
        ("\x1b[1089::99;5u", [Keys.ControlC]),
        ("\x1b[27;5;100~", [Keys.ControlD]),
        ("\x1b[9;2u", [Keys.BackTab]),
        ("\x1b[98;3u", [Keys.Escape, "b"]),
        ("\x1b[127;3u", [Keys.Escape, Keys.ControlH]),
        ("\x1b[1;129A", [Keys.Up]),
        ("\x1b[3;65~", [Keys.Delete]),
        ("\x1b[1;133D", [Keys.ControlLeft]),
        ("\x1b[57424u", [Keys.End]),
        ("a\x1b[?0ub", ["a", "b"]),
    ],
)
def test_modern_key_reports_read_like_traditional_ones(sent, keys):
    master, tty = os.openpty()
    with open(master, "wb", 0) as typist, open(tty) as stdin:
        keyboard = Keyboard(stdin, lambda: None)
        with keyboard.raw_mode():
            typist.write(sent.encode())
            assert [press.key for press in keyboard.read_keys() + keyboard.flush_keys()] == keys


def test_fuzzy_search_ranks_names_before_folders_and_runs_before_scattered_letters():
    index = FuzzyIndex(["p/a/r/s/e.c", "x/pa_r_se.c", "a/parse/x.c", "reparse.c", "parse/y.c", "src/Parser.c", "no.c"])
    assert index.search("parse", 10) == [
        "src/Parser.c",
        "parse/y.c",
        "reparse.c",
        "a/parse/x.c",
        "x/pa_r_se.c",
        "p/a/r/s/e.c",
    ]


def test_fuzzy_search_takes_any_character_literally():
    index = FuzzyIndex(["app/[id]/İ^x.tsx", "a-b\\c", "plain"])
    assert index.search("[i]^", 5) == ["app/[id]/İ^x.tsx"]
    assert index.search("-\\", 5) == ["a-b\\c"]
    assert index.search("pln", 5) == ["plain"]


def test_the_last_of_100_000_paths_is_found():
    index = FuzzyIndex([*(f"pkg{n // 100}/module_{n}.py" for n in range(100_000)), "deep/down/rare_thing.py"])
    assert index.search("rrthng", 50) == ["deep/down/rare_thing.py"]
    assert len(index.search("mod", 50)) == 50


@pytest.mark.parametrize("typed", ["see {}/a.PNG, please", "'{}/my shot.png'", "{}/my\\ shot.png what?", "(a.PNG)"])
def test_an_image_named_in_a_message_is_attached(project, typed):
    image = project.write("my shot.png" if "shot" in typed else "a.PNG", b"")
    draft = Draft(project.root)
    draft.buffer.text = typed.format(project.root) + " and missing.png"
    assert draft.take().files == (str(image),)


@pytest.mark.parametrize(("typed", "command"), [("/model x", "model"), ("/etc/hosts is odd", None), ("a /b", None)])
def test_what_counts_as_a_command(project, typed, command):
    draft = Draft(project.root)
    draft.buffer.text = typed
    assert draft.take().command == command


def test_the_history_survives_a_cut_line_and_a_huge_paste(project):
    draft = Draft(project.root)
    for text in ["first\nof two lines, 漢字", "x" * 3_000_000, "last"]:
        draft.paste(text)
        draft.take()
    (stored,) = data_dir("prompts-v1").iterdir()
    stored.write_bytes(b'"old"\n' * 500_000 + b'"cut \xe6\n12\n' + stored.read_bytes())
    loaded = list(Draft(project.root).buffer.history.load_history_strings())
    assert loaded[:3] == ["last", "first\nof two lines, 漢字", "old"]
    assert len(loaded) <= 1_000
