import asyncio
import codecs
import os
import random
import re

import pytest
from pydantic_ai.exceptions import ToolFailed
from rig import Ran
from tool_calls import call, calls

from deepcli.deps import DeepAgentDeps
from deepcli.events import FileEdited
from deepcli.features.files import attach, preview
from deepcli.features.files.changes import plan_edit
from deepcli.features.files.seen import Seen
from deepcli.testing import Reply


def planned(data, old, new, replace_all=False):
    deps = DeepAgentDeps()
    deps.backend.write("a", data)
    return plan_edit(deps.backend, Seen.by(deps), "a", old, new, replace_all)


def edited(text, old, new, replace_all=False):
    return planned(text, old, new, replace_all).data.decode()


def patched(text, hunks):
    """`text` with a unified diff applied, strictly."""
    lines, result, row = text.splitlines(), [], 0
    for line in hunks.splitlines():
        if header := re.match(r"@@ -(\d+)(,0)?\S* \+(\d+)(,0)?", line):
            start = int(header[1]) - (not header[2])
            result, row = result + lines[row:start], start
            assert len(result) == int(header[3]) - (not header[4])
        if line[0] in " -":
            assert lines[row] == line[1:]
            row += 1
        if line[0] in " +":
            result.append(line[1:])
    return result + lines[row:]


STORAGE = [
    ("utf-8", b"", "é語😀"),
    ("utf-8", codecs.BOM_UTF8, "é語😀"),
    ("utf-16-le", codecs.BOM_UTF16_LE, "é語😀"),
    ("utf-16-be", codecs.BOM_UTF16_BE, "é語😀"),
    ("utf-16-le", b"", "é"),
    ("utf-32-le", codecs.BOM_UTF32_LE, "é語😀"),
    ("cp1252", b"", "é€ß"),
]


@pytest.mark.parametrize(("codec", "bom", "letters"), STORAGE)
def test_every_byte_outside_an_edit_stays(codec, bom, letters):
    rng = random.Random(codec)
    for _ in range(150):
        ends = rng.choice([["\n"], ["\r\n"], ["\r"], ["\n", "\r\n"]])
        bodies = [f"{rng.choice(['', '  ', chr(9)])}<{n}> {rng.choice(letters)} x" for n in range(rng.randint(2, 25))]
        lines = [body + rng.choice(ends) for body in bodies]
        lines[-1] = rng.choice([lines[-1], bodies[-1]])
        first = rng.randrange(len(lines))
        last = rng.randrange(first, min(len(lines), first + 5))
        old = bodies[first : last + 1]
        new = [*old[:-1], f"new {letters[0]} y", old[-1] + "!"]
        change = planned(bom + "".join(lines).encode(codec), "\n".join(old), "\n".join(new))
        rest = "".join(lines[last:]).removeprefix(bodies[last])
        around = [f"{''.join(lines[:last])}{new[-2]}{end}{new[-1]}{rest}" for end in ends]
        assert change.data in [bom + text.encode(codec) for text in around]
        assert patched("".join(lines), change.diff.hunks) == around[0].splitlines()
        assert (change.diff.added, change.diff.removed) == (2, 1)


def test_an_edit_is_str_replace_or_a_refusal():
    rng = random.Random(1)
    for _ in range(1500):
        text, old, new = ("".join(rng.choices("ab\n", k=rng.randint(1, size))) for size in (40, 4, 3))
        end, everywhere = rng.choice(["\n", "\r\n"]) if "\n" in text else "\n", rng.random() < 0.5
        places = len(re.findall(f"(?={old})", text))
        if places > 1 and not everywhere:
            with pytest.raises(ToolFailed):
                planned(text.replace("\n", end), old, new)
        elif places and old != new:
            change = planned(text.replace("\n", end), old, new, everywhere)
            assert change.data.decode() == text.replace(old, new).replace("\n", end)
            assert patched(text, change.diff.hunks) == text.replace(old, new).splitlines()


def test_new_text_takes_the_indentation_of_the_file():
    rng = random.Random(2)

    def render(rows, step, shift=0):
        return "".join(f"{step * (level - shift)}{name}\n" for level, name in rows)

    for _ in range(600):
        rows = [(0, "top:"), (1, "first")]
        for n in range(20):
            rows.append((rng.randint(1, rows[-1][0] + 1), f"line {n};"))
        theirs, ours = rng.sample(["\t", "  ", "    "], 2)
        start = rng.randrange(2, 18)
        old = rows[start : start + rng.randint(2, 4)]
        new = [*old, (old[-1][0], "if new:"), (old[-1][0] + 1, "deeper")]
        shift = rng.randint(0, min(level for level, _ in old))
        if render(old, ours, shift) in render(rows, theirs):
            continue
        result = edited(render(rows, theirs), render(old, ours, shift), render(new, ours, shift))
        assert result == render(rows[:start] + new + rows[start + len(old) :], theirs)


@pytest.mark.parametrize(
    ("text", "old", "new", "expected"),
    [
        ("a  \nb\t\nc\n", "a\nb\nc", "a\nb\nd", "a  \nb\t\nd\n"),
        ("a\nlast", "last\n", "final\n", "a\nfinal"),
        ("a\r\n\tb\r\nc", "  b\n", "", "a\r\nc"),
        ("\tb\nc\n", "\n    b\n\n", "\n    x\n\n", "\tx\nc\n"),
        ("a {\n\t\tb\n}\n", "        b", "        b\n    c", "a {\n\t\tb\n\tc\n}\n"),
        ("\tf(a)\n", "    f(a)", "    f(a,\n      b)", "\tf(a,\n\t  b)\n"),
        ("", "", "first\n", "first\n"),
        ("a\fb\u2028c\n", "b", r"\1\n", "a\f\\1\\n\u2028c\n"),
    ],
)
def test_edits(text, old, new, expected):
    assert edited(text, old, new) == expected


def test_replace_all_indents_each_place_as_it_is():
    assert edited("\tgo\n\tgo\nif:\n\t\tgo\n", "  go", "  run", True) == "\trun\n\trun\nif:\n\t\trun\n"


@pytest.mark.parametrize(
    ("text", "old", "new", "reason"),
    [
        ("x = 1\ny\nx = 1\n", "x = 1", "x = 2", "lines 1, 3"),
        ("\tgo\n\t\tgo\n", "  go", "  run", "lines 1, 2"),
        ("if a:\n\tb()\nc()\n", "if a:\n  b()\n  c()", "x", "nearest"),
        ('say("a  b")\n', 'say("a b")', "x", "nearest"),
        ("a\nb\n", "    a\n    b", "c", "not found"),
        ("a\n", "", "b", "empty"),
        ("a\n", "a", "a", "the same"),
        ("one\ntwo\n", "2\ttwo", "three", "line numbers"),
        (b"\x00\x01\x02a", "a", "b", "binary"),
        (b"caf\xe9 x\n", "x", "語", "cp1252, which has no"),
        (codecs.BOM_UTF16_LE + b"a\0b", "a", "c", "damaged"),
    ],
)
def test_a_doubtful_edit_is_refused(text, old, new, reason):
    with pytest.raises(ToolFailed, match=reason):
        planned(text, old, new)


def test_a_miss_shows_the_nearest_text():
    text = "".join(f"def step_{n}(value):\n    return value + {n}\n" for n in range(300))
    with pytest.raises(ToolFailed, match=r"421\tdef step_210\(value\):\n422\t    return value \+ 210"):
        planned(text, "def step_210(val):\n    return val + 210", "x")
    with pytest.raises(ToolFailed, match="2\ttimeout"):
        planned("retries\ntimeout\n", "timeuot", "x")


@pytest.mark.parametrize(
    ("codec", "text", "old", "new"),
    [
        ("cp932", "# 設定ファイルを読み込んで、結果を表示します。\nsize = 1\n", "結果を表示", "内容を保存"),
        ("cp1251", "# Прочитать файл настроек и показать результат\nsize = 1\n", "файл", "список"),
        ("gb18030", "# 读取配置文件，然后在屏幕上显示我们的结果。\nsize = 1\n", "结果", "内容"),
        ("iso8859-2", "# coding: iso-8859-2\nname = 'Łódź'\n", "Łódź", "Gdańsk"),
        ("latin-1", "# coding: latin-1\nname = 'x'\n", "x", "é"),
        ("utf-8", "open(name, encoding='latin-1')\n", "name", "'é'"),
        ("latin-1", "café", "é", "è"),
    ],
)
def test_new_text_is_in_the_encoding_of_the_file(codec, text, old, new):
    assert planned(text.encode(codec), old, new).data == text.replace(old, new).encode(codec)


def test_stray_bytes_stay():
    rng = random.Random(3)
    for _ in range(60):
        noise = [bytes(rng.choices(range(32, 256), k=rng.randint(0, 30))) for _ in range(2)]
        assert planned(b"\nsize = 1\n".join(noise), "size = 1", "size = 2").data == b"\nsize = 2\n".join(noise)
    assert planned("é ü ".encode() + b"\xff x", "x", "語").data == "é ü ".encode() + b"\xff " + "語".encode()


async def test_write_file_replaces_only_what_was_seen(project, deps):
    async def write():
        return await call(deps, "write_file", path="a.txt", content="ours\n")

    path = project.write("a.txt", "first\n")
    assert "have not read" in await write()
    await call(deps, "read_file", path="./a.txt")
    stamp = path.stat()
    path.write_text("users\n")
    os.utime(path, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert "changed since" in await write()
    assert "other changes" in await call(deps, "edit_file", path="a.txt", old_text="users", new_text="both")
    assert "changed since" in await write() and path.read_text() == "both\n"
    attach(deps, "a.txt")
    path.touch()
    assert "have not read" in await call(deps.for_subagent("child"), "write_file", path="a.txt", content="")
    assert await write() == await write() == "Wrote a.txt"


async def test_write_file_keeps_the_form_of_the_file(project, deps):
    project.write("a.txt", "one\r\ntwo\r\n".encode("utf-16"))
    await calls(deps, ("read_file", {"path": "a.txt"}), ("write_file", {"path": "a.txt", "content": "é\nb\n"}))
    assert project.read("a.txt") == "é\r\nb\r\n".encode("utf-16")


async def test_what_was_read_is_known_after_a_resume(project):
    project.write("a.txt", "first\n")
    async with project.session([Reply(calls=[("read_file", {"path": "a.txt"})])]) as (session, _):
        result = await session.send("Read it.")
    await project.turn([Reply(calls=[("write_file", {"path": "a.txt", "content": "b"})])], resume=result.session_id)
    assert project.read("a.txt") == b"b"


async def test_parallel_edits_all_land(project, deps):
    padding = "-" * 300_000  # large enough to be planned in threads
    project.write("a.txt", padding + "<0> [0] [1] [2]")

    def edit(old, new):
        return "edit_file", {"path": "a.txt", "old_text": old, "new_text": new}

    chain = calls(deps, *(edit(f"<{n}>", f"<{n + 1}>") for n in range(5)))
    await asyncio.gather(chain, *(calls(deps.for_subagent(str(n)), edit(f"[{n}]", f"({n})")) for n in range(3)))
    assert project.read("a.txt").decode() == padding + "<5> (0) (1) (2)"


async def test_the_preview_is_the_diff_that_is_made(project, deps):
    project.write("a.txt", b"caf\xe9\r\nold\r\n")
    ran, args = Ran(), {"path": "a.txt", "old_text": "old", "new_text": "new"}
    deps.listeners.append(ran.events.append)
    shown = preview(deps, "edit_file", args)
    await call(deps, "edit_file", **args)
    assert shown == ran.of(FileEdited)[0].diff == "@@ -1,2 +1,2 @@\n café\n-old\n+new"
    assert preview(deps, "edit_file", args) is None
    assert preview(deps, "write_file", {"path": "b", "content": "x\n"}) == "@@ -0,0 +1 @@\n+x"


def test_an_exact_match_that_starts_inside_the_indentation_is_pointed_out():
    assert "inside the line's indentation" in planned("    go()\n", "  go()", "  go()\n  stop()").report
    assert planned("    go()\n", "    go()", "    go()\n    stop()").report == "Edited a at line 1"


def test_the_diff_of_a_very_long_edit_is_still_right():
    old, new = ("".join(f"{n % step}\n" for n in range(4000)) for step in (700, 900))
    change = planned(f"a\nb\nc\nd\ne\n{old}z\n", old, new)
    assert patched(f"a\nb\nc\nd\ne\n{old}z\n", change.diff.hunks) == change.data.decode().splitlines()
