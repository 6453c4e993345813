"""Writing a message in a terminal."""

import io

from PIL import Image

UP, DOWN, CONTROL_C, CONTROL_G, CONTROL_R, CONTROL_V = "\x1b[A", "\x1b[B", "\x03", "\x07", "\x12", "\x16"


def said(t):
    return next(item["content"] for item in reversed(t.model.requests[-1].history) if item["role"] == "user")


def program(project, name, body):
    path = project.write(name, f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def test_what_is_typed_before_the_prompt_shows_is_sent_and_kept_in_the_history(terminal):
    t = terminal()
    t.press("typed early\rand more")
    t.shows("✓ Done")
    assert (said(t), t.draft) == ("typed early", "and more")
    t.press(CONTROL_C * 2)
    t.ends()

    t = terminal()
    t.shows("❯")
    t.press(UP)
    t.until(lambda: t.draft == "and more")
    t.press(f"{DOWN}{CONTROL_R}EARL")
    t.shows("search history")
    t.press("\r")
    t.until(lambda: "search history" not in t.text)
    t.turn()
    assert said(t) == "typed early"


def test_new_lines_pastes_and_the_editor(project, terminal):
    editor = program(project, "an editor", 'echo " and edited" >> "$1"')
    t = terminal(VISUAL=f"'{editor}'")
    t.until(lambda: t.is_raw and "❯" in t.text)
    t.press("one\ntwo\x1b[13;2uthree\x1b[27;2;13~four\x1b\rfive\\\r")
    t.paste("six\r\nseven")
    t.turn()
    assert said(t) == "one\ntwo\nthree\nfour\nfive\nsix\nseven"

    log = "\n".join(f"!line {n}" for n in range(5_000))
    t.paste("\n" * 20 + "deleted")
    t.press("\x7f")
    t.paste(log.replace("\n", "\r"))
    t.until(lambda: t.draft == "[paste 2: 5,000 lines]")
    t.turn()
    assert said(t) == log
    assert "line 4999" not in t.text

    t.press(b"caf\xe9 " + "漢字".encode() + CONTROL_G.encode())
    t.shows("漢字 and edited")
    t.turn()
    assert said(t).endswith("漢字 and edited")


def test_files_are_completed_and_images_are_attached(project, terminal):
    project.write("src/deep/parser_core.py", "the parser's text")
    project.write("my notes.txt", "the notes' text")
    project.write("built/parser_core.o", "")
    project.write(".gitignore", "built/\n")
    Image.new("RGB", (4, 4)).save(picture := io.BytesIO(), "PNG")
    shot = project.write("a shot.png", picture.getvalue())
    program(project, "bin/wl-paste", f"cat '{shot}'")
    t = terminal(PATH=f"{project.root}/bin:/usr/bin:/bin", WAYLAND_DISPLAY="test")
    t.until(lambda: t.is_raw)
    t.press("read @prscr")
    t.shows("▸ src/deep/parser_core.py")
    assert "built" not in t.text
    t.press("\tand @note")
    t.shows("▸ my notes.txt")
    t.press("\r")
    t.turn()
    assert "the parser's text" in t.model.requests[0].prompt
    assert "the notes' text" in t.model.requests[0].prompt

    t.paste(f"'{shot}'")
    t.turn()
    assert t.model.requests[-1].prompt.count("data:image/png") == 1
    t.press(CONTROL_V)
    t.shows("[image 1]")
    t.turn()
    assert t.model.requests[-1].prompt.count("data:image/png") == 2
