"""Seeded random work, and the trees that rewinds and redos must give back."""

import os
import random
import shlex
import shutil
import subprocess
from contextlib import suppress

import pytest

from deepcli.errors import DeepError
from deepcli.undo import restoring
from deepcli.undo.diffs import edits, merge

NAMES = ["a", "b", "c", "d e", "é", "-n", "new\nline", os.fsdecode(b"\xff")]


def random_path(rng):
    return "/".join(rng.choice(NAMES[: rng.choice([3, 3, 8])]) for _ in range(rng.choice([1, 1, 2, 2, 3])))


def random_command(rng):
    one, other = (shlex.quote(f"./{random_path(rng)}") for _ in range(2))
    return rng.choice(
        [
            f"echo {rng.randrange(10)} > {one}",
            f"mkdir -p {one} && printf '\\0\\377{rng.randrange(10)}' > {one}/{other}",
            f"mkdir -p {one}/a/b && echo deep > {one}/a/b/c",
            f"echo more >> {one}",
            f"true > {one}",
            f"rm -rf {one}",
            f"mv {one} {other}",
            f"cp -PR {one} {other}",
            f"rm -rf {one}; ln -s {rng.choice(NAMES[:3])} {one}",
            f"ln -f {one} {other}",
            f"chmod {rng.choice(['700', '755', '750', '2775'])} {one}",
            f"rm -rf {one}; mkdir {one}",
            f"rm -rf {one}; echo file > {one}",
            f"mv {one} ./swap && mv {other} {one}; mv ./swap {other}",
        ]
    )


def work(agent, rng, calls):
    for _ in range(calls):
        if rng.random() < 0.7:
            agent.sh(f"exec 2>/dev/null; set +e; {'; '.join(random_command(rng) for _ in range(4))}; true")
            continue
        target = os.path.relpath(os.path.realpath(agent.root / random_path(rng)), agent.root)
        with agent.calling("write", target), suppress(OSError):
            (agent.root / target).parent.mkdir(parents=True, exist_ok=True)
            (agent.root / target).write_bytes(rng.randbytes(rng.randrange(40)))


@pytest.mark.parametrize("seed", range(int(os.environ.get("UNDO_SEEDS", "12"))))
def test_a_rewind_gives_back_the_tree_and_a_redo_the_other(agent, tree, seed):
    rng = random.Random(seed)
    subprocess.run("; ".join(random_command(rng) for _ in range(30)), shell=True, cwd=agent.root, capture_output=True)
    before = {}
    for turn in range(1, 4):
        before[str(turn)] = tree()
        agent.turn()
        for call in range(1, 4):
            before[f"{turn}.{call}"] = tree()
            work(agent, rng, 1)
    end = tree()
    for name in rng.sample(sorted(before), 3):
        agent.timeline.rewind(name)
        assert tree() == before[name]
        agent.timeline.redo()
        assert tree() == end
    for name in "321":
        agent.timeline.rewind()
        assert tree() == before[name]
    for expected in (before["2"], before["3"], end):
        agent.timeline.redo()
        assert tree() == expected


@pytest.mark.parametrize("seed", range(int(os.environ.get("UNDO_SEEDS", "12"))))
def test_whatever_the_user_did_since_a_redo_brings_it_back(agent, tree, seed):
    rng = random.Random(seed)
    subprocess.run("; ".join(random_command(rng) for _ in range(30)), shell=True, cwd=agent.root, capture_output=True)
    work(agent.turn(), rng, 4)
    subprocess.run("; ".join(random_command(rng) for _ in range(12)), shell=True, cwd=agent.root, capture_output=True)
    theirs = tree()
    try:
        agent.timeline.rewind()
    except DeepError:
        assert tree() == theirs
        agent.timeline.rewind(force=True)
    agent.timeline.redo()
    assert tree() == theirs


@pytest.mark.parametrize("seed", range(int(os.environ.get("UNDO_SEEDS", "12"))))
def test_a_rewind_that_stops_at_any_step_can_be_finished_or_taken_back(workers, tree, seed, monkeypatch):
    rng, agent = random.Random(seed), workers()
    subprocess.run("; ".join(random_command(rng) for _ in range(30)), shell=True, cwd=agent.root, capture_output=True)
    before = tree()
    work(agent.turn(), rng, 6)
    after, take = tree(), restoring._take
    steps = len(agent.timeline.plan_rewind().plan.steps())
    for go_on, expected in ((agent.timeline.redo, after), (agent.timeline.rewind, before)):
        allowed = iter(range(rng.randrange(steps)))
        with monkeypatch.context() as patch, pytest.raises(StopIteration):
            patch.setattr(restoring, "_take", lambda *args, allowed=allowed: (next(allowed), take(*args)))
            agent.timeline.rewind()
        go_on()
        assert tree() == expected
    assert agent.timeline.points() == []


def random_lines(rng, lines, tag):
    lines = list(lines)
    for n in range(rng.randrange(1, 4)):
        at = rng.randrange(len(lines) + 1)
        lines[at : at + rng.randrange(3)] = [f"{tag}{n}.{k}\n".encode() for k in range(rng.randrange(3))]
    return lines


@pytest.mark.skipif(not shutil.which("git"), reason="it compares with git")
def test_merges_agree_with_git(tmp_path):
    rng, clean = random.Random(1), 0
    for _ in range(150):
        base = [f"line {n}\n".encode() for n in range(30)]
        versions = {"ours": random_lines(rng, base, "o"), "base": base, "theirs": random_lines(rng, base, "t")}
        for name, lines in versions.items():
            (tmp_path / name).write_bytes(b"".join(lines))
        git = subprocess.run(["git", "merge-file", "-p", *versions], cwd=tmp_path, capture_output=True)
        merged = merge(*(b"".join(versions[name]) for name in ("base", "ours", "theirs")))
        assert merged == (None if git.returncode else git.stdout)
        clean += merged is not None
    assert 30 < clean < 140


def test_scattered_edits_of_a_long_file_merge():
    def version(step=None):
        return b"".join(b"%d%s\n}\n" % (n, b"!" * (step is not None and n % 4 in step)) for n in range(30_000))

    assert merge(version(), version([0]), version([2])) == version([0, 2])


def test_edits_turn_the_old_lines_into_the_new():
    rng = random.Random(2)
    for _ in range(500):
        old, new = ([rng.choice("aaabbcdefgh") for _ in range(rng.randrange(14))] for _ in range(2))
        patched = list(old)
        for edit in reversed(edits(old, new)):
            patched[edit.start : edit.end] = new[edit.new_start : edit.new_end]
        assert patched == new
