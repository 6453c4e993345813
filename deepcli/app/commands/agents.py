"""/agents"""

from typing import TYPE_CHECKING

from deepcli.app.commands.registry import Command, Open
from deepcli.app.extensions.agent_files import overview
from deepcli.features.subagents.records import SubagentRun, subagent_runs
from deepcli.ledger import Totals, totals_by
from deepcli.text import dollars

if TYPE_CHECKING:
    from deepcli.app.session import Session


async def _agents(session: "Session", _: str) -> Open:
    spent = totals_by(lambda charge: charge.agent, session.deps.ledger.charges)
    runs = "\n".join(_line(run, spent.get(run.agent, Totals())) for run in subagent_runs(session.deps))
    sections = ["## In this conversation", runs or "No subagent has run yet.", "## Available"]
    return Open("agents", "\n\n".join([*sections, available_markdown(session)]))


def available_markdown(session: "Session") -> str:
    lines = ("- **{name}** ({model}): {description}".format_map(row) for row in overview(session.extensions.agents))
    return "\n".join([*lines, "", "Add your own in `.deep/agents/NAME.md`."])


def _line(run: SubagentRun, spent: Totals) -> str:
    task = " ".join(run.description.split())[:100]
    return f"- `{run.agent}` {run.status}, {run.seconds:.0f} s, {dollars(spent.microcents)}: {task}"


COMMANDS = [Command("agents", "Show the subagents, and what they did and cost", _agents, during_turn=True)]
