import io
import os
import random
import re
import tracemalloc

import pytest
from PIL import Image
from pydantic_ai import Agent
from rig import PROTOCOLS
from tool_calls import call, calls

from deepcli.deps import DeepAgentDeps
from deepcli.features.files import Files, create_console_toolset, reading
from deepcli.features.files.encoding import detect
from deepcli.testing import Reply


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
async def test_a_file_reads_the_same_however_it_was_saved(project, deps, codec, end):
    project.write("a.txt", f"café au lait{end}{end}last".encode(codec))
    assert (await call(deps, "read_file", path="a.txt")).split("\n[Encoding")[0] == "1\tcafé au lait\n2\t\n3\tlast"


def test_pages_join_up_to_the_file(monkeypatch):
    monkeypatch.setattr(reading, "_CHUNK", 7)
    rng = random.Random(0)
    for _ in range(200):
        lines = ["é" * rng.randint(0, 12) for _ in range(rng.randint(1, 20))] + ["end"]
        data = (rng.choice(["\n", "\r\n"]).join(lines) + rng.choice(["", "\n"])).encode()
        shown, offset = [], 1
        while offset:
            page = reading.page(io.BytesIO(data), detect(data), offset, rng.randint(1, 6))
            shown += re.findall(r"^(\d+)\t(.*)", page, re.MULTILINE)
            offset = int(more[1]) if (more := re.search(r"offset=(\d+)", page)) else 0
        assert shown == [(str(number), line) for number, line in enumerate(lines, 1)]
        with pytest.raises(Exception, match=f"the last line is {len(lines)}"):
            reading.page(io.BytesIO(data), detect(data), len(lines) + rng.randint(1, 9), 5)


async def test_a_large_file_costs_bounded_memory_and_output(project, deps):
    with project.write("big.txt", "first\n" * 10_000).open("r+b") as file:
        file.seek(150_000_000)
        file.write(b"\nthe end\n")
    tracemalloc.start()
    first, last, found, edit = await calls(
        deps,
        ("read_file", {"path": "big.txt"}),
        ("read_file", {"path": "big.txt", "offset": 10_001}),
        ("grep", {"pattern": "the end", "path": "big.txt"}),
        ("edit_file", {"path": "big.txt", "old_text": "the end", "new_text": "x"}),
    )
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 60_000_000
    assert first.endswith("offset=2001]") and last.endswith("[line cut at 2000 characters]\n10002\tthe end")
    assert found == "big.txt:10002:the end" and "too large" in edit


async def test_what_is_no_text_is_refused_at_once(project, deps):
    os.mkfifo(project.root / "pipe")
    project.write("data.bin", b"\x7fELF\0\0\1")
    project.write("folder/config.py", "")
    (project.root / "loop").symlink_to("loop")
    reasons = {
        "pipe": "Not a regular file",
        "/dev/zero": "Not a regular file",
        "data.bin": "binary",
        "folder": "is a folder",
        "loop": "symbolic links",
        "folder/confg.py": "Did you mean config.py",
        "a\0b": "NUL",
    }
    for path, reason in reasons.items():
        read, edit = await calls(
            deps, ("read_file", {"path": path}), ("edit_file", {"path": path, "old_text": "a", "new_text": "b"})
        )
        assert reason in read and reason in edit and read.startswith("FAILED")
    assert "Not a regular file" in await call(deps, "write_file", path="pipe", content="x")
    assert await call(deps, "grep", pattern="ELF") == "No matches"
    assert await call(deps, "read_file", path="folder/config.py") == "[The file is empty]"


@pytest.mark.parametrize(
    ("name", "mode", "size", "shown"),
    [
        ("a.png", "RGBA", (30, 20), (30, 20)),
        ("a.png", "P", (9000, 90), (1568, 16)),
        ("a.png", "I;16", (3136, 10), (1568, 5)),
        ("a.jpg", "CMYK", (100, 3136), (50, 1568)),
        ("a.bmp", "RGB", (5, 5), (5, 5)),
        ("a.gif", "P", (5, 5), (5, 5)),
    ],
)
async def test_images_are_scaled_to_fit(project, deps, name, mode, size, shown):
    Image.new(mode, size).save(project.root / name)
    _, content = await call(deps, "read_file", path=name)
    image = Image.open(io.BytesIO(content.data))
    assert image.size == shown and content.media_type == Image.MIME[image.format] in ("image/png", "image/jpeg")


async def test_a_damaged_or_unwanted_image_is_not_sent(project, deps):
    Image.effect_noise((99, 99), 50).save(project.root / "a.png")
    project.write("cut.png", project.read("a.png")[:999])
    assert "cannot be shown" in await call(deps, "read_file", path="cut.png")
    for options in {"capabilities": [Files()]}, {"toolsets": [create_console_toolset()]}:
        agent = Agent(deps_type=DeepAgentDeps, **options)
        assert "binary" in (await calls(deps, ("read_file", {"path": "a.png"}), agent=agent))[0]


@pytest.mark.parametrize("model", PROTOCOLS)
async def test_an_image_reaches_each_provider(project, model):
    Image.new("RGB", (2000, 10)).save(project.root / "a.png")
    ran = await project.turn([Reply(calls=[("read_file", {"path": "a.png"})])], model=model)
    assert ran.code == 0 and "iVBORw0KGgo" in ran.requests[1].prompt


async def test_null_means_the_default(project, deps):
    project.write("a.txt", "one")
    assert await call(deps, "read_file", path="a.txt", offset=None, limit=None) == "1\tone"
    assert await call(deps, "grep", pattern="one", path=None, glob=None) == "a.txt:1:one"
