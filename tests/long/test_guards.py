from itertools import count, cycle

import pytest

from deepcli.backends import StateBackend
from deepcli.events import Checked, Result
from deepcli.features.guards.checks import detect_check, find_check
from deepcli.testing import Reply, call

MISS = call("read_file", path="missing.txt")
WRITE = call("write_file", path="a.py", content="x = 1\n")
CHECK = call("execute", command="sh check.sh")


@pytest.mark.parametrize(
    "steps",
    [[MISS], [call("ls"), call("glob", pattern="*")], [call("no_such_tool")], [Reply(calls=[("read_file", "{cut")])]],
    ids=["failing", "alternating", "unknown", "malformed"],
)
async def test_a_loop_is_nudged_and_then_stopped(project, steps):
    replies = cycle(steps)
    ran = await project.turn(lambda _: next(replies))
    assert ran.code == 3 and len(ran.requests) <= 10 and "loop" in ran.out
    assert ran.requests[-1].prompt.count("You are repeating") == 1


async def test_a_second_look_at_many_files_is_no_loop_but_going_round_them_is(project):
    looks = [call("glob", pattern=f"{n}*") for n in range(6)]
    assert "You are repeating" not in (await project.turn(looks * 2)).sent
    replies = cycle(looks)
    ran = await project.turn(lambda _: next(replies))
    assert ran.code == 3 and len(ran.requests) <= 20


async def test_the_same_call_with_changing_results_is_stopped_later(project):
    numbers = count()

    def model(_):
        project.write("clock.txt", str(next(numbers)))
        return call("grep", pattern=".")

    ran = await project.turn(model)
    assert (ran.code, len(ran.requests)) == (3, 15)


async def test_a_failing_call_is_stopped_among_new_ones(project):
    numbers = count()
    ran = await project.turn(lambda _: MISS if (n := next(numbers)) % 2 else call("glob", pattern=f"{n}*"))
    assert ran.code == 3 and len(ran.requests) <= 20


async def test_a_check_that_fails_between_edits_is_no_loop(project):
    rounds = [(call("write_file", path=f"{n}.md", content="x"), call("execute", command="ls absent")) for n in range(9)]
    ran = await project.turn([step for steps in rounds for step in steps])
    assert ran.code == 0 and "You are repeating" not in ran.sent


async def checked_turn(project, script, **options):
    project.write("check.sh", "touch built.bin; exit 3")
    return await project.turn(script, **{"verify": "sh check.sh", "allow": ["execute(sh check.sh)"], **options})


async def test_an_unchecked_edit_is_sent_back_and_the_result_has_the_real_outcome(project):
    ran = await checked_turn(project, [WRITE, Reply("All pass."), CHECK, Reply("All pass, really.")])
    assert (ran.out, len(ran.requests)) == ("All pass, really.", 4) and "sh check.sh" in ran.requests[2].prompt
    assert ran.of(Result)[0].last_check == Checked("sh check.sh", 3)


async def test_it_is_sent_back_only_once_and_a_check_before_the_edit_does_not_count(project):
    ran = await checked_turn(project, [CHECK, WRITE, Reply("Done."), Reply("No need.")])
    assert (ran.code, ran.out, len(ran.requests)) == (0, "No need.", 4)


@pytest.mark.parametrize(
    ("script", "options"),
    [
        ([WRITE, CHECK], {}),
        ([call("write_file", path="a.md", content="x")], {}),
        ([WRITE], {"allow": []}),
        ([WRITE], {"verify": None}),
    ],
    ids=["checked", "prose", "may not run", "no check"],
)
async def test_otherwise_it_may_finish(project, script, options):
    ran = await checked_turn(project, script, **options)
    assert (ran.code, len(ran.requests)) == (0, len(script) + 1)


@pytest.mark.parametrize(
    ("command", "decides"),
    [
        ("cd api && CI=1 uv run pytest -q 2>&1", True),
        (".venv/bin/python -m pytest tests/test_a.py && echo ok", True),
        ("./ci lint && ./ci test", True),
        ("npm test | tail -5", False),
        ("pytest || true", False),
        ("cargo test\necho done", False),
        ("echo pytest", None),
        ("grep -r 'x; pytest' .", None),
        ("pytest --version", None),
        ("./ci lint", None),
    ],
)
def test_what_counts_as_a_check(command, decides):
    run = find_check(command, "./ci lint && ./ci test")
    assert (run and run.decides_exit_code) == decides


@pytest.mark.parametrize(
    ("name", "text", "check"),
    [
        ("pyproject.toml", "[tool.pytest.ini_options]", "pytest -q"),
        ("tests/test_sum.py", "", "pytest -q"),
        ("pyproject.toml", "[project]", None),
        ("package.json", '{"scripts": {"test": "vitest"}}', "npm test"),
        ("package.json", '{"scripts": {"test": "echo \\"Error: no test specified\\" && exit 1"}}', None),
        ("Makefile", "all:\r\ntest: all\r\n", "make test"),
    ],
)
def test_a_plain_check_is_detected(name, text, check):
    (backend := StateBackend()).write(name, text)
    assert detect_check(backend) == check


@pytest.mark.parametrize(("script", "exit_code"), [("true", 0), ("sleep 60", None)])
async def test_a_check_that_times_out_did_not_pass(project, script, exit_code):
    project.write("ci.sh", script)
    check = call("execute", command="sh ci.sh", timeout=0.2 if exit_code is None else 60)
    ran = await project.turn([check], verify="sh ci.sh", allow=["execute(sh ci.sh)"])
    assert ran.of(Checked) == [Checked("sh ci.sh", exit_code)]
