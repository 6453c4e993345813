import random

import pytest

from deepcli.extension_files.front_matter import MAX_BYTES, BrokenFile, read_document, words_of
from deepcli.extension_files.templates import Template

CLEAN = "---\nname: café\ndescription: Use when: it rains\ntools:\n  - Read\n---\n# Steps\n\nGo.\n"
READ = ({"name": "café", "description": "Use when: it rains", "tools": ["Read"]}, "# Steps\n\nGo.")


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "a.md").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_document(tmp_path / "a.md")

    return read


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        f"\n \n{CLEAN}\n\n",
        f"# A title\n\n{CLEAN}",
        CLEAN.replace("---\n", "--- \n\n"),
        CLEAN.replace("name:", "Name:").replace("description:", "DESCRIPTION:"),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(read, saved):
    assert read(saved) == READ


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("[file] [format]", "[file] [format]"),
        ('"Fast" mode: on', '"Fast" mode: on'),
        ("*.py files", "*.py files"),
        ("`make` it", "`make` it"),
        ("Examples:\n\n<example>one</example>", "Examples: <example>one</example>"),
        (">\n  folded\n  text", "folded text\n"),
        ("2024-13-45", "2024-13-45"),
        ("!!bool maybe", "!!bool maybe"),
    ],
)
def test_a_value_need_not_be_valid_yaml(read, written, value):
    assert read(f"---\ndescription: {written}\nturns: 3\n---\n")[0] == {"description": value, "turns": 3}


@pytest.mark.parametrize("text", ["Just text.", "---\nA rule, then text.\n---", "# Title\n---\nNote: prose\n---"])
def test_a_horizontal_rule_is_not_front_matter(read, text):
    assert read(text) == ({}, text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n---\nname: a\n", "a.md:2: .*no closing"),
        ("---\nname: a\ntools: [Read\n---\n", r"a.md:3: the \[ in `tools`"),
        ('---\nname: a\n\ndescription: "open\n---\n', "a.md:4:"),
        ("---\nname: a\nmetadata:\n  a: 1\n - b\n---\n", "a.md:3:"),
        ("text\0", "not a text file"),
        pytest.param(f"---\nname: {'x' * 20_000}\n---", "longer than", id="long"),
        pytest.param("x" * (MAX_BYTES + 1), "larger than", id="large"),
    ],
)
def test_a_broken_file_is_named_with_its_line(read, text, message):
    with pytest.raises(BrokenFile, match=message):
        read(text)


def test_any_text_is_read_or_refused(read):
    chance = random.Random(1)
    parts = ["---\n", "name", ":", " ", "\n", "[", "]", '"', "- ", "&a", "*a", "!!int", "{", "}", "#", "é", "\t", "? "]
    for _ in range(500):
        try:
            fields, _ = read("---\nname: " + "".join(chance.choices(parts, k=12)) + "\n---\n")
        except BrokenFile as error:
            assert "a.md:" in str(error)
        else:
            assert "name" in fields


def test_a_block_that_is_never_closed_is_no_command(tmp_path):
    assert Template({}, "```!\nls\n" * 100_000 + "```", tmp_path).commands == ["ls"]


def test_rules_split_outside_parentheses():
    assert words_of({"k": "Bash(git add:*), Read Grep"}, "k") == ["Bash(git add:*)", "Read", "Grep"]


@pytest.mark.parametrize(
    ("body", "typed", "filled"),
    [
        ("Fix $ARGUMENTS.", "it's $1", "Fix it's $1."),
        ("$1 to $2, not $3", 'a "b c"', "a to b c, not $3"),
        ("$0 to $1", "a b", "a to b"),
        ("$ARGUMENTS[1] $ARGUMENTS[0]", "a b", "b a"),
        ("$issue on $branch.", "7", "7 on ."),
        (r"\$1 is $1, at $1.50 or $150", "a", "$1 is a, at $1.50 or $150"),
        ("No place.", "a b", "No place.\n\nARGUMENTS: a b"),
        ("${CLAUDE_SKILL_DIR} ${HOME}", "", "/here ${HOME}"),
        ("Say $ARGUMENTS", "!`date`", "Say !`date`"),
    ],
)
def test_arguments(tmp_path, body, typed, filled):
    assert Template({"arguments": "issue branch"}, body, tmp_path).pieces(typed, {"SKILL_DIR": "/here"}) == [filled]
