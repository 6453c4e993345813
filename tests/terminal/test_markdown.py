import random

import pytest

from deepcli.ui.repl.lines import ACCENT, BOLD, GOOD, SPECIAL, clip, text_of, width_of, wrap
from deepcli.ui.repl.markdown import MarkdownStream, render_markdown

DOCUMENT = '''# Title

Some **bold**, *slanted* and `coded` words, a [link](https://example.com/a) and 漢字 with 🙂 in a long sentence.

1. First
   - nested, and long enough that a narrow terminal has to wrap it under its own bullet

   ```python
   def f():
       """One

       def is no keyword here.
       """
       return 1
   ```
2. Second

> Quoted
> twice

| Name | Count |
| --- | --: |
| `a` | 1 |
| b \\| c | 200 |

---
a | b is no table
The end'''


def drawn(markdown, width=80):
    return [text_of(line) for line in render_markdown(markdown, width)]


def styled(lines):
    return [[(style, char) for style, text in line for char in text if char != " "] for line in lines]


def test_a_document():
    assert drawn(DOCUMENT, 60) == [
        "Title",
        "",
        "Some bold, slanted and coded words, a link",
        "(https://example.com/a) and 漢字 with 🙂 in a long sentence.",
        "",
        "1. First",
        "   • nested, and long enough that a narrow terminal has to",
        "     wrap it under its own bullet",
        "",
        "def f():",
        '    """One',
        "",
        "    def is no keyword here.",
        '    """',
        "    return 1",
        "",
        "2. Second",
        "",
        "│ Quoted",
        "│ twice",
        "",
        "Name   Count",
        "─────  ─────",
        "a          1",
        "b | c    200",
        "",
        "─" * 40,
        "a | b is no table",
        "The end",
    ]


@pytest.mark.parametrize("seed", range(20))
def test_the_result_does_not_depend_on_how_the_text_arrives(seed):
    rng, stream, lines, rest = random.Random(seed), MarkdownStream(), [], DOCUMENT
    width = rng.randint(40, 250)
    while rest:
        size = rng.randint(1, 30)
        lines += stream.feed(rest[:size], width)
        assert all(width_of(line) <= width for line in stream.unfinished(width))
        rest = rest[size:]
    assert styled(lines + stream.close(width)) == styled(render_markdown(DOCUMENT, width))


@pytest.mark.parametrize("seed", range(20))
def test_a_long_paragraph_goes_to_the_scrollback_row_by_row_and_looks_the_same(seed):
    rng, stream, lines, tallest = random.Random(seed), MarkdownStream(), [], 0
    pieces = ["word", "snake_case", "**two bold**", "*a b*", "`a * b`", "[a link](x)", "~~no more~~", "漢字", "---"]
    text = rng.choice(["", "- ", "> ", "10. "]) + "The " + " ".join(rng.choices(pieces, k=150)) + "\n    - next"
    for start in range(0, len(text), 7):
        lines += stream.feed(text[start : start + 7], 40)
        tallest = max(tallest, len(stream.unfinished(40)))
    assert styled(lines + stream.close(40)) == styled(render_markdown(text, 40))
    assert tallest <= 5


def test_styles():
    spans = [span for line in render_markdown(DOCUMENT, 80) for span in line]
    assert {(f" {BOLD}", "bold"), (f" {ACCENT}", "coded"), (SPECIAL, "return")} <= set(spans)
    assert (GOOD, "    def is no keyword here.") in spans


@pytest.mark.parametrize(
    "text", ["[/bold] and [red]x[/red]", "<div>a</div> List<int>", "__init__.py, snake_case_name", "2 * 3 * 4", "#5"]
)
def test_text_that_only_looks_like_markup_stays(text):
    assert drawn(text) == [text]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("a **b\nc** and *d\ne* f\ng", ["a b c and d e f", "g"]),
        ("- run `make\n  all` now\n- next", ["• run make all now", "• next"]),
        ("> **a\n> b**", ["│ a b"]),
        ("**`a`, b\nc**", ["a, b c"]),
        ("pass *args\nand _this\n\nend", ["pass *args", "and _this", "", "end"]),
        ("- *args\n- b*", ["• *args", "• b*"]),
        ("**a\n```\nb**\n```", ["**a", "", "b**"]),
        ("*a" + "\nb" * 9, ["*a", *"b" * 9]),
    ],
)
def test_emphasis_may_span_the_lines_of_one_paragraph(text, lines):
    assert drawn(text) == lines


def test_code_is_exactly_as_written():
    code = ["all:", "\tcc " + "-Wall " * 40 + "main.c", "", "```", "  # *not* `markdown`"]
    assert drawn("\n".join(["````make", *code, "````"]), 40) == code


def test_an_unclosed_fence_loses_nothing():
    assert drawn("```nosuchlanguage\none\ntwo") == ["one", "two"]


@pytest.mark.parametrize(
    ("head", "piece"),
    [("", "word{} "), ("", "x{}"), ("", "- item{}\n"), ("```python\n'''\n", "s{}\n"), ("|a|\n|-|\n", "|{:04}|\n")],
)
def test_one_giant_block_is_printed_as_it_comes(head, piece):
    stream = MarkdownStream()
    lines = stream.feed(head, 80)
    for n in range(0, 2_000, 20):
        lines += stream.feed("".join(map(piece.format, range(n, n + 20))), 80)
        assert len(stream.unfinished(80)) < 50
    lines += stream.close(80)
    digits = "".join(filter(str.isdigit, "".join(map(piece.format, range(2_000)))))
    assert "".join(filter(str.isdigit, "".join(map(text_of, lines)))) == digits


def test_a_table_too_wide_for_the_terminal_becomes_records():
    names = [f"column{n}" for n in range(6)]
    table = f"{'|'.join(names)}\n{'|'.join('-' * 6)}\n{'|'.join('abcdef')}"
    assert drawn(table, 40)[:2] == ["column0: a", "column1: b"]


@pytest.mark.parametrize("seed", range(30))
def test_wrapping_fits_and_drops_nothing(seed):
    rng = random.Random(seed)
    pieces = ["a", "word", " ", "  ", "漢字", "🙂", "e\u0301", "👩\u200d💻", "x" * 50]
    line = [(rng.choice(["", BOLD]), rng.choice(pieces)) for _ in range(80)]
    width = rng.randint(4, 60)
    rows = wrap(line, width)
    assert all(width_of(row) <= width for row in [*rows, clip(line, width)])
    assert [char for row in styled(rows) for char in row] == styled([line])[0]


@pytest.mark.parametrize("seed", range(30))
def test_any_mixture_of_marks_is_drawn(seed):
    rng, stream = random.Random(seed), MarkdownStream()
    marks = [*"*_`~|>#-[]()\\&<: \t\r\n\n\n", "```", "1. ", "|-|\n", "word", "\u200d", "**", "__", "[a](b)", "\x1b[2J"]
    lines = []
    for _ in range(150):
        lines += stream.feed("".join(rng.choices(marks, k=4)), 40) + stream.unfinished(40)
    assert not any(char in text_of(line) for line in lines + stream.close(40) for char in "\x1b\r\n")
