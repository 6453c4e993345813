"""CPU time of the REPL's own work: streaming Markdown of several shapes and sizes, and completing a path.

Usage: python bench/drawing.py
"""

import time

from deepcli.ui.repl.input.fuzzy import FuzzyIndex
from deepcli.ui.repl.markdown import MarkdownStream

SHAPES = {
    "mixed": (
        "",
        "## Step {0}\n\nCall `f{0}` with **care**: [see](a.md).\n\n- one\n- two\n\n```python\nf({0})\n```\n\n",
    ),
    "one paragraph": ("", "Sentence {0} has a **bold** word. "),
    "one paragraph, CJK": ("", "这是第{0}句话没有空格"),
    "one code block": ("```python\n", "value_{0} = compute({0}, 'text')  # note\n"),
    "one docstring": ('```python\n"""\n', "line {0} of a string that never ends\n"),
    "one table": ("| a | b |\n|---|---|\n", "| `row {0}` | some words |\n"),
}
CHARACTERS_A_FRAME = 2_000


def seconds(work, *args):
    start = time.process_time()
    work(*args)
    return time.process_time() - start


def stream(text):
    markdown = MarkdownStream()
    for start in range(0, len(text), CHARACTERS_A_FRAME):
        markdown.feed(text[start : start + CHARACTERS_A_FRAME], 120)
        markdown.unfinished(120)
    markdown.close(120)


def main():
    for name, (head, piece) in SHAPES.items():
        text = head + "".join(map(piece.format, range(100_000)))
        stream(text[:1_000])
        small, large = seconds(stream, text[:100_000]), seconds(stream, text[:1_000_000])
        print(f"{name:20} 100 KB {small:.2f} s   1 MB {large:.2f} s")
    index = FuzzyIndex(f"packages/service{n // 500}/src/area{n // 20}/component_{n}.tsx" for n in range(100_000))
    for query in ["c", "component_9", "ser199cmp", "nothing like it"]:
        print(f"@{query:19} in 100,000 paths {seconds(index.search, query, 50) * 1000:.0f} ms")


if __name__ == "__main__":
    main()
