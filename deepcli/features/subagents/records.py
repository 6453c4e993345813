"""What the conversation log keeps of each subagent's run."""

import time
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from deepcli.deps import DeepAgentDeps

KIND = "subagent"
Status = Literal["running", "done", "failed", "cancelled", "interrupted"]


@dataclass
class SubagentRun:
    agent: str
    """Its path, as in events and in the ledger."""
    description: str
    call_id: str = ""
    background: bool = False
    status: Status = "running"
    """`interrupted` if the process that ran it died."""
    result: str = ""
    """Its answer, or what went wrong."""
    heard: bool = False
    """Whether the parent has been given the outcome of this background run."""
    started: float = field(default_factory=time.time)
    ended: float | None = None

    @property
    def name(self) -> str:
        """What its parent calls it."""
        return self.agent.rpartition("/")[2]

    @property
    def depth(self) -> int:
        return depth_of(self.agent)

    @property
    def seconds(self) -> float:
        return (self.ended or time.time()) - self.started

    def store(self, deps: "DeepAgentDeps") -> None:
        if deps.conversation:
            deps.conversation.append(KIND, asdict(self))


class Unfinished(set[str]):
    """The paths of a conversation's subagents that are at work in this process."""


def depth_of(path: str) -> int:
    """0 for the main agent, 1 for its subagents, and so on."""
    return path.count("/") + 1 if path else 0


def subagent_runs(deps: "DeepAgentDeps") -> list[SubagentRun]:
    """The latest run of each subagent on the way to the conversation's head, oldest first."""
    entries = deps.conversation.path(KIND) if deps.conversation else []
    runs: list[SubagentRun] = []
    for entry in {entry.data["agent"]: entry for entry in entries}.values():
        run = SubagentRun(**entry.data)
        if run.status == "running" and run.agent not in deps.shared.get(Unfinished):
            run.status, run.ended = "interrupted", entry.time
        runs.append(run)
    return runs
