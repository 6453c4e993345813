"""/agents"""

from typing import TYPE_CHECKING

from deepcli.app.agents import available_markdown
from deepcli.app.commands.registry import Command, Open
from deepcli.features.subagents.records import subagent_runs
from deepcli.ledger import totals_by
from deepcli.text import dollars

if TYPE_CHECKING:
    from deepcli.app.session import Session


async def _agents(session: "Session", _: str) -> Open:
    spent = totals_by(lambda charge: charge.agent, session.deps.ledger.charges)
    runs = [
        f"- `{run.agent}` {run.status}, {run.seconds:.0f} s, "
        f"{dollars(spent[run.agent].microcents if run.agent in spent else 0)}: {' '.join(run.description.split())[:100]}"
        for run in subagent_runs(session.deps)
    ]
    history = "\n".join(runs) or "No subagent has run yet."
    return Open("agents", f"## In this conversation\n\n{history}\n\n## Available\n\n{available_markdown(session.config)}")


COMMANDS = [Command("agents", "Show the subagents, and what they did and cost", _agents, during_turn=True)]
