"""The tools of a team's lead, which load on demand, and those of its members."""

import re
from dataclasses import dataclass

from pydantic_ai import RunContext, ToolFailed
from pydantic_ai.capabilities import Capability

from deepcli.deps import DeepAgentDeps
from deepcli.features.subagents.capability import Subagents
from deepcli.features.subagents.child import talking_tools
from deepcli.features.subagents.desk import Desk
from deepcli.features.subagents.task import Task
from deepcli.features.teams.board import Assignment
from deepcli.features.teams.team import LEAD, MAX_MEMBERS, MAX_MESSAGES, Member, Team

Context = RunContext[DeepAgentDeps]


@dataclass
class Recruit:
    """A new member."""

    name: str
    role: str = ""
    subagent_type: str | None = None


class Teams(Capability[DeepAgentDeps]):
    """Lets an agent lead a team of the subagents of `subagents`, which it must have too."""

    def __init__(self, subagents: Subagents) -> None:
        self._subagents = subagents
        super().__init__(
            id="teams",
            description="lead a team of subagents",
            defer_loading=True,
            tools=talking_tools(self.spawn_team, assign_tasks, check_teammates, message_teammate, dissolve_team),
        )

    async def spawn_team(self, ctx: Context, members: list[Recruit]) -> str:
        """Add named members to your team. They start when there are todos, and remember their earlier ones."""
        team = ctx.deps.own.get(Team)
        names = [*team.members, *(recruit.name for recruit in members)]
        for name in names:
            if not re.fullmatch(r"[\w-]{1,40}", name) or [LEAD, "all", *names].count(name) > 1:
                raise ToolFailed(f"{name!r} cannot name a member. Use one word that no one else has.")
        if len(team.able) + len(members) > MAX_MEMBERS:
            raise ToolFailed(f"A team has at most {MAX_MEMBERS} members.")
        team.members |= {recruit.name: self._member(ctx, team, recruit) for recruit in members}
        return await check_teammates(ctx)

    def _member(self, ctx: Context, team: Team, recruit: Recruit) -> Member:
        kind = recruit.subagent_type
        config = self._subagents.config_of(ctx, kind) if kind else self._subagents.default
        membership = Capability[DeepAgentDeps](
            id="team-member",
            instructions=f"You are {recruit.name}, a member of a team. {recruit.role}\n"
            "Your last message completes the todo that you were given, and is its result.",
            tools=talking_tools(check_teammates, message_teammate, give_back, own=True),
        )
        # A member writes to the lead instead of waiting for an answer.
        runner = self._subagents.runner(ctx, {**config, "can_ask_questions": False}, membership)
        return Member(recruit.name, config, runner, ctx.deps, team)


async def assign_tasks(ctx: Context, tasks: list[Assignment]) -> str:
    """Add todos to the team's list. Each goes to one free member (or its assignee) when those that it depends on are
    completed, along with their results. All results will reach you, also if you end your reply to wait."""
    team = _team(ctx)
    try:
        team.board.add(tasks, team.able)
    except ValueError as error:
        raise ToolFailed(f"{error} Nothing was added.") from None
    team.messages_left = MAX_MESSAGES
    return await check_teammates(ctx)


async def check_teammates(ctx: Context) -> str:
    """Show the members and the shared todo list, and set free members to work."""
    team, member = _team(ctx), _self(ctx)
    team.dispatch(member.run_id if member else ctx.run_id)
    return str(team)


async def message_teammate(ctx: Context, to: str, message: str) -> str:
    """Write to a member, to `lead` or to `all`."""
    member = _self(ctx)
    _team(ctx).send(member.name if member else LEAD, to, message, member.run_id if member else ctx.run_id)
    return f"Sent to {to}."


async def give_back(ctx: Context) -> str:
    """Leave your todo to another member, if you cannot do it."""
    member = _self(ctx)
    if not (member and member.todo):
        raise ToolFailed("You have no todo.")
    member.todo.given_back_by.add(member.name)
    return "End your reply now, with the reason and what you have done."


async def dissolve_team(ctx: Context) -> str:
    """Stop all members, and drop the todo list."""
    team, desk = _team(ctx), Desk.of(ctx.deps)
    while working := [member for member in team.members.values() if member.unfinished]:
        await Task.cancel(working)
    ctx.deps.own.put(Team())
    for name in team.members:
        desk.tasks.pop(name, None)
    return f"The team is dissolved.\n{team.board}"


def _self(ctx: Context) -> Member | None:
    task = ctx.deps.own.find(Task)
    return task if isinstance(task, Member) else None


def _team(ctx: Context) -> Team:
    member = _self(ctx)
    team = member.team if member else ctx.deps.own.get(Team)
    if not team.members:
        raise ToolFailed("There is no team. Call spawn_team first.")
    return team
