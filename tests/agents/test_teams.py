import asyncio
import random

import pytest

from deepcli.events import SubagentStarted
from deepcli.features.teams import team as limits
from deepcli.features.teams.board import Assignment, Board
from deepcli.testing import Reply, call

LOAD = call("load_tools", name="teams")


def spawn(*names, **more):
    return call("spawn_team", members=[{"name": name, "role": f"the-role-of-{name}", **more} for name in names])


def assign(*todos):
    return call("assign_tasks", tasks=[{"description": f"Do {todo['id']}", **todo} for todo in todos])


def todo(id):
    """What a member whose first todo is `id` is known by."""
    return f"Todo {id}: Do {id}"


def claims(cast):
    return [(event.agent, event.description.partition(":")[0]) for event in cast.of(SubagentStarted)]


async def test_members_work_at_once_and_build_on_each_others_results(cast):
    met = asyncio.Barrier(2)

    def meet(answer):
        async def line(seen):
            await met.wait()
            return answer

        return line

    work = assign({"id": "c", "depends_on": ["a", "b"], "assignee": "bob"}, {"id": "a"}, {"id": "b"})
    scripts = {"Go": [LOAD, spawn("ann", "bob"), work], todo("a"): [meet("of-a")], todo("b"): [meet("of-b"), "of-c"]}
    await cast.play(scripts, include_teams=True)
    assert claims(cast) == [("ann", "Todo a"), ("bob", "Todo b"), ("bob", "Todo c")]
    bob = cast.seen[todo("b")][-1]
    assert "of-a" in bob.last and "the-role-of-bob" in bob.text and "spawn_team" not in bob.tools
    assert "bob completed c:\nof-c" in cast.lead.last and "spawn_team" not in cast.seen["Go"][0].tools
    assert {charge.agent for charge in cast.deps.ledger.charges} == {"", "ann", "bob"}


@pytest.mark.parametrize("lines", [[ValueError("the-trouble")], [call("give_back"), "the-trouble"]])
async def test_a_member_that_fails_or_gives_up_hands_its_todo_back(cast, lines):
    lead = [LOAD, spawn("ann", "bob"), assign({"id": "a", "assignee": "ann"})]
    await cast.play({"Go": lead, todo("a"): [*lines, "of-a"]}, include_teams=True)
    assert claims(cast) == [("ann", "Todo a"), ("bob", "Todo a")]
    assert all(words in cast.lead.text for words in ("the-trouble", "a is back on the list", "bob completed a"))


async def test_the_lead_hears_when_no_one_can_go_on(cast):
    lead = [LOAD, spawn("ann"), assign({"id": "a"}, {"id": "b", "depends_on": ["a"]})]
    await cast.play({"Go": lead, todo("a"): [ValueError()]}, include_teams=True)
    assert "No member can take what is left" in cast.lead.text and "b (pending; waits for a)" in cast.lead.text


async def test_messages_wake_a_free_member_and_reach_the_lead(cast):
    scripts = {
        "Go": [LOAD, spawn("ann", "bob", subagent_type="explore"), assign({"id": "a"})],
        todo("a"): [call("message_teammate", to="bob", message="Psst"), call("message_teammate", to="zed", message="")],
        "Message from ann: Psst": [call("message_teammate", to="lead", message="the-gossip"), call("check_teammates")],
    }
    await cast.play(scripts, include_teams=True)
    assert "Message from bob: the-gossip" in cast.lead.text and "Teammates: bob" in cast.seen[todo("a")][-1].results[1]
    bob = cast.seen["Message from ann: Psst"][-1]
    assert "Do a" in bob.results[1] and "write_file" not in bob.tools


async def test_chatter_is_bounded(cast, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MESSAGES", 1)
    lead = [LOAD, spawn("ann"), call("message_teammate", to="all", message="Hi")]
    chatter = [call("message_teammate", to="lead", message=f"note-{n}") for n in (1, 2)]
    await cast.play({"Go": lead, "Message from lead: Hi": chatter}, include_teams=True)
    assert "note-1" in cast.lead.text and "note-2" not in cast.lead.text


async def test_dissolving_stops_the_members(cast):
    lead = [LOAD, spawn("ann"), assign({"id": "a"}), call("dissolve_team"), call("check_teammates")]
    await cast.play({"Go": lead, todo("a"): [lambda seen: asyncio.Event().wait()]}, include_teams=True)
    assert "a (pending)" in cast.lead.results[-2] and "There is no team" in cast.lead.results[-1]


async def test_mistakes_change_nothing(cast):
    mistakes = {
        "cannot name": spawn("lead"),
        "no one else has": spawn("ann"),
        "at most 10": spawn(*(f"m{n}" for n in range(10))),
        "no subagent 'wizard'": spawn("bob", subagent_type="wizard"),
        "wait for each other": assign({"id": "a", "depends_on": ["b"]}, {"id": "b", "depends_on": ["a"]}),
        "No todo has the id 'z'": assign({"id": "a", "depends_on": ["z"]}),
        "is taken": assign({"id": "a"}, {"id": "a"}),
        "not a member": assign({"id": "a", "assignee": "zed"}),
    }
    all_at_once = Reply(calls=[reply.calls[0] for reply in mistakes.values()])
    await cast.play({"Go": [LOAD, spawn("ann"), all_at_once, call("check_teammates")]}, include_teams=True)
    *results, state = cast.lead.results[-len(mistakes) - 1 :]
    assert all(words in result for words, result in zip(mistakes, results, strict=True))
    assert state == "ann: free\nNo todos."


@pytest.mark.parametrize("seed", range(10))
def test_a_todo_has_one_owner_and_is_never_claimed_early(seed):
    chance, board, held, done = random.Random(seed), Board(), {}, []
    ids = [str(n) for n in range(30)]
    board.add([Assignment(id, "", chance.sample(ids[:n], min(n, 2))) for n, id in enumerate(ids)], "abcd")
    while len(done) < len(ids):
        member = chance.choice("abcd")
        if member not in held:
            if claimed := board.claim(member):
                assert claimed not in held.values() and claimed.id not in done and set(claimed.depends_on) <= set(done)
                held[member] = claimed
        elif chance.random() < 0.3:
            board.release(held.pop(member))
        else:
            done.append(held[member].id)
            board.complete(held.pop(member), "")


async def test_a_team_needs_no_task_tool_and_takes_numbers_as_ids(cast):
    todos = [{"id": 1, "description": "Dig"}, {"id": 2, "description": "Fill", "depends_on": [1]}]
    lead = [call("spawn_team", members=[{"name": "ann"}]), call("assign_tasks", tasks=todos)]
    await cast.play({"Go": lead}, include_teams=True, include_subagents=False)
    assert "ann completed 2" in cast.lead.text and "task" not in cast.lead.tools
