import random
import shutil

import pytest
from tool_calls import call

from deepcli.backends import LocalBackend
from deepcli.features.files import grep
from deepcli.features.files.search import Search
from deepcli.testing import Reply


@pytest.fixture
def search(project):
    return Search(LocalBackend(project.root, confined=False), lambda path: True)


def test_ignore_files_mean_what_they_do_to_git(project, search):
    rng = random.Random(0)
    folders = ["", "a/", "a/b/", "a/b/c/", "b/", "b/a/", "c d/"]
    for folder in folders:
        for name in "x.log", "y.txt", "ab", "#z", "!q", "[k]", "e f ", "7":
            project.write(folder + name, "")
    project.git("init", "-q")
    pieces = [
        "a",
        "b",
        "c",
        "*",
        "**",
        "*.log",
        "?b",
        "[a-b]",
        "[!a]*",
        "*.*t",
        r"\#z",
        r"\!q",
        r"\[k]",
        r"e f\ ",
        "#z",
    ]
    pieces += ["[[:digit:]]", "c d", "y.txt  ", "[z-a]"]

    def rule():
        path = "/".join(rng.choices(pieces, k=rng.choice([1, 1, 2, 3])))
        return rng.choice(["", "", "!"]) + rng.choice(["", "", "/"]) + path + rng.choice(["", "", "/"])

    for _ in range(120):
        for name in ".gitignore", "a/.gitignore", "a/b/.gitignore", ".git/info/exclude":
            project.write(name, rng.choice(["\n", "\r\n"]).join(rule() for _ in range(rng.randint(0, 5))) + "\n")
        theirs = project.git("ls-files", "-z", "--others", "--exclude-standard").split("\0")[:-1]
        ours = [path for path in search.glob(".", "**").split("\n") if project.has(path) and not path.endswith("/")]
        assert sorted(ours) == sorted(theirs)


async def test_ignore_files_hold_from_above_but_not_in_another_repository(project, deps):
    project.write(".gitignore", "\ufeff*.log\nbuild/\n")
    project.write(".ignore", "*.tmp\n")
    for name in "src/a.log", "src/a.tmp", "src/.a", "build/a", "inner/a.log", "inner/.git/a":
        project.write(name, "mark")
    assert await call(deps, "grep", pattern="mark") == "inner/a.log:1:mark\nsrc/.a:1:mark"
    assert await call(deps, "ls", path="src") == ".a\n[and 2 ignored]"
    assert await call(deps, "grep", pattern="mark", path="build") == "build/a:1:mark"
    project.git("init", "-q")
    deps.backend = LocalBackend(project.root / "src", confined=False)
    assert await call(deps, "glob", pattern="*") == ".a"


async def test_glob(project, deps):
    for name in "a.py", "src/b.py", "src/c.ts", "src/deep/d.py", "app/[id]/page.ts":
        project.write(name, "")
    (project.root / "src/round").symlink_to("..")
    expected = {
        "*.py": "a.py",
        "**/*.py": "a.py src/b.py src/deep/d.py",
        "./src/*.{py,ts}": "src/b.py src/c.ts",
        "{src/deep,app/*}/*": "app/[id]/page.ts src/deep/d.py",
        "*/": "app/ src/",
        "src/**.py": "src/b.py src/deep/d.py",
        "app/[id]/*.ts": "app/[id]/page.ts",
        f"{project.root}/src/**/d.py": "src/deep/d.py",
    }
    for pattern, paths in expected.items():
        assert (await call(deps, "glob", pattern=pattern)).split() == paths.split()
    assert "use **/" in await call(deps, "glob", pattern="*.ts")
    project.write("a" * 200, "")
    assert "No paths" in await call(deps, "glob", pattern="*a" * 30 + "*b")


@pytest.mark.skipif(not shutil.which("rg"), reason="needs ripgrep")
def test_grep_answers_the_same_without_ripgrep(project, search, monkeypatch):
    text = "Café = 1\n  foo(bar) # é\n\n-x é\nlast foo"
    for codec in "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252":
        for name, end in {"lf": "\n", "crlf": "\r\n", "cr": "\r"}.items():
            project.write(f"{codec}/{name} -.txt", text.replace("\n", end).encode(codec))
    project.write("binary", b"foo\0\1\2")
    project.write("other", "nothing")
    lines_matched = {
        "foo": 2, "Café": 1, "(?i)CAFÉ": 1, "Caf. =": 1, r"^\w+ = 1$": 1, "é$": 2, "^$": 1, "-x": 1, r"\bbar\b": 1,
        r"foo(?=\()": 1, r"1(?!\s)": 1, r"(o)\1": 2, "[[:digit:]]": 1, r"\p{Lu}": 1, r"1\s+foo": 0, r"\Alast": 1,
        "foo$": 1, "^Caf": 1, "bar|last": 2, "o{,2}t foo": 1, "(?x) last # comment": 1, r"1\n": 0,
    }  # fmt: skip
    with_it = {pattern: search.grep(pattern, ".", "") for pattern in lines_matched}
    assert list(grep.worth_reading(search.backend, "foo", [str(project.root / "other")])) == []
    monkeypatch.setenv("PATH", "")
    assert with_it == {pattern: search.grep(pattern, ".", "") for pattern in lines_matched}
    assert {pattern: found.count(".txt:") / 18 for pattern, found in with_it.items()} == lines_matched


def test_a_ripgrep_in_the_project_is_not_run(project, search, monkeypatch):
    project.write("bin/rg", "#!/bin/sh\n: > ran # mark\n").chmod(0o755)
    monkeypatch.setenv("PATH", "bin")
    assert search.grep("mark", ".", "").startswith("bin/rg:2") and not project.has("ran")


async def test_output_is_bounded(project, deps):
    for n in range(600):
        project.write(f"many/{n}.txt", "hit\n")
    project.write("wide.js", "x" * 100_000 + "needle" + "y" * 100_000)
    assert "Cut off after 200" in await call(deps, "grep", pattern="hit")
    assert "Cut off after 500" in await call(deps, "glob", pattern="**/*.txt")
    assert "Cut off after 500 of 600" in await call(deps, "ls", path="many")
    found = await call(deps, "grep", pattern="needle|hit", glob="*.{js,ts}")
    assert "xneedley" in found and len(found) < 400


async def test_a_bad_pattern_is_a_failure_and_no_hang(project, deps, monkeypatch):
    monkeypatch.setattr(grep, "_SECONDS_PER_BLOCK", 0.05)
    project.write("a.txt", "a" * 100 + "!")
    assert "Not a valid regular expression" in await call(deps, "grep", pattern="foo(")
    assert "backtracks" in await call(deps, "grep", pattern="(?=a)(a|aa)+$")


async def test_a_search_shows_no_secret(project):
    for name in ".env", "secrets/a.txt", "open.txt", "../outside.txt":
        project.write(name, f"TOKEN in {name}")
    (project.root / "link.txt").symlink_to("../outside.txt")
    searches = [("grep", {"pattern": "TOKEN"}), ("glob", {"pattern": "**/*.txt"})]
    ran = await project.turn([Reply(calls=searches)], deny=["read_file(secrets/**)"])
    assert ran.results == ["open.txt:1:TOKEN in open.txt", "open.txt"]


@pytest.mark.parametrize("configured", [False, True])
async def test_gits_global_excludes_hold_in_a_worktree_too(project, deps, home, configured):
    project.write("../my ignores" if configured else "../.config/git/ignore", "*.swp\n*.bak\n")
    project.write("../.gitconfig", '[core]\nexcludesFile = "~/my ignores"\n' * configured)
    project.write(".gitignore", "!kept.bak\n")
    project.commit()
    project.write(".git/info/exclude", "*.tmp\n")
    project.git("worktree", "add", "-q", "../other")
    for folder in project.root, home / "other":
        for name in "a.swp", "a.tmp", "a.txt", "kept.bak":
            project.write(folder / "src" / name, "mark")
        deps.backend = LocalBackend(folder / "src", confined=False)
        assert await call(deps, "grep", pattern="mark") == "a.txt:1:mark\nkept.bak:1:mark"


async def test_grep_takes_paths_and_globs_as_models_write_them(project, deps):
    for name in "a.py", "src/b.py", "src/c.ts", "src/deep/d.py":
        project.write(name, "mark")
    project.write("a.bin", b"\0\1mark")
    cases = [
        ({"glob": "!*.py"}, "src/c.ts"),
        ({"glob": "!src/"}, "a.py"),
        ({"glob": "deep"}, "src/deep/d.py"),
        ({"glob": "!project"}, "a.py src/b.py src/c.ts src/deep/d.py"),
        ({"glob": "src/*.ts", "path": "src"}, "src/c.ts"),
        ({"path": "src/**/*.py"}, "src/b.py src/deep/d.py"),
    ]
    for args, paths in cases:
        assert (await call(deps, "grep", pattern="mark", **args)).replace(":1:mark", "").split() == paths.split()
    assert "binary file" in await call(deps, "grep", pattern="mark", path="a.bin")
    assert "cannot span lines" in await call(deps, "grep", pattern=r"mark\nmore")
