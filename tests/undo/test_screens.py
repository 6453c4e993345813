"""The full-screen views, through Textual's pilot."""

from decimal import Decimal

import pytest

from deepcli.deps import DeepAgentDeps
from deepcli.features.subagents.records import SubagentRun
from deepcli.ledger import Charge
from deepcli.log import Log
from deepcli.ui.repl.lines import text_of
from deepcli.ui.screens.agents import AgentsView
from deepcli.ui.screens.chart import bar, columns
from deepcli.ui.screens.diff import DiffView
from deepcli.ui.screens.rewind import RewindView
from deepcli.ui.screens.sessions import SessionsView


async def shows(pilot, *texts):
    """Wait until all of `texts` are drawn, and return the screen."""
    for _ in range(3000):
        await pilot.pause(0.01)
        drawn = [
            widget.render_lines(widget.region.reset_offset) for widget in pilot.app.query("*") if widget.region.area
        ]
        screen = "\n".join(strip.text for strips in drawn for strip in strips)
        if all(text in screen for text in texts):
            return screen
    raise AssertionError(f"{texts} never showed in:\n{screen}")


@pytest.fixture
def agent(project, workers):
    project.write("app.py", "old line\n")
    worker = workers().turn("Fix the [bold]app").write("app.py", "new line\n")
    return worker.turn("Build it").sh("echo built > out.txt; echo mine > notes.txt")


@pytest.mark.parametrize("width", [40, 80, 140])
async def test_rewind_starts_at_the_last_turn_and_follows_the_timeline(project, agent, width):
    async with (view := RewindView(agent.timeline)).run_test(size=(width, 40)) as pilot:
        assert "restore" not in await shows(pilot, "[bold]app", "delete   notes.txt *", "- mine")
        await pilot.press("up", "up")
        await shows(pilot, "restore  app.py", "- new line", "+ old line")
        await pilot.press("enter")
    assert view.return_value.prompt == "Fix the [bold]app" and project.has("out.txt")


async def test_rewind_keeps_a_deselected_file_and_can_spare_the_conversation(project, agent):
    async with (view := RewindView(agent.timeline)).run_test() as pilot:
        await shows(pilot, "[x] delete   notes.txt")
        await pilot.press("tab", "space", "m")
        await shows(pilot, "[ ] keep     notes.txt", "files only")
        await pilot.press("enter")
    agent.timeline.apply(view.return_value)
    assert project.has("notes.txt") and not project.has("out.txt") and len(agent.timeline.points()) == 4


async def test_rewind_stops_at_a_clash_and_at_a_moved_head(project, workers):
    project.commit()
    agent = workers().turn().write("a", "agent")
    project.write("a", "user")
    project.commit()
    async with (view := RewindView(agent.timeline)).run_test() as pilot:
        await shows(pilot, "cannot be merged: a", "HEAD has moved")
        await pilot.press("enter")
        await shows(pilot, "Press f")
        await pilot.press("f")
        await shows(pilot, "even over later changes")
        await pilot.press("enter")
        await shows(pilot, "Press enter again")
        await pilot.press("enter")
    assert view.return_value.choices.force


async def test_escape_leaves_with_nothing(agent):
    async with (view := RewindView(agent.timeline)).run_test() as pilot:
        await pilot.press("escape")
    assert view.return_value is None


async def test_diff_reverts_one_file_and_brings_it_back(project, agent):
    async with (view := DiffView(agent.timeline)).run_test() as pilot:
        await shows(pilot, "M app.py +1 -1", "A out.txt * +1 -0", "3 files +3 -1", "+ new line")
        await pilot.press("r")
        await shows(pilot, "Reverted app.py", "2 files", "+ mine")
        assert project.read("app.py") == b"old line\n" and project.has("out.txt")
        await pilot.press("u")
        await shows(pilot, "Brought back app.py", "3 files")
        project.write("app.py", "the user's\n")
        await pilot.press("f", "r")
        await shows(pilot, "Press f")
        assert project.read("app.py") == b"the user's\n"
        await pilot.press("f")
        await shows(pilot, "Reverted app.py")
    assert view.reverted == ["app.py"]
    agent.timeline.rewind("1")
    assert not project.has("out.txt")


async def test_sessions_searches_previews_and_picks(project):
    log, ids = Log.of_user(), {}
    for title, answer in (("Apples", "They are crisp."), ("Pears", "They are \x1b[31msoft."), ("Plums", "Soft too.")):
        ids[title] = (conversation := log.start(project.root)).id
        conversation.title = title
        conversation.append("turn", {"prompt": title})
        conversation.append("message", {"kind": "response", "parts": [{"part_kind": "text", "content": answer}]})
    async with (view := SessionsView(conversation)).run_test() as pilot:
        await shows(pilot, "3 conversations", "Soft too.")
        await pilot.press(*"softq")
        await shows(pilot, "No conversation in this folder matches")
        await pilot.press("enter", "backspace")
        assert "Apples" not in await shows(pilot, "2 conversations")
        await pilot.press("down")
        await shows(pilot, "They are soft.")
        await pilot.press("enter")
    assert view.return_value.id == ids["Pears"]


@pytest.mark.parametrize(
    ("price", "title"), [(Decimal("0.25"), "Cost of each request"), (None, "Tokens of each request")]
)
async def test_agents_shows_each_ones_work_and_cost_as_it_grows(price, title):
    deps = DeepAgentDeps(conversation=Log().start("/"))
    SubagentRun("explore#1", "Find the bug.", status="done", result="It is in **parse**.").store(deps)
    for agent in ("", "explore#1", ""):
        deps.ledger.add(Charge("openai:gpt-4.1", price, input_tokens=1000, output_tokens=10, agent=agent))
    async with AgentsView(deps, "- **planner**: plans").run_test() as pilot:
        await shows(pilot, title, "Total $0.75" if price else "Total $?", "2 requests, 2,000 in")
        await pilot.press("down")
        await shows(pilot, "Find the bug.", "It is in parse.")
        deps.ledger.add(Charge("openai:gpt-4.1", price, input_tokens=7, agent="explore#1"))
        await shows(pilot, "2 requests, 1,007 in")
        await pilot.press("down")
        await shows(pilot, "planner: plans")


def test_charts_are_to_scale_and_fit():
    assert [bar(share, 4) for share in (0, 0.001, 0.5, 1)] == ["    ", "╸   ", "━━  ", "━━━━"]
    assert [text_of(line) for line in columns([(4, True), (1, False)], 7, 2, str)] == ["4 ┤█   ", "0 ┤█ ▄ "]
    crowded = columns([(n % 7, False) for n in range(1000)], 40, 3, str)
    assert {len(text_of(line)) for line in crowded} == {40}
