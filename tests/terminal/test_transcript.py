from dataclasses import replace

import pytest

from deepcli import events
from deepcli.events import Todo
from deepcli.testing import Reply
from deepcli.ui.repl.draw.diffs import draw_diff
from deepcli.ui.repl.draw.status import Status
from deepcli.ui.repl.lines import BOLD, GOOD, text_of, width_of
from deepcli.ui.repl.replay import replay
from deepcli.ui.repl.transcript import Transcript


class Seen:
    def __init__(self, *happened, width=60):
        self.transcript = Transcript(Status("model"), lambda: width)
        self.transcript.status.begin()
        self.after(events.TurnStarted("Go."), *happened)

    def after(self, *happened):
        for event in happened:
            self.transcript.handle(event)
        self.lines = self.transcript.take_finished(), self.transcript.moving()
        self.printed, self.moving = ([text_of(line) for line in lines if line] for lines in self.lines)
        return self


def started(tool, subject, **more):
    return events.ToolStarted("1", tool, subject, {}, **more)


def test_a_command_shows_its_last_lines_and_grows_into_its_result():
    output = "".join(f"line {n}\n" for n in range(20))
    seen = Seen(started("execute", "make"), events.ToolOutput("1", output + "10%\r90%"))
    assert not seen.printed
    assert seen.moving[:6] == ["○ Run make", *(f"  │ line {n}" for n in range(16, 20)), "  │ 90%"]
    seen.after(events.ToolEnded("1", "execute", output + "[exit code 2]", True))
    assert seen.printed[:2] == ["✗ Run make  exit code 2", "  … 15 more lines (ctrl+o)"]
    assert seen.transcript.unfold()
    assert seen.after().printed[1:21] == output.splitlines()
    assert not seen.transcript.unfold()


def test_a_diff_has_line_numbers_and_stresses_what_changed():
    lines = draw_diff("@@ -9,2 +9,2 @@\n keep\n-x = 1\n+x = 22\n@@ -99 +99,2 @@\n end\n+\x1b[2J\n\\ No newline", 60)
    assert [text_of(line).rstrip() for line in lines] == [
        "    9   keep",
        "   10 - x = 1",
        "   10 + x = 22",
        "      ⋮",
        "   99   end",
        "  100 + \\x1b[2J",
        "      · No newline",
    ]
    assert (f"{GOOD} {BOLD}", "22") in lines[2]


@pytest.mark.parametrize("added", [10, 11, 29, 30, 31, 500])
@pytest.mark.parametrize(("before", "shown"), [("0,0", 10), ("7,0", 30)])
def test_a_long_diff_says_how_much_is_folded(added, before, shown):
    edited = events.FileEdited("1", "a", "\n".join([f"@@ -{before} +1,{added} @@", *["+x"] * added]), added, 0)
    seen = Seen(started("write_file", "a"), edited, events.ToolEnded("1", "write_file", "ok", True))
    assert seen.printed[0] == f"● Write a  +{added} -0"
    assert sum(line.endswith("+ x") for line in seen.printed) == min(added, shown)
    assert (f"… {added - shown} more line" in seen.printed[-1]) == (added > shown)


def test_subagents_are_a_tree_and_their_text_stays_out_of_the_answer():
    seen = Seen(
        events.SubagentStarted("Survey", agent="general#1"),
        events.SubagentStarted("Find the parser", agent="general#1/explore#2"),
        events.SubagentStarted("Read the docs", agent="explore#3"),
        started("grep", "parse", agent="general#1/explore#2"),
        events.TextDelta("private\n", agent="explore#3"),
    )
    assert not seen.printed
    assert [line for line in seen.moving if "#" in line] == [
        "  ├ general#1 Survey",
        "  │ └ explore#2 Find the parser",
        "  └ explore#3 Read the docs",
    ]
    assert any(line.endswith("1 call · Search parse") for line in seen.moving)


def test_a_crowd_of_subagents_fits_a_small_screen():
    seen = Seen(*(events.SubagentStarted(f"Part {n}", agent=f"explore#{n}") for n in range(200)))
    assert (seen.moving[0], seen.moving[11]) == ("○ 200 subagents", "  … 190 more")
    assert seen.moving[1].startswith("  ├ explore#0 Part 0  ")
    assert seen.moving[1].endswith("0 calls")


def test_thinking_shows_while_it_lasts_and_then_folds():
    seen = Seen(events.ThinkingDelta("Perhaps the lexer."))
    assert "  Perhaps the lexer." in seen.moving
    seen.after(events.TextDelta("Yes."), events.ReplyEnded())
    assert [line.split()[:2] for line in seen.printed] == [["∴", "Thought"], ["Yes."]]
    seen.transcript.unfold()
    assert seen.after().printed == ["∴ Perhaps the lexer."]


def test_a_retry_counts_down_and_voids_the_unfinished_reply():
    seen = Seen(events.TextDelta("Half a sen"), events.Retrying("Rate limited", 600, 2, 5))
    assert seen.printed == ["! Rate limited."]
    assert "Retrying in" in seen.moving[0]
    assert not seen.after(events.Retrying("Rate limited", 600, 3, 5)).printed
    assert "attempt 3 of 5" in seen.moving[0]
    assert seen.after(events.TextDelta("Whole."), events.ReplyEnded()).printed == ["Whole."]


def test_a_long_call_shows_that_it_is_being_written():
    seen = Seen(events.ThinkingDelta(""), events.CallDelta("write_file", 0), *[events.CallDelta("", 600)] * 2)
    assert seen.printed == ["∴ Thought for 1s"]
    assert "Write: 1,200 characters so far" in seen.moving[0]
    assert "so far" not in seen.after(started("write_file", "a")).moving[-1]


@pytest.mark.parametrize(
    ("tool", "result", "printed"),
    [
        ("grep", "No matches", ["● Search x  No matches"]),
        ("glob", "a\nb", ["● Find x  2 files"]),
        ("read_file", "1 a log\n2 [exit code 1]", ["● Read x  2 lines"]),
        ("execute", "[no output]", ["● Run x"]),
        ("task", "## Found\n\n- **it**", ["● Delegate x", "  │ Found", "  │ • it"]),
    ],
)
def test_a_result_takes_no_more_lines_than_it_needs(tool, result, printed):
    assert [
        line.rstrip() for line in Seen(started(tool, "x"), events.ToolEnded("1", tool, result, True)).printed
    ] == printed


def test_todos_stay_until_they_are_done_and_name_the_work():
    todos = [Todo(f"Step {n}", "completed" if n < 10 else "pending", f"Doing {n}") for n in range(20)]
    todos[10].status = "in_progress"
    seen = Seen(events.TodosChanged(todos))
    assert "Doing 10" in seen.moving[0]
    assert seen.moving[1:3] == ["  ✓ Step 9", "  ▸ Step 10"]
    assert seen.moving[-1].strip() == "10 of 20 done"
    seen.after(events.TodosChanged([Todo("All", "completed", "")]))
    assert (seen.printed, len(seen.moving)) == (["  ✓ All"], 1)


def test_an_interrupted_turn_keeps_what_there_was():
    seen = Seen(events.TextDelta("So far"), events.Result(is_error=True, exit_code=130, cost_microcents=None))
    assert seen.printed == ["So far", "■ Interrupted · $? · 0.0s"]


@pytest.mark.parametrize("width", [40, 61, 80, 250])
def test_everything_fits_and_holds_no_control_character(width):
    odd = "漢字 \x1b]0;title\x07\x1b[31m\x9b2J\ttab\r\nnext " + "🙂 wide " * 60
    seen = Seen(
        events.TodosChanged([Todo(odd, "in_progress", odd)]),
        events.SubagentStarted(odd, agent=odd),
        started(odd, odd, agent=odd),
        events.ThinkingDelta(odd),
        events.TextDelta(odd),
        events.Notice(odd),
        started(odd, odd),
        events.ToolEnded("1", odd, odd, False),
        started("execute", odd),
        events.ToolOutput("1", odd),
        width=width,
    )
    status = Status(f"lab:{odd}")
    status.microcents, status.context, status.last_turn = 12_340_000, 0.5, 4000
    lines = [*seen.lines[0], *seen.lines[1], status.draw(width)]
    assert max(map(width_of, lines)) <= width
    assert all(text_of(line).isprintable() for line in lines)
    assert "$12.34 · 50%" in text_of(lines[-1])


async def test_a_replay_shows_each_step_once_however_the_history_was_rewritten(project):
    script = [Reply(f"Step {n}.", [("execute", {"command": f"echo out{n}"})]) for n in range(12)]
    async with project.session(script) as (session, _):
        await session.send("First.")
        *older, reply, results, last = session.messages
        session.replace_history([*older, replace(reply, model_name="rewritten"), results, last])
        assert session.conversation.last("retract")
        await session.send("Second.")
        seen = Seen()
        replay(session.conversation, seen.transcript)
    printed = seen.after().printed
    assert printed[1:3] == ["❯ First.", "· 3 earlier steps not shown"]
    assert [line for line in printed if "Step" in line] == [f"Step {n}." for n in range(3, 12)]
    assert [line for line in printed if "│" in line] == [f"  │ out{n}" for n in range(3, 12)]
    assert sum(line.startswith("✓ Done") for line in printed) == 2
