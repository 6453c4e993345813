"""Members at work. The team claims their todos for them, so no request is spent on claiming or on polling."""

from dataclasses import dataclass, field

from pydantic_ai import ToolFailed

from deepcli.features.subagents.desk import Letter
from deepcli.features.subagents.task import Task
from deepcli.features.teams.board import Board, TeamTodo

LEAD = "lead"
MAX_MEMBERS = 10
MAX_MESSAGES = 100
"""Messages that members may send before the lead acts again, so that two cannot answer each other for ever."""


@dataclass(eq=False)
class Member(Task):
    team: "Team"
    todo: TeamTodo | None = field(default=None, init=False)
    failed: bool = field(default=False, init=False)

    def report(self) -> None:
        """Settle its todo, and let everyone who is free go on."""
        board, letter = self.team.board, Letter.reporting(self.record, self.run_id)
        todo, self.todo = self.todo, None
        self.failed = self.record.status == "failed"
        done = self.record.status == "done" and not (todo and self.name in todo.given_back_by)
        letter.urgent = not done
        if todo and done:
            board.complete(todo, self.record.result)
            letter.text = f"{self.name} completed {todo.id}:\n{todo.result}"
        elif todo:
            board.release(todo)
            letter.text += f"\nTodo {todo.id} is back on the list."
            if self.name in todo.given_back_by:
                todo.assignee = None
        if self.failed:
            board.unassign(self.name)
        self.parent_desk.post(letter)
        if self.record.status != "cancelled" and not self.parent_desk.out_of_budget:
            self.team.dispatch(self.run_id)
            if self.team.is_stuck():
                self.parent_desk.post(Letter(self.name, f"No member can take what is left.\n{self.team}", self.run_id))

    def progress(self) -> str:
        return super().progress() if self.unfinished else f"{self.name}: {'failed' if self.failed else 'free'}"


@dataclass
class Team:
    members: dict[str, Member] = field(default_factory=dict[str, Member])
    board: Board = field(default_factory=Board)
    messages_left: int = MAX_MESSAGES

    @property
    def able(self) -> dict[str, Member]:
        return {name: member for name, member in self.members.items() if not member.failed}

    def dispatch(self, run_id: str | None) -> None:
        """Give a todo to each free member for whom there is one."""
        for member in self.able.values():
            if not member.unfinished and member.has_room and (todo := self.board.claim(member.name)):
                member.todo = todo
                member.start(self.board.brief(todo), run_id, background=True)

    def is_stuck(self) -> bool:
        at_rest = not any(member.unfinished for member in self.members.values())
        return at_rest and any(todo.status != "completed" for todo in self.board.todos.values())

    def send(self, sender: str, to: str, message: str, run_id: str | None) -> None:
        """A member who works reads it at its next step. One who is free is woken by it."""
        others = {name: member for name, member in self.able.items() if name != sender}
        if to not in (*others, "all") and (to != LEAD or sender == LEAD):
            raise ToolFailed(f"You cannot write to {to!r}. Teammates: {', '.join(others) or 'none'}.")
        self.messages_left = MAX_MESSAGES if sender == LEAD else self.messages_left - 1
        if self.messages_left < 0:
            raise ToolFailed(f"The team has used its {MAX_MESSAGES} messages. Finish your todo without more.")
        letter = f"Message from {sender}: {message}"
        if to == LEAD:
            self.members[sender].parent_desk.post(Letter(sender, letter, run_id))
        for member in (member for name, member in others.items() if to in (name, "all")):
            if member.unfinished:
                member.desk.post(Letter(sender, letter))
            else:
                member.start(letter, run_id, background=True)

    def __str__(self) -> str:
        return "\n".join([*(member.progress() for member in self.members.values()), str(self.board)])
