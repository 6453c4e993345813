import json
import os
import pty
import signal
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest
from fleet_rig import echo, playing, results, running, task_of, write_tasks
from rig import MODEL, eventually

from deepcli.errors import UsageError
from deepcli.fleet.tasks import Task, from_lines, from_template
from deepcli.testing import Reply, call


@pytest.fixture
def repository(project):
    project.write("a.txt", "one\r\ntwo\r\n")
    project.write("gone.txt", "gone\n")
    project.write(".gitignore", "*.local\n")
    project.commit()
    return project


def batch(project, script, *args, **options):
    with project.serving(script) as server:
        ran = project.deep("batch", "--model", MODEL, *args, **options)
    ran.requests = server.requests
    return ran


def write_own_file(request):
    return call("write_file", path=f"{task_of(request)}.txt", content="new\n")


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_each_task_gives_a_patch_and_the_users_repository_is_untouched(repository, home):
    repository.write("a.txt", "mine\n")
    repository.write("draft.txt", "mine\n")
    before = snapshot(repository.root)
    script = playing(
        edit=[call("read_file", path="a.txt"), call("edit_file", path="a.txt", old_text="two", new_text="2"), echo],
        shell=[
            call("execute", command=r"rm gone.txt; printf '\0\1' > b.bin; chmod +x b.bin; cat ready; git status -s"),
            call("execute", command="mkdir -p new/er; git init -q new; git init -q new/er; echo n > new/er/n"),
            call("write_file", path="kept.local", content="kept\n"),
            echo,
        ],
        escape=[call("write_file", path=str(repository.root / "out.txt"), content="x"), echo],
    )
    args = (
        write_tasks(home, "edit", "shell", "../escape"),
        "--permission-mode",
        "auto",
        "--setup",
        "echo set up > ready",
    )
    ran = batch(repository, script, *args, code=4)

    assert snapshot(repository.root) == before
    assert "uncommitted changes to: a.txt, draft.txt" in ran.err
    edit, shell, escape = (results(ran.out)[id] for id in ("edit", "shell", "../escape"))
    assert (edit["files_changed"], edit["lines_added"], edit["num_turns"]) == (["a.txt"], 1, 3) and edit[
        "cost_microcents"
    ]
    assert shell["files_changed"] == ["b.bin", "gone.txt", "kept.local", "new/er/n"]
    assert "set up" in shell["result"] and " D gone.txt" in shell["result"]
    assert escape["patch"] is None and escape["exit_code"] == 4 and escape["permission_denials"]
    assert results((Path(edit["patch"]).parents[1] / "results.jsonl").read_text()) == results(ran.out)
    assert not list(home.glob(".cache/deep/worktrees/*/*"))

    repository.git("checkout", "-q", "a.txt")
    repository.git("apply", edit["patch"], shell["patch"])
    assert repository.read("a.txt") == b"one\r\n2\r\n" and repository.read("b.bin") == b"\0\1"
    assert (
        os.access(repository.root / "b.bin", os.X_OK) and not repository.has("gone.txt") and not repository.has("ready")
    )

    redone = batch(repository, script, *args, "--redo-refused", "--deny", "write_file")
    assert set(map(task_of, redone.requests)) == {"../escape"} and results(redone.out)["edit"] == edit
    assert "TASK" in repository.deep("sessions", "show", edit["session_id"]).out


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_batch_goes_on_with_the_files_as_they_were(repository, home, how):
    gate, reached = home / "gate", home / "reached"
    repository.write("hang.sh", f"echo second >> log; touch {reached}; until [ -e {gate} ]; do sleep 0.05; done")
    repository.commit()
    script = playing(
        quick=[write_own_file, echo],
        slow=[
            call("execute", command="echo first >> log"),
            call("execute", command="sh hang.sh"),
            echo,
        ],
    )
    args = (
        "batch",
        "-m",
        MODEL,
        write_tasks(home, "quick", "slow"),
        "-j",
        "1",
        "--permission-mode",
        "auto",
        "--no-sandbox",
    )
    with repository.serving(script) as server:
        with running(*args) as first:
            eventually(lambda: reached.exists() or first.poll() is not None)
            assert first.poll() is None, first.communicate()
            assert "running already" in repository.deep(*args, code=1).err
            first.send_signal(how)
            assert first.wait(60) == (130 if how == signal.SIGINT else -how)
        gate.touch()
        slow = results(repository.deep(*args).out)["slow"]
    assert Counter(map(task_of, server.requests)) == {"quick": 2, "slow": 3} and slow["num_turns"] == 3
    repository.git("apply", slow["patch"])
    assert repository.read("log") == b"first\nsecond\n"


def test_one_budget_covers_all_tasks_and_all_runs(repository, home):
    def script(request):
        reply = echo(request) if request.tool_results else write_own_file(request)
        reply.usage = (1_000, 0, 12_250)  # 10 cents
        return reply

    args = write_tasks(home, *"abcdef"), "--jobs", "1", "--max-budget-usd"
    first = batch(repository, script, *args, "0.35", code=3)
    assert len(first.requests) == 3 and [line["exit_code"] for line in results(first.out).values()] == [
        0,
        3,
        3,
        3,
        3,
        3,
    ]
    second = batch(repository, script, *args, "2")
    assert len(second.requests) == 9
    assert sum(line["cost_microcents"] for line in results(second.out).values()) == 1_200_000
    third = batch(repository, script, write_tasks(home, *"abcdefg"), "--max-budget-usd", "1.2", code=3)
    assert not third.requests and "budget" in results(third.out)["g"]["result"]


def test_a_rate_limit_holds_back_the_other_tasks(repository, home):
    both_here, limited = threading.Barrier(2, timeout=60), []

    def script(request):
        if task_of(request) == "a" and not limited:
            both_here.wait()
            limited.append(request)
            return Reply(status=429, headers={"retry-after": "1"})
        if task_of(request) == "b" and not request.tool_results:
            both_here.wait()
            eventually(lambda: list(home.rglob("pause")))
            return call("ls")
        return Reply("done")

    ran = batch(repository, script, write_tasks(home, "a", "b"))
    assert len(ran.requests) == 4 and all(each.arrived - limited[0].arrived >= 1 for each in ran.requests[2:])


def test_a_template_runs_over_a_glob_from_a_subfolder_with_a_schema_and_a_bar(repository, home):
    for name in ("packages/x/m.py", "packages/y z/m.py"):
        repository.write(name, "")
    repository.commit()
    repository.write("packages/untracked/m.py", "")
    (home / "schema.json").write_text('{"type": "object", "properties": {"ok": {"type": "boolean"}}}')
    (home / "guide.md").write_text("Follow the guide.")
    script = playing(
        TASK=[
            lambda request: call("write_file", path=f"{task_of(request)}/n", content="n"),
            call("final_result", ok=True),
        ]
    )
    args = (
        "--glob",
        "*",
        "--prompt",
        "TASK <{path}> {braces}",
        "--json-schema",
        home / "schema.json",
        "--file",
        home / "guide.md",
    )
    screen, terminal = pty.openpty()
    with (
        repository.serving(script) as server,
        running(
            "batch", "-m", MODEL, "-C", "packages", *args, stderr=terminal, env=os.environ | {"TERM": "xterm"}
        ) as process,
    ):
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while more := os.read(screen, 4096):
                shown += more
        lines = results(process.stdout.read())
    os.close(screen)
    assert b"2/2" in shown and b"2 done" in shown
    assert {id: line["files_changed"] for id, line in lines.items()} == {
        id: [f"packages/{id}/n"] for id in ("x", "y z")
    }
    assert lines["x"]["structured_output"] == {"ok": True} and "Follow the guide." in server.requests[0].prompt


def test_a_failed_task_spares_the_others_and_only_it_and_changed_ones_run_again(repository, home):
    tasks = write_tasks(home, "good", "bad", "changed")
    first = batch(
        repository, lambda request: Reply(status=400) if task_of(request) == "bad" else Reply("ok"), tasks, code=1
    )
    assert {id for id, line in results(first.out).items() if line["is_error"]} == {"bad"}
    Path(tasks).write_text(Path(tasks).read_text().replace("<changed>", "<changed> anew"))
    assert sorted(map(task_of, batch(repository, (), tasks).requests)) == ["bad", "changed"]
    afresh = batch(
        repository, (), tasks, "--fresh", "--setup", "echo no tool; exit 7", "--output-format", "text", code=1
    )
    assert afresh.out.count("failed, $0.00: --setup failed with exit code 7: no tool") == 3 and not afresh.requests


def test_what_is_wrong_is_said_before_anything_starts(project, home):
    tasks = write_tasks(home, "a")
    assert "git commit" in project.deep("batch", tasks, code=2).err
    project.commit()
    assert "--store" in project.deep("batch", tasks, "--engine", "temporal", code=2).err
    Path(tasks).write_text(
        '{"id": "a", "prompt": "x"}\n\n{"id": "b"\n[]\n{"id": "A", "prompt": "x"}\n{"prompt": "x"}\n{"id": 1}'
    )
    ran = batch(project, (), tasks, code=2)
    assert [f"line {number}:" in ran.err for number in range(1, 8)] == [False, False, True, True, True, True, True]
    assert not ran.requests and not ran.out


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_file_of_tasks_reads_however_it_was_saved(tmp_path, encoding, end):
    lines = ["# The migration", "", json.dumps({"id": 7, "prompt": "é\u2028", "owner": "x"}, ensure_ascii=False), " "]
    (tmp_path / "tasks").write_bytes(end.join(lines).encode(encoding))
    assert from_lines(tmp_path / "tasks") == [Task("7", "é\u2028")]


def test_ids_give_safe_and_distinct_names():
    names = [Task(id, "").name for id in ("a/b", "a-b", "a b", "..", "../x", "é", "è", "x" * 300, "x" * 301, "-rf")]
    assert len(set(names)) == len(names)
    assert all(name[0].isalnum() and "/" not in name and len(name) < 100 for name in names)


def test_a_template_needs_its_placeholder_and_a_match(tmp_path):
    with pytest.raises(UsageError, match="would be the same"):
        from_template("Fix it", "*", tmp_path, [])
    with pytest.raises(UsageError, match="matches nothing"):
        from_template("Fix {path}", "*.py", tmp_path, ["a.py"])
